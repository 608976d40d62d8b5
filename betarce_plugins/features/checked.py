"""Constraints in coordinates, checked once against the schema."""

from __future__ import annotations

from typing import Iterable, Sequence, cast

import numpy as np
import pandas as pd

from .._support import as_float, is_number
from .._types import Label, Name, Table
from ..statuses import Status
from .columns import Number, OneHot
from .constraints import Constraints, UnknownConstraints, UnusableLimit, is_missing
from .grid import Grid
from .levels import LevelLimits
from .rule_wording import expression
from .schema import Schema


class CheckedConstraints:
    """What holds for any row under some `Constraints`. Building it reports every misspelling.

    Numbers without `steps` move on `grid`, by default the schema's readable one.

    Attributes:
        frozen: Which features keep their value, for whatever reason.
        protected: Those that are frozen only by default, because they are about sex or the like.
        is_derived: Which follow from others, by the user's function or by a learnt formula.
        formulas: The learnt ones that are computed.
        is_realistic: Whether realism is asked for, and the fit knows what is usual.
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
        self.is_realistic = constraints.realistic and schema.population is not None
        levels = self._levels = LevelLimits(schema)
        self._low = np.full(len(schema.names), -np.inf)
        self._high = np.full(len(schema.names), np.inf)

        def movable(names: Iterable[Name]) -> list[Name]:
            """A carried column never moves, so no limit on it can be broken."""
            return [name for name in names if name not in schema.carried]

        for name in movable(constraints.order):
            levels.set_order(name, constraints.order[name])
        for name in movable(constraints.categories):
            levels.set_categories(name, constraints.categories[name])
        for name in movable(constraints.ranges):
            self._set_range(name, *constraints.ranges[name])
        self._reach = {
            self._number(n, "reach"): constraints.reach[n] for n in movable(constraints.reach)
        }
        self.derived = {
            self._derivable(name): function for name, function in constraints.derived.items()
        }
        learnt = [each for each in schema.rules.formulas if each.result not in self.derived]
        # The user's functions run last, so a formula that reads their results can only be checked.
        self.formulas = [each for each in learnt if not self.derived.keys() & set(each.terms)]
        self._is_result = self._mask(formula.result for formula in self.formulas)
        self.is_derived = self._mask(self.derived) | self._is_result
        steps = dict(self._step(n, constraints.steps[n]) for n in movable(constraints.steps))
        self._grid = (grid or schema.grid).with_steps(steps)
        # These keep to their values even where a base does not.
        self._is_whole = np.array([step == 1 for step in schema.grid.steps]) & ~schema.categorical
        self._is_whole[list(self._grid.listed)] = True
        self._stepped = self._mask(steps) | (self._is_whole if grid is None else False)

        immutable = self._features(movable(constraints.immutable))
        if constraints.changeable is None:
            unnamed = self._features(schema.protected)
        else:
            named = schema.names if constraints.changeable == "all" else constraints.changeable
            unnamed = ~self._features(movable(named))
            # A formula's result follows without being named.
            unnamed &= ~self._is_result | self._features(schema.protected)
        self._unnamed = unnamed & ~immutable & ~self._mask(self.derived)
        self.frozen = immutable | self._unnamed
        self._check_named_results()
        by_default = np.flatnonzero(self._unnamed) if constraints.changeable is None else ()
        self.protected = [schema.names[j] for j in by_default]
        self._no_fall = self.frozen | self._direction(movable(constraints.increase_only), 1)
        self._no_rise = self.frozen | self._direction(movable(constraints.decrease_only), -1)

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
            if j in self.schema.levelled:
                fits = self._levels.allowed[j][values.astype(int)]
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

    def _check_named_results(self) -> None:
        changeable, names = self.given.changeable, self.schema.names
        named = changeable if isinstance(changeable, tuple) else ()
        for formula in self.formulas:
            terms = list(formula.terms)
            if names[formula.result] in named and self.frozen[terms].all():
                raise ValueError(
                    f"changeable names {names[formula.result]!r}, but in every training row that "
                    f"is {expression(self.schema, formula)}, and all of that is fixed. Name one of "
                    f"{[names[j] for j in terms]} too. If one of those is what really follows, "
                    "give its function in derived=."
                )

    def _direction(self, names: Sequence[Name], sign: int) -> np.ndarray:
        levels = self._levels
        for name in (name for name in names if name in levels.groups):
            levels.set_direction(name, sign)
        return self._mask(levels.ordered(name) for name in names if name not in levels.groups)

    def _number(self, name: Name, setting: str) -> int:
        j = self.schema.position(name)
        if self.schema.categorical[j]:
            raise ValueError(
                f"{setting} names {name!r}, which is no number but a category. To limit its "
                "values, use categories= instead."
            )
        return j

    def _step(self, name: Name, step: float) -> tuple[int, float]:
        j = self._number(name, "steps")
        feature = cast(Number, self.schema.features[j])
        if self._is_result[j]:
            raise ValueError(
                f"steps names {name!r}, which follows from other features, as rce.rules_ shows. "
                "Give the steps to those."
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
        groups, position = self._levels.groups, self.schema.position
        return self._mask(groups[name][0] if name in groups else position(name) for name in names)

    def _mask(self, positions: Iterable[int]) -> np.ndarray:
        mask = np.zeros(len(self.schema.names), dtype=bool)
        mask[list(positions)] = True
        return mask

    def _set_range(self, name: Name, low: Label, high: Label) -> None:
        if is_missing(low) or is_missing(high):
            raise UnusableLimit(
                f"ranges[{name!r}] is ({low}, {high}), so an end is missing. Give it a value, or "
                "None to leave it open."
            )
        levels = self._levels
        if name in levels.groups:
            levels.set_range_of_member(name, low, high)
            return
        j = levels.ordered(name)
        feature, ends = self.schema.features[j], [-np.inf, np.inf]
        for side, end in enumerate((low, high)):
            if end is None:
                continue
            if not isinstance(feature, Number):
                ends[side] = levels.ranks[j][levels.codes(j, [end], "ranges")[0]]
            elif is_number(end):
                ends[side] = (min, max)[side](_readings(feature, end))
            else:
                raise ValueError(f"ranges[{name!r}] must hold numbers or None; got {end!r}.")
        if not ends[0] <= ends[1]:
            cause = f"ranges[{name!r}] must be (low, high), but {low} is above {high}."
            raise UnusableLimit(cause, Status.INFEASIBLE)
        if j in levels.allowed:
            levels.allowed[j] &= (ends[0] <= levels.ranks[j]) & (levels.ranks[j] <= ends[1])
        else:
            self._low[j], self._high[j] = ends


def _readings(feature: Number, end: Label) -> list[float]:
    """The coordinates that a range's end may mean, since a float32's 0.3 is a little above 0.3."""
    written = as_float(end)
    with np.errstate(over="ignore"):
        stored = float(feature.float_type.type(written))
    readings = [written, float(end)] if isinstance(end, np.floating) else [written]
    return [*readings, stored] if as_float(feature.float_type.type(stored)) == written else readings
