"""The cheapest point at which the deployed model is confident enough. No retrained model helps.

This is BetaRCE's own optimizer without BetaRCE, and so the rival that shows what retraining adds.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from ....optimizers import FrontSearch
from ....optimizers.loop import run_in_lock_step
from ....search.anchors import N_NEAREST, N_SAFEST
from ....search.driver import usual_budget
from ..case import Case
from ..encoded_case import Query
from .baseline_case import BaselineCase
from .problems import problem_for

# The optimizer looks at scores within about 1 of its goal. This many logits make that unit, at
# least; for a high margin the unit is this share of it.
_UNIT = 0.3
_SHRINKS = np.linspace(0, 1, 17)[1:-1, None] ** 0.25  # of a move; dense near the whole of it


def nearest(case: Case, knob: None = None) -> pd.DataFrame:
    """The cheapest valid point in the suite's norm."""
    return margin(case, 0.0, norm=case.norm)


def margin(case: Case, log_odds: float, *, norm: int) -> pd.DataFrame:
    encoded = BaselineCase(case)
    searches = [_Search(encoded, query, log_odds, norm) for query in encoded.queries()]

    def score(running: list[int], batches: list[np.ndarray]) -> list[np.ndarray]:
        return [searches[i].score(points) for i, points in zip(running, batches)]

    problems = [search.problem for search in searches]
    run_in_lock_step([FrontSearch().start(p, encoded.rng) for p in problems], problems, score)
    return encoded.answer([s.query for s in searches], [s.trimmed() for s in searches])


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
        self.problem = problem_for(
            query,
            self._cost,
            usual_budget(n_free),
            base_score=scores[0],
            anchors=anchors[order],
            anchor_scores=scores[1:][order],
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
        """The best point as a vector, after giving back what it has beyond the margin."""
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
        odds = encoded.case.shared(
            (_Search, target), lambda: encoded.log_odds(encoded.train, target)
        )
        order = np.argsort(-odds, kind="stable")
        n_safe = max(int((odds > self._margin).sum()), N_SAFEST + N_NEAREST)
        rows = encoded.encoding.points(encoded.train[order[:n_safe]], self.query.region)
        closest = N_SAFEST + np.argsort(self._cost(rows[N_SAFEST:]), kind="stable")[:N_NEAREST]
        return np.vstack([rows[:N_SAFEST], rows[closest]])
