"""Training one model from a recipe: by cloning the deployed one, or by the user's trainer."""

from __future__ import annotations

import copy
import inspect
from contextlib import ExitStack
from functools import partial
from typing import Callable, Mapping, Sequence

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import has_fit_parameter

from .._compat import Protocol, routes_metadata
from .._support import suggest
from .._types import Model, Setting
from . import fit_params
from .calling import can_predict, replaced_methods
from .changes import Recipe, draw_seed
from .folds import copies_as_weights, folds_of, given_the_rows
from .inputs import InputFormat
from .libraries import library_of
from .pipelines import estimators_in, final_estimator, fit_prefix, is_pipeline, layers

Trainer = Callable[..., Model]
_SEED_WITHOUT_SEED_CHANGE = 0
_REMEDY = "Pass trainer=fn(X, y, seed), or models=[...] that you have trained."
_FROZEN = (
    "The model is frozen or prefit, so retraining would not change it. For a cut-off, pass the "
    "estimator inside it, and call robustify(..., target=..., threshold=0.8). For a calibration "
    "or a tuned threshold, pass trainer=fn, where fn(X, y, seed) splits the rows, fits a new "
    "estimator on one part, and returns the wrapper fitted on the other."
)


class Retraining(Protocol):
    """One way to train a model as the deployed one was trained."""

    caveats: Sequence[str]  # where it is known to differ from the user's own training
    ignores_seeds: bool
    straddles_splits: bool  # whether copies of a row can land on both sides of a validation split

    def check_parameters(self, names: Sequence[str]) -> None:
        """Raise if a recipe could not set these hyperparameters."""

    def train(self, recipe: Recipe, rng: np.random.Generator) -> Model:
        """A new model."""


class ByTrainer:
    """Calls the user's `trainer(X, y, seed, **arguments)`."""

    caveats: Sequence[str] = ()
    ignores_seeds = straddles_splits = False  # as far as we can know

    def __init__(
        self, trainer: Trainer, inputs: InputFormat, original: Recipe, given: Mapping[str, Setting]
    ) -> None:
        self._trainer, self._inputs = trainer, inputs
        self._names = [*given, *([] if original.sample_weight is None else ["sample_weight"])]
        _check_given_once(self._names)
        self._fixed = (
            fit_params.fixed(given, inputs.from_frame(original.X), original) if given else {}
        )

    def check_parameters(self, names: Sequence[str]) -> None:
        names = [*names, *self._names]
        try:
            inspect.signature(self._trainer).bind("X", "y", "seed", **dict.fromkeys(names))
        except TypeError as error:
            call = ", ".join(["X", "y", "seed", *(f"{name}=..." for name in names)])
            raise TypeError(f"trainer must accept the call trainer({call}): {error}.") from error

    def train(self, recipe: Recipe, rng: np.random.Generator) -> Model:
        rows = self._inputs.from_frame(recipe.X)
        arguments = {**fit_params.for_one_model(self._fixed, rows, recipe), **recipe.params}
        if recipe.sample_weight is not None:
            arguments["sample_weight"] = recipe.sample_weight
        seed = _SEED_WITHOUT_SEED_CHANGE if recipe.seed is None else recipe.seed
        return self._trainer(rows, recipe.y, seed, **arguments)


class ByCloning:
    """Fits clones of the deployed model, with what its library lets us read off it."""

    def __init__(
        self,
        model: Model,
        inputs: InputFormat,
        original: Recipe,
        given: Mapping[str, Setting],
        y_shape: tuple[int, ...] = (-1,),
    ) -> None:
        _check_retrainable(model)
        self._inputs, self._y_shape = inputs, y_shape
        self._template = _clone(model)
        self._prefix = "" if routes_metadata() else fit_prefix(model)
        self._weight_name = f"{self._prefix}sample_weight"
        weighted = [] if original.sample_weight is None else [self._weight_name]
        _check_given_once([*given, *weighted])
        arguments, self.caveats = self._recover(final_estimator(model), given)
        rows = inputs.from_frame(original.X) if given else None
        self._fixed = fit_params.fixed(arguments, rows, original)

        parts = estimators_in(self._template)
        self.ignores_seeds = all(library_of(part).ignores_seeds(part) for part in parts)
        self.straddles_splits = _splits_unsteered(self._template) and not _takes_weights(
            self._template
        )

    def check_parameters(self, names: Sequence[str]) -> None:
        for name in names:
            owner, own_name = _owner(self._template, name)
            if not library_of(owner).has_parameter(owner, own_name):
                known = _parameter_names(self._template)
                nested = [other for other in known if other.endswith(f"__{name}")]
                raise ValueError(
                    f"Architecture names {name!r}, which is no parameter of the model. "
                    f"{suggest(nested[0] if nested else name, known)}"
                )

    def train(self, recipe: Recipe, rng: np.random.Generator) -> Model:
        model = self._configured(recipe, rng)
        if recipe.has_copies and _splits_unsteered(model) and _takes_weights(model):
            recipe = copies_as_weights(recipe, self._weight_name, rng)
        rows = self._inputs.from_frame(recipe.X)
        arguments = fit_params.for_one_model(self._fixed, rows, recipe)
        if recipe.sample_weight is not None:
            arguments[self._weight_name] = recipe.sample_weight
        steered = {id(part) for part in _taking_folds(model)}
        with ExitStack() as stack:
            for part in estimators_in(model):
                folds = partial(folds_of, recipe) if id(part) in steered else None
                stack.enter_context(library_of(part).training(part, folds))
            model.fit(rows, recipe.y.reshape(self._y_shape), **arguments)
        return model

    def _recover(
        self, fitted: Model, given: Mapping[str, Setting]
    ) -> tuple[dict[str, Setting], Sequence[str]]:
        """The arguments of `fit`, with those that the fitted estimator shows; and any caveats."""
        fresh, prefix = final_estimator(self._template), self._prefix
        if type(fresh) is not type(fitted):  # a search chose among kinds of estimator
            return dict(given), ()
        own = {name[len(prefix) :]: given[name] for name in given if name.startswith(prefix)}
        try:
            caveats = library_of(fitted).recover(fitted, fresh, own)
        except NotFittedError:  # a backtest takes a bare recipe, which shows nothing more
            return dict(given), ()
        added = [name for name in own if prefix + name not in given]
        if added and routes_metadata() and fresh is not self._template:
            fresh.set_fit_request(**dict.fromkeys(added, True))
        return {**given, **{prefix + name: value for name, value in own.items()}}, caveats

    def _configured(self, recipe: Recipe, rng: np.random.Generator) -> Model:
        model = _clone(self._template)
        # Outer names go first, since they may put in the step that an inner name is about.
        for name in sorted(recipe.params, key=lambda name: name.count("__")):
            owner, own_name = _owner(model, name)
            library_of(owner).set_parameter(owner, own_name, _clone(recipe.params[name]))
        seeds = rng if recipe.seed is None else np.random.default_rng(recipe.seed)

        def reseed(seed: Setting) -> Setting:
            # Left at None or at a generator, the user's own refits would differ too.
            is_fixed = isinstance(seed, (int, np.integer))
            return seed if is_fixed and recipe.seed is None else draw_seed(seeds)

        for part in estimators_in(model):
            library_of(part).set_seeds(part, reseed)
            library_of(part).confine(part)
        return model


def addressed(model: Model, given: Mapping[str, Setting]) -> dict[str, Setting]:
    """`fit_params` as the model's `fit` takes them. A pipeline needs the name of its last step."""
    prefix = fit_prefix(model) if is_pipeline(model) and not routes_metadata() else ""
    return {name if "__" in name else prefix + name: value for name, value in given.items()}


def restated(model: Model, given: Mapping[str, Setting]) -> tuple[Model, dict[str, Setting]]:
    """The recipe alone, with nothing that the model learnt from its rows.

    Returns an unfitted clone and the arguments of its `fit`. If it needs rows to validate on and
    has none, the arguments for those are empty lists.
    """
    _check_retrainable(model)
    clone, given = _clone(model), addressed(model, given)
    last, fresh = final_estimator(model), final_estimator(clone)
    prefix = "" if routes_metadata() else fit_prefix(model)
    own = {name[len(prefix) :]: given[name] for name in given if name.startswith(prefix)}
    # A search may have chosen another kind of estimator.
    validates = library_of(fresh).restate(last if type(last) is type(fresh) else fresh, fresh, own)
    if validates and not fit_params.validation_data(own):
        # LightGBM warns of eval_set, since it has the other two.
        names = ["eval_X", "eval_y"] if has_fit_parameter(fresh, "eval_X") else ["eval_set"]
        own.update({name: [] for name in names})
    added = [name for name in own if prefix + name not in given]
    if added and routes_metadata() and fresh is not clone:
        fresh.set_fit_request(**dict.fromkeys(added, True))
    return clone, {**given, **{prefix + name: value for name, value in own.items()}}


def check_trained(model: Model) -> Model:
    if not can_predict(model):
        raise TypeError(f"trainer must return the fitted model; it returned {model!r}.")
    return model


def _clone(model: Model) -> Model:
    if not is_pipeline(model) or type(model).__name__ == "FrozenEstimator":
        return library_of(model).clone(model)
    # Each step is cloned by its own library's rule.
    shell = copy.copy(model)
    shell.steps = [("empty", "passthrough")]
    shell = library_of(shell).clone(shell)
    shell.steps = [(name, _clone(step)) for name, step in model.steps]
    return shell


def _owner(model: Model, name: str) -> tuple[Model, str]:
    """The innermost estimator that a parameter such as "pipeline__step__depth" belongs to."""
    outer, nested, rest = name.partition("__")
    inner = model.get_params().get(outer) if nested else None
    return _owner(inner, rest) if hasattr(inner, "fit") else (model, name)


def _parameter_names(model: Model) -> list[str]:
    names = library_of(model).parameter_names(model)
    for outer, part in model.get_params().items():
        if hasattr(part, "fit") and hasattr(part, "get_params"):
            names += [f"{outer}__{name}" for name in library_of(part).parameter_names(part)]
    return list(dict.fromkeys(names))


def _taking_folds(model: Model) -> list[Model]:
    return [part for part in given_the_rows(model) if library_of(part).takes_folds(part)]


def _splits_unsteered(model: Model) -> bool:
    """Whether a part of it validates on a split that we cannot give our folds to."""
    splitting = [part for part in estimators_in(model) if library_of(part).splits_rows(part)]
    return len(splitting) > len(_taking_folds(model))


def _takes_weights(model: Model) -> bool:
    """Whether `sample_weight` can stand for copies of the rows."""
    last = given_the_rows(model)[-1]
    reachable = last is final_estimator(model) and (last is model or not routes_metadata())
    return reachable and all(has_fit_parameter(p, "sample_weight") for p in estimators_in(last))


def _check_given_once(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise ValueError("The weights are both in sample_weight= and in fit_params. Drop one.")


def _check_retrainable(model: Model) -> None:
    if not (hasattr(model, "get_params") and hasattr(model, "fit")):
        raise TypeError(
            f"{type(model).__name__} is no scikit-learn estimator to retrain. {_REMEDY}"
        )
    for layer in layers(model):
        kinds = {type(part).__name__ for part in (layer, getattr(layer, "estimator", None))}
        if "FrozenEstimator" in kinds or str(getattr(layer, "cv", "")) == "prefit":
            raise ValueError(_FROZEN)
    for part in (*layers(model), *estimators_in(model)):
        for method in replaced_methods(part):
            raise ValueError(
                f"{type(part).__name__}'s {method} was replaced on the fitted object, which a "
                f"retrained clone would lose. For a cut-off, use threshold=. Or: {_REMEDY}"
            )
