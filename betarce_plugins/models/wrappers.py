"""scikit-learn's wrappers, as the fitted models inside them and the arithmetic that joins those.

The search and the votes each take their fast paths for the parts, and check the whole by a trial.
"""

from __future__ import annotations

from functools import partial
from typing import Callable, List, NamedTuple, Sequence

import numpy as np
from scipy.special import expit

from .._types import Model
from .libraries import package_of

Join = Callable[[List[np.ndarray]], np.ndarray]  # takes what each part's method returns


class Part(NamedTuple):
    model: Model
    method: str
    columns: np.ndarray | None = None  # if it gets only these of the wrapper's


class Combination(NamedTuple):
    parts: Sequence[Part]
    scores: Join  # the wrapper's probabilities, or a regressor's values
    positions: Join | None = None  # of the predicted classes, unless those are the likeliest


def combination_of(model: Model) -> Combination | None:
    read = _BY_NAME.get(type(model).__name__) if package_of(model) == "sklearn" else None
    return None if read is None else read(model)


def _part(model: Model, *methods: str) -> Part:
    """With the first of these methods that it has."""
    model = model.estimator if type(model).__name__ == "FrozenEstimator" else model
    return Part(model, next((name for name in methods if hasattr(model, name)), methods[0]))


def _calibration(model: Model) -> Combination | None:
    folds = model.calibrated_classifiers_
    if model.method not in ("sigmoid", "isotonic") or not hasattr(folds[0], "estimator"):
        return None  # another method, or a scikit-learn before 1.2
    parts = [_part(fold.estimator, "decision_function", "predict_proba") for fold in folds]
    return Combination(parts, partial(_calibrated, [fold.calibrators for fold in folds]))


def _calibrated(calibrators: Sequence[Sequence[Model]], outputs: list[np.ndarray]) -> np.ndarray:
    total = 0.0
    for of_fold, output in zip(calibrators, outputs):
        scores = output.reshape(len(output), -1).T[-len(of_fold) :]  # of two classes, the second
        shares = np.array(list(map(_calibrate, of_fold, scores)), dtype=float).T
        if len(of_fold) == 1:
            shares = np.concatenate([1.0 - shares, shares], axis=1)
        else:
            sums, even = shares.sum(axis=1, keepdims=True), np.full_like(shares, 1 / len(of_fold))
            shares = np.divide(shares, sums, out=even, where=sums != 0)
        total = total + np.minimum(shares, 1)
    return np.divide(total, len(outputs))


def _calibrate(calibrator: Model, scores: np.ndarray) -> np.ndarray:
    if hasattr(calibrator, "a_"):
        return expit(-(calibrator.a_ * scores + calibrator.b_))
    knots = calibrator.X_thresholds_
    if knots.dtype == float:
        return np.interp(scores, knots, calibrator.y_thresholds_)
    # XGBoost's scores are float32, which only the calibrator's own function rounds as it does.
    return calibrator.f_(scores.astype(knots.dtype).clip(knots[0], knots[-1])).astype(knots.dtype)


def _voting(model: Model) -> Combination | None:
    if getattr(model, "voting", "soft") != "soft":
        return None
    kept = [member != "drop" for _, member in model.estimators]
    weights = None if model.weights is None else np.compress(kept, model.weights)
    parts = [_part(member, _graded(model)) for member in model.estimators_]
    return Combination(parts, partial(_averaged, weights))


def _bagging(model: Model) -> Combination:
    members = zip(model.estimators_, model.estimators_features_)
    parts = [Part(member, _graded(model), columns) for member, columns in members]
    return Combination(parts, partial(_averaged, None))


def _averaged(weights: np.ndarray | None, outputs: list[np.ndarray]) -> np.ndarray:
    return np.average(outputs, axis=0, weights=weights)


def _stacking(model: Model) -> Combination | None:
    if model.passthrough:
        return None
    methods = [method for method in model.stack_method_ if method != "drop"]
    parts = [_part(member, method) for member, method in zip(model.estimators_, methods)]
    last = partial(_stacked, model.final_estimator_)
    return Combination(parts, partial(last, _graded(model)), partial(last, "predict"))


def _stacked(last: Model, method: str, outputs: list[np.ndarray]) -> np.ndarray:
    columns = [output.reshape(len(output), -1) for output in outputs]
    # Of two probabilities, it gets only the second.
    columns = [each[:, 1:] if each.shape[1] == 2 else each for each in columns]
    return getattr(last, method)(np.hstack(columns))


def _threshold(model: Model) -> Combination | None:
    inner = _part(getattr(model, "estimator_", None) or model.estimator, "predict_proba")
    is_usual = model.response_method in ("auto", "predict_proba") and hasattr(model, inner.method)
    if not is_usual or getattr(model, "pos_label", None) is not None:
        return None
    cutoff = model.best_threshold_ if hasattr(model, "best_threshold_") else model.threshold
    return Combination([inner], _only, partial(_reaches, 0.5 if cutoff == "auto" else cutoff))


def _only(outputs: list[np.ndarray]) -> np.ndarray:
    return outputs[0]


def _reaches(cutoff: float, outputs: list[np.ndarray]) -> np.ndarray:
    return (outputs[0][:, 1] >= cutoff).astype(int)


def _graded(model: Model) -> str:
    return "predict_proba" if hasattr(model, "classes_") else "predict"


_BY_NAME: dict[str, Callable[[Model], Combination | None]] = {
    "BaggingClassifier": _bagging,
    "BaggingRegressor": _bagging,
    "CalibratedClassifierCV": _calibration,
    "FixedThresholdClassifier": _threshold,
    "StackingClassifier": _stacking,
    "StackingRegressor": _stacking,
    "TunedThresholdClassifierCV": _threshold,
    "VotingClassifier": _voting,
    "VotingRegressor": _voting,
}
