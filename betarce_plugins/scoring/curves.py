"""A function that treats each feature on its own, read off from what it does to many points.

It may be some steps of a pipeline, such as binning or splines, or all of an additive model.
"""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..features import Schema
from ..features.columns import Number
from ..models.fast_paths import Unsuitable
from ..models.inputs import blocks

Function = Callable[[np.ndarray], np.ndarray]  # from points to some columns

_N_SWAPS = 48  # pairs of points: almost any interaction shows on so many
_N_KNOTS = 48  # at first, both evenly and by quantile; a bin or a bend between them is found later
_BEYOND = np.array([0.1, 1, 10])  # ranges past each end, where a person's own value may lie
# Each round cuts the stretches that are not straight into parts, which places a jump to a
# millionth of the range.
_N_ROUNDS, _MOST_PARTS, _POINTS_A_ROUND = 4, 16, 4000
_STRAIGHT = 1e-3  # of an output's spread. Retrained models differ by a hundred times that.
_MOST_CELLS = 20_000_000  # a wider table would take more memory than the models


class Curves:
    """Each output is a sum of curves, which each read one feature and are straight between knots.

    Args:
        points: Usual ones, with no missing cell. The curves are traced through the first.

    Attributes:
        takes_missing: For each feature, whether the function accepts a missing value.
        gives_missing: Whether it then passes one on.
    """

    def __init__(self, function: Function, schema: Schema, points: np.ndarray) -> None:
        self._function, self._centre, self._schema = function, points[0], schema
        outputs = _check_additive(function, points)
        self._offset, self._slack = outputs[0], _STRAIGHT * outputs.std(axis=0) + 1e-12
        try:
            features, values, moves = self._refined(*self._first_knots(points, _BEYOND))
        except ValueError:  # as from an encoder that takes a number for a category
            features, values, moves = self._refined(*self._first_knots(points, np.zeros(1)))
        self.takes_missing, when_missing = self._without_each_feature()
        self.gives_missing = bool(np.isnan(when_missing).any())

        # All curves lie end to end on one axis, so that a single interpolation reads them all.
        starts = np.searchsorted(features, np.arange(len(self._centre) + 1))
        self._low = values[starts[:-1]]
        self._span = np.maximum(values[starts[1:] - 1] - self._low, 1e-300)
        reads = np.logical_or.reduceat(np.abs(moves) > 1e-6 * self._slack, starts[:-1])
        reads |= when_missing != 0
        reads[0] |= ~reads.any(axis=0)  # a constant output
        output_of, self._features = np.nonzero(reads.T)
        self._first_curves = np.searchsorted(output_of, np.arange(len(self._offset)))
        self._shifts = 4.0 * np.arange(len(output_of))[:, None]
        places, knots, heights = (values - self._low[features]) / self._span[features], [], []
        for shift, j, output in zip(self._shifts, self._features, output_of):
            own = slice(starts[j], starts[j + 1])
            knots.append(shift + np.append(-1, places[own]))  # a missing value stands at -1
            heights.append(np.append(when_missing[j, output], moves[own, output]))
        self._knots, self._heights = np.concatenate(knots), np.concatenate(heights)
        del self._function  # which may hold a copy of the model

    def __call__(self, points: np.ndarray) -> np.ndarray:
        places = np.minimum(np.maximum((points - self._low) / self._span, 0), 1)
        places[np.isnan(places)] = -1
        heights = np.interp(places.T[self._features] + self._shifts, self._knots, self._heights)
        return np.add.reduceat(heights, self._first_curves).T + self._offset

    def _first_knots(
        self, points: np.ndarray, reach: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        schema, shares = self._schema, np.linspace(0, 1, _N_KNOTS)
        low, high, span = schema.low, schema.high, schema.high - schema.low
        inside = [low + shares[:, None] * span, np.quantile(points, shares, axis=0)]
        # A positive number stays so, since a logarithm may follow.
        least = np.where(low > 0, low / (1 + 10 * reach[:, None]), np.where(low < 0, -np.inf, 0))
        beyond = [np.maximum(low - reach[:, None] * span, least), high + reach[:, None] * span]
        knots = schema.precision.snap(np.vstack([*inside, *beyond]))
        each = []
        for j, feature in enumerate(schema.features):
            if isinstance(feature, Number):
                values = knots[:, j].clip(*feature.storable)
                values = values[values > 0] if low[j] > 0 else values  # after the rounding too
                each.append(np.unique([*values, *feature.codes]))
            else:
                each.append(np.arange(high[j] + 1))
        features = np.repeat(np.arange(len(each)), list(map(len, each)))
        if len(features) * len(self._offset) > _MOST_CELLS:
            raise Unsuitable("the preprocessing gives too many columns to tabulate")
        values = np.concatenate(each)
        return features, values, self._moves(features, values)

    def _refined(
        self, features: np.ndarray, values: np.ndarray, moves: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """More knots where the curves are not straight. They are sorted by feature and value."""
        is_open = ~self._schema.categorical[features]  # of the stretch that follows each knot
        for _ in range(_N_ROUNDS):
            rises = (np.abs(np.diff(moves, axis=0)) > self._slack).any(axis=1)
            left = np.flatnonzero(is_open[:-1] & rises & (np.diff(features) == 0))
            n_parts = np.clip(_POINTS_A_ROUND // (len(left) + 1), 3, _MOST_PARTS)
            left, shares = left.repeat(n_parts - 1), np.tile(np.arange(1, n_parts), len(left))
            ends = values[left], values[left + 1]
            new = ends[0] + shares / n_parts * (ends[1] - ends[0])
            new = self._schema.precision.snap_cells(new, features[left])
            is_new = (ends[0] < new) & (new < ends[1]) & (new != np.roll(new, 1))
            if not is_new.any():
                break
            left, new, low, high = left[is_new], new[is_new], ends[0][is_new], ends[1][is_new]
            found = self._moves(features[left], new)
            shares = ((new - low) / (high - low))[:, None]
            straight = moves[left] + shares * (moves[left + 1] - moves[left])
            is_open = np.zeros(len(values), dtype=bool)
            is_open[left[(np.abs(found - straight) > self._slack).any(axis=1)]] = True
            kept = is_open[left]
            places, parts = left[kept] + 1, (features[left][kept], new[kept], found[kept], True)
            features, values, moves, is_open = (
                np.insert(old, places, added, axis=0)
                for old, added in zip((features, values, moves, is_open), parts)
            )
        return features, values, moves

    def _moves(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """What setting each feature to each value alone does to the outputs."""
        found = []
        for block in blocks(len(values), max(len(self._centre), len(self._offset))):
            points = np.tile(self._centre, (len(values[block]), 1))
            points[np.arange(len(points)), features[block]] = values[block]
            found.append(self._function(points) - self._offset)
        return np.vstack(found)

    def _without_each_feature(self) -> tuple[np.ndarray, np.ndarray]:
        categorical = self._schema.categorical
        for allowed in (np.ones_like(categorical), ~categorical):
            try:
                values = np.where(allowed, np.nan, self._centre)
                return allowed, self._moves(np.arange(len(values)), values)
            except (TypeError, ValueError):  # as from an encoder that never saw a missing value
                continue
        return np.zeros_like(categorical), np.zeros((len(categorical), len(self._offset)))


def _check_additive(function: Function, points: np.ndarray) -> np.ndarray:
    """If two points swap some features, the sum of their outputs must stay. Gives some outputs."""
    rng = np.random.default_rng(0)
    ones, others = points[np.arange(2 * _N_SWAPS) % len(points)].reshape(2, _N_SWAPS, -1)
    swaps = rng.random(ones.shape) < 0.5
    crossed = np.where(swaps, others, ones), np.where(swaps, ones, others)
    outputs = function(np.vstack([ones, others, *crossed]))
    a, b, c, d = np.split(outputs, 4)
    if not (np.abs(a + b - c - d) <= 10 * _STRAIGHT * outputs.std(axis=0) + 1e-9).all():
        raise Unsuitable("its features interact")
    return outputs
