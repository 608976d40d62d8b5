"""Fast scorers that need no compiler: matrix products, or an estimator called past its checks."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Callable, Sequence, TypeVar

import numpy as np
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.tree import DecisionTreeClassifier

from .._types import Model
from ..models.fast_paths import Unsuitable
from ..models.libraries import is_known, library_of, package_of
from .preprocessing import Matrix, Preprocessing
from .readers import ScoreReader

ScoreFunction = Callable[[np.ndarray], np.ndarray]
T = TypeVar("T", bound="FastScorer")
_FORESTS = (RandomForestClassifier, ExtraTreesClassifier, DecisionTreeClassifier)


class FastScorer:
    """Gives one model's raw scores for points, without going through the model's methods.

    Attributes:
        takes_missing: For each feature, or for all: whether a point may lack it.
    """

    name: str
    takes_missing: np.ndarray | bool = False

    @property
    def form(self) -> tuple[object, ...]:
        """What fast scorers must have in common to be called together."""
        return type(self), self.name

    def together(self: T, members: Sequence[T]) -> ScoreFunction:
        """One function for these scorers of its form. It gives (models, points, outputs)."""
        raise NotImplementedError

    def for_trial(self, points: np.ndarray) -> np.ndarray:
        """The scores to compare with those of the model's methods."""
        return self.together([self])(points)[0]


class _AfterMatrix(FastScorer):
    """Replaces the preprocessing by one matrix, and gives its product to `score`."""

    def __init__(self, name: str, score: ScoreFunction, preprocessing: Preprocessing) -> None:
        self.name, self._score, self.preprocessing = name, score, preprocessing

    def together(self, members: Sequence[_AfterMatrix]) -> ScoreFunction:
        return partial(_one_by_one, members)

    def for_trial(self, points: np.ndarray) -> np.ndarray:
        # On the real transformers' output: after our differently rounded scaling, a point that
        # lies exactly on a tree's split may fall to the other side.
        return self._score(self.preprocessing.real(points))

    def __call__(self, expanded: Matrix) -> np.ndarray:
        return self._score(self.preprocessing(expanded))


class _Network(FastScorer):
    """An MLP or a linear model, with the preprocessing folded into its first layer."""

    name = "matrix products"

    def __init__(self, estimator: Model, preprocessing: Preprocessing) -> None:
        self.preprocessing, self._activation = preprocessing, getattr(estimator, "activation", "")
        if self._activation:
            layers = list(zip(estimator.coefs_, estimator.intercepts_))
        else:
            layers = [(np.atleast_2d(estimator.coef_).T, estimator.intercept_)]
        (weights, offset), *self._later = layers
        self.weights = preprocessing.weights @ weights
        self.offset = preprocessing.offset @ weights + offset

    @property
    def form(self) -> tuple[object, ...]:
        return type(self), bool(self._activation)

    def together(self, members: Sequence[_Network]) -> ScoreFunction:
        if self._activation:
            return partial(_one_by_one, members)
        weights = np.hstack([member.weights for member in members])
        offset = np.concatenate([member.offset for member in members])
        return partial(self._side_by_side, weights, offset)

    def __call__(self, expanded: Matrix) -> np.ndarray:
        values = expanded @ self.weights + self.offset
        for weights, offset in self._later:
            if self._activation == "relu":
                np.maximum(values, 0, out=values)
            elif self._activation != "identity":
                values = {"tanh": np.tanh, "logistic": expit}[self._activation](values)
            values = values @ weights
            values += offset
        return values

    def _side_by_side(
        self, weights: np.ndarray, offset: np.ndarray, points: np.ndarray
    ) -> np.ndarray:
        """The scores of many linear models, from one product."""
        scores = self.preprocessing.expansion(points) @ weights + offset
        return scores.reshape(len(points), -1, len(self.offset)).swapaxes(0, 1)


def _one_by_one(members: Sequence[_AfterMatrix | _Network], points: np.ndarray) -> np.ndarray:
    expanded = members[0].preprocessing.expansion(points)
    return np.array([member(expanded).reshape(len(points), -1) for member in members])


def _forest_scores(forest: Model, floor: float, inputs: np.ndarray) -> np.ndarray:
    inputs = np.ascontiguousarray(inputs, dtype=np.float32)
    trees = getattr(forest, "estimators_", [forest])
    leaves = np.array([tree.tree_.predict(inputs) for tree in trees])
    return np.log((leaves / leaves.sum(axis=2, keepdims=True)).mean(axis=0) + floor)


def matrix_scorer(
    estimator: Model, reader: ScoreReader, read_steps: Callable[[], Preprocessing]
) -> FastScorer:
    """`read_steps` is slow, so it is called only for an estimator that has such a scorer."""
    library = library_of(estimator)
    # A native booster has no checks to skip.
    if library.booster_name and is_known(estimator) and hasattr(estimator, "get_params"):
        steps = read_steps()
        score = partial(library.booster_scores, estimator, steps.is_sparse)
        return _AfterMatrix(library.booster_name, score, steps)
    if package_of(estimator) == "sklearn":
        is_linear = hasattr(estimator, "coef_") and hasattr(estimator, "intercept_")
        if is_linear or isinstance(estimator, (MLPClassifier, MLPRegressor)):
            return _Network(estimator, read_steps())
        if isinstance(estimator, _FORESTS):
            score = partial(_forest_scores, estimator, reader.floor)
            return _AfterMatrix("the forest's own trees", score, read_steps())
        if estimator is not reader.predictor.model and not hasattr(estimator, "feature_names_in_"):
            last_step = replace(reader, predictor=replace(reader.predictor, model=estimator))
            return _AfterMatrix("preprocessing as one matrix", last_step, read_steps())
    raise Unsuitable(f"there is no fast scorer for this {type(estimator).__name__}")
