"""A pipeline's own predictions, without repeating the steps that retrained models share.

Retrained pipelines mostly end up with the same one-hot encoder, and that encoder takes most of a
call's time. Here each fitted step still runs its own code; equal ones just run once.
"""

from __future__ import annotations

from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.pipeline import Pipeline


class SplitPipeline:
    """A `Pipeline` that starts with a `ColumnTransformer`, cut into that step's parts."""

    def __init__(self, pipeline: Pipeline, columns: pd.Index) -> None:
        first = pipeline.steps[0][1]
        self.rest: Any = pipeline[1:] if len(pipeline.steps) > 2 else pipeline.steps[1][1]
        self._sparse = first.sparse_output_
        self._parts = []
        for _, step, chosen in first.transformers_:
            names = _names(chosen, columns)
            if names and not (isinstance(step, str) and step == "drop"):
                self._parts.append((joblib.hash((step, names)), step, names))

    def first_step(self, rows: pd.DataFrame, outputs: dict[Any, Any]) -> Any:
        """The first step's output. `outputs` is shared by all models for the same rows."""
        for key, step, names in self._parts:
            if key not in outputs:
                part = rows[names].copy()
                outputs[key] = part if isinstance(step, str) else step.transform(part)
        parts = [outputs[key] for key, _, _ in self._parts]
        if self._sparse:
            blocks = [p if sparse.issparse(p) else np.asarray(p, dtype=float) for p in parts]
            return sparse.hstack(blocks).tocsr()
        return np.hstack([part.toarray() if sparse.issparse(part) else part for part in parts])


class _ForestLoop:
    """A forest's own sum over its trees, without the job queue that dominates a small call."""

    def __init__(self, forest: Any) -> None:
        self._forest = forest

    def predict_proba(self, rows: Any) -> np.ndarray:
        rows = np.asarray(rows.toarray() if sparse.issparse(rows) else rows, dtype=np.float32)
        if not np.isfinite(rows).all():
            return self._forest.predict_proba(rows)
        trees = self._forest.estimators_
        total: Any = sum(tree.predict_proba(rows, check_input=False) for tree in trees)
        return total / len(trees)

    def predict(self, rows: Any) -> np.ndarray:
        return self._forest.classes_[self.predict_proba(rows).argmax(axis=1)]


def split_pipeline(model: Any, rows: Any, outputs: dict[Any, Any]) -> SplitPipeline | None:
    """The model, split, if that reproduces its first step on `rows` bit for bit."""
    plain = type(model) is Pipeline and type(model.steps[0][1]) is ColumnTransformer
    if not plain or "predict" in vars(model) or not isinstance(rows, pd.DataFrame):
        return None
    try:
        split = SplitPipeline(model, rows.columns)
        ours, theirs = split.first_step(rows, outputs), model.steps[0][1].transform(rows.copy())
        if sparse.issparse(ours) and sparse.issparse(theirs):
            pairs = [(getattr(ours, a), getattr(theirs, a)) for a in ("data", "indices", "indptr")]
        else:
            pairs = [(ours, theirs)]
        if type(split.rest) in (RandomForestClassifier, ExtraTreesClassifier):
            forest = _ForestLoop(split.rest)
            if np.array_equal(forest.predict_proba(ours), split.rest.predict_proba(theirs)):
                split.rest = forest
        alike = all(a.dtype == b.dtype != object and a.tobytes() == b.tobytes() for a, b in pairs)
    except Exception:  # whatever surprises us in a pipeline, its own predict still works
        return None
    return split if alike and ours.shape == theirs.shape else None


def _names(chosen: Any, columns: pd.Index) -> list[Any]:
    if isinstance(chosen, slice) or np.ndim(chosen) != 1:
        raise TypeError("only lists of columns are understood")
    by_position = len(chosen) and np.asarray(chosen).dtype.kind in "biu"
    return list(columns[list(chosen)] if by_position else chosen)
