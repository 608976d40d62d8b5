"""Where a person really ends up: near the advice, and not exactly on it."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Union

import numpy as np

from .._types import Name
from .columns import Number
from .people import People
from .schema import Schema

Tolerance = Union[float, Mapping[Name, float], None]


class Misses(NamedTuple):
    """How far from the advice a person may land.

    Attributes:
        widths: To either side of each coordinate.
        zero_is_exact: Whether a value of 0, as of no arrears, is always met exactly.
    """

    widths: np.ndarray
    zero_is_exact: bool = False

    @classmethod
    def of(cls, schema: Schema, tolerance: Tolerance) -> Misses:
        if tolerance is None:
            widths = np.array([getattr(f, "usual_miss", 0.0) for f in schema.features])
            return cls(widths, zero_is_exact=bool(widths.any()))
        if not isinstance(tolerance, Mapping):
            return cls(np.where(schema.categorical, 0, tolerance * (schema.high - schema.low)))
        widths = np.zeros(len(schema.names))
        for name, width in tolerance.items():
            j = schema.position(name)
            if schema.categorical[j]:
                raise ValueError(
                    f"tolerance names the category {name!r}, but only a number can be missed by a "
                    "small amount. Leave it out of tolerance."
                )
            widths[j] = width
        return cls(widths)

    def around(self, point: np.ndarray) -> np.ndarray:
        """The widths that hold at this point."""
        return np.where(self.zero_is_exact & (point == 0), 0, self.widths)


class Landings:
    """One landing point for each of some models, as an offset from whatever it is asked about.

    Attributes:
        offsets: (models, features), in the features' units.
    """

    def __init__(self, schema: Schema, offsets: np.ndarray, zero_is_exact: bool) -> None:
        self._schema, self.offsets, self._zero_is_exact = schema, offsets, zero_is_exact
        limits = [f.storable if isinstance(f, Number) else (0, np.inf) for f in schema.features]
        self._least, self._greatest = np.array(limits, dtype=float).T
        self._usual_least = np.where(schema.low >= 0, 0, self._least)

    def of(self, model: int, points: np.ndarray, people: People | None = None) -> np.ndarray:
        """Where a person lands in this model's vote: the points plus its offset, rounded."""
        offset = self.offsets[model]
        moved = self._schema.precision.snap(points + offset)
        # A count or an amount does not turn negative, and an integer stays within its dtype.
        least = np.where(points >= 0, self._usual_least, self._least)
        exact = (offset == 0) | (points == 0) if self._zero_is_exact else offset == 0
        landed = np.where(exact, points, np.minimum(np.maximum(moved, least), self._greatest))
        if people is None or not people.have_derived:
            return landed
        derived = people.derive(landed)
        return np.where(np.isnan(derived), points, derived)
