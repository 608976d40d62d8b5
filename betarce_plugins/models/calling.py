"""Calling one model, whatever its library."""

from __future__ import annotations

import numpy as np

from .._types import Model, ModelInput
from .libraries import library_of


def can_predict(model: Model) -> bool:
    answers = hasattr(model, "predict") or hasattr(model, "predict_proba") or callable(model)
    return answers and not isinstance(model, type)


def check_model(model: Model, name: str = "model") -> None:
    if not can_predict(model):
        raise TypeError(
            f"{name} must be a fitted classifier or regressor with predict or predict_proba, a "
            f"torch module, or a function of the rows; got {model!r}."
        )


def model_output(model: Model, rows: ModelInput) -> np.ndarray:
    """What the model itself answers for each row: a label, a number or several."""
    output: np.ndarray = np.asarray(library_of(model).predict(model, safe_copy(rows)))
    if not output.ndim or len(output) != rows.shape[0]:
        raise ValueError(
            f"The model must return an answer for each row, but for {rows.shape[0]} rows it "
            f"returned the shape {output.shape}."
        )
    return output


def safe_copy(rows: ModelInput) -> ModelInput:
    """A copy, since a step such as `StandardScaler(copy=False)` would alter the rows in place."""
    return rows.copy() if hasattr(rows, "copy") else rows
