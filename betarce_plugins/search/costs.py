"""What the search minimises for a row: the distance, and a fee for each changed feature."""

from __future__ import annotations

import numpy as np

from ..features import Distance, People, Region

# The person changes such a feature anyway, so adjusting it costs only this share of the fee.
_SHARE_FOR_THE_BASES_FEATURES = 0.5


class MoveCost:
    """Maps points of one region to their costs.

    Args:
        person: The person whom the points belong to, as `People` of one point.
        origin: The allowed point that costs least.
        reference: What the distance is measured from.
    """

    def __init__(
        self,
        distance: Distance,
        region: Region,
        person: People,
        origin: np.ndarray,
        reference: np.ndarray,
        fee: float,
    ) -> None:
        self.origin = origin
        self._distance, self._reference = distance, reference
        self._region, self._person = region, person
        self._fees = fee * np.where(region.start == region.home, 1, _SHARE_FOR_THE_BASES_FEATURES)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        points, people = np.atleast_2d(points), None
        if self._distance.is_custom:
            people = self._person[np.zeros(len(points), dtype=int)]
        distances = self._distance(self._region.restore(points), self._reference, people)
        # Going back to the person's own value is no change to pay for.
        changed = (points != self.origin) & (points != self._region.home)
        return distances + np.einsum("ij,j->i", changed.astype(float), self._fees)
