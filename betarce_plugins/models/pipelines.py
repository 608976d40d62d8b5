"""Finding the estimator inside a model's pipelines, searches and thresholds."""

from __future__ import annotations

from sklearn.model_selection import GridSearchCV, RandomizedSearchCV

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


def estimators_in(value: object) -> list[Model]:
    """Every estimator in a model or a parameter, outermost first, including those in a grid."""
    found = []
    for item in flattened(value):
        is_estimator = hasattr(item, "get_params") and hasattr(item, "fit")
        # Nothing in a FrozenEstimator trains, or may be changed.
        if is_estimator and not isinstance(item, type) and type(item).__name__ != "FrozenEstimator":
            found += [item, *estimators_in(item.get_params(deep=False))]
    return found


def flattened(value: object) -> list[Model]:
    """The objects in a parameter, however deep they lie in lists, tuples and dicts."""
    if not isinstance(value, (list, tuple, dict)):
        return [value]
    items = value.values() if isinstance(value, dict) else value
    return [inner for item in items for inner in flattened(item)]
