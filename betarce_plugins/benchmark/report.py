"""One HTML page that needs no other file."""

from __future__ import annotations

import json
from html import escape
from pathlib import Path

import pandas as pd

from .._pages import image, write_page
from .._support import atomic_path
from .._types import Figure, Json
from . import plots, summary
from .metrics import METRICS

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 78rem; margin: 2rem auto; padding: 0 1rem }
img { max-width: 100% } div { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .5rem; text-align: right; border-bottom: 1px solid #ddd }
td { white-space: nowrap }
"""
_REFERENCE, _REFERENCE_DELTA = "betarce_factual", 0.9


def write_report(table: pd.DataFrame, configuration: dict[str, Json], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    ran = table[table["status"] == "ok"]
    parts = []
    if len(ran):
        parts += _findings(ran, folder)
    missing = table[table["status"] != "ok"]
    if len(missing):
        reasons = missing.groupby(["status", "method", "model", "detail"]).size()
        parts += ["<h2>Not applicable, or failed</h2>", _table(reasons.to_frame("runs"))]
    parts += ["<h2>Configuration</h2>", f"<pre>{escape(json.dumps(configuration, indent=1))}</pre>"]
    title = f"Benchmark: {configuration['suite']['name']}"
    write_page(folder / "report.html", title, _STYLE, parts)
    return folder / "report.html"


def overview(table: pd.DataFrame) -> pd.DataFrame:
    """The summary as text, with the standard error beside end-to-end robustness."""
    means = summary.over_repeats(table, [])
    text = pd.DataFrame({name: means[name].map(_number) for name in ("knob", *METRICS)})
    text["end_to_end"] += means["end_to_end_se"].map(lambda se: f" ± {se:.3f}" if se >= 0 else "")
    return text.assign(method=means["method"]).set_index(["method", "knob"])


def _findings(ran: pd.DataFrame, folder: Path) -> list[str]:
    parts = []
    if ((ran["method"] == _REFERENCE) & (ran["knob"] == _REFERENCE_DELTA)).any():
        for cost in ("l1_to_factual", "l2_to_factual"):
            equal = summary.at_equal_robustness(ran, _REFERENCE, _REFERENCE_DELTA, cost)
            parts += [
                f"<h2>{cost} at equal robustness</h2>",
                f"<p>Against {_REFERENCE} at δ = {_REFERENCE_DELTA}. The ratio is the geometric "
                "mean over the cells where a method gets as robust; inf marks the others.</p>",
                _table(summary.standings(equal, _REFERENCE)),
                f"<details><summary>By cell</summary>{_table(equal)}</details>",
            ]
    if ran["evaluated_on"].ne(ran["change"]).any():
        crossed = ran.pivot_table("robustness", ["method", "change"], "evaluated_on")
        parts += ["<h2>Robustness under other changes than the declared one</h2>", _table(crossed)]
    for (change, judge), part in ran.groupby(["change", "evaluated_on"], sort=False):
        label = change if change == judge else f"{change}_judged_on_{judge}"
        parts.append(f"<h2>Cost against robustness: {escape(label.replace('_', ' '))}</h2>")
        parts.append(_image(plots.cost_against_robustness(part), folder / f"cost_{label}.png"))
    declared = ran[(ran["knob_name"] == "delta") & (ran["change"] == ran["evaluated_on"])]
    if len(declared):
        parts.append("<h2>Calibration</h2>")
        parts.append(_image(plots.calibration(declared), folder / "calibration.png"))
    return [
        *parts,
        "<h2>Means over all cells</h2>",
        "<p>± is the standard error over repeats. Effort is for one factual. A method is averaged "
        "over the cells where it applies.</p>",
        _table(overview(ran)),
    ]


def _number(value: float) -> str:
    return "" if pd.isna(value) else f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def _table(frame: pd.DataFrame) -> str:
    return f"<div>{frame.to_html(escape=True, border=0, na_rep='n/a', float_format=_number)}</div>"


def _image(figure: Figure, path: Path) -> str:
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=90, format="png")
    return image(path.read_bytes(), path.stem)
