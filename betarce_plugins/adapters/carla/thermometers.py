"""Thermometer codes: an ordered feature as 0/1 columns, where level 2 of 4 is 1, 1, 0, 0."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Callable, Collection, Iterable, Optional

import numpy as np
import pandas as pd

from ..._types import Column

Predicate = Optional[Callable[[pd.DataFrame], Column]]


@dataclass(frozen=True)
class Thermometers:
    """The columns of each such code. As a predicate, it allows the rows whose codes have no gap."""

    groups: tuple[tuple[str, ...], ...]
    users_predicate: Predicate = None

    @classmethod
    def found_in(cls, table: pd.DataFrame, candidates: Iterable[list[str]]) -> Thermometers:
        """Those of the `candidates`, each a list of columns, that are such a code in every row."""
        groups = (sorted(group, key=lambda name: -table[name].sum()) for group in candidates)
        codes = [
            g for g in groups if table[g].sum(axis=1).max() > 1 and _never_rise(table[g]).all()
        ]
        return cls(tuple(map(tuple, codes)))

    def repaired(
        self, bases: pd.DataFrame, factuals: pd.DataFrame, immutable: Collection[str]
    ) -> pd.DataFrame:
        """A gap is filled if the method switched on a column above it, and else cut off there."""
        bases = bases.copy()
        for group in map(list, self.groups):
            before = factuals[group].to_numpy(dtype=float)
            cells = np.where(np.isin(group, list(immutable)), before, bases[group].to_numpy(float))
            filled = np.maximum.accumulate(cells[:, ::-1], axis=1)[:, ::-1]
            rose = (cells > before).any(axis=1, keepdims=True)
            whole = np.where(rose, filled, np.minimum.accumulate(cells, axis=1))
            bases[group] = np.where(bases[group].isna(), np.nan, whole)
        return bases

    def added_to(self, predicate: Predicate) -> Predicate:
        """The user's predicate, if any, and the rule that no code has a gap."""
        return replace(self, users_predicate=predicate) if self.groups else predicate

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        whole = np.all([_never_rise(rows[list(group)]) for group in self.groups], axis=0)
        return whole & np.asarray(self.users_predicate(rows)) if self.users_predicate else whole


def _never_rise(cells: pd.DataFrame) -> np.ndarray:
    return np.asarray((np.diff(cells.to_numpy(dtype=float), axis=1) <= 0).all(axis=1))
