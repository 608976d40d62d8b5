"""The report's figures. Each rival has a separate row or panel, so that many stay readable."""

from __future__ import annotations

from typing import TYPE_CHECKING, Collection, Iterable, Sequence, cast

import numpy as np
import pandas as pd

from ..._drawing import RED, plain_text
from ..._support import require
from ..vocabulary import CELL
from .summary import Reference, knob_text, over_repeats

if TYPE_CHECKING:
    from typing import TypedDict

    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.text import Text

    class Style(TypedDict):
        color: str
        marker: str
        label: str


# Okabe and Ito's colours, which the colour-blind can tell apart. Markers repeat the difference.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555")
_MARKERS = "os^Dv<>P"
_PANELS_IN_A_ROW = 4
_COLUMN_WIDTH = 3.25  # inches, as in the two-column styles of ICML and AAAI
_RIVALS_IN_A_PANEL = 2  # more curves, over three models, cannot be told apart at that width
_ROW_HEIGHT = 0.3  # inches for each method
_LOWEST_SHOWN = 0.4  # of robustness, unless the reference itself is near it


def ratios(
    found: pd.DataFrame, standings: pd.DataFrame, label: str, highlight: Collection[str]
) -> Figure:
    """For each rival, its cost ratio in every comparable cell, and their mean with its interval."""
    standings = standings.sort_values("ratio")
    cells = found.assign(x=np.exp(found["log_ratio"]))
    counts = [f"{line.comparable} of {line.cells}" for line in standings.itertuples()]
    ax = _strips(cells, list(standings.index), counts, "comparable cells", highlight)
    rows = np.arange(len(standings))
    ax.plot(standings[["low", "high"]].to_numpy().T, [rows, rows], color="black", zorder=3)
    ax.plot(standings["ratio"], rows, "k|", markersize=11, markeredgewidth=2, zorder=4)
    ax.axvline(1, color=RED, linewidth=1)
    _log_scale(ax)
    ax.set_xlabel(plain_text(f"{label}\nblack: geometric mean and its 95% interval"))
    return _finished([ax])


def spread(cells: pd.DataFrame, spreads: pd.DataFrame, highlight: Collection[str]) -> Figure:
    """For each method at its one knob, its robustness in every cell."""
    spreads = spreads.sort_values("lowest", ascending=False)
    notes = [f"{knob_text(line.knob)}   ×{line.ratio:.2f}" for line in spreads.itertuples()]
    cells = cells.assign(x=cells["end_to_end"])
    ax = _strips(cells, list(spreads.index), notes, "knob, and cost ratio", highlight)
    ax.plot(spreads["mean"], np.arange(len(spreads)), "k|", markersize=11, markeredgewidth=2)
    ax.set_xlabel("end-to-end robustness in each cell, at one knob for all\nblack: mean")
    return _finished([ax])


def cost_curves(
    table: pd.DataFrame, reference: Reference, cost: str, highlight: Collection[str]
) -> Figure:
    """A panel for each rival and a curve for each model, for a table of one change.

    Costs are relative to the reference's in the same cell, so that datasets can be averaged.
    """
    curves, level = _relative_curves(table, reference, cost)
    rivals = [name for name in curves["method"].unique() if name != reference.method]
    rivals = sorted(rivals, key=lambda name: name not in highlight) or [reference.method]
    panels = _panels(len(rivals), _PANELS_IN_A_ROW, (2.7, 2.2), sharex=True, sharey=True)
    styles = _styles(curves["model"].unique())
    for ax, rival in zip(panels, rivals):
        for (method, model), curve in curves.groupby(["method", "model"], sort=False):
            x, y, style = np.exp(curve["log_cost"]), curve["end_to_end"], styles[model]
            if method == rival:
                ax.plot(x, y, markersize=3, linewidth=1.2, **style)
            elif method == reference.method:
                (line,) = ax.plot(x, y, markersize=4, linewidth=1.2, **style)
                line.set(markerfacecolor="white", linestyle=":", zorder=3, label="_no legend")
        _highlight_if(ax.set_title(plain_text(rival), fontsize=10), rival in highlight)
        ax.set_ylim(min(_LOWEST_SHOWN, level - 0.2), 1.01)
        _log_scale(ax)
    for ax in panels[::_PANELS_IN_A_ROW]:
        ax.set_ylabel("end-to-end robustness")
    for ax in panels[-_PANELS_IN_A_ROW:]:
        ax.set_xlabel(f"relative {cost[:2].upper()} cost")
        ax.tick_params(labelbottom=True)
    return _finished(panels, f"hollow, dotted: {reference.method}; cost 1: {reference}")


def cost_in_one_column(
    table: pd.DataFrame, reference: Reference, cost: str, standings: pd.DataFrame
) -> Figure:
    """For a paper: a panel for each model, with the rivals that `standings` has closest on it."""
    curves, level = _relative_curves(table, reference, cost)
    models, family = curves["model"].unique(), reference.method.partition("_")[0]
    ranked = standings.reset_index().dropna(subset=["ratio"]).sort_values("ratio")
    # The reference's own variants are no rivals.
    ranked = ranked.loc[[name.partition("_")[0] != family for name in ranked["method"]]]
    closest = ranked.groupby("model").head(_RIVALS_IN_A_PANEL)
    styles = _styles([reference.method, *closest["method"].unique()])
    styles[reference.method]["color"] = "black"
    with require("matplotlib", "plot").rc_context({"font.size": 8}):
        size = _COLUMN_WIDTH, _COLUMN_WIDTH * 0.38
        panels = _panels(len(models), 1, size, least_width=0, sharex=True, sharey=True)
        for ax, model in zip(panels, models):
            for method in [*closest.loc[closest["model"] == model, "method"], reference.method]:
                curve = curves[(curves["method"] == method) & (curves["model"] == model)]
                x, y = np.exp(curve["log_cost"]), curve["end_to_end"]
                ax.plot(x, y, markersize=2.5, linewidth=1, **styles[method])
            ax.set_ylabel("robustness")
            ax.text(0.02, 0.8, plain_text(model), transform=ax.transAxes)
            _log_scale(ax)
        # Far from the reference, the curves decide nothing and would squeeze the part that does.
        panels[0].set(xlim=(0.5, 3), ylim=(max(level - 0.3, 0), 1.01))
        panels[-1].set_xlabel(plain_text(f"{cost[:2].upper()} cost over {reference}"))
        return _finished(panels, n_columns=2)


def _relative_curves(
    table: pd.DataFrame, reference: Reference, cost: str
) -> tuple[pd.DataFrame, float]:
    """Robustness and log cost by method, model and knob; and the reference's robustness."""
    cells = over_repeats(table, CELL)
    ours = reference.rows_of(cells)
    cells = cells.merge(ours[CELL].assign(unit=ours[cost]), on=CELL)
    cells["log_cost"] = np.log((cells[cost] / cells["unit"]).where(lambda ratio: ratio > 0))
    keys = ["method", "model", cells["knob"].map(str)]
    curves = cells.groupby(keys, sort=False)[["end_to_end", "log_cost"]].mean().reset_index()
    return curves, ours["end_to_end"].mean()


def calibration(table: pd.DataFrame) -> Figure:
    """Requested delta against measured robustness and hit rate."""
    curves = over_repeats(table, []).astype({"knob": float})
    styles = _styles(curves["method"].unique())
    panels = _panels(2, 2, (4, 3))
    for ax, metric in zip(panels, ("robustness", "hit_rate")):
        for method, curve in curves.groupby("method", sort=False):
            error = curve[f"{metric}_se"].fillna(0)
            ax.errorbar(curve["knob"], curve[metric], error, elinewidth=0.6, **styles[method])
        ax.set(xlabel="requested δ")
    ends = np.array([curves["knob"].min() - 0.02, curves["knob"].max() + 0.02])
    panels[0].plot(ends, ends, ":", color="grey")
    panels[0].set(ylabel="mean measured robustness", title="dotted: robustness = δ")
    panels[1].set(ylabel="hit rate", title="share of rows that reach δ")
    return _finished(panels)


def new_axes(n_rows: int) -> Axes:
    return _panels(1, 1, (7, 1.3 + _ROW_HEIGHT * n_rows))[0]


def draw_ranks(ax: Axes, ranks: pd.Series, critical: float, highlight: Collection[str]) -> None:
    """Methods that a bar joins do not differ significantly."""
    count, values = len(ranks), ranks.to_numpy()
    ends = np.searchsorted(values, values + critical, side="right") - 1
    # A group that lies within the one before it adds nothing.
    groups = [(i, end) for i, end in enumerate(ends) if end > i and (not i or end > ends[i - 1])]
    for row, (start, end) in enumerate(groups):
        ax.plot(values[[start, end]], [0.4 + 0.35 * row] * 2, color="black", linewidth=3)
    top, half = 0.9 + 0.35 * len(groups), (count + 1) // 2
    for i, (method, rank) in enumerate(ranks.items()):
        edge, side, row = (0.8, "right", i) if i < half else (count + 0.2, "left", count - 1 - i)
        colour = RED if method in highlight else "grey"
        ax.plot([rank, rank, edge], [0, top + row, top + row], color=colour, linewidth=1)
        label = plain_text(f" {method} ({rank:.1f}) ")
        _highlight_if(ax.text(edge, top + row, label, ha=side, va="center"), method in highlight)
    ax.set(xlim=(0.8, count + 0.2), ylim=(top + half - 0.5, 0))
    ax.set(xticks=range(1, count + 1), yticks=[])
    ax.xaxis.tick_top()
    ax.set_xlabel(f"mean rank; critical difference {critical:.2f}")
    for side in ("left", "right", "bottom"):
        ax.spines[side].set_visible(False)


def _strips(
    cells: pd.DataFrame, names: list[str], notes: list[str], about: str, highlight: Collection[str]
) -> Axes:
    """A row for each method, with a dot for each cell at its `x`, and a note at the right."""
    ax = new_axes(len(names))
    cells = cells[cells["method"].isin(names)]
    styles = _styles(cells["model"].unique())
    for i, (model, dots) in enumerate(cells.groupby("model")):
        rows = dots["method"].map(names.index) + 0.6 * ((i + 0.5) / len(styles) - 0.5)
        ax.plot(dots["x"], rows, linestyle="", markersize=3, alpha=0.7, **styles[model])
    for side, texts in ((ax, names), (ax.twinx(), notes)):
        side.set(yticks=range(len(names)), ylim=(len(names) - 0.5, -0.5))
        side.set_yticklabels(list(map(plain_text, texts)))
    side.set_ylabel(about)
    for text, method in zip(ax.get_yticklabels(), names):
        _highlight_if(text, method in highlight)
    return ax


def _panels(
    count: int, in_a_row: int, size: tuple[float, float], least_width: float = 5, **shared: bool
) -> list[Axes]:
    n_rows, n_columns = -(-count // in_a_row), min(count, in_a_row)
    inches = max(size[0] * n_columns, least_width), size[1] * n_rows + 0.3
    figure = require("matplotlib.figure", "plot").Figure(figsize=inches)
    require("matplotlib.backends.backend_agg", "plot").FigureCanvasAgg(figure)  # for tight_layout
    panels = list(figure.subplots(n_rows, n_columns, squeeze=False, **shared).flat)
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]


def _finished(panels: Sequence[Axes], note: str | None = None, n_columns: int = 4) -> Figure:
    """The figure of these panels, with a grid in each and one legend above them all."""
    figure, entries = cast("Figure", panels[0].figure), {}
    for ax in panels:
        ax.grid(alpha=0.25)
        entries.update({label: handle for handle, label in zip(*ax.get_legend_handles_labels())})
    figure.tight_layout()
    if entries:
        figure.legend(
            entries.values(),
            entries,
            title=note and plain_text(note),
            loc="lower center",
            bbox_to_anchor=(0.5, 0.98),
            ncol=n_columns,
            frameon=False,
        )
    return figure


def _styles(names: Iterable[str]) -> dict[str, Style]:
    """By sorted name, so that a model looks the same in every plot."""
    return {
        name: {
            "color": _COLOURS[i % len(_COLOURS)],
            "marker": _MARKERS[i % len(_MARKERS)],
            "label": f" {plain_text(name)}",  # a label that starts with "_" would be hidden
        }
        for i, name in enumerate(sorted(names))
    }


def _log_scale(ax: Axes) -> None:
    ticker = require("matplotlib.ticker", "plot")
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    ax.xaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())


def _highlight_if(text: Text, is_highlighted: bool) -> None:
    if is_highlighted:
        text.set(color=RED, fontweight="bold")
