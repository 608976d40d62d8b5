"""Training rows as safe places for the search to head for."""

from __future__ import annotations

from typing import Callable

import numpy as np
from scipy.spatial.distance import cdist

from ..features import Region, Schema
from ..targets import HasClass, Target
from .safety import SafetyScore

_POOL_SIZE = 2000  # bounds the time of `fit`, and the training rows that a saved file holds
_FEWEST_OF_A_CLASS = 50  # with many classes, each still needs a choice of anchors
_N_NEIGHBOURS = 15  # few enough to be local, and enough to break ties
# A row's anchors cost about 2% of its budget: some that are sure to pass, and more that are near.
_N_SAFEST, _N_NEAREST = 6, 10
_N_SHORTLISTED = 256  # bounds how many rows are projected and costed to find the nearest


def sample_pool(points: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A bounded sample of the training rows in which a rare class is not lost."""
    groups = [np.flatnonzero(classes == label) for label in np.unique(classes)]
    size = max(_FEWEST_OF_A_CLASS, _POOL_SIZE // len(groups))
    chosen = [rng.permutation(group)[:size] for group in groups]
    return points[np.sort(np.concatenate(chosen))]


def _neighbours(points: np.ndarray, schema: Schema) -> np.ndarray:
    scaled = np.nan_to_num((points - schema.low) / np.maximum(schema.high - schema.low, 1e-300))
    count = min(_N_NEIGHBOURS, len(points))
    return np.argpartition(cdist(scaled, scaled, "cityblock"), count - 1, axis=1)[:, :count]


class AnchorPool:
    """Training rows by the deployed model's class, safest first."""

    def __init__(self, points: np.ndarray, score: SafetyScore, schema: Schema) -> None:
        classes, scores = score.of_training_rows(points)
        nearby = _neighbours(points, schema)
        self._points: dict[int, np.ndarray] = {}
        self._scores: dict[int, np.ndarray] = {}
        for label in np.unique(classes):
            own = classes == label
            # Labels and small forests tie on every unanimous row. One among safe rows is safest.
            surroundings = np.where(own, scores, -scores)[nearby[own]].mean(axis=1)
            order = np.lexsort((-surroundings, -scores[own]))
            self._points[label], self._scores[label] = points[own][order], scores[own][order]

    def propose(
        self, region: Region, target: Target, safe: float, cost: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """The safest rows and the nearest safe ones, projected into the region.

        Projecting, unlike filtering, leaves anchors even under tight constraints.
        """
        assert isinstance(target, HasClass)
        if target.position not in self._points:
            return np.empty((0, len(region.start)))
        n_safe = max(
            int((self._scores[target.position] >= safe).sum()), 2 * (_N_SAFEST + _N_NEAREST)
        )
        rows = self._points[target.position][:n_safe]
        spaced = rows[_N_SAFEST :: 1 + n_safe // _N_SHORTLISTED]
        rows = region.project(np.vstack([rows[:_N_SAFEST], spaced]))
        nearest = _N_SAFEST + np.argsort(cost(rows[_N_SAFEST:]), kind="stable")[:_N_NEAREST]
        return np.vstack([rows[:_N_SAFEST], rows[nearest]])
