"""What every training row obeys. Features are named by their positions, and values are points'."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np


class Order(NamedTuple):
    """One number never exceeds another."""

    small: int
    large: int


class Case(NamedTuple):
    """Where an implication's source is `when`, its target is `then`."""

    when: float
    then: float
    otherwise: float  # a usual value of the source where the target is something else


class Implication(NamedTuple):
    """Some values of one feature each force a value of another."""

    source: int
    target: int
    cases: Sequence[Case]


class Formula(NamedTuple):
    """A number that follows from others.

    A sum is `constant + Σ weight * term`, and any other is `constant * Π term ** weight`.
    """

    result: int
    is_sum: bool
    terms: Sequence[int]
    weights: Sequence[float]
    constant: float
    slack: float  # how far the result may be off, since its column is rounded

    def of(self, points: np.ndarray) -> np.ndarray:
        """The result, not yet rounded. It is not finite where a divisor is 0."""
        total = np.full(len(points), self.constant)
        with np.errstate(all="ignore"):
            for j, weight in zip(self.terms, self.weights):
                if self.is_sum:
                    total += weight * points[:, j]
                else:
                    total = total * points[:, j] if weight > 0 else total / points[:, j]
        return total

    def holds(self, points: np.ndarray) -> np.ndarray:
        given = points[:, self.result]
        size = np.abs(points[:, self.terms]) @ np.abs(self.weights) if self.is_sum else abs(given)
        return np.abs(self.of(points) - given) <= self.slack + _FLOAT32_ERROR * size


_FLOAT32_ERROR = 1e-6  # DiCE keeps a table in 32 bits


class Rules(NamedTuple):
    orders: Sequence[Order] = ()
    implications: Sequence[Implication] = ()
    formulas: Sequence[Formula] = ()  # each after those that give its terms
