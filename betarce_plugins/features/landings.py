"""Where a person really ends up: near the advice, and not exactly on it."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Mapping, Union

import numpy as np

from .._types import Name
from .columns import Number
from .people import People
from .schema import Schema

Tolerance = Union[float, Mapping[Name, float], None]


def half_widths(schema: Schema, tolerance: Tolerance) -> np.ndarray:
    """How far to either side of each coordinate a person may land."""
    if tolerance is None or isinstance(tolerance, numbers.Real):
        return np.where(schema.categorical, 0, float(tolerance or 0) * (schema.high - schema.low))
    widths = np.zeros(len(schema.names))
    for name, width in tolerance.items():  # type: ignore[union-attr]
        j = schema.position(name)
        if schema.categorical[j]:
            raise ValueError(f"tolerance names {name!r}, but only a number can be missed a little.")
        widths[j] = width
    return widths


@dataclass(frozen=True, eq=False)
class Landings:
    """One landing point for each of some models, as an offset from whatever it is asked about.

    Attributes:
        offsets: (models, features), in the features' own units.
    """

    schema: Schema
    offsets: np.ndarray

    def of(self, model: int, points: np.ndarray, people: People | None = None) -> np.ndarray:
        """The points as this model sees them: missed, then rounded as their columns are."""
        offset = self.offsets[model]
        moved = self.schema.precision.snap(points + offset)
        # A count or an amount does not turn negative, and an integer stays within its dtype.
        floor = np.where((self.schema.low >= 0) & (points >= 0), 0, -np.inf)
        moved = np.clip(np.maximum(moved, floor), *self._storable())
        landed = np.where(offset == 0, points, moved)
        if people is None or not people.have_derived:
            return landed
        derived = people.derive(landed)
        return np.where(np.isnan(derived), points, derived)

    def _storable(self) -> np.ndarray:
        anything = (-np.inf, np.inf)
        features = self.schema.features
        return np.array([f.storable if isinstance(f, Number) else anything for f in features]).T
