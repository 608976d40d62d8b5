"""The space of admissible models, and drawing independent models from it."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Callable, Sequence

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from tqdm.auto import tqdm

from .._process import global_seeds, single_threaded
from .._support import suggest
from .._types import Model, Setting
from .calling import can_predict, own_copy, replaced_methods
from .changes import (
    AddData,
    Architecture,
    Change,
    Recipe,
    Seed,
    apply_changes,
    draw_seed,
    unmixed,
)
from .inputs import InputFormat
from .pipelines import final_estimator, fit_prefix, layers

Trainer = Callable[..., Model]
DOES_NOT_VARY = (
    "The model space does not vary: {}, so every row would be certified whatever its true "
    "robustness. Add a change that matters to this model, such as Bootstrap()."
)
_SEED_WITHOUT_SEED_CHANGE = 0
_SHUFFLING_SOLVERS = ("liblinear", "sag", "saga")


@dataclass(frozen=True, eq=False)
class ModelSpace:
    """The distribution of the models that retraining may produce."""

    model: Model
    trainer: Trainer | None
    changes: Sequence[Change]
    inputs: InputFormat
    X: pd.DataFrame
    y: np.ndarray
    sample_weight: np.ndarray | None = None

    def __post_init__(self) -> None:
        changes = list(unmixed(self.changes))
        drawn = [name for c in changes if isinstance(c, Architecture) for name in c.space]
        if self.trainer is None:
            _check_retrainable(self.model, drawn)
        else:
            weighted = [] if self.sample_weight is None else ["sample_weight"]
            _check_trainer(self.trainer, [*drawn, *weighted])
        if not changes:
            raise ValueError(DOES_NOT_VARY.format("there are no changes"))
        only_seeds = all(isinstance(change, Seed) for change in changes)
        if only_seeds and self.trainer is None and _ignores_seed(self.model):
            raise ValueError(DOES_NOT_VARY.format("this model's training ignores the seed"))
        for change in changes:
            if isinstance(change, AddData):  # its faults should not wait for the training
                change(self._recipe(), np.random.default_rng(0))

    def sample(
        self, stream: np.random.SeedSequence, n_models: int, n_jobs: int | None, label: str | None
    ) -> list[Model]:
        """Train independent models. One failure fails all: dropping it would bias the sample."""
        with global_seeds():
            jobs = Parallel(n_jobs=n_jobs, return_as="generator")(
                delayed(self._train)(seed) for seed in stream.spawn(n_models)
            )
            return list(tqdm(jobs, label, n_models, leave=False, disable=None if label else True))

    def _recipe(self) -> Recipe:
        X, y, weights = map(own_copy, (self.X, self.y, self.sample_weight))
        return Recipe(X, y, sample_weight=weights, schema=self.inputs.schema)

    def _train(self, seed: np.random.SeedSequence) -> Model:
        rng = np.random.default_rng(seed)
        # Changes and trainers may draw from the global generators, so each model has its own.
        with global_seeds(int(seed.spawn(1)[0].generate_state(1)[0])):
            return self._fit(apply_changes(self.changes, self._recipe(), rng), rng)

    def _fit(self, recipe: Recipe, rng: np.random.Generator) -> Model:
        try:
            with single_threaded():
                rows = self.inputs.from_frame(recipe.X)
                if self.trainer is None:
                    model = _configured_clone(self.model, recipe, rng)
                    model.fit(rows, recipe.y, **_weights_for(self.model, recipe))
                else:
                    fixed = _SEED_WITHOUT_SEED_CHANGE if recipe.seed is None else recipe.seed
                    options = {**recipe.params, **_weights_for(None, recipe)}
                    model = self.trainer(rows, recipe.y, fixed, **options)
        except Exception as error:
            drawn = f" with {dict(recipe.params)}" if recipe.params else ""
            raise RuntimeError(
                f"Retraining failed{drawn}: {type(error).__name__}: {error}. Every model of the "
                "space must train. Narrow the changes, or pass a trainer= that handles this."
            ) from error
        if not can_predict(model):
            raise TypeError(f"trainer must return the fitted model; it returned {model!r}.")
        return model


def _weights_for(model: Model, recipe: Recipe) -> dict[str, Setting]:
    """The weights as an argument of `fit`. A pipeline hands them to its last step."""
    route = fit_prefix(model)
    return {} if recipe.sample_weight is None else {f"{route}sample_weight": recipe.sample_weight}


def _configured_clone(model: Model, recipe: Recipe, rng: np.random.Generator) -> Model:
    copy = clone(model).set_params(**clone(dict(recipe.params), safe=False))
    seeds = rng if recipe.seed is None else np.random.default_rng(recipe.seed)

    def reseeded(current: Setting) -> Setting:
        # Left at None, a model would draw from the global generator.
        return draw_seed(seeds) if recipe.seed is not None or current is None else current

    settings = {}
    for name, value in sorted(copy.get_params().items()):
        leaf = name.rpartition("__")[2]
        if leaf in ("random_state", "random_seed"):
            settings[name] = reseeded(value)
        elif leaf == "n_jobs" and (value is not None or _uses_every_core(copy, name)):
            settings[name] = 1  # the models train side by side instead
        elif _is_shuffling_splitter(value):
            value.random_state = reseeded(value.random_state)
    return copy.set_params(**settings)


def _uses_every_core(model: Model, parameter: str) -> bool:
    owner = parameter.rpartition("__")[0]
    estimator = model.get_params()[owner] if owner else model
    return any(k.__module__.startswith(("lightgbm", "xgboost")) for k in type(estimator).__mro__)


def _is_shuffling_splitter(value: Setting) -> bool:
    splits = hasattr(value, "get_n_splits") and hasattr(value, "random_state")
    return splits and getattr(value, "shuffle", True)


def _ignores_seed(model: Model) -> bool:
    params = model.get_params()
    n_seeds = sum(
        name.endswith(("random_state", "random_seed")) or _is_shuffling_splitter(value)
        for name, value in params.items()
    )
    last = final_estimator(model)
    if isinstance(last, LogisticRegression) and last.solver not in _SHUFFLING_SOLVERS:
        n_seeds -= 1  # it has a random_state, but this solver never uses it
    return n_seeds <= 0


def _check_retrainable(model: Model, drawn: Sequence[str]) -> None:
    remedy = "Pass trainer=fn(X, y, seed), or models=[...] that you have trained."
    if not (hasattr(model, "get_params") and hasattr(model, "fit")):
        raise TypeError(f"{type(model).__name__} is no scikit-learn estimator to retrain. {remedy}")
    last = final_estimator(model)
    for part in (last, getattr(last, "estimator", None)):
        if type(part).__name__ == "FrozenEstimator" or str(getattr(part, "cv", "")) == "prefit":
            raise ValueError(
                "The model is frozen or prefit, so retraining would not change it. Pass the "
                f"estimator inside it. Or: {remedy}"
            )
    params = model.get_params()
    for part in (*layers(model), *params.values()):
        for method in replaced_methods(part):
            raise ValueError(
                f"{type(part).__name__}'s {method} was replaced on the fitted object, which a "
                f"retrained clone would lose. {remedy}"
            )
    for name in drawn:
        if name not in params:
            nested = [known for known in params if known.endswith(f"__{name}")]
            raise ValueError(
                f"Architecture names {name!r}, which is no parameter of the model. "
                f"{suggest(nested[0] if nested else name, params)}"
            )


def _check_trainer(trainer: Trainer, drawn: Sequence[str]) -> None:
    try:
        inspect.signature(trainer).bind("X", "y", "seed", **dict.fromkeys(drawn))
    except TypeError as error:
        call = ", ".join(["X", "y", "seed", *(f"{name}=..." for name in drawn)])
        raise TypeError(f"trainer must accept the call trainer({call}): {error}.") from error
