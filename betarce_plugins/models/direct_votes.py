"""A fitted estimator's own arithmetic on a plain matrix, without the checks around it.

Those dominate a small call. Nothing is rebuilt or approximated here.
"""

from __future__ import annotations

import copy
import os
import sys

import numpy as np
from scipy import sparse

from .._types import ArrayLike, Model, ModelInput
from .calling import PREDICTING_METHODS, replaced_methods
from .libraries import package_of

_FORESTS = {"ExtraTreesClassifier", "RandomForestClassifier"}
# These read a frame as nothing more than the array of its values.
_PLAIN_MODULES = ("sklearn.linear_model.", "sklearn.neural_network.", "sklearn.preprocessing._data")


def is_stock(part: Model) -> bool:
    """Whether it runs its library's own methods. No trial would find a rule that seldom fires."""
    library = package_of(part)
    if library not in ("lightgbm", "sklearn", "xgboost"):
        return False
    home = os.path.dirname(str(sys.modules[library].__file__))
    methods = [getattr(type(part), name, None) for name in PREDICTING_METHODS]
    functions = [getattr(method, "fget", method) for method in methods if method]
    files = [getattr(getattr(f, "__code__", None), "co_filename", "") for f in functions]
    return not replaced_methods(part) and all(file.startswith(home) for file in files)


def on_arrays(part: Model) -> Model | None:
    """The same estimator or scaler for a matrix of numbers; None if we know of no such way."""
    if not is_stock(part):
        return None
    name = type(part).__name__
    if name in _FORESTS:
        return _Forest(part)
    if name in ("XGBClassifier", "XGBRegressor"):
        return _XGBoost(part)
    if name in ("LGBMClassifier", "LGBMRegressor"):
        # Its own predict treats a custom objective, and parameters about predicting, specially.
        params = part.get_params()
        is_usual = not callable(params["objective"]) and not any("pred" in key for key in params)
        return _LightGBM(part) if is_usual else None
    return _nameless(part) if type(part).__module__.startswith(_PLAIN_MODULES) else None


def _nameless(part: Model) -> Model:
    twin = copy.copy(part)
    vars(twin).pop("feature_names_in_", None)
    return twin


class _Wrapped:
    def __init__(self, estimator: Model) -> None:
        self._estimator, self.classes_ = estimator, getattr(estimator, "classes_", None)


class _Forest(_Wrapped):
    """The sum over its trees, without the job queue."""

    def __init__(self, estimator: Model) -> None:
        super().__init__(estimator)
        root = estimator.estimators_[0].tree_.value[0]
        self._holds_counts = not np.isclose(root.sum(), 1)  # as before scikit-learn 1.4

    def predict_proba(self, rows: ModelInput) -> np.ndarray:
        dense = np.asarray(rows.toarray() if sparse.issparse(rows) else rows, dtype=np.float32)
        if not np.isfinite(dense).all():  # each kind of forest has its own rule, or error
            return _nameless(self._estimator).predict_proba(rows)
        total: ArrayLike = 0
        for member in self._estimator.estimators_:
            leaves = member.tree_.predict(dense)
            total += leaves / leaves.sum(axis=1, keepdims=True) if self._holds_counts else leaves
        return total / len(self._estimator.estimators_)

    def predict(self, rows: ModelInput) -> np.ndarray:
        return self._estimator.classes_[self.predict_proba(rows).argmax(axis=1)]


class _XGBoost(_Wrapped):
    def predict_proba(self, rows: ModelInput) -> np.ndarray:
        return self._estimator.predict_proba(rows, validate_features=False)

    def predict(self, rows: ModelInput) -> np.ndarray:
        return self._estimator.predict(rows, validate_features=False)


class _LightGBM(_Wrapped):
    def predict_proba(self, rows: ModelInput) -> np.ndarray:
        output = self._output(rows)
        return output if output.ndim == 2 else np.column_stack([1 - output, output])

    def predict(self, rows: ModelInput) -> np.ndarray:
        if self.classes_ is None:
            return self._output(rows)
        return self.classes_[self.predict_proba(rows).argmax(axis=1)]

    def _output(self, rows: ModelInput) -> np.ndarray:
        return self._estimator.booster_.predict(rows, num_threads=1)
