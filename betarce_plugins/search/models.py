"""All that the search knows of the models."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from .._process import single_threaded
from ..models.deployed import DeployedModel
from ..models.predictor import Predictor
from ..scoring import Scorer
from ..targets import Question
from .anchors import nearest_neighbours
from .safety import SafetyScore


class SearchModels:
    """The deployed model and the search models, with some training rows to head for."""

    def __init__(
        self, deployed: DeployedModel, sampled: Sequence[Predictor], training_rows: np.ndarray
    ) -> None:
        self.deployed, self.training_rows = deployed, training_rows
        self.neighbours = nearest_neighbours(training_rows, deployed.schema)
        self._predictors = [deployed.predictor, *sampled]
        self._safety: dict[Question, SafetyScore] = {}
        self.safety(Question.DECISION)

    def __len__(self) -> int:
        """The number of sampled models."""
        return len(self._predictors) - 1

    @property
    def have_probabilities(self) -> bool:
        return all(predictor.has_probabilities for predictor in self._predictors)

    def safety(self, question: Question) -> SafetyScore:
        """The scores for targets that ask this question. They are set up on first use."""
        if question not in self._safety:
            probes = self.deployed.probes
            with single_threaded():
                scorer = Scorer(self._predictors, question, self.deployed.inputs, probes)
                self._safety[question] = SafetyScore(scorer, probes, self.training_rows)
        return self._safety[question]
