"""Everything that `fit` learns. It is built whole, so a failure leaves nothing half done."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Sequence

import pandas as pd

from .._types import Model
from ..certification import Guarantee, Voters
from ..models.bank import ModelBank
from ..models.deployed import DeployedModel
from ..models.fast_paths import FastPath, Trial
from ..search import SearchModels
from ..targets import Question
from .provenance import Provenance
from .training_data import FitArguments


@dataclass(frozen=True, eq=False)
class Fitted:
    """The bank, and the two views of it: one for the search and one for the test."""

    bank: ModelBank
    guarantee: Guarantee
    search_models: SearchModels
    voters: Voters
    warnings: Sequence[str]  # that `fit` issued
    fit_arguments: FitArguments
    provenance: Provenance
    first_model: Model = None  # that the models were sampled for, if another has taken its place

    @property
    def deployed(self) -> DeployedModel:
        return self.bank.deployed

    def fast_paths(self) -> pd.DataFrame:
        of_deployed, *of_sampled = self.search_models.safety(Question.DECISION).scorer.stand_ins
        uses: dict[str, Sequence[Trial[FastPath]]] = {
            "scores of the deployed model": [of_deployed],
            "scores of the search models": of_sampled,
            "votes": self.voters.shortcuts,
        }
        counts = Counter(
            (use, trial.name, trial.reason) for use, trials in uses.items() for trial in trials
        )
        lines = [(use, n, bool(path), path, reason) for (use, path, reason), n in counts.items()]
        return pd.DataFrame(lines, columns=["use", "n_models", "fast", "path", "reason"])
