"""Final estimators as functions from a float matrix to raw scores, without per-call validation."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.tree import DecisionTreeClassifier

from .._types import Model
from ..models.fast_paths import Unsuitable
from ..models.pipelines import final_estimator
from .own_scores import OwnScores
from .preprocessing import AffineMap

_TREES_PER_LOOK_UP = 25  # bounds the memory of the leaves' values


class Head:
    """Called with expanded points, once `after` has told it the preprocessing."""

    name: str

    def __init__(self, estimator: Model) -> None:
        self._estimator = estimator

    def after(self, affine: AffineMap, from_sparse: bool) -> Head:
        self._affine, self._from_sparse = affine, from_sparse
        return self

    def __call__(self, expanded: np.ndarray) -> np.ndarray:
        return self._scores(self._affine(expanded))

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class _Layers(Head):
    """A linear model or an MLP, with the preprocessing folded into its first layer."""

    name = "matrix products"

    def __init__(
        self, weights: list[np.ndarray], offsets: list[np.ndarray], activation: str
    ) -> None:
        self._first, *self._rest = zip(weights, offsets)
        self._activation = activation

    def after(self, affine: AffineMap, from_sparse: bool) -> Head:
        return super().after(affine.then(*self._first), from_sparse)

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        for weights, offset in self._rest:
            if self._activation == "relu":
                np.maximum(inputs, 0, out=inputs)
            elif self._activation != "identity":
                inputs = {"tanh": np.tanh, "logistic": expit}[self._activation](inputs)
            inputs = inputs @ weights
            inputs += offset
        return inputs


class _Forest(Head):
    name = "the trees' leaves"

    def __init__(self, estimator: Model, floor: float) -> None:
        self._trees = [tree.tree_ for tree in getattr(estimator, "estimators_", [estimator])]
        counts = [tree.value[:, 0] for tree in self._trees]
        shares = [count / count.sum(axis=1, keepdims=True) for count in counts]
        # The first class gets what the others leave, which halves a binary forest's look-ups.
        self._shares = np.vstack(shares)[:, 1:].astype(np.float32)
        self._first_nodes = np.cumsum([0, *map(len, shares[:-1])])[:, None]
        self._floor = floor

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        inputs = np.ascontiguousarray(inputs, dtype=np.float32)
        total = np.zeros((len(inputs), self._shares.shape[1]))
        for start in range(0, len(self._trees), _TREES_PER_LOOK_UP):
            some = slice(start, start + _TREES_PER_LOOK_UP)
            leaves = np.array([tree.apply(inputs) for tree in self._trees[some]])
            leaves += self._first_nodes[some]
            total += self._shares.take(leaves, axis=0).sum(axis=0)
        others = total / len(self._trees)
        first = np.maximum(1 - others.sum(axis=1, keepdims=True), 0)
        return np.log(np.hstack([first, others]) + self._floor)


class _LightGBM(Head):
    name = "LightGBM's booster"

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        return self._estimator.booster_.predict(inputs, raw_score=True, num_threads=1)


class _XGBoost(Head):
    name = "XGBoost's booster"

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        if self._from_sparse:  # XGBoost reads what a sparse matrix leaves out as missing
            inputs = np.where(np.abs(inputs) < 1e-12, np.nan, inputs)
        rounds = (0, getattr(self._estimator, "best_iteration", -1) + 1)
        return self._estimator.get_booster().inplace_predict(
            inputs, iteration_range=rounds, predict_type="margin", validate_features=False
        )


class _OwnEstimator(Head):
    """Any other estimator at the end of a pipeline: only the preprocessing is replaced."""

    name = "preprocessing as one matrix"

    def __init__(self, estimator: Model, own: OwnScores) -> None:
        self._own = replace(own, predictor=replace(own.predictor, model=estimator))

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        return self._own(inputs)


def head_for(own: OwnScores) -> Head:
    estimator = final_estimator(own.predictor.model)
    library = type(estimator).__module__.partition(".")[0]
    graded = own.method != "predict" or own.predictor.output == "value"
    if graded and hasattr(estimator, "get_params"):  # native boosters have no validation to skip
        if library == "lightgbm":
            return _LightGBM(estimator)
        if library == "xgboost":
            return _XGBoost(estimator)
        if library == "sklearn":
            return _sklearn_head(estimator, own)
    raise _no_stand_in(estimator)


def _sklearn_head(estimator: Model, own: OwnScores) -> Head:
    if isinstance(estimator, (MLPClassifier, MLPRegressor)):
        return _Layers(estimator.coefs_, estimator.intercepts_, estimator.activation)
    if isinstance(
        estimator, (RandomForestClassifier, ExtraTreesClassifier, DecisionTreeClassifier)
    ):
        return _Forest(estimator, own.floor)
    if hasattr(estimator, "coef_") and hasattr(estimator, "intercept_"):
        return _Layers([np.atleast_2d(estimator.coef_).T], [estimator.intercept_], "identity")
    if estimator is own.predictor.model or hasattr(estimator, "feature_names_in_"):
        raise _no_stand_in(estimator)
    return _OwnEstimator(estimator, own)


def _no_stand_in(estimator: Model) -> Unsuitable:
    return Unsuitable(f"there is no stand-in for this {type(estimator).__name__}")
