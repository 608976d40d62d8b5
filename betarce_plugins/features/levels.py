"""The constraints on categories, as the levels that each may take."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import pandas as pd

from .._support import suggest
from .._types import Label, Name
from .columns import FEW_LEVELS, Levelled, OneHot, as_floats
from .constraints import UnusableLimit, is_missing
from .schema import Schema


class LevelLimits:
    """Starts by allowing every level. Each setter checks its names and levels.

    Attributes:
        allowed: For each categorical feature, whether each level is.
        ranks: Each level's place in the order, for the features that have one.
        groups: For each column of a one-hot group, the group and its position.
    """

    def __init__(self, schema: Schema) -> None:
        self._schema, levelled = schema, schema.levelled
        self.allowed = {j: np.ones(len(f.levels), dtype=bool) for j, f in levelled.items()}
        self.ranks = {j: np.arange(len(f.levels)) for j, f in levelled.items() if f.ordered}
        self.groups = {
            column: (j, f)
            for j, f in levelled.items()
            for column in f.columns
            if isinstance(f, OneHot) and column != f.name
        }
        # For a one-hot group: its columns at each level, signed so that they may only go up.
        self._rising_members: dict[int, list[np.ndarray]] = {}
        self._named: set[int] = set()

    def choices(self, j: int, reference: int, no_fall: bool, no_rise: bool) -> np.ndarray:
        """The levels that a person at `reference` may take."""
        allowed = self.allowed[j]
        ranks = self.ranks.get(j, np.arange(len(allowed)))
        if no_fall:
            allowed = allowed & (ranks >= ranks[reference])
        if no_rise:
            allowed = allowed & (ranks <= ranks[reference])
        for member in self._rising_members.get(j, ()):
            allowed = allowed & (member >= member[reference])
        return np.flatnonzero(allowed)

    def can_be_advised(self, j: int, codes: np.ndarray) -> np.ndarray:
        """Nobody can change to "unknown". If the user has named the levels, those count."""
        return ~np.isin(codes, self._schema.unknown_levels[j]) | (j in self._named)

    def set_direction(self, column: Name, sign: int) -> None:
        """Of one column of a one-hot group."""
        j, group = self.groups[column]
        self._rising_members.setdefault(j, []).append(sign * group.member(column))

    def set_categories(self, name: Name, levels: Sequence[Label]) -> None:
        if any(map(is_missing, levels)):
            raise UnusableLimit(f"categories[{name!r}] holds a missing value. Leave it out.")
        if name in self.groups:
            j, group = self.groups[name]
            self.allowed[j] &= np.isin(group.member(name), _as_flags(name, levels))
        else:
            j = self._schema.position(name)
            codes = self.codes(j, levels, "categories")
            self._named.add(j)
            self.allowed[j] &= np.isin(np.arange(len(self.allowed[j])), codes)

    def set_range_of_member(self, column: Name, low: Label, high: Label) -> None:
        least, most = _as_flags(column, [0 if low is None else low, 1 if high is None else high])
        self.set_categories(column, [flag for flag in (0, 1) if least <= flag <= most])

    def set_order(self, name: Name, order: Sequence[Label]) -> None:
        j = self._schema.position(name)
        feature = self._feature(j, "order")
        codes = [feature.code(level) for level in order]
        unplaced = [level for i, level in enumerate(feature.levels) if codes.count(i) != 1]
        if unplaced:
            shown = unplaced if len(feature.levels) <= FEW_LEVELS else f"{len(unplaced)} levels"
            raise ValueError(
                f"order[{name!r}] lacks or repeats {shown}. List each level exactly once."
            )
        self.ranks[j] = np.array([codes.index(i) for i in range(len(feature.levels))])

    def codes(self, j: int, levels: Sequence[Label], setting: str) -> list[int]:
        feature = self._feature(j, setting)
        for level in levels:
            if np.isnan(feature.code(level)):
                hint = f"rce.schema_.describe() shows its {len(feature.levels)} levels."
                if len(feature.levels) <= FEW_LEVELS:
                    hint = suggest(level, feature.levels)
                raise ValueError(
                    f"{setting} names {level!r}, which {feature.name!r} never has in the "
                    f"training data. {hint}"
                )
        return [int(feature.code(level)) for level in levels]

    def ordered(self, name: Name) -> int:
        """The position of a number, or of a category with an order."""
        j = self._schema.position(name)
        if j in self.allowed and j not in self.ranks:
            raise ValueError(
                f"The categories of {name!r} have no order, so it can have no direction or "
                f"range. Add order={{{name!r}: [lowest, ..., highest]}}, or use categories=."
            )
        return j

    def _feature(self, j: int, setting: str) -> Levelled:
        if j not in self.allowed:
            raise ValueError(
                f"{setting} names {self._schema.names[j]!r}, which is numeric. Use ranges, or "
                "name it in fit(categorical=[...])."
            )
        return self._schema.levelled[j]


def _as_flags(name: Name, values: Sequence[Label]) -> np.ndarray:
    flags = as_floats(pd.Series(list(values), dtype=object))
    if np.isnan(flags).any():
        raise ValueError(
            f"{name!r} is a 0/1 column of a one-hot group, so it is never {values!r}. Limit "
            "it to 0 or 1, or name the group."
        )
    return flags
