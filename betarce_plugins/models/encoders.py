"""Which columns a fitted model treats as categories."""

from __future__ import annotations

from typing import Iterator

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from .._types import ArrayLike, Model, Name
from .inputs import fitted_names, spellings_of
from .libraries import library_of
from .pipelines import final_estimator, first_step


def encoded_columns(model: Model, frame: pd.DataFrame) -> list[Name]:
    """The columns that it sends to a category encoder, or reads as categories itself."""
    columns = _native_categories(model, frame)
    for name, known in _encoder_inputs(model, frame):
        if not frame[name].isin(known).any() and frame[name].notna().any():
            raise ValueError(
                f"The model's encoder knows {name!r} as {known.tolist()[:3]}, but X has "
                f"{frame[name].unique().tolist()[:3]}. Pass the dtypes that it was fitted on."
            )
        columns.append(name)
    return columns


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
    parts = [(first, list(getattr(model, "feature_names_in_", frame.columns)))]
    if isinstance(first, ColumnTransformer):
        parts = [(part, chosen) for _, part, chosen in getattr(first, "transformers_", ())]
    for part, chosen in parts:
        *before, last = (step for _, step in getattr(part, "steps", [("", part)]))
        only_imputed = all(isinstance(step, SimpleImputer) for step in before)
        if only_imputed and isinstance(last, (OneHotEncoder, OrdinalEncoder)):
            names, levels = _chosen_columns(model, frame, chosen), getattr(last, "categories_", ())
            if len(names) == len(levels):
                yield from zip(names, levels)


def _chosen_columns(model: Model, frame: pd.DataFrame, chosen: ArrayLike) -> list[Name]:
    names = pd.Series(getattr(model, "feature_names_in_", frame.columns))
    if not isinstance(chosen, slice) and np.asarray(chosen).dtype.kind in "biu":
        chosen = names.iloc[list(chosen)] if len(names) == frame.shape[1] else []
    return [] if isinstance(chosen, slice) else [name for name in chosen if name in frame.columns]
