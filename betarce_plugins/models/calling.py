"""Asking one model for its own output."""

from __future__ import annotations

import sys
import threading

import numpy as np

from .._compat import is_regressor
from .._types import Model, ModelInput

PREDICTING_METHODS = ("predict", "predict_proba", "decision_function", "transform")
_TORCH_MODES = threading.RLock()  # another thread must not switch dropout back on during a call


def replaced_methods(part: Model) -> list[str]:
    """The methods that this object has in place of those of its class."""
    own = {} if isinstance(part, type) else getattr(part, "__dict__", {})
    return [name for name in PREDICTING_METHODS if name in own and hasattr(type(part), name)]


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
    with _TORCH_MODES, torch.no_grad():
        modes = [(part, part.training) for part in module.modules()]
        module.eval()
        try:
            return module(inputs).cpu().numpy().reshape(len(inputs), -1).astype(float)
        finally:
            for part, training in modes:
                part.training = training
