"""Where a person really ends up: near the advice, and not exactly on it."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence, Union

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
        is_computed = np.isin(
            np.arange(len(schema.names)), [f.result for f in schema.rules.formulas]
        )
        if tolerance is None:
            widths = np.array([getattr(f, "usual_miss", 0.0) for f in schema.features])
            widths[is_computed] = 0
            return cls(widths, zero_is_exact=bool(widths.any()))
        if not isinstance(tolerance, Mapping):
            widths = tolerance * (schema.high - schema.low)
            widths[schema.categorical | is_computed] = widths[list(schema.grid.listed)] = 0
            return cls(widths)
        widths = np.zeros(len(schema.names))
        for name, width in tolerance.items():
            j = schema.position(name)
            if schema.categorical[j]:
                raise ValueError(
                    f"tolerance names the category {name!r}, but only a number can be missed by a "
                    "small amount. Leave it out of tolerance."
                )
            if is_computed[j] and width:
                raise ValueError(
                    f"tolerance names {name!r}, which follows from other features, and so lands "
                    "where they put it. Give those a tolerance instead."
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
        self.key = offsets.tobytes(), zero_is_exact  # equal for equal landings
        limits = [f.storable if isinstance(f, Number) else (0, np.inf) for f in schema.features]
        self._least, self._greatest = np.array(limits, dtype=float).T
        self._usual_least = np.where(schema.low >= 0, 0, self._least)

    def of(
        self, models: Sequence[int], points: np.ndarray, people: People | None = None
    ) -> np.ndarray:
        """Where a person lands in each model's vote: (models, points, features)."""
        # Most cells repeat the one above them, and so land where that does.
        is_new = np.ones(points.shape[::-1], dtype=bool)
        np.not_equal(points[1:].T, points[:-1].T, out=is_new[:, 1:])
        features, rows = np.nonzero(is_new)
        cells = self._landed(self.offsets[list(models)], points[rows, features], features)
        landed = cells.take((np.cumsum(is_new) - 1).reshape(is_new.shape).T, axis=1)
        has_derived = people is not None and people.have_derived
        if self._schema.rules.formulas or has_derived:
            intended = np.tile(points, (len(models), 1))
            flat = self._with_formulas(landed.reshape(intended.shape), intended)
            if people is not None and has_derived:
                flat = people[np.tile(np.arange(len(points)), len(models))].derive(flat)
                flat = np.where(np.isnan(flat), intended, flat)
            landed = flat.reshape(landed.shape)
        return landed

    def _landed(self, offsets: np.ndarray, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Values of these features, plus each model's offset, rounded."""
        schema, offsets = self._schema, offsets[:, features]
        # A count or an amount does not turn negative, and an integer stays within its dtype.
        least = np.where(values >= 0, self._usual_least[features], self._least[features])
        exact = schema.is_code(values, features) | ((values == 0) & self._zero_is_exact)
        moved = schema.precision.snap_cells(values + offsets, features)
        moved = np.minimum(np.maximum(moved, least), self._greatest[features])
        return np.where(exact | (offsets == 0) | schema.is_code(moved, features), values, moved)

    def _with_formulas(self, landed: np.ndarray, intended: np.ndarray) -> np.ndarray:
        schema = self._schema
        for formula in schema.rules.formulas:
            values, j = schema.result_of(formula, landed), formula.result
            has_moved = (landed[:, formula.terms] != intended[:, formula.terms]).any(axis=1)
            follows = formula.holds(intended) & has_moved & ~np.isnan(values)
            follows &= ~np.isin(intended[:, j], schema.codes[j])
            landed[follows, j] = np.clip(values[follows], self._least[j], self._greatest[j])
        return landed
