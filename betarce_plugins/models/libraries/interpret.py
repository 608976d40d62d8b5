"""InterpretML's explainable boosting machines: a table for each feature, and for some pairs."""

from __future__ import annotations

from typing import Callable

import numpy as np
import pandas as pd

from ..._types import Model
from .sklearn import ScikitLearn
from .trees import TreeInputs


class Interpret(ScikitLearn):
    def table_scores(
        self, estimator: Model, inputs: TreeInputs
    ) -> Callable[[np.ndarray], np.ndarray] | None:
        terms = getattr(estimator, "term_features_", None)
        return _Tables(estimator, inputs) if terms and max(map(len, terms)) <= 2 else None


class _Tables:
    """All the terms' tables, end to end."""

    def __init__(self, estimator: Model, inputs: TreeInputs) -> None:
        rows, numbers = inputs.each_level()
        cells, tables = pd.DataFrame(rows), estimator.term_scores_
        # Pairs have coarser bins than single features. A term's axis is a feature at one of those.
        axes = [
            [(j, min(len(term), len(estimator.bins_[j])) - 1) for j in term]
            for term in estimator.term_features_
        ]
        distinct = sorted({axis for of_term in axes for axis in of_term})
        self._binnings = [
            (j, *_binning(estimator.bins_[j][level], cells.iloc[:, j], numbers[:, j]))
            for j, level in distinct
        ]
        self._first, self._last = ([distinct.index(own[k]) for own in axes] for k in (0, -1))
        strides = [table.shape[1] if len(own) > 1 else 0 for table, own in zip(tables, axes)]
        flat = [table.reshape(-1, np.size(estimator.intercept_)) for table in tables]
        self._strides, self._values = np.array(strides)[:, None], np.vstack(flat)
        self._starts = np.cumsum([0, *map(len, flat[:-1])])[:, None]
        self._intercept = estimator.intercept_

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        bins = np.array(
            [order[cuts.searchsorted(inputs[:, j], "right")] for j, cuts, order in self._binnings]
        )
        places = self._starts + self._strides * bins[self._first] + bins[self._last]
        return self._values[places].sum(axis=0) + self._intercept


def _binning(bins: Model, cells: pd.Series, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cuts on a column's numbers, and the bin between each two. Bin 0 is for a missing value."""
    if not isinstance(bins, dict):
        return bins, np.arange(1, len(bins) + 2)
    values, firsts = np.unique(numbers, return_index=True)
    unknown = max(bins.values(), default=0) + 1
    # It names a category by its text, and a number by that of a float.
    spellings = ((str(cell), str(value)) for cell, value in zip(cells.iloc[firsts], values))
    order = [bins.get(text, bins.get(number, unknown)) for text, number in spellings]
    return (values[1:] + values[:-1]) / 2, np.array(order)
