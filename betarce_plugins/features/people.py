"""Whose each point is, for the steps that work on many people's points at once."""

from __future__ import annotations

from typing import Callable, Iterator, Mapping, NamedTuple, Sequence, Union

import numpy as np
import pandas as pd

from .._support import check_same_order
from .._types import Table
from .constraints import Constraints, UnknownConstraints, UnusableLimit
from .resolved import ResolvedConstraints
from .schema import Schema

# One for all rows, one for each row, or a function of the factual.
AnyConstraints = Union[
    Constraints, Sequence[Union[Constraints, None]], Callable[[pd.Series], Constraints], None
]


class _Rows(NamedTuple):
    """Of one call."""

    carried: pd.DataFrame | None
    distinct: Sequence[ResolvedConstraints]
    choices: np.ndarray  # which of those each row has
    faults: Mapping[int, UnusableLimit]  # by choice
    have_derived: bool
    have_rules: bool  # that only a whole candidate can be checked against


class People:
    """For each of many points, its carried cells and the constraints that bind it.

    Indexing repeats or selects points.
    """

    def __init__(self, schema: Schema, rows: _Rows, owners: np.ndarray) -> None:
        self.schema, self._rows, self._owners = schema, rows, owners

    @classmethod
    def of(
        cls,
        schema: Schema,
        constraints: Sequence[Constraints | None],
        carried: pd.DataFrame | None = None,
    ) -> People:
        """With one point for each row. Raises at a fault in the constraints, but see `unusable`."""
        positions: dict[int, int] = {}
        choices = [positions.setdefault(id(own), len(positions)) for own in constraints]
        distinct = {id(own): own for own in constraints}.values()
        resolved, faults = [], {}
        for choice, own in enumerate(distinct):
            try:
                resolved.append(ResolvedConstraints(schema, own))
            except UnusableLimit as fault:
                resolved.append(ResolvedConstraints(schema, Constraints(changeable=[])))
                faults[choice] = fault
        have_derived = any(own.derived for own in resolved)
        have_rules = have_derived or any(own.predicate for own in resolved)
        rows = _Rows(
            carried, resolved, np.array(choices, dtype=int), faults, have_derived, have_rules
        )
        return cls(schema, rows, np.arange(len(choices)))

    def __getitem__(self, points: np.ndarray | slice) -> People:
        return People(self.schema, self._rows, self._owners[points])

    @property
    def carried(self) -> pd.DataFrame | None:
        return None if self._rows.carried is None else self._rows.carried.iloc[self._owners]

    @property
    def have_derived(self) -> bool:
        return self._rows.have_derived

    def constraints(self, point: int) -> ResolvedConstraints:
        return self._rows.distinct[self._rows.choices[self._owners[point]]]

    def unusable(self) -> dict[int, UnusableLimit]:
        """The points whose own constraints cannot be used. They may change nothing instead."""
        choices, faults = self._rows.choices[self._owners].tolist(), self._rows.faults
        return {i: faults[choice] for i, choice in enumerate(choices) if choice in faults}

    def derived_cells(self) -> np.ndarray:
        """Which cells of the points are computed from the others."""
        masks = np.array([own.is_derived for own in self._rows.distinct], dtype=bool)
        return masks.reshape(-1, len(self.schema.names))[self._rows.choices[self._owners]]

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
        for constraints, members in self._groups() if self._rows.have_rules else ():
            allowed[members] = constraints.allows_derived(points[members])
            if heed_predicate and constraints.predicate is not None:
                allowed[members] &= constraints.permits(self._table(points, members))
        return allowed

    def _table(self, points: np.ndarray, members: np.ndarray) -> Table:
        return self.schema.present(points[members], self[members].carried)

    def _groups(self) -> Iterator[tuple[ResolvedConstraints, np.ndarray]]:
        choices = self._rows.choices[self._owners]
        for i in np.unique(choices):
            yield self._rows.distinct[i], np.flatnonzero(choices == i)


def for_each_row(
    given: AnyConstraints,
    rows: pd.DataFrame,
    edit: Callable[[Constraints | None], Constraints] | None = None,
) -> list[Constraints]:
    """Turn any of the three forms of `constraints` into a list.

    Args:
        given: One `Constraints`, a list with one for each row, or a function of the factual.
        rows: The factuals.
        edit: Adds a host's own limits. It runs once for each distinct entry, so sharing is kept.

    Returns:
        The constraints of each row.

    Raises:
        TypeError: If `given` is none of the three.
        ValueError: If a list has another length than `rows`.
    """
    each = _listed(given, rows)
    if edit is None:
        unlimited = Constraints()
        return [unlimited if own is None else own for own in each]
    edited = {key: edit(own) for key, own in {id(own): own for own in each}.items()}
    return [edited[id(own)] for own in each]


def check_constraints(constraints: AnyConstraints, schema: Schema) -> None:
    """Raise now what `robustify` would raise only after the training and the host's search.

    Args:
        constraints: In any form. A function can be checked only once `for_each_row` has asked it.
        schema: Of the training data.

    Raises:
        ValueError: If they name a feature or a level that the data lacks.
    """
    if isinstance(constraints, Sequence):
        People.of(schema, constraints)
    elif not callable(constraints):
        ResolvedConstraints(schema, constraints)


def check_form(given: object) -> None:
    is_listed = isinstance(given, (list, tuple, pd.Series, np.ndarray))
    is_function = callable(given) and not isinstance(given, type)
    if not (given is None or isinstance(given, Constraints) or is_listed or is_function):
        raise TypeError(
            "constraints must be a Constraints object, a list with one for each row, or a "
            f"function of the factual; got {given!r}."
        )


def _listed(given: AnyConstraints, rows: pd.DataFrame) -> list[Constraints | None]:
    check_form(given)
    if given is None or isinstance(given, Constraints):
        return [given] * len(rows)
    if callable(given):
        cells = rows.astype(object)  # so that a whole number stays one beside a float
        each = [_asked(given, cells.iloc[i]) for i in range(len(rows))]
        if not all(isinstance(own, Constraints) for own in each):
            raise TypeError("A function given as constraints must return a Constraints object.")
        return list(each)
    check_same_order({"rows": rows, "constraints": given})
    if len(given) != len(rows):
        raise ValueError(
            f"There are {len(given)} constraints for {len(rows)} rows. Pass one for each."
        )
    return list(given)


def _asked(function: Callable[[pd.Series], Constraints], person: pd.Series) -> Constraints:
    try:
        return function(person.copy())
    except (ArithmeticError, TypeError, ValueError) as error:
        lacking = list(person.index[person.isna()])
        if not lacking:
            raise
        return UnknownConstraints(
            cause=f"the row lacks {lacking}, and the function given as constraints failed on it "
            f"({type(error).__name__}: {error})"
        )
