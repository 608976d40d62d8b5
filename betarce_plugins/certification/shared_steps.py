"""A pipeline's own predictions, without repeating the steps that retrained models share.

Retrained pipelines mostly end up with the same one-hot encoder, and that encoder takes most of a
call's time. Here each fitted step still runs its own code; equal ones just run once.
"""

from __future__ import annotations

import os
from typing import Dict

import joblib
import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.pipeline import Pipeline

from .._types import ArrayLike, Model, ModelInput, Name
from ..models.calling import PREDICTING_METHODS, own_output, replaced_methods
from ..models.fast_paths import Unsuitable

_SKLEARN = os.path.dirname(sklearn.__file__)
StepOutputs = Dict[str, ModelInput]  # by a digest of the fitted step and its columns


class SplitPipeline:
    """A `Pipeline` that starts with a `ColumnTransformer`, cut into that step's parts."""

    def __init__(self, pipeline: Pipeline, columns: pd.Index) -> None:
        first = pipeline.steps[0][1]
        self.rest: Model = pipeline[1:] if len(pipeline.steps) > 2 else pipeline.steps[1][1]
        self._sparse = first.sparse_output_
        self._parts = []
        for _, step, chosen in first.transformers_:
            names = _names(chosen, columns)
            if names and not (isinstance(step, str) and step == "drop"):
                self._parts.append((joblib.hash((step, names)), step, names))

    @property
    def name(self) -> str:
        forest = ", and the forest's own trees" if isinstance(self.rest, _ForestLoop) else ""
        return f"shared preprocessing{forest}"

    def first_step(self, rows: pd.DataFrame, outputs: StepOutputs) -> ModelInput:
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

    def __init__(self, forest: Model) -> None:
        self._forest, self.classes_ = forest, forest.classes_

    def predict_proba(self, rows: ModelInput) -> np.ndarray:
        rows = np.asarray(rows.toarray() if sparse.issparse(rows) else rows, dtype=np.float32)
        if not np.isfinite(rows).all():
            return self._forest.predict_proba(rows)
        trees = self._forest.estimators_
        total: ArrayLike = sum(tree.predict_proba(rows, check_input=False) for tree in trees)
        return total / len(trees)

    def predict(self, rows: ModelInput) -> np.ndarray:
        return self._forest.classes_[self.predict_proba(rows).argmax(axis=1)]


def split_pipeline(model: Model, rows: ModelInput, outputs: StepOutputs) -> SplitPipeline:
    """The model, split, if that reproduces its first step on `rows` bit for bit."""
    if type(model) is not Pipeline or type(model.steps[0][1]) is not ColumnTransformer:
        raise Unsuitable("the model is no Pipeline that starts with a ColumnTransformer")
    if not isinstance(rows, pd.DataFrame):
        raise Unsuitable("the model takes arrays")
    if not (_is_stock(model) and _is_stock(model.steps[0][1])):
        raise Unsuitable("a method of the pipeline or of its first step was replaced")
    split = SplitPipeline(model, rows.columns)
    ours, theirs = split.first_step(rows, outputs), model.steps[0][1].transform(rows.copy())
    if not _same_bits(ours, theirs):
        raise Unsuitable("the parts of the first step do not add up to its own output")
    if type(split.rest) in (RandomForestClassifier, ExtraTreesClassifier) and _is_stock(split.rest):
        forest = _ForestLoop(split.rest)
        if np.array_equal(forest.predict_proba(ours), split.rest.predict_proba(theirs)):
            split.rest = forest
    if not np.array_equal(own_output(split.rest, ours), model.predict(rows.copy())):
        raise Unsuitable("the parts do not predict as the whole does")
    return split


def _is_stock(part: Model) -> bool:
    """Whether it runs scikit-learn's own methods. No trial would find a rule that seldom fires."""
    methods = [getattr(type(part), name, None) for name in PREDICTING_METHODS]
    functions = [getattr(method, "fget", method) for method in methods if method]
    files = [getattr(getattr(f, "__code__", None), "co_filename", "") for f in functions]
    return not replaced_methods(part) and all(file.startswith(_SKLEARN) for file in files)


def _same_bits(ours: ModelInput, theirs: ModelInput) -> bool:
    if isinstance(theirs, pd.DataFrame) or sparse.issparse(ours) != sparse.issparse(theirs):
        return False
    if ours.shape != theirs.shape:
        return False
    if sparse.issparse(ours):
        parts = ("data", "indices", "indptr")
        return all(_same_bits(getattr(ours, part), getattr(theirs, part)) for part in parts)
    return ours.dtype == theirs.dtype != object and ours.tobytes() == theirs.tobytes()


def _names(chosen: ArrayLike, columns: pd.Index) -> list[Name]:
    if isinstance(chosen, slice) or np.ndim(chosen) != 1:
        raise Unsuitable("the first step does not name its columns in lists")
    by_position = len(chosen) and np.asarray(chosen).dtype.kind in "biu"
    return list(columns[list(chosen)] if by_position else chosen)
