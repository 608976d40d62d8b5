"""scikit-learn: estimators that split their training rows inside."""

from __future__ import annotations

from contextlib import nullcontext
from numbers import Integral, Real
from typing import ContextManager

import numpy as np
from sklearn import preprocessing
from sklearn.base import is_classifier
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, check_cv

from ..._types import Model, Setting
from .base import Folds, Library, is_shuffling_splitter, temporarily

_SHUFFLING_SOLVERS = ("liblinear", "sag", "saga")
# Of scalers, decompositions, neighbours, support vector machines and forests.
_ROW_COUNTS = ("n_samples_seen_", "n_samples_", "n_samples_fit_", "shape_fit_", "_n_samples")
# These judge a row by its nearest neighbours, or the noise by how well close rows agree.
_MISLED_BY_COPIES = ("GaussianProcessRegressor", "KNNImputer", "LocalOutlierFactor")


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

    def resolve(self, fitted: Model, fresh: Model) -> None:
        goes_by_size = getattr(fitted, "early_stopping", None) == "auto"
        if goes_by_size and hasattr(fitted, "do_early_stopping_"):
            fresh.set_params(early_stopping=bool(fitted.do_early_stopping_))

    def eased(self, estimator: Model, stretch: float) -> dict[str, Setting]:
        params, eased = estimator.get_params(deep=False), {}
        if isinstance(params.get("C"), Real):
            eased["C"] = params["C"] * stretch
        # The other penalties of linear models are on the mean loss, which has no length.
        if isinstance(estimator, (Ridge, RidgeClassifier)):
            eased["alpha"] = np.divide(params["alpha"], stretch)
        if isinstance(params.get("min_samples_leaf"), Integral):
            eased["min_samples_leaf"] = max(1, round(params["min_samples_leaf"] / stretch))
        return eased

    def ignores_seeds(self, estimator: Model) -> bool:
        if not type(estimator).__module__.startswith("sklearn."):
            return False  # a user's subclass may draw random numbers of its own
        if isinstance(estimator, LogisticRegression):
            return estimator.solver not in _SHUFFLING_SOLVERS
        params = estimator.get_params(deep=False)
        return "random_state" not in params and not any(map(is_shuffling_splitter, params.values()))

    def is_local(self, estimator: Model) -> bool:
        return hasattr(estimator, "min_samples_leaf") or hasattr(estimator, "n_neighbors")

    def minds_copies(self, estimator: Model) -> bool:
        return any(kind.__name__ in _MISLED_BY_COPIES for kind in type(estimator).__mro__)

    def splits_rows(self, estimator: Model) -> bool:
        params = estimator.get_params(deep=False)
        if "n_iter_no_change" in params:  # it has a validation_fraction, even if it holds none out
            return _stops_early(estimator)
        # An SVM fits its probabilities on five hidden folds.
        return super().splits_rows(estimator) or params.get("probability") is True

    def takes_folds(self, estimator: Model) -> bool:
        params, kind = estimator.get_params(deep=False), type(estimator).__name__
        if "cv" not in params or isinstance(params["cv"], (str, float)):
            return False
        if _is_target_encoder(estimator):  # before 1.9 it takes only a number of folds
            return "cv_object" in estimator._parameter_constraints["cv"]  # noqa: SLF001
        if kind.startswith("Ridge") and params["cv"] is None:
            return False  # it leaves one row out by algebra
        # Another library's `cv` may not take a list.
        fitting = (own for own in type(estimator).__mro__ if "fit" in vars(own))
        return any(own.__module__.startswith("sklearn.") for own in fitting)

    def training(self, estimator: Model, folds: Folds | None) -> ContextManager[None]:
        if folds is None:
            return nullcontext()
        splitter = estimator.cv
        if _is_target_encoder(estimator) and isinstance(splitter, Integral):
            splitter = KFold(splitter, shuffle=True)
        elif not isinstance(splitter, (list, tuple)):
            # Given two classes, check_cv stratifies for a classifier, as the estimator would.
            splitter = check_cv(splitter, np.arange(2), classifier=is_classifier(estimator))
        return temporarily(estimator, "cv", folds(splitter))


def _is_target_encoder(estimator: Model) -> bool:
    encoder = getattr(preprocessing, "TargetEncoder", ())  # since 1.3
    return isinstance(estimator, encoder)


def _stops_early(estimator: Model) -> bool:
    """Whether it holds a random part of its rows out, to know when to stop."""
    params = estimator.get_params(deep=False)
    if params.get("validation_fraction") is None:
        return False
    return params.get("early_stopping", params.get("n_iter_no_change") is not None) is True
