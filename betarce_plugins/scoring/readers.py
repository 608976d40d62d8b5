"""Scores from a model's methods, chosen so that they agree with its decisions."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._types import Model, ModelInput
from ..models.calling import model_output, safe_copy
from ..models.pipelines import final_estimator
from ..models.predictor import Predictor, two_sided
from ..models.wrappers import combination_of
from ..targets import Question

# Added to a probability before its logarithm is taken.
_FLOOR_OF_VOTES = 1e-2  # a forest's unanimous vote would otherwise be infinitely safe
_SMOOTH_FLOOR = 1e-7  # about where float32 probabilities saturate
_TOLERATED_DISAGREEMENT = 0.01  # ties and rounding can make a few scores contradict a decision
_CLOSE = 1e-3  # a fast scorer's scores may come from float32 sums
_NEARLY = 0.03  # of the scores' spread, and about a tenth of what retrained models differ by
_SATURATED = 7  # a lead in logits at which probabilities have few digits left


@dataclass(frozen=True, eq=False)
class ScoreReader:
    """Reads a logit for each class from one classifier's methods.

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

    @property
    def are_labels(self) -> bool:
        """Whether the model gives only its decisions, and no graded score."""
        return self.method == "predict" and self.predictor.output == "label"

    @property
    def needs_aligning(self) -> bool:
        return bool(self.cut) or self.columns.tolist() != list(range(len(self.predictor.classes)))

    def __call__(self, rows: ModelInput) -> np.ndarray:
        """The scores in the model's order of classes, before any tuned threshold."""
        return self.from_output(_call(self.predictor.model, self.method, rows))

    def from_output(self, output: np.ndarray) -> np.ndarray:
        if self.method == "decision_function":
            return self.from_raw(output)
        if self.method == "predict_proba":
            return np.log(two_sided(output) + self.floor)
        if self.are_labels:
            return (self.predictor.decision_of(output)[:, None] == self.columns).astype(float)
        return np.log(self.predictor.probabilities_of(output).clip(0) + self.floor)

    def from_raw(self, raw: np.ndarray) -> np.ndarray:
        """One column for each class, from a binary model's single logit if need be."""
        raw = raw.reshape(len(raw), -1)
        return np.concatenate([np.zeros(raw.shape), raw], axis=1) if raw.shape[1] == 1 else raw

    def aligned(self, scores: np.ndarray) -> np.ndarray:
        """The scores in the order of `classes`, such that the largest is the model's decision."""
        n_classes = len(self.predictor.classes)
        if not np.array_equal(self.columns, np.arange(n_classes)):
            ordered = np.repeat(scores.min(axis=1, keepdims=True) - 1, n_classes, axis=1)
            ordered[:, self.columns] = scores
            scores = ordered
        return scores - [0, self.cut] if self.cut else scores

    def match(self, found: np.ndarray, expected: np.ndarray) -> bool:
        """Whether a fast scorer's scores agree with the expected ones."""
        ours, theirs = [scores - scores.max(axis=1, keepdims=True) for scores in (found, expected)]
        close = np.isclose(ours, theirs, rtol=_CLOSE, atol=_CLOSE).all(axis=1)
        # Where probabilities saturate, the fast scorer's logits are the more exact.
        same_class = found.argmax(axis=1) == expected.argmax(axis=1)
        return bool((close | (same_class & (np.ptp(expected, axis=1) > _SATURATED))).all())

    def nearly_match(self, found: np.ndarray, expected: np.ndarray) -> bool:
        """The same for a scorer that approximates. It may be off at a few points, as on a jump."""
        ours, theirs = map(self._comparable, (found, expected))
        errors = np.abs(ours - theirs).max(axis=1)
        return bool(np.mean(errors <= _NEARLY * theirs.std()) >= 1 - _TOLERATED_DISAGREEMENT)

    def _comparable(self, scores: np.ndarray) -> np.ndarray:
        return np.maximum(scores - scores.max(axis=1, keepdims=True), -_SATURATED)

    def size(self, scores: np.ndarray) -> float:
        """The typical size of its scores. Without a penalty, it can be 100 times another's."""
        return float(np.ptp(scores, axis=1).mean()) or 1.0


class ValueReader(ScoreReader):
    """Reads a regressor's output, which is its score, as one column."""

    def from_output(self, output: np.ndarray) -> np.ndarray:
        return self.from_raw(output)

    def from_raw(self, raw: np.ndarray) -> np.ndarray:
        return raw.reshape(len(raw), 1).astype(float)

    def match(self, found: np.ndarray, expected: np.ndarray) -> bool:
        return np.allclose(found, expected, rtol=0, atol=_CLOSE * expected.std())

    def _comparable(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def size(self, scores: np.ndarray) -> float:
        return 1.0  # all the models answer in the unit of y


def choose_scores(
    predictor: Predictor, question: Question, rows: ModelInput
) -> tuple[ScoreReader, np.ndarray]:
    """The scores that explain the model's answers on `rows`, and their values there."""
    model = predictor.model
    output = model_output(model, rows)
    if predictor.output == "value":
        values = ValueReader(predictor, predictor.columns, "predict")
        return values, values.from_output(output)
    if question is Question.PROBABILITY:
        method = "predict_proba" if predictor.output == "label" else "predict"
        return _scores_by(predictor, method, _call(model, method, rows))
    decisions = predictor.decision_of(output)
    methods = ["decision_function", "predict_proba"]
    for method in methods[::-1] if combination_of(final_estimator(model)) else methods:
        if hasattr(model, method):
            reader, logits = _scores_by(predictor, method, _call(model, method, rows))
            cut = _explaining_cut(reader, logits, decisions)
            if cut is not None:
                return replace(reader, cut=cut), logits
    return _scores_by(predictor, "predict", output)


def _call(model: Model, method: str, rows: ModelInput) -> np.ndarray:
    if method == "predict":
        return model_output(model, rows)
    return np.asarray(getattr(model, method)(safe_copy(rows)), dtype=float)


def _scores_by(
    predictor: Predictor, method: str, output: np.ndarray
) -> tuple[ScoreReader, np.ndarray]:
    floor = _SMOOTH_FLOOR
    if method == "predict_proba" and _counts_votes(predictor.model, output):
        floor = _FLOOR_OF_VOTES
    reader = ScoreReader(predictor, predictor.columns, method, floor)
    return reader, reader.from_output(output)


def _explaining_cut(reader: ScoreReader, logits: np.ndarray, decisions: np.ndarray) -> float | None:
    """The threshold at which the logits give these decisions; None if there is none."""
    if logits.shape[1] != len(reader.columns):
        return None  # such as an SVM's scores for pairs of classes
    logits = reader.aligned(logits)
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
