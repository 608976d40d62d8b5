"""Constraints in coordinates: checked once against the schema, then narrowed for each row."""

from __future__ import annotations

from typing import Iterable, Sequence

import numpy as np
import pandas as pd

from .._support import as_float, is_number, suggest
from .._types import Label, Name, Table
from ..statuses import Status
from .columns import FEW_LEVELS, Levelled, Number, OneHot, as_floats
from .constraints import Constraints, UnknownConstraints, UnusableLimit, is_missing
from .grid import Grid
from .region import Bounds, Region
from .schema import Schema


class ResolvedConstraints:
    """`Constraints` resolved against a schema. Building it reports every misspelling.

    Numbers without `steps` move on `grid`, by default the schema's readable one.

    Attributes:
        frozen: Which features keep their value, for whatever reason.
        protected: Those that are frozen only by default, because they are about sex or the like.
    """

    def __init__(
        self, schema: Schema, constraints: Constraints | None = None, grid: Grid | None = None
    ) -> None:
        constraints = Constraints() if constraints is None else constraints
        if not isinstance(constraints, Constraints):
            raise TypeError(f"constraints must be a Constraints object; got {constraints!r}.")
        if isinstance(constraints, UnknownConstraints):
            raise UnusableLimit(constraints.cause)
        self.schema, self.given = schema, constraints
        self.predicate = constraints.predicate
        self._levelled = schema.levelled
        self._allowed = {j: np.ones(len(f.levels), dtype=bool) for j, f in self._levelled.items()}
        self._ranks = {j: np.arange(len(f.levels)) for j, f in self._levelled.items() if f.ordered}
        self._low = np.full(len(schema.names), -np.inf)
        self._high = np.full(len(schema.names), np.inf)

        # For a one-hot group: its columns at each level, signed so that they may only go up.
        self._rising_members: dict[int, list[np.ndarray]] = {}
        self._groups = {
            column: (j, f)
            for j, f in self._levelled.items()
            for column in f.columns
            if isinstance(f, OneHot) and column != f.name
        }

        def movable(names: Iterable[Name]) -> list[Name]:
            """A carried column never moves, so no limit on it can be broken."""
            return [name for name in names if name not in schema.carried]

        for name in movable(constraints.order):
            self._set_order(name, constraints.order[name])
        for name in movable(constraints.categories):
            self._set_categories(name, constraints.categories[name])
        for name in movable(constraints.ranges):
            self._set_range(name, *constraints.ranges[name])
        steps = dict(self._step(n, constraints.steps[n]) for n in movable(constraints.steps))
        self._grid, self._stepped = (grid or schema.grid).with_steps(steps), self._mask(steps)
        self.derived = {
            self._derivable(name): function for name, function in constraints.derived.items()
        }
        self.is_derived = self._mask(self.derived)

        immutable = self._features(movable(constraints.immutable))
        if constraints.changeable is None:
            unnamed = self._features(schema.protected)
        else:
            named = schema.names if constraints.changeable == "all" else constraints.changeable
            unnamed = ~self._features(movable(named))
        self._unnamed = unnamed & ~immutable & ~self.is_derived
        self.frozen = immutable | self._unnamed
        by_default = np.flatnonzero(self._unnamed) if constraints.changeable is None else ()
        self.protected = [schema.names[j] for j in by_default]
        self._no_fall = self.frozen | self._direction(movable(constraints.increase_only), 1)
        self._no_rise = self.frozen | self._direction(movable(constraints.decrease_only), -1)

    def region(self, base: np.ndarray, factual: np.ndarray | None = None) -> Region:
        """Where this base may go. Raises `Infeasible` if nowhere."""
        person = base if factual is None else factual
        base = np.where(np.isnan(base) | self.is_derived, person, base)
        no_fall, no_rise = self._no_fall, self._no_rise
        if self.given.only_base_changes:
            no_fall, no_rise = no_fall | (base == person), no_rise | (base == person)
        missing = np.isnan(base) | (np.isnan(person) & (no_fall | no_rise))
        base = np.where(missing, 0.0, base)
        reference = np.where(np.isnan(person), base, person)

        lower = np.maximum(np.minimum(self.schema.low, np.minimum(base, reference)), self._low)
        upper = np.minimum(np.maximum(self.schema.high, np.maximum(base, reference)), self._high)
        lower = np.where(no_fall, np.maximum(lower, reference), lower)
        upper = np.where(no_rise, np.minimum(upper, reference), upper)
        pinned = missing | self.is_derived
        choices = {}
        for j in self._levelled:
            if pinned[j]:
                codes = choices[j] = np.array([int(base[j])])
            else:
                codes = choices[j] = self._choices(j, int(reference[j]), no_fall[j], no_rise[j])
            lower[j], upper[j] = (codes[0], codes[-1]) if len(codes) else (1, 0)
        lower[pinned] = upper[pinned] = base[pinned]
        bounds = Bounds(lower, upper, choices)
        # Where the factual has no value, the base's is a change, which must be on its step too.
        reference = np.where(np.isnan(person) & self._stepped, self._grid.snap(base), reference)
        region = Region.within(
            self.schema, self._grid, bounds, self._stepped, missing, base, reference
        )
        if self.given.max_changed is None:
            return region
        return region.changing_at_most(self.given.max_changed, (region.home != person) & ~pinned)

    def settings_that_limit(self, j: int, region: Region) -> list[str]:
        """The names of the constraints on one feature."""
        feature, given = self.schema.features[j], self.given
        names = {feature.name, *feature.columns}
        settings = ("immutable", "increase_only", "decrease_only", "ranges", "categories")
        found = [setting for setting in settings if names & set(getattr(given, setting))]
        if self._unnamed[j]:
            return ["protected" if given.changeable is None else "not in changeable"]
        is_frozen = region.lower[j] == region.upper[j] and not self.is_derived[j]
        return found or (["only_base_changes"] if given.only_base_changes and is_frozen else [])

    def compute(self, j: int, rows: Table) -> np.ndarray:
        """A derived feature's coordinates, rounded as its column is; NaN where it has none."""
        feature = self.schema.features[j]
        values = np.asarray(self.derived[j](rows))
        if values.shape != (len(rows),):
            raise ValueError(
                f"derived[{feature.name!r}] must return one value for each of the {len(rows)} "
                f"rows it is given; it returned the shape {values.shape}."
            )
        reading = feature.read(pd.Series(values).to_frame().set_axis([feature.name], axis=1))
        points = np.zeros((len(rows), len(self.schema.names)))
        points[:, j] = np.where(reading.unreadable, np.nan, reading.points)
        return self.schema.precision.snap(points)[:, j]

    def allows_derived(self, points: np.ndarray) -> np.ndarray:
        """Whether the derived cells meet their limits. They may be missing only if others are."""
        allowed = np.ones(len(points), dtype=bool)
        incomplete = np.isnan(points[:, ~self.is_derived]).any(axis=1)
        for j in self.derived:
            values, lacking = np.nan_to_num(points[:, j]), np.isnan(points[:, j])
            fits = (self._low[j] <= values) & (values <= self._high[j])
            if j in self._levelled:
                fits = self._allowed[j][values.astype(int)]
            allowed &= np.where(lacking, incomplete, fits)
        return allowed

    def permits(self, rows: Table) -> np.ndarray:
        """The predicate's verdict on decoded rows."""
        if self.predicate is None:
            return np.ones(len(rows), dtype=bool)
        verdict: np.ndarray = np.asarray(self.predicate(rows))
        if verdict.shape != (len(rows),) or verdict.dtype.kind != "b":
            raise ValueError(
                f"The predicate must return one boolean for each of the {len(rows)} rows it is "
                f"given; it returned {verdict.dtype} values of shape {verdict.shape}."
            )
        return verdict

    def _choices(self, j: int, reference: int, no_fall: bool, no_rise: bool) -> np.ndarray:
        allowed = self._allowed[j]
        ranks = self._ranks.get(j, np.arange(len(allowed)))
        if no_fall:
            allowed = allowed & (ranks >= ranks[reference])
        if no_rise:
            allowed = allowed & (ranks <= ranks[reference])
        for member in self._rising_members.get(j, ()):
            allowed = allowed & (member >= member[reference])
        return np.flatnonzero(allowed)

    def _direction(self, names: Sequence[Name], sign: int) -> np.ndarray:
        for name in (name for name in names if name in self._groups):
            j, group = self._groups[name]
            self._rising_members.setdefault(j, []).append(sign * group.member(name))
        return self._mask(self._ordered(name) for name in names if name not in self._groups)

    def _set_categories(self, name: Name, levels: Sequence[Label]) -> None:
        if any(map(is_missing, levels)):
            raise UnusableLimit(f"categories[{name!r}] holds a missing value. Leave it out.")
        if name in self._groups:
            j, group = self._groups[name]
            self._allowed[j] &= np.isin(group.member(name), _as_flags(name, levels))
        else:
            j = self.schema.position(name)
            codes = self._codes(j, levels, "categories")
            self._allowed[j] &= np.isin(np.arange(len(self._allowed[j])), codes)

    def _step(self, name: Name, step: float) -> tuple[int, float]:
        j = self.schema.position(name)
        feature = self.schema.features[j]
        if not isinstance(feature, Number):
            raise ValueError(
                f"steps names {name!r}, which is no number but a category. To limit its values, "
                "use categories= instead."
            )
        if feature.dtype.kind != "f" and round(step, feature.decimals or 0) != step:
            raise ValueError(
                f"steps[{name!r}] is {step}, but the column's dtype holds only multiples of "
                f"{feature.precision:g}. Choose such a step."
            )
        return j, step

    def _derivable(self, name: Name) -> int:
        j = self.schema.position(name)
        if isinstance(self.schema.features[j], OneHot):
            raise ValueError(f"derived names the one-hot group {name!r}, but must name a column.")
        return j

    def _features(self, names: Iterable[Name]) -> np.ndarray:
        """A mask of these features. Naming one column of a one-hot group selects the group."""
        return self._mask(
            self._groups[name][0] if name in self._groups else self.schema.position(name)
            for name in names
        )

    def _mask(self, positions: Iterable[int]) -> np.ndarray:
        mask = np.zeros(len(self.schema.names), dtype=bool)
        mask[list(positions)] = True
        return mask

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
                hint = f"rce.schema_.describe() shows its {len(feature.levels)} levels."
                if len(feature.levels) <= FEW_LEVELS:
                    hint = suggest(level, feature.levels)
                raise ValueError(
                    f"{setting} names {level!r}, which {feature.name!r} never has in the "
                    f"training data. {hint}"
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
            shown = unplaced if len(feature.levels) <= FEW_LEVELS else f"{len(unplaced)} levels"
            raise ValueError(
                f"order[{name!r}] lacks or repeats {shown}. List each level exactly once."
            )
        self._ranks[j] = np.array([codes.index(i) for i in range(len(feature.levels))])

    def _set_range(self, name: Name, low: Label, high: Label) -> None:
        if is_missing(low) or is_missing(high):
            raise UnusableLimit(
                f"ranges[{name!r}] is ({low}, {high}), so an end is missing. Give it a value, or "
                "None to leave it open."
            )
        if name in self._groups:
            least, most = _as_flags(name, [0 if low is None else low, 1 if high is None else high])
            self._set_categories(name, [flag for flag in (0, 1) if least <= flag <= most])
            return
        j = self._ordered(name)
        feature, ends = self.schema.features[j], [-np.inf, np.inf]
        for side, end in enumerate((low, high)):
            if end is None:
                continue
            if not isinstance(feature, Number):
                ends[side] = self._ranks[j][self._codes(j, [end], "ranges")[0]]
            elif is_number(end):
                ends[side] = (min, max)[side](_readings(feature, end))
            else:
                raise ValueError(f"ranges[{name!r}] must hold numbers or None; got {end!r}.")
        if not ends[0] <= ends[1]:
            cause = f"ranges[{name!r}] must be (low, high), but {low} is above {high}."
            raise UnusableLimit(cause, Status.INFEASIBLE)
        if j in self._levelled:
            self._allowed[j] &= (ends[0] <= self._ranks[j]) & (self._ranks[j] <= ends[1])
        else:
            self._low[j], self._high[j] = ends


def _readings(feature: Number, end: Label) -> list[float]:
    """The coordinates that a range's end may mean, since a float32's 0.3 is a little above 0.3."""
    written = as_float(end)
    with np.errstate(over="ignore"):
        stored = float(feature.float_type.type(written))
    readings = [written, float(end)] if isinstance(end, np.floating) else [written]
    return [*readings, stored] if as_float(feature.float_type.type(stored)) == written else readings


def _as_flags(name: Name, values: Sequence[Label]) -> np.ndarray:
    flags = as_floats(pd.Series(list(values), dtype=object))
    if np.isnan(flags).any():
        raise ValueError(
            f"{name!r} is a 0/1 column of a one-hot group, so it is never {values!r}. Limit "
            "it to 0 or 1, or name the group."
        )
    return flags
