"""One HTML page that needs no other file, and its plots and tables again for a paper."""

from __future__ import annotations

import io
import json
import re
from html import escape
from pathlib import Path
from typing import Sequence

import pandas as pd

from ..._pages import image, write_page
from ..._support import atomic_path, require
from ..._types import Figure, Json
from ..folders import PAGE, TABLES, TABLES_START, TITLE, check_folder, figure_files, remove_report
from ..running.metrics import METRICS
from ..running.suites import Suite, name_of
from ..vocabulary import CELL, metric_names
from . import equal_robustness, latex, one_knob, plots, ranks, summary

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 78rem; margin: 2rem auto; padding: 0 1rem }
img { max-width: 100% } div { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .5rem; text-align: right; border-bottom: 1px solid #ddd }
td { white-space: nowrap }
"""
_MAIN_METRICS = ("found", "end_to_end", "l1_to_factual", "l2_to_factual", "n_changed")
_NOT_COMPARABLE = "not comparable"


def write_report(
    table: pd.DataFrame,
    configuration: dict[str, Json],
    folder: Path,
    reference: summary.Reference | None,
    highlight: Sequence[str],
) -> Path:
    page, ran = _Page(highlight), summary.finished(table)
    _add_left_out(page, configuration.get("rows", {}))  # which 0.2.0 did not record
    if reference is not None:
        first = configuration["suite"].get("norm", 1)
        for norm in (1, 2) if first == 1 else (2, 1):
            _add_equal_robustness(page, table, reference, norm, first)
        _add_one_knob(page, summary.complete(table), reference, f"l{first}_to_factual")
        _add_curves(page, ran, reference)
        page.section(
            "Means over all cells",
            "± is the standard error over repeats. Effort is for one factual. A method is averaged "
            "over the cells where it applies.",
        )
        page.table(overview(ran), for_paper=overview(ran, brief=True))
    missing = table[table["status"] != "ok"]
    if len(missing):
        page.section("Not applicable, or failed")
        page.table(missing.groupby(["status", "method", "model", "detail"]).size().to_frame("runs"))
    page.section("Configuration")
    page.parts.append(f"<pre>{escape(json.dumps(configuration, indent=1))}</pre>")
    return page.write(folder, configuration)


def possible_files(suite: Suite) -> list[str]:
    """Every file that this suite's report could have, to be checked before it runs."""
    changes = list(map(name_of, suite.changes))
    judges = list(map(name_of, suite.evaluate_on or ()))
    figures = ["spread", "calibration", "ratios_l1", "ratios_l2", "ranks_l1", "ranks_l2"]
    figures += [f"ranks_l{suite.norm}_{name_of(model)}" for model in suite.models]
    labels = [_label(change, judge) for change in changes for judge in judges or [change]]
    figures += [f"cost_{label}{suffix}" for label in labels for suffix in ("", "_l2")]
    return [PAGE, TABLES, *figure_files(map(_file_name, figures))]


def overview(table: pd.DataFrame, brief: bool = False) -> pd.DataFrame:
    """The summary as text, with the standard error beside end-to-end robustness."""
    means, names = summary.over_repeats(table, []), metric_names(table)
    names = [*_MAIN_METRICS, *names[len(METRICS) :]] if brief else names
    text = pd.DataFrame({name: means[name].map(latex.number) for name in names}, dtype=object)
    errors = [f" ± {error:.3f}" if error >= 0 else "" for error in means["end_to_end_se"]]
    text["end_to_end"] += pd.Series(errors, dtype=object)
    keys = {"method": means["method"], "knob": means["knob"].map(summary.knob_text)}
    return text.assign(**keys).set_index(list(keys))


class _Page:
    """Everything is drawn before any file is touched, so a failure leaves the old report whole."""

    def __init__(self, highlight: Sequence[str]) -> None:
        self.highlight, self._title = highlight, ""
        self.parts: list[str] = []
        self._files = {TABLES: f"{TABLES_START}\n".encode()}

    def section(self, title: str, text: str = "") -> None:
        self._title = title
        self.parts.append(f"<h2>{escape(title)}</h2><p>{escape(text)}</p>")

    def table(
        self, frame: pd.DataFrame, for_paper: pd.DataFrame | None = None, folded: str = ""
    ) -> None:
        html = frame.to_html(escape=True, border=0, na_rep="", float_format=latex.number)
        html = f"<div>{html}</div>"
        self.parts.append(
            f"<details><summary>{folded}</summary>{html}</details>" if folded else html
        )
        if for_paper is not None:
            self._files[TABLES] += f"\n% {self._title}\n".encode()
            self._files[TABLES] += latex.to_latex(for_paper, self.highlight).encode()

    def figure(self, figure: Figure, name: str) -> None:
        name = _file_name(name)
        while f"{name}.png".casefold() in map(str.casefold, self._files):
            name += "_"
        # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
        with require("matplotlib", "plot").rc_context({"pdf.fonttype": 42}):
            for kind in ("png", "pdf"):
                content = io.BytesIO()
                figure.savefig(content, dpi=90, format=kind, bbox_inches="tight")
                self._files[f"{name}.{kind}"] = content.getvalue()
        self.parts.append(image(self._files[f"{name}.png"], name))

    def write(self, folder: Path, configuration: dict[str, Json]) -> Path:
        check_folder(folder, configuration, [PAGE, *self._files])
        folder.mkdir(parents=True, exist_ok=True)
        remove_report(folder)
        write_page(folder / PAGE, f"{TITLE}{configuration['suite']['name']}", _STYLE, self.parts)
        for name, content in self._files.items():
            with atomic_path(folder / name) as scratch:
                scratch.write_bytes(content)
        return folder / PAGE


def _add_left_out(page: _Page, rows: dict[str, Json]) -> None:
    sentences = []
    for name, own in rows.items():
        count = sum(own["left_out"].values())
        reasons = "; ".join(f"{n} with {reason}" for reason, n in own["left_out"].items())
        if count:
            sentences.append(f"{name}: {count} of {count + own['kept']} rows ({reasons}).")
    if sentences:
        page.section("Rows that are left out", " ".join(sentences))


def _add_equal_robustness(
    page: _Page, table: pd.DataFrame, reference: summary.Reference, norm: int, minimised: int
) -> None:
    cost = f"l{norm}_to_factual"
    found = list(equal_robustness.readings(table, reference, cost))
    standings = equal_robustness.standings(found, reference, [])
    if standings.empty:
        return
    page.section(
        f"{cost} at equal robustness",
        f"Against {reference}; the methods were asked to minimise L{minimised}. A ratio is a "
        "rival's cost over the reference's, as a geometric mean over the comparable cells, with a "
        "95% interval. A cell where a rival's knobs do not bracket the reference is "
        f"{_NOT_COMPARABLE}.",
    )
    page.table(standings, for_paper=standings)
    cells = equal_robustness.standings(found, reference, CELL)
    texts = pd.Series(
        [_ratio_text(*line) for line in cells[["ratio", "low", "high"]].values], cells.index
    )
    page.table(texts.unstack(), folded="By cell")
    if standings["comparable"].any():
        label = f"L{norm} cost over that of {reference}, at equal robustness"
        page.figure(plots.ratios(found, standings, label, page.highlight), f"ratios_l{norm}")
    _add_ranks(page, found, norm, None)
    models = list(dict.fromkeys(reading.cell[1] for reading in found))
    if norm == minimised and len(models) > 1:  # some rivals serve only one kind of model
        for model in models:
            _add_ranks(page, found, norm, model)


def _add_ranks(
    page: _Page, found: Sequence[equal_robustness.Reading], norm: int, model: str | None
) -> None:
    try:
        ranking = ranks.ranked(ranks.ratios_by_block(found, model))
    except ValueError as too_few:
        if model is None:
            page.parts.append(f"<p>{escape(str(too_few))}</p>")
        return
    where, suffix = ("", "") if model is None else (f", on {model}", f"_{model}")
    page.section(
        f"Mean ranks in l{norm}_to_factual{where}",
        "A block is a dataset and a model. Left out, as too seldom applicable or comparable: "
        f"{', '.join(ranking.left_out) or 'none'}.",
    )
    means = ranking.mean_ranks.to_frame("mean rank")
    page.table(means, for_paper=means, folded="As a table")
    figure, ax = plots.new_axes(len(means) // 2 + 1)
    ranking.plot(ax, page.highlight)
    page.figure(figure, f"ranks_l{norm}{suffix}")


def _add_one_knob(page: _Page, ran: pd.DataFrame, reference: summary.Reference, cost: str) -> None:
    if ran["method"].nunique() < 2 or reference.rows_of(ran)[cost].isna().all():
        return
    for match, where in (("mean", "on average"), ("lowest", "in its worst cell")):
        page.section(
            f"One knob for all cells, as robust {where}",
            f"Each method at its cheapest knob that is as robust as {reference}, {where}, which "
            f"may lie between two; or else at its most robust one. The ratio is of {cost}.",
        )
        cells = one_knob.cells_at_one_knob(ran, reference, cost, match)
        spreads = one_knob.spreads(cells)
        shown = spreads.assign(knob=spreads["knob"].map(summary.knob_text))
        page.table(shown, for_paper=shown)
        if match == "mean":
            page.figure(plots.spread(cells, spreads, page.highlight), "spread")


def _add_curves(page: _Page, ran: pd.DataFrame, reference: summary.Reference) -> None:
    if ran["evaluated_on"].ne(ran["change"]).any():
        page.section("Robustness under other changes than the declared one")
        page.table(ran.pivot_table("robustness", ["method", "change"], "evaluated_on"))
    for (change, judge), part in ran.groupby(["change", "evaluated_on"], sort=False):
        label = _label(change, judge)
        if reference.rows_of(part)["l1_to_factual"].notna().any():
            page.section(f"Cost against robustness: {label.replace('_', ' ')}")
            for cost, suffix in (("l1_to_factual", ""), ("l2_to_factual", "_l2")):
                figure = plots.cost_against_robustness(part, reference, cost, page.highlight)
                page.figure(figure, f"cost_{label}{suffix}")
    declared = ran[(ran["knob_name"] == "delta") & (ran["change"] == ran["evaluated_on"])]
    if len(declared):
        page.section("Calibration")
        page.figure(plots.calibration(declared), "calibration")


def _label(change: str, judge: str) -> str:
    return change if change == judge else f"{change}_judged_on_{judge}"


def _file_name(figure: str) -> str:
    return re.sub(r"[^\w-]", "_", figure)[:80]  # a user's text must stay inside the folder


def _ratio_text(ratio: float, low: float, high: float) -> str:
    if pd.isna(ratio):
        return _NOT_COMPARABLE
    return f"{ratio:.2f}" if pd.isna(low) else f"{ratio:.2f} ({low:.2f} to {high:.2f})"
