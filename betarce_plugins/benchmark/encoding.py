"""The min-max scaled, one-hot space in which models are trained and baselines search."""

from __future__ import annotations

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from ..features import Region, Schema


class Encoding:
    """Points to vectors and back: the numbers first, then a block for each category."""

    def __init__(self, schema: Schema, X: pd.DataFrame) -> None:
        self.schema = schema
        self.numbers = np.flatnonzero(~schema.categorical)
        self.blocks: dict[int, slice] = {}
        self.width = len(self.numbers)
        for j in np.flatnonzero(schema.categorical):
            self.blocks[int(j)] = slice(self.width, self.width + int(schema.high[j]) + 1)
            self.width = self.blocks[int(j)].stop
        levels = [list(schema.levelled[j].levels) for j in self.blocks]
        steps = [
            ("numbers", MinMaxScaler(), [schema.names[j] for j in self.numbers]),
            (
                "categories",
                OneHotEncoder(categories=levels),
                [schema.names[j] for j in self.blocks],
            ),
        ]
        self.transformer = ColumnTransformer(steps, sparse_threshold=0).fit(X)

    def vectors(self, points: np.ndarray) -> np.ndarray:
        scaled = ((points - self.schema.low) / self.schema.scale)[..., self.numbers]
        hot = [points[..., [j]] == np.arange(b.stop - b.start) for j, b in self.blocks.items()]
        return np.concatenate([scaled, *hot], axis=-1)

    def points(self, vectors: np.ndarray, region: Region) -> np.ndarray:
        """The nearest points that the row's constraints and the columns' precision allow."""
        schema, j = self.schema, self.numbers
        points = np.empty((*vectors.shape[:-1], len(schema.names)))
        points[..., j] = vectors[..., : len(j)] * schema.scale[j] + schema.low[j]
        for feature, block in self.blocks.items():
            codes = region.choices[feature]
            points[..., feature] = codes[vectors[..., block][..., codes].argmax(axis=-1)]
        # The round trip must not turn an untouched cell into a changed one.
        untouched = np.abs(points - region.home) < 1e-9 * schema.scale
        return region.project(np.where(untouched, region.home, points))

    def box(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """Bounds on vectors, for methods that relax the categories."""
        lower, upper = self.vectors(region.lower), self.vectors(region.upper)
        for feature, block in self.blocks.items():
            upper[block] = np.isin(np.arange(block.stop - block.start), region.choices[feature])
            lower[block] = upper[block] * (len(region.choices[feature]) == 1)
        return lower, upper
