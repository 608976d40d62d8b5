"""Undoing DiCE's casts: it keeps floats as float32 and every category as text."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np
import pandas as pd
from dice_ml import Data
from dice_ml.diverse_counterfactuals import CounterfactualExamples

from ..._types import Model, Name, Table
from ..toolkit import Schema, as_frame, known_categories

LARGEST_INT32 = 2**31 - 1  # DiCE keeps integers in 32 bits, so larger ones turn negative
_LOWEST_PLAUSIBLE = -(2**28)  # an integer below this has most likely overflowed
_MISSING = {"nan": np.nan, "None": None, "<NA>": np.nan, "NaT": np.nan}  # as DiCE spells them
_FEWEST_ROWS = 10  # fewer are an example of the columns, and no model's training rows
CALL_FIT = "Call explainer.fit(X_train, y_train) first, with the rows that the model was fitted on."


def holds_rows(data: Data) -> bool:
    """False if it was given only metadata."""
    return hasattr(data, "data_df")


def levels_of(data: Data, name: Name) -> list[str]:
    return list(data.data_df[name].unique() if holds_rows(data) else data.categorical_levels[name])


def training_rows(data: Data, queries: pd.DataFrame, model: Model) -> pd.DataFrame:
    """The features of the table inside DiCE's `Data`, with the dtypes of the user's queries."""
    columns, queries = {}, queries[data.feature_names]
    for name, stored in data.data_df[data.feature_names].items():
        asked = queries[name]
        if name not in data.continuous_feature_names:
            text = stored.astype(object)
            words = [
                w for w in _MISSING if (text == w).any() and _is_missing(w, name, queries, model)
            ]
            cells = [_MISSING[cell] if cell in words else cell for cell in text.tolist()]
            columns[name] = _from_text(pd.Series(cells, text.index, dtype=object), asked)
        elif stored.dtype.kind == "f":
            columns[name] = stored if asked.dtype == np.float32 else _without_float32_noise(stored)
        elif stored.min() < _LOWEST_PLAUSIBLE or asked.abs().max() > LARGEST_INT32:
            raise ValueError(
                f"DiCE stores {name!r} in 32 bits, which is too few for its values, so the table "
                f"in its Data is damaged. {CALL_FIT}"
            )
        else:
            columns[name] = stored.astype(np.int64)
    return pd.DataFrame(columns)


def check_enough(data: Data, model: Model) -> None:
    """DiCE itself needs only the ranges and levels, so its `Data` may hold just a few rows."""
    n_classes = np.size(getattr(model, "classes_", ()))
    if not holds_rows(data):
        held = "only metadata, so there is nothing"
    elif len(data.data_df) < _FEWEST_ROWS:
        held = f"fewer than {_FEWEST_ROWS} rows, which is too little"
    elif data.data_df[data.outcome_name].nunique() < max(n_classes, 2):
        held = f"only some of the outcomes in {data.outcome_name!r}, which is too little"
    else:
        return
    raise ValueError(f"DiCE's Data holds {held} to retrain on. {CALL_FIT} Or pass a fitted rce=.")


def words_for_missing(data: Data, schema: Schema) -> dict[str, list[str]]:
    """By column, DiCE's categories that stand for a missing value."""
    if not holds_rows(data):
        return {}
    described = schema.describe()
    real, words = described.loc[described["kind"] == "category", "levels"], {}
    for name in real.index.intersection(data.categorical_feature_names):
        stored = data.data_df[name].cat.categories
        words[name] = [word for word in _MISSING if word in stored and word not in real[name]]
    return {name: found for name, found in words.items() if found}


def _is_missing(word: str, name: Name, queries: pd.DataFrame, model: Model) -> bool:
    """False if a category really has this name, as it may have "None". DiCE's text cannot tell."""
    if word in queries[name].tolist():
        return False
    known = known_categories(model, queries).get(name)
    if known is not None:
        return word not in known
    try:
        if word == "None" and hasattr(model, "predict"):
            model.predict(queries.assign(**{str(name): None}))
    except Exception:  # noqa: BLE001  A model that refuses a missing value was not fitted on any.
        return False
    return True


def _without_float32_noise(column: pd.Series) -> pd.Series:
    """7.59 for 7.590000152587891. Values that never were float32 stay as they are."""
    wide = column.to_numpy(dtype=float)
    narrow = wide.astype(np.float32)
    shortest = narrow.astype(str).astype(float)
    return pd.Series(np.where(narrow == wide, shortest, wide), index=column.index)


def _from_text(text: pd.Series, example: pd.Series) -> pd.Series:
    dtype = example.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        values = _from_text(text, dtype.categories.to_series())
        # The dtype of the queries may list only the categories that occur in them.
        return values.astype(dtype if values.dropna().isin(dtype.categories).all() else "category")
    held = example.dropna().infer_objects().dtype.kind  # an object column may hold numbers
    if held == "b":
        return text.map({"True": True, "False": False}).astype(dtype)
    if held in "iuf":
        numbers = pd.to_numeric(text, errors="coerce")
        if dtype.kind != "O":
            return numbers
        return numbers.astype(object).where(numbers.notna(), text)
    return text.astype(dtype)


def as_queries(rows: Table, data: Data) -> pd.DataFrame:
    """The user's queries as one frame, from any form that DiCE takes. The features come first."""
    if isinstance(rows, dict):
        rows = [rows]
    if isinstance(rows, list):
        framed = rows and isinstance(rows[0], pd.DataFrame)
        rows = pd.concat(rows) if framed else pd.DataFrame(rows)
    if not hasattr(rows, "columns"):
        raise TypeError("query_instances must be a DataFrame, with a row for each query.")
    given, rows = rows, as_frame(rows, "query_instances")
    extra = rows.drop(columns=data.feature_names, errors="ignore")
    if hasattr(given, "to_pandas") and len(extra.columns):  # only Arrow's dtypes can hold polars'
        extra = given.to_pandas(use_pyarrow_extension_array=True)[list(extra)]
    missing = [name for name in data.feature_names if name not in rows.columns]
    if missing:
        others = f", and has the unknown columns {list(extra)}" if len(extra.columns) else ""
        raise ValueError(
            f"query_instances lacks the columns {missing}{others}. Pass every feature, under the "
            "name that it has in DiCE's Data."
        )
    if data.outcome_name in extra:
        raise ValueError(
            f"query_instances has the outcome column {data.outcome_name!r}, but DiCE's results "
            "need that name for the model's prediction. Drop the column from the queries."
        )
    # A row that went through a Series has the dtype object throughout.
    rows = rows[data.feature_names]
    was_series = data.continuous_feature_names and {dtype.name for dtype in rows.dtypes} == {
        "object"
    }
    to_infer = rows if was_series else rows[data.continuous_feature_names]
    inferred = to_infer.infer_objects().select_dtypes(["number", bool])
    return pd.concat([rows.astype(inferred.dtypes.to_dict()), extra], axis=1)


def queries_of(
    examples: list[CounterfactualExamples], given: Table | None, data: Data
) -> pd.DataFrame:
    """The queries behind earlier results: those that are `given`, else those that DiCE stored."""
    if given is None and not examples:
        given = pd.DataFrame(columns=data.feature_names)
    elif given is None:
        stored = pd.concat([example.test_instance_df for example in examples], ignore_index=True)
        flags = list(stored.drop(columns=data.outcome_name).select_dtypes(bool))
        if flags:
            raise ValueError(
                f"DiCE stores False as True in the columns {flags}, so the queries cannot be read "
                "from its results. Pass query_instances=, the rows that DiCE was given."
            )
        for name in stored.select_dtypes(np.float64):
            stored[name] = _without_float32_noise(stored[name])
        given = stored.drop(columns=data.outcome_name)
    queries = as_queries(given, data)
    if len(queries) != len(examples):
        raise ValueError(
            f"query_instances has {len(queries)} rows, but the explanations are for "
            f"{len(examples)}. Pass the queries that DiCE was given."
        )
    if examples:
        _check_paired(queries, examples, data)
    return queries


def _check_paired(
    queries: pd.DataFrame, examples: list[CounterfactualExamples], data: Data
) -> None:
    """DiCE's casts change the stored queries a little, but do not turn one into another."""
    stored = pd.concat([example.test_instance_df for example in examples])
    numbers, texts = data.continuous_feature_names, data.categorical_feature_names
    ours, theirs = (rows[numbers].to_numpy(dtype=float) for rows in (queries, stored))
    our_texts, their_texts = (rows[texts].astype(str).to_numpy() for rows in (queries, stored))

    def n_differing(i: int, others: slice) -> np.ndarray:
        unlike = ~np.isclose(ours[others], theirs[i], rtol=1e-4)
        return unlike.sum(axis=-1) + (our_texts[others] != their_texts[i]).sum(axis=-1)

    for i in range(len(queries)):
        from_its_pair = n_differing(i, slice(i, i + 1))[0]
        if from_its_pair and n_differing(i, slice(None)).min() < from_its_pair:
            raise ValueError(
                f"Explanation {i} is for another row than row {i} of query_instances. Pass the "
                "queries in the order in which DiCE was given them."
            )


def shown(example: CounterfactualExamples) -> pd.DataFrame:
    """The counterfactuals that DiCE displays and serialises for a query."""
    frame = example.final_cfs_df_sparse
    frame = example.final_cfs_df if frame is None else frame
    return example.test_instance_df.iloc[:0] if frame is None or not len(frame) else frame


def repaired(
    example: CounterfactualExamples,
    query: pd.DataFrame,
    data: Data,
    missing: Mapping[str, Sequence[str]],
) -> pd.DataFrame:
    """DiCE's rows, with the query's exact value wherever DiCE only meant to keep it.

    It is also put in for one of the `missing` words, since nobody can be advised to lack a value.
    """
    bases, seen = shown(example), example.test_instance_df
    decimals = data.get_decimal_precisions(output_type="dict")
    columns = {}
    for name in data.feature_names:
        asked, cells = query[name].iloc[0], bases[name].to_numpy(dtype=object)
        if name in data.continuous_feature_names:
            cells = _without_float32_noise(bases[name]).to_numpy()
            forms = np.array([asked, seen[name].iloc[0], np.round(asked, decimals[name])], float)
            kept = np.isin(cells.astype(np.float32), forms.astype(np.float32))
        else:
            # NaN is what DiCE makes of an integer `category` column.
            kept = pd.isna(cells) | bases[name].isin(missing.get(name, ())).to_numpy()
        columns[name] = [asked if is_kept else cell for is_kept, cell in zip(kept, cells)]
    return pd.DataFrame(columns, dtype=object)
