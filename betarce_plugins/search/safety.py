"""How safe a point looks to the search models."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..scoring import Scorer
from ..targets import HasClass, Targets
from .strategies import Strategy

DEPLOYED, SAMPLED = slice(0, 1), slice(1, None)  # their places in the scorer
_SCREENERS = 8  # these tell a score to about a third of a standard deviation
_HOPELESS = 2  # a point that they put this far below the goal will not reach it
# A point's spread is drawn this far towards the typical one. The search would otherwise hunt for
# points where these few models happen to agree closely.
_SHRINKAGE = 0.3
_SHRINKAGE_OF_VOTES = 0.05  # bare labels: more would make a unanimous vote look unsafe


class Assessment(NamedTuple):
    scores: np.ndarray
    valid: np.ndarray  # by the deployed model's scores; its own predict has the last word
    n_asked: np.ndarray  # how many models each point was put to


class SafetyScore:
    """Scores points by their margins over the search models, in standard deviations.

    This overfits those models far less than a count of their votes.
    """

    def __init__(self, scorer: Scorer, probes: np.ndarray) -> None:
        self._scorer = scorer
        scores = scorer.scores(probes, slice(None))
        # One model's logits can be a hundred times another's, as without regularisation.
        sizes = np.ptp(scores, axis=2).mean(axis=1)
        self._units = np.where(sizes > 0, sizes, 1)[:, None]
        margins = _best_classes(scores[SAMPLED].mean(axis=0)).margins(scores)[SAMPLED]
        self._shrinkage = _SHRINKAGE_OF_VOTES if (np.abs(margins) == 1).all() else _SHRINKAGE
        margins = margins / self._units[SAMPLED]
        # The spread that matters is the one near the decision boundary.
        near = np.argsort(margins.mean(axis=0))[: max(1, len(probes) // 5)]
        self._typical_spread = float(margins[:, near].std(axis=0).mean()) or 1.0

    def __call__(self, points: np.ndarray, targets: Targets, strategy: Strategy) -> Assessment:
        """A point leaves as soon as it is hopeless: after the deployed model, or a few more."""
        deployed = self._margins(points, targets, DEPLOYED)[0]
        valid = deployed >= 0  # a tie is for the model's own predict to settle, later
        # An invalid point ranks below the hopeful ones, and by how near it is to being valid.
        scores = min(strategy.goal, 1) - _HOPELESS + deployed / self._typical_spread
        n_asked = np.ones(len(points), dtype=int)

        alive = np.flatnonzero(valid)
        screening_pays = strategy.screens and len(self._scorer) - 1 > 2 * _SCREENERS
        n_screeners = _SCREENERS if screening_pays else 0
        margins = np.empty((0, len(alive)))
        if n_screeners:
            margins = self._margins(points[alive], targets[alive], slice(1, 1 + n_screeners))
            scores[alive] = strategy.score(margins, self._spread(margins))
            n_asked[alive] += n_screeners
            hopeful = scores[alive] > strategy.goal - _HOPELESS
            alive, margins = alive[hopeful], margins[:, hopeful]
        rest = self._margins(points[alive], targets[alive], slice(1 + n_screeners, None))
        margins = np.vstack([margins, rest])
        scores[alive] = strategy.score(margins, self._spread(margins))
        n_asked[alive] += len(rest)
        return Assessment(scores, valid, n_asked)

    def of_training_rows(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The deployed model's class for each row, and the row's score for that class."""
        scores = self._scorer.scores(points, slice(None))
        margins = (_best_classes(scores[0]).margins(scores) / self._units)[SAMPLED]
        return scores[0].argmax(axis=1), margins.mean(axis=0) / self._spread(margins)

    def _margins(self, points: np.ndarray, targets: Targets, models: slice) -> np.ndarray:
        return targets.margins(self._scorer.scores(points, models)) / self._units[models]

    def _spread(self, margins: np.ndarray) -> np.ndarray:
        variance = margins.var(axis=0)
        return np.sqrt(variance + self._shrinkage * (self._typical_spread**2 - variance))


def _best_classes(scores: np.ndarray) -> Targets:
    classes = [HasClass(None, position) for position in range(scores.shape[1])]
    return Targets(classes, scores.argmax(axis=1))
