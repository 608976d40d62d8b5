"""Logits from a model's own methods, chosen and shifted so that they agree with its decisions."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._types import Model, ModelInput
from ..models.calling import own_copy, own_output
from ..models.pipelines import final_estimator
from ..models.predictor import Predictor, two_sided

# Added to a probability before its logarithm is taken.
_FLOOR_OF_VOTES = 1e-2  # a forest's unanimous vote would otherwise be infinitely safe
_SMOOTH_FLOOR = 1e-7  # about where float32 probabilities saturate
_TOLERATED_DISAGREEMENT = 0.01  # ties and rounding can part a few scores from their decisions


@dataclass(frozen=True, eq=False)
class OwnScores:
    """How to get logits from one model.

    Attributes:
        method: The model's method that gives them.
        floor: What is added to a probability before its logarithm is taken.
        cut: A binary model's tuned threshold, on the difference of its logits.
    """

    predictor: Predictor
    columns: np.ndarray
    method: str
    floor: float = _SMOOTH_FLOOR
    cut: float = 0.0

    def __call__(self, rows: ModelInput) -> np.ndarray:
        """In the model's own order of classes, and before any tuned threshold."""
        return self.as_logits(_call(self.predictor.model, self.method, rows))

    def as_logits(self, output: np.ndarray) -> np.ndarray:
        if self.method == "decision_function":
            return as_class_logits(output)
        if self.method == "predict_proba":
            return np.log(two_sided(output) + self.floor)
        if self.predictor.output == "label":
            return (self.predictor.decision_of(output)[:, None] == self.columns).astype(float)
        return np.log(self.predictor.probabilities_of(output).clip(0) + self.floor)

    def centred(self, logits: np.ndarray) -> np.ndarray:
        """In the order of the classes, such that the largest is the model's decision."""
        n_classes = len(self.predictor.classes)
        if not np.array_equal(self.columns, np.arange(n_classes)):
            ordered = np.repeat(logits.min(axis=1, keepdims=True) - 1, n_classes, axis=1)
            ordered[:, self.columns] = logits
            logits = ordered
        return logits - [0, self.cut] if self.cut else logits


def choose_scores(
    predictor: Predictor, rows: ModelInput
) -> tuple[OwnScores, np.ndarray, np.ndarray]:
    """The scores that explain the model's decisions on `rows`, their values, and the decisions."""
    model = predictor.model
    own = _call(model, "predict", rows)
    decisions = predictor.decision_of(own)
    for method in ("decision_function", "predict_proba"):
        if hasattr(model, method):
            output = _call(model, method, rows)
            floor = _FLOOR_OF_VOTES if _counts_votes(model, output) else _SMOOTH_FLOOR
            scores = OwnScores(predictor, predictor.columns, method, floor)
            logits = scores.as_logits(output)
            cut = _explaining_cut(scores, logits, decisions)
            if cut is not None:
                return replace(scores, cut=cut), logits, decisions
    scores = OwnScores(predictor, predictor.columns, "predict")
    return scores, scores.as_logits(own), decisions


def as_class_logits(scores: np.ndarray) -> np.ndarray:
    """One column for each class, from a binary model's single score if need be."""
    scores = scores.reshape(len(scores), -1)
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores


def _call(model: Model, method: str, rows: ModelInput) -> np.ndarray:
    if method == "predict":
        return own_output(model, own_copy(rows))
    return np.asarray(getattr(model, method)(own_copy(rows)), dtype=float)


def _explaining_cut(scores: OwnScores, logits: np.ndarray, decisions: np.ndarray) -> float | None:
    """The threshold at which the logits give these decisions; None if there is none."""
    if logits.shape[1] != len(scores.columns):
        return None  # such as an SVM's scores for pairs of classes
    logits = scores.centred(logits)
    disagreement = np.mean(logits.argmax(axis=1) != decisions)
    if disagreement and logits.shape[1] == 2 and 0 < decisions.mean() < 1:
        margins = logits[:, 1] - logits[:, 0]
        below, above = margins[decisions == 0].max(), margins[decisions == 1].min()
        if below < above:
            return float(below + above) / 2
    return 0.0 if disagreement <= _TOLERATED_DISAGREEMENT else None


def _counts_votes(model: Model, probabilities: np.ndarray) -> bool:
    """Whether the probabilities are shares of trees or neighbours, which jump to exactly 0."""
    tiny = probabilities[probabilities < 1e-4]  # no usual forest has 10,000 trees
    return hasattr(final_estimator(model), "decision_path") or (tiny.size > 0 and not tiny.any())
