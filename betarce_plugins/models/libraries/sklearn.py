"""scikit-learn: estimators that split their training rows inside, and forests' job queues."""

from __future__ import annotations

import re
from contextlib import nullcontext
from numbers import Integral, Real
from typing import ContextManager

import numpy as np
from sklearn import preprocessing
from sklearn.base import is_classifier
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, check_cv

from ..._types import Model
from .base import (
    Folds,
    Library,
    Params,
    is_shuffling_splitter,
    temporarily,
)
from .sklearn_arithmetic import without_checks
from .trees import TreeInputs, Trees, cut_before_rounding, numbered_throughout, roots_of, set_bits

_SHUFFLING_SOLVERS = ("liblinear", "sag", "saga")
# The attributes of scalers, decompositions, neighbours, support vector machines and forests.
_ROW_COUNTS = ("n_samples_seen_", "n_samples_", "n_samples_fit_", "shape_fit_", "_n_samples")
# These judge a row by its nearest neighbours, or the noise by how well close rows agree.
_MISLED_BY_COPIES = ("GaussianProcessRegressor", "KNNImputer", "LocalOutlierFactor")
_TREE_KINDS = re.compile(
    "(DecisionTree|ExtraTrees|(Hist)?GradientBoosting|RandomForest)(Classifier|Regressor)"
)
_BOOSTINGS = (GradientBoostingClassifier, GradientBoostingRegressor)


class ScikitLearn(Library):
    def on_arrays(self, estimator: Model) -> Model | None:
        return without_checks(estimator)

    def categorical_positions(self, model: Model) -> list[int]:
        flags = getattr(model, "is_categorical_", None)
        return [] if flags is None else np.flatnonzero(flags).tolist()

    def n_training_rows(self, model: Model) -> int | None:
        if _stops_early(model) or getattr(model, "subsample", 1) != 1:
            return None  # it shows only a part of them
        for name in _ROW_COUNTS:
            if hasattr(model, name):
                return int(np.ravel(getattr(model, name))[0])
        if isinstance(model, _BOOSTINGS):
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

    def eased(self, estimator: Model, stretch: float) -> Params:
        params, eased = estimator.get_params(deep=False), {}
        if isinstance(params.get("C"), Real):
            eased["C"] = params["C"] * stretch
        # The other penalties of linear models are on the mean loss, whatever the number of rows.
        if isinstance(estimator, (Ridge, RidgeClassifier)):
            eased["alpha"] = np.divide(params["alpha"], stretch)
        if isinstance(params.get("min_samples_leaf"), Integral):
            eased["min_samples_leaf"] = max(1, round(params["min_samples_leaf"] / stretch))
        return eased

    def ignores_seeds(self, estimator: Model) -> bool:
        if not type(estimator).__module__.startswith("sklearn."):
            return False  # a user's subclass may draw random numbers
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
            return False  # it computes leave-one-out errors by a formula, without folds
        # Another library's `cv` may not take a list.
        fitting = (base for base in type(estimator).__mro__ if "fit" in vars(base))
        return any(base.__module__.startswith("sklearn.") for base in fitting)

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

    def has_trees(self, estimator: Model) -> bool:
        if type(estimator).__name__ in ("BaggingClassifier", "BaggingRegressor"):
            return hasattr(estimator.estimators_[0], "tree_")
        return bool(_TREE_KINDS.fullmatch(type(estimator).__name__))

    def trees(self, estimator: Model, inputs: TreeInputs) -> Trees:
        if type(estimator).__name__.startswith("Hist"):
            return _of_histogram_boosting(estimator)
        members: Model = getattr(estimator, "estimators_", [estimator])
        is_boosting = isinstance(estimator, _BOOSTINGS)
        trees = [member.tree_ for member in (members.ravel() if is_boosting else members)]
        sizes = np.array([tree.node_count for tree in trees])

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        values, column = joined("value")[:, 0], joined("feature")
        if hasattr(estimator, "estimators_features_"):  # each tree of a bag has its own columns
            pairs = zip(estimator.estimators_features_, trees)
            column = np.concatenate([columns[tree.feature.clip(0)] for columns, tree in pairs])
        are_shares = hasattr(estimator, "classes_") and not is_boosting
        if are_shares:  # the first class gets what the others leave
            values = (values / values.sum(axis=1, keepdims=True))[:, 1:]
        missing_left = np.zeros(sizes.sum(), bool)
        if hasattr(trees[0], "missing_go_to_left"):
            missing_left = joined("missing_go_to_left") > 0
        return Trees(
            roots=roots_of(sizes),
            outputs=np.arange(len(trees)) % (members.shape[1] if is_boosting else 1),
            left=numbered_throughout(joined("children_left"), sizes),
            right=numbered_throughout(joined("children_right"), sizes),
            column=column,
            cut=cut_before_rounding(joined("threshold")),
            missing_left=missing_left,
            values=values * (estimator.learning_rate if is_boosting else 1 / len(trees)),
            are_shares=are_shares,
        )


def _is_target_encoder(estimator: Model) -> bool:
    encoder = getattr(preprocessing, "TargetEncoder", ())  # since 1.3
    return isinstance(estimator, encoder)


def _stops_early(estimator: Model) -> bool:
    """Whether it holds a random part of its rows out, to know when to stop."""
    params = estimator.get_params(deep=False)
    if params.get("validation_fraction") is None:
        return False
    return params.get("early_stopping", params.get("n_iter_no_change") is not None) is True


def _of_histogram_boosting(estimator: Model) -> Trees:
    rounds = estimator._predictors  # noqa: SLF001  (it has no public way to its trees)
    trees = [tree for of_round in rounds for tree in of_round]
    nodes = np.concatenate([tree.nodes for tree in trees])
    sizes = np.array([len(tree.nodes) for tree in trees])
    roots, is_leaf = roots_of(sizes), nodes["is_leaf"] > 0

    def children(side: str) -> np.ndarray:
        return numbered_throughout(np.where(is_leaf, -1, nodes[side].astype(int)), sizes)

    return Trees(
        roots=roots,
        outputs=np.arange(len(trees)) % len(rounds[0]),
        left=children("left"),
        right=children("right"),
        column=nodes["feature_idx"].astype(int),
        cut=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"] > 0,
        values=nodes["value"][:, None],
        left_values={
            root + node: set_bits(tree.raw_left_cat_bitsets[tree.nodes["bitset_idx"][node]])
            for root, tree in zip(roots.tolist(), trees)
            for node in np.flatnonzero(tree.nodes["is_categorical"]).tolist()
        },
    )
