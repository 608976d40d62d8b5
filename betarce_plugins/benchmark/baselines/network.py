"""Logistic regression and ReLU networks as plain weights, for the methods that need them."""

from __future__ import annotations

import numpy as np

from ..._support import require
from ..._types import Model
from ..method import NotApplicable


class Network:
    """Layers `(weights, bias)` that end in one logit, which is positive for the target class."""

    def __init__(self, layers: list[tuple[np.ndarray, np.ndarray]]) -> None:
        self.layers = layers

    @staticmethod
    def fits(estimator: Model) -> bool:
        return hasattr(estimator, "coef_") or hasattr(estimator, "coefs_")

    @classmethod
    def of(cls, estimator: Model, target: int = 1) -> Network:
        if not cls.fits(estimator):
            raise NotApplicable("it needs the weights of a linear model or a ReLU network")
        if hasattr(estimator, "coef_"):
            layers = [(estimator.coef_.T, estimator.intercept_)]
        else:
            layers = list(zip(estimator.coefs_, estimator.intercepts_))
        sign = 1 if target else -1
        return cls([*layers[:-1], (sign * layers[-1][0], sign * layers[-1][1])])

    def logits_and_gradients(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        active = []
        for weights, bias in self.layers[:-1]:
            vectors = np.maximum(vectors @ weights + bias, 0)
            active.append(vectors > 0)
        weights, bias = self.layers[-1]
        gradients = np.broadcast_to(weights.T, vectors.shape)
        for (earlier, _), on in zip(self.layers[-2::-1], reversed(active)):
            gradients = (gradients * on) @ earlier.T
        return (vectors @ weights + bias)[:, 0], gradients

    def lowest_logits(self, vectors: np.ndarray, delta: float) -> np.ndarray:
        """A lower bound on the logit when every weight and bias may move by `delta`."""
        weights, bias = self.layers[0]
        centre = vectors @ weights + bias
        slack = delta * (np.abs(vectors).sum(axis=1, keepdims=True) + 1)
        low, high = centre - slack, centre + slack
        for weights, bias in self.layers[1:]:
            low, high = np.maximum(low, 0), np.maximum(high, 0)
            least, most = weights - delta, weights + delta
            low, high = (
                low @ np.maximum(least, 0) + high @ np.minimum(least, 0) + bias - delta,
                high @ np.maximum(most, 0) + low @ np.minimum(most, 0) + bias + delta,
            )
        return low[:, 0]

    def as_torch(self) -> Model:
        torch = require("torch", "ellice")
        parts = []
        for weights, bias in self.layers:
            layer = torch.nn.Linear(*weights.shape)
            layer.weight.data = torch.tensor(weights.T, dtype=torch.float32)
            layer.bias.data = torch.tensor(bias, dtype=torch.float32)
            parts += [layer, torch.nn.ReLU()]
        return torch.nn.Sequential(*parts[:-1])
