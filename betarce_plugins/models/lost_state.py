"""What the deployed model has beyond its parameters, which a clone would lose."""

from __future__ import annotations

import copy
import numbers
from typing import Iterator, Mapping

import numpy as np
import pandas as pd

from .._types import Column, Model, ModelInput
from .calling import safe_copy
from .clones import clone_of
from .libraries import is_known, library_of
from .pipelines import estimators_in, final_estimator, layers, transformers

_ABSENT = object()
_MOST_MEMBERS = 20  # of an ensemble that are looked at; a longer one repeats a single estimator


class LostState(ValueError):
    """The deployed model has state that a retraining can neither repeat nor copy."""


def resolve_as_fitted(model: Model, clone: Model) -> None:
    """Give each part of the clone the settings that its fitted twin chose by the table's size."""
    fitted = list(_fitted_parts(model, set()))
    for part in estimators_in(clone):
        twins = [twin for twin in fitted if type(twin) is type(part)]
        # Of several, the one with the most parameters in common comes last, and so decides.
        for twin in sorted(twins, key=lambda twin: _n_shared(twin, part)):
            library_of(part).resolve(twin, part)


class HandSetState:
    """What was set on the deployed model after its `fit`, such as a cut-off.

    An attribute is of that kind if the deployed model's differs from a new clone's, and training
    the clone leaves it as it was.
    """

    def __init__(self, model: Model, clone: Model) -> None:
        self._parts = list(zip(_in_line(model), _in_line(clone)))

    def carry_to(self, retrained: Model) -> None:
        for (fitted, new), part in zip(self._parts, _in_line(retrained)):
            if not type(part) is type(fitted) is type(new):
                continue  # a search chose another kind of estimator
            library_of(part).carry(fitted, part)
            if is_known(part) or not hasattr(part, "get_params"):
                continue  # a library's classes read no attribute that their users add
            for name in vars(fitted).keys() - part.get_params(deep=False).keys():
                value, unset = vars(fitted)[name], vars(new).get(name, _ABSENT)
                if _same(vars(part).get(name, _ABSENT), unset) and not _same(value, unset):
                    _carry(part, name, value)


class NamedColumns:
    """The columns that an argument of `fit` lists by position, behind steps that may move them."""

    def __init__(self, model: Model, arguments: Mapping[str, object], prefix: str) -> None:
        last = final_estimator(model)
        listed = {
            key: np.asarray(arguments.get(key))
            for key in (prefix + name for name in library_of(last).column_arguments)
        }
        listed = {
            key: positions for key, positions in listed.items() if positions.dtype.kind in "iu"
        }
        names = _names_out(transformers(model)) if listed else []
        self._names = {key: [names[j] for j in listed[key]] for key in listed if names}

    def positions_in(self, clone: Model, rows: ModelInput, y: Column) -> dict[str, list[int]]:
        """Those arguments for a clone that is about to train on these rows."""
        if not self._names:
            return {}
        steps = [clone_of(step) for step in transformers(clone)]
        for step in steps:
            rows = step.fit_transform(safe_copy(rows), y)
        names = _names_out(steps)
        return {
            key: [names.index(name) for name in listed if name in names]
            for key, listed in self._names.items()
        }


def _names_out(steps: list[Model]) -> list[str]:
    """The names of the columns that leave these fitted steps; empty if a step does not tell."""
    names = None
    try:
        for step in steps:
            names = step.get_feature_names_out(names)
    except (AttributeError, ValueError):
        return []
    return [] if names is None else list(names)


def _in_line(model: Model) -> list[Model]:
    """The parts that the rows pass through one after another."""
    return [*layers(model), *transformers(model)]


def _carry(part: Model, name: str, value: object) -> None:
    if hasattr(value, "fit") or (callable(value) and not name.startswith("_")):
        raise LostState(
            f"The attribute {name!r} of {type(part).__name__} was set outside its fit, so a "
            "retrained clone lacks it, and it is no plain value that we could copy. Pass "
            "trainer=fn(X, y, seed), which trains a model and sets that attribute too."
        )
    if pd.api.types.is_scalar(value) or not name.startswith("_"):  # the others may be caches
        setattr(part, name, copy.deepcopy(value))


def _same(one: Model, other: Model) -> bool:
    if type(one) is type(other) and isinstance(one, dict):
        return _same(list(one.items()), list(other.items()))
    if type(one) is type(other) and isinstance(one, (list, tuple)):
        return len(one) == len(other) and all(map(_same, one, other))
    plain = (str, numbers.Number, np.ndarray)
    are_plain = isinstance(one, plain) and isinstance(other, plain)
    return one is other or (are_plain and np.array_equal(one, other))


def _n_shared(twin: Model, part: Model) -> int:
    theirs, ours = twin.get_params(deep=False), part.get_params(deep=False)
    return sum(_same(value, theirs.get(name)) for name, value in ours.items())


def _fitted_parts(value: Model, seen: set[int]) -> Iterator[Model]:
    """Every estimator that a fitted model holds, wherever its library keeps them."""
    if isinstance(value, (list, tuple)):
        for item in value[:_MOST_MEMBERS]:
            yield from _fitted_parts(item, seen)
    predicts = hasattr(type(value), "fit") or hasattr(type(value), "predict_proba")
    if predicts and id(value) not in seen:
        seen.add(id(value))
        yield value
        for inner in getattr(value, "__dict__", {}).values():
            yield from _fitted_parts(inner, seen)
