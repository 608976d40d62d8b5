"""The one place where a user's table comes in, as a pandas frame, and goes back out."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from .._support import require
from .._types import ModelInput, Name, Table

if TYPE_CHECKING:
    import polars as pl
    from typing_extensions import TypeGuard


class Container(NamedTuple):
    """The kind of table that the user holds their rows in.

    Attributes:
        kind: "pandas", "polars" or "array".
        dtypes: For polars, those of its columns.
    """

    kind: str
    dtypes: Mapping[str, pl.DataType] | None = None

    @classmethod
    def of(cls, rows: Table) -> Container:
        if _is_polars(rows):
            return cls("polars", dict(rows.schema))
        return cls("pandas" if has_names(rows) else "array")

    def with_dtypes_of(self, rows: Table) -> Container:
        """The same container, which also knows the dtypes of these rows' further columns."""
        if self.dtypes is None:
            return self
        return self._replace(dtypes={**(Container.of(rows).dtypes or {}), **self.dtypes})

    def wrap(self, frame: pd.DataFrame) -> Table:
        if self.dtypes is not None:
            dtypes = {name: self.dtypes[name] for name in frame if name in self.dtypes}
            return require("polars", "polars").from_pandas(frame).cast(dtypes)
        return frame.to_numpy() if self.kind == "array" else frame

    def wrap_with(self, frame: pd.DataFrame, name: Name, cell: object) -> Table:
        """Like `wrap`, with any one object in every cell of the column `name`."""
        cells = np.full(len(frame), cell, dtype=object)
        if self.dtypes is not None:
            polars = require("polars", "polars")
            column = polars.Series(name, list(cells), polars.Object)
            return polars.DataFrame.with_columns(self.wrap(frame), column)
        frame = frame.copy()
        frame[name] = cells
        return self.wrap(frame)


def has_names(rows: Table) -> bool:
    """Whether its columns are matched by name. Those of an array go by position."""
    return isinstance(rows, (pd.DataFrame, pd.Series)) or _is_polars(rows) or _are_records(rows)


def as_frame(rows: Table, name: str) -> pd.DataFrame:
    """Any table that we know, as a pandas frame.

    Args:
        rows: A pandas or polars frame, a Series, a list of records, or an array.
        name: What to call it in an error.

    Returns:
        The frame. The columns of an array are named by position.

    Raises:
        TypeError: For any other container.
        ValueError: If a column's name repeats.
    """
    if isinstance(rows, pd.Series):
        rows = rows.to_frame().T.infer_objects()
    elif _are_records(rows):
        rows = pd.DataFrame(list(rows)).infer_objects()
    elif _is_polars(rows):
        require("pyarrow", "polars")
        rows = rows.to_pandas()
    if not isinstance(rows, pd.DataFrame):
        return pd.DataFrame(_as_array(rows, name)).infer_objects()
    if rows.columns.has_duplicates:
        repeated = list(rows.columns[rows.columns.duplicated()])
        raise ValueError(f"{name} repeats the columns {repeated}. Give each a unique name.")
    return rows


def extra_columns(rows: Table, known: Sequence[Name]) -> pd.DataFrame:
    """A copy of the other columns, such as an identifier, with the rows numbered from 0."""
    if not _is_polars(rows):
        frame = as_frame(rows, "rows")
        names = [name for name in frame.columns if name not in known] if has_names(rows) else []
        return frame[names].reset_index(drop=True)
    names = [name for name in rows.columns if name not in known]
    if rows.columns[:1] == names[:1] == ["position"] and rows.dtypes[0].is_integer():
        names = names[1:]  # a result adds that column, to say whose each row is
    if not names:
        return pd.DataFrame(index=pd.RangeIndex(len(rows)))
    # In numpy's types, dates would gain a time, and integers with a gap would lose digits.
    return rows.select(names).to_pandas(use_pyarrow_extension_array=True)


def beside(frame: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """The frame with further columns, paired by position."""
    if not len(others.columns):
        return frame
    joined = pd.concat([frame.reset_index(drop=True), others.reset_index(drop=True)], axis=1)
    return joined.set_axis(frame.index, axis=0)


def densified(rows: ModelInput) -> Table:
    """A sparse matrix as an array. Any other table stays as it is."""
    return rows.toarray() if hasattr(rows, "toarray") and sparse.issparse(rows) else rows


def _as_array(rows: Table, name: str) -> np.ndarray:
    if sparse.issparse(rows):
        raise TypeError(f"{name} is a sparse matrix. Pass {name}.toarray() or a DataFrame.")
    if hasattr(rows, "cf_examples_list"):
        raise TypeError(f"{name} is a DiCE result. Pass it to RobustDice.robustify instead.")
    # Tensors have no column names. An unknown table may have some, and numpy would drop them.
    is_tensor = hasattr(rows, "__dlpack__") or hasattr(rows, "numpy")
    if not (isinstance(rows, (np.ndarray, list, tuple)) or is_tensor):
        raise TypeError(
            f"{name} is a {type(rows).__name__}, whose columns we cannot match. Pass a pandas or "
            "polars DataFrame, or a 2-D array; to_pandas() or collect() may give one."
        )
    array = np.asarray(rows)
    if array.ndim != 2:
        raise ValueError(
            f"{name} must be a DataFrame or a 2-D array; got {type(rows).__name__} of shape "
            f"{array.shape}. For a single row, pass [row]."
        )
    return array


def _is_polars(rows: Table) -> TypeGuard[pl.DataFrame]:
    return "polars" in sys.modules and isinstance(rows, sys.modules["polars"].DataFrame)


def _are_records(rows: Table) -> bool:
    is_list = isinstance(rows, (list, tuple)) and len(rows) > 0
    return is_list and all(isinstance(row, (Mapping, pd.Series)) for row in rows)
