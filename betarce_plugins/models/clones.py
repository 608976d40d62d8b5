"""Unfitted copies of a model, and the names of their parameters."""

from __future__ import annotations

import copy

from .._types import Model
from .libraries import library_of, replaced_methods
from .pipelines import estimators_in, is_pipeline, layers

_REMEDY = "Pass trainer=fn(X, y, seed), or models=[...] that you have trained."
_FROZEN = (
    "The model is frozen or prefit, so retraining would not change it. For a cut-off, pass the "
    "estimator inside it, and call robustify(..., target=..., threshold=0.8). For a calibration "
    "or a tuned threshold, pass trainer=fn, where fn(X, y, seed) splits the rows, fits a new "
    "estimator on one part, and returns the wrapper fitted on the other."
)


def clone_of(model: Model) -> Model:
    if not is_pipeline(model) or type(model).__name__ == "FrozenEstimator":
        return library_of(model).clone(model)
    # Each step is cloned by the rule of its library.
    shell = copy.copy(model)
    shell.steps = [("empty", "passthrough")]
    shell = library_of(shell).clone(shell)
    shell.steps = [(name, clone_of(step)) for name, step in model.steps]
    return shell


def check_clonable(model: Model) -> None:
    """Raise unless a clone starts from nothing, and will then predict in the same way."""
    if not (hasattr(model, "get_params") and hasattr(model, "fit")):
        raise TypeError(
            f"{type(model).__name__} lacks fit or get_params, so it cannot be cloned. {_REMEDY}"
        )
    for layer in layers(model):
        kinds = {type(part).__name__ for part in (layer, getattr(layer, "estimator", None))}
        if "FrozenEstimator" in kinds or str(getattr(layer, "cv", "")) == "prefit":
            raise ValueError(_FROZEN)
    for part in (*layers(model), *estimators_in(model)):
        for method in replaced_methods(part):
            raise ValueError(
                f"{type(part).__name__}'s {method} was replaced on the fitted object, which a "
                f"retrained clone would lose. If it only sets a cut-off, use threshold= instead. "
                f"{_REMEDY}"
            )
    originals = set(map(id, estimators_in(model)))
    for part in estimators_in(clone_of(model)):
        if id(part) in originals:
            raise ValueError(
                f"A clone of {type(part).__name__} is the very same object, so retraining would "
                f"change your deployed model, or nothing at all. {_REMEDY}"
            )


def owner_of(model: Model, name: str) -> tuple[Model, str]:
    """The innermost estimator that a parameter such as "pipeline__step__depth" belongs to."""
    outer, nested, rest = name.partition("__")
    inner = model.get_params().get(outer) if nested else None
    return owner_of(inner, rest) if hasattr(inner, "fit") else (model, name)


def parameter_names(model: Model) -> list[str]:
    names = library_of(model).parameter_names(model)
    for outer, part in model.get_params().items():
        if hasattr(part, "fit") and hasattr(part, "get_params"):
            names += [f"{outer}__{name}" for name in library_of(part).parameter_names(part)]
    return list(dict.fromkeys(names))
