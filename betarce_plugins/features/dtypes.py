"""The user's dtypes, names and categories as JSON, and back."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._support import require
from .._types import DType, Json, Stored


def to_json(value: object) -> Json:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, pd.Interval):  # the categories of pd.cut
        return {"interval": [value.left, value.right, value.closed]}
    raise TypeError(
        f"Cannot save {value!r}: column names, categories and classes must be text, numbers or "
        "booleans. Convert them before fitting."
    )


def from_json(record: Stored) -> Json:
    return pd.Interval(*record["interval"]) if list(record) == ["interval"] else record


def as_tuples(value: Stored) -> Stored:
    """Names and categories are hashable, so a list among them was a tuple before JSON."""
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


def dtype_record(dtype: DType) -> Json:
    if isinstance(dtype, pd.CategoricalDtype):
        categories = dtype.categories
        return {"of": str(categories.dtype), "all": categories.tolist(), "ordered": dtype.ordered}
    if hasattr(dtype, "pyarrow_dtype"):  # its name does not always say which type it is
        fields = require("pyarrow", "polars").schema([("", dtype.pyarrow_dtype)])
        return {"arrow": fields.serialize().to_pybytes().hex(), "name": str(dtype)}
    if isinstance(dtype, pd.SparseDtype):
        fill = None if pd.isna(dtype.fill_value) else dtype.fill_value
        return {"sparse": str(dtype.subtype), "fill": fill}
    if isinstance(dtype, pd.StringDtype) and str(dtype) == "string":
        return f"string[{dtype.storage}]" if hasattr(dtype, "storage") else "string"
    return str(dtype)


def dtype_from(record: Stored) -> DType:
    if isinstance(record, dict) and "arrow" in record:
        arrow = require("pyarrow", "polars")
        fields = arrow.ipc.read_schema(arrow.py_buffer(bytes.fromhex(record["arrow"])))
        return pd.ArrowDtype(fields[0].type)
    if isinstance(record, dict) and "sparse" in record:
        fill = np.nan if record["fill"] is None else record["fill"]
        return pd.SparseDtype(record["sparse"], fill)
    if isinstance(record, dict):
        categories = pd.Index(
            as_tuples(record["all"]), dtype=dtype_from(record["of"]), tupleize_cols=False
        )
        return pd.CategoricalDtype(categories, record["ordered"])
    return pd.Series([], dtype=record).dtype
