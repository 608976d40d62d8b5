"""Advance the searches of many rows in lock step, with one call to each model in a round."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import NamedTuple, Sequence

import numpy as np

from ..features import Distance, Region, ResolvedConstraints
from ..optimizers.geometry import Front
from ..optimizers.loop import run_in_lock_step
from ..optimizers.protocol import Optimizer, Problem
from ..targets import Target, Targets
from .anchors import Anchors
from .ladder import Ladder, Scored, join
from .models import SearchModels
from .safety import SafetyScore
from .strategies import Strategy

# The default budget of points. Four times as many saved only 3% of the cost.
_BUDGET, _BUDGET_FOR_EACH_FEATURE, _LARGEST_BUDGET = 350, 20, 4000
_SAFE_ANCHOR = 1  # how far above the goal a training row must score to be sure to pass


class Task(NamedTuple):
    region: Region
    target: Target
    origin: np.ndarray  # the allowed point nearest to `reference`
    reference: np.ndarray  # what cost is measured from


class _Row:
    """One row's progress."""

    def __init__(self, task: Task, distance: Distance, seed: int, typical_spread: float) -> None:
        self.typical_spread = typical_spread
        self.task, self.region, self._distance = task, task.region, distance
        # Seeded by its content, a row gets the same advice in any batch.
        self.rng = np.random.default_rng([seed, zlib.crc32(task.region.start.tobytes())])
        self.front = Front(len(task.origin))
        self.n_candidates = self.n_predictions = 0

    def cost(self, points: np.ndarray) -> np.ndarray:
        return self._distance(self.region.restore(np.atleast_2d(points)), self.task.reference)

    def usable(self, points: np.ndarray, scores: np.ndarray, valid: np.ndarray) -> Scored:
        return Scored(points[valid], self.cost(points[valid]), scores[valid])


@dataclass(frozen=True, eq=False)
class Search:
    """Builds ladders. It holds the deployed model and the search models, and no others."""

    models: SearchModels
    safety: SafetyScore
    strategy: Strategy
    optimizer: Optimizer
    distance: Distance
    constraints: ResolvedConstraints
    budget: int | None
    seed: int

    def ladders(self, tasks: Sequence[Task]) -> list[Ladder]:
        targets = {task.target for task in tasks}
        spreads = {target: self.safety.typical_spread(target) for target in targets}
        rows = [_Row(task, self.distance, self.seed, spreads[task.target]) for task in tasks]
        openings = self._openings(rows)
        problems, anchors = [], []
        for row, points, (scores, valid) in zip(rows, openings, self._evaluate(rows, openings)):
            row.front.add(*row.usable(points[:1], scores[:1], valid[:1]))
            order = 1 + np.argsort(-scores[1:], kind="stable")
            anchors.append(row.usable(points[order], scores[order], valid[order]))
            order = order[np.isfinite(scores[order])]
            problems.append(self._problem(row, scores[0], points[order], scores[order]))
        self._optimize(rows, problems)
        candidates = self._valid_for_deployed(rows, self._candidates(rows, anchors))
        return [self._ladder(row, own) for row, own in zip(rows, candidates)]

    def _openings(self, rows: Sequence[_Row]) -> list[np.ndarray]:
        """Each row's first points: its base, then training rows that meet its target."""
        pool, neighbours = self.models.training_rows, self.models.neighbours
        anchors = {
            target: Anchors(pool, neighbours, *self.safety.of_training_rows(target))
            for target in {row.task.target for row in rows}
        }
        safe = self.strategy.goal + _SAFE_ANCHOR
        proposed = (anchors[row.task.target].propose(row.region, safe, row.cost) for row in rows)
        return [np.vstack([row.region.start, own]) for row, own in zip(rows, proposed)]

    def _problem(
        self, row: _Row, base_score: float, anchors: np.ndarray, anchor_scores: np.ndarray
    ) -> Problem:
        region, schema = row.region, self.constraints.schema
        n_free = int((region.lower < region.upper).sum())
        usual = min(_BUDGET + _BUDGET_FOR_EACH_FEATURE * n_free, _LARGEST_BUDGET)
        return Problem(
            base=region.start.copy(),
            base_score=float(base_score),
            origin=row.task.origin.copy(),
            lower=region.lower.copy(),
            upper=region.upper.copy(),
            scale=schema.scale.copy(),
            categorical=schema.categorical.copy(),
            choices=dict(region.choices),
            anchors=anchors,
            anchor_scores=anchor_scores,
            goal=self.strategy.goal,
            budget=self.budget or getattr(self.optimizer, "default_budget", usual),
            cost=row.cost,
            project=region.project,
        )

    def _optimize(self, rows: Sequence[_Row], problems: Sequence[Problem]) -> None:
        def score(running: list[int], batches: list[np.ndarray]) -> list[np.ndarray]:
            answers = self._evaluate([rows[i] for i in running], batches)
            for i, points, answer in zip(running, batches, answers):
                rows[i].front.add(*rows[i].usable(points, *answer))
            return [scores for scores, _ in answers]

        states = [self.optimizer.start(problem, row.rng) for row, problem in zip(rows, problems)]
        run_in_lock_step(states, problems, score)

    def _evaluate(
        self, rows: Sequence[_Row], batches: Sequence[np.ndarray]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each row's batch, the scores and which points are valid and allowed."""
        points, targets, cuts = _stack(rows, batches)
        allowed = np.ones(len(points), dtype=bool)
        if self.constraints.predicate is not None and len(points):
            allowed = self.constraints.permits(self.constraints.schema.present(points))
        scores, valid = np.full(len(points), -np.inf), np.zeros(len(points), dtype=bool)
        n_asked = np.zeros(len(points), dtype=int)
        typical = np.repeat([row.typical_spread for row in rows], list(map(len, batches)))
        scores[allowed], valid[allowed], n_asked[allowed] = self.safety.assess(
            points[allowed], targets[allowed], typical[allowed], self.strategy
        )
        for row, counts in zip(rows, np.split(n_asked, cuts)):
            row.n_candidates += len(counts)
            row.n_predictions += int(counts.sum())
        return list(zip(np.split(scores, cuts), np.split(valid, cuts)))

    def _candidates(self, rows: Sequence[_Row], anchors: Sequence[Scored]) -> list[Scored]:
        categorical = self.constraints.schema.categorical
        shortlists, additions = [], []
        for row, own in zip(rows, anchors):
            shortlist, points = self.strategy.shortlist(row.front, own, categorical, row.rng)
            shortlists.append(shortlist)
            additions.append(row.region.project(points))
        answers = self._evaluate(rows, additions)
        return [
            join(shortlist, row.usable(points, *answer))
            for row, shortlist, points, answer in zip(rows, shortlists, additions, answers)
        ]

    def _valid_for_deployed(
        self, rows: Sequence[_Row], candidates: Sequence[Scored]
    ) -> list[Scored]:
        """Keep what the deployed model's own predict accepts. Its scores may say otherwise."""
        points, targets, cuts = _stack(rows, [own.points for own in candidates])
        verdicts = np.split(self.models.deployed.accepts(points, targets), cuts)
        for row, verdict in zip(rows, verdicts):
            row.n_predictions += len(verdict)
        return [own.take(verdict) for own, verdict in zip(candidates, verdicts)]

    def _ladder(self, row: _Row, candidates: Scored) -> Ladder:
        rungs = candidates.points[self.strategy.order(candidates, row.region.start)]
        return Ladder(row.region.restore(rungs), row.n_candidates, row.n_predictions)


def _stack(
    rows: Sequence[_Row], batches: Sequence[np.ndarray]
) -> tuple[np.ndarray, Targets, np.ndarray]:
    """All rows' points in one matrix, their targets, and where to split the answers."""
    sizes = [len(batch) for batch in batches]
    points = np.vstack([row.region.restore(batch) for row, batch in zip(rows, batches)])
    return points, Targets.of([row.task.target for row in rows], sizes), np.cumsum(sizes)[:-1]
