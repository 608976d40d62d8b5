"""From what the user asks for to a target for each row."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from .._support import check_same_order, check_share, suggest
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
        check_same_order({"rows": batch.labelled, **self._asdict()})
        return self.for_rows(len(batch), classes)

    def for_rows(self, n_rows: int, classes: Sequence[Label]) -> np.ndarray:
        """A `Target` for each row. `classes` is empty for a regressor."""
        wanted = _for_each_row("target", np.asarray(self.target, dtype=object), n_rows)
        if not classes:
            if self.threshold is not None or not all(isinstance(t, Between) for t in wanted):
                raise ValueError(
                    "The model is a regressor, so it takes target=Between(low, high) and no "
                    "threshold. If its numbers are probabilities, give BetaRCE "
                    'output="probability".'
                )
            return wanted
        if self.target is None:
            raise ValueError(
                f"Say which of the classes {list(classes)} people want: pass target= here, or "
                "once to BetaRCE. A guess could certify advice towards refusal."
            )
        targets = np.full(n_rows, None, dtype=object)
        for i, threshold in enumerate(
            _for_each_row("threshold", np.asarray(self.threshold), n_rows)
        ):
            if self.threshold is not None:
                threshold = check_share("threshold", threshold)
            targets[i] = _class_target(classes, _position(wanted[i], classes), threshold)
        return targets


def _class_target(classes: Sequence[Label], position: int, threshold: float | None) -> Target:
    if threshold is None:
        return HasClass(classes[position], position)
    return HasProbability(classes[position], position, threshold)


def _position(label: Label, classes: Sequence[Label]) -> int:
    if isinstance(label, Between):
        raise ValueError(
            f"{label} is for regressors, but the model has the classes {list(classes)}. Pass one "
            'of them, with threshold= for a probability; or give BetaRCE output="value".'
        )
    if label not in classes:
        raise ValueError(f"target {label!r} is no class of the model. {suggest(label, classes)}")
    return classes.index(label)


def _for_each_row(name: str, values: np.ndarray, n_rows: int) -> np.ndarray:
    if values.shape not in ((), (n_rows,)):
        raise ValueError(
            f"{name} must be one value, or one for each of the {n_rows} rows; got {values.shape}."
        )
    return np.broadcast_to(values, n_rows)
