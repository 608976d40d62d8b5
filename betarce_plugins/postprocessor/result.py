"""What `advise` and `robustify` return: doors to the views in `review`."""

from __future__ import annotations

import contextlib
import copy
import os
from dataclasses import replace
from typing import Callable, Iterable, Sequence, TypeVar, cast

import numpy as np
import pandas as pd

from .._pages import render
from .._support import atomic_path, write_text
from .._types import Column, Model, Name, Table
from ..certification import BetaTest
from ..features import Schema, as_names
from ..review import advice, evidence, files, groups, judging, page, people, summary, tables
from ..review.exposure import Exposure
from ..review.records import Evidence
from ..statuses import Status
from .outcomes import Answer

T = TypeVar("T")
_PICKLE_VERSION = 1
_PICKLED_METHODS = ("to_pandas", "summary", "advice", "table", "changes", "people", "obstacles")
_PICKLED_PROPERTIES = (
    "report",
    "counterfactuals",
    "best_effort",
    "bases",
    "factuals",
    "test",
    "warnings",
)


class Result:
    """Robust counterfactuals, with the evidence for each.

    A result never changes. Each table that it gives is a copy, which you may edit. A pickled result
    keeps its tables and its evidence, but no model and nobody else's row.
    """

    def __init__(self, answer: Answer) -> None:
        self._held: Answer | None = answer  # None once it has been pickled
        self._views: dict[str, object] = {}

    @property
    def report(self) -> pd.DataFrame:
        """One row for each input row, with the same index and order.

        From `advise`, it has one for each option, and at least one for each person. The other
        tables then follow it: where they speak of an input row, they mean a row of this.
        """
        return self._view("report", tables.report)

    @property
    def counterfactuals(self) -> Table:
        """The certified rows, with the training columns and dtypes, and then any further columns.

        It is a pandas frame with the rows' own index. If the training data was a polars frame, it
        is one too, and a first column `position` says which input row each is.
        """
        return self._view("counterfactuals", tables.counterfactuals)

    @property
    def best_effort(self) -> Table:
        """For each person with no certified row, the safest advice that was found, if any.

        **It is not certified.** It is valid and allowed, and may claim only the `lower_bound` of
        the report's row that has `best_effort`. The table is like `counterfactuals`.
        """
        return self._view("best_effort", tables.best_efforts)

    @property
    def bases(self) -> pd.DataFrame:
        """The base of each row of `counterfactuals`."""
        return self._view("bases", lambda answer: answer.certified_rows(answer.batch.bases))

    @property
    def factuals(self) -> pd.DataFrame | None:
        """The factual of each row of `counterfactuals`; None if there were none."""

        def build(answer: Answer) -> pd.DataFrame | None:
            points = answer.batch.factuals
            return None if points is None else answer.certified_rows(points)

        return self._view("factuals", build)

    @property
    def test(self) -> BetaTest:
        """The test that the rows passed: `delta`, `confidence`, `n_models` and `votes_needed`.

        Its `beta_shape(agreeing)` gives the parameters of the distribution behind the bound.
        """
        return BetaTest(**self._view("test", lambda answer: vars(answer.settings.test)))

    @property
    def warnings(self) -> list[str]:
        """What puts the certificates in doubt: the refusals that `accept=` overrode."""
        return self._view("warnings", lambda answer: answer.fitted.warnings)

    @property
    def schema(self) -> Schema:
        """The features of the training data."""
        return self._answer.batch.schema

    def to_pandas(self) -> pd.DataFrame:
        """`counterfactuals` as a pandas frame with the index of `report`, whatever came in."""
        return self._view("to_pandas", lambda answer: answer.certified_rows(answer.points))

    def summary(self) -> str:
        """A few lines on how many rows were certified, what that covers, and at what cost."""
        return self._view("summary", summary.summary)

    def advice(self) -> pd.Series:
        """A list of short sentences for each input row, with the index of `report`.

        An example is "Raise income from 52,000 to 56,000 (within 500)". Without factuals they
        start from the base. The list is empty if the row need not change, or is not certified.
        """
        return self._view("advice", advice.advice).map(list)

    def people(self) -> pd.DataFrame:
        """A line for each person, with their `answer`, their `n_options`, and a sentence.

        The answer is "accepted", "certified", "best_effort", "out_of_reach" or "unreadable".
        """
        return self._view("people", people.people)

    def obstacles(self) -> pd.DataFrame:
        """An estimate of what is in the way of each person with no certified row.

        A line has the `person`, a `feature`, its `limit`, the `setting` that makes it, and the
        value that is `needed`: alone if `enough_alone`, or else with the person's other lines. If
        no wider limit is sure to do, `needed` is empty, and the lines name what weighs most.
        """
        return self._view("obstacles", people.obstacles)

    def table(self, *, brief: bool = False) -> pd.DataFrame:
        """Everything in one table: the result, its `advice` and the report.

        It has a row for each input row, with empty features unless that is certified. A column of
        ours that a feature has the name of gets the prefix "certificate_".

        Args:
            brief: Keeps only what a letter needs: the columns that no advice changes, such as an
                identifier, the `answer`, the `option`, its `advice`, the share of retrained models
                that it `holds_on` at least, the probability before and after, its `cost`, and the
                `detail` of an answer that is not certified.

        Returns:
            The table.
        """
        return (
            self._view("brief", tables.brief) if brief else self._view("table", tables.everything)
        )

    def write_table(self, path: str | os.PathLike[str], *, brief: bool = True) -> None:
        """Write `table` to a file, in which a spreadsheet takes no text for a formula.

        Args:
            path: A .csv or .parquet file. It is written atomically, and only its owner may read it.
            brief: As in `table`.
        """
        content = files.table_file(self.table(brief=brief), path)
        with atomic_path(path, private=True) as scratch:
            scratch.write_bytes(content)

    def by_group(self, by: Name | Column, *, confidence: float = 0.95) -> pd.DataFrame:
        """Who gets certified advice, and at what cost?

        Args:
            by: The name of any column of the people's rows, or a value for each person.
            confidence: Of each interval: an exact one for a share, and Student's for a cost.

        Returns:
            For each group, how many `people` it has, how many are `unreadable`, how many are
            `in_need` since the model rejects them, the share of those that is `advised`, and the
            mean `cost` of their cheapest option. The last two have a `_low` and a `_high` end.

        Raises:
            ValueError: If there is no such column, or not one value for each person.
        """
        return groups.by_group(self._answer, by, confidence)

    def changes(self) -> pd.DataFrame:
        """The advice in the user's units: a line for each feature that differs in a certified row.

        The columns are `position`, `feature`, `factual` (if given), `base` and `robust`.
        """
        return self._view("changes", tables.changes)

    def evidence(
        self,
        *,
        include: Iterable[Name] = (),
        by: Name | Column = None,
        models: Sequence[Model] | None = None,
    ) -> Evidence:
        """The claim, what it rests on, and each row with its votes. `BetaRCE.check` recounts it.

        Args:
            include: Columns to keep though no model reads them, such as a customer's number. The
                others of that kind are left out.
            by: As in `by_group`, whose table is recorded. None takes each protected category.
            models: As in `exposure`, which is then recorded.

        Returns:
            Data for `json.dumps`. It holds the rows of this call.

        Raises:
            ValueError: If `include` names no column.
        """
        names = as_names(include)
        if self._held is None and not names and by is None and models is None:
            return self._view("evidence", evidence.record)
        exposure = None if models is None else self.exposure(models)
        return evidence.record(self._answer, names, by, exposure)

    def write_report(
        self,
        path: str | os.PathLike[str],
        *,
        include: Iterable[Name] = (),
        by: Name | Column = None,
        models: Sequence[Model] | None = None,
        title: str | None = None,
    ) -> None:
        """Write one HTML page for a reviewer: the policy, the claim, the answers and the evidence.

        Args:
            path: The file. It is written atomically, and only its owner may read it.
            include: As in `evidence`. The page shows them beside the advice.
            by: As in `evidence`.
            models: As in `evidence`.
            title: Of the page.

        Raises:
            ImportError: Without the `plot` extra.
        """
        record = self.evidence(include=include, by=by, models=models)
        write_text(path, page.page(record, title), private=True)

    def exposure(self, models: Sequence[Model], *, accept: Iterable[str] = ()) -> Exposure:
        """How many of the promises can one retraining break?

        Args:
            models: Independent retrainings, made as the next one will be.
            accept: "own_models" or "copies" goes on in spite of that refusal.

        Returns:
            The share of the certified rows that each model refuses, with a bound for the next.

        Raises:
            Refusal: If a model is the deployed one, or a sampled one of the fit; or if some repeat.
            ValueError: If a model cannot predict these rows.
        """
        return judging.exposure(self._answer, models, accept)

    def survival(
        self, models: Model | Sequence[Model], *, accept: Iterable[str] = ()
    ) -> pd.DataFrame:
        """Check the certified rows on other models, which judge the advice with no tolerance.

        Args:
            models: A model that was retrained later, or a list of them.
            accept: `["own_models"]` goes on in spite of that refusal.

        Returns:
            For each certified row its `position`, and the share of the models that give its `base`,
            and its `robust` result, the target.

        Raises:
            Refusal: If a model searched for or certified this advice.
            ValueError: If a model cannot predict these rows.
        """
        return judging.survival(self._answer, models, accept)

    def acceptance(self, rows: Table, position: int) -> np.ndarray:
        """Which models give some rows the target of one input row, for a plot.

        Args:
            rows: Any rows with the training columns.
            position: The input row.

        Returns:
            A row of booleans for the deployed model, then one for each search model.

        Raises:
            ValueError: If that row is not certified.
        """
        fitted, schema = self._answer.fitted, self.schema
        points = schema.encode(schema.align(rows, allow_extra=True)).points
        if position not in self._answer.certified:
            raise ValueError(f"Row {position} has no result. Choose a certified one.")
        predictors = [fitted.deployed.predictor, *fitted.bank[fitted.guarantee.search_role]]
        return judging.verdicts(self._answer, predictors, points, np.full(len(points), position))

    def withdraw(self, positions: Column, status: str, detail: str) -> Result:
        """Take back some rows' counterfactuals, or give a better reason why they have none.

        An adapter may drop a row, which cannot harm the guarantee, but never edit one.

        Args:
            positions: The input rows, or a boolean for each.
            status: Their new `Status`, or a word of your own.
            detail: The reason, in words.

        Returns:
            A result without them. This one stays as it is.

        Raises:
            ValueError: If `status` is one that certified rows have.
        """
        if Status(status).is_certified:
            raise ValueError(f"{status!r} is the status of a certified row. Choose another.")
        if not len(positions):
            return self
        outcomes = list(self._answer.outcomes)
        for i in np.arange(len(outcomes))[np.asarray(positions)]:
            outcomes[i] = outcomes[i]._replace(
                status=Status(status), detail=detail, is_best_effort=False
            )
        return Result(replace(self._answer, outcomes=outcomes))

    def annotate(self, **columns: Column) -> Result:
        """Add an adapter's own columns to the front of the report, and to the evidence.

        Args:
            **columns: A value for each input row. `borrowed_base` marks the bases that are other
                people's rows, which the evidence then leaves out. `target` replaces that column.

        Returns:
            A result with them. This one stays as it is.

        Raises:
            ValueError: If the report has such a column already, or a length is wrong.
        """
        report = self.report
        for name, cells in columns.items():
            if len(cells) != len(report) or (name in report and name != "target"):
                raise ValueError(f"{name} must be a new column, with a value for each input row.")
        notes = {name: np.array(cells) for name, cells in columns.items()}
        return Result(replace(self._answer, notes={**self._answer.notes, **notes}))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        said = self.advice()[self.report["certified"].to_numpy()]
        return render("result.html", summary=self.summary(), advice=list(said.items()))

    def __copy__(self) -> Result:
        return self

    def __deepcopy__(self, memo: object) -> Result:
        return self

    def __getstate__(self) -> tuple[int, dict[str, object]]:
        for name in _PICKLED_PROPERTIES:
            getattr(self, name)
        for name in _PICKLED_METHODS:
            getattr(self, name)()
        with contextlib.suppress(ValueError):  # there is none if the model has changed since
            self._view("evidence", evidence.record)
            self.table(brief=True)
        return _PICKLE_VERSION, self._views

    def __setstate__(self, state: tuple[int, dict[str, object]]) -> None:
        if state[0] != _PICKLE_VERSION:
            raise ValueError("A later release pickled this result. Upgrade betarce_plugins.")
        self._held, self._views = None, state[1]

    @property
    def _answer(self) -> Answer:
        if self._held is None:
            raise ValueError(
                "This needs the models or the people's rows, but a result that was pickled keeps "
                "only its tables and its evidence. Call this before pickling. To judge its advice "
                "on other models, use follow_up or empirical_robustness."
            )
        return self._held

    def _view(self, name: str, build: Callable[[Answer], T]) -> T:
        """A copy of a view, which is built on its first use."""
        if name not in self._views:
            self._views[name] = build(self._answer)
        return copy.deepcopy(cast(T, self._views[name]))
