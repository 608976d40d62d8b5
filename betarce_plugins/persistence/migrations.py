"""All that differs in the files of earlier releases: formats 1 (0.1.0) and 2 (0.2.0)."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Sequence

from .._types import Stored
from ..diagnostics import pitfalls
from ..diagnostics.refusals import Refusal, SavedFitWarning, ScoresDiffer, SuccessorDiffers
from ..models.changes import Bootstrap, Seed
from ..models.libraries import package_of
from ..optimizers.protocol import MAX_BUDGET
from ..postprocessor.fitted import Fitted
from ..postprocessor.provenance import fingerprint
from ..postprocessor.settings import Arguments


class OldWarning(Refusal):
    """A warning in a file of format 2. It has no name, since nobody had to accept it."""

    name = ""

    def as_accepted(self) -> str:
        return self.cause


class OldScoresDiffer(OldWarning, ScoresDiffer):
    pass


class OldSuccessorDiffers(OldWarning, SuccessorDiffers):
    pass


class ChosenAfterVotes(Refusal):
    """The `tradeoff` of 0.2.0 showed the votes."""

    name = "tradeoff"


# Format 2 kept only the text of a warning.
_OLD_WARNINGS = {
    "The deployed model is unlike": OldScoresDiffer,
    "The new model is": OldSuccessorDiffers,
}


def upgrade_manifest(record: Stored) -> None:
    """Add what today's manifest has."""
    if record["version"] == 1:
        record.update(warnings=[], fit_params=[], weighted=False, provenance=None)
        record["output"] = "logit" if record["outputs_logits"] else None
        record["container"] = "array" if record["from_array"] else "pandas"
    doubts = []
    for text in record["warnings"]:
        kinds = (kind for start, kind in _OLD_WARNINGS.items() if text.startswith(start))
        doubts.append({"kind": next(kinds, OldWarning).__name__, "cause": text})
    level = [record["description"].get(name) for name in ("delta", "confidence")]
    if record.get("level_before_tradeoff") not in (None, level):
        cause = "delta or confidence was chosen after seeing this fit's votes, so fit anew."
        doubts.append({"kind": ChosenAfterVotes.__name__, "cause": cause})
    record.update(protected=[], caution=1.0, luck=0.0)
    record.update(doubts=doubts, cutoffs=[], rows_digest=None)
    record.update(sampled_outputs=[])
    record.update(special=[], learns_rules=False, rules=[[], [], []], population=None)
    for feature in record["features"]:
        feature.update({"usual_miss": 0.0, "gaps_are_none": False, **feature})
        feature.update(codes=[], values=[])


def upgrade_fields(fields: Stored) -> Stored:
    """Of one of our classes. A recipe used to have `_schema` and `rescued_for`."""
    return {"schema" if k == "_schema" else k: fields[k] for k in fields if k != "rescued_for"}


def upgrade_arguments(arguments: Arguments, name: str) -> Arguments:
    """With the defaults of those releases, which stored None for them."""
    if arguments.changes is None and arguments.models is None:
        arguments = replace(arguments, changes=[Bootstrap(), Seed()])
    if arguments.budget is not None and arguments.budget > MAX_BUDGET:
        message = (
            f"{name} has a budget of {arguments.budget:,}, which is lowered to the limit of "
            f"{MAX_BUDGET:,}."
        )
        warnings.warn(SavedFitWarning(message, {"budget": arguments.budget}), stacklevel=4)
        arguments = replace(arguments, budget=MAX_BUDGET)
    return replace(arguments, tolerance=0) if arguments.tolerance is None else arguments


def predicts_as_recorded(fitted: Fitted, version: int, output: str | None, digest: str) -> bool:
    """These formats hold only a digest of the decisions, as that release read them."""
    voters = fitted.bank[fitted.guarantee.voting_role]
    if "statsmodels" in {package_of(each.model) for each in [fitted.deployed.predictor, *voters]}:
        return True  # it ignored their order of classes and their offsets, so we cannot compare
    if version == 1 and {voter.output for voter in voters} - {"label", output or "probability"}:
        return True  # it read every voter's numbers like the deployed model's
    return digest == fingerprint(fitted.deployed, fitted.voters, fitted.search_models.training_rows)


def checked_for_copies(fitted: Fitted, name: str, accept: Sequence[str]) -> Fitted:
    """0.1.0 never looked for them. Such a fit opens, but certifies only if that is accepted."""
    for found in pitfalls.of_trained_bank(fitted.bank):
        refusal = type(found)(f"{found.cause} BetaRCE.load found this in {name}.", found.figures)
        return replace(fitted, doubts=[found], refusal=None if accept else refusal)
    return fitted
