"""Advance the searches of many rows in lock step."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from typing import Sequence, cast

import numpy as np

from ..optimizers.geometry import Scored
from ..optimizers.loop import run_in_lock_step
from ..optimizers.protocol import Optimizer, Problem
from ..targets import Target
from .anchors import Anchors
from .evaluation import Answers, Evaluator, Heed, Task
from .idle import without_idle_changes
from .ladder import Ladder
from .obstacles import Inquiry, Obstacle
from .realism import Oddness
from .safety import SearchModels
from .strategies import Strategy

# The default budget of points. Half as many again save about 1% of the cost.
_BUDGET, _BUDGET_FOR_EACH_FEATURE, _LARGEST_BUDGET = 800, 30, 6000
_CELLS_KEPT_WAITING = 50_000  # one large update of the front is quicker than many small ones
_SAFE_ANCHOR = 1  # how far above the goal a training row must score to be sure to pass


def usual_budget(n_free_features: int) -> int:
    return min(_BUDGET + _BUDGET_FOR_EACH_FEATURE * n_free_features, _LARGEST_BUDGET)


class _Row:
    """One row's progress."""

    def __init__(self, task: Task, seed: int) -> None:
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
    evaluator: Evaluator
    optimizer: Optimizer
    budget: int | None
    seed: int

    @property
    def strategy(self) -> Strategy:
        return self.evaluator.strategy

    def ladders(self, tasks: Sequence[Task]) -> list[Ladder]:
        tasks = list(tasks)
        bases = [task.region.start[None] for task in tasks]
        for i, (base, _) in self._without_idle_changes(tasks, bases).items():
            tasks[i] = tasks[i].within(replace(tasks[i].region, start=base[0]))
        rows = [_Row(task, self.seed) for task in tasks]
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

    def obstacles(
        self, tasks: Sequence[Task], ladders: Sequence[Ladder], people: np.ndarray
    ) -> list[list[Obstacle]]:
        """For rows without advice, and their people's points: what is in the way of each."""
        evaluator, anchors, passing = self.evaluator, self._anchors(tasks), self.strategy.passing
        inquiries = [
            Inquiry(
                evaluator.people.constraints(task.person),
                task.region,
                person,
                ladder.safest,
                passing,
                task.oddness,
            )
            for task, ladder, person in zip(tasks, ladders, people)
        ]
        askers = {i: inquiry.limits_to_move() for i, inquiry in enumerate(inquiries)}
        found = evaluator.answer(tasks, askers, Heed.ODDNESS)
        askers = {
            i: inquiry.other_causes(anchors[tasks[i].target].safest(tasks[i].region))
            for i, inquiry in enumerate(inquiries)
            if not found[i]
        }
        found.update(evaluator.answer(tasks, askers, Heed.NONE))
        return [found[i] for i in range(len(tasks))]

    def _anchors(self, tasks: Sequence[Task]) -> dict[Target, Anchors]:
        pool, neighbours = self.models.training_rows, self.models.neighbours
        return {
            target: Anchors(pool, neighbours, *self.evaluator.safety.of_training_rows(target))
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
        region, schema, limit = row.region, row.region.schema, row.region.change_limit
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

    def _evaluate(self, rows: Sequence[_Row], batches: Sequence[np.ndarray]) -> list[Answers]:
        answers = self.evaluator([row.task for row in rows], batches)
        for row, points, (scores, _, n_asked) in zip(rows, batches, answers):
            row.note(points, scores, n_asked)
        return [(scores, valid) for scores, valid, _ in answers]

    def _without_idle_changes(
        self, tasks: Sequence[Task], batches: Sequence[np.ndarray], are_ladders: bool = False
    ) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """The points and their scores, for the tasks that must be realistic and have a change."""
        askers = {
            i: without_idle_changes(task.region, points, are_ladders)
            for i, (task, points) in enumerate(zip(tasks, batches))
            if task.oddness is not None and (points != task.region.home).any()
        }
        return self.evaluator.answer(tasks, askers, Heed.RULES)

    def _trimmed(self, rows: Sequence[_Row], candidates: Sequence[Scored]) -> list[Scored]:
        """Where advice must be realistic, those that would be rungs, without their idle changes."""
        tasks, kept = [row.task for row in rows], list(candidates)
        rungs = [
            scored.points[self.strategy.order(scored, task.region.start) if task.oddness else []]
            for task, scored in zip(tasks, candidates)
        ]
        for i, (points, scores) in self._without_idle_changes(
            tasks, rungs, are_ladders=True
        ).items():
            completed = self.evaluator.stack([tasks[i]], [points])[0].points
            kept[i] = rows[i].usable(
                points, scores, cast(Oddness, tasks[i].oddness)(completed) == 0
            )
        return kept

    def _candidates(self, rows: Sequence[_Row], anchors: Sequence[Scored]) -> list[Scored]:
        categorical = self.evaluator.people.schema.categorical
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
        stacked, cuts = self.evaluator.stack(
            [row.task for row in rows], [scored.points for scored in candidates]
        )
        accepted = self.models.deployed.accepts(*stacked)
        ladders = []
        for row, scored, cut in zip(rows, candidates, cuts):
            valid = np.flatnonzero(accepted[cut])
            rungs = valid[self.strategy.order(scored.take(valid), row.region.start)]
            effort = row.n_candidates, row.n_predictions + len(scored.scores)
            points = stacked.points[cut][rungs]
            ladders.append(Ladder(points, scored.scores[rungs], *effort, row.safest))
        return ladders
