"""What counts as success for a row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator, Sequence

import numpy as np

from ._compat import Protocol
from ._types import Label


class Target(Protocol):
    """One row's goal. It binds the deployed and the retrained models alike."""

    @property
    def label(self) -> Label:
        """How the report names it."""

    def holds(self, answers: np.ndarray) -> np.ndarray:
        """Whether the models' own answers, (models, points), meet it. Votes come from here."""

    def margin(self, scores: np.ndarray) -> np.ndarray:
        """How far the scores, (models, points, outputs), lie inside it. This guides the search."""


@dataclass(frozen=True)
class HasClass:
    """The model's `predict` gives the class `label`, which stands at `position` in the classes."""

    label: Label
    position: int

    def holds(self, answers: np.ndarray) -> np.ndarray:
        return answers == self.position

    def margin(self, scores: np.ndarray) -> np.ndarray:
        best_other = np.delete(scores, self.position, axis=2).max(axis=2)
        return scores[..., self.position] - best_other


class Targets:
    """A target for each of many points, applied to all of them at once."""

    def __init__(self, distinct: Sequence[Target], choices: np.ndarray) -> None:
        self._distinct, self._choices = distinct, choices

    @classmethod
    def of(cls, targets: Sequence[Target], repeats: Sequence[int] | int = 1) -> Targets:
        """Each target for as many points in a row as `repeats` says."""
        positions: dict[Target, int] = {}
        choices = [positions.setdefault(target, len(positions)) for target in targets]
        return cls(list(positions), np.repeat(np.array(choices, dtype=int), repeats))

    def __getitem__(self, points: np.ndarray) -> Targets:
        return Targets(self._distinct, self._choices[points])

    def hold(self, answers: np.ndarray) -> np.ndarray:
        """Whether each model's answer for each point meets that point's target."""
        holds = np.empty(answers.shape[:2], dtype=bool)
        for target, points in self._groups():
            holds[:, points] = target.holds(answers[:, points])
        return holds

    def margins(self, scores: np.ndarray) -> np.ndarray:
        margins = np.empty(scores.shape[:2])
        for target, points in self._groups():
            margins[:, points] = target.margin(scores[:, points])
        return margins

    def _groups(self) -> Iterator[tuple[Target, np.ndarray | slice]]:
        if len(self._distinct) == 1:  # the usual case needs no copies
            yield self._distinct[0], slice(None)
        else:
            yield from ((t, self._choices == i) for i, t in enumerate(self._distinct))
