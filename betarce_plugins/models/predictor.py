"""A fitted model, together with what its output means."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from .._types import ArrayLike, Label, Model, ModelInput
from .calling import own_copy, own_output

_ROUNDING = 1e-6  # by which a float32 probability can stray


@dataclass(frozen=True, eq=False)
class Predictor:
    """Reads a model's own `predict`. A class is told by its position in `classes`.

    Attributes:
        output: What `predict` returns: "label", "probability" or "logit".
    """

    model: Model
    classes: Sequence[Label]
    output: str

    @property
    def columns(self) -> np.ndarray:
        """Which class each of the model's columns of scores stands for."""
        if not hasattr(self.model, "classes_"):
            return np.arange(len(self.classes))
        return self._positions(self.model.classes_)

    def decide(self, rows: ModelInput) -> np.ndarray:
        return self.decision_of(own_output(self.model, own_copy(rows)))

    def decision_of(self, output: np.ndarray) -> np.ndarray:
        if self.output == "label":
            return self._positions(output.ravel())
        if np.isnan(output).any():
            raise ValueError("A model answers with NaN. Drop or fill the missing values of X.")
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

    def _positions(self, labels: ArrayLike) -> np.ndarray:
        codes, distinct = pd.factorize(np.asarray(labels))
        known = list(self.classes)
        strangers = [label for label in distinct.tolist() if label not in known]
        if strangers or (codes < 0).any():
            raise ValueError(
                f"A model answers with {strangers[:5] or 'NaN'}, but the classes are {known}. "
                "Every model must be a classifier whose predict returns these labels."
            )
        return np.array([known.index(label) for label in distinct.tolist()], dtype=int)[codes]


def could_be_probabilities(output: np.ndarray) -> bool:
    return not ((output < -_ROUNDING) | (output > 1 + _ROUNDING)).any()


def two_sided(probabilities: np.ndarray) -> np.ndarray:
    """A column for each class, from a binary model's single probability if need be."""
    probabilities = probabilities.reshape(len(probabilities), -1)
    if probabilities.shape[1] == 1:
        return np.hstack([1 - probabilities, probabilities])
    return probabilities
