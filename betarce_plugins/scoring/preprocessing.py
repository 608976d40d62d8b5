"""Scalers and encoders as one matrix.

Once categories are one-hot, the usual preprocessing is affine, so it can be read off from what
the real transformers do to a few points, whichever classes they are.
"""

from __future__ import annotations

import zlib
from typing import Sequence, Union

import numpy as np
import pandas as pd
from scipy import sparse

from .._types import Model, ModelInput
from ..features import Schema, as_frame, has_names
from ..features.tables import densified
from ..models.calling import safe_copy
from ..models.inputs import InputFormat, blocks

Matrix = Union[np.ndarray, sparse.csr_matrix]
# Beyond this many columns, a matrix that is mostly zeros multiplies faster as a sparse one.
_WIDEST_DENSE = 128


class Expansion:
    """Points with a slot for each number and for each level of a category."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self.categorical = schema, schema.categorical
        widths = np.where(schema.categorical, schema.high + 1, 1).clip(1).astype(int)
        self.first_slots = np.cumsum(widths) - widths
        self.features = np.repeat(np.arange(len(widths)), widths)  # of each slot
        self.width = len(self.features)

    def __call__(self, points: np.ndarray) -> Matrix:
        categorical = self._schema.categorical
        if not categorical.any():
            return points
        slots = self.first_slots + np.where(categorical, points, 0).astype(int)
        values = np.where(categorical, 1.0, points)
        if self.width > _WIDEST_DENSE:
            row_starts = np.arange(len(points) + 1) * len(categorical)
            parts = values.ravel(), slots.ravel(), row_starts
            return sparse.csr_matrix(parts, shape=(len(points), self.width))
        expanded = np.zeros((len(points), self.width))
        expanded[np.arange(len(points))[:, None], slots] = values
        return expanded

    def basis(self) -> np.ndarray:
        """For each slot, a point that differs from the lowest corner in that feature alone."""
        schema, slots = self._schema, np.arange(self.width)
        levels = slots - self.first_slots[self.features]
        points = np.tile(schema.low, (self.width, 1))
        far = np.where(schema.categorical[self.features], levels, schema.high[self.features])
        points[slots, self.features] = far
        return points


class Preprocessing:
    """What one model's transformers give its estimator: `expanded @ weights + offset`.

    Attributes:
        weights: Sparse, (slots, the estimator's columns).
        corner: The estimator's columns at the lowest value of every feature.
        is_sparse: Whether the estimator gets a sparse matrix.
    """

    def __init__(self, steps: Sequence[Model], inputs: InputFormat, expansion: Expansion) -> None:
        self._steps, self._inputs, self.expansion = steps, inputs, expansion
        self.schema = schema = inputs.schema
        corner = self.estimator_input(schema.low[None])
        self.is_sparse, self.corner = sparse.issparse(corner), as_numbers(corner)[0]
        # A sparse output stays small, however many columns it has.
        basis, width = expansion.basis(), len(schema.low if self.is_sparse else self.corner)
        moves = sparse.vstack([self._moves(basis[b]) for b in blocks(len(basis), width)]).tocoo()
        spans = np.where(schema.categorical, 1, schema.scale)[expansion.features]
        parts = moves.data / spans[moves.row], (moves.row, moves.col)
        self.weights = sparse.csr_matrix(parts, shape=moves.shape)
        lows = np.where(schema.categorical, 0, schema.low)[expansion.features]
        self.offset = self.corner - self.weights.T @ lows
        is_small = max(moves.shape) <= _WIDEST_DENSE
        self._matrix = self.weights.toarray() if is_small else self.weights

    def __call__(self, expanded: Matrix) -> np.ndarray:
        return densified(expanded @ self._matrix) + self.offset

    def estimator_input(self, points: np.ndarray) -> ModelInput:
        """What the real transformers give the estimator for these points."""
        return estimator_input(self._steps, self._inputs, points)

    def real(self, points: np.ndarray) -> np.ndarray:
        """The same as an array of floats. Use it for a few points only."""
        return as_numbers(self.estimator_input(points))

    def each_level(self) -> tuple[ModelInput, np.ndarray]:
        """The estimator's input for the corner and for each slot, as it is and as floats."""
        rows = self.estimator_input(np.vstack([self.schema.low, self.expansion.basis()]))
        return rows, as_numbers(rows)

    def real_cells(self, points: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Some cells of `real`, for any number of points."""
        cells = np.empty(len(rows))
        for block in blocks(len(points), len(self.corner)):
            inside = (block.start <= rows) & (rows < block.stop)
            cells[inside] = self.real(points[block])[rows[inside] - block.start, columns[inside]]
        return cells

    def _moves(self, points: np.ndarray) -> sparse.csr_matrix:
        """How far each point's columns lie from the corner's."""
        if not self.is_sparse:
            return sparse.csr_matrix(self.real(points) - self.corner)
        corners = sparse.csr_matrix(self.corner)[np.zeros(len(points), dtype=int)]
        return sparse.csr_matrix(self.estimator_input(points), dtype=float) - corners


def estimator_input(steps: Sequence[Model], inputs: InputFormat, points: np.ndarray) -> ModelInput:
    rows = inputs.from_points(points)
    for step in steps:
        rows = step.transform(safe_copy(rows))
    return rows


def as_numbers(rows: ModelInput) -> np.ndarray:
    """A transformer's output as floats. Categories become codes, as they do inside a booster."""
    if not has_names(rows):
        return np.asarray(densified(rows), dtype=float)
    frame = as_frame(rows, "rows")
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
        return frame.to_numpy(dtype=float)
    return np.column_stack([_numbers_of(column) for _, column in frame.items()])


def _numbers_of(column: pd.Series) -> np.ndarray:
    if column.dtype.name == "category":
        return np.where(column.isna(), np.nan, column.cat.codes)
    if column.dtype.kind in "biuf":
        return np.asarray(column.astype(float))
    # Text has no number, but one that tells its values apart is enough to follow a tree's splits.
    numbers = [zlib.crc32(cell.encode()) if isinstance(cell, str) else cell for cell in column]
    return np.array(numbers, dtype=float)
