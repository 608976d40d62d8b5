"""Searches for the cheapest point at which the deployed model is confident enough.

These are BetaRCE's optimizers without retrained models, so they show what retraining adds.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from ....optimizers import FrontSearch, GrowingSpheres, Problem
from ....optimizers.loop import run_in_lock_step
from ....search.anchors import N_NEAREST, N_SAFEST
from ....search.driver import usual_budget
from ..case import Case
from ..encoded_case import Query
from .shared import BaselineCase, for_each_factual

# The optimizer looks at scores within about 1 of its goal, so log-odds are divided by this number,
# or by this share of the margin if that is more.
_UNIT = 0.3
_SHRINKS = np.linspace(0, 1, 17)[1:-1, None] ** 0.25  # of a move; dense near the whole of it


@for_each_factual
def growing_spheres(encoded: BaselineCase, query: Query, above: float | None) -> np.ndarray | None:
    """Laugel et al. (2018): the nearest sampled point whose probability exceeds `above`."""
    vectors_of, accepted = encoded.encoding.vectors, []

    def cost(points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(vectors_of(points) - query.x, axis=1)

    def score(running: list[int], batches: list[np.ndarray]) -> list[np.ndarray]:
        (points,) = batches
        is_accepted = encoded.accepts(vectors_of(points), query, above or 0.5)
        accepted.append(points[is_accepted])
        return [is_accepted.astype(float)]

    problem = _problem(query, cost, GrowingSpheres.default_budget, goal=1.0)
    run_in_lock_step([GrowingSpheres().start(problem, encoded.rng)], [problem], score)
    found = np.vstack(accepted)
    return vectors_of(found[np.argmin(cost(found))]) if len(found) else None


def nearest(case: Case, knob: None = None) -> pd.DataFrame:
    """The cheapest valid point in the suite's norm."""
    return margin(case, 0.0, norm=case.norm)


def margin(case: Case, log_odds: float, *, norm: int) -> pd.DataFrame:
    encoded = BaselineCase(case)
    queries = encoded.queries()
    return encoded.answer(queries, cheapest(encoded, queries, [log_odds] * len(queries), norm))


def cheapest(
    encoded: BaselineCase, queries: Sequence[Query], margins: Iterable[float], norm: int
) -> list[np.ndarray | None]:
    """For each query, the cheapest vector that the search finds beyond its margin."""
    searches = [_Search(encoded, query, m, norm) for query, m in zip(queries, margins)]

    def score(running: list[int], batches: list[np.ndarray]) -> list[np.ndarray]:
        return [searches[i].score(points) for i, points in zip(running, batches)]

    problems = [search.problem for search in searches]
    run_in_lock_step([FrontSearch().start(p, encoded.rng) for p in problems], problems, score)
    return [search.trimmed() for search in searches]


class _Search:
    """One factual's problem, and the cheapest point so far that clears the margin."""

    def __init__(self, encoded: BaselineCase, query: Query, log_odds: float, norm: int) -> None:
        self._encoded, self.query, self._margin = encoded, query, log_odds
        self._distance, self._home = encoded.encoding.distance(norm), query.region.home
        self._best: np.ndarray | None = None
        anchors = self._anchors()
        scores = self.score(np.vstack([self._home, anchors]))
        order = np.argsort(-scores[1:], kind="stable")
        order = order[np.isfinite(scores[1:][order])]
        n_free = int((query.region.lower < query.region.upper).sum())
        problem = _problem(query, self._cost, usual_budget(n_free), goal=0.0)
        self.problem = replace(
            problem, base_score=scores[0], anchors=anchors[order], anchor_scores=scores[1:][order]
        )

    def score(self, points: np.ndarray) -> np.ndarray:
        encoded, vectors = self._encoded, self._encoded.encoding.vectors(points)
        scores = encoded.allowed_log_odds(vectors, self.query) - self._margin
        enough = points[scores > 0]
        if self._best is not None:
            enough = np.vstack([self._best, enough])
        if len(enough):
            self._best = enough[self._cost(enough).argmin()]
        return scores / (_UNIT * max(1.0, self._margin))

    def trimmed(self) -> np.ndarray | None:
        """The best point as a vector, moved back towards the factual until it meets the margin."""
        if self._best is None:
            return None
        region, numbers = self.query.region, ~self._encoded.schema.categorical
        moved = np.flatnonzero(numbers & (self._best != self._home))
        for features in (moved, *moved, moved):
            shorter = np.tile(self._best, (len(_SHRINKS), 1))
            start, move = self._home[features], (self._best - self._home)[features]
            shorter[:, np.atleast_1d(features)] = start + _SHRINKS * move
            self.score(region.project(shorter))
        return self._encoded.encoding.vectors(self._best)

    def _cost(self, points: np.ndarray) -> np.ndarray:
        return self._distance(np.atleast_2d(points), self._home)

    def _anchors(self) -> np.ndarray:
        """The training rows that the model is surest of, and the nearest that clear the margin."""
        encoded, target = self._encoded, self.query.target
        key = "log-odds of the training rows", target
        odds = encoded.case.shared(key, lambda: encoded.log_odds(encoded.train, target))
        order = np.argsort(-odds, kind="stable")
        n_safe = max(int((odds > self._margin).sum()), N_SAFEST + N_NEAREST)
        rows = encoded.encoding.points(encoded.train[order[:n_safe]], self.query.region)
        closest = N_SAFEST + np.argsort(self._cost(rows[N_SAFEST:]), kind="stable")[:N_NEAREST]
        return np.vstack([rows[:N_SAFEST], rows[closest]])


def _problem(query: Query, cost: Callable[..., np.ndarray], budget: int, goal: float) -> Problem:
    """A search that starts from the factual, and has no anchors."""
    region, limit = query.region, query.region.change_limit
    lower, upper = region.outer_bounds
    return Problem(
        base=region.home,
        base_score=0.0,
        origin=region.home,
        lower=lower,
        upper=upper,
        scale=region.schema.scale,
        categorical=region.schema.categorical,
        choices=region.choices,
        anchors=np.empty((0, len(region.home))),
        anchor_scores=np.empty(0),
        goal=goal,
        budget=budget,
        cost=cost,
        project=region.project,
        factual=region.home,
        max_changed=None if limit is None else limit.n_free,
    )
