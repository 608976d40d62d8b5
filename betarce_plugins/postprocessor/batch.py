"""The rows of one call, read and checked, with a status for each that cannot be served."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._support import check_same_order
from .._types import ArrayLike, Table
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
from ..models.deployed import DeployedModel


class Batch:
    """Bases and their factuals, as given and as points.

    Attributes:
        base_decisions: The deployed model's class or value for each base; NaN if it has none.
        repaired: Which bases had a cell rounded, or filled from the factual.
        persons: For each row, the position of the first that has the same factual.
        labelled: The bases or else the factuals, if they came with an index of their own.
        extra: The columns that the training rows lack, by position. No model sees them.
        container: That of the training rows, for tables with those columns too.
    """

    def __init__(self, deployed: DeployedModel, rows: Table, factuals: Table, name: str) -> None:
        self._deployed = deployed
        schema = deployed.schema
        given = schema.align(rows, name, allow_extra=True)
        self.index = given.index
        self.status = np.full(len(given), "", dtype=object)
        self.detail = np.full(len(given), "", dtype=object)
        given_factuals = (
            None if factuals is None else schema.align(factuals, "factuals", allow_extra=True)
        )
        if given_factuals is not None and len(given_factuals) != len(given):
            raise ValueError(
                f"There are {len(given)} {name} but {len(given_factuals)} factuals. "
                "They pair by position, so repeat a factual for each of its counterfactuals."
            )

        frames = {name: rows, "factuals": factuals}
        frames = {key: own for key, own in frames.items() if isinstance(own, pd.DataFrame)}
        check_same_order(frames)
        self.labelled = next(iter(frames.values()), None)
        self._own_rows = given if given_factuals is None else given_factuals
        # They are the person's own, whatever a host did to them in the base.
        self.carried = self._own_rows[schema.carried] if schema.carried else None
        own_extra = extra_columns(rows if factuals is None else factuals, schema.columns)
        self._own_rows = beside(self._own_rows, own_extra)
        self.extra = beside(own_extra, extra_columns(rows, [*schema.columns, *own_extra]))
        self.container = schema.container.with_dtypes_of(factuals).with_dtypes_of(rows)
        encoded = self._read(given, "")
        self.bases, self.repaired = encoded.points, encoded.repaired.any(axis=1)
        self.set_status(np.isnan(self.bases).all(axis=1), "no_counterfactual", "the row is empty")
        self.factuals = None if given_factuals is None else self._read_factuals(given_factuals)
        if self.factuals is not None:
            lacking = np.isnan(self.bases) & ~np.isnan(self.factuals)
            self.bases = np.where(lacking, self.factuals, self.bases)
            self.repaired = self.repaired | lacking.any(axis=1)
        self.persons = np.arange(len(given)) if self.factuals is None else self._first_alike()
        self.base_decisions = self._decide(self.bases)
        if self.factuals is not None and np.isnan(self.factuals).any():
            self._decide(self.factuals)  # for the status of any that the model refuses

    def __len__(self) -> int:
        return len(self.index)

    @property
    def pending(self) -> np.ndarray:
        """The positions of the rows that have no status yet."""
        return np.flatnonzero(self.status == "")

    @property
    def starts(self) -> np.ndarray:
        """Where each person stands: the factual, or else the base."""
        return self.bases if self.factuals is None else self.factuals

    def people(self, given: AnyConstraints) -> People:
        """The rows under these constraints. One whose own cannot be used gets a status.

        A function is not asked about a row that has one already.
        """
        schema = self._deployed.schema
        if isinstance(given, Constraints):  # a fault in what binds everybody is no row's
            check_constraints(given, schema)
        if callable(given):
            asked = dict(zip(self.pending, for_each_row(given, self._own_rows.iloc[self.pending])))
            given = [asked.get(i) for i in range(len(self))]
        people = People.of(schema, for_each_row(given, self._own_rows), self.carried)
        for i, fault in people.unusable().items():
            self.set_status(i, fault.status, str(fault))
        return people

    def set_status(self, rows: ArrayLike, status: str, detail: str = "") -> None:
        """Give these rows a status, unless they already have one: the first cause counts."""
        positions = np.atleast_1d(np.arange(len(self))[rows] if np.ndim(rows) else rows)
        positions = positions[self.status[positions] == ""]
        self.status[positions], self.detail[positions] = status, detail

    def _first_alike(self) -> np.ndarray:
        """The factual's other cells count too, since an identifier tells two people apart."""
        moving = {name for own in self._deployed.schema.features for name in own.columns}
        others = [name for name in self._own_rows if name not in moving]
        carried = self._own_rows[others].astype(object).to_numpy()
        first: dict[object, int] = {}
        keys = (
            (repr((point + 0).tolist()), repr(list(own)))
            for point, own in zip(self.starts, carried)
        )
        return np.array([first.setdefault(key, i) for i, key in enumerate(keys)], dtype=int)

    def _read(self, frame: pd.DataFrame, whose: str) -> Encoded:
        schema = self._deployed.schema
        encoded = schema.encode(frame)
        for i, j in zip(*np.nonzero(encoded.unreadable)):
            cell = f"{schema.names[j]!r}{whose} is {str(frame[schema.names[j]].iloc[i])!r}"
            if schema.categorical[j]:
                self.set_status(i, "unknown_category", f"{cell}, which the training data lacks")
            else:
                self.set_status(i, "invalid_value", f"{cell}, which its numeric column cannot hold")
        return encoded

    def _read_factuals(self, frame: pd.DataFrame) -> np.ndarray:
        encoded = self._read(frame, " of the factual")
        # Rounding a factual would change what is meant to be immutable.
        unfit = "a cell of the factual does not fit its integer column or one-hot group"
        self.set_status(encoded.repaired.any(axis=1), "invalid_value", unfit)
        return encoded.points

    def _decide(self, points: np.ndarray) -> np.ndarray:
        """The deployed model's decisions. Rows whose missing values it refuses get a status."""
        decisions = np.full(len(self), np.nan)
        rows = self.pending
        people = self.people(None)
        patterns: dict[bytes, list[int]] = {}
        for i, holes in zip(rows, np.isnan(points[rows])):
            patterns.setdefault(holes.tobytes(), []).append(i)
        for members in patterns.values():
            try:
                decisions[members] = self._deployed.decide(
                    points[members], people[np.array(members)]
                )
            except Exception as error:
                holes = np.flatnonzero(np.isnan(points[members[0]]))
                if not len(holes):
                    raise
                names = [self._deployed.schema.names[j] for j in holes]
                cause = f"the model cannot predict without {names} ({type(error).__name__})"
                self.set_status(members, "missing_values", cause)
        return decisions
