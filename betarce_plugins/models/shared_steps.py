"""A pipeline's steps, without repeating the work that retrained models share.

Retrained pipelines mostly end up with the same one-hot encoder, and that encoder takes most of a
call's time. Here each fitted step still does its own arithmetic; equal ones just run once.
"""

from __future__ import annotations

import hashlib
import io
import pickle
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from .._types import Model, ModelInput, Name
from ..features.tables import densified
from .fast_paths import Unsuitable
from .libraries import is_stock, on_arrays
from .rows import Rows


class Step:
    """One fitted step, on a plain matrix where that is possible."""

    def __init__(self, step: Model, names: tuple[Name, ...] | None = None, is_direct: bool = True):
        self._step, self._names = step, names
        self._direct = on_arrays(step) if is_direct else None
        self._inner: list[Step] = []
        if is_direct and type(step) is Pipeline and is_stock(step):
            inner = [each for _, each in step.steps if hasattr(each, "transform")]
            self._inner = [Step(each, None if i else names) for i, each in enumerate(inner)]
        is_quick = self._direct is not None or bool(self._inner)
        self.name = "its steps, past their checks" if is_quick else ""

    def __call__(self, rows: Rows) -> ModelInput:
        if self._inner:
            for step in self._inner[:-1]:
                rows = Rows(step(rows))
            return self._inner[-1](rows)
        if self._direct is not None:
            read = rows.cells if getattr(self._direct, "takes_objects", False) else rows.numbers
            given = read(self._names)
            output = None if given is None else self._direct.transform(given)
            if output is not None:
                return output
        table = rows.table(self._names)
        return table if isinstance(self._step, str) else self._step.transform(table)


class SplitStep:
    """A `ColumnTransformer`, cut into its parts."""

    name = "shared preprocessing"

    def __init__(self, whole: ColumnTransformer, columns: pd.Index) -> None:
        self._sparse, self._parts = whole.sparse_output_, []
        for _, step, chosen in whole.transformers_:
            names = _names(chosen, columns)
            if names and not (isinstance(step, str) and step == "drop"):
                self._parts.append(((_state(step), self._sparse), names, Step(step, names)))

    def __call__(self, rows: Rows) -> ModelInput:
        parts = [
            rows.output(key, names, partial(self._block, step, rows))
            for key, names, step in self._parts
        ]
        return sparse.hstack(parts, format="csr") if self._sparse else np.hstack(parts)

    def _block(self, step: Step, rows: Rows) -> ModelInput:
        output = step(rows)
        if not self._sparse:
            return densified(output)
        return sparse.csr_matrix(output if sparse.issparse(output) else np.asarray(output, float))


def _state(step: Model) -> bytes | int:
    """Equal only for equal steps."""
    file = io.BytesIO()
    pickler = pickle.Pickler(file)
    pickler.fast = True  # or its references to earlier objects would differ by chance
    try:
        pickler.dump(step)
    except (pickle.PicklingError, AttributeError, RecursionError, TypeError, ValueError):
        return id(step)  # as for a lambda
    return hashlib.sha256(file.getvalue()).digest()


def same_bits(ours: ModelInput, theirs: ModelInput) -> bool:
    if sparse.issparse(ours) and sparse.issparse(theirs) and ours.shape == theirs.shape:
        parts = ("data", "indices", "indptr")
        return all(same_bits(getattr(ours, part), getattr(theirs, part)) for part in parts)
    if not (isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray)):
        return False
    is_alike = ours.shape == theirs.shape and ours.dtype == theirs.dtype != object
    return is_alike and ours.tobytes() == theirs.tobytes()


def _names(chosen: Model, columns: pd.Index) -> tuple[Name, ...]:
    if isinstance(chosen, slice) or np.ndim(chosen) != 1:
        raise Unsuitable("the first step does not name its columns in lists")
    by_position = len(chosen) and np.asarray(chosen).dtype.kind in "biu"
    return tuple(columns[list(chosen)] if by_position else chosen)
