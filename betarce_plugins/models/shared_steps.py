"""A pipeline's steps, without repeating the work that retrained models share.

Retrained pipelines mostly end up with the same one-hot encoder, and that encoder takes most of a
call's time. Here each fitted step still does its own arithmetic; equal ones just run once.
"""

from __future__ import annotations

import copy
import hashlib
import io
from functools import partial
from typing import Callable, Hashable, Sequence, TypeVar, cast

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer

from .._types import Model, ModelInput, Name
from ..features.tables import densified
from .calling import safe_copy
from .fast_paths import Unsuitable
from .libraries import on_arrays

T = TypeVar("T")


class Rows:
    """A model's rows. Several models may each have a part of one table, and share the work on it.

    Args:
        unmoved: The columns that are alike in every part.
    """

    def __init__(self, table: ModelInput, unmoved: frozenset[Name] = frozenset()) -> None:
        self._table, self._unmoved, self._part = table, unmoved, slice(0, table.shape[0])
        self._known: dict[Hashable, object] = {}

    def part(self, start: int, count: int) -> Rows:
        rows = copy.copy(self)
        rows._part = slice(start, start + count)  # noqa: SLF001
        return rows

    @property
    def shape(self) -> tuple[int]:
        return (self._part.stop - self._part.start,)

    @property
    def columns(self) -> pd.Index:
        if not isinstance(self._table, pd.DataFrame):
            raise Unsuitable("the pipeline was not fitted on a pandas frame")
        return self._table.columns

    def table(self, names: Sequence[Name] | None = None) -> ModelInput:
        """A copy, as the model itself would get it."""
        table = self._table if names is None else cast(pd.DataFrame, self._table)[list(names)]
        if isinstance(table, np.ndarray):  # its layout can change the last bit of a product
            return np.array(table[self._part], order="K")
        if self.shape[0] == table.shape[0]:
            return safe_copy(table)
        if isinstance(table, pd.DataFrame):
            return table.iloc[self._part].reset_index(drop=True)
        return table[self._part]

    def numbers(self, names: tuple[Name, ...] | None = None) -> ModelInput | None:
        """A copy as a matrix; None unless every library would read the same numbers from that."""
        if sparse.issparse(self._table):
            return self.table()
        whole = self._once(("numbers", names), lambda: _as_numbers(self._table, names))
        return None if whole is None else np.array(whole[self._part], order="K")

    def output(self, step: Hashable, names: tuple[Name, ...], compute: Callable[[], T]) -> T:
        """What a step gives for these columns."""
        start = 0 if self._unmoved.issuperset(names) else self._part.start
        return self._once((step, names, start), compute)

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = compute()
        return cast(T, self._known[key])


class Step:
    """One fitted step, on a plain matrix where that is possible."""

    def __init__(self, step: Model, names: tuple[Name, ...] | None = None, is_direct: bool = True):
        self._step, self._names = step, names
        self.direct = on_arrays(step) if is_direct else None
        self.name = "" if self.direct is None else "its steps on plain numbers"

    def __call__(self, rows: Rows) -> ModelInput:
        numbers = None if self.direct is None else rows.numbers(self._names)
        if numbers is not None:
            return cast(Model, self.direct).transform(numbers)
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


def _state(step: Model) -> bytes:
    """Equal for equal steps. A pickle's references to earlier objects would differ by chance."""
    file = io.BytesIO()
    pickler = cloudpickle.CloudPickler(file)
    pickler.fast = True
    pickler.dump(step)
    return hashlib.sha256(file.getvalue()).digest()


def _as_numbers(table: ModelInput, names: tuple[Name, ...] | None) -> np.ndarray | None:
    """LightGBM 4 makes float64 of a frame of integers, but float32 of an array of them."""
    if isinstance(table, np.ndarray):
        return table if table.dtype.kind == "f" else None
    if not isinstance(table, pd.DataFrame):
        return None
    table = table if names is None else table[list(names)]
    dtypes = table.dtypes.tolist()
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
        return None
    array = table.to_numpy()
    if all(dtype.kind == "f" for dtype in dtypes):
        return array
    exact = np.finfo(float if array.dtype.kind == "f" else np.float32).nmant + 1
    return None if (np.abs(array.astype(float)) >= 2.0**exact).any() else array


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
