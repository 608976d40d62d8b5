"""What a move costs."""

from __future__ import annotations

from typing import Callable, Mapping

import numpy as np

from .._support import check_choice
from .._types import Column, Name, Table
from .columns import Number
from .people import People
from .schema import Schema

NAMED_DISTANCES = ("l1", "l2", "mad", "effort")
DistanceFunction = Callable[[Table, Table], Column]


def changed(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which cells differ. A cell that is missing on both sides does not."""
    return (points != others) & ~(np.isnan(points) & np.isnan(others))


class Distance:
    """A distance between points: a name, or a user's function of two tables of paired rows."""

    def __init__(
        self,
        schema: Schema,
        kind: str | DistanceFunction = "l1",
        weights: Mapping[Name, float] | None = None,
    ) -> None:
        if not callable(kind):
            check_choice("distance", kind, NAMED_DISTANCES)
        if kind == "effort" and schema.population is None:
            raise ValueError(
                'distance="effort" needs the spread of the training rows, which a fit that was '
                "saved before 0.3.0 does not hold. Fit again, or choose another distance."
            )
        self._schema = schema
        self._kind, self.is_custom = kind, callable(kind)
        self._unit = schema.scale
        if kind == "mad":
            self._unit = np.array(
                [f.deviation if isinstance(f, Number) else 1.0 for f in schema.features]
            )
        self._population = schema.population if kind == "effort" else None
        self._ceiling = np.where(schema.categorical, 1.0, np.inf)
        self._weights = np.ones(len(schema.names))
        for name, weight in (weights or {}).items():
            if name not in schema.carried:  # which never moves, so costs nothing at any weight
                self._weights[schema.position(name)] = weight

    @property
    def typical_range(self) -> float:
        """What crossing a number's whole range costs, for a typical one and without weights."""
        costs = (self._schema.scale / self._unit)[~self._schema.categorical]
        return float(np.median(costs)) if len(costs) else 1.0

    def __call__(
        self, points: np.ndarray, others: np.ndarray, people: People | None = None
    ) -> np.ndarray:
        """From each of `points` to its pair in `others`, or to the single point `others`."""
        if callable(self._kind):
            carried = None if people is None else people.carried
            return self._ask_user(self._kind, points, others, carried)
        steps = points - others
        np.abs(steps, out=steps)
        steps /= self._unit
        np.minimum(steps, self._ceiling, out=steps)
        if self._population is not None:
            cells = np.nonzero((steps > 0) & self._population.has_amounts)
            ends = [np.broadcast_to(side, steps.shape)[cells] for side in (points, others)]
            ours, theirs = self._population.efforts(np.array(ends), cells[-1])
            steps[cells] = np.abs(ours - theirs)
        total = self._total(steps)
        if np.isnan(total).any():
            return self._total(np.where(np.isnan(steps), changed(points, others), steps))
        return total

    def _total(self, steps: np.ndarray) -> np.ndarray:
        # einsum adds up short rows several times faster than sum, and alike in any batch.
        if self._kind == "l2":
            return np.sqrt(np.einsum("...j,j->...", steps**2, self._weights**2))
        return np.einsum("...j,j->...", steps, self._weights)

    def _ask_user(
        self, function: DistanceFunction, points: np.ndarray, others: np.ndarray, carried: Table
    ) -> np.ndarray:
        if not len(points):
            return np.zeros(0)
        pairs = points, np.broadcast_to(others, points.shape)
        tables = (self._schema.present(side, carried) for side in pairs)
        costs = np.asarray(function(*tables), dtype=float)
        if costs.shape != (len(points),) or not (np.isfinite(costs) & (costs >= 0)).all():
            raise ValueError(
                "distance(rows, others) must return one finite, non-negative number for each "
                f"pair of rows; for {len(points)} pairs it returned {costs!r}."
            )
        return costs
