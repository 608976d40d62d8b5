"""A schema as JSON, and back."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import pandas as pd

from .._types import Json, Label, Name, Stored
from ..features import Population
from ..features.columns import Category, Feature, Number, OneHot
from ..features.dtypes import as_tuples, dtype_from, dtype_record
from ..features.rules import Case, Formula, Implication, Order, Rules


def feature_record(feature: Feature) -> dict[str, object]:
    if isinstance(feature, OneHot):
        dtypes = list(map(dtype_record, feature.dtypes))
        details = {"columns": feature.columns, "dtypes": dtypes, "levels": feature.levels}
        return {"name": feature.name, "kind": "one_hot", **details}
    shared = {"name": feature.name, "dtype": dtype_record(feature.dtype)}
    if isinstance(feature, Category):
        flags = {"ordered": feature.ordered, "gaps_are_none": feature.gaps_are_none}
        return {**shared, "kind": "category", "levels": feature.levels, **flags}
    spread = {"range": [feature.low, feature.high], "deviation": feature.deviation}
    spread.update(usual_miss=feature.usual_miss, codes=feature.codes, values=feature.values)
    return {**shared, "kind": "number", "decimals": feature.decimals, **spread}


def feature_from(record: Stored) -> Feature:
    name = as_tuples(record["name"])
    if record["kind"] == "one_hot":
        dtypes = tuple(map(dtype_from, record["dtypes"]))
        return OneHot(name, as_tuples(record["columns"]), dtypes, as_tuples(record["levels"]))
    dtype = dtype_from(record["dtype"])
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
            "category" if column.dtype.name == "category" else dtype_record(column.dtype),
        )
        for name, column in columns
    ]


def filler_from(record: Sequence[tuple[Name, Label, Json]]) -> pd.DataFrame | None:
    columns = {
        name: pd.Series([cell], dtype="category" if dtype == "category" else dtype_from(dtype))
        for name, cell, dtype in record
    }
    return pd.DataFrame(columns) if columns else None
