"""The way through a fitted model's pipelines, searches and thresholds, to its estimator."""

from __future__ import annotations

from .._types import Model

_THRESHOLDS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")


def is_pipeline(model: Model) -> bool:
    return hasattr(model, "steps")


def layers(model: Model) -> list[Model]:
    """The model, what it wraps, and so on down to the estimator that makes the scores."""
    if is_pipeline(model):
        inner = model.steps[-1][1]
    elif hasattr(model, "best_estimator_"):
        inner = model.best_estimator_
    elif type(model).__name__ in _THRESHOLDS:
        inner = getattr(model, "estimator_", model.estimator)
    else:
        return [model]
    return [model, *layers(inner)]


def final_estimator(model: Model) -> Model:
    return layers(model)[-1]


def transformers(model: Model) -> list[Model]:
    """The steps that rows pass through, in order, before they reach the final estimator."""
    pipelines = filter(is_pipeline, layers(model))
    steps = [step for pipeline in pipelines for _, step in pipeline.steps[:-1]]
    return [step for step in steps if hasattr(step, "transform")]


def first_step(model: Model) -> Model:
    """The part that sees the rows as the user gives them."""
    first = next(iter(transformers(model)), final_estimator(model))
    while is_pipeline(first):
        first = first.steps[0][1]
    return first


def fit_prefix(model: Model) -> str:
    """What an argument of `fit` must start with to reach the final estimator."""
    return "".join(f"{layer.steps[-1][0]}__" for layer in layers(model) if is_pipeline(layer))
