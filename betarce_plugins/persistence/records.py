"""A schema and the user's names, categories and classes as JSON, and back."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import pandas as pd

from .._support import require
from .._types import DType, Json, Label, Name, Stored
from ..features import Population
from ..features.columns import Category, Feature, Number, OneHot
from ..features.rules import Case, Formula, Implication, Order, Rules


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


def _dtype_record(dtype: DType) -> Json:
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


def _dtype(record: Stored) -> DType:
    if isinstance(record, dict) and "arrow" in record:
        arrow = require("pyarrow", "polars")
        fields = arrow.ipc.read_schema(arrow.py_buffer(bytes.fromhex(record["arrow"])))
        return pd.ArrowDtype(fields[0].type)
    if isinstance(record, dict) and "sparse" in record:
        fill = np.nan if record["fill"] is None else record["fill"]
        return pd.SparseDtype(record["sparse"], fill)
    if isinstance(record, dict):
        categories = pd.Index(
            as_tuples(record["all"]), dtype=_dtype(record["of"]), tupleize_cols=False
        )
        return pd.CategoricalDtype(categories, record["ordered"])
    return pd.Series([], dtype=record).dtype


def feature_record(feature: Feature) -> dict[str, object]:
    if isinstance(feature, OneHot):
        dtypes = list(map(_dtype_record, feature.dtypes))
        details = {"columns": feature.columns, "dtypes": dtypes, "levels": feature.levels}
        return {"name": feature.name, "kind": "one_hot", **details}
    shared = {"name": feature.name, "dtype": _dtype_record(feature.dtype)}
    if isinstance(feature, Category):
        flags = {"ordered": feature.ordered, "gaps_are_none": feature.gaps_are_none}
        return {**shared, "kind": "category", "levels": feature.levels, **flags}
    spread = {"range": [feature.low, feature.high], "deviation": feature.deviation}
    spread.update(usual_miss=feature.usual_miss, codes=feature.codes, values=feature.values)
    return {**shared, "kind": "number", "decimals": feature.decimals, **spread}


def feature_from(record: Stored) -> Feature:
    name = as_tuples(record["name"])
    if record["kind"] == "one_hot":
        dtypes = tuple(map(_dtype, record["dtypes"]))
        return OneHot(name, as_tuples(record["columns"]), dtypes, as_tuples(record["levels"]))
    dtype = _dtype(record["dtype"])
    if record["kind"] == "category":
        levels = as_tuples(record["levels"])
        return Category(name, dtype, levels, record["ordered"], record["gaps_are_none"])
    (low, high), spread = record["range"], (record["deviation"], record["usual_miss"])
    listed = tuple(record["codes"]), tuple(record["values"])
    return Number(name, dtype, low, high, record["decimals"], *spread, *listed)


def population_record(population: Population | None) -> Json:
    if population is None:
        return None
    return {"knots": population.knots.tolist(), "bands": population.bands.tolist()}


def population_from(record: Stored) -> Population | None:
    if record is None:
        return None
    knots = np.array(record["knots"])
    return Population(knots, np.reshape(record["bands"], (-1, 2, knots.shape[1])))


def rules_from(record: Stored) -> Rules:
    """JSON has turned each of the tuples into a list."""
    orders, implications, formulas = record
    return Rules(
        [Order(*order) for order in orders],
        [Implication(j, k, [Case(*case) for case in cases]) for j, k, cases in implications],
        [Formula(*formula) for formula in formulas],
    )


def filler_record(filler: pd.DataFrame | None) -> list[tuple[Name, Label, Json]]:
    """Each carried column's name, cell and dtype. A pickled frame might not outlive its pandas."""
    columns = () if filler is None else filler.items()
    return [
        # The dtype of a category would list every identifier.
        (
            name,
            column.tolist()[0],
            "category" if column.dtype.name == "category" else _dtype_record(column.dtype),
        )
        for name, column in columns
    ]


def filler_from(record: Sequence[tuple[Name, Label, Json]]) -> pd.DataFrame | None:
    columns = {
        name: pd.Series([cell], dtype="category" if dtype == "category" else _dtype(dtype))
        for name, cell, dtype in record
    }
    return pd.DataFrame(columns) if columns else None
