"""PyTorch: a module takes tensors, and answers at random while it is in training mode."""

from __future__ import annotations

import sys
import threading

import numpy as np

from ..._types import Model, ModelInput
from .base import Library

_MODES = threading.RLock()  # another thread must not switch dropout back on during a call


class Torch(Library):
    def predict(self, model: Model, rows: ModelInput) -> np.ndarray:
        if hasattr(model, "predict"):
            return model.predict(rows)
        torch = sys.modules["torch"]
        weight = next(model.parameters(), torch.zeros(1))
        values = np.asarray(rows, dtype=float)
        inputs = torch.tensor(values, dtype=weight.dtype, device=weight.device)
        with _MODES, torch.no_grad():
            modes = [(part, part.training) for part in model.modules()]
            model.eval()
            try:
                return model(inputs).cpu().numpy().reshape(len(inputs), -1).astype(float)
            finally:
                for part, training in modes:
                    part.training = training

    def output(self, model: Model) -> str | None:
        return None
