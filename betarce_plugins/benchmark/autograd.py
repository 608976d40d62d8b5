"""The gradients of any torch module, whatever its layers."""

from __future__ import annotations

import copy
import sys

import numpy as np

from .._types import Model
from ..models.predictor import could_be_probabilities
from .methods.network import unwrapped


class Autograd:
    """The target's logit against the strongest other class, as `Network` gives it."""

    def __init__(self, module: Model, vectors: np.ndarray, target: int) -> None:
        self._module, self._target = copy.deepcopy(module).cpu().double().eval(), target
        outputs = self._module(sys.modules["torch"].tensor(vectors)).detach().numpy()
        self._gives_probabilities = could_be_probabilities(outputs)

    @classmethod
    def guessed(cls, estimator: Model, vectors: np.ndarray, target: int) -> Autograd | None:
        steps, last = unwrapped(estimator)
        return cls(last, vectors, target) if hasattr(last, "named_modules") and not steps else None

    def logits_and_gradients(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        torch = sys.modules["torch"]
        inputs = torch.tensor(vectors, dtype=torch.float64, requires_grad=True)
        scores = self._module(inputs).reshape(len(inputs), -1)
        if scores.shape[1] == 1:
            other = 1 - scores if self._gives_probabilities else torch.zeros_like(scores)
            scores = torch.cat([other, scores], dim=1)
        if self._gives_probabilities:
            scores = scores.clamp_min(1e-300).log()
        others = scores[:, [j for j in range(scores.shape[1]) if j != self._target]]
        logits = scores[:, self._target] - others.max(dim=1)[0]
        (gradients,) = torch.autograd.grad(logits.sum(), inputs)
        return logits.detach().numpy(), gradients.numpy()
