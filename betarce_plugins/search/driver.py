"""Advance the searches of many rows in lock step, with one call to each model in a round."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..features import Distance, Region, Rules
from ..models.ensemble import Jury
from ..optimizers.geometry import Front
from ..optimizers.loop import run_in_lock_step
from ..optimizers.protocol import Optimizer, Problem
from .anchors import AnchorPool
from .ladder import Ladder, Scored, backbone, holdout_order, infill, join
from .scores import Aim, SafetyScore

_PAPER_SHORTLIST = 6


class Task(NamedTuple):
    region: Region
    target: int
    origin: np.ndarray  # the allowed point nearest to `reference`
    reference: np.ndarray  # what cost is measured from


class _Row:
    """One row's progress."""

    def __init__(self, task: Task, distance: Distance, seed: int) -> None:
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

    score: SafetyScore
    anchors: AnchorPool
    deployed: Jury
    optimizer: Optimizer
    distance: Distance
    rules: Rules
    aim: Aim
    budget: int | None
    seed: int

    def ladders(self, tasks: Sequence[Task]) -> list[Ladder]:
        rows = [_Row(task, self.distance, self.seed) for task in tasks]
        openings = [np.vstack([row.region.start, self._propose_anchors(row)]) for row in rows]
        problems, anchors = [], []
        for row, points, (scores, valid) in zip(rows, openings, self._evaluate(rows, openings)):
            row.front.add(*row.usable(points[:1], scores[:1], valid[:1]))
            order = 1 + np.argsort(-scores[1:], kind="stable")
            anchors.append(row.usable(points[order], scores[order], valid[order]))
            order = order[np.isfinite(scores[order])]
            problems.append(self._problem(row, scores[0], points[order], scores[order]))
        self._optimize(rows, problems)
        if self.aim.votes is None:
            return self._holdout_ladders(rows, anchors)
        return self._paper_shortlists(rows, anchors)

    def _propose_anchors(self, row: _Row) -> np.ndarray:
        return self.anchors.propose(row.region, row.task.target, self.aim.goal + 1, row.cost)

    def _problem(
        self, row: _Row, base_score: float, anchors: np.ndarray, anchor_scores: np.ndarray
    ) -> Problem:
        region, schema = row.region, self.rules.schema
        n_free = int((region.lower < region.upper).sum())
        usual = min(350 + 20 * n_free, 4000)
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
            goal=self.aim.goal,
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
        if self.rules.predicate is not None and len(points):
            allowed = self.rules.permits(self.rules.schema.present(points))
        scores, valid = np.full(len(points), -np.inf), np.zeros(len(points), dtype=bool)
        asked = np.zeros(len(points), dtype=int)
        scores[allowed], valid[allowed], asked[allowed] = self.score(
            points[allowed], targets[allowed], self.aim
        )
        for row, counts in zip(rows, np.split(asked, cuts)):
            row.n_candidates += len(counts)
            row.n_predictions += int(counts.sum())
        return list(zip(np.split(scores, cuts), np.split(valid, cuts)))

    def _holdout_ladders(self, rows: Sequence[_Row], anchors: Sequence[Scored]) -> list[Ladder]:
        spines = [backbone(row.front, own, self.aim) for row, own in zip(rows, anchors)]
        fillers = [
            row.region.project(infill(spine, self.rules.schema.categorical, row.rng))
            for row, spine in zip(rows, spines)
        ]
        pools = []
        for row, spine, points, answer in zip(rows, spines, fillers, self._evaluate(rows, fillers)):
            cheapest = Scored(row.front.points[:1], row.front.costs[:1], row.front.scores[:1])
            pools.append(join(cheapest, spine, row.usable(points, *answer)))
        return [
            self._ladder(row, pool.points[holdout_order(pool, row.region.start, self.aim)])
            for row, pool in zip(rows, self._confirmed(rows, pools))
        ]

    def _paper_shortlists(self, rows: Sequence[_Row], anchors: Sequence[Scored]) -> list[Ladder]:
        """The cheapest accepted points, then training rows in case the optimizer found none."""
        pools = []
        for row, own in zip(rows, anchors):
            front = Scored(row.front.points, row.front.costs, row.front.scores)
            first = row.front.reaching(self.aim.goal - 1e-6)
            found = front.take(np.arange(max(first, 0), len(front.costs))[:_PAPER_SHORTLIST])
            pools.append(join(found, own.take(np.argsort(own.costs, kind="stable"))))
        return [
            self._ladder(row, pool.points) for row, pool in zip(rows, self._confirmed(rows, pools))
        ]

    def _confirmed(self, rows: Sequence[_Row], pools: Sequence[Scored]) -> list[Scored]:
        """Keep what the deployed model's own predict accepts."""
        points, targets, cuts = _stack(rows, [pool.points for pool in pools])
        verdicts = np.split(self.deployed.decisions(points)[0] == targets, cuts)
        for row, verdict in zip(rows, verdicts):
            row.n_predictions += len(verdict)
        return [pool.take(verdict) for pool, verdict in zip(pools, verdicts)]

    @staticmethod
    def _ladder(row: _Row, points: np.ndarray) -> Ladder:
        return Ladder(row.region.restore(points), row.n_candidates, row.n_predictions)


def _stack(rows: Sequence[_Row], batches: Sequence[np.ndarray]) -> tuple[Any, Any, Any]:
    sizes = [len(batch) for batch in batches]
    points = np.vstack([row.region.restore(batch) for row, batch in zip(rows, batches)])
    return points, np.repeat([row.task.target for row in rows], sizes), np.cumsum(sizes)[:-1]
