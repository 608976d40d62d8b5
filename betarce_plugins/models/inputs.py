"""Rows in the form that the models were fitted on."""

from __future__ import annotations

from typing import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from .._compat import fitted_on_array
from .._types import Model, ModelInput, Name, Table
from ..features import People, Schema
from ..features.columns import Category, Number
from .libraries import library_of
from .pipelines import final_estimator, first_step

Transform = Callable[[Table], ModelInput]
# A call's fixed cost is small beside a block of this size, and its memory still modest.
_CELLS_PER_BLOCK, _FEWEST_ROWS_PER_BLOCK = 500_000, 256
_LARGEST_EXACT_IN_FLOAT32 = 2**24


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    size = max(_FEWEST_ROWS_PER_BLOCK, _CELLS_PER_BLOCK // width)
    return (slice(start, start + size) for start in range(0, n_rows, size))


class InputFormat:
    """Matches the container and column order of the deployed model, then applies `transform`."""

    def __init__(self, model: Model, schema: Schema, transform: Transform | None = None) -> None:
        self.schema = schema
        self.transform = transform
        self._as_array = schema.from_array
        self._order = schema.columns
        self._names: list[str] | None = None
        if transform is None:
            self._match(model)
        is_plain = transform is None and self._names is None and schema.container.kind != "polars"
        self._categories = {
            f.name: j
            for j, f in enumerate(schema.features if is_plain else ())
            if isinstance(f, Category)
        }
        self._numbers = {
            f.name: (j, f.dtype)
            for j, f in enumerate(schema.features if is_plain else ())
            if isinstance(f, Number) and isinstance(f.dtype, np.dtype) and f.dtype.kind in "iuf"
        }

    def from_points(self, points: np.ndarray, people: People | None = None) -> ModelInput:
        return self.from_frame(
            self.schema.decode(points, None if people is None else people.carried)
        )

    def numbers(self, points: np.ndarray, names: Sequence[Name] | None) -> np.ndarray | None:
        """What `to_numpy` would make of these columns, or of all; None unless that is plain."""
        try:
            places, dtypes = zip(*(self._numbers[name] for name in names or self._order))
        except KeyError:
            return None
        values = points[:, places]
        # A gap changes a column's dtype, and libraries round a large integer differently.
        is_float = all(dtype.kind == "f" for dtype in dtypes)
        if not (is_float or (np.abs(values) < _LARGEST_EXACT_IN_FLOAT32).all()):
            return None
        return values.astype(np.result_type(*set(dtypes)), order="F")

    def cells(self, points: np.ndarray, names: Sequence[Name]) -> np.ndarray | None:
        """These columns as an array of objects; None unless all are plain categories."""
        if not self._categories.keys() >= set(names):
            return None
        places = (self._categories[name] for name in names)
        columns = [self.schema.features[j].write(points[:, j])[n] for j, n in zip(places, names)]
        return np.column_stack([np.asarray(column, dtype=object) for column in columns])

    def in_blocks(
        self, points: np.ndarray, people: People | None = None
    ) -> Iterator[tuple[slice, ModelInput]]:
        for block in blocks(len(points), len(self.schema.columns)):
            yield block, self.from_points(points[block], None if people is None else people[block])

    def from_frame(self, frame: pd.DataFrame) -> ModelInput:
        rows = frame if self._order is self.schema.columns else frame[self._order]
        if self._names is not None:
            rows = rows.rename(columns=dict(zip(self._order, self._names)))
        if self._as_array:
            rows = rows.to_numpy()
        elif not self.schema.from_array:
            rows = self.schema.container.wrap(rows)
        return rows if self.transform is None else self.transform(rows)

    def suits(self, model: Model) -> bool:
        """Whether another model takes its rows in just this form."""
        other = InputFormat(model, self.schema, self.transform)
        return self._form() == other._form()

    def _form(self) -> tuple[bool, list[Name], list[str] | None]:
        return self._as_array, self._order, self._names

    def _match(self, model: Model) -> None:
        columns = self.schema.columns
        names = fitted_names(model)
        if names is None:
            plain = all(isinstance(c, str) for c in columns) and fitted_on_array(first_step(model))
            self._as_array |= plain
            return
        if self.schema.from_array and len(names) == len(columns):
            self._as_array, self._names = False, names
            return
        spellings = spellings_of(columns)
        missing = [name for name in names if name not in spellings]
        order = [spellings[name] for name in names if name in spellings]
        unknown = [column for column in columns if column not in order]
        if missing or unknown:
            raise ValueError(
                f"X does not have the columns that the model was fitted on: it lacks {missing} "
                f"and adds {unknown}. Pass the training features alone, without the outcome."
            )
        if order != columns:
            self._order = order


def spellings_of(columns: list[Name]) -> dict[str, Name]:
    """The columns by the names that models know them by."""
    # LightGBM stores "a b" as "a_b", and the boosters turn every name into text.
    spellings = {str(column).replace(" ", "_"): column for column in columns}
    return {**spellings, **{str(column): column for column in columns}}


def fitted_names(model: Model) -> list[str] | None:
    """The columns that the model was fitted on; None for an array's, or if it does not say."""
    part = first_step(model) if first_step(model) is final_estimator(model) else model
    try:
        return library_of(part).column_names(part)
    except NotFittedError:
        return None  # `fit` reports that, when it first calls the model
