"""The min-max scaled, one-hot space in which models are trained and baselines search."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..._types import Name, Table
from ...features import Distance, Region, Schema

ROUND_TRIP_ERROR = 1e-6  # of a range: the error that a conversion to float32 and back may leave


class Encoding:
    """Rows or points to vectors and back: the numbers first, then a block for each category."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.numbers = np.flatnonzero(~schema.categorical)
        self.blocks: dict[int, slice] = {}
        self.width = len(self.numbers)
        for j in np.flatnonzero(schema.categorical):
            self.blocks[int(j)] = slice(self.width, self.width + int(schema.high[j]) + 1)
            self.width = self.blocks[int(j)].stop

    def encode(self, rows: Table) -> np.ndarray:
        """Rows as vectors. Nothing is rounded, so a method may try values between whole numbers."""
        schema, frame = self.schema, self.schema.align(rows)
        if not self.blocks:
            return self.vectors(frame.to_numpy(dtype=float))
        points = np.empty(frame.shape)
        points[:, self.numbers] = frame.iloc[:, self.numbers].to_numpy(dtype=float)
        for j in self.blocks:
            points[:, j] = schema.features[j].read(frame).points
            if np.isnan(points[:, j]).any():
                unknown = frame.iloc[np.isnan(points[:, j]).argmax(), j]
                raise ValueError(f"No training row has {unknown!r} in {schema.names[j]!r}.")
        return self.vectors(points)

    def decode(self, vectors: np.ndarray) -> pd.DataFrame:
        """Vectors as rows, each with the category whose coordinate is largest."""
        schema, points = self.schema, self._unscaled(vectors)
        for j, block in self.blocks.items():
            points[:, j] = vectors[:, block].argmax(axis=1)
        return schema.decode(schema.precision.snap(points))

    def vectors(self, points: np.ndarray) -> np.ndarray:
        scaled = ((points - self.schema.low) / self.schema.scale)[..., self.numbers]
        hot = [points[..., [j]] == np.arange(b.stop - b.start) for j, b in self.blocks.items()]
        return np.concatenate([scaled, *hot], axis=-1)

    def points(self, vectors: np.ndarray, region: Region) -> np.ndarray:
        """The nearest points that the row's constraints and the columns' precision allow."""
        points = self._unscaled(vectors)
        for feature, block in self.blocks.items():
            codes = region.choices[feature]
            points[..., feature] = codes[vectors[..., block][..., codes].argmax(axis=-1)]
        # The round trip must not turn an untouched cell into a changed one.
        untouched = np.abs(points - region.home) < 1e-9 * self.schema.scale
        return region.project(np.where(untouched, region.home, points))

    def outwards(self, vector: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Half a step further from `start`, so that projection rounds each number away from it."""
        steps = np.array([step or 0 for step in self.schema.precision.steps]) / self.schema.scale
        halves = np.zeros_like(vector)
        halves[: len(self.numbers)] = steps[self.numbers] / 2
        is_moved = np.abs(vector - start) > ROUND_TRIP_ERROR
        return vector + np.sign(vector - start) * is_moved * halves

    def box(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """Bounds on vectors, for methods that relax the categories."""
        lower, upper = self.vectors(region.lower), self.vectors(region.upper)
        for feature, block in self.blocks.items():
            upper[block] = np.isin(np.arange(block.stop - block.start), region.choices[feature])
            lower[block] = upper[block] * (len(region.choices[feature]) == 1)
        return lower, upper

    def category_weights(self, norm: int) -> dict[Name, float]:
        """What a changed category costs among vectors, where it moves two coordinates by 1."""
        return {self.schema.names[j]: 2 ** (1 / norm) for j in self.blocks}

    def distance(self, norm: int) -> Distance:
        """Between points, the norm of the difference between their vectors."""
        return Distance(self.schema, f"l{norm}", self.category_weights(norm))

    def _unscaled(self, vectors: np.ndarray) -> np.ndarray:
        """Points whose categories are still to be filled in."""
        schema, j = self.schema, self.numbers
        points = np.empty((*vectors.shape[:-1], len(schema.names)))
        points[..., j] = vectors[..., : len(j)] * schema.scale[j] + schema.low[j]
        return points
