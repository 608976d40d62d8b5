"""What the search aims at, and which candidates it hands over, for each kind of test."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from .._compat import Protocol
from ..optimizers.geometry import Scored
from .ladder import infill, rung_order, upper_front

# The search picks the points that the search models happen to like, so their scores are too high by
# about this many standard deviations. That is most so for the cheapest rung, which it pushed most.
_OPTIMISM_AT_GOAL, _OPTIMISM_AT_FLOOR = 0.15, 0.3
_PAPER_SHORTLIST = 6  # spares, since a fast scorer's count can differ from the real votes
_TIE_BREAK = 1e-7  # a margin of exactly 0 is no vote in favour; scores are rounded more finely


class Strategy(Protocol):
    """Prepares candidates for a test that needs `votes_needed` of `n_voters` votes."""

    passing: float  # the score at which a point is likely to pass
    goal: float  # what the search aims at: that, times the `caution`
    screens: bool  # whether a few of the search models may rule a point out for all

    def __init__(self, delta: float, votes_needed: int, n_voters: int, caution: float) -> None: ...

    def score(self, margins: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """Each point's score, from its margins, (models, points), and their spread."""

    def shortlist(
        self, front: Scored, anchors: Scored, categorical: np.ndarray, rng: np.random.Generator
    ) -> tuple[Scored, np.ndarray]:
        """Candidates among the scored points, and further points to score as candidates."""

    def order(self, candidates: Scored, base: np.ndarray) -> np.ndarray:
        """The positions of the candidates to test, in the order of testing."""


class HoldoutStrategy:
    """A ladder from very safe down to the base, for models that the search cannot see."""

    screens = True

    def __init__(self, delta: float, votes_needed: int, n_voters: int, caution: float) -> None:
        # A point at `passing` passes about half the time. One below the floor is probably less
        # robust than delta.
        self.passing = float(ndtri((votes_needed - 0.5) / n_voters)) + _OPTIMISM_AT_GOAL
        floor = float(ndtri(delta)) + _OPTIMISM_AT_FLOOR
        self.goal, self._floor = (max(level, caution * level) for level in (self.passing, floor))

    def score(self, margins: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return margins.mean(axis=0) / spread

    def shortlist(
        self, front: Scored, anchors: Scored, categorical: np.ndarray, rng: np.random.Generator
    ) -> tuple[Scored, np.ndarray]:
        upper = upper_front(front, anchors, self._floor)
        return front.take(slice(1)).joined(upper), infill(upper, categorical, rng)

    def order(self, candidates: Scored, base: np.ndarray) -> np.ndarray:
        return rung_order(candidates, base, self.goal, self._floor)


class PaperStrategy:
    """The cheapest points that enough search models accept, since those models also vote."""

    goal = passing = 2.0  # any number would do; at this one, scores read like the holdout's
    screens = False

    def __init__(self, delta: float, votes_needed: int, n_voters: int, caution: float) -> None:
        self._votes_needed = votes_needed

    def score(self, margins: np.ndarray, spread: np.ndarray) -> np.ndarray:
        deciding = np.sort(margins, axis=0)[-self._votes_needed]
        return self.goal + deciding / spread - _TIE_BREAK

    def shortlist(
        self, front: Scored, anchors: Scored, categorical: np.ndarray, rng: np.random.Generator
    ) -> tuple[Scored, np.ndarray]:
        first = max(front.reaching(self.goal - 1e-6), 0)  # ties are for the votes to settle
        found = front.take(slice(first, first + _PAPER_SHORTLIST))
        # Training rows follow, in case the optimizer found nothing.
        fallback = anchors.take(np.argsort(anchors.costs, kind="stable"))
        return found.joined(fallback), np.empty((0, len(categorical)))

    def order(self, candidates: Scored, base: np.ndarray) -> np.ndarray:
        return np.arange(len(candidates.costs))
