"""What is usual among the rows that meet a target."""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np
from scipy.spatial.distance import cdist

from ..features import Band, Population, Schema
from ..features.distances import changed
from ..features.population import FEWEST_ACCEPTED

_N_NEIGHBOURS = 5
_ODD = 95  # percentile
_N_MEASURED = 400  # accepted rows that give that percentile, to within a point or so
# Made-up rows tell a distance to within a few percent, and a search ends at the limit. Without this
# margin, twice as many rows of benchmarks/sense.py are odd among the real ones.
_OF_THE_PERSONS = 0.97
_N_NEAR = 48  # of a person: most candidates differ from them little, and have their neighbours


class Places(NamedTuple):
    """Rows as efforts and levels. A number that is no amount stands at the median."""

    efforts: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, schema: Schema, points: np.ndarray) -> Places:
        population = cast(Population, schema.population)  # only an old saved fit lacks one
        numbers = np.flatnonzero(population.has_amounts)
        efforts = population.efforts(schema.amounts(points)[:, numbers], numbers)
        levels = points[:, schema.categorical]
        return cls(np.where(np.isnan(efforts), 0, efforts), np.where(np.isnan(levels), -1, levels))

    def take(self, rows: np.ndarray | slice) -> Places:
        return Places(self.efforts[rows], self.levels[rows])

    def gaps(self, others: Places) -> np.ndarray:
        """The effort from each row to each of the others."""
        gaps, n_categories = np.zeros((len(self.levels), len(others.levels))), self.levels.shape[1]
        if self.efforts.shape[1]:
            gaps += cdist(self.efforts, others.efforts, "cityblock")
        if n_categories:
            gaps += n_categories * cdist(self.levels, others.levels, "hamming")
        return gaps


class Accepted:
    """The made-up training rows that meet one target.

    Args:
        meets: Which rows of the pool do.
        recorded: The usual values of the real rows that do, if the fit has them.

    Attributes:
        usual: The values that are not extreme among them.
        limit: How far from its nearest accepted rows a row may be before it is odd.
    """

    def __init__(
        self, schema: Schema, pool: np.ndarray, meets: np.ndarray, recorded: Band | None
    ) -> None:
        rows = pool[meets] if meets.sum() >= FEWEST_ACCEPTED else pool
        self.schema, self.places = schema, Places.of(schema, rows)
        self.usual = recorded or Band.usual(schema.amounts(rows))
        gaps = self.places.take(slice(None, None, 1 + len(rows) // _N_MEASURED)).gaps(self.places)
        others = np.sort(gaps, axis=1)[:, 1 : 1 + _N_NEIGHBOURS]  # the first is the row itself
        self.limit = float(np.percentile(others.mean(axis=1), _ODD)) if others.size else np.inf


class Oddness:
    """How much further from the accepted rows a point lies than is usual, and than its person."""

    def __init__(self, accepted: Accepted, person: np.ndarray) -> None:
        self._accepted, self._person = accepted, person
        gaps = Places.of(accepted.schema, person[None]).gaps(accepted.places)
        self._near = accepted.places.take(np.argsort(gaps[0], kind="stable")[:_N_NEAR])
        self._limit = max(accepted.limit, _OF_THE_PERSONS * _to_nearest(gaps)[0])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        accepted = self._accepted
        # Only the user's limit lets a number become extreme, so that is not held against it.
        usual = np.where(points == self._person, points, np.clip(points, *accepted.usual))
        places = Places.of(accepted.schema, usual)
        gaps = _to_nearest(places.gaps(self._near))
        gaps[~changed(points, self._person).any(axis=1)] = 0
        unsure = gaps > self._limit
        if unsure.any():
            gaps[unsure] = _to_nearest(places.take(unsure).gaps(accepted.places))
        return np.maximum(gaps - self._limit, 0)


def _to_nearest(gaps: np.ndarray) -> np.ndarray:
    count = min(_N_NEIGHBOURS, gaps.shape[1])
    return np.sort(np.partition(gaps, count - 1, axis=1)[:, :count], axis=1).mean(axis=1)
