"""The models whose votes make a certificate."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from .._types import ModelInput
from ..features import Landings, People
from ..models.bank import ModelBank
from ..models.fast_paths import try_path
from ..models.inputs import blocks
from ..targets import Question, Targets
from .guarantees import Guarantee
from .shared_steps import StepOutputs, shortcut_for


class Voters:
    """The bank's voting models. Each votes with its own methods, and nothing else.

    Attributes:
        shortcuts: For each model, whether it shares preprocessing with the others.
    """

    def __init__(self, bank: ModelBank, guarantee: Guarantee) -> None:
        self._predictors = bank[guarantee.voting_role]
        self._inputs = bank.deployed.inputs
        rows = self._inputs.from_points(bank.deployed.probes[::4])  # some probes of each kind
        shared: StepOutputs = {}
        self.shortcuts = [
            try_path(partial(shortcut_for, predictor.model, rows, shared))
            for predictor in self._predictors
        ]

    def __len__(self) -> int:
        return len(self._predictors)

    def answers(
        self, question: Question, points: np.ndarray, people: People | None = None
    ) -> np.ndarray:
        """Each model's own answer for each of a few points: (models, points, ...)."""
        rows = self._inputs.from_points(points, people)
        shared: StepOutputs = {}
        return np.array([self._answer(i, question, rows, shared) for i in range(len(self))])

    def count(
        self, points: np.ndarray, targets: Targets, people: People, landings: Landings | None
    ) -> np.ndarray:
        """How many models give each point its target; with `landings`, each at its own."""
        votes = np.zeros(len(points), dtype=int)
        for block in blocks(len(points), len(self._inputs.schema.columns)):
            if landings is None:
                answers = self.answers(targets.question, points[block], people[block])
            else:
                answers = self._at_landings(
                    targets.question, points[block], people[block], landings
                )
            votes[block] = targets[block].hold(answers).sum(axis=0)
        return votes

    def _at_landings(
        self, question: Question, points: np.ndarray, people: People, landings: Landings
    ) -> np.ndarray:
        landed = (
            self._inputs.from_points(landings.of(i, points, people), people)
            for i in range(len(self))
        )
        return np.array([self._answer(i, question, rows, {}) for i, rows in enumerate(landed)])

    def _answer(
        self, i: int, question: Question, rows: ModelInput, shared: StepOutputs
    ) -> np.ndarray:
        predictor, path = self._predictors[i], self.shortcuts[i].path
        if path is None:
            return predictor.answer(question, rows)
        return replace(predictor, model=path.rest).answer(question, path.first_step(rows, shared))
