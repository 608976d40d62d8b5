"""What a fitted model does with its columns: which are categories, documents, or dropped."""

from __future__ import annotations

from typing import Iterator, Sequence

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from .._types import Label, Model, Name
from ..features.columns import FEW_LEVELS
from .inputs import fitted_names, spellings_of
from .libraries import library_of
from .pipelines import final_estimator, first_step


def encoded_columns(model: Model, frame: pd.DataFrame) -> list[Name]:
    """The columns that it sends to a category encoder, or reads as categories itself."""
    columns = _native_categories(model, frame)
    for name, known in _encoder_inputs(model, frame):
        if not frame[name].isin(known).any() and frame[name].notna().any():
            raise ValueError(
                f"The model's encoder knows {name!r} as {_examples(known.tolist())}, but X has "
                f"{_examples(frame[name].unique().tolist())}. Pass the dtypes that it was fitted "
                "on."
            )
        columns.append(name)
    return columns


def known_categories(model: Model, rows: pd.DataFrame) -> dict[Name, list[Label]]:
    """The levels that a model's category encoders were fitted on.

    Args:
        model: A fitted model.
        rows: A frame with its columns.

    Returns:
        The levels, for each column that it sends to such an encoder.
    """
    return {name: known.tolist() for name, known in _encoder_inputs(model, rows)}


def dropped_columns(model: Model, columns: Sequence[Name]) -> list[Name]:
    """The columns that its first step leaves out."""
    selections = _selections(model, columns)
    used = {name for part, names in selections if not _is_drop(part) for name in names}
    return [name for name in columns if name not in used] if selections else []


def text_columns(model: Model, columns: Sequence[Name]) -> list[Name]:
    """The columns that it reads as documents."""
    vectorizers = (CountVectorizer, HashingVectorizer)
    return [
        name
        for part, names in _selections(model, columns)
        for name in names
        if isinstance(first_step(part), vectorizers)
    ]


def _examples(levels: list[Label]) -> str:
    if len(levels) <= FEW_LEVELS:
        return str(levels[:3])
    return f"{len(levels)} values of the type {type(levels[0]).__name__}"


def _is_drop(part: Model) -> bool:
    return isinstance(part, str) and part == "drop"


def _selections(model: Model, columns: Sequence[Name]) -> list[tuple[Model, list[Name]]]:
    """Each part of a `ColumnTransformer` that comes first, with the columns that it gets."""
    first = first_step(model)
    names = list(getattr(first, "feature_names_in_", columns))
    names = names if set(names) <= set(columns) else list(columns)  # as for an array
    if not isinstance(first, ColumnTransformer):
        return []
    table, selections = pd.DataFrame(columns=names), []
    for _, part, chosen in getattr(first, "transformers_", ()):
        ends = [chosen.start, chosen.stop] if isinstance(chosen, slice) else np.ravel(chosen)
        by_name = any(isinstance(end, str) for end in ends)
        key = chosen if isinstance(chosen, slice) else list(ends)
        try:
            selections.append((part, list((table.loc if by_name else table.iloc)[:, key])))
        except LookupError:
            return []  # X lacks a column, which `fit` reports when it first calls the model
    return selections


def _native_categories(model: Model, frame: pd.DataFrame) -> list[Name]:
    last = final_estimator(model)
    if first_step(model) is not last:
        return []  # its columns are no longer the user's
    try:
        positions = library_of(last).categorical_positions(last)
    except NotFittedError:
        return []  # `fit` reports that, when it first calls the model
    spellings = spellings_of(list(frame.columns))
    names = [spellings.get(name) for name in fitted_names(model) or ()]
    order = names if names and None not in names else list(frame.columns)
    return [order[j] for j in positions if j < len(order)]


def _encoder_inputs(model: Model, frame: pd.DataFrame) -> Iterator[tuple[Name, np.ndarray]]:
    first = first_step(model)
    columns = list(frame.columns)
    parts = [(first, [n for n in getattr(model, "feature_names_in_", columns) if n in columns])]
    for part, names in _selections(model, columns) or parts:
        *before, last = (step for _, step in getattr(part, "steps", [("", part)]))
        only_imputed = all(isinstance(step, SimpleImputer) for step in before)
        if only_imputed and isinstance(last, (OneHotEncoder, OrdinalEncoder)):
            levels = getattr(last, "categories_", ())
            if len(names) == len(levels):
                yield from zip(names, levels)
