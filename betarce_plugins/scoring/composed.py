"""Fast scorers that are made of curves, or of other scorers."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ..models.inputs import InputFormat
from ..models.wrappers import Combination
from .curves import Curves
from .fast_scorers import FastScorer, grouped
from .readers import ScoreReader


class Additive(FastScorer):
    """A model whose score is a sum over its features, such as a scorecard."""

    name, is_exact = "a curve for each feature", False

    def __init__(self, curves: Curves) -> None:
        self._curves, self.takes_missing = curves, curves.takes_missing

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self._curves(points)


class AfterCurves(FastScorer):
    """Steps that treat each feature on its own, and then the estimator's scorer."""

    is_exact = False

    def __init__(self, curves: Curves, inner: FastScorer) -> None:
        self._curves, self._inner, self.remark = curves, inner, inner.remark
        self.name = f"a curve for each column, then {inner.name}"
        passes = not curves.gives_missing or bool(np.all(inner.takes_missing))
        self.takes_missing = curves.takes_missing & passes

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self._inner(self._curves(points))


class Combined(FastScorer):
    """A wrapper's arithmetic on its parts' scorers.

    Args:
        floor: As in `ScoreReader`; None for a regressor.
    """

    is_exact = False  # an isotonic calibration can magnify its part's rounding

    def __init__(
        self, combination: Combination, scorers: Sequence[FastScorer], floor: float | None
    ) -> None:
        self._methods = [part.method for part in combination.parts]
        self._join, self._floor, self._groups = combination.scores, floor, grouped(scorers)
        self.name = f"its parts by {' and '.join(dict.fromkeys(each.name for each in scorers))}"
        self.remark = next(filter(None, (each.remark for each in scorers)), "")
        self.takes_missing = True
        for scorer in scorers:
            self.takes_missing = self.takes_missing & scorer.takes_missing

    def __call__(self, points: np.ndarray) -> np.ndarray:
        raw = {
            i: scores
            for members, joint in self._groups
            for i, scores in zip(members, joint(points))
        }
        outputs = [_as_from(method, raw[i]) for i, method in enumerate(self._methods)]
        joined = self._join(outputs)
        return joined[:, None] if self._floor is None else np.log(joined + self._floor)


class OwnMethods(FastScorer):
    """A part without a fast scorer, among others that have one."""

    name, takes_missing = "its own methods", True

    def __init__(self, reader: ScoreReader, inputs: InputFormat, remark: str) -> None:
        self._reader, self._inputs, self.remark = reader, inputs, remark

    def __call__(self, points: np.ndarray) -> np.ndarray:
        scores = self._reader(self._inputs.from_points(points))
        return scores[:, 1:] - scores[:, :1] if scores.shape[1] == 2 else scores


def _as_from(method: str, raw: np.ndarray) -> np.ndarray:
    """Raw scores as that method of the part would return them."""
    if method != "predict_proba":
        return raw[:, 0] if raw.shape[1] == 1 else raw
    logits = np.concatenate([np.zeros_like(raw), raw], axis=1) if raw.shape[1] == 1 else raw
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
