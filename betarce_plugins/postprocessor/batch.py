"""The rows of one call, read and checked. Nothing changes a batch once it is built."""

from __future__ import annotations

import copy
from collections import defaultdict

import numpy as np
import pandas as pd

from .._support import check_same_order
from .._types import Column, Table
from ..features import (
    AnyConstraints,
    Constraints,
    Encoded,
    People,
    beside,
    check_constraints,
    extra_columns,
    for_each_row,
)
from ..features.distances import changed
from ..features.words import Words
from ..models.deployed import DeployedModel
from ..statuses import Failure, Status
from ..targets import Target
from .targeting import Wanted


class Batch:
    """Bases and their factuals as points, with each row's target and constraints.

    Attributes:
        failures: Why a row cannot be served, by its position. The first cause that is found counts.
        base_decisions: The deployed model's class or value for each base; NaN if it has none.
        factual_decisions: Likewise for each factual.
        repaired: Which bases had a cell rounded, or filled from the factual.
        persons: For each row, the position of the first that has the same factual; or the same
            label in `options_of`.
        has_options: Whether a person's rows are to become distinct options.
        has_base: Which rows have one. Among options, the others start from the factual.
        extra: The columns that the training rows lack, by position. No model sees them.
        container: That of the training rows, for tables with those columns too.
    """

    def __init__(
        self,
        deployed: DeployedModel,
        rows: Table,
        factuals: Table | None = None,
        wanted: Wanted | None = None,
        constraints: AnyConstraints = None,
        name: str = "rows",
        options_of: Column | None = None,
        words: Words | None = None,
    ) -> None:
        schema = self.schema = deployed.schema.in_words(words or deployed.schema.words)
        bases = people = schema.align(rows, name, allow_extra=True)
        if factuals is not None and factuals is not rows:
            people = schema.align(factuals, "factuals", allow_extra=True)
        if len(people) != len(bases):
            raise ValueError(
                f"There are {len(bases)} {name} but {len(people)} factuals. "
                "They pair by position, so repeat a factual for each of its counterfactuals."
            )
        check_same_order({name: rows, "factuals": factuals})
        self.index = bases.index
        self.failures: dict[int, Failure] = {}
        self.container = schema.container.with_dtypes_of(factuals).with_dtypes_of(rows)
        # These cells come from the person's row, whatever DiCE or CARLA did to them in the base.
        self.carried = people[schema.carried] if schema.carried else None
        further = extra_columns(rows if factuals is None else factuals, schema.columns)
        self.extra = beside(further, extra_columns(rows, [*schema.columns, *further]))

        encoded = self._read(bases, "")
        self.bases, self.repaired = encoded.points, np.asarray(encoded.repaired.any(axis=1))
        self.has_options, self.has_base = options_of is not None, ~np.isnan(self.bases).all(axis=1)
        if not self.has_options:
            self._fail(~self.has_base, Status.NO_COUNTERFACTUAL, "the row is empty")
        self.factuals: np.ndarray | None = None
        if factuals is not None:
            encoded = encoded if people is bases else self._read(people, " of the factual")
            self.factuals = self._as_factuals(people, encoded)
            lacking = np.isnan(self.bases) & ~np.isnan(self.factuals)
            self.bases = np.where(lacking, self.factuals, self.bases)
            self.repaired |= lacking.any(axis=1)
            is_empty = np.isnan(self.bases).all(axis=1)
            self._fail(is_empty, Status.NO_COUNTERFACTUAL, "all its cells are empty")
        people = beside(people, further)
        self.persons = np.arange(len(self)) if factuals is None else self._first_alike(people)
        if options_of is not None:
            self.persons = self._first_labelled(options_of, rows)
        self.base_decisions = self._decide(deployed, self.bases)
        self.factual_decisions = self.base_decisions
        if self.factuals is not None and changed(self.factuals, self.bases).any():
            self.factual_decisions = self._decide(deployed, self.factuals)

        self.people = self._under(constraints, people)
        self.targets: list[Target] = []
        if wanted is not None:
            labelled = rows if isinstance(rows, pd.DataFrame) else factuals
            check_same_order({"rows": labelled, **wanted._asdict()})
            self.targets = wanted.for_rows(len(self), deployed.predictor.classes)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def served(self) -> list[int]:
        """The positions of the rows without a failure."""
        return [i for i in range(len(self)) if i not in self.failures]

    @property
    def starts(self) -> np.ndarray:
        """Where each person stands: the factual, or else the base."""
        return self.bases if self.factuals is None else self.factuals

    def take(self, rows: np.ndarray) -> Batch:
        """These rows, which may repeat. Each keeps its number in `persons`."""
        batch = copy.copy(self)
        for name in ("index", "bases", "repaired", "has_base", "persons", "people"):
            setattr(batch, name, getattr(self, name)[rows])
        batch.base_decisions = self.base_decisions[rows]
        batch.factual_decisions = self.factual_decisions[rows]
        batch.factuals = None if self.factuals is None else self.factuals[rows]
        batch.carried = batch.people.carried
        batch.extra = self.extra.iloc[rows].reset_index(drop=True)
        listed = rows.tolist()
        batch.targets = [self.targets[i] for i in listed]
        batch.failures = {k: self.failures[i] for k, i in enumerate(listed) if i in self.failures}
        return batch

    def _first_labelled(self, labels: Column, rows: Table) -> np.ndarray:
        if np.asarray(labels).shape != (len(self),):
            raise ValueError(f"options_of must have a label for each of the {len(self)} rows.")
        check_same_order({"rows": rows, "options_of": labels})
        numbers = pd.factorize(np.asarray(labels))[0]
        _, firsts, codes = np.unique(numbers, return_index=True, return_inverse=True)
        if (self.persons != self.persons[firsts[codes]]).any():
            raise ValueError(
                "Rows with the same label in options_of are one person's, but their factuals "
                "differ. Give each person a label of their own."
            )
        return firsts[codes]

    def _fail(self, rows: np.ndarray, status: Status, detail: str) -> None:
        """`rows` are positions, or a boolean for each row."""
        for i in np.arange(len(self))[rows].tolist():
            self.failures.setdefault(i, Failure(status, detail))

    def _under(self, given: AnyConstraints, people: pd.DataFrame) -> People:
        """A function that gives constraints is not asked about a row that has already failed."""
        if isinstance(given, Constraints):  # a fault in what binds everybody is an error
            check_constraints(given, self.schema)
        if callable(given):
            asked = dict(zip(self.served, for_each_row(given, people.iloc[self.served])))
            given = [asked.get(i) for i in range(len(self))]
        bound = People.of(self.schema, for_each_row(given, people), self.carried)
        for i, fault in bound.unusable().items():
            self.failures.setdefault(i, Failure(fault.status, str(fault)))
        return bound

    def _first_alike(self, people: pd.DataFrame) -> np.ndarray:
        """The factual's other cells count too, since an identifier tells two people apart."""
        moving = {name for feature in self.schema.features for name in feature.columns}
        others = people[[name for name in people if name not in moving]].astype(object).to_numpy()
        keys = (repr([(point + 0).tolist(), *cells]) for point, cells in zip(self.starts, others))
        first: dict[str, int] = {}
        return np.array([first.setdefault(key, i) for i, key in enumerate(keys)], dtype=int)

    def _read(self, frame: pd.DataFrame, whose: str) -> Encoded:
        encoded, names = self.schema.encode(frame), self.schema.names
        for i, j in zip(*np.nonzero(encoded.unreadable)):
            cell = (
                f"{self.schema.words.quoted(names[j])}{whose} is {str(frame[names[j]].iloc[i])!r}"
            )
            if self.schema.categorical[j]:
                failure = Status.UNKNOWN_CATEGORY, f"{cell}, which the training data lacks"
            else:
                failure = Status.INVALID_VALUE, f"{cell}, which its numeric column cannot hold"
            self._fail(np.array([i]), *failure)
        return encoded

    def _as_factuals(self, frame: pd.DataFrame, encoded: Encoded) -> np.ndarray:
        # Rounding a factual would change what is meant to be immutable.
        for i, j in zip(*np.nonzero(encoded.repaired)):
            feature = self.schema.features[j]
            cells = ", ".join(str(frame[column].iloc[i]) for column in feature.columns)
            kind = "one-hot group" if self.schema.categorical[j] else "column's whole numbers"
            name = self.schema.words.quoted(feature.name)
            unfit = f"{name} is {cells}, which does not fit its {kind}"
            self._fail(np.array([i]), Status.INVALID_VALUE, unfit)
        return encoded.points

    def _decide(self, deployed: DeployedModel, points: np.ndarray) -> np.ndarray:
        """The deployed model's decisions. Rows fail if it cannot do without their missing cells."""
        decisions = np.full(len(self), np.nan)
        people = People.of(self.schema, [None] * len(self), self.carried)
        by_missing_cells = defaultdict(list)
        for i in self.served:
            by_missing_cells[np.isnan(points[i]).tobytes()].append(i)
        waiting, served = list(map(np.array, by_missing_cells.values())), self.served
        errors: dict[int, Exception] = {}
        while waiting:
            rows = waiting.pop()
            try:
                decisions[rows] = deployed.decide(points[rows], people[rows])
            except Exception as error:  # noqa: BLE001  It is raised below, unless a row is to blame.
                missing = self.schema.labels(np.isnan(points[rows[0]]))
                if missing:
                    cause = f"the model cannot predict without {missing} ({type(error).__name__})"
                    self._fail(rows, Status.MISSING_VALUES, cause)
                elif len(rows) > 1:
                    waiting += np.array_split(rows, 2)
                else:
                    errors[rows[0]] = error
        if len(errors) == len(served) > 1:
            raise errors[served[0]]
        for i, failed in errors.items():
            cause = f"the model fails on this row ({type(failed).__name__}: {failed})"
            self._fail(np.array([i]), Status.INVALID_VALUE, cause)
        return decisions
