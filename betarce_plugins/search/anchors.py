"""Rows like the training rows, as safe places for the search to head for."""

from __future__ import annotations

from typing import Callable

import numpy as np
from scipy.spatial.distance import cdist

from ..features import Region, Schema
from .realism import Places

_POOL_SIZE = 2000  # bounds the time of `fit`, and the size of a saved file
_N_DONORS = 4  # rows that a made-up row mixes: enough to hide each person, and still alike
_FEWEST_OF_A_GROUP = 50  # with many classes, each still needs a choice of anchors
_BANDS = 10  # of a regressor's range, so that a target at either end has its anchors
_N_NEIGHBOURS = 15  # few enough to be local, and enough to break ties
# A row's anchors cost about 2% of its budget: some that are sure to pass, and more that are near.
N_SAFEST, N_NEAREST = 6, 10
_N_SHORTLISTED = 256  # bounds how many rows are projected and costed to find the nearest


def sample_pool(
    points: np.ndarray,
    decisions: np.ndarray,
    has_classes: bool,
    schema: Schema,
    rng: np.random.Generator,
) -> np.ndarray:
    """A bounded sample of rows like these, in which a rare class or value is not lost.

    A saved fit holds it, so each row is made up from several that get the same decision.
    """
    if not has_classes:
        decisions = np.digitize(decisions, np.histogram_bin_edges(decisions, _BANDS)[1:-1])
    groups = [np.flatnonzero(decisions == value) for value in np.unique(decisions)]
    size = max(_FEWEST_OF_A_GROUP, _POOL_SIZE // len(groups))
    return np.vstack([_mixed(points[rng.permutation(rows)[:size]], schema, rng) for rows in groups])


def _mixed(points: np.ndarray, schema: Schema, rng: np.random.Generator) -> np.ndarray:
    """For each row, a made-up one that takes each cell from one of its nearest neighbours."""
    places = Places.of(schema, points)  # by effort, or a long tail would hardly count
    count = min(_N_DONORS, len(points))
    donors = np.argpartition(places.gaps(places), count - 1, axis=1)[:, :count]
    turns = rng.random(points.shape).argsort(axis=1) % donors.shape[1]
    return np.take_along_axis(points, np.take_along_axis(donors, turns, axis=1), axis=0)


def nearest_neighbours(points: np.ndarray, schema: Schema) -> np.ndarray:
    scaled = np.nan_to_num((points - schema.low) / np.maximum(schema.high - schema.low, 1e-300))
    count = min(_N_NEIGHBOURS, len(points))
    return np.argpartition(cdist(scaled, scaled, "cityblock"), count - 1, axis=1)[:, :count]


class Anchors:
    """The training rows that meet one target, safest first."""

    def __init__(
        self, rows: np.ndarray, neighbours: np.ndarray, scores: np.ndarray, valid: np.ndarray
    ) -> None:
        # Labels and small forests give all unanimous rows one score, so neighbours break the tie.
        surroundings = scores[neighbours[valid]].mean(axis=1)
        order = np.lexsort((-surroundings, -scores[valid]))
        self._points, self._scores = rows[valid][order], scores[valid][order]

    def safest(self, region: Region) -> np.ndarray:
        return _without_codes(region, self._points[:N_SAFEST])

    def propose(
        self, region: Region, safe: float, cost: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """The safest rows and the nearest safe ones, projected into the region.

        Projecting, unlike filtering, leaves anchors even under tight constraints.
        """
        if not len(self._points):
            return self._points
        n_safe = max(int((self._scores >= safe).sum()), 2 * (N_SAFEST + N_NEAREST))
        rows = self._points[:n_safe]
        spaced = rows[N_SAFEST :: 1 + n_safe // _N_SHORTLISTED]
        rows = region.project(_without_codes(region, np.vstack([rows[:N_SAFEST], spaced])))
        nearest = N_SAFEST + np.argsort(cost(rows[N_SAFEST:]), kind="stable")[:N_NEAREST]
        return np.vstack([rows[:N_SAFEST], rows[nearest]])


def _without_codes(region: Region, rows: np.ndarray) -> np.ndarray:
    """A projection then leaves those cells as the base has them."""
    return np.where(region.schema.is_code(rows), np.nan, rows)
