"""Everything that `fit` learns. It is built whole, so a failure leaves nothing half done."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Iterable, Sequence

import pandas as pd

from .._process import with_progress
from .._types import Model, Name
from ..certification import Guarantee, Voters
from ..diagnostics.refusals import Refusal
from ..models.bank import ModelBank
from ..models.cutoffs import cut, uncut
from ..models.deployed import DeployedModel
from ..models.fast_paths import FastPath, Trial
from ..models.inputs import blocks
from ..models.predictor import Predictor
from ..models.unread import takes_text
from ..search import SearchModels
from ..targets import Question, Target
from .provenance import Provenance
from .training_data import FitArguments


@dataclass(frozen=True, eq=False)
class Fitted:
    """The bank, and the two views of it: one for the search and one for the test."""

    bank: ModelBank
    guarantee: Guarantee
    search_models: SearchModels
    voters: Voters
    doubts: Sequence[Refusal]  # that the user has accepted
    fit_arguments: FitArguments
    provenance: Provenance
    caution: float  # of the search, as `ModelSpace.caution`
    luck: float  # the power of the sampled models' steepness that is undone at a cut-off
    rows: pd.DataFrame | None  # of the training, which a saved file omits
    first_model: Model = None  # that the models were sampled for, if another has taken its place
    refusal: Refusal | None = None  # of an old file, which opens but must not certify

    @property
    def deployed(self) -> DeployedModel:
        return self.bank.deployed

    @property
    def predictors(self) -> list[Predictor]:
        """The deployed model, the search models and the voters."""
        roles = dict.fromkeys([self.guarantee.search_role, self.guarantee.voting_role])
        return [self.deployed.predictor, *(each for role in roles for each in self.bank[role])]

    def check_unchanged(self) -> None:
        self.deployed.check_unchanged()
        self.voters.check_unchanged()

    def ignored_columns(self) -> list[Name]:
        """The carried columns that may hold any text, since no model reads them."""
        deployed = self.deployed
        rows = deployed.schema.decode(deployed.trial_points)
        return [
            name
            for name in self.bank.needless_columns(rows)
            if takes_text(deployed.predictor, deployed.inputs, rows, name)
        ]

    def cut(self, targets: Iterable[Target], predictors: Sequence[Predictor] | None = None) -> None:
        """Give the fit's models, or these, their cut-offs for the top shares among the targets."""
        predictors = self.predictors if predictors is None else predictors
        shares = uncut(predictors, targets)
        if not shares:
            return
        if self.rows is None:
            raise ValueError(
                f"TopShare({shares[0].share}) sets each model's cut-off on the training rows. A "
                "saved fit has no such rows, and knows only the cut-offs that it had when it was "
                "saved. Give it the rows again, with BetaRCE.load(path, X=X_train)."
            )
        parts = (self.rows.iloc[block].copy() for block in blocks(*self.rows.shape))
        inputs = list(map(self.deployed.inputs.from_frame, parts))
        for predictor in with_progress(predictors, "Setting cut-offs", len(predictors), delay=2):
            cut(predictor, shares, inputs)

    @property
    def warnings(self) -> list[str]:
        return [doubt.as_accepted() for doubt in self.doubts]

    @property
    def overconfidence(self) -> float:
        """By what factor the sampled models overstate log odds, which matters at a cut-off."""
        if not self.luck:
            return 1.0
        return max(1.0, self.search_models.safety(Question.DECISION).steepness) ** self.luck

    def fast_paths(self) -> pd.DataFrame:
        of_deployed, *of_sampled = self.search_models.safety(Question.DECISION).scorer.fast_scorers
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
