"""Keeping one person's candidates to the learnt rules."""

from __future__ import annotations

from typing import Callable

import numpy as np

from .rules import Rules

_N_FOLLOWING = 3  # rounds in which a change brings others along, and those bring theirs
_N_RETREATING = 3  # rounds in which what could not be followed is taken back


class Links:
    """The orders and implications of some rules, as arrays that treat many points at once."""

    def __init__(self, orders: np.ndarray, pairs: np.ndarray, cases: np.ndarray) -> None:
        self._orders, self._pairs, self._cases = orders, pairs, cases
        self._small, self._large = orders.T
        self._source, self._target = pairs.T
        self._when, self._then, self._otherwise = cases.T

    @classmethod
    def of(cls, rules: Rules) -> Links:
        pairs = [rule[:2] for rule in rules.implications for _ in rule.cases]
        cases = [case for rule in rules.implications for case in rule.cases]
        return cls(
            np.array(rules.orders, dtype=int).reshape(-1, 2),
            np.array(pairs, dtype=int).reshape(-1, 2),
            np.array(cases, dtype=float).reshape(-1, 3),
        )

    def __len__(self) -> int:
        return len(self._orders) + len(self._pairs)

    def neighbours(self, n_features: int) -> np.ndarray:
        """For each feature, which others it has a link with."""
        linked = np.zeros((n_features, n_features), dtype=bool)
        linked[self._small, self._large] = linked[self._source, self._target] = True
        return linked | linked.T

    def binding(self, person: np.ndarray, is_code: np.ndarray, can_move: np.ndarray) -> Links:
        """Those that the person obeys, has the cells for, and could break."""
        (exceeds,), (differs,) = self._broken(person[None])
        is_known = ~np.isnan(person)
        orders = ~exceeds & (is_known & ~is_code)[self._orders].all(axis=1)
        orders &= can_move[self._orders].any(axis=1)
        pairs = ~differs & is_known[self._pairs].all(axis=1)
        pairs &= can_move[self._source] | (can_move[self._target] & self._applies(person))
        return Links(self._orders[orders], self._pairs[pairs], self._cases[pairs])

    def among(self, features: np.ndarray, is_code: np.ndarray) -> Links:
        """Those between these features. A special code stands in no order."""
        orders = (features & ~is_code)[self._orders].all(axis=1)
        pairs = features[self._pairs].all(axis=1)
        return Links(self._orders[orders], self._pairs[pairs], self._cases[pairs])

    def hold(self, points: np.ndarray) -> np.ndarray:
        exceeds, differs = self._broken(points)
        return np.asarray(~(exceeds.any(axis=1) | differs.any(axis=1)))

    def needed_by(self, start: np.ndarray, end: np.ndarray) -> dict[int, int]:
        """For each change that cannot be left out of an advice, another that needs it."""
        features = np.flatnonzero(np.abs(end - start) > 0)
        undone = np.where(np.arange(len(end)) == features[:, None], start, end)
        broken_anyway = np.hstack(self._broken(np.array([start, end]))).any(axis=0)
        broken = np.hstack(self._broken(undone)) & ~broken_anyway
        pairs = np.vstack([self._orders, self._pairs])
        found: dict[int, int] = {}
        for j, links in reversed(list(zip(features.tolist(), broken))):
            # Two may need each other. Then the first stands alone.
            others = [k for k in pairs[links].ravel().tolist() if k != j and k not in found]
            if others:
                found[j] = others[0]
        return found

    def repair(
        self, points: np.ndarray, home: np.ndarray, confine: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        """In place, bring along what each change from `home` needs, or else take it back.

        `confine` applies the other limits. In a rare tangle, a point still breaks a link.
        """
        rows = np.arange(len(points))
        for turn in range(_N_FOLLOWING + _N_RETREATING):
            exceeds, differs = self._broken(points[rows])
            broken = exceeds.any(axis=1) | differs.any(axis=1)
            if not broken.any():
                break
            rows, may_follow = rows[broken], turn < _N_FOLLOWING
            mended = points[rows]
            self._mend_orders(mended, exceeds[broken], home, may_follow)
            self._mend_implications(mended, differs[broken], home, may_follow)
            points[rows] = confine(mended)

    def _applies(self, points: np.ndarray) -> np.ndarray:
        return points[..., self._source] == self._when

    def _broken(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        exceeds = points[:, self._small] > points[:, self._large]
        return exceeds, self._applies(points) & (points[:, self._target] != self._then)

    def _mend_orders(
        self, points: np.ndarray, broken: np.ndarray, home: np.ndarray, may_follow: bool
    ) -> None:
        rows, links = np.nonzero(broken)
        if not len(rows):
            return
        j, k = self._small[links], self._large[links]
        small, large = points[rows, j], points[rows, k]
        has_risen, has_fallen = small > home[j], large < home[k]
        lifts = np.where(may_follow & (large == home[k]), True, ~has_risen & has_fallen)
        lifts &= ~(may_follow & (small == home[j]))
        np.maximum.at(points, (rows[lifts], k[lifts]), small[lifts])
        np.minimum.at(points, (rows[~lifts], j[~lifts]), large[~lifts])

    def _mend_implications(
        self, points: np.ndarray, broken: np.ndarray, home: np.ndarray, may_follow: bool
    ) -> None:
        rows, links = np.nonzero(broken)
        if not len(rows):
            return
        j, k = self._source[links], self._target[links]
        if not may_follow:
            points[rows, j], points[rows, k] = home[j], home[k]
            return
        stayed = points[rows, j] == home[j]
        points[rows[stayed], j[stayed]] = self._otherwise[links[stayed]]
        # Last, since a value that is forced is better than one that is only usual.
        points[rows[~stayed], k[~stayed]] = self._then[links[~stayed]]
