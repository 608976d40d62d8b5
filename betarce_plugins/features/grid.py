"""The values that a number may be given. Rounding to them comes before any scoring or vote."""

from __future__ import annotations

from decimal import Decimal
from typing import Callable, Mapping, Sequence

import numpy as np

from .columns import Feature, Number

# A column of unrounded floats still gets advice that can be read: it is rounded to four digits of
# its usual deviation, which is far finer than any retraining moves a boundary.
_READABLE_DIGITS = 4
_FINEST_STEP = 1e-15  # below it, a step no longer fits a float beside a value near 1


class Grid:
    """A step for each feature, or none. A point on it survives decoding bit for bit.

    Attributes:
        listed: For some features, the only values that they take, in place of their step.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        steps: Sequence[float | None],
        listed: Mapping[int, np.ndarray] | None = None,
    ) -> None:
        self._features, self.steps, self.listed = features, list(steps), listed or {}
        self._is_unrounded = np.array([step is None for step in steps], dtype=bool)
        self._unrounded = np.flatnonzero(self._is_unrounded)
        # As a ratio of whole numbers, so that 3 steps of 0.1 are 0.3 and not 0.30000000000000004.
        ratios = [Decimal(repr(float(step or 1))).as_integer_ratio() for step in steps]
        self._numerators, self._denominators = np.array(ratios, dtype=float).T
        self._per_unit = self._denominators / self._numerators
        self._narrow = [
            (j, f.float_type)
            for j, f in enumerate(features)
            if isinstance(f, Number) and f.float_type != np.float64
        ]

    @classmethod
    def of_columns(cls, features: Sequence[Feature]) -> Grid:
        """The grid at the precision of the training data."""
        return cls(features, [f.precision if isinstance(f, Number) else 1 for f in features])

    @property
    def rounds(self) -> bool:
        """Whether it leaves out any float64."""
        return bool(self._narrow) or len(self._unrounded) < len(self.steps)

    def readable(self) -> Grid:
        """The grid of advice: a number keeps to its few values, or else has a readable step."""
        numbers = {j: f for j, f in enumerate(self._features) if isinstance(f, Number)}
        steps = [step or _readable_step(numbers[j]) for j, step in enumerate(self.steps)]
        listed = {j: np.array(f.values) for j, f in numbers.items() if f.values}
        return Grid(self._features, steps, listed)

    def with_steps(self, steps: Mapping[int, float | None]) -> Grid:
        if not steps:
            return self
        listed = {j: values for j, values in self.listed.items() if j not in steps}
        merged = [steps.get(j, step) for j, step in enumerate(self.steps)]
        return Grid(self._features, merged, listed)

    def snap(
        self, points: np.ndarray, rounding: Callable[[np.ndarray], np.ndarray] = np.rint
    ) -> np.ndarray:
        snapped = rounding(points * self._per_unit)
        snapped *= self._numerators
        snapped /= self._denominators
        snapped += 0.0  # turns -0.0 into 0.0
        if len(self._unrounded):
            snapped[..., self._unrounded] = points[..., self._unrounded]
        for j, float_type in self._narrow:
            snapped[..., j] = snapped[..., j].astype(float_type)
        for j, values in self.listed.items():
            positions = np.arange(len(values))
            nearest = rounding(np.interp(points[..., j], values, positions))
            snapped[..., j] = np.interp(nearest, positions, values)  # which keeps a NaN
        return snapped

    def snap_cells(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Like `snap`, for values of these features along the last axis, and without `listed`."""
        snapped = np.rint(values * self._per_unit[features])
        snapped *= self._numerators[features]
        snapped /= self._denominators[features]
        snapped += 0.0
        if len(self._unrounded):
            snapped = np.where(self._is_unrounded[features], values, snapped)
        for j, float_type in self._narrow:
            snapped[..., features == j] = snapped[..., features == j].astype(float_type)
        return snapped

    def snap_inside(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tightest bounds on the grid that lie within the given ones."""
        least, most = self._at_least(lower), 0.0 - self._at_least(-upper)
        for j, values in self.listed.items():
            least[j] = values[values >= lower[j]].min(initial=np.inf)
            most[j] = values[values <= upper[j]].max(initial=-np.inf)
        return least, most

    def _at_least(self, bounds: np.ndarray) -> np.ndarray:
        nearest = self.snap(bounds)
        # Rounding up would not do: a bound a hair above a step can scale to that very step.
        following = self.snap(bounds, lambda steps: np.rint(steps) + 1)
        inner = np.where(nearest >= bounds, nearest, following)
        for j, float_type in self._narrow:
            if inner[j] < bounds[j]:  # the dtype is coarser than the step
                inner[j] = np.nextafter(float_type.type(inner[j]), float_type.type(np.inf))
        return inner


def _readable_step(feature: Number) -> float | None:
    step = float(f"1e{int(np.floor(np.log10(feature.deviation))) + 1 - _READABLE_DIGITS}")
    return step if step >= _FINEST_STEP else None
