"""The models whose votes make a certificate."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..models.bank import ModelBank
from ..models.calling import own_output
from ..models.fast_paths import try_path
from ..targets import Targets
from .guarantees import Guarantee
from .shared_steps import StepOutputs, split_pipeline


class Voters:
    """The bank's voting models. Each votes with its own `predict`, and nothing else.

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

    def decide(self, points: np.ndarray) -> np.ndarray:
        """The class that each model gives each point: (models, points)."""
        decisions = np.empty((len(self), len(points)), dtype=np.int32)
        for block, rows in self._inputs.in_blocks(points):
            shared: StepOutputs = {}
            for i, (predictor, shortcut) in enumerate(zip(self._predictors, self.shortcuts)):
                split = shortcut.path
                if split is None:
                    decisions[i, block] = predictor.decide(rows)
                else:
                    output = own_output(split.rest, split.first_step(rows, shared))
                    decisions[i, block] = predictor.decision_of(output)
        return decisions

    def count(self, points: np.ndarray, targets: Targets) -> np.ndarray:
        """How many models give each point its target."""
        return targets.hold(self.decide(points)).sum(axis=0)
