"""A fitted model, together with what its output means."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from .._types import Label, Model, ModelInput
from ..targets import Question, ShareOf
from .calling import model_output, safe_copy
from .libraries import library_of

_ROUNDING = 1e-6  # by which a float32 probability can stray


@dataclass(frozen=True, eq=False)
class Predictor:
    """Reads a model's answers. A class is given as its position in `classes`.

    Attributes:
        classes: Empty for a regressor.
        output: What `predict` returns: "label", "probability", "logit" or "value".
        cutoffs: Those of the top shares that have been asked for so far.
    """

    model: Model
    classes: Sequence[Label]
    output: str
    cutoffs: dict[ShareOf, float] = field(default_factory=dict)

    @property
    def columns(self) -> np.ndarray:
        """The class of each of the model's columns of scores."""
        stated = stated_classes(self.model)
        if stated:
            return self._positions(np.array(stated, dtype=object))
        names, ours = library_of(self.model).class_names(self.model), list(map(str, self.classes))
        is_named = sorted(names) == sorted(ours)
        return np.array([ours.index(name) for name in (names if is_named else ours)], dtype=int)

    @property
    def has_probabilities(self) -> bool:
        return self.output in ("probability", "logit") or hasattr(self.model, "predict_proba")

    def check_probabilities(self) -> None:
        if not self.has_probabilities:
            raise ValueError(
                f"threshold= needs probabilities, but this {type(self.model).__name__} gives only "
                "labels. Drop threshold=, or use models that have predict_proba."
            )

    def answer(self, question: Question, rows: ModelInput) -> np.ndarray:
        return self.decide(rows) if question is Question.DECISION else self.probabilities(rows)

    def decide(self, rows: ModelInput) -> np.ndarray:
        """Each row's class, or a regressor's value."""
        return self.decision_of(model_output(self.model, rows))

    def probabilities(self, rows: ModelInput) -> np.ndarray:
        """The model's probabilities, with a column for each of `classes`."""
        self.check_probabilities()
        if self.output == "label":
            given = two_sided(np.asarray(self.model.predict_proba(safe_copy(rows)), dtype=float))
        else:
            given = self.probabilities_of(model_output(self.model, rows))
        probabilities = np.zeros((len(given), len(self.classes)))
        probabilities[:, self.columns] = given
        return probabilities

    def decision_of(self, output: np.ndarray) -> np.ndarray:
        if self.output == "label":
            return self._positions(output.ravel())
        if np.isnan(output).any():
            raise ValueError("A model answers with NaN. Drop or fill the missing values of X.")
        if self.output == "value":
            return output.reshape(len(output)).astype(float)
        several = output.size > len(output)  # then the largest wins, whatever the numbers are
        return self.columns[(output if several else self.probabilities_of(output)).argmax(axis=1)]

    def probabilities_of(self, output: np.ndarray) -> np.ndarray:
        """An output of probabilities or logits, as a probability for each of `columns`."""
        output = output.reshape(len(output), -1)
        if self.output == "logit":
            output = expit(output) if output.shape[1] == 1 else softmax(output, axis=1)
        elif not could_be_probabilities(output):
            raise ValueError(
                "A model's outputs are read as probabilities, but some lie outside 0 to 1. If "
                'they are logits, pass output="logit".'
            )
        return two_sided(output)

    def _positions(self, labels: np.ndarray) -> np.ndarray:
        places = {label: i for i, label in enumerate(self.classes)}
        try:
            return np.array([places[label] for label in labels.tolist()], dtype=int)
        except KeyError:
            unknown = [label for label in pd.unique(labels).tolist() if label not in places]
            raise ValueError(
                f"A model answers with {unknown[:5]}, but the classes are {list(self.classes)}. "
                "Every model must be a classifier whose predict returns these labels."
            ) from None


def stated_classes(model: Model) -> list[Label]:
    classes = getattr(model, "classes_", None)
    return [] if classes is None else np.asarray(classes).tolist()


def could_be_probabilities(output: np.ndarray) -> bool:
    return not ((output < -_ROUNDING) | (output > 1 + _ROUNDING)).any()


def two_sided(probabilities: np.ndarray) -> np.ndarray:
    """A column for each class, from a binary model's single probability if need be."""
    probabilities = probabilities.reshape(len(probabilities), -1)
    if probabilities.shape[1] == 1:
        return np.hstack([1 - probabilities, probabilities])
    return probabilities
