"""Keras: `predict` draws a progress bar, and goes through the rows 32 at a time."""

from __future__ import annotations

from ..._types import Model, ModelInput
from .base import Library


class Keras(Library):
    def predict(self, model: Model, rows: ModelInput) -> ModelInput:
        if not getattr(getattr(model, "predict", None), "__module__", "").startswith("keras."):
            return super().predict(model, rows)  # the user's method may lack those arguments
        return model.predict(rows, batch_size=rows.shape[0], verbose=0)
