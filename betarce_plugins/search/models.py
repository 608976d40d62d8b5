"""All that the search knows of the models."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from .._process import single_threaded
from ..models.deployed import DeployedModel
from ..models.predictor import Predictor
from ..scoring import Scorer
from .anchors import AnchorPool
from .safety import SAMPLED, SafetyScore


class SearchModels:
    """The deployed model and the search models, with what they say of some training rows."""

    def __init__(
        self, deployed: DeployedModel, sampled: Sequence[Predictor], training_rows: np.ndarray
    ) -> None:
        self.deployed, self.training_rows = deployed, training_rows
        with single_threaded():
            self.scorer = Scorer([deployed.predictor, *sampled], deployed.inputs, deployed.probes)
            self.safety = SafetyScore(self.scorer, deployed.probes)
            self.anchors = AnchorPool(training_rows, self.safety, deployed.schema)

    @property
    def vary(self) -> bool:
        """Whether the search models differ at all. A single one cannot tell."""
        return len(self.scorer) <= 2 or not self.scorer.predict_alike(SAMPLED)
