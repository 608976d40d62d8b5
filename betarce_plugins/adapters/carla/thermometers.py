"""Ordered features that are spread over 0/1 columns, of which the first few are on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Collection, Iterable, Optional

import numpy as np
import pandas as pd

from ..._types import ArrayLike

Predicate = Optional[Callable[[pd.DataFrame], ArrayLike]]


class Thermometers:
    """Those of the `candidates`, each a list of columns, that are such a code in every row."""

    def __init__(self, table: pd.DataFrame, candidates: Iterable[list[str]]) -> None:
        groups = (sorted(group, key=lambda name: -table[name].sum()) for group in candidates)
        self._groups = tuple(
            tuple(group)
            for group in groups
            if table[group].sum(axis=1).max() > 1 and _never_rise(table[group]).all()
        )
        self.columns = [column for group in self._groups for column in group]

    def repaired(
        self, bases: pd.DataFrame, factuals: pd.DataFrame, immutable: Collection[str]
    ) -> pd.DataFrame:
        """A gap is filled if the method switched on a column above it, and else cut off there."""
        bases = bases.copy()
        for group in map(list, self._groups):
            own = factuals[group].to_numpy(dtype=float)
            cells = np.where(
                np.isin(group, list(immutable)), own, bases[group].to_numpy(dtype=float)
            )
            filled = np.maximum.accumulate(cells[:, ::-1], axis=1)[:, ::-1]
            rose = (cells > own).any(axis=1, keepdims=True)
            whole = np.where(rose, filled, np.minimum.accumulate(cells, axis=1))
            bases[group] = np.where(bases[group].isna(), np.nan, whole)
        return bases

    def added_to(self, predicate: Predicate) -> Predicate:
        """The user's predicate, if any, and the rule that no code has a gap."""
        return _WellFormed(self._groups, predicate) if self._groups else predicate


@dataclass(frozen=True)
class _WellFormed:
    groups: tuple[tuple[str, ...], ...]
    also: Predicate

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        whole = np.all([_never_rise(rows[list(group)]) for group in self.groups], axis=0)
        return whole if self.also is None else whole & np.asarray(self.also(rows))


def _never_rise(cells: pd.DataFrame) -> np.ndarray:
    return np.asarray((np.diff(cells.to_numpy(dtype=float), axis=1) <= 0).all(axis=1))
