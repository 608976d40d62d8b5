"""The default optimizer: sparse edits to the points on the score-cost front."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generator, NamedTuple

import numpy as np

from .geometry import Front, between
from .protocol import GeneratorState, Problem, Rounds, State

_CYCLES = 7  # of probing and combining, over which the budget is spread
_MOST_CYCLES = 9  # repeats are not scored again, which can leave budget for more
# Scores relative to the goal. Between these two, a point may well be the one that is returned.
_LOWEST, _HIGHEST = -0.3, 0.9
# The score of the point that each cycle edits: mostly the goal, where the result will lie, and in
# between the safer points that the ladder needs above it.
_LEVELS = (0.0, 0.5, 0.0, 0.8, 0.2)
_DRAFTS = 128  # combinations ranked by prediction, for each batch that is really scored
_CEILING = 1.5  # times the cost of a safe point: a probe may overshoot it and still teach something
_PRIOR_PROMISE = 0.15  # so that a move that no anchor makes is still tried at times
_MEMORY = 0.3  # of a move's promise after a new trial: its effect changes as the point moves
_LEAST_PROMISE = 0.02  # a move that failed here may pay elsewhere
_PATH_SHARES = (0.1, 0.25, 0.45, 0.7)  # of the way to an anchor; denser where it is cheap
# Factors for a change that exists: much smaller, a little smaller, and larger.
_RESIZE_FROM, _RESIZE_TO = [[0.3], [0.75], [1.1]], [[0.75], [0.97], [1.8]]
# The logarithm of a new change's size over the move so far: from a sixth to a little more than it.
_STEP_SIZES = (-1.8, 0.2)


@dataclass(frozen=True)
class FrontSearch:
    """Probe single-feature edits of a point on the front, then combine the ones that pay.

    Edits change one feature at a time, categories included, and putting a feature back is always
    among them, so the advice stays sparse.
    """

    def start(self, problem: Problem, rng: np.random.Generator) -> State:
        return GeneratorState(_Search(problem, rng).rounds())


class _Edits(NamedTuple):
    """Single-feature edits of one point, sorted by feature, and what each did."""

    features: np.ndarray
    values: np.ndarray
    score_gains: np.ndarray
    extra_costs: np.ndarray


class _Search:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        free = problem.lower < problem.upper
        self.numbers = np.flatnonzero(free & ~problem.categorical)
        self.front = Front(len(free))
        known = np.vstack([problem.base, problem.anchors])
        scores = np.append(problem.base_score, problem.anchor_scores)
        self.front.add(known, problem.cost(known), scores)

        # A move is a direction for a number, or a category to switch to.
        levels = [(j, code) for j, codes in problem.choices.items() if free[j] for code in codes]
        moves = [(j, sign) for j in self.numbers for sign in (-1, 1)] + levels
        self.move_features, self.move_values = np.array(moves, dtype=int).reshape(-1, 2).T
        self.promise = self._initial_promise()
        self.batch = max(8, problem.budget // (2 * _CYCLES))
        self.fingerprint = rng.random(len(free)) / problem.scale
        self.scored = dict(zip(self._keys(known), scores))

    def rounds(self) -> Rounds:
        problem = self.problem
        if not len(self.move_features):
            return
        point = problem.origin
        extra = self._paths_to_anchors()
        for cycle in range(_MOST_CYCLES):
            if self._ceiling() <= problem.cost(problem.origin[None])[0]:
                return
            point = self._with_room(point) if cycle % 2 else point
            features, values, moves = self._edits_of(point)
            probes = np.tile(point, (len(features) + 1, 1))
            probes[np.arange(len(features)), features] = values
            probes = problem.project(probes)
            scores = yield from self._score(np.vstack([probes, extra]))
            edits = self._effects(probes, scores[: len(probes)], features, moves)
            if not len(self.front.scores):
                extra = self._scatter()
                continue
            combinations = self._combinations(point, scores[len(features)], edits)
            yield from self._score(np.vstack([combinations, self._along_front()]))
            level = problem.goal + _LEVELS[cycle % len(_LEVELS)]
            point = self.front.points[self.front.reaching(level)]
            extra = self._crosses() if self.front.scores[-1] >= problem.goal else self._scatter()

    def _score(
        self, points: np.ndarray
    ) -> Generator[np.ndarray, tuple[np.ndarray, np.ndarray], np.ndarray]:
        """Scores of the points, asking only for those that are new and not too costly; else NaN."""
        points = self.problem.project(points)
        keys, costs = self._keys(points), self.problem.cost(points)
        worthwhile = np.flatnonzero(costs <= self._ceiling())
        new = list({keys[i]: i for i in worthwhile if keys[i] not in self.scored}.values())
        if new:
            _, scores = yield points[new]
            self.front.add(points[new], costs[new], scores)
            self.scored.update(zip((keys[i] for i in new), scores))
        return np.array([self.scored.get(key, np.nan) for key in keys])

    def _keys(self, points: np.ndarray) -> list[float]:
        return ((points - self.problem.origin) * self.fingerprint).sum(axis=1).tolist()

    def _ceiling(self) -> float:
        """No point that costs more than this is of use."""
        safe = self.front.scores >= self.problem.goal + _HIGHEST
        return _CEILING * self.front.costs[safe][0] if safe.any() else np.inf

    def _initial_promise(self) -> np.ndarray:
        """How likely each move is to help, at first judged by where the anchors lie."""
        problem, j = self.problem, self.move_features
        if not len(problem.anchors):
            return np.ones(len(j))
        values = problem.anchors[:, j]
        towards = np.sign(values - problem.origin[j]) == self.move_values
        made = np.where(problem.categorical[j], values == self.move_values, towards)
        return _PRIOR_PROMISE + made.mean(axis=0)

    def _paths_to_anchors(self) -> np.ndarray:
        problem = self.problem
        shortfall = np.maximum(problem.goal + _HIGHEST - problem.anchor_scores, 0)
        nearest = np.argsort(problem.cost(problem.anchors) * (1 + shortfall))[:3]
        shares = np.array(_PATH_SHARES)
        paths = [
            between(problem.base, problem.anchors[i], shares, problem.categorical, self.rng)
            for i in nearest
        ]
        return np.vstack([problem.base, *paths])

    def _edits_of(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Features, new values, and the move that each edit tries (-1 for a changed feature)."""
        problem, rng = self.problem, self.rng
        changed = np.flatnonzero(point != problem.origin)
        changed = rng.permutation(changed)[: self.batch // 2]
        resized = changed[~problem.categorical[changed]][: self.batch // 4]
        resized = np.tile(resized, 3)
        factors = rng.uniform(_RESIZE_FROM, _RESIZE_TO, (3, len(resized) // 3))
        offsets = point - problem.origin
        new_sizes = problem.origin[resized] + factors.ravel() * offsets[resized]

        j = self.move_features
        is_level = problem.categorical[j]
        reach = np.minimum(np.abs(offsets) / problem.scale, 1).sum() or 0.5
        steps = min(reach, 1.0) * np.exp(rng.uniform(*_STEP_SIZES, size=len(j)))
        values = np.where(
            is_level, self.move_values, point[j] + self.move_values * steps * problem.scale[j]
        )
        values = np.clip(values, problem.lower[j], problem.upper[j])
        open_moves = (values != point[j]) & (values != problem.origin[j])
        open_moves &= np.where(is_level, self._affordable(values), offsets[j] == 0)
        if self._is_full(point):
            open_moves &= point[j] != problem.factual[j]  # type: ignore[index]
        urgency = np.where(open_moves, self.promise / rng.exponential(size=len(j)), 0)
        n_moves = max(self.batch - len(changed) - len(resized), self.batch // 2)
        moves = np.argsort(-urgency)[: min(n_moves, open_moves.sum())]
        return (
            np.concatenate([changed, resized, j[moves]]),
            np.concatenate([problem.origin[changed], new_sizes, values[moves]]),
            np.concatenate([np.full(len(changed) + len(resized), -1), moves]),
        )

    def _is_full(self, point: np.ndarray) -> bool:
        """Whether `max_changed` leaves no room for a further feature."""
        most = self.problem.max_changed
        return most is not None and (point != self.problem.factual).sum() >= most

    def _with_room(self, point: np.ndarray) -> np.ndarray:
        """A full point with one change undone, so that probes can find a better one for it."""
        factual = self.problem.factual
        if factual is None or not self._is_full(point) or (point == factual).all():
            return point
        undone = self.rng.choice(np.flatnonzero(point != factual))
        return np.where(np.arange(len(point)) == undone, factual, point)

    def _affordable(self, values: np.ndarray) -> np.ndarray:
        """Whether each switch of category, taken alone, costs less than a point that is safe."""
        problem = self.problem
        affordable = np.ones(len(values), dtype=bool)
        levels = np.flatnonzero(problem.categorical[self.move_features])
        safe = self.front.scores >= problem.goal + _HIGHEST
        if len(levels) and safe.any():
            alone = np.tile(problem.origin, (len(levels), 1))
            alone[np.arange(len(levels)), self.move_features[levels]] = values[levels]
            affordable[levels] = problem.cost(alone) < self.front.costs[safe][0]
        return affordable

    def _effects(
        self, probes: np.ndarray, scores: np.ndarray, features: np.ndarray, moves: np.ndarray
    ) -> _Edits:
        """What the edits did, given the probes and, last among them, the point itself."""
        costs = self.problem.cost(probes)
        with np.errstate(invalid="ignore"):
            gains, extra_costs = scores[:-1] - scores[-1], costs[:-1] - costs[-1]
        known = np.isfinite(gains) & ((extra_costs != 0) | (gains != 0))
        tried = known & (moves >= 0)
        if tried.any():
            yields = np.maximum(gains[tried], 0) / np.maximum(extra_costs[tried], 1e-9)
            # Relative to the good moves, and capped so that one lucky move cannot take over.
            yields = np.minimum(yields / (np.quantile(yields, 0.9) + 1e-12), 1.5)
            remembered = _MEMORY * self.promise[moves[tried]]
            self.promise[moves[tried]] = remembered + yields**2 + _LEAST_PROMISE
        order = np.flatnonzero(known)[np.argsort(features[known], kind="stable")]
        values = probes[order, features[order]]
        return _Edits(features[order], values, gains[order], extra_costs[order])

    def _combinations(self, point: np.ndarray, score: float, edits: _Edits) -> np.ndarray:
        """Sets of edits that would advance the front if their effects added up."""
        problem, rng = self.problem, self.rng
        if not len(edits.features):
            return point[None]
        # Each draft sets its own price of cost in score, and takes edits that profit at it.
        rates = edits.score_gains / np.where(edits.extra_costs == 0, np.inf, edits.extra_costs)
        best_buys = np.sort(rates[edits.extra_costs > 0])[-6:]
        rates = np.concatenate([best_buys, rates[edits.extra_costs < 0], [1e-6]])
        prices = rng.choice(rates[rates > 0], (_DRAFTS, 1)) * rng.lognormal(0, 0.4, (_DRAFTS, 1))
        profits = edits.score_gains - prices * edits.extra_costs
        # Each draft also leaves out a random share of the edits, so that the drafts differ.
        profits *= rng.random(profits.shape) < rng.uniform(0.15, 1, (_DRAFTS, 1))
        _, firsts, group = np.unique(edits.features, return_index=True, return_inverse=True)
        taken = (profits > 0) & (profits == np.maximum.reduceat(profits, firsts, axis=1)[:, group])

        drafts = np.tile(point, (_DRAFTS, 1))
        draft, edit = np.nonzero(taken)
        drafts[draft, edits.features[edit]] = edits.values[edit]
        hoped = score + (taken * edits.score_gains).sum(axis=1)
        useful = np.minimum(hoped, problem.goal + _HIGHEST)
        merit = useful - np.interp(problem.cost(drafts), self.front.costs, self.front.scores)
        merit -= np.maximum(problem.goal + _LOWEST - hoped, 0)
        _, distinct = np.unique(np.where(taken.sum(axis=1) > 1, -merit, np.inf), return_index=True)
        return drafts[distinct[: max(4, self.batch // 3)]]

    def _parents(self, count: int) -> np.ndarray:
        levels = self.problem.goal + self.rng.uniform(_LOWEST - 0.3, _HIGHEST, count)
        positions = np.searchsorted(self.front.scores, levels) - self.rng.integers(2, size=count)
        return self.front.points[np.clip(positions, 0, len(self.front.scores) - 1)]

    def _along_front(self) -> np.ndarray:
        """Front points with all their numeric changes stretched or shrunk together."""
        problem = self.problem
        parents = self._parents(max(2, self.batch // 4))
        factors = self.rng.lognormal(0, 0.25, (len(parents), 1))
        stretched = problem.origin + factors * (parents - problem.origin)
        return np.where(problem.categorical, parents, stretched)

    def _crosses(self) -> np.ndarray:
        """Front points with some features taken from another, or moved part of the way there."""
        count = max(2, self.batch // 3)
        parents, mates = self._parents(count), self._parents(count)
        shares = np.where(self.problem.categorical, 1, self.rng.random((count, 1)) ** 0.5)
        blends = np.where(shares == 1, mates, parents + shares * (mates - parents))
        return np.where(self.rng.random(parents.shape) < 0.6, blends, parents)

    def _scatter(self) -> np.ndarray:
        """Long jumps, for as long as nothing reaches the goal or everything is forbidden."""
        problem, rng = self.problem, self.rng
        shape = (self.batch, len(problem.base))
        anywhere = rng.uniform(problem.lower, problem.upper, shape)
        for j, codes in problem.choices.items():
            anywhere[:, j] = rng.choice(codes, self.batch)
        safest = self.front.points[-1] if len(self.front.scores) else problem.base
        return np.where(
            rng.random(shape) < rng.uniform(0.1, 0.8, (self.batch, 1)), anywhere, safest
        )
