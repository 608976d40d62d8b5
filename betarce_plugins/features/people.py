"""Whose each point is, for the steps that work on many people's points at once."""

from __future__ import annotations

from typing import Callable, Iterator, Sequence, Union

import numpy as np
import pandas as pd

from .._types import Table
from .constraints import Constraints
from .resolved import ResolvedConstraints
from .schema import Schema

# One for all rows, one for each row, or a function of the factual.
AnyConstraints = Union[
    Constraints, Sequence[Union[Constraints, None]], Callable[[pd.Series], Constraints], None
]


class People:
    """The constraints that bind each of many points. Indexing repeats or selects points."""

    def __init__(
        self, schema: Schema, distinct: Sequence[ResolvedConstraints], choices: np.ndarray
    ) -> None:
        self.schema, self._distinct, self._choices = schema, distinct, choices
        self.have_derived = any(own.derived for own in distinct)
        self._have_rules = self.have_derived or any(own.predicate for own in distinct)

    @classmethod
    def of(cls, schema: Schema, constraints: Sequence[Constraints | None]) -> People:
        """Raises at the first fault in any of the constraints."""
        positions: dict[int, int] = {}
        choices = [positions.setdefault(id(own), len(positions)) for own in constraints]
        distinct = {id(own): own for own in constraints}.values()
        resolved = [ResolvedConstraints(schema, own) for own in distinct]
        return cls(schema, resolved, np.array(choices, dtype=int))

    def __getitem__(self, points: np.ndarray | slice) -> People:
        return People(self.schema, self._distinct, self._choices[points])

    def constraints(self, point: int) -> ResolvedConstraints:
        return self._distinct[self._choices[point]]

    def derived_cells(self) -> np.ndarray:
        """Which cells of the points are computed from the others."""
        masks = np.array([own.is_derived for own in self._distinct], dtype=bool)
        return masks.reshape(-1, len(self.schema.names))[self._choices]

    def derive(self, points: np.ndarray) -> np.ndarray:
        """The points with their derived cells computed. One that cannot be is NaN."""
        if not self.have_derived:
            return points
        points = points.copy()
        for constraints, members in self._groups():
            for j in constraints.derived:  # in order, since one may use another
                points[members, j] = constraints.compute(j, self._table(points, members))
        return points

    def permit(self, points: np.ndarray, heed_predicate: bool = True) -> np.ndarray:
        """Whether each point meets the predicate, and the limits on its derived cells."""
        allowed = np.ones(len(points), dtype=bool)
        for constraints, members in self._groups() if self._have_rules else ():
            allowed[members] = constraints.allows_derived(points[members])
            if heed_predicate and constraints.predicate is not None:
                allowed[members] &= constraints.permits(self._table(points, members))
        return allowed

    def _table(self, points: np.ndarray, members: np.ndarray) -> Table:
        return self.schema.present(points[members])

    def _groups(self) -> Iterator[tuple[ResolvedConstraints, np.ndarray]]:
        for i in np.unique(self._choices):
            yield self._distinct[i], np.flatnonzero(self._choices == i)


def for_each_row(given: AnyConstraints, rows: pd.DataFrame) -> list[Constraints | None]:
    """`rows` are the factuals."""
    if given is None or isinstance(given, Constraints):
        return [given] * len(rows)
    if callable(given) and not isinstance(given, type):
        cells = rows.astype(object)  # so that a whole number stays one beside a float
        each = [given(cells.iloc[i].copy()) for i in range(len(rows))]
        if not all(isinstance(own, Constraints) for own in each):
            raise TypeError("A function given as constraints must return a Constraints object.")
        return list(each)
    if not isinstance(given, (list, tuple, pd.Series, np.ndarray)):
        raise TypeError(
            "constraints must be a Constraints object, a list with one for each row, or a "
            f"function of the factual; got {given!r}."
        )
    if len(given) != len(rows):
        raise ValueError(
            f"There are {len(given)} constraints for {len(rows)} rows. Pass one for each."
        )
    return list(given)
