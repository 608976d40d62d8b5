"""Which person each point belongs to, for the steps that work on many people's points at once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Callable, Iterator, Mapping, Sequence, Union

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


@dataclass(frozen=True, eq=False)
class People:
    """For each of many points, its carried cells and the constraints that bind it.

    Indexing repeats or selects points.
    """

    schema: Schema
    have_derived: bool
    _have_rules: bool  # which only a whole candidate can be checked against
    _carried: pd.DataFrame | None  # by row
    _resolved: Sequence[ResolvedConstraints]  # each distinct one once
    _faults: Mapping[int, UnusableLimit]  # by position in `_resolved`
    _choices: np.ndarray  # each point's position in `_resolved`
    _rows: np.ndarray  # each point's row

    @classmethod
    def of(
        cls,
        schema: Schema,
        constraints: Sequence[Constraints | None],
        carried: pd.DataFrame | None = None,
    ) -> People:
        """One point for each row. Faulty constraints raise, except for those in `unusable`."""
        choices, _ = pd.factorize(np.array(list(map(id, constraints)), dtype=np.uint64))
        resolved, faults = [], {}
        for choice, given in enumerate(_distinct(constraints).values()):
            try:
                resolved.append(ResolvedConstraints(schema, given))
            except UnusableLimit as fault:
                resolved.append(ResolvedConstraints(schema, Constraints(changeable=[])))
                faults[choice] = fault
        have_derived = any(limits.derived for limits in resolved)
        have_rules = have_derived or any(limits.predicate for limits in resolved)
        rows = np.arange(len(choices))
        return cls(schema, have_derived, have_rules, carried, resolved, faults, choices, rows)

    def __getitem__(self, points: np.ndarray | slice) -> People:
        return replace(self, _choices=self._choices[points], _rows=self._rows[points])

    @property
    def carried(self) -> pd.DataFrame | None:
        return None if self._carried is None else self._carried.iloc[self._rows]

    def constraints(self, point: int) -> ResolvedConstraints:
        return self._resolved[self._choices[point]]

    def unusable(self) -> dict[int, UnusableLimit]:
        """The points whose constraints cannot be used. They get ones that allow no change."""
        choices = enumerate(self._choices.tolist())
        return {i: self._faults[choice] for i, choice in choices if choice in self._faults}

    def derived_cells(self) -> np.ndarray:
        """Which cells of the points are computed from the others."""
        masks = np.array([limits.is_derived for limits in self._resolved], dtype=bool)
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
        return self.schema.present(points[members], self[members].carried)

    def _groups(self) -> Iterator[tuple[ResolvedConstraints, np.ndarray]]:
        for i in np.unique(self._choices):
            yield self._resolved[i], np.flatnonzero(self._choices == i)


def for_each_row(
    given: AnyConstraints,
    rows: pd.DataFrame,
    edit: Callable[[Constraints | None], Constraints] | None = None,
) -> list[Constraints]:
    """Turn any of the three forms of `constraints` into a list.

    Args:
        given: One `Constraints`, a list with one for each row, or a function of the factual.
        rows: The factuals.
        edit: Adds the limits of an adapter's explainer. It runs once for each distinct entry.

    Returns:
        The constraints of each row.

    Raises:
        TypeError: If `given` is none of the three.
        ValueError: If a list has another length than `rows`.
    """
    each = _listed(given, rows)
    edit = edit or (lambda entry: Constraints() if entry is None else entry)
    edited = {key: edit(entry) for key, entry in _distinct(each).items()}
    return [edited[id(entry)] for entry in each]


def check_constraints(constraints: AnyConstraints, schema: Schema) -> None:
    """Raise now what `robustify` would raise only after the training and the explainer's search.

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


def _distinct(constraints: Sequence[Constraints | None]) -> dict[int, Constraints | None]:
    """By identity, so that constraints which many rows share are handled once."""
    return {id(entry): entry for entry in constraints}


def _listed(given: AnyConstraints, rows: pd.DataFrame) -> list[Constraints | None]:
    check_form(given)
    if given is None or isinstance(given, Constraints):
        return [given] * len(rows)
    if callable(given):
        cells = rows.astype(object)  # so that a whole number stays one beside a float
        each = [_asked(given, cells.iloc[i]) for i in range(len(rows))]
        if not all(isinstance(entry, Constraints) for entry in each):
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
