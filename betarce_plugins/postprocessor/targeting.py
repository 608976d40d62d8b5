"""From what the user asks for to a target for each row."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence, Union

import numpy as np

from .._support import check_share, suggest
from .._types import Column, Label
from ..targets import (
    Between,
    HasClass,
    HasProbability,
    InTopShare,
    Question,
    Target,
    TopShare,
    labels_of,
)

Threshold = Union[float, TopShare, Mapping[Label, float]]
Thresholds = Union[Threshold, Column, None]  # one for everybody, or one for each row
_DIGITS = 12  # so that 1 - 0.7 is 0.3


class Wanted(NamedTuple):
    """The arguments `target` and `threshold`, as the user gave them."""

    target: Label | Column
    threshold: Thresholds = None

    @property
    def question(self) -> Question:
        return Question.DECISION if self.threshold is None else Question.PROBABILITY

    def for_rows(self, n_rows: int, classes: Sequence[Label]) -> list[Target]:
        """`classes` is empty for a regressor."""
        wanted = _for_each_row("target", np.asarray(self.target, dtype=object), n_rows)
        if not classes:
            if self.threshold is not None or not all(isinstance(t, Between) for t in wanted):
                raise ValueError(
                    "The model is a regressor, so it takes target=Between(low, high) and no "
                    "threshold. If its numbers are probabilities, give BetaRCE "
                    'output="probability".'
                )
            return list(wanted)
        if self.target is None:
            raise ValueError(
                f"Say which of the classes {list(classes)} people want: pass target= here, or "
                "once to BetaRCE. If we guessed, the advice could lead towards a refusal."
            )
        found = [_classes(target, classes) for target in wanted]
        if self.threshold is None:
            return [HasClass(*each) for each in found]
        thresholds = _for_each_row("threshold", np.asarray(self.threshold), n_rows)
        return [
            _at(checked_threshold(threshold), *each, classes)
            for each, threshold in zip(found, thresholds)
        ]


def checked_threshold(given: object) -> Threshold:
    if isinstance(given, TopShare):
        return given
    if not isinstance(given, Mapping):
        return check_share("threshold", given)
    if len(given) != 1 or any(isinstance(value, TopShare) for value in given.values()):
        raise ValueError(
            'A threshold that names its class has one class and a probability, as in {"leaves": '
            f"0.3}}; got {given!r}. A TopShare stands alone, and is the share that gets the target."
        )
    return {label: check_share(f"threshold[{label!r}]", given[label]) for label in given}


def _at(
    threshold: Threshold, label: Label, positions: tuple[int, ...], classes: Sequence[Label]
) -> Target:
    if isinstance(threshold, TopShare):
        return InTopShare(label, positions, threshold.share)
    if not isinstance(threshold, Mapping):
        return HasProbability(label, positions, threshold)
    ((named, cutoff),) = threshold.items()
    if any(each not in classes for each in labels_of(named)):
        raise ValueError(
            f"threshold names {named!r}, which is not a class of the model. "
            f"{suggest(named, classes)}"
        )
    if _classes(named, classes)[1] == positions:
        return HasProbability(label, positions, cutoff)
    if len(classes) > 2:
        raise ValueError(
            f"Among more than two classes, a cut-off for {named!r} does not say when {label!r} is "
            "predicted. Give the probability that the target must reach."
        )
    return HasProbability(label, positions, round(1 - cutoff, _DIGITS), other_below=cutoff)


def _classes(target: Label, classes: Sequence[Label]) -> tuple[Label, tuple[int, ...]]:
    """The model's own label, or the set of them; and their positions."""
    positions = tuple(sorted({_position(label, classes) for label in labels_of(target)}))
    if len(positions) == 1:
        return classes[positions[0]], positions
    if len(positions) in (0, len(classes)):
        raise ValueError(
            f"A set as the target must hold some of the classes {list(classes)}, but not all; got "
            f"{labels_of(target)}."
        )
    return frozenset(classes[j] for j in positions), positions


def _position(label: Label, classes: Sequence[Label]) -> int:
    if isinstance(label, Between):
        raise ValueError(
            f"{label} is for regressors, but the model has the classes {list(classes)}. Pass one "
            'of them, with threshold= for a probability; or give BetaRCE output="value".'
        )
    if label not in classes:
        raise ValueError(f"target {label!r} is not a class of the model. {suggest(label, classes)}")
    return classes.index(label)


def _for_each_row(name: str, values: np.ndarray, n_rows: int) -> np.ndarray:
    if values.shape not in ((), (n_rows,)):
        raise ValueError(
            f"{name} must be one value, or one for each of the {n_rows} rows; got {values.shape}."
            + (' For any of several classes, pass a set, as in {"A", "B"}.' * (name == "target"))
        )
    return np.broadcast_to(values, n_rows)
