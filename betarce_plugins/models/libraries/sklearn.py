"""scikit-learn: estimators that split their training rows inside."""

from __future__ import annotations

from contextlib import nullcontext
from typing import ContextManager

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import check_cv

from ..._types import Model, Setting
from .base import Folds, Library, is_shuffling_splitter, temporarily

_SHUFFLING_SOLVERS = ("liblinear", "sag", "saga")
# Of scalers, decompositions, neighbours, support vector machines and forests.
_ROW_COUNTS = ("n_samples_seen_", "n_samples_", "n_samples_fit_", "shape_fit_", "_n_samples")


class ScikitLearn(Library):
    def categorical_positions(self, model: Model) -> list[int]:
        flags = getattr(model, "is_categorical_", None)
        return [] if flags is None else np.flatnonzero(flags).tolist()

    def n_training_rows(self, model: Model) -> int | None:
        if _stops_early(model) or getattr(model, "subsample", 1) != 1:
            return None  # it shows only a part of them
        for name in _ROW_COUNTS:
            if hasattr(model, name):
                return int(np.ravel(getattr(model, name))[0])
        if isinstance(model, (GradientBoostingClassifier, GradientBoostingRegressor)):
            model = model.estimators_[0, 0]
        if hasattr(model, "tree_"):
            return int(model.tree_.n_node_samples[0])
        if hasattr(model, "_predictors"):  # a histogram booster
            return int(model._predictors[0][0].nodes["count"][0])  # noqa: SLF001
        return None

    def recover(self, fitted: Model, fresh: Model, fit_params: dict[str, Setting]) -> list[str]:
        goes_by_size = getattr(fitted, "early_stopping", None) == "auto"
        if goes_by_size and hasattr(fitted, "do_early_stopping_"):
            fresh.set_params(early_stopping=bool(fitted.do_early_stopping_))
        return []

    def ignores_seeds(self, estimator: Model) -> bool:
        if not type(estimator).__module__.startswith("sklearn."):
            return False  # a user's subclass may draw random numbers of its own
        if isinstance(estimator, LogisticRegression):
            return estimator.solver not in _SHUFFLING_SOLVERS
        params = estimator.get_params(deep=False)
        return "random_state" not in params and not any(map(is_shuffling_splitter, params.values()))

    def is_local(self, estimator: Model) -> bool:
        return hasattr(estimator, "min_samples_leaf") or hasattr(estimator, "n_neighbors")

    def splits_rows(self, estimator: Model) -> bool:
        return super().splits_rows(estimator) or _stops_early(estimator)

    def takes_folds(self, estimator: Model) -> bool:
        params, kind = estimator.get_params(deep=False), type(estimator).__name__
        if "cv" not in params or isinstance(params["cv"], (str, float)):
            return False
        # The one takes only a number of folds, and the others leave one row out by algebra.
        return kind != "TargetEncoder" and not (kind.startswith("Ridge") and params["cv"] is None)

    def training(self, estimator: Model, folds: Folds | None) -> ContextManager[None]:
        if folds is None:
            return nullcontext()
        # Given two classes, check_cv stratifies for a classifier, as the estimator itself would.
        splitter = check_cv(estimator.cv, np.arange(2), classifier=is_classifier(estimator))
        listed = isinstance(estimator.cv, (list, tuple))
        return temporarily(estimator, "cv", folds(estimator.cv if listed else splitter))


def _stops_early(estimator: Model) -> bool:
    """Whether it holds a random part of its rows out, to know when to stop."""
    params = estimator.get_params(deep=False)
    if params.get("validation_fraction") is None:
        return False
    return params.get("early_stopping", params.get("n_iter_no_change") is not None) is True
