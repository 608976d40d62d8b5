"""From what the user asks for to a target for each row."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from .._support import check_share, suggest
from .._types import ArrayLike, Label
from ..targets import Between, HasClass, HasProbability, Question, Target
from .batch import Batch


class Wanted(NamedTuple):
    """The arguments `target` and `threshold`, as the user gave them."""

    target: ArrayLike
    threshold: ArrayLike

    @property
    def question(self) -> Question:
        return Question.DECISION if self.threshold is None else Question.PROBABILITY

    def for_batch(self, batch: Batch, classes: Sequence[Label]) -> np.ndarray:
        """A `Target` for each row; None for one that has none, which then has a status."""
        if self.target is not None or not classes:
            return self.for_rows(len(batch), classes)
        return self._of_classes(self._default_classes(batch, len(classes)), classes)

    def for_rows(self, n_rows: int, classes: Sequence[Label]) -> np.ndarray:
        """The targets that were named. `classes` is empty for a regressor."""
        targets = _for_each_row("target", self.target, n_rows)
        if classes:
            return self._of_classes([_position(label, classes) for label in targets], classes)
        if self.threshold is not None or not all(isinstance(t, Between) for t in targets):
            raise ValueError(
                "The model is a regressor, so it takes target=Between(low, high) and no "
                'threshold. If its numbers are probabilities, give BetaRCE output="probability".'
            )
        return targets

    def _of_classes(self, positions: Sequence[float], classes: Sequence[Label]) -> np.ndarray:
        targets = np.full(len(positions), None, dtype=object)
        for i, threshold in enumerate(self._thresholds(len(positions))):
            if not np.isnan(positions[i]):
                targets[i] = _class_target(classes, int(positions[i]), threshold)
        return targets

    def _thresholds(self, n_rows: int) -> np.ndarray:
        thresholds = _for_each_row("threshold", self.threshold, n_rows)
        for threshold in () if self.threshold is None else thresholds:
            check_share("threshold", threshold)
        return thresholds

    def _default_classes(self, batch: Batch, n_classes: int) -> list[float]:
        """NaN where a row has none."""
        if self.threshold is not None and (self._thresholds(len(batch)) < 0.5).any():
            raise ValueError("A threshold below 0.5 fits several classes at once. Pass target=.")
        own = batch.decide_factuals()
        if own is None:
            return batch.base_decisions.tolist()
        # Under a threshold, a factual that falls short may already have the class that it needs.
        if n_classes == 2 and self.threshold is None:
            return (1 - own).tolist()
        same = batch.base_decisions == own
        batch.set_status(same, "same_class", "the model gives it the factual's class; pass target=")
        return np.where(same, np.nan, batch.base_decisions).tolist()


def _class_target(classes: Sequence[Label], position: int, threshold: float | None) -> Target:
    if threshold is None:
        return HasClass(classes[position], position)
    return HasProbability(classes[position], position, float(threshold))


def _position(label: Label, classes: Sequence[Label]) -> int:
    if isinstance(label, Between):
        raise ValueError(
            f"{label} is for regressors, but the model has the classes {list(classes)}. Pass one "
            'of them, with threshold= for a probability; or give BetaRCE output="value".'
        )
    if label not in classes:
        raise ValueError(f"target {label!r} is no class of the model. {suggest(label, classes)}")
    return classes.index(label)


def _for_each_row(name: str, given: ArrayLike, n_rows: int) -> np.ndarray:
    values = np.asarray(given, dtype=object)
    if values.shape not in ((), (n_rows,)):
        raise ValueError(
            f"{name} must be one value, or one for each of the {n_rows} rows; got {values.shape}."
        )
    return np.broadcast_to(values, n_rows)
