"""The interface for training one model from a recipe, and its version for a user's trainer."""

from __future__ import annotations

import inspect
from typing import Callable, Mapping, Sequence

import numpy as np

from .._compat import Protocol
from .._types import Model
from .calling import can_predict
from .fit_params import FitCall, LabelFormat, validation_data
from .inputs import InputFormat
from .libraries import library_of
from .pipelines import estimators_in, final_estimator
from .recipe import Recipe

Trainer = Callable[..., Model]
_SEED_WITHOUT_SEED_CHANGE = 0


class Retraining(Protocol):
    """One way to train a model as the deployed one was trained."""

    caveats: Sequence[str]  # where it is known to differ from the user's training
    ignores_seeds: bool
    is_opaque: bool  # whether it has unknown parts, which repeated rows might mislead

    def check_parameters(self, names: Sequence[str]) -> None:
        """Raise if a recipe could not set these hyperparameters."""

    def minds_copies(self, recipe: Recipe) -> bool:
        """Whether copies of a row are known to change what the training does."""

    def train(self, recipe: Recipe, rng: np.random.Generator) -> Model:
        """A new model."""


class ByTrainer:
    """Calls the user's `trainer(X, y, seed, **arguments)`."""

    caveats: Sequence[str] = ()
    ignores_seeds = False  # as far as we can know
    is_opaque = True

    def __init__(
        self,
        trainer: Trainer,
        inputs: InputFormat,
        original: Recipe,
        given: Mapping[str, object],
        label_format: LabelFormat = np.asarray,
        deployed: Model = None,
    ) -> None:
        self._trainer, self._call = trainer, FitCall(inputs, original, given, label_format)
        # The deployed model shows a part of what the trainer does. Its splits cannot get our folds.
        self._minds_copies = any(
            library_of(part).minds_copies(part) or library_of(part).splits_rows(part)
            for part in estimators_in(deployed)
        )
        if deployed is not None and not validation_data(given):
            last = final_estimator(deployed)
            self._minds_copies |= library_of(last).was_validated(last)

    def check_parameters(self, names: Sequence[str]) -> None:
        names = [*names, *self._call.names]
        try:
            inspect.signature(self._trainer).bind("X", "y", "seed", **dict.fromkeys(names))
        except TypeError as error:
            call = ", ".join(["X", "y", "seed", *(f"{name}=..." for name in names)])
            raise TypeError(f"trainer must accept the call trainer({call}): {error}.") from error

    def minds_copies(self, recipe: Recipe) -> bool:
        return self._minds_copies

    def train(self, recipe: Recipe, rng: np.random.Generator) -> Model:
        rows, labels, arguments = self._call(recipe)
        seed = _SEED_WITHOUT_SEED_CHANGE if recipe.seed is None else recipe.seed
        return self._trainer(rows, labels, seed, **{**arguments, **recipe.params})


def check_trained(model: Model) -> Model:
    if not can_predict(model):
        raise TypeError(f"trainer must return the fitted model; it returned {model!r}.")
    return model
