"""How safe a point looks to the search models."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ..certification import BetaTest
from ..models.ensemble import Scorer

_DEPLOYED, _SAMPLED = slice(0, 1), slice(1, None)
_SCREENERS = 8
# The search would otherwise hunt for points where these few models happen to agree closely.
_SHRINKAGE = 0.3
_SHRINKAGE_OF_VOTES = 0.05  # bare labels: more would make a unanimous vote look unsafe


@dataclass(frozen=True)
class Aim:
    """The scores that matter for a test."""

    goal: float  # a point with this score passes about half the time
    floor: float  # below this, a point is probably less robust than delta
    votes: int | None = None  # the paper's test: this many search models must agree

    @classmethod
    def for_holdout(cls, test: BetaTest) -> Aim:
        # The additions allow for the search's optimism about the points that it picked.
        goal = float(ndtri((test.votes_needed - 0.5) / test.n_models)) + 0.15
        return cls(goal, floor=float(ndtri(test.delta)) + 0.3)

    @classmethod
    def for_paper(cls, test: BetaTest) -> Aim:
        return cls(goal=2.0, floor=2.0, votes=test.votes_needed)


class SafetyScore:
    """The mean margin of the target class over the search models, in standard deviations.

    This overfits those models far less than a count of their votes. The scorer's first model is
    the deployed one.
    """

    def __init__(self, scorer: Scorer, probes: np.ndarray) -> None:
        self._scorer = scorer
        self.n_models = len(scorer.classifiers) - 1
        logits = scorer.logits(probes, slice(None))
        # One model's logits can be a hundred times another's, as without regularisation.
        sizes = np.ptp(logits, axis=2).mean(axis=1)
        self._units = np.where(sizes > 0, sizes, 1)[:, None]
        margins = _margins(logits, logits[_SAMPLED].mean(axis=0).argmax(axis=1))[_SAMPLED]
        self._shrinkage = _SHRINKAGE_OF_VOTES if (np.abs(margins) == 1).all() else _SHRINKAGE
        margins = margins / self._units[_SAMPLED]
        # The spread that matters is the one near the decision boundary.
        near = np.argsort(margins.mean(axis=0))[: max(1, len(probes) // 5)]
        self._typical_spread = float(margins[:, near].std(axis=0).mean()) or 1.0

    def __call__(
        self, points: np.ndarray, targets: np.ndarray, aim: Aim
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Scores, validity for the deployed model, and how many models each point was put to.

        A point leaves as soon as it is hopeless: after the deployed model, or after a few more.
        """
        deployed = self._margins(points, targets, _DEPLOYED)[0]
        valid = deployed >= 0  # a tie is for the model's own predict to settle, later
        scores = min(aim.goal, 1) - 2 + deployed / self._typical_spread
        asked = np.ones(len(points), dtype=int)

        alive = np.flatnonzero(valid)
        n_screeners = _SCREENERS if aim.votes is None and self.n_models > 2 * _SCREENERS else 0
        margins = np.empty((0, len(alive)))
        if n_screeners:
            first = slice(1, 1 + n_screeners)
            margins = self._margins(points[alive], targets[alive], first)
            scores[alive] = self._standardised(margins)
            asked[alive] += n_screeners
            hopeful = scores[alive] > aim.goal - 2
            alive, margins = alive[hopeful], margins[:, hopeful]
        rest = self._margins(points[alive], targets[alive], slice(1 + n_screeners, None))
        margins = np.vstack([margins, rest])
        asked[alive] += len(rest)
        if aim.votes is None:
            scores[alive] = self._standardised(margins)
        else:
            deciding = np.sort(margins, axis=0)[-aim.votes]
            scores[alive] = aim.goal + deciding / self._spread(margins) - 1e-9
        return scores, valid, asked

    def _margins(self, points: np.ndarray, targets: np.ndarray, models: slice) -> np.ndarray:
        return _margins(self._scorer.logits(points, models), targets) / self._units[models]

    def _spread(self, margins: np.ndarray) -> np.ndarray:
        variance = margins.var(axis=0)
        return np.sqrt(variance + self._shrinkage * (self._typical_spread**2 - variance))

    def _standardised(self, margins: np.ndarray) -> np.ndarray:
        return margins.mean(axis=0) / self._spread(margins)

    def of_training_rows(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The deployed model's class for each row, and the row's score for that class."""
        logits = self._scorer.logits(points, slice(None))
        classes = logits[0].argmax(axis=1)
        return classes, self._standardised((_margins(logits, classes) / self._units)[_SAMPLED])


def _margins(logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The lead of each point's target over the best other class: (models, points)."""
    if logits.shape[2] == 2:
        return (logits[..., 1] - logits[..., 0]) * (2 * targets - 1)
    is_target = targets[:, None] == np.arange(logits.shape[2])
    return (logits * is_target).sum(axis=2) - np.where(is_target, -np.inf, logits).max(axis=2)
