"""The deployed model in a form that has gradients: as plain weights, or as a torch module."""

from __future__ import annotations

import copy
import sys
from typing import Callable, List, NamedTuple, Tuple

import numpy as np
from scipy.special import expit

from ..._support import require
from ..._types import Model
from ...models.pipelines import final_estimator, transformers
from ...models.predictor import could_be_probabilities
from ...scoring.preprocessing import as_numbers
from ..data.classifiers import Classifier

Layers = List[Tuple[np.ndarray, np.ndarray]]  # weights, (inputs, outputs), and a bias


class _Activation(NamedTuple):
    apply: Callable[[np.ndarray], np.ndarray]  # must be increasing, for `lowest_logits`
    slope: Callable[[np.ndarray], np.ndarray]  # in terms of its output
    torch_name: str


_ACTIVATIONS = {
    "relu": _Activation(lambda z: np.maximum(z, 0), lambda a: a > 0, "ReLU"),
    "tanh": _Activation(np.tanh, lambda a: 1 - a**2, "Tanh"),
    "logistic": _Activation(expit, lambda a: a * (1 - a), "Sigmoid"),
    "identity": _Activation(np.asarray, np.ones_like, "Identity"),
}


class Network:
    """Layers that end in the target's logit against each other class. The lowest one counts."""

    def __init__(self, layers: Layers, activation: str = "relu") -> None:
        self.layers, self.activation = layers, activation

    @classmethod
    def guessed(cls, estimator: Model, vectors: np.ndarray, target: int) -> Network | None:
        """The network that the weights suggest. The caller must check it against the model."""
        steps, last = _unwrapped(estimator)
        layers, activation = _layers_of(last)
        if not layers:
            return None
        if steps:  # if they only scale and encode, they fold into the first layer
            inputs = vectors
            for step in steps:
                inputs = step.transform(inputs.copy())
            with_ones = np.column_stack([vectors, np.ones(len(vectors))])
            affine = np.linalg.lstsq(with_ones, as_numbers(inputs), rcond=None)[0] @ layers[0][0]
            layers[0] = affine[:-1], affine[-1] + layers[0][1]
        weights, bias = layers[-1]
        if weights.shape[1] == 1:
            weights, bias = weights * [0, 1], bias * [0, 1]
        others = np.arange(len(bias)) != target
        contrasts = weights[:, [target]] - weights[:, others], bias[target] - bias[others]
        return cls([*layers[:-1], contrasts], activation)

    def logits_and_gradients(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        activation, slopes = _ACTIVATIONS[self.activation], []
        for weights, bias in self.layers[:-1]:
            vectors = activation.apply(vectors @ weights + bias)
            slopes.append(activation.slope(vectors))
        weights, bias = self.layers[-1]
        logits = vectors @ weights + bias
        gradients = weights.T[logits.argmin(axis=1)]
        for (earlier, _), slope in zip(self.layers[-2::-1], reversed(slopes)):
            gradients = (gradients * slope) @ earlier.T
        return logits.min(axis=1), gradients

    def lowest_logits(self, vectors: np.ndarray, delta: float) -> np.ndarray:
        """A lower bound on the logit when every weight and bias may move by `delta`."""
        weights, bias = self.layers[0]
        centre = vectors @ weights + bias
        slack = delta * (np.abs(vectors).sum(axis=1, keepdims=True) + 1)
        low, high = centre - slack, centre + slack
        for weights, bias in self.layers[1:]:
            ends = [_ACTIVATIONS[self.activation].apply(end)[..., None] for end in (low, high)]
            products = [end * (weights + shift) for end in ends for shift in (-delta, delta)]
            low = np.minimum.reduce(products).sum(axis=1) + bias - delta
            high = np.maximum.reduce(products).sum(axis=1) + bias + delta
        return low.min(axis=1)

    def logits_of_copies(
        self, vectors: np.ndarray, delta: float, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """(count, vectors): each copy has every weight and bias moved uniformly within `delta`."""
        for i, (weights, bias) in enumerate(self.layers):
            vectors = _ACTIVATIONS[self.activation].apply(vectors) if i else vectors
            vectors = vectors @ (weights + rng.uniform(-delta, delta, (count, *weights.shape)))
            vectors += bias + rng.uniform(-delta, delta, (count, 1, len(bias)))
        return vectors.min(axis=2)

    def as_torch(self) -> Model:
        torch = require("torch", "ellice")
        parts = []
        for weights, bias in self.layers:
            layer = torch.nn.Linear(*weights.shape)
            layer.weight.data = torch.tensor(weights.T, dtype=torch.float32)
            layer.bias.data = torch.tensor(bias, dtype=torch.float32)
            parts += [layer, getattr(torch.nn, _ACTIVATIONS[self.activation].torch_name)()]
        return torch.nn.Sequential(*parts[:-1])


class Autograd:
    """Any torch module, whatever its layers. It gives logits and gradients as `Network` does."""

    def __init__(self, module: Model, vectors: np.ndarray, target: int) -> None:
        self._module, self._target = copy.deepcopy(module).cpu().double().eval(), target
        outputs = self._module(sys.modules["torch"].tensor(vectors)).detach().numpy()
        self._gives_probabilities = could_be_probabilities(outputs)

    @classmethod
    def guessed(cls, estimator: Model, vectors: np.ndarray, target: int) -> Autograd | None:
        steps, last = _unwrapped(estimator)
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


def _unwrapped(estimator: Model) -> tuple[list[Model], Model]:
    """The steps that vectors pass through, and the model or torch module that scores them."""
    steps, last = transformers(estimator), final_estimator(estimator)
    if isinstance(last, Classifier):
        inner_steps, last = _unwrapped(last.predictor.model)
        steps += inner_steps
    return steps, getattr(last, "module_", last)  # where skorch keeps its module


def _layers_of(model: Model) -> tuple[Layers, str]:
    if hasattr(model, "coefs_"):
        return list(zip(model.coefs_, model.intercepts_)), model.activation
    if hasattr(model, "coef_") and hasattr(model, "intercept_"):
        weights = as_numbers(model.coef_).T
        return [(weights, np.broadcast_to(model.intercept_, weights.shape[1]))], "identity"
    modules = list(model.modules()) if hasattr(model, "named_modules") else []
    kinds = [type(module).__name__ for module in modules]
    layers = [
        (np.array(part.weight.tolist()).T, _bias_of(part))
        for part, kind in zip(modules, kinds)
        if kind == "Linear"
    ]
    # A module often calls relu as a function, which leaves no trace among its parts.
    return layers, next((n for n, a in _ACTIVATIONS.items() if a.torch_name in kinds[:-1]), "relu")


def _bias_of(layer: Model) -> np.ndarray:
    return np.zeros(layer.out_features) if layer.bias is None else np.array(layer.bias.tolist())
