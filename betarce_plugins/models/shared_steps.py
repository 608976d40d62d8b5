"""A model's own predictions, without repeating the work that retrained models share.

Retrained pipelines mostly end up with the same one-hot encoder, and that encoder takes most of a
call's time. Here each fitted step still runs its own code; equal ones just run once.
"""

from __future__ import annotations

from typing import AbstractSet, Dict, Tuple, Union

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from .._types import Model, ModelInput, Name
from ..features.columns import LARGEST_EXACT_INTEGER
from ..features.tables import densified
from .calling import model_output, safe_copy
from .direct_votes import is_stock, on_arrays
from .fast_paths import Unsuitable

_LARGEST_EXACT_IN_FLOAT32 = 2**24


class StepOutputs(Dict[Tuple[Tuple[Name, ...], str], ModelInput]):
    """Each step's output for one table, shared by all models. The key is (columns, step's hash)."""

    def on_columns(self, names: AbstractSet[Name]) -> StepOutputs:
        """The outputs that still hold for a table that is unchanged in these columns."""
        return StepOutputs({key: output for key, output in self.items() if names >= set(key[0])})


class SplitPipeline:
    """A `Pipeline` that starts with a `ColumnTransformer`, cut into that step's parts."""

    name = "shared preprocessing"

    def __init__(self, pipeline: Pipeline, rows: pd.DataFrame) -> None:
        first = pipeline.steps[0][1]
        self.rest: Model = pipeline[1:] if len(pipeline.steps) > 2 else pipeline.steps[1][1]
        self._sparse = first.sparse_output_
        self._parts = []
        for _, step, chosen in first.transformers_:
            names = _names(chosen, rows.columns)
            if names and not (isinstance(step, str) and step == "drop"):
                direct = on_arrays(step) if _are_numbers(rows[names]) else None
                key = tuple(names), joblib.hash((step, self._sparse))
                self._parts.append((key, direct or step, names, bool(direct)))

    def takes(self, rows: pd.DataFrame, outputs: StepOutputs) -> bool:
        return True

    def first_step(self, rows: pd.DataFrame, outputs: StepOutputs) -> ModelInput:
        for key, step, names, takes_array in self._parts:
            if key not in outputs:
                part = _array(rows, names, outputs) if takes_array else rows[names].copy()
                output: ModelInput = part if isinstance(step, str) else step.transform(part)
                outputs[key] = output if self._sparse else densified(output)
        parts = [outputs[key] for key, *_ in self._parts]
        if self._sparse:
            blocks = [p if sparse.issparse(p) else np.asarray(p, dtype=float) for p in parts]
            return sparse.hstack(blocks).tocsr()
        return np.hstack(parts)


class BareEstimator:
    """An estimator that takes the user's numbers as they are."""

    name = "one array for all"

    def __init__(self, rest: Model) -> None:
        self.rest = rest

    def takes(self, rows: pd.DataFrame, outputs: StepOutputs) -> bool:
        """Whether the frame's numbers are the same in one array, however a library casts them.

        LightGBM 4 makes float64 of a frame of integers, but float32 of an array of them.
        """
        if isinstance(rows, np.ndarray) or all(dtype.kind == "f" for dtype in rows.dtypes):
            return True
        array = _array(rows, list(rows.columns), outputs)
        largest = LARGEST_EXACT_INTEGER if array.dtype.kind == "f" else _LARGEST_EXACT_IN_FLOAT32
        return not (np.abs(array.astype(float)) >= largest).any()

    def first_step(self, rows: pd.DataFrame, outputs: StepOutputs) -> ModelInput:
        return rows if isinstance(rows, np.ndarray) else _array(rows, list(rows.columns), outputs)


Shortcut = Union[SplitPipeline, BareEstimator]


def shortcut_for(model: Model, rows: ModelInput, outputs: StepOutputs) -> Shortcut:
    """A way to the model's answers that reproduces them on `rows` bit for bit."""
    direct = on_arrays(model) if _are_numbers(rows) else None
    shortcut: Shortcut = _split(model, rows, outputs) if direct is None else BareEstimator(direct)
    if not shortcut.takes(rows, outputs):
        raise Unsuitable("its integers are so large that an array may round them in another way")
    ours = shortcut.first_step(rows, outputs)
    if not np.array_equal(model_output(shortcut.rest, ours), model_output(model, rows)):
        raise Unsuitable("run step by step, the model gives other predictions")
    if hasattr(model, "predict_proba") and not np.array_equal(
        shortcut.rest.predict_proba(safe_copy(ours)), model.predict_proba(safe_copy(rows))
    ):
        raise Unsuitable("run step by step, the model gives other probabilities")
    return shortcut


def _split(model: Model, rows: ModelInput, outputs: StepOutputs) -> SplitPipeline:
    if type(model) is not Pipeline or type(model.steps[0][1]) is not ColumnTransformer:
        raise Unsuitable(
            "the model is neither a usual estimator on numbers, nor a Pipeline that starts with a "
            "ColumnTransformer"
        )
    if not isinstance(rows, pd.DataFrame):
        raise Unsuitable("the pipeline was not fitted on a pandas frame")
    if not (is_stock(model) and is_stock(model.steps[0][1])):
        raise Unsuitable("a method of the pipeline or of its first step was replaced")
    split = SplitPipeline(model, rows)
    if not _same_bits(
        split.first_step(rows, outputs), model.steps[0][1].transform(safe_copy(rows))
    ):
        raise Unsuitable("run one by one, the ColumnTransformer's parts give another output")
    split.rest = on_arrays(split.rest) or split.rest
    return split


def _array(rows: pd.DataFrame, names: list[Name], outputs: StepOutputs) -> np.ndarray:
    key = tuple(names), "as they are"
    if key not in outputs:
        outputs[key] = rows[names].to_numpy()
    return np.array(outputs[key], order="K")  # a copy, since a step may work in place


def _are_numbers(rows: ModelInput) -> bool:
    if isinstance(rows, pd.DataFrame):
        return all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in rows.dtypes)
    return isinstance(rows, np.ndarray) and rows.dtype.kind == "f"


def _same_bits(ours: ModelInput, theirs: ModelInput) -> bool:
    if sparse.issparse(ours) and sparse.issparse(theirs) and ours.shape == theirs.shape:
        parts = ("data", "indices", "indptr")
        return all(_same_bits(getattr(ours, part), getattr(theirs, part)) for part in parts)
    if not (isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray)):
        return False
    is_alike = ours.shape == theirs.shape and ours.dtype == theirs.dtype != object
    return is_alike and ours.tobytes() == theirs.tobytes()


def _names(chosen: Model, columns: pd.Index) -> list[Name]:
    if isinstance(chosen, slice) or np.ndim(chosen) != 1:
        raise Unsuitable("the first step does not name its columns in lists")
    by_position = len(chosen) and np.asarray(chosen).dtype.kind in "biu"
    return list(columns[list(chosen)] if by_position else chosen)
