"""One HTML page that needs no other file, and its plots and tables again for a paper."""

from __future__ import annotations

import io
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Iterator, Sequence

import pandas as pd

from ..._pages import render
from ..._support import atomic_path, require, write_text
from ..vocabulary import CELL, RunStatus
from . import equal_robustness, one_knob, plots, ranks, storage, summary
from .text import number, overview, to_latex

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..vocabulary import Configuration


class Report:
    """Computes the parts that templates/benchmark.html lays out."""

    def __init__(
        self, table: pd.DataFrame, reference: summary.Reference, highlight: Sequence[str], norm: int
    ) -> None:
        self._table, self._ran = table, summary.finished(table)
        self._reference, self._highlight, self._norm = reference, highlight, norm
        self._files = {storage.TABLES: f"{storage.TABLES_START}\n".encode()}

    def write(self, folder: Path, configuration: Configuration) -> Path:
        """All is drawn before a file is touched, so a failure leaves the old report whole."""
        ran, reference = self._ran, self._reference
        declared = ran["change"] == ran["evaluated_on"]
        with_delta = ran[declared & (ran["knob_name"] == "delta")]
        parts: dict[str, object] = {
            "at_equal_robustness": list(self._at_equal_robustness()),
            "at_one_knob": list(self._at_one_knob()),
            "curves": list(self._curves()),
            "unfinished": self._table[self._table["status"] != RunStatus.OK.value],
            "configuration_text": json.dumps(configuration, indent=1),
        }
        if not declared.all():
            parts["crossed"] = ran.pivot_table("robustness", ["method", "change"], "evaluated_on")
        if len(with_delta):
            parts["calibration"] = self._attach(plots.calibration(with_delta), "calibration")
        if len(ran):
            parts["means"] = overview(ran)
            self._for_paper("Means over all cells", overview(ran, brief=True))
        parts.update(configuration=configuration, reference=reference, norm=self._norm)
        page = render("benchmark.html", number=number, **parts)
        storage.check_folder(folder, configuration, [storage.PAGE, *self._files])
        folder.mkdir(parents=True, exist_ok=True)
        storage.remove_report(folder)
        write_text(folder / storage.PAGE, page)
        for name, content in self._files.items():
            with atomic_path(folder / name) as scratch:
                scratch.write_bytes(content)
        return folder / storage.PAGE

    def _at_equal_robustness(self) -> Iterator[dict[str, object]]:
        for norm in (1, 2) if self._norm == 1 else (2, 1):
            cost, reference, figure = f"l{norm}_to_factual", self._reference, None
            found = equal_robustness.readings(self._table, reference, cost)
            standings = equal_robustness.standings(found, reference, [])
            if standings.empty:
                continue
            if standings["comparable"].any():
                label = f"L{norm} cost over that of {reference}, at equal robustness"
                drawn = plots.ratios(found, standings, label, self._highlight)
                figure = self._attach(drawn, f"ratios_l{norm}")
            by_cell = equal_robustness.standings(found, reference, CELL).apply(_ratio_text, axis=1)
            yield {
                "cost": cost,
                "standings": self._for_paper(f"{cost} at equal robustness", standings),
                "by_cell": by_cell.unstack(),
                "figure": figure,
                "rankings": list(self._rankings(found, norm)),
            }

    def _rankings(self, found: pd.DataFrame, norm: int) -> Iterator[dict[str, object]]:
        models = found["model"].unique()
        # Some methods serve only one kind of model, and can be ranked only there.
        for model in [None, *(models if norm == self._norm and len(models) > 1 else ())]:
            with suppress(ranks.TooFewToRank):
                ranking = ranks.ranked(ranks.ratios_by_block(found, model))
                where, suffix = ("", "") if model is None else (f", on {model}", f"_{model}")
                title = f"Mean ranks in l{norm}_to_factual{where}"
                table = self._for_paper(title, ranking.mean_ranks.to_frame("mean rank"))
                ax = ranking.plot(plots.new_axes(len(table) // 2 + 1), self._highlight)
                image = self._attach(plots.figure_of(ax), f"ranks_l{norm}{suffix}")
                yield {"title": title, "ranking": ranking, "table": table, "figure": image}

    def _at_one_knob(self) -> Iterator[dict[str, object]]:
        ran, cost = summary.complete(self._table), f"l{self._norm}_to_factual"
        if ran["method"].nunique() < 2 or self._reference.rows_of(ran)[cost].isna().all():
            return
        for match, where in (("mean", "on average"), ("lowest", "in its worst cell")):
            cells, spreads = one_knob.at_one_knob(ran, self._reference, cost, match)
            shown, figure = spreads.assign(knob=spreads["knob"].map(summary.knob_text)), None
            self._for_paper(f"One knob for all cells, as robust {where}", shown)
            if match == "mean":
                figure = self._attach(plots.spread(cells, spreads, self._highlight), "spread")
            yield {"where": where, "table": shown, "figure": figure}

    def _curves(self) -> Iterator[tuple[str, list[object]]]:
        for (change, judge), part in self._ran.groupby(["change", "evaluated_on"], sort=False):
            if self._reference.rows_of(part)["l1_to_factual"].notna().any():
                label, figures = _label(change, judge), []
                for cost, suffix in (("l1_to_factual", ""), ("l2_to_factual", "_l2")):
                    drawn = plots.cost_curves(part, self._reference, cost, self._highlight)
                    figures.append(self._attach(drawn, f"cost_{label}{suffix}"))
                yield label, figures

    def _for_paper(self, title: str, table: pd.DataFrame) -> pd.DataFrame:
        self._files[storage.TABLES] += f"\n% {title}\n{to_latex(table, self._highlight)}".encode()
        return table

    def _attach(self, figure: Figure, name: str) -> object:
        """Add a figure's files to those that will be written, and give what the page needs."""
        name = _file_name(name)
        while f"{name}.png".casefold() in map(str.casefold, self._files):
            name += "_"
        # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
        with require("matplotlib", "plot").rc_context({"pdf.fonttype": 42}):
            for kind in ("png", "pdf"):
                content = io.BytesIO()
                figure.savefig(content, dpi=90, format=kind, bbox_inches="tight")
                self._files[f"{name}.{kind}"] = content.getvalue()
        return {"name": name, "png": self._files[f"{name}.png"]}


def possible_files(
    models: list[str], changes: list[str], judges: list[str], norm: int
) -> list[str]:
    """Every file that the report of a suite could have, to be checked before it runs."""
    figures = ["spread", "calibration", "ratios_l1", "ratios_l2", "ranks_l1", "ranks_l2"]
    figures += [f"ranks_l{norm}_{model}" for model in models]
    labels = [_label(change, judge) for change in changes for judge in judges or [change]]
    figures += [f"cost_{label}{suffix}" for label in labels for suffix in ("", "_l2")]
    return [storage.PAGE, storage.TABLES, *storage.figure_files(map(_file_name, figures))]


def _label(change: str, judge: str) -> str:
    return change if change == judge else f"{change}_judged_on_{judge}"


def _file_name(figure: str) -> str:
    return re.sub(r"[^\w-]", "_", figure)[:80]  # a user's text must stay inside the folder


def _ratio_text(standing: pd.Series) -> str:
    ratio, low, high = map(number, standing[["ratio", "low", "high"]])
    return f"{ratio} ({low} to {high})" if ratio and low else ratio or "not comparable"
