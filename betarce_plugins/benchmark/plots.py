"""The report's figures."""

from __future__ import annotations

from typing import Collection

import numpy as np
import pandas as pd

from .._support import require
from .._types import Axes, Figure, Setting
from .summary import CELL, over_repeats

_MARKERS = "osD^vP<X>*hp"
_OURS = ("#d62728", "#000000", "#ff7f0e", "#8b0000")
_OTHERS = (
    "grey",
    "olive",
    "saddlebrown",
    "steelblue",
    "green",
    "purple",
    "plum",
    "darkcyan",
    "hotpink",
    "limegreen",
    "navy",
)


def _plain(text: object) -> str:
    return str(text).replace("$", r"\$")  # or matplotlib would read it as mathematics


def _styles(methods: Collection[str]) -> dict[str, dict[str, Setting]]:
    ours = [name for name in methods if name.startswith("betarce")]
    palette = _OURS + _OTHERS if len(ours) == len(methods) else _OURS
    styles = {}
    for group, colours, width in (
        (ours, palette, 2),
        ([m for m in methods if m not in ours], _OTHERS, 1),
    ):
        for i, name in enumerate(group):
            marker, colour = _MARKERS[i % len(_MARKERS)], colours[i % len(colours)]
            styles[name] = {"color": colour, "marker": marker, "markersize": 4, "linewidth": width}
    return styles


def _figure(n_rows: int, n_columns: int, styles: dict[str, Setting]) -> tuple[Figure, Axes]:
    width = max(4.0 * n_columns, 8)
    per_line = int(width // 2.4)
    legend_height = 0.25 * -(-len(styles) // per_line) + 0.15
    height = 3.0 * n_rows + legend_height
    figure = require("matplotlib.figure", "plot").Figure(figsize=(width, height))
    line = require("matplotlib.lines", "plot").Line2D
    handles = [line([], [], **style) for style in styles.values()]
    figure.legend(handles, map(_plain, styles), loc="upper center", ncol=per_line, frameon=False)
    margins = {"left": 0.75 / width, "right": 1 - 0.15 / width, "bottom": 0.55 / height}
    figure.subplots_adjust(
        top=1 - (legend_height + 0.35) / height, hspace=0.42, wspace=0.24, **margins
    )
    return figure, figure.subplots(n_rows, n_columns, squeeze=False)


def cost_against_robustness(table: pd.DataFrame) -> Figure:
    """A panel for each dataset and model, for a table of one change."""
    curves = over_repeats(table, CELL)
    datasets, models = list(curves["dataset"].unique()), list(curves["model"].unique())
    styles = _styles(curves["method"].unique())
    figure, panels = _figure(len(datasets), len(models), styles)
    for (dataset, model), cell in curves.groupby(["dataset", "model"]):
        ax = panels[datasets.index(dataset), models.index(model)]
        for method, curve in cell.groupby("method", sort=False):
            x, y, error = curve["l1_to_factual"], curve["end_to_end"], curve["end_to_end_se"]
            ax.errorbar(x, y, error.fillna(0), elinewidth=0.4, **styles[method])
        ax.set(title=_plain(f"{dataset}, {model}"), ylim=(0.3, 1.02))
        ax.set(xlabel="L1 cost from the factual", ylabel="end-to-end robustness")
        ax.set_xlim(left=0)
        ax.grid(alpha=0.2)
    return figure


def calibration(table: pd.DataFrame) -> Figure:
    """Requested delta against measured robustness and hit rate."""
    curves = over_repeats(table[table["knob_name"] == "delta"], [])
    styles = _styles(curves["method"].unique())
    figure, panels = _figure(1, 2, styles)
    for ax, metric in zip(panels[0], ("robustness", "hit_rate")):
        for method, curve in curves.groupby("method", sort=False):
            error = curve[f"{metric}_se"].fillna(0)
            ax.errorbar(curve["knob"], curve[metric], error, elinewidth=0.6, **styles[method])
        ax.set(xlabel="requested δ")
        ax.grid(alpha=0.2)
    ends = np.array([curves["knob"].min() - 0.02, curves["knob"].max() + 0.02])
    panels[0, 0].plot(ends, ends, ":", color="grey")
    panels[0, 0].set(ylabel="mean measured robustness", title="dotted: robustness = δ")
    panels[0, 1].set(ylabel="hit rate", title="share of rows that reach δ")
    return figure
