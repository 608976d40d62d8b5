"""Stand-ins that need no compiler: matrix products, or an estimator below its validation."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, ClassVar, Sequence

import numpy as np
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.tree import DecisionTreeClassifier

from .._types import Model
from ..models.fast_paths import Unsuitable
from ..models.libraries import package_of
from .own_scores import OwnScores
from .preprocessing import Matrix, Preprocessing

# From points to some models' raw scores: (models, points, outputs).
Joint = Callable[[np.ndarray], np.ndarray]


class StandIn:
    """Gives one model's raw scores for points.

    Attributes:
        takes_missing: For each feature, or for all: whether a point may lack it.
    """

    name: ClassVar[str]
    takes_missing: np.ndarray | bool = False

    @property
    def form(self) -> tuple[object, ...]:
        """What stand-ins must share to be scored together."""
        return (type(self),)

    @classmethod
    def together(cls, members: Sequence[StandIn]) -> Joint:
        """One function for many stand-ins of one form."""
        raise NotImplementedError

    def for_trial(self, points: np.ndarray, real: Preprocessing) -> np.ndarray:
        """The scores to compare with the model's own."""
        return self.together([self])(points)[0]


class Head(StandIn):
    """An estimator's scores, after the preprocessing as one matrix."""

    def __init__(self, estimator: Model, own: OwnScores, preprocessing: Preprocessing) -> None:
        self._estimator, self._own, self._preprocessing = estimator, own, preprocessing

    @classmethod
    def together(cls, members: Sequence[StandIn]) -> Joint:
        return _OneByOne([member for member in members if isinstance(member, Head)])

    def for_trial(self, points: np.ndarray, real: Preprocessing) -> np.ndarray:
        # On the real transformers' output: after our differently rounded scaling, a point that
        # lies exactly on a tree's split may fall to the other side.
        return self._scores(real.real(points))

    def expand(self, points: np.ndarray) -> Matrix:
        return self._preprocessing.expansion(points)

    def __call__(self, expanded: Matrix) -> np.ndarray:
        return self._scores(self._preprocessing(expanded))

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class _OneByOne:
    def __init__(self, heads: Sequence[Head]) -> None:
        self._heads = heads

    def __call__(self, points: np.ndarray) -> np.ndarray:
        expanded = self._heads[0].expand(points)
        return np.array([head(expanded).reshape(len(points), -1) for head in self._heads])


class _Network(Head):
    """An MLP, with the preprocessing folded into its first layer."""

    name = "matrix products"

    def __init__(self, estimator: Model, own: OwnScores, preprocessing: Preprocessing) -> None:
        super().__init__(estimator, own, preprocessing)
        (weights, offset), *self._rest = self._layers()
        self.weights = preprocessing.weights @ weights
        self.offset = preprocessing.offset @ weights + offset

    def for_trial(self, points: np.ndarray, real: Preprocessing) -> np.ndarray:
        return self(self.expand(points))

    def __call__(self, expanded: Matrix) -> np.ndarray:
        values = expanded @ self.weights + self.offset
        for weights, offset in self._rest:
            activation = self._estimator.activation
            if activation == "relu":
                np.maximum(values, 0, out=values)
            elif activation != "identity":
                values = {"tanh": np.tanh, "logistic": expit}[activation](values)
            values = values @ weights
            values += offset
        return values

    def _layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(zip(self._estimator.coefs_, self._estimator.intercepts_))


class _Linear(_Network):
    @classmethod
    def together(cls, members: Sequence[StandIn]) -> Joint:
        return _SideBySide([member for member in members if isinstance(member, _Linear)])

    def _layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(np.atleast_2d(self._estimator.coef_).T, self._estimator.intercept_)]


class _SideBySide:
    """Many linear models in one product."""

    def __init__(self, heads: Sequence[_Linear]) -> None:
        self._expand, self._count = heads[0].expand, len(heads)
        self._weights = np.hstack([head.weights for head in heads])
        self._offset = np.concatenate([head.offset for head in heads])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        scores = self._expand(points) @ self._weights + self._offset
        return scores.reshape(len(points), self._count, -1).swapaxes(0, 1)


class _Forest(Head):
    name = "the forest's own trees"

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        inputs = np.ascontiguousarray(inputs, dtype=np.float32)
        trees = getattr(self._estimator, "estimators_", [self._estimator])
        leaves = np.array([tree.tree_.predict(inputs) for tree in trees])
        shares = (leaves / leaves.sum(axis=2, keepdims=True)).mean(axis=0)
        return np.log(shares + self._own.floor)


class _LightGBM(Head):
    name = "LightGBM's booster"

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        return self._estimator.booster_.predict(inputs, raw_score=True, num_threads=1)


class _XGBoost(Head):
    name = "XGBoost's booster"

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        if self._preprocessing.is_sparse:  # XGBoost reads what that leaves out as missing
            inputs = np.where(np.abs(inputs) < 1e-12, np.nan, inputs)
        rounds = (0, getattr(self._estimator, "best_iteration", -1) + 1)
        return self._estimator.get_booster().inplace_predict(
            inputs, iteration_range=rounds, predict_type="margin", validate_features=False
        )


class _OwnEstimator(Head):
    """Any other estimator at the end of a pipeline: only the preprocessing is replaced."""

    name = "preprocessing as one matrix"

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        own = self._own
        return replace(own, predictor=replace(own.predictor, model=self._estimator))(inputs)


def head_for(estimator: Model, own: OwnScores) -> type[Head]:
    library = package_of(estimator)
    if hasattr(estimator, "get_params"):  # native boosters have no validation to skip
        if library == "lightgbm":
            return _LightGBM
        if library == "xgboost":
            return _XGBoost
        if library == "sklearn":
            return _sklearn_head(estimator, own)
    raise no_stand_in(estimator)


def _sklearn_head(estimator: Model, own: OwnScores) -> type[Head]:
    if isinstance(estimator, (MLPClassifier, MLPRegressor)):
        return _Network
    if isinstance(
        estimator, (RandomForestClassifier, ExtraTreesClassifier, DecisionTreeClassifier)
    ):
        return _Forest
    if hasattr(estimator, "coef_") and hasattr(estimator, "intercept_"):
        return _Linear
    if estimator is own.predictor.model or hasattr(estimator, "feature_names_in_"):
        raise no_stand_in(estimator)
    return _OwnEstimator


def no_stand_in(estimator: Model) -> Unsuitable:
    return Unsuitable(f"there is no stand-in for this {type(estimator).__name__}")
