"""The default optimizer: sparse edits to the points on the score-cost front."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generator, NamedTuple

import numpy as np

from .geometry import Scored, between
from .protocol import Problem, ProjectingState, Rounds, State

# A cycle's arithmetic takes as long as scoring some 200 points, so cycles are few and wide.
_CYCLES = 5  # of trying edits and combining them
_BATCHES = 9  # in the budget. A cycle scores under two, since repeats are not scored again.
# Scores relative to the goal. Between these two, a point may well be the one that is returned.
_LOWEST, _HIGHEST = -0.3, 0.9
# The score of the point that each cycle edits: mostly the goal, where the result will lie, and in
# between the safer points that the ladder needs above it.
_LEVELS = (0.0, 0.6, 0.0, 0.0)
_DRAFTS = 128  # combinations ranked by prediction, for each batch that is really scored
_CEILING = 1.5  # times the cost of a safe point: an edit may cost more and still teach something
# A move's promise is its weight in the draw of the moves to try.
_PRIOR_PROMISE = 0.15  # so that a move that no anchor makes is still tried at times
_MEMORY = 0.3  # of a move's promise after a new trial: its effect changes as the point moves
_LEAST_PROMISE = 0.02  # a move that failed here may pay elsewhere
_PATH_SHARES = (0.1, 0.25, 0.45, 0.7)  # of the way to an anchor; denser where it is cheap
# Factors for a change that exists: much smaller, a little smaller, and larger.
_RESIZE_FROM, _RESIZE_TO = np.array([[0.3], [0.75], [1.1]]), np.array([[0.75], [0.97], [1.8]])
# The logarithm of a new change's size over the move so far: from a tenth to a little more than it.
_SMALLEST_STEP, _LARGEST_STEP = -2.3, 0.2
_MOST_SIZES = 3  # tried at once for a direction, since a tree's score rises in steps
_N_PATHS = 3  # to the nearest safe anchors: a first cost to beat, for a dozen points
_N_BEST_RATES = 6  # of score per cost, which set the drafts' prices; lower prices admit any edit
_PRICE_SPREAD = 0.4  # in the logarithm, so that drafts fall between those rates too
_FEWEST_KEPT = 0.15  # of the edits, in a draft: much fewer would combine nothing
_STRETCH = 0.25  # in the logarithm: far enough to reach the next rungs of the ladder
_CROSSED = 0.6  # of the features; most are the same in both parents, so far fewer change
# Trades, as benchmarks/tree_optimum.py favours them. It is not sensitive to these numbers.
_UNDONE, _KEPT = 0.5, (0.3, 0.9)  # half drop a change, and the others keep this share of it
_SPENT = (0.5, 1)  # of the saving, so that a trade that holds is cheaper
_N_BOUGHT, _EVENNESS = 3, 0.7  # moves that share it; one alone seldom makes up for the cut
_SCATTERED = (0.1, 0.8)  # of the features: from a few to most, as nothing shows which must move


@dataclass(frozen=True)
class FrontSearch:
    """Try single-feature edits of a point on the front, then combine the ones that help.

    Edits change one feature at a time, categories included, and putting a feature back is always
    among them, so the advice stays sparse. Trades of one change for others escape local optima.
    """

    def start(self, problem: Problem, rng: np.random.Generator) -> State:
        """Begin a search, as `Optimizer.start` does."""
        return ProjectingState(_Search(problem, rng).rounds())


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
        numbers = np.flatnonzero(free & ~problem.categorical)
        known = np.vstack([problem.base, problem.anchors])
        scores = np.append(problem.base_score, problem.anchor_scores)
        self.front = Scored(known, problem.cost(known), scores).front()

        # A move is a direction for a number, or a category to switch to.
        levels = {j: codes for j, codes in problem.choices.items() if free[j]}
        self.batch = max(8, problem.budget // _BATCHES)
        self.n_sizes = min(max(self.batch // (2 * len(numbers) + 1), 1), _MOST_SIZES)
        counts = [2 * self.n_sizes] * len(numbers) + list(map(len, levels.values()))
        self.move_features = np.repeat(np.array([*numbers, *levels], dtype=int), counts)
        signs = np.tile([-1, 1], self.n_sizes * len(numbers))
        self.move_values = np.concatenate([signs, *levels.values()])
        # The moves in one direction each try another band of sizes, and together cover all sizes.
        self.move_bands = np.arange(len(self.move_values)) // 2 % self.n_sizes
        self.promise, self.switch_costs = self._initial_promise(), self._switch_costs()
        self.fingerprint = rng.random(len(free)) / problem.scale
        self.scored = dict(zip(self._keys(known), scores.tolist()))

    def rounds(self) -> Rounds:
        problem = self.problem
        if not len(self.move_features):
            return
        point, least_cost = problem.origin, problem.cost(problem.origin[None])[0]
        extra = self._paths_to_anchors()
        for cycle in range(_CYCLES):
            if self._ceiling() <= least_cost:
                return
            point = self._with_room(point) if cycle % 2 else point
            features, values, moves = self._edits_of(point)
            edited = np.repeat(point[None], len(features) + 1, axis=0)
            edited[np.arange(len(features)), features] = values
            edited, costs, scores = yield from self._score(np.concatenate([edited, extra]))
            single = slice(len(features) + 1)
            edits = self._effects(edited[single], costs[single], scores[single], features, moves)
            if not len(self.front.scores):
                extra = self._scatter()
                continue
            combinations = self._combinations(point, scores[len(features)], edits)
            yield from self._score(np.vstack([combinations, self._along_front(), self._trades()]))
            level = problem.goal + _LEVELS[cycle % len(_LEVELS)]
            point = self.front.points[self.front.reaching(level)]
            is_reached = self.front.scores[-1] >= problem.goal
            extra = np.vstack([self._crosses(), self._trades()]) if is_reached else self._scatter()

    def _score(
        self, points: np.ndarray
    ) -> Generator[np.ndarray, tuple[np.ndarray, np.ndarray], tuple[np.ndarray, ...]]:
        """The points projected, their costs and their scores; NaN for any that cost too much."""
        points = self.problem.project(points)
        keys, costs, scored = self._keys(points), self.problem.cost(points), self.scored
        worthwhile = np.flatnonzero(costs <= self._ceiling()).tolist()
        new = {keys[i]: i for i in worthwhile if keys[i] not in scored}
        if new:
            positions = np.fromiter(new.values(), int, len(new))
            asked = points[positions]
            _, scores = yield asked
            self.front = self.front.joined(Scored(asked, costs[positions], scores)).front()
            scored.update(zip(new, scores.tolist()))
        return points, costs, np.array([scored.get(key, np.nan) for key in keys])

    def _keys(self, points: np.ndarray) -> list[float]:
        return np.einsum("ij,j->i", points - self.problem.origin, self.fingerprint).tolist()

    def _ceiling(self) -> float:
        """No point that costs more than this is of use."""
        return _CEILING * self._cost_of_safety()

    def _cost_of_safety(self) -> float:
        """The cost of the cheapest point so far that is as safe as the ladder needs any to be."""
        safe = self.front.scores.searchsorted(self.problem.goal + _HIGHEST)
        return self.front.costs[safe] if safe < len(self.front.costs) else np.inf

    def _initial_promise(self) -> np.ndarray:
        """How likely each move is to help, at first judged by where the anchors lie."""
        problem, j = self.problem, self.move_features
        if not len(problem.anchors):
            return np.ones(len(j))
        values = problem.anchors[:, j]
        towards = np.sign(values - problem.origin[j]) == self.move_values
        made = np.where(problem.categorical[j], values == self.move_values, towards)
        return _PRIOR_PROMISE + made.mean(axis=0)

    def _switch_costs(self) -> np.ndarray:
        """What each switch of category costs when taken alone. A number's moves get 0."""
        problem, costs = self.problem, np.zeros(len(self.move_features))
        levels = np.flatnonzero(problem.categorical[self.move_features])
        alone = np.repeat(problem.origin[None], len(levels), axis=0)
        alone[np.arange(len(levels)), self.move_features[levels]] = self.move_values[levels]
        costs[levels] = problem.cost(alone)
        return costs

    def _paths_to_anchors(self) -> np.ndarray:
        problem = self.problem
        shortfall = np.maximum(problem.goal + _HIGHEST - problem.anchor_scores, 0)
        nearest = np.argsort(problem.cost(problem.anchors) * (1 + shortfall))[:_N_PATHS]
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
        n_rounds = max(1, min(self.n_sizes, self.batch // (6 * len(resized) + 1)))
        resized = np.tile(resized, 3 * n_rounds)
        factors = _RESIZE_FROM + (_RESIZE_TO - _RESIZE_FROM) * rng.random((3, len(resized) // 3))
        offsets = point - problem.origin
        new_sizes = problem.origin[resized] + factors.ravel() * offsets[resized]

        j = self.move_features
        is_level = problem.categorical[j]
        reach = np.minimum(np.abs(offsets) / problem.scale, 1).sum() or 0.5
        bands = (self.move_bands + rng.random(len(j))) / self.n_sizes
        steps = min(reach, 1.0) * np.exp(_SMALLEST_STEP + (_LARGEST_STEP - _SMALLEST_STEP) * bands)
        moved = point[j] + self.move_values * steps * problem.scale[j]
        values = np.where(is_level, self.move_values, moved)
        values = np.minimum(np.maximum(values, problem.lower[j]), problem.upper[j])
        is_useful = np.where(is_level, self.switch_costs < self._cost_of_safety(), offsets[j] == 0)
        open_moves = is_useful & (values != point[j]) & (values != problem.origin[j])
        if self._is_full(point):
            open_moves &= point[j] != problem.factual[j]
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
        """If the point has `max_changed` changes, undo one, so that a better one can be found."""
        factual = self.problem.factual
        if not self._is_full(point) or (point == factual).all():
            return point
        undone = self.rng.choice(np.flatnonzero(point != factual))
        return np.where(np.arange(len(point)) == undone, factual, point)

    def _effects(
        self,
        edited: np.ndarray,
        costs: np.ndarray,
        scores: np.ndarray,
        features: np.ndarray,
        moves: np.ndarray,
    ) -> _Edits:
        """What the edits did, given the edited points and, last among them, the point itself."""
        with np.errstate(invalid="ignore"):
            gains, extra_costs = scores[:-1] - scores[-1], costs[:-1] - costs[-1]
        known = np.isfinite(gains) & ((extra_costs != 0) | (gains != 0))
        tried = known & (moves >= 0)
        if tried.any():
            yields = np.maximum(gains[tried], 0) / np.maximum(extra_costs[tried], 1e-9)
            # Relative to the good moves, and capped so that one lucky move cannot take over.
            yields = np.minimum(yields / (np.sort(yields)[9 * len(yields) // 10] + 1e-12), 1.5)
            remembered = _MEMORY * self.promise[moves[tried]]
            self.promise[moves[tried]] = remembered + yields**2 + _LEAST_PROMISE
        order = np.flatnonzero(known)[np.argsort(features[known], kind="stable")]
        values = edited[order, features[order]]
        return _Edits(features[order], values, gains[order], extra_costs[order])

    def _combinations(self, point: np.ndarray, score: float, edits: _Edits) -> np.ndarray:
        """Sets of edits that would advance the front if their effects added up."""
        problem, rng = self.problem, self.rng
        if not len(edits.features):
            return point[None]
        # Each draft draws a price, in score per unit of cost, and takes the edits that gain more.
        rates = edits.score_gains / np.where(edits.extra_costs == 0, np.inf, edits.extra_costs)
        best_rates = np.sort(rates[edits.extra_costs > 0])[-_N_BEST_RATES:]
        rates = np.concatenate([best_rates, rates[edits.extra_costs < 0], [1e-6]])
        rates = rates[rates > 0]
        prices = rates[self._random_positions(len(rates), _DRAFTS)] * rng.lognormal(
            0, _PRICE_SPREAD, _DRAFTS
        )
        # (edits, drafts), of the edits that any draft could profit from.
        profits = edits.score_gains[:, None] - edits.extra_costs[:, None] * prices
        useful = np.flatnonzero(profits.max(axis=1) > 0)
        if not len(useful):
            return point[None]
        profits, features = profits[useful], edits.features[useful]
        # Each draft also leaves out a random share of the edits, so that the drafts differ.
        draws = rng.random(profits.shape)
        profits *= draws < _FEWEST_KEPT + (1 - _FEWEST_KEPT) * rng.random(_DRAFTS)
        is_first = np.append(True, features[1:] != features[:-1])
        best = np.maximum.reduceat(profits, np.flatnonzero(is_first))[np.cumsum(is_first) - 1]
        taken = (profits > 0) & (profits == best)

        drafts = np.repeat(point[None], _DRAFTS, axis=0)
        edit, draft = np.nonzero(taken)
        drafts[draft, features[edit]] = edits.values[useful[edit]]
        hoped = score + np.bincount(draft, edits.score_gains[useful[edit]], _DRAFTS)
        merit = np.minimum(hoped, problem.goal + _HIGHEST)
        merit -= np.interp(problem.cost(drafts), self.front.costs, self.front.scores)
        merit -= np.maximum(problem.goal + _LOWEST - hoped, 0)
        combined = np.bincount(draft, minlength=_DRAFTS) > 1
        _, distinct = np.unique(np.where(combined, -merit, np.inf), return_index=True)
        return drafts[distinct[: max(4, self.batch // 3)]]

    def _random_positions(self, limit: int, count: int) -> np.ndarray:
        """Random positions. `rng.integers` takes several times as long for so few."""
        return (self.rng.random(count) * limit).astype(int)

    def _parents(self, count: int) -> np.ndarray:
        """Front points near the scores that matter, from just below them or just above."""
        # A child can gain on its parent, so the parents start lower still.
        low = self.problem.goal + _LOWEST - 0.3
        levels = low + (self.problem.goal + _HIGHEST - low) * self.rng.random(count)
        positions = self.front.scores.searchsorted(levels) - self._random_positions(2, count)
        return self.front.points.take(positions, axis=0, mode="clip")

    def _along_front(self) -> np.ndarray:
        """Front points with all their numeric changes stretched or shrunk together."""
        problem = self.problem
        parents = self._parents(max(2, self.batch // 4))
        factors = self.rng.lognormal(0, _STRETCH, (len(parents), 1))
        stretched = problem.origin + factors * (parents - problem.origin)
        return np.where(problem.categorical, parents, stretched)

    def _crosses(self) -> np.ndarray:
        """Front points with some features taken from another, or moved part of the way there."""
        count = max(2, self.batch // 6)
        parents, mates = self._parents(2 * count).reshape(2, count, -1)
        shares = np.where(self.problem.categorical, 1, self.rng.random((count, 1)) ** 0.5)
        blends = np.where(shares == 1, mates, parents + shares * (mates - parents))
        return np.where(self.rng.random(parents.shape) < _CROSSED, blends, parents)

    def _trades(self) -> np.ndarray:
        """The point at the goal, with one change cut back and the saving spent on a few others.

        No single edit leads there on trees: the cut alone fails, and the others alone cost more.
        """
        problem, rng, count = self.problem, self.rng, max(2, self.batch // 3)
        point, each = self.front.points[self.front.reaching(problem.goal)], np.arange(count)
        offsets, is_number = point - problem.origin, ~problem.categorical[self.move_features]
        changed = np.flatnonzero(offsets)
        if not len(changed) or not is_number.any():
            return point[None]
        cut = changed[self._random_positions(len(changed), count)]
        is_undone = problem.categorical[cut] | (rng.random(count) < _UNDONE)
        kept = np.where(is_undone, 0, rng.uniform(*_KEPT, count)) * offsets[cut]
        trades = np.repeat(point[None], count, axis=0)
        trades[each, cut] = problem.origin[cut] + kept
        saved = np.where(problem.categorical[cut], 1, abs(offsets[cut] - kept) / problem.scale[cut])

        # Going further with a change is about as likely as starting a new one.
        j, signs, promise = (
            of_moves[is_number] for of_moves in (self.move_features, self.move_values, self.promise)
        )
        goes_further = (np.sign(offsets[j]) == signs) / (len(changed) * self.n_sizes)
        chances = np.where(offsets[j] == 0, promise / promise.sum(), goes_further)
        urgency = chances * (j != cut[:, None]) / rng.exponential(size=(count, len(j)))
        moves = np.argsort(-urgency)[:, :_N_BOUGHT]
        sizes = rng.dirichlet([_EVENNESS] * moves.shape[1], count) * saved[:, None]
        sizes *= rng.uniform(*_SPENT, (count, 1))
        np.add.at(trades, (each[:, None], j[moves]), signs[moves] * sizes * problem.scale[j[moves]])
        return trades

    def _scatter(self) -> np.ndarray:
        """Long jumps, for as long as nothing reaches the goal or everything is forbidden."""
        problem, rng = self.problem, self.rng
        shape = (self.batch, len(problem.base))
        anywhere = rng.uniform(problem.lower, problem.upper, shape)
        for j, codes in problem.choices.items():
            anywhere[:, j] = rng.choice(codes, self.batch)
        safest = self.front.points[-1] if len(self.front.scores) else problem.base
        jumps = rng.random(shape) < rng.uniform(*_SCATTERED, (self.batch, 1))
        return np.where(jumps, anywhere, safest)
