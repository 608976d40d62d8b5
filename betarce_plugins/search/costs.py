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
        person: The person whom the points belong to, as `People` of one point.
        factual: What the distance is measured from. None is the repaired base: to one that broke a
            constraint, a needless change may look free.
    """

    distance: Distance
    region: Region
    person: People
    factual: np.ndarray | None
    fee: float

    @property
    def origin(self) -> np.ndarray:
        """The allowed point that costs least."""
        return self.region.start if self.factual is None else self.region.home

    def __call__(self, points: np.ndarray) -> np.ndarray:
        points, people, region = np.atleast_2d(points), None, self.region
        if self.distance.is_custom:
            people = self.person[np.zeros(len(points), dtype=int)]
        reference = region.restore(region.start) if self.factual is None else self.factual
        distances = self.distance(region.restore(points), reference, people)
        # Going back to the person's own value is no change to pay for.
        changed = (points != self.origin) & (points != region.home)
        fees = self.fee * np.where(region.start == region.home, 1, _SHARE_FOR_THE_BASES_FEATURES)
        return distances + np.einsum("ij,j->i", changed.astype(float), fees)

    def parts(self, point: np.ndarray) -> np.ndarray:
        """What each of a point's changes from home would cost alone, without the fee."""
        home, parts = self.region.home, np.zeros(len(point))
        moved = np.flatnonzero(point != home)
        alone = self.region.restore(np.where(np.arange(len(point)) == moved[:, None], point, home))
        people = self.person[np.zeros(len(moved), dtype=int)]
        parts[moved] = self.distance(alone, self.region.restore(home), people)
        return parts
