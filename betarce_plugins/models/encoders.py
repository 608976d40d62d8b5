"""What a fitted pipeline's encoders tell us about the columns."""

from __future__ import annotations

from typing import Iterator

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from .._types import ArrayLike, Model, Name
from .pipelines import first_step


def encoded_columns(model: Model, frame: pd.DataFrame) -> list[Name]:
    """The columns that a fitted pipeline sends to a category encoder."""
    columns = []
    for name, known in _encoder_inputs(model, frame):
        if not frame[name].isin(known).any() and frame[name].notna().any():
            raise ValueError(
                f"The model's encoder knows {name!r} as {known.tolist()[:3]}, but X has "
                f"{frame[name].unique().tolist()[:3]}. Pass the dtypes that it was fitted on."
            )
        columns.append(name)
    return columns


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
