"""From checked constraints to the region of one row."""

from __future__ import annotations

from typing import cast

import numpy as np

from .checked import CheckedConstraints
from .columns import Number
from .population import Band
from .reach import range_of
from .region import Bounds, Region
from .ties import Ties


class ResolvedConstraints(CheckedConstraints):
    """`Constraints` resolved against a schema, which then give each row its region."""

    def region(
        self, base: np.ndarray, factual: np.ndarray | None = None, usual: Band | None = None
    ) -> Region:
        """Where this base may go. Raises `Infeasible` if nowhere.

        With the `usual` values of accepted rows, it makes no leap and reaches no extreme.
        """
        schema, person = self.schema, base if factual is None else factual
        has_code = schema.is_code(person)
        stays = np.isnan(base) | self.is_derived | has_code | schema.is_code(base)
        base = np.where(stays, person, base)
        is_new_amount = schema.has_codes & np.isnan(person)  # which may be on its way to a code
        base = np.where(is_new_amount, np.clip(base, schema.low, schema.high), base)
        no_fall, no_rise = self._no_fall, self._no_rise
        if self.given.only_base_changes:
            unchanged = (base == person) & ~self._is_result
            no_fall, no_rise = no_fall | unchanged, no_rise | unchanged
        is_relative = no_fall | no_rise | self._mask(self._reach)
        missing = np.isnan(base) | (np.isnan(person) & is_relative)
        base = np.where(missing, 0.0, base)
        reference = np.where(np.isnan(person), base, person)

        given = self._given_ends(reference)
        ends = [reference, np.where(schema.has_codes, reference, base)]  # it may head for a code
        lower = np.maximum(np.minimum(schema.low, np.minimum(*ends)), given.lower)
        upper = np.minimum(np.maximum(schema.high, np.maximum(*ends)), given.upper)
        lower = np.where(no_fall, np.maximum(lower, reference), lower)
        upper = np.where(no_rise, np.minimum(upper, reference), upper)
        pinned = missing | self.is_derived | has_code
        bounds = Bounds(np.where(pinned, base, lower), np.where(pinned, base, upper), {})
        for j in schema.levelled:
            codes = np.array([int(base[j])])
            if not pinned[j]:
                codes = self._levels.choices(j, int(reference[j]), no_fall[j], no_rise[j])
            if usual is not None and schema.unknown_levels[j] and not pinned[j]:
                codes = codes[self._levels.can_be_advised(j, codes) | (codes == reference[j])]
            bounds.choices[j] = codes
            bounds.lower[j], bounds.upper[j] = (codes[0], codes[-1]) if len(codes) else (1, 0)
        # Where the factual has no value, the base's is a change, which must be on its step too.
        reference = np.where(np.isnan(person) & self._stepped, self._grid.snap(base), reference)
        region = Region.within(schema, self._grid, bounds, self._stepped, missing, base, reference)

        realistic = self._realistic_ends(person, given, usual)
        if usual is not None:
            region = region.narrowed(realistic)
        if any(schema.rules):
            region = self._tied(region, person, Band(lower, upper), realistic)
        if self.given.max_changed is None:
            return region
        return region.changing_at_most(self.given.max_changed, (region.home != person) & ~pinned)

    def made_possible(self, base: np.ndarray) -> np.ndarray:
        """A base without a factual, on its columns' values and within the learnt rules.

        Nothing shows that an impossible cell is the person's own, unless it may not change.
        """
        schema, grid, is_code = self.schema, self._grid, self.schema.is_code(base)

        def allowed(points: np.ndarray) -> np.ndarray:
            wrong_way = (self._no_fall & (points < base)) | (self._no_rise & (points > base))
            stays = wrong_way | is_code | schema.is_code(points) | np.isnan(points + base)
            return np.where(stays, base, points)

        nearest = np.where(self._no_fall, grid.snap(base, np.ceil), grid.snap(base))
        nearest = np.where(self._no_rise, grid.snap(base, np.floor), nearest)
        mended = np.where(self._is_whole & (schema.grid.snap(base) != base), nearest, base)
        mended = np.where(schema.has_codes, np.clip(mended, schema.low, schema.high), mended)
        points = allowed(mended)[None]
        links = schema.links.among(~np.isnan(base) & ~self.is_derived, is_code)
        links.repair(points, np.full(len(base), np.nan), allowed)
        for formula in (each for each in self.formulas if not each.holds(points)[0]):
            points[:, formula.result] = schema.result_of(formula, schema.amounts(points))
            points = allowed(points)
        return points[0]

    def settings_that_limit(self, j: int, region: Region) -> list[str]:
        """The names of the constraints on one feature."""
        feature, given = self.schema.features[j], self.given
        names = {feature.name, *feature.columns}
        settings = ("immutable", "increase_only", "decrease_only", "ranges", "reach", "categories")
        found = [setting for setting in settings if names & set(getattr(given, setting))]
        if self._unnamed[j]:
            return ["protected" if given.changeable is None else "not in changeable"]
        is_frozen = region.lower[j] == region.upper[j] and not self.is_derived[j]
        return found or (["only_base_changes"] if given.only_base_changes and is_frozen else [])

    def _given_ends(self, person: np.ndarray) -> Band:
        """From `ranges` and `reach`."""
        lower, upper = self._low.copy(), self._high.copy()
        for j, reach in self._reach.items():
            written = cast(Number, self.schema.features[j]).in_units(person[j])
            low, high = (person[j] if end == written else end for end in range_of(reach, written))
            lower[j], upper[j] = max(lower[j], low), min(upper[j], high)
        return Band(lower, upper)

    def _realistic_ends(self, person: np.ndarray, given: Band, usual: Band | None) -> Band:
        """An end that the user has given takes the place of the learnt one."""
        population, unlimited = self.schema.population, np.full(len(person), np.inf)
        if usual is None or population is None:
            return Band(-unlimited, unlimited)
        near = population.without_leap(person)
        # A range that forces a move is met, and no more.
        lower = np.minimum(np.maximum(usual.lower, near.lower), given.upper)
        upper = np.maximum(np.minimum(usual.upper, near.upper), given.lower)
        return Band(
            np.where(np.isfinite(given.lower), -np.inf, lower),
            np.where(np.isfinite(given.upper), np.inf, upper),
        )

    def _tied(self, region: Region, person: np.ndarray, limits: Band, realistic: Band) -> Region:
        schema, (lower, upper) = self.schema, region.outer_bounds
        is_known = ~np.isnan(schema.amounts(person))
        formulas, checked = [], []
        for each in (each for each in schema.rules.formulas if is_known[list(each.terms)].all()):
            # Without a card, the share of its limit that is used is 0 / 0. With one, it is not.
            may_appear = not np.isfinite(each.of(person[None])[0])
            if each in self.formulas and (
                is_known[each.result] or (may_appear and np.isnan(person[each.result]))
            ):
                formulas.append(each)
            elif each.result not in self.derived and (is_known[each.result] or may_appear):
                checked.append(each)
        can_move = (lower < upper) | (region.home != person) | self.is_derived
        is_code = schema.is_code(person)
        links = schema.links.binding(person, is_code, can_move)
        if not (formulas or checked or len(links)):
            return region
        rules = formulas, checked, links, links.among(~self.is_derived, is_code)
        return region.tied(Ties(schema, person, self.is_derived, limits, realistic, *rules))
