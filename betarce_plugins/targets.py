"""What counts as success for a row: a class, a probability, a top share or an interval."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Callable, ClassVar, Iterator, NamedTuple, Sequence, Tuple

import numpy as np
from scipy.special import expit, logit, logsumexp

from ._compat import Protocol
from ._support import as_float, check_share
from ._types import Label

ShareOf = Tuple[float, Tuple[int, ...]]  # a top share, and the positions of its classes


class Question(enum.Enum):
    """What a target needs to know of a model."""

    DECISION = enum.auto()  # its predict: a class's position, or a regressor's value
    PROBABILITY = enum.auto()  # its probability for each class


class Judge(Protocol):
    """A model, as far as a target must know it."""

    @property
    def cutoffs(self) -> dict[ShareOf, float]:
        """The probability from which it accepts each top share."""


class Scores(NamedTuple):
    """The graded form of the models' answers, which guides the search."""

    values: np.ndarray  # (models, points, outputs): each class's logit, or a regressor's value
    floors: np.ndarray  # (models, 1): what was added to a probability before its logarithm
    judges: Sequence[Judge]


class Target(Protocol):
    """One row's goal. The deployed and the retrained models must all meet the same one."""

    question: ClassVar[Question]

    def describe(self, deployed: Judge) -> dict[str, Label]:
        """Its cells in the report."""

    def holds(self, answers: np.ndarray, judges: Sequence[Judge]) -> np.ndarray:
        """Whether the models' own answers meet it: (models, points). Votes come from here."""

    def margin(self, scores: Scores) -> np.ndarray:
        """How far inside it the scores lie: (models, points)."""


@dataclass(frozen=True)
class HasClass:
    """The model's `predict` gives the class `label`, or one of a set of them.

    Attributes:
        positions: Where they stand among the classes.
    """

    label: Label
    positions: tuple[int, ...]
    question: ClassVar[Question] = Question.DECISION

    def describe(self, deployed: Judge) -> dict[str, Label]:
        return {"target": self.label}

    def holds(self, answers: np.ndarray, judges: Sequence[Judge]) -> np.ndarray:
        return np.isin(answers, self.positions)

    def margin(self, scores: Scores) -> np.ndarray:
        ours, others = _split(scores.values, self.positions, partial(np.max, axis=2))
        return ours - others


@dataclass(frozen=True)
class HasProbability:
    """The class `label`, or a set of them, gets a probability of at least `threshold`.

    Attributes:
        other_below: The cut-off of the other of two classes, if the user named that. It decides,
            since that class gets the ties.
    """

    label: Label
    positions: tuple[int, ...]
    threshold: float
    other_below: float | None = None
    question: ClassVar[Question] = Question.PROBABILITY

    def describe(self, deployed: Judge) -> dict[str, Label]:
        other = {} if self.other_below is None else {"other_below": self.other_below}
        return {"target": self.label, "threshold": self.threshold, **other}

    def holds(self, answers: np.ndarray, judges: Sequence[Judge]) -> np.ndarray:
        if self.other_below is not None:
            return answers[..., 1 - self.positions[0]] < self.other_below
        return answers[..., self.positions].sum(axis=-1) >= self.threshold

    def margin(self, scores: Scores) -> np.ndarray:
        return _log_odds_over(self.threshold, scores, self.positions)


@dataclass(frozen=True)
class TopShare:
    """A threshold that is set anew for each model, deployed or retrained, to accept a share.

    A model's cut-off is `numpy.quantile(p, 1 - share)`, where `p` are its probabilities of the
    target for the rows that `fit` was given. A row on the cut-off is accepted.

    Attributes:
        share: Such as 0.7, to accept 70% of those rows.

    Raises:
        ValueError: Unless it lies between 0 and 1.
    """

    share: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "share", check_share("The share of TopShare", self.share))


@dataclass(frozen=True)
class InTopShare:
    """The class `label`, or a set of them, gets a probability that reaches the model's cut-off."""

    label: Label
    positions: tuple[int, ...]
    share: float
    question: ClassVar[Question] = Question.PROBABILITY

    @property
    def key(self) -> ShareOf:
        return self.share, self.positions

    def describe(self, deployed: Judge) -> dict[str, Label]:
        cutoff = deployed.cutoffs[self.key]
        return {"target": self.label, "threshold": cutoff, "top_share": self.share}

    def holds(self, answers: np.ndarray, judges: Sequence[Judge]) -> np.ndarray:
        return answers[..., self.positions].sum(axis=-1) >= self._cutoffs(judges)

    def margin(self, scores: Scores) -> np.ndarray:
        return _log_odds_over(self._cutoffs(scores.judges), scores, self.positions)

    def _cutoffs(self, judges: Sequence[Judge]) -> np.ndarray:
        return np.array([judge.cutoffs[self.key] for judge in judges])[:, None]


@dataclass(frozen=True)
class Between:
    """A regressor's target: its output lies in an interval, ends included.

    Attributes:
        low: The least output, or None for no limit.
        high: The greatest, likewise.

    Raises:
        ValueError: Unless there is an end, and `low` is below `high`.
        TypeError: If an end is no number.
    """

    low: float | None
    high: float | None
    question: ClassVar[Question] = Question.DECISION

    def __post_init__(self) -> None:
        for name, end in {"low": self.low, "high": self.high}.items():
            if end is not None and math.isnan(as_float(end)):
                raise TypeError(f"The ends of Between must be numbers or None; got {end!r}.")
            if not (end is None or isinstance(end, (int, np.integer))):
                object.__setattr__(self, name, as_float(end))
        low, high = self._ends()
        if not low < high or (np.isinf(low) and np.isinf(high)):
            raise ValueError(
                f"{self} is no interval. Give at least one end, and a low below the high."
            )

    def __repr__(self) -> str:
        return f"Between({self.low}, {self.high})"

    def describe(self, deployed: Judge) -> dict[str, Label]:
        """Its cells in the report."""
        return {"target": self}

    def holds(self, answers: np.ndarray, judges: Sequence[Judge]) -> np.ndarray:
        """Whether each value lies in the interval."""
        low, high = self._ends()
        return (low <= answers) & (answers <= high)

    def margin(self, scores: Scores) -> np.ndarray:
        """The distance to the nearer end; negative outside."""
        low, high = self._ends()
        return np.minimum(scores.values[..., 0] - low, high - scores.values[..., 0])

    def _ends(self) -> tuple[float, float]:
        low = -np.inf if self.low is None else float(self.low)
        return low, np.inf if self.high is None else float(self.high)


def _log_odds_over(
    threshold: np.ndarray | float, scores: Scores, positions: Sequence[int]
) -> np.ndarray:
    """The threshold gets the same floors as the probabilities did."""
    ours, others = _split(scores.values, positions, partial(logsumexp, axis=2))
    n_ours, n_others = len(positions), scores.values.shape[2] - len(positions)
    needed = (threshold + n_ours * scores.floors) / (1 - threshold + n_others * scores.floors)
    return ours - others - np.log(needed)


def _split(
    values: np.ndarray, positions: Sequence[int], combine: Callable[[np.ndarray], np.ndarray]
) -> Iterator[np.ndarray]:
    """One score for the classes at these positions, and one for the others."""
    for part in (positions, [j for j in range(values.shape[2]) if j not in positions]):
        yield values[..., part[0]] if len(part) == 1 else combine(values[..., part])


def labels_of(target: object) -> list[Label]:
    """Those of a set, in a fixed order; or else the one."""
    return sorted(target, key=str) if isinstance(target, (set, frozenset)) else [target]


def tightened(target: Target, overconfidence: float) -> Target:
    """A stricter threshold, for models whose log odds are `overconfidence` times too large.

    A top share needs none, since each model's cut-off grows with its log odds.
    """
    if overconfidence > 1 and isinstance(target, HasProbability) and target.threshold > 0.5:
        threshold = float(expit(overconfidence * logit(target.threshold)))
        return replace(target, threshold=threshold, other_below=None)
    return target


class Targets:
    """A target for each of many points, applied to all at once. They all ask one question."""

    def __init__(self, distinct: Sequence[Target], choices: np.ndarray) -> None:
        self._distinct, self._choices = distinct, choices
        self.question = distinct[0].question if distinct else Question.DECISION

    @classmethod
    def of(cls, targets: Sequence[Target], repeats: Sequence[int] | int = 1) -> Targets:
        """Each target for as many points in a row as `repeats` says."""
        positions: dict[Target, int] = {}
        choices = [positions.setdefault(target, len(positions)) for target in targets]
        return cls(list(positions), np.repeat(np.array(choices, dtype=int), repeats))

    def __getitem__(self, points: np.ndarray | slice) -> Targets:
        return Targets(self._distinct, self._choices[points])

    def tightened(self, overconfidence: float) -> Targets:
        return Targets(
            [tightened(target, overconfidence) for target in self._distinct], self._choices
        )

    def hold(self, answers: np.ndarray, judges: Sequence[Judge]) -> np.ndarray:
        """Whether each model's answer for each point meets that point's target."""
        holds = np.empty(answers.shape[:2], dtype=bool)
        for target, points in self._groups():
            holds[:, points] = target.holds(answers[:, points], judges)
        return holds

    def margins(self, scores: Scores) -> np.ndarray:
        margins = np.empty(scores.values.shape[:2])
        for target, points in self._groups():
            margins[:, points] = target.margin(scores._replace(values=scores.values[:, points]))
        return margins

    def _groups(self) -> Iterator[tuple[Target, np.ndarray | slice]]:
        if len(self._distinct) == 1:  # the usual case needs no copies
            yield self._distinct[0], slice(None)
        else:
            yield from ((t, self._choices == i) for i, t in enumerate(self._distinct))
