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
from .._types import Model
from .changes import draw_seed
from .clones import check_clonable, clone_of, owner_of, parameter_names
from .fit_params import FitCall, LabelFormat, validation_data
from .folds import folds_of, taking_folds
from .inputs import InputFormat
from .libraries import SEED_NAMES, is_known, library_of
from .lost_state import HandSetState, NamedColumns, resolve_as_fitted
from .pipelines import estimators_in, final_estimator, fit_prefix, is_pipeline
from .recipe import Recipe

# A parameter that says where a training writes, such as FLAML's log_file_name.
_OUTPUT_PATH = re.compile(r"(log|checkpoint|snapshot|save|output)s?_?(file|path|dir|folder)")


class ByCloning:
    """Fits clones of the deployed model, with the settings that its library lets us read off it."""

    def __init__(
        self,
        model: Model,
        inputs: InputFormat,
        original: Recipe,
        given: Mapping[str, object],
        label_format: LabelFormat = np.asarray,
    ) -> None:
        check_clonable(model)
        self._template, prefix = clone_of(model), _prefix(model)
        resolve_as_fitted(model, self._template)
        arguments, caveats = self._recover(model, given)
        self.caveats: Sequence[str] = [*lost_training(model, given), *caveats]
        self._call = FitCall(inputs, original, arguments, label_format, f"{prefix}sample_weight")
        self._named_columns = NamedColumns(model, arguments, prefix)
        self._hand_set = HandSetState(model, self._template)

        parts = estimators_in(self._template)
        self.ignores_seeds = all(library_of(part).ignores_seeds(part) for part in parts)
        self.is_opaque = not all(map(is_known, parts))
        self._minds_copies = any(library_of(p).minds_copies(p) for p in estimators_in(model))

    def check_parameters(self, names: Sequence[str]) -> None:
        for name in names:
            owner, inner_name = owner_of(self._template, name)
            if not library_of(owner).has_parameter(owner, inner_name):
                known = parameter_names(self._template)
                nested = [other for other in known if other.endswith(f"__{name}")]
                raise ValueError(
                    f"Architecture names {name!r}, which is no parameter of the model. "
                    f"{suggest(nested[0] if nested else name, known)}"
                )

    def minds_copies(self, recipe: Recipe) -> bool:
        model = self._with_parameters(recipe) if recipe.params else self._template
        given_folds = set(map(id, taking_folds(model)))
        return self._minds_copies or any(
            library_of(part).minds_copies(part)
            or (id(part) not in given_folds and library_of(part).splits_rows(part))
            for part in estimators_in(model)
        )

    def train(self, recipe: Recipe, rng: np.random.Generator) -> Model:
        model = self._with_parameters(recipe)
        rows, labels, arguments = self._call(recipe)
        _reseed(model, arguments, recipe, rng)
        for part in estimators_in(model):
            library_of(part).confine(part)
        arguments.update(self._named_columns.positions_in(model, rows, labels))
        given_folds = set(map(id, taking_folds(model)))
        with ExitStack() as stack:
            for part in estimators_in(model):
                eased = library_of(part).eased(part, recipe.stretch) if recipe.stretch != 1 else {}
                paths = _scratch_paths(part.get_params(deep=False), stack)
                _set_temporarily(part, {**eased, **paths}, stack)
                folds = partial(folds_of, recipe) if id(part) in given_folds else None
                stack.enter_context(library_of(part).training(part, folds))
            model.fit(rows, labels, **{**arguments, **_scratch_paths(arguments, stack)})
        self._hand_set.carry_to(model)
        return model

    def _recover(
        self, model: Model, given: Mapping[str, object]
    ) -> tuple[dict[str, object], Sequence[str]]:
        """The arguments of `fit`, with those that the fitted estimator shows; and any caveats."""
        fitted, fresh = final_estimator(model), final_estimator(self._template)
        if type(fresh) is not type(fitted):  # a search chose among kinds of estimator
            return dict(given), ()
        of_last = _of_last_step(model, given)
        try:
            caveats = library_of(fitted).recover(fitted, fresh, of_last)
        except NotFittedError:  # a backtest passes an unfitted model, which shows nothing more
            return dict(given), ()
        return _with_last_step_arguments(self._template, given, of_last), caveats

    def _with_parameters(self, recipe: Recipe) -> Model:
        model = clone_of(self._template)
        # Outer names go first, since they may put in the step that an inner name is about.
        for name in sorted(recipe.params, key=lambda name: name.count("__")):
            owner, inner_name = owner_of(model, name)
            library_of(owner).set_parameter(owner, inner_name, clone_of(recipe.params[name]))
        return model


def addressed(model: Model, given: Mapping[str, object]) -> dict[str, object]:
    """`fit_params` as the model's `fit` takes them. A pipeline needs the name of its last step."""
    prefix = fit_prefix(model) if is_pipeline(model) and not routes_metadata() else ""
    return {name if "__" in name else prefix + name: value for name, value in given.items()}


def lost_training(model: Model, given: Mapping[str, object]) -> list[str]:
    """A sentence on each part of the model's training that no clone can repeat."""
    last = final_estimator(model)
    try:
        return library_of(last).lost_training(last, _of_last_step(model, addressed(model, given)))
    except NotFittedError:
        return []


def restated(model: Model, given: Mapping[str, object]) -> tuple[Model, dict[str, object]]:
    """The model's settings alone, without anything that it learnt from its rows.

    Returns an unfitted clone and the arguments of its `fit`. If it needs rows to validate on and
    has none, the arguments for those are empty lists.
    """
    check_clonable(model)
    clone, given = clone_of(model), addressed(model, given)
    last, fresh = final_estimator(model), final_estimator(clone)
    of_last = _of_last_step(model, given)
    # A search may have chosen another kind of estimator.
    validates = library_of(fresh).restate(
        last if type(last) is type(fresh) else fresh, fresh, of_last
    )
    if validates and not validation_data(of_last):
        # A LightGBM that has eval_X and eval_y warns if it is given eval_set.
        names = ["eval_X", "eval_y"] if has_fit_parameter(fresh, "eval_X") else ["eval_set"]
        of_last.update({name: [] for name in names})
    return clone, _with_last_step_arguments(clone, given, of_last)


def _prefix(model: Model) -> str:
    return "" if routes_metadata() else fit_prefix(model)


def _of_last_step(model: Model, given: Mapping[str, object]) -> dict[str, object]:
    prefix = _prefix(model)
    return {name[len(prefix) :]: given[name] for name in given if name.startswith(prefix)}


def _with_last_step_arguments(
    clone: Model, given: Mapping[str, object], of_last: Mapping[str, object]
) -> dict[str, object]:
    last, prefix = final_estimator(clone), _prefix(clone)
    added = [name for name in of_last if prefix + name not in given]
    if added and routes_metadata() and last is not clone:
        last.set_fit_request(**dict.fromkeys(added, True))
    return {**given, **{prefix + name: value for name, value in of_last.items()}}


def _reseed(
    model: Model, arguments: dict[str, object], recipe: Recipe, rng: np.random.Generator
) -> None:
    """Set the seeds of the model, and those among the arguments of its `fit`."""
    seeds = rng if recipe.seed is None else np.random.default_rng(recipe.seed)

    def reseed(seed: object, none_is_fixed: bool = False) -> object:
        # With a generator, or in most libraries with None, the user's refits would differ too.
        is_fixed = isinstance(seed, (int, np.integer)) or (seed is None and none_is_fixed)
        return seed if is_fixed and recipe.seed is None else draw_seed(seeds)

    for part in estimators_in(model):
        library = library_of(part)
        library.set_seeds(part, partial(reseed, none_is_fixed=library.has_default_seed))
    for name in arguments:
        if name.rpartition("__")[2] in SEED_NAMES:
            arguments[name] = reseed(arguments[name])


def _set_temporarily(part: Model, settings: Mapping[str, object], stack: ExitStack) -> None:
    if settings:
        library, usual = library_of(part), part.get_params(deep=False)
        stack.callback(library.set_params, part, {name: usual[name] for name in settings})
        library.set_params(part, settings)


def _scratch_paths(settings: Mapping[str, object], stack: ExitStack) -> dict[str, str]:
    """A temporary place for each output path, so that the user's files are not overwritten."""
    paths = {}
    for name, path in settings.items():
        kind = _OUTPUT_PATH.search(name)
        if kind and path and isinstance(path, (str, os.PathLike)):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            is_folder = kind[2] in ("dir", "folder") or os.path.isdir(path)
            paths[name] = folder if is_folder else os.path.join(folder, os.path.basename(path))
    return paths
