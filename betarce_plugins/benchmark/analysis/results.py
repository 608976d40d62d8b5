"""What a run found, and the comparisons that follow from it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Sequence

import numpy as np
import pandas as pd

from ..._support import check_choice
from ..vocabulary import COUNTERFACTUAL_COLUMNS, METRICS
from . import report, storage, summary, text
from .comparison import Comparison
from .ranks import Ranking, ranked

if TYPE_CHECKING:
    from ..vocabulary import Configuration


@dataclass(frozen=True, eq=False)
class Results:
    """What a suite measured.

    Several methods compare against a reference, given by `method` and `knob`. If None, the
    method is "betarce_factual", or else one of yours, or else the first. The knob is then a delta
    of 0.9, or else the one whose robustness is nearest to 0.9. `cost` is any metric; None is the
    distance to the factual in the suite's norm. An unknown name raises `ValueError`.

    Attributes:
        table: A row for each cell, repeat, judging change, method and knob.
        configuration: The suite with its seed, a digest of each dataset, how many of its `rows`
            are kept and left out, the commit, and versions.
        counterfactuals: A row for each of those, each factual and each `option`, with its `status`
            and `detail`, its metrics, its features, and the factual's as `factual_<name>`. Empty
            for results of format 1.
    """

    table: pd.DataFrame
    configuration: Configuration
    counterfactuals: pd.DataFrame = None

    def __post_init__(self) -> None:
        lacking = {name: np.nan for name in METRICS if name not in self.table}
        table = self.table.assign(**lacking).astype(dict.fromkeys(METRICS, float))
        found = self.counterfactuals
        found = pd.DataFrame(columns=COUNTERFACTUAL_COLUMNS) if found is None else found
        object.__setattr__(self, "table", _with_plain_knobs(table))
        object.__setattr__(self, "counterfactuals", _with_plain_knobs(found))

    def summary(self, by: str | Sequence[str] = ()) -> pd.DataFrame:
        """Each method and knob's means, with standard errors (`_se`) from the repeats.

        Args:
            by: Further columns to keep apart, such as `["dataset", "model"]`.

        Returns:
            A row for each method and knob.
        """
        return summary.over_repeats(self.table, _listed(by))

    def at_equal_robustness(
        self, method: str | None = None, knob: object = None, cost: str | None = None
    ) -> pd.DataFrame:
        """For each cell, what every method costs at the end-to-end robustness of one of them.

        Args:
            method: The reference.
            knob: Its knob.
            cost: The metric to compare.

        Returns:
            A row for each cell and a column for each method. Only finite costs are comparable: inf
            marks a method that never gets that robust, and NaN one that did not run, or that is
            more robust and more costly even at its weakest knob.
        """
        return self._comparison(method, knob, cost).at_equal_robustness()

    def standings(
        self,
        method: str | None = None,
        knob: object = None,
        cost: str | None = None,
        *,
        by: str | Sequence[str] = (),
    ) -> pd.DataFrame:
        """Each other method's cost over the reference's at equal robustness.

        Args:
            method: The reference.
            knob: Its knob.
            cost: The metric to compare.
            by: Columns to keep apart, such as `"model"`.

        Returns:
            For each method, its `cells`, how many are `comparable`, in how many of those it is
            `cheaper`, and the geometric mean of its `ratio` there. `low` and `high` are a 95%
            interval for other repeats of these cells, which takes two or more repeats.
            `datasets_low` and `datasets_high` are one for other datasets, and `lowest` is the
            ratio in its best cell. Where it never gets as robust, it is `short_by` that much on
            average; `widen` names the end of its sweep from which more knobs could help.
        """
        return self._comparison(method, knob, cost).standings(_listed(by))

    def at_one_knob(
        self,
        method: str | None = None,
        knob: object = None,
        cost: str | None = None,
        *,
        match: str = "mean",
    ) -> pd.DataFrame:
        """Each method at one knob for all cells: the cheapest that is as robust as the reference.

        Args:
            method: The reference.
            knob: Its knob.
            cost: The metric to compare.
            match: As robust in the "mean" over cells, or in the "lowest" cell.

        Returns:
            For each method, that `knob`, which may lie between two of its numbers; the `mean`,
            `lowest`, `highest` and `std` of end-to-end robustness over its `cells`, and the
            `reference_lowest` there; and its cost `ratio`, with a 95% interval from `low` to
            `high`. Where `as_robust` is False, no knob was enough, and the most robust is shown.
        """
        return self._comparison(method, knob, cost).at_one_knob(match)[1]

    def ranks(self, table: pd.DataFrame | None = None, *, model: str | None = None) -> Ranking:
        """Mean ranks, with Friedman's test and a critical difference.

        Args:
            table: A row for each block and a column for each method, where lower is better. None
                is the cost at equal robustness, with a block for each dataset and model.
            model: Instead of a table: rank on this model alone, which admits the methods that
                serve only its kind.

        Returns:
            The ranks and the test.

        Raises:
            ValueError: Unless two methods have values in two blocks.
        """
        if table is not None and model is not None:
            raise ValueError("Pass a table or a model, not both.")
        if model is not None:
            check_choice("model", model, self.table["model"].unique())
        if table is None:
            table = self._comparison(None, None, None).ratios_by_block(model)
        ranking = ranked(table)
        if ranking is None:
            raise ValueError(
                "Ranks need two or more methods that are comparable in two or more blocks, such as "
                "datasets. Add datasets or models, or widen the knobs."
            )
        return ranking

    def to_latex(
        self, table: pd.DataFrame | None = None, *, highlight: Sequence[str] | None = None
    ) -> str:
        """A table as a LaTeX `tabular`, which needs the booktabs package.

        Args:
            table: Such as `standings()`. None is the main metrics, yours included, of each method
                and knob.
            highlight: The methods to set in bold. None is yours, or else BetaRCE's.

        Returns:
            The LaTeX source.
        """
        table = text.overview(self.table, brief=True) if table is None else table
        return text.to_latex(table, self._highlighted(highlight))

    def write_report(
        self,
        folder: str | os.PathLike[str],
        *,
        method: str | None = None,
        knob: object = None,
        highlight: Sequence[str] | None = None,
    ) -> Path:
        """Write a self-contained `report.html`, its plots as PNG and PDF, and `report.tex`.

        Args:
            folder: Where to. The files of this run's earlier report there are removed.
            method: The reference.
            knob: Its knob.
            highlight: The methods to set off from the rest. None is yours, or else BetaRCE's.

        Returns:
            The path of the page.

        Raises:
            ValueError: If the folder holds another run, or other files of those names.
        """
        highlighted, reference = self._highlighted(highlight), None
        if len(summary.finished(self.table)):  # or else the report only lists the failures
            reference = summary.choose_reference(self.table, method, knob, self._highlighted(None))
        return report.write(Path(folder), self.table, self.configuration, reference, highlighted)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `results.csv`, `counterfactuals.csv` and `run.json`.

        Args:
            folder: Where to. It is made if need be.

        Raises:
            ValueError: If the folder holds another run, or other files of those names.
        """
        storage.write(Path(folder), self.table, self.configuration, self.counterfactuals)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Results:
        """Read what `save` or `run_suite` wrote, in this or any earlier version.

        Args:
            folder: Where from. Without `counterfactuals.csv`, that table is empty.

        Returns:
            The results.

        Raises:
            ValueError: If it holds no results, or those of a later version.
        """
        return cls(*storage.read(Path(folder)))

    def _comparison(self, method: str | None, knob: object, cost: str | None) -> Comparison:
        reference = summary.choose_reference(self.table, method, knob, self._highlighted(None))
        norm = self.configuration.get("suite", {}).get("norm", 1)
        return Comparison(self.table, reference, cost or f"l{norm}_to_factual")

    def _highlighted(self, chosen: Sequence[str] | None) -> list[str]:
        methods = list(self.table["method"].unique())
        if chosen is not None:
            return [check_choice("method", name, methods) for name in _listed(chosen)]
        described = self.configuration.get("suite", {}).get("methods", [])
        users = [str(method["name"]) for method in described if not method.get("built_in", True)]
        return users or [name for name in methods if name.startswith("betarce")]


def _with_plain_knobs(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its knobs as floats, unless some knob is text."""
    knobs = table["knob"].astype(object).where(table["knob"].notna(), np.nan)
    has_text = any(isinstance(knob, str) for knob in knobs.unique())
    return table.assign(knob=knobs if has_text else knobs.astype(float))


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
