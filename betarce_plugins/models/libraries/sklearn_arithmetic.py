"""The usual estimators and steps of scikit-learn, without the checks that take most of a call."""

from __future__ import annotations

import copy

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn import preprocessing
from sklearn.linear_model import LogisticRegression

from ..._types import Label, Model, ModelInput
from ...features.tables import densified
from .base import ArrayEstimator

# These read a frame as nothing more than the array of its values.
_PLAIN_MODULES = (
    "sklearn.linear_model.",
    "sklearn.neural_network.",
    "sklearn.preprocessing._data",
    "sklearn.impute._base",
)


def without_checks(estimator: Model) -> Model | None:
    kind = type(estimator)
    if kind.__name__ in ("ExtraTreesClassifier", "RandomForestClassifier"):
        return _ForestOnArrays(estimator)
    if kind is LogisticRegression and len(estimator.classes_) == 2:
        is_usual = getattr(estimator, "multi_class", None) != "multinomial"
        return _LogisticOnArrays(estimator) if is_usual else _without_names(estimator)
    if kind is preprocessing.OneHotEncoder:
        return None if getattr(estimator, "_infrequent_enabled", False) else _OneHot(estimator)
    if kind is preprocessing.StandardScaler:
        return _ScalerOnArrays(estimator)
    return _without_names(estimator) if kind.__module__.startswith(_PLAIN_MODULES) else None


class _ForestOnArrays(ArrayEstimator):
    """The sum over a forest's trees, without the job queue."""

    def __init__(self, estimator: Model) -> None:
        super().__init__(estimator)
        root = estimator.estimators_[0].tree_.value[0]
        self._holds_counts = not np.isclose(root.sum(), 1)  # as before scikit-learn 1.4

    def predict_proba(self, rows: ModelInput) -> np.ndarray:
        matrix = np.asarray(densified(rows), dtype=np.float32)
        if not np.isfinite(matrix).all():  # each kind of forest treats these differently
            return _without_names(self.estimator).predict_proba(rows)
        total = np.zeros((len(matrix), self.estimator.n_classes_))
        for member in self.estimator.estimators_:
            leaves = member.tree_.predict(matrix)
            total += leaves / leaves.sum(axis=1, keepdims=True) if self._holds_counts else leaves
        return total / len(self.estimator.estimators_)


class _LogisticOnArrays(ArrayEstimator):
    """For two classes."""

    def decision_function(self, rows: ModelInput) -> np.ndarray:
        scores = (rows @ self.estimator.coef_.T + self.estimator.intercept_).ravel()
        if not np.isfinite(scores).all():  # so that it raises on a missing cell
            return _without_names(self.estimator).decision_function(rows)
        return scores

    def predict_proba(self, rows: ModelInput) -> np.ndarray:
        second = expit(self.decision_function(rows))
        return np.column_stack([1 - second, second])

    def predict(self, rows: ModelInput) -> np.ndarray:
        return self.estimator.classes_[(self.decision_function(rows) > 0).astype(int)]


class _ScalerOnArrays:
    def __init__(self, scaler: Model) -> None:
        self._scaler = scaler

    def transform(self, rows: ModelInput) -> ModelInput:
        scaler = self._scaler
        # Its releases differ in how they round a narrower float.
        if not isinstance(rows, np.ndarray) or rows.dtype.name not in ("float64", "int64"):
            return _without_names(scaler).transform(rows)
        rows = rows - (scaler.mean_ if scaler.with_mean else 0.0)
        return rows / scaler.scale_ if scaler.with_std else rows


class _OneHot:
    """Its `transform` gives None for rows that the encoder itself must see."""

    takes_objects = True

    def __init__(self, encoder: Model) -> None:
        self._dtype, self._width = encoder.dtype, 0
        self._is_sparse = getattr(encoder, "sparse_output", None)
        self._is_sparse = encoder.sparse if self._is_sparse is None else self._is_sparse
        self._columns: list[dict[Label, int]] = []  # each level's; -1 for the one that is dropped
        drops = getattr(encoder, "drop_idx_", None)
        for j, levels in enumerate(map(np.ndarray.tolist, encoder.categories_)):
            kept = [level for i, level in enumerate(levels) if drops is None or i != drops[j]]
            places = dict(zip(kept, range(self._width, self._width + len(kept))))
            self._columns.append({**dict.fromkeys(levels, -1), **places})
            self._width += len(kept)

    def transform(self, rows: np.ndarray) -> ModelInput | None:
        cells = rows.T.tolist()
        try:
            hot = np.array(
                [[own[cell] for cell in each] for own, each in zip(self._columns, cells)]
            ).T
        except KeyError:  # it has its own ways with unknown and missing cells
            return None
        is_kept = hot >= 0
        starts = np.append(0, is_kept.sum(axis=1).cumsum())
        parts = np.ones(starts[-1], self._dtype), hot[is_kept], starts
        matrix = sparse.csr_matrix(parts, (len(hot), self._width))
        return matrix if self._is_sparse else matrix.toarray()


def _without_names(estimator: Model) -> Model:
    twin = copy.copy(estimator)
    vars(twin).pop("feature_names_in_", None)
    return twin
