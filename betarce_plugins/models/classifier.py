"""One view of any classifier: its decisions, and logits that agree with them."""

from __future__ import annotations

import sys
from typing import Any, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from .pipelines import final_estimator

# A forest's unanimous vote would otherwise be infinitely safe.
_PROBABILITY_FLOOR = 1e-2
_SMOOTH_PROBABILITY_FLOOR = 1e-7
_TOLERATED_DISAGREEMENT = 0.01


def is_torch_module(model: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module)


def can_predict(model: Any) -> bool:
    return hasattr(model, "predict") or is_torch_module(model)


def own_output(model: Any, rows: Any) -> np.ndarray:
    """What the model itself answers: a label for each row, or a network's outputs."""
    output = np.asarray(model.predict(rows) if hasattr(model, "predict") else _forward(model, rows))
    if not output.ndim or len(output) != rows.shape[0]:
        raise ValueError(f"The model answered {rows.shape[0]} rows with shape {output.shape}.")
    return output


def own_copy(rows: Any) -> Any:
    """A step such as `StandardScaler(copy=False)` would alter what the next model sees."""
    return rows.copy() if hasattr(rows, "copy") else rows


def _forward(module: Any, rows: Any) -> np.ndarray:
    torch = sys.modules["torch"]
    weight = next(module.parameters(), torch.zeros(1))
    inputs = torch.tensor(np.asarray(rows, dtype=float), dtype=weight.dtype, device=weight.device)
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        with torch.no_grad():
            return module(inputs).cpu().numpy().reshape(len(inputs), -1).astype(float)
    finally:
        for part, training in modes:
            part.training = training


def is_network_output(output: np.ndarray) -> bool:
    return output.ndim == 2 and output.dtype.kind == "f"


def probability_logits(probabilities: np.ndarray, floor: float = _PROBABILITY_FLOOR) -> np.ndarray:
    return np.log(probabilities + floor)


def as_class_logits(scores: np.ndarray) -> np.ndarray:
    """One column for each class, from a binary model's single score if need be."""
    scores = scores.reshape(len(scores), -1)
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores


class Classifier:
    """A fitted model whose classes are told by their position in `classes`.

    `decide` is the model's own verdict. Logits only guide the search, after `calibrate`.
    """

    def __init__(self, model: Any, classes: Sequence[Any], outputs_logits: bool = False) -> None:
        self.model = model
        self.classes = pd.Index(list(classes), dtype=object)
        self.source = "predict"  # the method that gives the logits
        self.floor = _PROBABILITY_FLOOR
        self.threshold = 0.0  # of a binary model, on the difference of its logits
        self.outputs_logits = outputs_logits
        self._columns = self._positions(getattr(model, "classes_", self.classes))

    def sibling(self, model: Any) -> Classifier:
        """The same view of another model for the same task."""
        return Classifier(model, self.classes, self.outputs_logits)

    def decide(self, rows: Any) -> np.ndarray:
        return self.interpret(own_output(self.model, rows))

    def interpret(self, output: np.ndarray) -> np.ndarray:
        if is_network_output(output):
            return self._columns[self._probabilities(output).argmax(axis=1)]
        return self._positions(output.ravel())

    def own_logits(self, rows: Any) -> np.ndarray:
        """In the model's own order of classes, and before any tuned threshold."""
        return self._as_logits(self._scores(rows))

    def _scores(self, rows: Any) -> np.ndarray:
        if self.source == "predict":
            return own_output(self.model, rows)
        return np.asarray(getattr(self.model, self.source)(rows), dtype=float)

    def _as_logits(self, scores: np.ndarray) -> np.ndarray:
        if self.source == "decision_function":
            return as_class_logits(scores)
        if self.source == "predict_proba":
            return probability_logits(self._two_sided(scores), self.floor)
        if is_network_output(scores):
            return probability_logits(self._probabilities(scores), _SMOOTH_PROBABILITY_FLOOR)
        return (self._positions(scores.ravel())[:, None] == self._columns).astype(float)

    def centred(self, own_logits: np.ndarray) -> np.ndarray:
        """In the order of `classes`, such that the largest is the model's decision."""
        if not np.array_equal(self._columns, np.arange(len(self.classes))):
            logits = np.repeat(own_logits.min(axis=1, keepdims=True) - 1, len(self.classes), axis=1)
            logits[:, self._columns] = own_logits
            own_logits = logits
        return own_logits - [0, self.threshold] if self.threshold else own_logits

    def calibrate(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """Choose the scores that explain the decisions on `rows`; return both, as own logits."""
        output = own_output(self.model, own_copy(rows))
        decisions = self.interpret(output)
        for source in ("decision_function", "predict_proba"):
            if hasattr(self.model, source):
                self.source, self.threshold = source, 0.0
                scores = self._scores(own_copy(rows))
                counts_votes = _counts_votes(self.model, scores)
                self.floor = _PROBABILITY_FLOOR if counts_votes else _SMOOTH_PROBABILITY_FLOOR
                own_logits = self._as_logits(scores)
                if self._explains(own_logits, decisions):
                    return decisions, own_logits
        self.source, self.threshold = "predict", 0.0
        return decisions, self._as_logits(output)

    def _explains(self, own_logits: np.ndarray, decisions: np.ndarray) -> bool:
        if own_logits.shape[1] != len(self._columns):
            return False  # such as an SVM's scores for pairs of classes
        logits = self.centred(own_logits)
        disagreement = np.mean(logits.argmax(axis=1) != decisions)
        if disagreement and len(self.classes) == 2 and 0 < decisions.mean() < 1:
            margins = logits[:, 1] - logits[:, 0]
            below, above = margins[decisions == 0].max(), margins[decisions == 1].min()
            if below < above:
                self.threshold = float(below + above) / 2
                return True
        return bool(disagreement <= _TOLERATED_DISAGREEMENT)

    def _probabilities(self, output: np.ndarray) -> np.ndarray:
        if self.outputs_logits:
            output = expit(output) if output.shape[1] == 1 else softmax(output, axis=1)
        return self._two_sided(output)

    @staticmethod
    def _two_sided(probabilities: np.ndarray) -> np.ndarray:
        probabilities = probabilities.reshape(len(probabilities), -1)
        if probabilities.shape[1] == 1:
            return np.hstack([1 - probabilities, probabilities])
        return probabilities

    def _positions(self, labels: Any) -> np.ndarray:
        codes, distinct = pd.factorize(np.asarray(labels))
        known = list(self.classes)
        strangers = [label for label in distinct.tolist() if label not in known]
        if strangers or (codes < 0).any():
            raise ValueError(
                f"A model answers with {strangers[:5] or 'NaN'}, but the classes are {known}. "
                "Every model must be a classifier whose predict returns these labels."
            )
        return np.array([known.index(label) for label in distinct.tolist()], dtype=int)[codes]


def _counts_votes(model: Any, probabilities: np.ndarray) -> bool:
    """Whether the probabilities are shares of trees or neighbours, which jump to exactly 0."""
    tiny = probabilities[probabilities < 1e-4]
    return hasattr(final_estimator(model), "decision_path") or (tiny.size > 0 and not tiny.any())
