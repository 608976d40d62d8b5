"""The way through a fitted model's pipelines, searches and thresholds, to its estimator."""

from __future__ import annotations

from sklearn.model_selection import GridSearchCV, RandomizedSearchCV

from .._types import Model, Setting

_THRESHOLDS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")


def is_pipeline(model: Model) -> bool:
    return hasattr(model, "steps")


def layers(model: Model) -> list[Model]:
    """The model, what it wraps, and so on down to the estimator that makes the scores."""
    if is_pipeline(model):
        inner = model.steps[-1][1]
    elif hasattr(model, "best_estimator_"):
        inner = model.best_estimator_
    elif isinstance(model, (GridSearchCV, RandomizedSearchCV)):
        inner = model.estimator  # a search that is not fitted yet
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


def estimators_in(value: Setting) -> list[Model]:
    """Every estimator in a model or a parameter, outermost first, those in a grid included."""
    if isinstance(value, (list, tuple, dict)):
        items = value.values() if isinstance(value, dict) else value
        return [estimator for item in items for estimator in estimators_in(item)]
    if isinstance(value, type) or not (hasattr(value, "get_params") and hasattr(value, "fit")):
        return []
    if type(value).__name__ == "FrozenEstimator":  # nothing in it trains, or may be changed
        return []
    return [value, *estimators_in(value.get_params(deep=False))]
