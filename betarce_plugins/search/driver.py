"""Advance the searches of many rows in lock step, with one call to each model in a round."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple, Sequence

import numpy as np

from ..features import Constraints, People, Region, ResolvedConstraints
from ..optimizers.geometry import Scored
from ..optimizers.loop import run_in_lock_step
from ..optimizers.protocol import Optimizer, Problem
from ..targets import Target, Targets
from . import obstacles
from .anchors import Anchors
from .costs import MoveCost
from .idle import without_idle_changes
from .ladder import Ladder
from .realism import Oddness
from .safety import Candidates, SafetyScore, SearchModels
from .strategies import Strategy

# The default budget of points. Half as many again save about 1% of the cost.
_BUDGET, _BUDGET_FOR_EACH_FEATURE, _LARGEST_BUDGET = 800, 30, 6000
_CELLS_KEPT_WAITING = 50_000  # one large update of the front is quicker than many small ones
# An odd point is no candidate. It scores below the goal, and the lower the odder it is, so that the
# optimizer finds its way back: by one standard deviation for each third of a changed category.
_ODD_CAP, _ODD_FINE = 0.5, 3
_SAFE_ANCHOR = 1  # how far above the goal a training row must score to be sure to pass


def usual_budget(n_free_features: int) -> int:
    return min(_BUDGET + _BUDGET_FOR_EACH_FEATURE * n_free_features, _LARGEST_BUDGET)


class Task(NamedTuple):
    person: int  # its position in the search's `people`
    region: Region
    target: Target
    cost: MoveCost
    oddness: Oddness | None = None  # if its advice must be realistic

    def starting_at(self, point: np.ndarray) -> Task:
        region = replace(self.region, start=point)
        return self._replace(region=region, cost=replace(self.cost, region=region))


class _Row:
    """One row's progress."""

    def __init__(self, task: Task, seed: int, typical_spread: float) -> None:
        self.typical_spread = typical_spread
        self.task, self.region, self.cost = task, task.region, task.cost
        # Seeded by its content, a row gets the same advice in any batch.
        self.rng = np.random.default_rng([seed, zlib.crc32(task.region.start.tobytes())])
        self.front = Scored(np.empty((0, len(task.region.start))), np.empty(0), np.empty(0))
        self.safest, self.best_score = task.region.start, -np.inf
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []
        self.n_candidates = self.n_predictions = 0

    def note(self, points: np.ndarray, scores: np.ndarray, n_asked: np.ndarray) -> None:
        self.n_candidates += len(points)
        self.n_predictions += int(n_asked.sum())
        if len(points) and scores.max() > self.best_score:
            self.safest, self.best_score = points[scores.argmax()], scores.max()

    def remember(self, points: np.ndarray, scores: np.ndarray) -> None:
        self._waiting.append((points, scores))
        if sum(waiting.size for waiting, _ in self._waiting) > _CELLS_KEPT_WAITING:
            self.update_front()

    def update_front(self) -> None:
        if self._waiting:
            points, scores = map(np.concatenate, zip(*self._waiting))
            self.front = self.front.joined(Scored(points, self.cost(points), scores)).front()
        self._waiting = []

    def usable(self, points: np.ndarray, scores: np.ndarray, valid: np.ndarray) -> Scored:
        return Scored(points[valid], self.cost(points[valid]), scores[valid])


@dataclass(frozen=True, eq=False)
class Search:
    """Builds ladders. It holds the deployed model and the search models, and no others."""

    models: SearchModels
    safety: SafetyScore
    strategy: Strategy
    optimizer: Optimizer
    people: People
    budget: int | None
    seed: int

    def ladders(self, tasks: Sequence[Task]) -> list[Ladder]:
        rows = self._rows(tasks)
        bases = self._without_idle_changes(rows, [task.region.start[None] for task in tasks])
        rows = self._rows([task.starting_at(base[0]) for task, (base, _) in zip(tasks, bases)])
        first_points = self._first_points(rows)
        problems, anchors = [], []
        for row, points, (scores, valid) in zip(
            rows, first_points, self._evaluate(rows, first_points)
        ):
            row.front = row.usable(points[:1], scores[:1], valid[:1]).front()
            order = 1 + np.argsort(-scores[1:], kind="stable")
            anchors.append(row.usable(points[order], scores[order], valid[order]))
            order = order[np.isfinite(scores[order])]
            problems.append(self._problem(row, scores[0], points[order], scores[order]))
        self._optimize(rows, problems)
        return self._ladders(rows, self._trimmed(rows, self._candidates(rows, anchors)))

    def scores(self, candidates: Candidates, targets: Sequence[Target]) -> np.ndarray:
        """How safe some points look as they are, each for its target."""
        return self.safety.assess(candidates, self._spreads(targets), self.strategy).scores

    def obstacles(self, tasks: Sequence[Task], ladders: Sequence[Ladder]) -> list[str]:
        """For rows without advice: a sentence on what is in the way, or "" if that is unclear."""
        rows, anchors = self._rows(tasks), self._anchors(tasks)
        unconstrained = ResolvedConstraints(self.people.schema, Constraints(changeable="all"))
        limits, batches = [], []
        for row, ladder in zip(rows, ladders):
            region, safe_rows = row.region, anchors[row.task.target].safest
            safe_rows = np.where(region.schema.is_code(safe_rows), np.nan, safe_rows)
            free = unconstrained.region(region.restore(region.start), region.restore(region.home))
            given = self.people.constraints(row.task.person)
            relaxed = obstacles.relaxations(given, region, free, ladder.safest, safe_rows)
            limits.append(list(relaxed))
            batches.append([free.project(safe_rows), *relaxed.values()])
        within = self._evaluate(rows, [ladder.safest[None] for ladder in ladders])
        beyond = self._evaluate(rows, list(map(np.vstack, batches)), heed_limits=False)
        verdicts = []
        for row, names, parts, (reached, _), (scores, _) in zip(
            rows, limits, batches, within, beyond
        ):
            cuts = np.cumsum(list(map(len, parts)))[:-1]
            anywhere, *best = (part.max(initial=-np.inf) for part in np.split(scores, cuts))
            goal, by_limit = self.strategy.passing, dict(zip(names, best))
            codes = row.region.schema.is_code(row.region.home)
            coded = [row.region.schema.names[j] for j in np.flatnonzero(codes)]
            verdicts.append(obstacles.verdict(reached[0], goal, anywhere, by_limit, coded))
        return verdicts

    def _rows(self, tasks: Sequence[Task]) -> list[_Row]:
        spreads = self._spreads([task.target for task in tasks])
        return [_Row(task, self.seed, spread) for task, spread in zip(tasks, spreads)]

    def _spreads(self, targets: Sequence[Target]) -> np.ndarray:
        spreads = {target: self.safety.typical_spread(target) for target in set(targets)}
        return np.array([spreads[target] for target in targets])

    def _anchors(self, tasks: Sequence[Task]) -> dict[Target, Anchors]:
        pool, neighbours = self.models.training_rows, self.models.neighbours
        return {
            target: Anchors(pool, neighbours, *self.safety.of_training_rows(target))
            for target in {task.target for task in tasks}
        }

    def _first_points(self, rows: Sequence[_Row]) -> list[np.ndarray]:
        """Each row's first points: its base, then training rows that meet its target."""
        anchors, safe = self._anchors([row.task for row in rows]), self.strategy.goal + _SAFE_ANCHOR
        proposed = (anchors[row.task.target].propose(row.region, safe, row.cost) for row in rows)
        return [np.vstack([row.region.start, points]) for row, points in zip(rows, proposed)]

    def _problem(
        self, row: _Row, base_score: float, anchors: np.ndarray, anchor_scores: np.ndarray
    ) -> Problem:
        region, schema, limit = row.region, self.people.schema, row.region.change_limit
        lower, upper = region.outer_bounds
        usual = usual_budget(int((lower < upper).sum()))
        return Problem(
            base=region.start.copy(),
            base_score=float(base_score),
            origin=row.cost.origin.copy(),
            lower=lower,
            upper=upper,
            scale=schema.scale.copy(),
            categorical=schema.categorical.copy(),
            choices=dict(region.choices),
            anchors=anchors,
            anchor_scores=anchor_scores,
            goal=self.strategy.goal,
            budget=self.budget or getattr(self.optimizer, "default_budget", usual),
            cost=row.cost,
            project=region.project,
            factual=region.home.copy(),
            max_changed=None if limit is None else limit.n_free,
        )

    def _optimize(self, rows: Sequence[_Row], problems: Sequence[Problem]) -> None:
        def score(running: list[int], batches: list[np.ndarray]) -> list[np.ndarray]:
            answers = self._evaluate([rows[i] for i in running], batches)
            for i, points, (scores, valid) in zip(running, batches, answers):
                rows[i].remember(points[valid], scores[valid])
            return [scores for scores, _ in answers]

        states = [self.optimizer.start(problem, row.rng) for row, problem in zip(rows, problems)]
        run_in_lock_step(states, problems, score)
        for row in rows:
            row.update_front()

    def _evaluate(
        self,
        rows: Sequence[_Row],
        batches: Sequence[np.ndarray],
        heed_limits: bool = True,
        heed_oddness: bool = True,
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each row's batch, the scores and which points are valid and allowed."""
        stacked, cuts = self._stack(rows, batches)
        count = len(stacked.points)
        is_allowed = stacked.people.permit(stacked.points, heed_limits)
        for row, cut in zip(rows, cuts) if heed_limits else ():
            is_allowed[cut] &= row.region.allows(stacked.points[cut])
        allowed = np.flatnonzero(is_allowed)
        scores, valid = np.full(count, -np.inf), np.zeros(count, dtype=bool)
        n_asked = np.zeros(count, dtype=int)
        typical = np.repeat([row.typical_spread for row in rows], list(map(len, batches)))
        scores[allowed], valid[allowed], n_asked[allowed] = self.safety.assess(
            stacked.take(allowed), typical[allowed], self.strategy
        )
        for row, points, cut in zip(rows, batches, cuts):
            asked = cut.start + np.flatnonzero(valid[cut])
            if heed_limits and heed_oddness and len(asked) and row.task.oddness is not None:
                excess = row.task.oddness(stacked.points[asked])
                odd, excess = asked[excess > 0], excess[excess > 0]
                valid[odd] = False
                scores[odd] = (
                    np.minimum(scores[odd], self.strategy.goal - _ODD_CAP) - _ODD_FINE * excess
                )
            row.note(points, scores[cut], n_asked[cut])
        return [(scores[cut], valid[cut]) for cut in cuts]

    def _without_idle_changes(
        self, rows: Sequence[_Row], batches: Sequence[np.ndarray]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each row's points and their scores. Those that need no look stay, and get no scores."""
        done = [(points, np.empty(0)) for points in batches]
        running = {
            i: without_idle_changes(row.region, points)
            for i, (row, points) in enumerate(zip(rows, batches))
            if row.task.oddness is not None and (points != row.region.home).any()
        }
        asked = {i: next(trimming) for i, trimming in running.items()}
        while asked:
            answers = self._evaluate(
                [rows[i] for i in asked], [*asked.values()], heed_oddness=False
            )
            for i, answer in zip(list(asked), answers):
                try:
                    asked[i] = running[i].send(answer)
                except StopIteration as end:
                    done[i] = end.value
                    del asked[i]
        return done

    def _trimmed(self, rows: Sequence[_Row], candidates: Sequence[Scored]) -> list[Scored]:
        """Those that would be rungs, without their idle changes, where advice must be realistic."""
        rungs = [
            scored
            if row.task.oddness is None
            else scored.take(self.strategy.order(scored, row.region.start))
            for row, scored in zip(rows, candidates)
        ]
        trimmed = self._without_idle_changes(rows, [scored.points for scored in rungs])
        for i, (row, (points, scores)) in enumerate(zip(rows, trimmed)):
            if len(scores) and row.task.oddness is not None:
                is_odd = row.task.oddness(self._stack([row], [points])[0].points) > 0
                rungs[i] = row.usable(points, scores, ~is_odd)
        return rungs

    def _candidates(self, rows: Sequence[_Row], anchors: Sequence[Scored]) -> list[Scored]:
        categorical = self.people.schema.categorical
        shortlists, additions = [], []
        for row, of_row in zip(rows, anchors):
            shortlist, points = self.strategy.shortlist(row.front, of_row, categorical, row.rng)
            shortlists.append(shortlist)
            additions.append(row.region.project(points))
        answers = self._evaluate(rows, additions)
        return [
            shortlist.joined(row.usable(points, *answer))
            for row, shortlist, points, answer in zip(rows, shortlists, additions, answers)
        ]

    def _ladders(self, rows: Sequence[_Row], candidates: Sequence[Scored]) -> list[Ladder]:
        """The ladders, from the candidates that the deployed model's `predict` accepts."""
        stacked, cuts = self._stack(rows, [scored.points for scored in candidates])
        accepted = self.models.deployed.accepts(*stacked)
        ladders = []
        for row, scored, cut in zip(rows, candidates, cuts):
            valid = np.flatnonzero(accepted[cut])
            rungs = valid[self.strategy.order(scored.take(valid), row.region.start)]
            effort = row.n_candidates, row.n_predictions + len(scored.scores)
            points = stacked.points[cut][rungs]
            ladders.append(Ladder(points, scored.scores[rungs], *effort, row.safest))
        return ladders

    def _stack(
        self, rows: Sequence[_Row], batches: Sequence[np.ndarray]
    ) -> tuple[Candidates, list[slice]]:
        """All rows' points as the models must see them, and where each row's stand."""
        sizes = [len(batch) for batch in batches]
        points = np.vstack([row.region.completed(batch) for row, batch in zip(rows, batches)])
        people = self.people[np.repeat([row.task.person for row in rows], sizes)]
        targets = Targets.of([row.task.target for row in rows], sizes)
        cuts = [slice(end - size, end) for end, size in zip(accumulate(sizes), sizes)]
        return Candidates(people.derive(points), targets, people), cuts
