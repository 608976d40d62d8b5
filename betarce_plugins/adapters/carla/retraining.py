"""Retraining CARLA's catalog models without touching the user's model, cache or folder."""

from __future__ import annotations

import io
import os
import sys
import tempfile
import warnings
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Callable, Iterator

import numpy as np
import pandas as pd
from scipy.special import softmax

from ..._support import check_amount, check_count
from ..._types import Model, ModelInput
from ..toolkit import NoEffectWarning, global_seeds

if TYPE_CHECKING:
    from carla import MLModelCatalog

_MOST_EPOCHS = 100_000  # for each of about a hundred models, that is already days
_NEEDED = {
    "pytorch": ("learning_rate", "epochs", "batch_size"),
    "tensorflow": ("epochs", "batch_size"),
}


def catalog_trainer(
    mlmodel: MLModelCatalog,
    *,
    learning_rate: float | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
) -> Callable[..., Model]:
    """A `trainer=` that trains models like this `MLModelCatalog`, by CARLA's training routine.

    Layer sizes and forest sizes are read from the model. The catalog does not store the other
    arguments of `train`, so networks and linear models need them again.

    Args:
        mlmodel: The trained catalog model.
        learning_rate: As given to its `train`.
        epochs: Likewise.
        batch_size: Likewise.

    Returns:
        A function `trainer(X, y, seed)`.

    Raises:
        TypeError: If it is no catalog model.
        ValueError: If it is not trained, or an argument that its backend needs is missing.
    """
    modules = (sys.modules.get(kind.__module__) for kind in type(mlmodel).__mro__)
    routine = next((m.train_model for m in modules if m and hasattr(m, "train_model")), None)
    if routine is None or not hasattr(mlmodel, "model_type"):
        raise TypeError(
            f"{type(mlmodel).__name__} is no MLModelCatalog, so we cannot know how to train it. "
            "Pass trainer=fn, where fn(X, y, seed) returns a new MLModel; or pass models=[...]."
        )
    raw = getattr(mlmodel, "raw_model", None)
    if raw is None:
        raise ValueError("The catalog model is not trained. Call its train method first.")
    if learning_rate is not None:
        learning_rate = check_amount("learning_rate", learning_rate, may_be_zero=False)
    given = {
        "learning_rate": learning_rate,
        "epochs": None if epochs is None else check_count("epochs", epochs, maximum=_MOST_EPOCHS),
        "batch_size": None if batch_size is None else check_count("batch_size", batch_size),
    }
    needed = _NEEDED.get(mlmodel.backend, ())
    missing = [name for name in needed if given[name] is None]
    if missing:
        raise ValueError(
            f"CARLA does not store how this model was trained. Pass {', '.join(missing)} as they "
            "were given to its train method."
        )
    unused = [name for name, value in given.items() if value is not None and name not in needed]
    if unused:
        message = f"CARLA's {mlmodel.backend} training does not use {unused}. Leave that out."
        warnings.warn(
            NoEffectWarning(message, {name: given[name] or 0 for name in unused}), stacklevel=2
        )
    settings = {
        **given,
        "hidden_size": _hidden_sizes(raw, mlmodel.backend),
        "n_estimators": getattr(raw, "n_estimators", None),
        "max_depth": getattr(raw, "max_depth", None),
    }
    return _CatalogTrainer(routine, mlmodel.backend, mlmodel.model_type, settings)


def _hidden_sizes(raw: Model, backend: str) -> list[int]:
    if backend == "pytorch":
        return [part.out_features for part in raw.modules() if hasattr(part, "out_features")][:-1]
    return [layer.units for layer in raw.layers[:-1]] if backend == "tensorflow" else []


@dataclass(frozen=True)
class _CatalogTrainer:
    routine: Callable[..., Model]
    backend: str
    model_type: str
    settings: dict[str, object]

    def __call__(self, X: pd.DataFrame, y: np.ndarray, seed: int, **changed: object) -> Model:
        # The routine reads only these attributes; the user's model stays out of its reach.
        description = SimpleNamespace(
            backend=self.backend, model_type=self.model_type, data=SimpleNamespace(name="betarce")
        )
        labels = pd.Series(y)
        logged = np.unique(y, return_index=True)[1]  # the test rows only feed the printed log

        def train() -> Model:
            tables = X, labels, X.iloc[logged], labels.iloc[logged]
            return self.routine(description, *tables, **{**self.settings, **changed})

        # CARLA's training takes no seed; it draws from the global generators.
        with global_seeds(seed), redirect_stdout(io.StringIO()):
            if self.backend != "tensorflow":
                return train()
            tf = sys.modules["tensorflow"]
            with _scratch_folder(), tf.Graph().as_default(), tf.compat.v1.Session():
                tf.compat.v1.set_random_seed(seed)
                return _DenseNetwork(train().get_weights())


@contextmanager
def _scratch_folder() -> Iterator[None]:
    """CARLA's TensorFlow network saves itself into the working folder."""
    previous = os.getcwd()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        try:
            yield
        finally:
            os.chdir(previous)


class _DenseNetwork:
    """A ReLU network in numpy. TensorFlow's needs its graph, and the thread that made it."""

    def __init__(self, weights: list[np.ndarray]) -> None:
        self.layers = list(zip(weights[::2], weights[1::2]))

    def predict(self, rows: ModelInput) -> np.ndarray:
        values = np.asarray(rows, dtype=np.float32)
        for kernel, bias in self.layers[:-1]:
            values = np.maximum(values @ kernel + bias, 0)
        kernel, bias = self.layers[-1]
        return softmax(values @ kernel + bias, axis=1)
