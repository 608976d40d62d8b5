"""Undoing DiCE's casts: it keeps floats as float32 and every category as text."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np
import pandas as pd

from ..._types import DType, HostObject, Model, Name, Table
from ..toolkit import Schema, as_frame, known_categories

_WORDS = {"True": True, "False": False}
_MISSING = {"nan": np.nan, "None": None, "<NA>": np.nan, "NaT": np.nan}  # as DiCE spells them
# DiCE's int32 turns a number above 2**31 into a negative one. Real ones are seldom below this.
_LOWEST_BELIEVED, _LARGEST_INT32 = -(2**28), 2**31 - 1
_FEWEST_ROWS = 10  # fewer are an example of the columns, and no model's training rows


def training_data(
    data: HostObject, example: pd.DataFrame, model: Model
) -> tuple[pd.DataFrame, np.ndarray]:
    """The table inside DiCE's `Data`, typed like `example`, a table of the user's queries."""
    columns, example = {}, example[data.feature_names]
    for name in data.feature_names:
        stored = data.data_df[name]
        if name in data.continuous_feature_names:
            _check_not_wrapped(stored, example[name])
            columns[name] = _widened(stored, example[name].dtype)
        else:
            text = stored.astype(object)
            words = [
                w for w in _MISSING if (text == w).any() and not _is_level(w, name, example, model)
            ]
            columns[name] = _from_text(_without(words, text), example[name])
    return pd.DataFrame(columns), data.data_df[data.outcome_name].to_numpy()


def check_enough(data: HostObject, model: Model) -> None:
    """DiCE itself needs only the ranges and levels, so its `Data` may hold just a few rows."""
    n_classes = np.size(getattr(model, "classes_", ()))
    if not hasattr(data, "data_df"):
        held = "only metadata, so there is nothing"
    elif len(data.data_df) < _FEWEST_ROWS:
        n_rows = len(data.data_df)
        held = f"only {n_rows} row{'' if n_rows == 1 else 's'}, which is too little"
    elif data.data_df[data.outcome_name].nunique() < max(n_classes, 2):
        held = f"only some of the outcomes in {data.outcome_name!r}, which is too little"
    else:
        return
    raise ValueError(
        f"DiCE's Data holds {held} to retrain on. Call explainer.fit(X_train, y_train) first, with "
        "the model's own training rows, or pass a fitted rce=."
    )


def words_for_missing(data: HostObject, schema: Schema) -> dict[Name, list[str]]:
    """By column, DiCE's categories that stand for a missing value."""
    if not hasattr(data, "data_df"):
        return {}
    described = schema.describe()
    real = described.loc[described["kind"] == "category", "levels"]
    words = {
        name: [
            w for w in _MISSING if w in data.data_df[name].cat.categories and w not in real[name]
        ]
        for name in real.index.intersection(data.categorical_feature_names)
    }
    return {name: own for name, own in words.items() if own}


def _is_level(word: str, name: Name, example: pd.DataFrame, model: Model) -> bool:
    """Whether a category is really called so, as "None" may be. DiCE's text cannot tell."""
    if word in example[name].tolist():
        return True
    known = known_categories(model, example).get(name)
    if known is not None:
        return word in known
    if word != "None" or not hasattr(model, "predict"):
        return False
    try:
        model.predict(example.assign(**{str(name): None}))
    except Exception:  # noqa: BLE001  A model that refuses a missing value was not fitted on any.
        return True
    return False


def _without(words: list[str], text: pd.Series) -> pd.Series:
    cells = [_MISSING[cell] if cell in words else cell for cell in text.tolist()]
    return pd.Series(cells, text.index, dtype=object)


def _check_not_wrapped(stored: pd.Series, asked: pd.Series) -> None:
    if stored.dtype.kind == "i" and (
        stored.min() < _LOWEST_BELIEVED or asked.abs().max() > _LARGEST_INT32
    ):
        raise ValueError(
            f"DiCE keeps {stored.name!r} in 32 bits, too few for its values, so its table is not "
            "fit to retrain on. Call fit(X_train, y_train) first."
        )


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


def _from_text(text: pd.Series, example: pd.Series) -> pd.Series:
    dtype = example.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        values = _from_text(text, dtype.categories.to_series())
        # A query's own dtype may list only the categories of the query.
        return values.astype(dtype if values.dropna().isin(dtype.categories).all() else "category")
    held = example.dropna().infer_objects().dtype.kind  # an object column may hold numbers
    if held == "b":
        return text.map(_WORDS).astype(dtype)
    if held in "iuf":
        numbers = pd.to_numeric(text, errors="coerce")
        if dtype.kind != "O":
            return numbers
        return numbers.astype(object).where(numbers.notna(), text)
    return text.astype(dtype)


def in_order(rows: Table, data: HostObject) -> pd.DataFrame:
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
    if given is not rows and len(extra.columns):  # from polars, whose types only Arrow's can hold
        extra = given[list(extra)].to_pandas(use_pyarrow_extension_array=True)
    missing = [name for name in data.feature_names if name not in rows.columns]
    if missing:
        others = f", and has the unknown columns {list(extra)}" if len(extra.columns) else ""
        raise ValueError(
            f"query_instances lacks the columns {missing}{others}. Pass every feature, under the "
            "name that it has in DiCE's Data."
        )
    if data.outcome_name in extra:
        raise ValueError(
            f"query_instances has the unknown columns {[data.outcome_name]}, the name that DiCE's "
            "results give the model's prediction. Drop the outcome from the queries."
        )
    # A row that went through a Series has the dtype object throughout.
    rows = rows[data.feature_names]
    was_series = data.continuous_feature_names and all(own.name == "object" for own in rows.dtypes)
    doubted = rows if was_series else rows[data.continuous_feature_names]
    inferred = doubted.infer_objects().select_dtypes(["number", bool])
    return pd.concat([rows.astype(inferred.dtypes.to_dict()), extra], axis=1)


def queries_of(examples: list[HostObject], given: Table, data: HostObject) -> pd.DataFrame:
    """The queries behind earlier results: the user's own if given, else those that DiCE stored."""
    if given is None and not examples:
        given = pd.DataFrame(columns=data.feature_names)
    elif given is None:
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
    if examples:
        _check_paired(queries, examples, data)
    return queries


def _check_paired(queries: pd.DataFrame, examples: list[HostObject], data: HostObject) -> None:
    """DiCE's casts change the stored queries a little, but do not turn one into another."""
    stored = pd.concat([example.test_instance_df for example in examples])
    names = data.feature_names
    numbers = [name for name in names if name in data.continuous_feature_names]
    ours, theirs = (own[numbers].to_numpy(dtype=float) for own in (queries, stored))
    texts = [name for name in names if name not in numbers]
    our_texts, their_texts = (own[texts].astype(str).to_numpy() for own in (queries, stored))

    def n_differing(i: int, others: slice) -> np.ndarray:
        unlike = ~np.isclose(ours[others], theirs[i], rtol=1e-4)
        return unlike.sum(axis=-1) + (our_texts[others] != their_texts[i]).sum(axis=-1)

    for i in range(len(queries)):
        own = n_differing(i, slice(i, i + 1))[0]
        if own and n_differing(i, slice(None)).min() < own:
            raise ValueError(
                f"Explanation {i} is for another row than row {i} of query_instances. Pass the "
                "queries in the order in which DiCE was given them."
            )


def shown(example: HostObject) -> pd.DataFrame:
    """The counterfactuals that DiCE displays and serialises for a query."""
    frame = example.final_cfs_df_sparse
    frame = example.final_cfs_df if frame is None else frame
    return example.test_instance_df.iloc[:0] if frame is None or not len(frame) else frame


def repaired(
    example: HostObject,
    query: pd.DataFrame,
    data: HostObject,
    missing: Mapping[Name, Sequence[str]],
) -> pd.DataFrame:
    """DiCE's rows, with the query's exact value wherever DiCE only meant to keep it.

    It is also put in for one of the `missing` words, since nobody can be advised to lack a value.
    """
    bases, seen = shown(example), example.test_instance_df
    decimals = data.get_decimal_precisions(output_type="dict")
    columns = {}
    for name in data.feature_names:
        own, cells = query[name].iloc[0], bases[name].to_numpy(dtype=object)
        if name in data.continuous_feature_names:
            cells = without_float32_noise(bases[name]).to_numpy()
            echoes = np.array([own, seen[name].iloc[0], np.round(own, decimals[name])], dtype=float)
            kept = np.isin(cells.astype(np.float32), echoes.astype(np.float32))
        else:
            # NaN is what DiCE makes of an integer `category` column.
            kept = pd.isna(cells) | bases[name].isin(missing.get(name, ())).to_numpy()
        columns[name] = [own if is_kept else cell for is_kept, cell in zip(kept, cells)]
    return pd.DataFrame(columns, dtype=object)
