"""Where each number's values lie among the training rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

_N_EVEN, _N_IN_TAILS = 257, 64  # knots: the shares between them are off by under 0.4%
_LEAP = 0.5  # of the population
_USUAL = (1, 99)  # percentiles
FEWEST_ACCEPTED = 20  # fewer rows do not show what is usual among them


class Band(NamedTuple):
    """The least and the greatest value of each feature. A category's are infinite."""

    lower: np.ndarray
    upper: np.ndarray

    def holds(self, j: int, values: np.ndarray) -> np.ndarray:
        return (self.lower[j] <= values) & (values <= self.upper[j])

    @classmethod
    def usual(cls, amounts: np.ndarray) -> Band:
        """What lies outside is extreme among these rows. NaN stands for all that is no amount."""
        columns = (column[~np.isnan(column)] for column in amounts.T)
        ends = [np.percentile(c, _USUAL) if len(c) else (-np.inf, np.inf) for c in columns]
        return cls(*np.array(ends).T)


class Population:
    """Some quantiles of each number, without its special codes and its missing cells.

    Attributes:
        knots: (3, features, knots): values, the share of rows below each, and the share up to and
            including it. NaN for a feature that has no amounts.
        bands: (classes, 2, features): the usual values of the rows that the deployed model gives
            each class. NaN for a class with too few.
    """

    def __init__(self, knots: np.ndarray, bands: np.ndarray) -> None:
        self.knots, self.bands = knots, bands
        self.has_amounts = ~np.isnan(knots[0, :, 0])
        values, below, up_to = np.where(self.has_amounts[:, None], knots, 0.5)
        self._low, self._span = values[:, 0], values[:, -1] - values[:, 0]
        self._span[self._span == 0] = 1
        # All features lie end to end on one axis, so that one call to interp serves them.
        self._starts = 2.0 * np.arange(len(values))
        places = (values - self._low[:, None]) / self._span[:, None] + self._starts[:, None]
        self._places, distinct = np.unique(places, return_index=True)
        self._efforts = logit((below + up_to) / 2).ravel()[distinct] / 4
        self._high = values[:, -1]

    @classmethod
    def learn(cls, amounts: np.ndarray, decisions: np.ndarray, n_classes: int) -> Population:
        """`amounts` are the training rows, with NaN for all that is no amount."""
        bands = np.full((n_classes, 2, amounts.shape[1]), np.nan)
        for position in range(n_classes):
            if (decisions == position).sum() >= FEWEST_ACCEPTED:
                bands[position] = Band.usual(amounts[decisions == position])
        return cls(np.stack([_knots(column) for column in amounts.T], axis=1), bands)

    def usual(self, position: int) -> Band | None:
        """Among the rows of the class at this position, if there were enough."""
        return None if np.isnan(self.bands[position]).any() else Band(*self.bands[position])

    def without_leap(self, point: np.ndarray) -> Band:
        """How far each number can move before it passes over half of the population.

        Those who share its first or its last value are not passed. Between knots, the limits err
        on the near side.
        """
        (values, below, up_to), at = self.knots, point[:, None]
        behind = np.where(values <= at, up_to, 0).max(axis=1, keepdims=True)
        ahead = np.where(values >= at, below, 1).min(axis=1, keepdims=True)
        lower = np.where(up_to >= ahead - _LEAP, values, np.inf).min(axis=1)
        upper = np.where(below <= behind + _LEAP, values, -np.inf).max(axis=1)
        is_known = self.has_amounts & ~np.isnan(point)
        return Band(np.where(is_known, lower, -np.inf), np.where(is_known, upper, np.inf))

    def efforts(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """A quarter of the logit of each value's percentile, for values of these features.

        Near the median, a step of 0.1 passes a tenth of the people. In a tail the same few people
        take ever more effort, and beyond the training rows each further range counts 1.
        """
        low, span = self._low[features], self._span[features]
        inside = np.minimum(np.maximum(values, low), self._high[features])
        places = (inside - low) / span + self._starts[features]
        return np.interp(places, self._places, self._efforts) + (values - inside) / span


def _knots(column: np.ndarray) -> np.ndarray:
    ordered = np.sort(column[~np.isnan(column)])
    count = len(ordered)
    if not count:
        return np.full((3, _N_EVEN + _N_IN_TAILS), np.nan)
    in_tails = expit(np.linspace(-np.log(count), np.log(count), _N_IN_TAILS))
    shares = np.sort(np.concatenate([np.linspace(0, 1, _N_EVEN), in_tails]))
    values = ordered[np.rint(shares * (count - 1)).astype(int)]
    below, up_to = np.searchsorted(ordered, values), np.searchsorted(ordered, values, "right")
    return np.array([values, below / count, up_to / count])
