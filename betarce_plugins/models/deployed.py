"""Checks on the deployed model, and what it tells us about its task."""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from .._compat import is_regressor
from .classifier import Classifier, can_predict, is_network_output, own_output
from .pipelines import first_step


def check_classifier(model: Any, name: str = "model") -> None:
    if not can_predict(model) or isinstance(model, type):
        raise TypeError(
            f"{name} must be a fitted classifier with a predict method, or a torch module; "
            f"got {model!r}."
        )
    if is_regressor(model):
        raise TypeError(f"{name} is a regressor. BetaRCE certifies a class: pass a classifier.")


def inspect_model(model: Any, rows: Any, y: np.ndarray | None) -> Classifier:
    """Learn the model's classes from its answers on training rows."""
    try:
        output = own_output(model, rows)
    except NotFittedError as error:
        raise NotFittedError("The model is not fitted. Fit it before BetaRCE does.") from error
    except Exception as error:
        raise ValueError(
            f"The model cannot predict the rows of X ({type(error).__name__}: {error}). Pass a "
            "fitted model, and X with the columns and dtypes that it was fitted on."
        ) from error

    network = is_network_output(output)
    seen = [] if y is None else np.unique(y).tolist()
    if hasattr(model, "classes_"):
        classes = np.asarray(model.classes_).tolist()
    elif network:
        width = max(2, output.shape[1])
        classes = seen if len(seen) == width else list(range(width))
    elif output.dtype.kind == "f" and (output != np.round(output)).any():
        raise TypeError(
            "The model's predict returns fractions, like a regressor's. It must return class "
            "labels, or a column of probabilities for each class."
        )
    else:
        classes = seen or np.unique(output).tolist()
    strangers = [label for label in seen if label not in classes]
    if strangers:
        raise ValueError(
            f"y has the labels {strangers[:5]}, but the model's classes are {classes}. Pass the "
            "labels that the model was fitted on."
        )
    if len(classes) < 2:
        raise ValueError(f"The model shows only the class {classes}. Pass y with every class.")
    return Classifier(model, classes, outputs_logits=network and are_logits(output))


def are_logits(output: np.ndarray) -> bool:
    return bool(output.min() < 0 or output.max() > 1)


def encoded_columns(model: Any, frame: pd.DataFrame) -> list[Any]:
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


def _encoder_inputs(model: Any, frame: pd.DataFrame) -> Iterator[tuple[Any, np.ndarray]]:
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


def _chosen_columns(model: Any, frame: pd.DataFrame, chosen: Any) -> list[Any]:
    names = pd.Series(getattr(model, "feature_names_in_", frame.columns))
    if not isinstance(chosen, slice) and np.asarray(chosen).dtype.kind in "biu":
        chosen = names.iloc[list(chosen)] if len(names) == frame.shape[1] else []
    return [] if isinstance(chosen, slice) else [name for name in chosen if name in frame.columns]
