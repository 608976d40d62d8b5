"""What the search minimises for a row: the distance, and a fee for each changed feature."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..features import Distance, People, Region

# The person changes such a feature anyway, so adjusting it costs only this share of the fee.
_SHARE_FOR_THE_BASES_FEATURES = 0.5


@dataclass(frozen=True, eq=False)
class MoveCost:
    """Maps points of one region to their costs.

    Attributes:
        origin: The allowed point that costs least.
        reference: What the distance is measured from.
    """

    distance: Distance
    region: Region
    person: People  # of one point
    origin: np.ndarray
    reference: np.ndarray
    fee: float

    def __call__(self, points: np.ndarray) -> np.ndarray:
        points, region = np.atleast_2d(points), self.region
        people = self.person[np.zeros(len(points), dtype=int)]
        distances = self.distance(region.restore(points), self.reference, people)
        if not self.fee:
            return distances
        fees = np.where(region.start == region.home, 1, _SHARE_FOR_THE_BASES_FEATURES) * self.fee
        # Going back to the person's own value is no change to pay for.
        return distances + ((points != self.origin) & (points != region.home)) @ fees
