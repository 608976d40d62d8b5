"""The next deployed model takes over a fit's sampled models."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from .._types import Model
from ..diagnostics import mismatch
from ..diagnostics.refusals import Refusal, ScoresDiffer, SuccessorDiffers, accepted
from ..models.bank import ModelBank
from ..models.calling import check_model
from ..search import SearchModels
from .fitted import Fitted


def succeed(fitted: Fitted, model: Model, accept: Sequence[str]) -> tuple[Fitted, list[Refusal]]:
    """The fit with another deployed model, and the accepted doubts about that model."""
    check_model(model)
    bank = replace(fitted.bank, deployed=fitted.deployed.succeeded_by(model))
    _check_independent(bank)

    first = fitted.deployed.predictor.model if fitted.first_model is None else fitted.first_model
    of_fit = [doubt for doubt in fitted.doubts if not isinstance(doubt, SuccessorDiffers)]
    sampled, rows = bank[fitted.guarantee.search_role], fitted.search_models.training_rows
    faithful = None
    if not any(isinstance(doubt, ScoresDiffer) for doubt in of_fit):
        faithful = SearchModels(fitted.deployed.succeeded_by(first), sampled, rows)
    search_models = SearchModels(bank.deployed, sampled, rows)
    found = accepted(mismatch.check_successor(search_models, faithful), accept)
    fitted = replace(fitted, bank=bank, search_models=search_models)
    return replace(fitted, doubts=(*of_fit, *found), first_model=first), found


def _check_independent(bank: ModelBank) -> None:
    """The search follows the deployed model, so a voter in that place would judge its own work."""
    is_member = bank.count_members([bank.deployed.predictor.model])
    # Where the sampled models repeat each other, an independent one may well repeat them too.
    is_copy = bank.count_copies(of_deployed=True) and not bank.count_copies()
    if is_member or is_copy:
        raise ValueError(
            "This model is one of the sampled ones, or a copy of one, so the votes would not be "
            "independent of the advice. Pass a model that you trained yourself."
        )
