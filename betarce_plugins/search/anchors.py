"""Training rows as safe places for the search to head for."""

from __future__ import annotations

from typing import Callable

import numpy as np
from scipy.spatial.distance import cdist

from ..features import Region, Schema
from .scores import SafetyScore

_POOL_SIZE = 2000
_N_SAFEST, _N_NEAREST, _N_SHORTLISTED = 6, 10, 256


def sample_pool(points: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A bounded sample of the training rows in which a rare class is not lost."""
    groups = [np.flatnonzero(classes == label) for label in np.unique(classes)]
    chosen = [rng.permutation(group)[: max(50, _POOL_SIZE // len(groups))] for group in groups]
    return points[np.sort(np.concatenate(chosen))]


class AnchorPool:
    """Training rows by the deployed model's class, safest first."""

    def __init__(self, points: np.ndarray, score: SafetyScore, schema: Schema) -> None:
        classes, scores = score.of_training_rows(points)
        scaled = np.nan_to_num((points - schema.low) / schema.scale)
        self._points: dict[int, np.ndarray] = {}
        self._scores: dict[int, np.ndarray] = {}
        for label in np.unique(classes):
            own = classes == label
            # Models that give only labels tie on all unanimous rows; the deepest is the safest.
            doubtful = ~own | (scores < scores[own].max())
            depth = cdist(scaled[own], scaled[doubtful]).min(axis=1, initial=np.inf)
            order = np.lexsort((-depth, -scores[own]))
            self._points[label], self._scores[label] = points[own][order], scores[own][order]

    def propose(
        self, region: Region, target: int, safe: float, cost: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """The safest rows and the nearest safe ones, projected into the region.

        Projecting, unlike filtering, leaves anchors even under tight constraints.
        """
        if target not in self._points:
            return np.empty((0, len(region.start)))
        n_safe = max(int((self._scores[target] >= safe).sum()), 2 * (_N_SAFEST + _N_NEAREST))
        rows = self._points[target][:n_safe]
        spaced = rows[_N_SAFEST :: 1 + n_safe // _N_SHORTLISTED]
        rows = region.project(np.vstack([rows[:_N_SAFEST], spaced]))
        nearest = _N_SAFEST + np.argsort(cost(rows[_N_SAFEST:]), kind="stable")[:_N_NEAREST]
        return np.vstack([rows[:_N_SAFEST], rows[nearest]])
