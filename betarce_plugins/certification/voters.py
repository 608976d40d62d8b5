"""The models whose votes make a certificate."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ..models.bank import ModelBank
from ..models.fast_paths import try_path
from ..models.inputs import blocks
from ..targets import Question, Targets
from .guarantees import Guarantee
from .shared_steps import StepOutputs, split_pipeline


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
            try_path(partial(split_pipeline, predictor.model, rows, shared))
            for predictor in self._predictors
        ]

    def __len__(self) -> int:
        return len(self._predictors)

    def answers(self, question: Question, points: np.ndarray) -> np.ndarray:
        """Each model's own answer for each of a few points: (models, points, ...)."""
        rows = self._inputs.from_points(points)
        shared: StepOutputs = {}
        answers = []
        for predictor, shortcut in zip(self._predictors, self.shortcuts):
            if shortcut.path is None:
                answers.append(predictor.answer(question, rows))
            else:
                rest = replace(predictor, model=shortcut.path.rest)
                answers.append(rest.answer(question, shortcut.path.first_step(rows, shared)))
        return np.array(answers)

    def count(self, points: np.ndarray, targets: Targets) -> np.ndarray:
        """How many models give each point its target."""
        votes = np.empty(len(points), dtype=int)
        for block in blocks(len(points), len(self._inputs.schema.columns)):
            answers = self.answers(targets.question, points[block])
            votes[block] = targets[block].hold(answers).sum(axis=0)
        return votes
