"""Rows on their way to a model. A table is built only if some part of the model needs one."""

from __future__ import annotations

import copy
from typing import Callable, Hashable, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd
from scipy import sparse

from .._types import ModelInput, Name
from ..features import People
from .calling import safe_copy
from .fast_paths import Unsuitable
from .inputs import InputFormat

T = TypeVar("T")


class _Source(NamedTuple):
    inputs: InputFormat
    points: np.ndarray
    people: People | None
    unmoved: frozenset[Name]


class Rows:
    """Several models may each have a `part` of the same rows, and share the work on them."""

    def __init__(self, table: ModelInput) -> None:
        self._known: dict[Hashable, object] = {"table": table}
        self._outputs: dict[Hashable, ModelInput] = {}
        self._source: _Source | None = None
        self._part = slice(0, table.shape[0])

    @classmethod
    def of_points(
        cls,
        inputs: InputFormat,
        points: np.ndarray,
        people: People | None = None,
        unmoved: frozenset[Name] = frozenset(),
    ) -> Rows:
        """`unmoved` are the columns that are alike in every part."""
        rows = cls(points)
        rows._known, rows._source = {}, _Source(inputs, points, people, unmoved)
        return rows

    def part(self, start: int, count: int) -> Rows:
        rows = copy.copy(self)
        rows._part = slice(start, start + count)  # noqa: SLF001
        return rows

    @property
    def shape(self) -> tuple[int]:
        return (self._part.stop - self._part.start,)

    @property
    def columns(self) -> pd.Index:
        table = self._whole(None)
        if not isinstance(table, pd.DataFrame):
            raise Unsuitable("the pipeline was not fitted on a pandas frame")
        return table.columns

    def table(self, names: tuple[Name, ...] | None = None) -> ModelInput:
        """A copy, as the model itself would get it."""
        table = self._whole(names)
        if isinstance(table, np.ndarray):  # its layout can change the last bit of a product
            return np.array(table[self._part], order="K")
        if self.shape[0] == table.shape[0]:
            return safe_copy(table)
        if isinstance(table, pd.DataFrame):
            return table.iloc[self._part].reset_index(drop=True)
        return table[self._part]

    def numbers(self, names: tuple[Name, ...] | None = None) -> ModelInput | None:
        """A copy as a matrix; None unless every library would read the same numbers from that."""

        def read() -> ModelInput | None:
            source = self._source
            found = None if source is None else source.inputs.numbers(source.points, names)
            return _as_numbers(self._whole(names)) if found is None else found

        whole = self._once(("numbers", names), read)
        if isinstance(whole, np.ndarray):
            return np.array(whole[self._part], order="K")
        return None if whole is None else self.table()

    def cells(self, names: tuple[Name, ...] | None) -> np.ndarray:
        """As an array of objects."""
        source, found = self._source, None
        if source is not None and names is not None:
            found = source.inputs.cells(source.points[self._part], names)
        return np.asarray(self.table(names), dtype=object) if found is None else found

    def output(
        self, step: Hashable, names: tuple[Name, ...], compute: Callable[[], ModelInput]
    ) -> ModelInput:
        """What a step gives for these columns."""
        is_unmoved = self._source is not None and self._source.unmoved.issuperset(names)
        key = step, names, 0 if is_unmoved else self._part.start
        if key not in self._outputs:
            self._outputs[key] = compute()
        return self._outputs[key]

    def _whole(self, names: tuple[Name, ...] | None) -> ModelInput:
        source = cast(_Source, self._source)
        table = self._once("table", lambda: source.inputs.from_points(source.points, source.people))
        if names is None:
            return table
        return self._once(("table", names), lambda: cast(pd.DataFrame, table)[list(names)])

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = compute()
        return cast(T, self._known[key])


def _as_numbers(table: ModelInput) -> ModelInput | None:
    """LightGBM 4 makes float64 of a frame of integers, but float32 of an array of them."""
    if isinstance(table, np.ndarray):
        return table if table.dtype.kind == "f" else None
    if not isinstance(table, pd.DataFrame):
        return table if sparse.issparse(table) else None
    dtypes = table.dtypes.tolist()
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
        return None
    array = table.to_numpy()
    if all(dtype.kind == "f" for dtype in dtypes):
        return array
    exact = np.finfo(float if array.dtype.kind == "f" else np.float32).nmant + 1
    return None if (np.abs(array.astype(float)) >= 2.0**exact).any() else array
