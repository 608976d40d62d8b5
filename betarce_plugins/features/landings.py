"""Where a person really ends up: near the advice, and not exactly on it."""

from __future__ import annotations

import numbers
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


class Landings:
    """One landing point for each of some models, as an offset from whatever it is asked about.

    Attributes:
        offsets: (models, features), in the features' own units.
    """

    def __init__(self, schema: Schema, offsets: np.ndarray) -> None:
        self._schema, self.offsets = schema, offsets
        limits = [f.storable if isinstance(f, Number) else (0, np.inf) for f in schema.features]
        self._least, self._greatest = np.array(limits, dtype=float).T
        self._usual_least = np.where(schema.low >= 0, 0, self._least)

    def of(self, model: int, points: np.ndarray, people: People | None = None) -> np.ndarray:
        """The points as this model sees them: missed, then rounded as their columns are."""
        offset = self.offsets[model]
        moved = self._schema.precision.snap(points + offset)
        # A count or an amount does not turn negative, and an integer stays within its dtype.
        least = np.where(points >= 0, self._usual_least, self._least)
        landed = np.where(offset == 0, points, np.minimum(np.maximum(moved, least), self._greatest))
        if people is None or not people.have_derived:
            return landed
        derived = people.derive(landed)
        return np.where(np.isnan(derived), points, derived)
