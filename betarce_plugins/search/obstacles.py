"""What keeps a row from a safe point. Only the search models are asked, so it is an estimate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Generator, NamedTuple, Sequence

import numpy as np

from ..features import Constraints, Region, ResolvedConstraints
from .evaluation import Answers
from .realism import Oddness

N_NAMED = 3
_N_VALUES = 8  # tried beyond a limit, and again just short of the first that works
_NOTABLE = 0.3  # a smaller gain in score may only show that the search stopped short
# A value is enough if it scores this far above a point that passes half of the time, and this far
# above the one that has just failed. Then a new fit certifies most people.
_ENOUGH, _BEYOND_THE_FAILED = 0.9, 0.5
_NEAR = 1  # below passing: such a point is at least a good best effort
_FIXING = ("immutable", "protected", "not in changeable")


class Obstacle(NamedTuple):
    """One limit that is in the way.

    Attributes:
        setting: The constraint's name. Where even no constraints would do, it is "special" for a
            code of the person's, and else "delta".
        feature: None for a limit on whole rows.
        limit: The furthest value that is allowed.
        needed: The value that would be enough; NaN if the feature is fixed.
        is_alone: Whether moving this limit alone would do, or only together with the others.
    """

    setting: str
    feature: int | None = None
    limit: float = np.nan
    needed: float = np.nan
    is_alone: bool = False


class _Way(NamedTuple):
    """Values of one feature beyond its limit, nearest first."""

    feature: int
    setting: str
    limit: float
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Inquiry:
    """Into one row. Its two methods yield points, and are sent their scores.

    Attributes:
        safest: The allowed point that scored best.
        passing: The score at which a point passes about half of the time.
    """

    constraints: ResolvedConstraints
    region: Region
    person: np.ndarray
    safest: np.ndarray
    passing: float
    oddness: Oddness | None

    def limits_to_move(self) -> Generator[np.ndarray, Answers, list[Obstacle]]:
        """Those on changeable features: each that would do alone, or else a set that would."""
        ways = [way for way in self._ways() if way.setting not in _FIXING]
        if not ways:
            return []
        tried = [self._along([way], way.values[:, None]) for way in ways]
        (reached,), *parts = yield from _scored([self.safest[None], *tried])
        level = max(self.passing + _ENOUGH, reached + _BEYOND_THE_FAILED)
        ranked = sorted(zip(ways, parts), key=lambda pair: -pair[1].max())
        # Those that need the least of their way come first.
        enough = [(way, int(np.argmax(p >= level))) for way, p in ranked if p.max() >= level]
        if enough:
            chosen = sorted(enough, key=lambda pair: pair[1])[:N_NAMED]
            return (yield from self._nearest_values(chosen, level))
        best: dict[int, tuple[_Way, int]] = {}
        for way, scores in (pair for pair in ranked if pair[1].max() > reached):
            best.setdefault(way.feature, (way, int(scores.argmax())))
        together = yield from self._together(list(best.values()), level)
        # Far out, the models differ more, so a score may level off short of a safe margin.
        (way, scores), *_ = ranked
        if together or scores.max() < max(self.passing, reached) + _NOTABLE:
            return together
        return (yield from self._nearest_values([(way, int(scores.argmax()))], scores.max()))

    def other_causes(self, safe_rows: np.ndarray) -> Generator[np.ndarray, Answers, list[Obstacle]]:
        """A limit on whole rows, or the fixed features that weigh most. No limit may be heeded."""
        region = self.region
        whole_rows = np.vstack([self.safest, region.project(safe_rows)])
        more_changes = replace(region, change_limit=None).project(safe_rows)
        ways = self._ways()
        tried = [self._along([way], way.values[:, None]) for way in ways]
        first = [self.safest[None], self._free().project(safe_rows), whole_rows, more_changes]
        parts = yield from _scored([*first, *tried])
        reached, anywhere, of_rows, of_more, *best = (p.max(initial=-np.inf) for p in parts)
        if of_rows >= self.passing + _NOTABLE:
            return self._against(whole_rows[parts[2].argmax()])
        if region.change_limit is not None and of_more >= self.passing + _NOTABLE:
            return [Obstacle("max_changed", is_alone=True)]
        if anywhere < self.passing:
            coded = np.flatnonzero(region.schema.is_code(self.person)).tolist()
            return [Obstacle("special", j, self.person[j]) for j in coded] or [Obstacle("delta")]
        ranked = sorted(zip(ways, best), key=lambda pair: -pair[1])
        # First a limit whose widening comes near to being enough, and then the fixed features.
        near = max(self.passing - _NEAR, reached + _NOTABLE)
        ranked.sort(key=lambda pair: 1 if pair[0].setting in _FIXING else 2 * (pair[1] < near))
        helpful = {
            way.feature: Obstacle(way.setting, way.feature, way.limit)
            for way, score in ranked
            if score > reached
        }
        return list(helpful.values())[:N_NAMED]

    def _against(self, point: np.ndarray) -> list[Obstacle]:
        """The limit on whole rows that forbids a point which is within all the others."""
        region, limits = self.region, self.constraints
        completed = region.completed(point[None])
        if not region.allows(completed)[0]:
            settings = {
                f.result: limits.settings_that_limit(f.result, region) for f in limits.formulas
            }
            found = [Obstacle(", ".join(s), j, is_alone=True) for j, s in settings.items() if s]
            return found or [Obstacle("rules", is_alone=True)]
        if limits.predicate is not None:
            return [Obstacle("predicate", is_alone=True)]
        is_odd = self.oddness is not None and self.oddness(completed)[0] > 0
        return [Obstacle("realistic", is_alone=True)] if is_odd else []

    def _nearest_values(
        self, chosen: Sequence[tuple[_Way, int]], level: float
    ) -> Generator[np.ndarray, Answers, list[Obstacle]]:
        """Each way comes with the position of its first value that reaches the level."""
        finer = []
        for way, first in chosen:
            values = way.values[first : first + 1]
            if not self.region.schema.categorical[way.feature]:
                failing = way.values[first - 1] if first else way.limit
                values = np.linspace(failing, values[0], _N_VALUES + 1)[1:]
            finer.append(self._along([way], values[:, None]))
        parts = yield from _scored(finer)
        needed = (points[np.argmax(p >= min(level, p[-1]))] for points, p in zip(finer, parts))
        return [
            Obstacle(way.setting, way.feature, way.limit, point[way.feature], is_alone=True)
            for (way, _), point in zip(chosen, needed)
        ]

    def _together(
        self, best: Sequence[tuple[_Way, int]], level: float
    ) -> Generator[np.ndarray, Answers, list[Obstacle]]:
        """The fewest of these ways, each as little of the way to its best value as will do."""
        if len(best) < 2:
            return []
        shares, tried = np.arange(1, _N_VALUES + 1) / _N_VALUES, []
        sets = [best[:count] for count in sorted({2, min(3, len(best)), len(best)})]
        for chosen in sets:
            values = [
                np.full(_N_VALUES, way.values[i])
                if self.region.schema.categorical[way.feature]
                else way.limit + shares * (way.values[i] - way.limit)
                for way, i in chosen
            ]
            tried.append(self._along([way for way, _ in chosen], np.transpose(values)))
        parts = yield from _scored(tried)
        for chosen, points, scores in zip(sets, tried, parts):
            if scores.max() >= level:
                point = points[np.argmax(scores >= level)]
                return [
                    Obstacle(way.setting, way.feature, way.limit, point[way.feature])
                    for way, _ in chosen
                    if point[way.feature] != way.limit
                ]
        return []

    def _free(self) -> Region:
        anything = ResolvedConstraints(self.region.schema, Constraints(changeable="all"))
        return anything.region(self.person)

    def _ways(self) -> list[_Way]:
        region, free, limits = self.region, self._free(), self.constraints
        lower, upper = region.outer_bounds
        stated = limits.region(region.restore(region.start), self.person).outer_bounds
        ways = []
        for j in np.flatnonzero((free.lower < free.upper) & ~limits.is_derived).tolist():
            setting = ", ".join(limits.settings_that_limit(j, region))
            if j in region.choices:
                levels = np.setdiff1d(free.choices[j], region.choices[j])
                levels = np.setdiff1d(levels, region.schema.unknown_levels[j])[: 4 * _N_VALUES]
                ways += [_Way(j, setting, self.safest[j], levels)] if len(levels) else []
                continue
            # Denser near the limit, since a long tail reaches far.
            shares = (np.arange(1, _N_VALUES + 1) / _N_VALUES) ** 2
            sides = zip((-1, 1), (lower[j], upper[j]), (free.lower[j], free.upper[j]), stated)
            for sign, limit, end, given in sides:
                if sign * (end - limit) > 0:
                    cause = setting if limit == given[j] else "realistic"
                    ways.append(_Way(j, cause, limit, limit + shares * (end - limit)))
        return [way for way in ways if way.setting]

    def _along(self, ways: Sequence[_Way], values: np.ndarray) -> np.ndarray:
        """The safest point with these values, (points, ways), as if their limits allowed them."""
        region, features = self.region, [way.feature for way in ways]
        lower, upper = region.lower.copy(), region.upper.copy()
        lower[features], upper[features] = region.schema.low[features], region.schema.high[features]
        gaps = {j: allowed for j, allowed in region.gaps.items() if j not in features}
        points = np.tile(self.safest, (len(values), 1))
        points[:, features] = values
        return replace(region, lower=lower, upper=upper, gaps=gaps).project(points)


def _scored(parts: Sequence[np.ndarray]) -> Generator[np.ndarray, Answers, list[np.ndarray]]:
    scores, _ = yield np.vstack(parts)
    return np.split(scores, np.cumsum(list(map(len, parts)))[:-1])
