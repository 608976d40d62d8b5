"""Where one row may move, and the projection that every candidate passes before it is scored."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .grid import Grid
from .population import Band
from .schema import Schema
from .ties import Ties


class Infeasible(Exception):
    """No point meets the constraints on a row."""


class Bounds(NamedTuple):
    """One row's limits on each feature, before any rounding."""

    lower: np.ndarray
    upper: np.ndarray
    choices: dict[int, np.ndarray]  # the allowed codes of each categorical feature

    def contain(self, point: np.ndarray) -> np.ndarray:
        within = (self.lower <= point) & (point <= self.upper)
        for j, codes in self.choices.items():
            within[j] = point[j] in codes
        return within


class ChangeLimit(NamedTuple):
    """`max_changed` for one row."""

    n_free: int  # how many features may leave their home value, beyond those that must change
    counted: np.ndarray  # the features that need not change
    preferred: np.ndarray  # those that the base changed


@dataclass(frozen=True)
class Region:
    """The points that one row may move to, the predicate aside.

    A cell that must stay missing has the bounds 0 and 0 here, so that optimizers never meet NaN;
    `restore` puts it back. A feature that follows from others is pinned likewise, and computed
    later.
    """

    schema: Schema
    grid: Grid
    lower: np.ndarray  # on the grid, so `start` and `home` may lie a little outside
    upper: np.ndarray
    choices: dict[int, np.ndarray]
    missing: np.ndarray  # the positions of the cells that stay missing
    start: np.ndarray  # the base, repaired
    home: np.ndarray  # the factual, repaired; the same as `start` if there is none
    gaps: dict[int, np.ndarray]  # where the bounds do not suffice: is each code allowed?
    change_limit: ChangeLimit | None = None
    ties: Ties | None = None

    @classmethod
    def within(
        cls,
        schema: Schema,
        grid: Grid,
        bounds: Bounds,
        stepped: np.ndarray,
        missing: np.ndarray,
        base: np.ndarray,
        reference: np.ndarray,
    ) -> Region:
        """Repair the base and the factual. `stepped` features change only onto the grid."""
        lower, upper, choices = bounds
        _require(schema, lower <= upper)
        off_step = stepped & (base != reference) & (grid.snap(base) != base)
        base_fits, reference_fits = bounds.contain(base) & ~off_step, bounds.contain(reference)
        inner_lower, inner_upper = grid.snap_inside(lower, upper)
        # Bounds can be too close to hold a rounded value, as with an immutable 3.123456.
        too_narrow = inner_lower > inner_upper
        _require(schema, ~too_narrow | base_fits | reference_fits)
        kept_value = np.where(base_fits, base, reference)
        inner_lower = np.where(too_narrow, kept_value, inner_lower)
        inner_upper = np.where(too_narrow, kept_value, inner_upper)

        def nearest(point: np.ndarray) -> np.ndarray:
            clipped = np.minimum(np.maximum(point, inner_lower), inner_upper)
            level = np.where(base_fits | reference_fits, kept_value, inner_lower)
            return np.where(schema.categorical, level, clipped)

        # Going further keeps a base valid more often than going back does.
        further = np.where(base > reference, grid.snap(base, np.ceil), grid.snap(base, np.floor))
        on_the_bound = reference_fits & ((reference == lower) & (base < lower))
        on_the_bound |= reference_fits & ((reference == upper) & (base > upper))
        repaired = np.where(on_the_bound, reference, nearest(np.where(off_step, further, base)))
        start = np.where(base_fits, base, repaired)
        home = np.where(reference_fits, reference, nearest(reference))
        gaps = {
            j: np.isin(np.arange(codes[-1] + 1), codes)
            for j, codes in choices.items()
            if codes[-1] - codes[0] >= len(codes)
        }
        stay_missing = np.flatnonzero(missing)
        return cls(schema, grid, inner_lower, inner_upper, choices, stay_missing, start, home, gaps)

    def narrowed(self, band: Band) -> Region:
        """With each number that leaves home confined to the band."""
        lower, upper = self.grid.snap_inside(
            np.maximum(self.lower, band.lower), np.minimum(self.upper, band.upper)
        )
        is_empty = lower > upper
        lower, upper = np.where(is_empty, self.home, lower), np.where(is_empty, self.home, upper)
        narrow = replace(self, lower=lower, upper=upper, start=self.home)
        fits = (band.lower <= self.start) & (self.start <= band.upper)
        return replace(narrow, start=np.where(fits, self.start, narrow.project(self.start)))

    def frozen(self, features: np.ndarray) -> Region:
        """With these features at home."""
        if not features.any():
            return self
        lower, upper, start = (
            np.where(features, self.home, v) for v in (self.lower, self.upper, self.start)
        )
        choices = {
            j: self.home[[j]].astype(int) if features[j] else codes
            for j, codes in self.choices.items()
        }
        narrow = replace(self, lower=lower, upper=upper, start=start, choices=choices)
        return replace(narrow, start=narrow.project(start))

    def tied(self, ties: Ties) -> Region:
        """The region under the learnt rules."""
        tied = replace(self, ties=ties)
        start, home = tied.project(np.array([self.start, self.home]))
        return replace(tied, start=start, home=home)

    def changing_at_most(self, max_changed: int, forced: np.ndarray) -> Region:
        """The region under `max_changed`. `forced` features differ from the factual anyway."""
        if forced.sum() > max_changed:
            names = self.schema.labels(forced)
            raise Infeasible(
                f"{names} must all change to meet the other constraints, but max_changed is "
                f"{max_changed}; raise it, or loosen those constraints"
            )
        limit = ChangeLimit(max_changed - int(forced.sum()), ~forced, self.start != self.home)
        limited = replace(self, change_limit=limit)
        return replace(limited, start=limited.project(self.start))

    @property
    def outer_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Bounds that hold every allowed point. They are equal where a feature cannot move."""
        ends = np.minimum(self.start, self.home), np.maximum(self.start, self.home)
        return np.minimum(self.lower, ends[0]), np.maximum(self.upper, ends[1])

    def project(self, points: np.ndarray) -> np.ndarray:
        """The nearest allowed points. A cell equal to the base's or the factual's is kept."""
        moved = self._confined(points)
        if self.change_limit is not None:
            moved = self._fewer(moved, self.change_limit)
        if self.ties is not None:
            self.ties.repair(np.atleast_2d(moved), self._confined)
        return moved

    def restore(self, points: np.ndarray) -> np.ndarray:
        """With the missing cells."""
        if len(self.missing):
            points = points.copy()
            points[..., self.missing] = np.nan
        return points

    def completed(self, points: np.ndarray) -> np.ndarray:
        """With the missing cells, and with those that a learnt formula gives."""
        points = self.restore(points)
        return points if self.ties is None else self.ties.computed(points)

    def pinned(self, point: np.ndarray) -> np.ndarray:
        """A completed point, back in the search's coordinates."""
        lower, upper = self.outer_bounds
        return np.where(lower == upper, self.home, point)

    def allows(self, points: np.ndarray) -> np.ndarray:
        """Whether completed points meet what `project` cannot ensure."""
        if self.ties is None:
            return np.ones(len(points), dtype=bool)
        allowed, limit = self.ties.hold(points), self.change_limit
        if limit is not None:  # a change that is brought along counts too
            moved = (np.abs(points - self.home) > 0) & limit.counted
            allowed &= (moved & ~self.ties.followers).sum(axis=1) <= limit.n_free
        return allowed

    def _confined(self, points: np.ndarray) -> np.ndarray:
        moved = self.grid.snap(points)
        np.fmax(moved, self.lower, out=moved)
        np.fmin(moved, self.upper, out=moved)
        for j, allowed in self.gaps.items():
            moved[..., j] = np.where(
                allowed[moved[..., j].astype(int)], moved[..., j], self.start[j]
            )
        goes_home = np.abs(points - self.home) <= np.abs(points - moved)
        if self.schema.has_inner_codes:
            goes_home |= self.schema.is_code(moved)
        moved = np.where(goes_home, self.home, moved)
        return np.where((points == self.start) | np.isnan(points), self.start, moved)

    def _fewer(self, points: np.ndarray, limit: ChangeLimit) -> np.ndarray:
        """Undo the changes beyond the limit. Those of the base stay first, and then the largest."""
        sizes = np.minimum(np.abs(points - self.home) / self.schema.scale, 1) * limit.counted
        merit = np.where(sizes > 0, sizes + limit.preferred, 0)
        ranks = np.argsort(np.argsort(-merit, axis=-1, kind="stable"), axis=-1)
        return np.where(limit.counted & (ranks >= limit.n_free), self.home, points)


def _require(schema: Schema, satisfiable: np.ndarray) -> None:
    if not satisfiable.all():
        j = int(np.argmin(satisfiable))
        name, hint = schema.names[j], ""
        if name in schema.protected:
            hint = ". It is protected, so it stays fixed unless changeable names it"
        elif j in schema.grid.listed:
            values = [schema.in_units(j, value) for value in schema.grid.listed[j]]
            hint = f". It takes only the values {values}, unless steps allows others"
        raise Infeasible(
            f"the constraints on {schema.words.quoted(name)} leave it no value that this row can "
            f"reach within the training data's range, so loosen them{hint}"
        )
