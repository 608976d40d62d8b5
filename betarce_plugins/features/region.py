"""Constraints in coordinates: checked once against the schema, then narrowed for each row."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Iterable, Sequence

import numpy as np

from .._support import suggest
from .._types import Label, Name, Table
from .columns import Levelled
from .constraints import Constraints
from .schema import Schema


class Infeasible(Exception):
    """No value of some feature meets the constraints on a row."""


@dataclass(frozen=True)
class Region:
    """The points that one row may move to, the predicate aside.

    A cell that must stay missing has the bounds 0 and 0 here, so that optimizers never meet NaN;
    `restore` puts it back.
    """

    schema: Schema
    lower: np.ndarray
    upper: np.ndarray
    choices: dict[int, np.ndarray]  # the allowed codes of each categorical feature
    missing: np.ndarray
    start: np.ndarray  # the base, repaired
    home: np.ndarray  # the factual, repaired; the same as `start` if there is none
    gaps: dict[int, np.ndarray]  # where the bounds do not suffice: is each code allowed?

    def project(self, points: np.ndarray) -> np.ndarray:
        """The nearest allowed points. A cell equal to the base's or the factual's is kept."""
        points = np.where(np.isnan(points), self.start, points)
        moved = np.minimum(np.maximum(self.schema.snap(points), self.lower), self.upper)
        for j, allowed in self.gaps.items():
            moved[..., j] = np.where(
                allowed[moved[..., j].astype(int)], moved[..., j], self.start[j]
            )
        return np.where((points == self.start) | (points == self.home), points, moved)

    def restore(self, points: np.ndarray) -> np.ndarray:
        return np.where(self.missing, np.nan, points) if self.missing.any() else points


class ResolvedConstraints:
    """`Constraints` resolved against a schema. Building it reports every misspelling."""

    def __init__(self, schema: Schema, constraints: Constraints | None = None) -> None:
        constraints = Constraints() if constraints is None else constraints
        if not isinstance(constraints, Constraints):
            raise TypeError(f"constraints must be a Constraints object; got {constraints!r}.")
        self.schema = schema
        self.predicate = constraints.predicate
        self._levelled = schema.levelled
        self._allowed = {j: np.ones(len(f.levels), dtype=bool) for j, f in self._levelled.items()}
        self._ranks = {j: np.arange(len(f.levels)) for j, f in self._levelled.items() if f.ordered}
        self._low = np.full(len(schema.names), -np.inf)
        self._high = np.full(len(schema.names), np.inf)

        for name, order in constraints.order.items():
            self._set_order(name, order)
        for name, levels in constraints.categories.items():
            j = schema.position(name)
            codes = self._codes(j, levels, "categories")
            self._allowed[j] &= np.isin(np.arange(len(self._allowed[j])), codes)
        for name, (low, high) in constraints.ranges.items():
            self._set_range(name, low, high)
        owner = {column: f.name for f in schema.features for column in f.columns}
        frozen = self._mask(schema.position(owner.get(n, n)) for n in constraints.immutable)
        self._no_fall = frozen | self._mask(map(self._ordered, constraints.increase_only))
        self._no_rise = frozen | self._mask(map(self._ordered, constraints.decrease_only))

    def region(self, base: np.ndarray, factual: np.ndarray | None = None) -> Region:
        """Where this base may go. Raises `Infeasible` if nowhere."""
        reference = base if factual is None else factual
        base = np.where(np.isnan(base), reference, base)
        missing = np.isnan(base) | (np.isnan(reference) & (self._no_fall | self._no_rise))
        base = np.where(missing, 0.0, base)
        reference = np.where(np.isnan(reference), base, reference)

        lower = np.maximum(np.minimum(self.schema.low, np.minimum(base, reference)), self._low)
        upper = np.minimum(np.maximum(self.schema.high, np.maximum(base, reference)), self._high)
        lower = np.where(self._no_fall, np.maximum(lower, reference), lower)
        upper = np.where(self._no_rise, np.minimum(upper, reference), upper)
        choices = {j: self._choices(j, int(reference[j]), missing[j]) for j in self._levelled}
        for j, codes in choices.items():
            lower[j], upper[j] = (codes[0], codes[-1]) if len(codes) else (1, 0)
        lower[missing] = upper[missing] = 0
        self._require(lower <= upper)

        def inside(point: np.ndarray) -> np.ndarray:
            within = (lower <= point) & (point <= upper)
            for j, codes in choices.items():
                within[j] = point[j] in codes
            return within

        base_fits, reference_fits = inside(base), inside(reference)
        inner_lower, inner_upper = self.schema.snap_inside(lower, upper)
        # Bounds can be too close to hold a rounded value, as with an immutable 3.123456.
        pinched = inner_lower > inner_upper
        self._require(~pinched | base_fits | reference_fits)
        own_value = np.where(base_fits, base, reference)
        inner_lower = np.where(pinched, own_value, inner_lower)
        inner_upper = np.where(pinched, own_value, inner_upper)

        def nearest(point: np.ndarray) -> np.ndarray:
            clipped = np.clip(point, inner_lower, inner_upper)
            level = np.where(base_fits | reference_fits, own_value, inner_lower)
            return np.where(self.schema.categorical, level, clipped)

        on_the_bound = reference_fits & ((reference == lower) & (base < lower))
        on_the_bound |= reference_fits & ((reference == upper) & (base > upper))
        start = np.where(base_fits, base, np.where(on_the_bound, reference, nearest(base)))
        home = np.where(reference_fits, reference, nearest(reference))
        gaps = {
            j: np.isin(np.arange(codes[-1] + 1), codes)
            for j, codes in choices.items()
            if codes[-1] - codes[0] >= len(codes)
        }
        return Region(self.schema, inner_lower, inner_upper, choices, missing, start, home, gaps)

    def permits(self, rows: Table) -> np.ndarray:
        """The predicate's verdict on decoded rows."""
        if self.predicate is None:
            return np.ones(len(rows), dtype=bool)
        verdict = np.asarray(self.predicate(rows))
        if verdict.shape != (len(rows),) or verdict.dtype.kind != "b":
            raise ValueError(
                f"The predicate must return one boolean for each of the {len(rows)} rows it is "
                f"given; it returned {verdict.dtype} values of shape {verdict.shape}."
            )
        return verdict

    def _choices(self, j: int, reference: int, missing: bool) -> np.ndarray:
        if missing:
            return np.zeros(1, dtype=int)
        allowed = self._allowed[j]
        ranks = self._ranks.get(j, np.arange(len(allowed)))
        if self._no_fall[j]:
            allowed = allowed & (ranks >= ranks[reference])
        if self._no_rise[j]:
            allowed = allowed & (ranks <= ranks[reference])
        return np.flatnonzero(allowed)

    def _require(self, satisfiable: np.ndarray) -> None:
        if not satisfiable.all():
            name = self.schema.names[int(np.argmin(satisfiable))]
            raise Infeasible(f"no value of {name!r} within the data's range meets the constraints")

    def _mask(self, positions: Iterable[int]) -> np.ndarray:
        return np.isin(np.arange(len(self.schema.names)), list(positions))

    def _feature(self, j: int, setting: str) -> Levelled:
        if j not in self._levelled:
            raise ValueError(
                f"{setting} names {self.schema.names[j]!r}, which is numeric. Use ranges, or "
                "name it in fit(categorical=[...])."
            )
        return self._levelled[j]

    def _codes(self, j: int, levels: Sequence[Label], setting: str) -> list[int]:
        feature = self._feature(j, setting)
        for level in levels:
            if np.isnan(feature.code(level)):
                raise ValueError(
                    f"{setting} names {level!r}, which {feature.name!r} never has in the "
                    f"training data. {suggest(level, feature.levels)}"
                )
        return [int(feature.code(level)) for level in levels]

    def _ordered(self, name: Name) -> int:
        j = self.schema.position(name)
        if j in self._levelled and j not in self._ranks:
            raise ValueError(
                f"The categories of {name!r} have no order, so it can have no direction or "
                f"range. Add order={{{name!r}: [lowest, ..., highest]}}, or use categories=."
            )
        return j

    def _set_order(self, name: Name, order: Sequence[Label]) -> None:
        j = self.schema.position(name)
        feature = self._feature(j, "order")
        codes = [feature.code(level) for level in order]
        unplaced = [level for i, level in enumerate(feature.levels) if codes.count(i) != 1]
        if unplaced:
            raise ValueError(f"order[{name!r}] must list each of {unplaced} exactly once.")
        self._ranks[j] = np.array([codes.index(i) for i in range(len(feature.levels))])

    def _set_range(self, name: Name, low: Label, high: Label) -> None:
        j = self._ordered(name)
        ends = [-np.inf, np.inf]
        for side, end in enumerate((low, high)):
            if end is None:
                continue
            if j in self._levelled:
                ends[side] = self._ranks[j][self._codes(j, [end], "ranges")[0]]
            elif isinstance(end, numbers.Real):
                ends[side] = float(end)
            else:
                raise ValueError(f"ranges[{name!r}] must hold numbers or None; got {end!r}.")
        if not ends[0] <= ends[1]:
            raise ValueError(f"ranges[{name!r}] must be (low, high); got ({low!r}, {high!r}).")
        if j in self._levelled:
            self._allowed[j] &= (ends[0] <= self._ranks[j]) & (self._ranks[j] <= ends[1])
        else:
            self._low[j], self._high[j] = ends
