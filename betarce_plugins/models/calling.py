"""Asking one model for its own output."""

from __future__ import annotations

import sys

import numpy as np

from .._compat import is_regressor
from .._types import Model, ModelInput


def is_torch_module(model: Model) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module)


def can_predict(model: Model) -> bool:
    return hasattr(model, "predict") or is_torch_module(model)


def check_model(model: Model, name: str = "model") -> None:
    if not can_predict(model) or isinstance(model, type):
        raise TypeError(
            f"{name} must be a fitted classifier with a predict method, or a torch module; "
            f"got {model!r}."
        )
    if is_regressor(model):
        raise TypeError(f"{name} is a regressor. BetaRCE certifies a class: pass a classifier.")


def own_output(model: Model, rows: ModelInput) -> np.ndarray:
    """What the model itself answers: a label for each row, or a network's outputs."""
    output = np.asarray(model.predict(rows) if hasattr(model, "predict") else _forward(model, rows))
    if not output.ndim or len(output) != rows.shape[0]:
        raise ValueError(f"The model answered {rows.shape[0]} rows with shape {output.shape}.")
    return output


def own_copy(rows: ModelInput) -> ModelInput:
    """A step such as `StandardScaler(copy=False)` would alter what the next model sees."""
    return rows.copy() if hasattr(rows, "copy") else rows


def _forward(module: Model, rows: ModelInput) -> np.ndarray:
    torch = sys.modules["torch"]
    weight = next(module.parameters(), torch.zeros(1))
    inputs = torch.tensor(np.asarray(rows, dtype=float), dtype=weight.dtype, device=weight.device)
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        with torch.no_grad():
            return module(inputs).cpu().numpy().reshape(len(inputs), -1).astype(float)
    finally:
        for part, training in modes:
            part.training = training
