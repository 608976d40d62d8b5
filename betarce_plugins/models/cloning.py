"""Retraining by cloning the deployed model."""

from __future__ import annotations

import os
import re
import tempfile
from contextlib import ExitStack
from functools import partial
from typing import Mapping, Sequence

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import has_fit_parameter

from .._compat import routes_metadata
from .._support import suggest
from .._types import Model, Setting
from . import fit_params
from .changes import draw_seed
from .clones import check_clonable, clone_of, owner_of, parameter_names
from .folds import folds_of, taking_folds
from .inputs import InputFormat
from .libraries import SEED_NAMES, is_known, library_of
from .lost_state import HandSetState, NamedColumns, resolve_as_fitted
from .pipelines import estimators_in, final_estimator, fit_prefix, is_pipeline
from .recipe import Recipe
from .retraining import LabelFormat, check_given_once

# A parameter that says where a training writes, such as FLAML's log_file_name.
_OUTPUT_PATH = re.compile(r"(log|checkpoint|snapshot|save|output)s?_?(file|path|dir|folder)")


class ByCloning:
    """Fits clones of the deployed model, with what its library lets us read off it."""

    def __init__(
        self,
        model: Model,
        inputs: InputFormat,
        original: Recipe,
        given: Mapping[str, Setting],
        label_format: LabelFormat = np.asarray,
    ) -> None:
        check_clonable(model)
        self._inputs, self._label_format = inputs, label_format
        self._template = clone_of(model)
        self._weight_name = f"{_prefix(model)}sample_weight"
        weighted = [] if original.sample_weight is None else [self._weight_name]
        check_given_once([*given, *weighted])
        resolve_as_fitted(model, self._template)
        arguments, caveats = self._recover(model, given)
        self.caveats: Sequence[str] = [*lost_training(model, given), *caveats]
        self._named_columns = NamedColumns(model, arguments, _prefix(model))
        self._hand_set = HandSetState(model, self._template)
        rows = inputs.from_frame(original.X) if given else None
        self._fixed = fit_params.fixed(arguments, rows, original)

        parts = estimators_in(self._template)
        self.ignores_seeds = all(library_of(part).ignores_seeds(part) for part in parts)
        self.is_opaque = not all(map(is_known, parts))
        self._minds_copies = any(library_of(p).minds_copies(p) for p in estimators_in(model))

    def check_parameters(self, names: Sequence[str]) -> None:
        for name in names:
            owner, own_name = owner_of(self._template, name)
            if not library_of(owner).has_parameter(owner, own_name):
                known = parameter_names(self._template)
                nested = [other for other in known if other.endswith(f"__{name}")]
                raise ValueError(
                    f"Architecture names {name!r}, which is no parameter of the model. "
                    f"{suggest(nested[0] if nested else name, known)}"
                )

    def minds_copies(self, recipe: Recipe) -> bool:
        model = self._with_parameters(recipe) if recipe.params else self._template
        steered = set(map(id, taking_folds(model)))
        return self._minds_copies or any(
            library_of(part).minds_copies(part)
            or (id(part) not in steered and library_of(part).splits_rows(part))
            for part in estimators_in(model)
        )

    def train(self, recipe: Recipe, rng: np.random.Generator) -> Model:
        model = self._with_parameters(recipe)
        rows, labels = self._inputs.from_frame(recipe.X), self._label_format(recipe.y)
        arguments = fit_params.for_one_model(self._fixed, rows, recipe)
        if recipe.sample_weight is not None:
            arguments[self._weight_name] = recipe.sample_weight
        _reseed(model, arguments, recipe, rng)
        for part in estimators_in(model):
            library_of(part).confine(part)
        arguments.update(self._named_columns.positions_in(model, rows, labels))
        steered = set(map(id, taking_folds(model)))
        with ExitStack() as stack:
            for part in estimators_in(model):
                eased = library_of(part).eased(part, recipe.stretch) if recipe.stretch != 1 else {}
                paths = _scratch_paths(part.get_params(deep=False), stack)
                _set_for_now(part, {**eased, **paths}, stack)
                folds = partial(folds_of, recipe) if id(part) in steered else None
                stack.enter_context(library_of(part).training(part, folds))
            model.fit(rows, labels, **{**arguments, **_scratch_paths(arguments, stack)})
        self._hand_set.carry_to(model)
        return model

    def _recover(
        self, model: Model, given: Mapping[str, Setting]
    ) -> tuple[dict[str, Setting], Sequence[str]]:
        """The arguments of `fit`, with those that the fitted estimator shows; and any caveats."""
        fitted, fresh = final_estimator(model), final_estimator(self._template)
        if type(fresh) is not type(fitted):  # a search chose among kinds of estimator
            return dict(given), ()
        own = _of_last_step(model, given)
        try:
            caveats = library_of(fitted).recover(fitted, fresh, own)
        except NotFittedError:  # a backtest takes a bare recipe, which shows nothing more
            return dict(given), ()
        return _with_those_of_last_step(self._template, given, own), caveats

    def _with_parameters(self, recipe: Recipe) -> Model:
        model = clone_of(self._template)
        # Outer names go first, since they may put in the step that an inner name is about.
        for name in sorted(recipe.params, key=lambda name: name.count("__")):
            owner, own_name = owner_of(model, name)
            library_of(owner).set_parameter(owner, own_name, clone_of(recipe.params[name]))
        return model


def addressed(model: Model, given: Mapping[str, Setting]) -> dict[str, Setting]:
    """`fit_params` as the model's `fit` takes them. A pipeline needs the name of its last step."""
    prefix = fit_prefix(model) if is_pipeline(model) and not routes_metadata() else ""
    return {name if "__" in name else prefix + name: value for name, value in given.items()}


def lost_training(model: Model, given: Mapping[str, Setting]) -> list[str]:
    """A sentence on each part of the model's training that no clone can repeat."""
    last = final_estimator(model)
    try:
        return library_of(last).lost_training(last, _of_last_step(model, addressed(model, given)))
    except NotFittedError:
        return []


def restated(model: Model, given: Mapping[str, Setting]) -> tuple[Model, dict[str, Setting]]:
    """The recipe alone, with nothing that the model learnt from its rows.

    Returns an unfitted clone and the arguments of its `fit`. If it needs rows to validate on and
    has none, the arguments for those are empty lists.
    """
    check_clonable(model)
    clone, given = clone_of(model), addressed(model, given)
    last, fresh, own = final_estimator(model), final_estimator(clone), _of_last_step(model, given)
    # A search may have chosen another kind of estimator.
    validates = library_of(fresh).restate(last if type(last) is type(fresh) else fresh, fresh, own)
    if validates and not fit_params.validation_data(own):
        # LightGBM warns of eval_set, since it has the other two.
        names = ["eval_X", "eval_y"] if has_fit_parameter(fresh, "eval_X") else ["eval_set"]
        own.update({name: [] for name in names})
    return clone, _with_those_of_last_step(clone, given, own)


def _prefix(model: Model) -> str:
    return "" if routes_metadata() else fit_prefix(model)


def _of_last_step(model: Model, given: Mapping[str, Setting]) -> dict[str, Setting]:
    prefix = _prefix(model)
    return {name[len(prefix) :]: given[name] for name in given if name.startswith(prefix)}


def _with_those_of_last_step(
    clone: Model, given: Mapping[str, Setting], own: Mapping[str, Setting]
) -> dict[str, Setting]:
    last, prefix = final_estimator(clone), _prefix(clone)
    added = [name for name in own if prefix + name not in given]
    if added and routes_metadata() and last is not clone:
        last.set_fit_request(**dict.fromkeys(added, True))
    return {**given, **{prefix + name: value for name, value in own.items()}}


def _reseed(
    model: Model, arguments: dict[str, Setting], recipe: Recipe, rng: np.random.Generator
) -> None:
    """Set the seeds of the model, and those among the arguments of its `fit`."""
    seeds = rng if recipe.seed is None else np.random.default_rng(recipe.seed)

    def reseed(seed: Setting, none_is_fixed: bool = False) -> Setting:
        # Left at a generator, or in most libraries at None, the user's own refits would differ too.
        is_fixed = isinstance(seed, (int, np.integer)) or (seed is None and none_is_fixed)
        return seed if is_fixed and recipe.seed is None else draw_seed(seeds)

    for part in estimators_in(model):
        library = library_of(part)
        library.set_seeds(part, partial(reseed, none_is_fixed=library.has_default_seed))
    for name in arguments:
        if name.rpartition("__")[2] in SEED_NAMES:
            arguments[name] = reseed(arguments[name])


def _set_for_now(part: Model, settings: Mapping[str, Setting], stack: ExitStack) -> None:
    if settings:
        library, usual = library_of(part), part.get_params(deep=False)
        stack.callback(library.set_params, part, {name: usual[name] for name in settings})
        library.set_params(part, settings)


def _scratch_paths(settings: Mapping[str, Setting], stack: ExitStack) -> dict[str, str]:
    """A temporary place for each output path, so that the user's files are not overwritten."""
    paths = {}
    for name, path in settings.items():
        kind = _OUTPUT_PATH.search(name)
        if kind and path and isinstance(path, (str, os.PathLike)):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            is_folder = kind[2] in ("dir", "folder") or os.path.isdir(path)
            paths[name] = folder if is_folder else os.path.join(folder, os.path.basename(path))
    return paths
