"""Scalers and encoders as one matrix product.

Once categories are one-hot, the usual preprocessing is affine, so it can be read off from what
the real transformers do to a few points, whichever classes they are.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import sparse

from .._types import ModelInput
from ..features import Schema


def dense(rows: ModelInput) -> np.ndarray:
    """A transformer's output as floats. Categories become codes, as they do inside a booster."""
    if sparse.issparse(rows):
        return rows.toarray().astype(float)
    if isinstance(rows, pd.DataFrame):
        coded = (c.cat.codes if c.dtype.name == "category" else c for _, c in rows.items())
        return np.column_stack([column.to_numpy(dtype=float) for column in coded])
    return np.asarray(rows, dtype=float)


class AffineMap:
    def __init__(self, weights: np.ndarray, offset: np.ndarray) -> None:
        self.weights, self.offset = weights, offset
        # Mostly an output depends on one input, and picking it is far cheaper than a product.
        self._sources = np.abs(weights).argmax(axis=0)
        self._slopes = weights[self._sources, np.arange(weights.shape[1])]
        self._picks = len(weights) > 64 and np.count_nonzero(weights, axis=0).max() <= 1

    def __call__(self, expanded: np.ndarray) -> np.ndarray:
        if self._picks:
            return expanded.take(self._sources, axis=1) * self._slopes + self.offset
        return expanded @ self.weights + self.offset

    def then(self, weights: np.ndarray, offset: np.ndarray) -> AffineMap:
        return AffineMap(self.weights @ weights, self.offset @ weights + offset)


class Expansion:
    """Points with one column for each number, and one for each category but a feature's first."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        widths = np.where(schema.categorical, schema.high, 1).clip(0).astype(int)
        self._feature = np.repeat(np.arange(len(widths)), widths)
        self._is_level = schema.categorical[self._feature]
        self._level = np.concatenate([np.arange(1, width + 1) for width in widths])
        self.width = max(1, len(self._feature))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        if not self._schema.categorical.any():
            return points
        values = points.take(self._feature, axis=1)
        return np.where(self._is_level, values == self._level, values)

    def basis(self) -> np.ndarray:
        """The lowest corner, then one point for each column that differs in that column alone."""
        points = np.tile(self._schema.low, (len(self._feature) + 1, 1))
        far = np.where(self._is_level, self._level, self._schema.high[self._feature])
        points[np.arange(1, len(points)), self._feature] = far
        return points

    def solve(self, outputs: np.ndarray) -> AffineMap:
        """The affine map that sends the expanded basis to `outputs`."""
        inputs = self(self.basis())
        steps = np.diagonal(inputs[1:] - inputs[0])
        weights = (outputs[1:] - outputs[0]) / np.where(steps == 0, 1, steps)[:, None]
        return AffineMap(weights, outputs[0] - inputs[0] @ weights)
