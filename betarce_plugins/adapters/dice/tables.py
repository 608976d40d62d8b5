"""Undoing DiCE's casts: it keeps floats as float32 and every category as text."""

from __future__ import annotations

import copy

import numpy as np
import pandas as pd

from ..._types import DType, HostObject, ModelInput, Table
from ..toolkit import Schema

_WORDS = {"True": True, "False": False}


def training_data(
    data: HostObject, example: pd.DataFrame | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """The table inside DiCE's `Data`, typed like `example`, a table of the user's queries."""
    columns = {}
    for name in data.feature_names:
        stored = data.data_df[name]
        dtype = None if example is None else example[name].dtype
        if name in data.continuous_feature_names:
            columns[name] = _widened(stored, dtype)
        else:
            columns[name] = _from_text(stored.astype(object), dtype)
    return pd.DataFrame(columns), data.data_df[data.outcome_name].to_numpy()


def _widened(stored: pd.Series, dtype: DType) -> pd.Series:
    if stored.dtype.kind != "f":
        return stored.astype(np.int64)
    return stored if dtype == np.float32 else without_float32_noise(stored)


def without_float32_noise(column: pd.Series) -> pd.Series:
    """7.59 for 7.590000152587891. Values that never were float32 stay as they are."""
    wide = column.to_numpy(dtype=float)
    narrow = wide.astype(np.float32)
    shortest = narrow.astype(str).astype(float)
    return pd.Series(np.where(narrow == wide, shortest, wide), index=column.index)


def _from_text(text: pd.Series, dtype: DType) -> pd.Series:
    text = text.where(~text.isin(["nan", "<NA>"]))
    if isinstance(dtype, pd.CategoricalDtype):
        values = _from_text(text, dtype.categories.dtype)
        # A query's own dtype may list only the categories of the query.
        return values.astype(dtype if values.dropna().isin(dtype.categories).all() else "category")
    if dtype is not None and dtype.kind == "b":
        return text.map(_WORDS).astype(dtype)
    if dtype is not None and dtype.kind in "iuf":
        return pd.to_numeric(text)
    return text if dtype is None else text.astype(dtype)


def in_order(rows: Table, data: HostObject) -> pd.DataFrame:
    """The user's queries as one frame, from any of the forms that DiCE takes."""
    if isinstance(rows, dict):
        rows = [rows]
    if isinstance(rows, list):
        framed = rows and isinstance(rows[0], pd.DataFrame)
        rows = pd.concat(rows) if framed else pd.DataFrame(rows)
    if not isinstance(rows, pd.DataFrame) or rows.empty:
        raise TypeError("query_instances must be a DataFrame with at least one row.")
    missing = [name for name in data.feature_names if name not in rows.columns]
    unknown = [name for name in rows.columns if name not in data.feature_names]
    if missing or unknown:
        raise ValueError(
            f"query_instances lacks the columns {missing} and has the unknown columns {unknown}. "
            "Pass exactly the features, without the outcome."
        )
    # A row that went through a Series has the dtype object throughout.
    rows = rows[data.feature_names]
    inferred = rows.infer_objects().select_dtypes(["number", bool])
    return rows.astype(inferred.dtypes.to_dict())


def queries_of(examples: list[HostObject], given: Table, data: HostObject) -> pd.DataFrame:
    """The queries behind earlier results: the user's own if given, else those that DiCE stored."""
    if given is None:
        given = pd.concat([example.test_instance_df for example in examples], ignore_index=True)
        given = given.drop(columns=data.outcome_name)
        flags = list(given.select_dtypes(bool))
        if flags:
            raise ValueError(
                f"DiCE stores the query's False as True in {flags}, so these results do not say "
                "who asked. Pass query_instances=, the rows that DiCE was given."
            )
        for name in given.select_dtypes(np.float64):
            given[name] = without_float32_noise(given[name])
    queries = in_order(given, data)
    if len(queries) != len(examples):
        raise ValueError(
            f"query_instances has {len(queries)} rows, but the explanations are for "
            f"{len(examples)}. Pass the queries that DiCE was given."
        )
    return queries


def shown(example: HostObject) -> pd.DataFrame:
    """The counterfactuals that DiCE displays and serialises for a query."""
    frame = example.final_cfs_df_sparse
    frame = example.final_cfs_df if frame is None else frame
    return example.test_instance_df.iloc[:0] if frame is None or not len(frame) else frame


def repaired(
    bases: pd.DataFrame, seen: pd.DataFrame, query: pd.DataFrame, data: HostObject
) -> pd.DataFrame:
    """DiCE's rows, with the query's exact value wherever DiCE only meant to keep it.

    `seen` is the query as DiCE returned it.
    """
    decimals = data.get_decimal_precisions(output_type="dict")
    columns = {}
    for name in data.feature_names:
        own, cells = query[name].iloc[0], bases[name].to_numpy(dtype=object)
        if name in data.continuous_feature_names:
            cells = without_float32_noise(bases[name]).to_numpy()
            echoes = np.array([own, seen[name].iloc[0], np.round(own, decimals[name])], dtype=float)
            kept = np.isin(cells.astype(np.float32), echoes.astype(np.float32))
        else:
            kept = pd.isna(cells)  # what DiCE makes of an integer `category` column
        columns[name] = np.where(kept, own, cells)
    return pd.DataFrame(columns)


class _Retyping:
    """Stands before DiCE's transformer and gives the model the dtypes it was fitted on."""

    def __init__(self, transformer: HostObject, schema: Schema, names: list[str]) -> None:
        self._transformer, self._schema, self._names = transformer, schema, names

    def transform(self, rows: pd.DataFrame) -> ModelInput:
        rows = rows.infer_objects().copy()
        for name in self._names:
            rows[name] = self._schema.cast(rows[name])
        return self._transformer.transform(rows)


def sandboxed(
    explainer: HostObject, queries: pd.DataFrame, schema: Schema
) -> tuple[HostObject, pd.DataFrame]:
    """A copy of the explainer, and queries, on which DiCE's casts to and from text do no harm."""
    twin = copy.copy(explainer)
    twin.data_interface = copy.copy(explainer.data_interface)  # DiCE overwrites its ranges
    categorical = explainer.data_interface.categorical_feature_names
    not_text = [
        name
        for name, dtype in schema.describe()["dtype"].items()
        if name in categorical and (dtype.kind != "O" or dtype == "category")
    ]
    if not not_text or explainer.model.transformer.func == "ohe-min-max":
        return twin, queries
    twin.model = copy.copy(explainer.model)
    twin.model.transformer = _Retyping(explainer.model.transformer, schema, not_text)
    as_text = queries.astype(dict.fromkeys(not_text, str))
    return twin, as_text.astype(dict.fromkeys(not_text, object))
