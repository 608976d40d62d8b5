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
from .preprocessing import Preprocessing
from .readers import ScoreReader

ScoreFunction = Callable[[np.ndarray], np.ndarray]
T = TypeVar("T", bound="FastScorer")
_FORESTS = (RandomForestClassifier, ExtraTreesClassifier, DecisionTreeClassifier)


class FastScorer:
    """Gives one model's raw scores for points, without going through the model's methods.

    Attributes:
        takes_missing: For each feature, or for all: whether a point may lack it.
        is_exact: Whether it is off by rounding alone, and not by a little more at a few points.
        is_second_best: Whether it is clearly slower than the kind that was tried before it.
        remark: Why a part of it is slow, if one is.
    """

    name: str
    takes_missing: np.ndarray | bool = False
    is_exact, is_second_best, remark = True, False, ""

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The scores: (points, outputs)."""
        raise NotImplementedError

    @property
    def form(self) -> tuple[object, ...]:
        """What fast scorers must have in common to be called together."""
        return type(self), self.name

    def together(self: T, members: Sequence[T]) -> ScoreFunction:
        """One function for these scorers of its form. It gives (models, points, outputs).

        It takes the same points for all, or each model's own: (models, points, features).
        """
        return partial(one_by_one, members)

    def for_trial(self, points: np.ndarray) -> np.ndarray:
        """The scores to compare with those of the model's methods."""
        return self(points)


def one_by_one(members: Sequence[FastScorer], points: np.ndarray) -> np.ndarray:
    each = points if points.ndim == 3 else [points] * len(members)
    return np.array([member(own) for member, own in zip(members, each)])


def grouped(scorers: Sequence[FastScorer]) -> list[tuple[list[int], ScoreFunction]]:
    """The positions of the scorers of each form, and their one function."""
    alike: dict[tuple[object, ...], list[int]] = {}
    for i, scorer in enumerate(scorers):
        alike.setdefault(scorer.form, []).append(i)
    return [(own, scorers[own[0]].together([scorers[i] for i in own])) for own in alike.values()]


class _AfterMatrix(FastScorer):
    """Replaces the preprocessing by one matrix, and gives its product to `score`."""

    is_second_best = True

    def __init__(self, name: str, score: ScoreFunction, preprocessing: Preprocessing) -> None:
        self.name, self._score, self._steps = name, score, preprocessing

    def for_trial(self, points: np.ndarray) -> np.ndarray:
        # On the real transformers' output: after our differently rounded scaling, a point that
        # lies exactly on a tree's split may fall to the other side.
        return self._score(self._steps.real(points))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self._score(self._steps(self._steps.expansion(points))).reshape(len(points), -1)


class _Network(FastScorer):
    """An MLP or a linear model, with the preprocessing folded into its first layer."""

    name = "matrix products"

    def __init__(self, estimator: Model, preprocessing: Preprocessing) -> None:
        self._expansion = preprocessing.expansion
        self._activation = getattr(estimator, "activation", "")
        if self._activation:
            layers = list(zip(estimator.coefs_, estimator.intercepts_))
        else:
            layers = [(np.atleast_2d(estimator.coef_).T, estimator.intercept_)]
        (weights, offset), *self._later = layers
        self.weights = preprocessing.weights @ weights
        self.offset = preprocessing.offset @ weights + offset

    @property
    def form(self) -> tuple[object, ...]:
        return type(self), bool(self._activation), 0 if self._activation else len(self.offset)

    def together(self, members: Sequence[_Network]) -> ScoreFunction:
        if self._activation:
            return super().together(members)
        weights = np.array([member.weights for member in members])
        offsets = np.array([member.offset for member in members])[:, None]
        return partial(self._side_by_side, weights, offsets)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        values = self._expansion(points) @ self.weights + self.offset
        for weights, offset in self._later:
            if self._activation == "relu":
                np.maximum(values, 0, out=values)
            elif self._activation != "identity":
                values = {"tanh": np.tanh, "logistic": expit}[self._activation](values)
            values = values @ weights
            values += offset
        return values

    def _side_by_side(
        self, weights: np.ndarray, offsets: np.ndarray, points: np.ndarray
    ) -> np.ndarray:
        """The scores of many linear models at once. `weights` are (models, slots, outputs)."""
        expansion, first = self._expansion, points[0] if points.ndim == 3 else points
        scores = expansion(first) @ weights.swapaxes(0, 1).reshape(expansion.width, -1)
        scores = scores.reshape(len(first), len(weights), -1).swapaxes(0, 1) + offsets
        if points.ndim == 2:
            return scores
        moves = points - first
        if moves[..., expansion.categorical].any():  # as when a category is derived from a number
            return np.array([expansion(own) @ w for own, w in zip(points, weights)]) + offsets
        return scores + moves @ weights[:, expansion.first_slots]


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
    if hasattr(estimator, "term_scores_"):
        steps = read_steps()
        tables = library.table_scores(estimator, steps)
        if tables is not None:
            return _AfterMatrix("its own tables", tables, steps)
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
    raise Unsuitable(
        f"the search has to call this {type(estimator).__name__} itself. Linear and additive "
        "models, networks of scikit-learn, and trees have fast scorers. Advising many people in "
        "one call spreads the time."
    )
