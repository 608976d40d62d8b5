"""What a fit was made from, as plain data that holds no training row."""

from __future__ import annotations

import hashlib
import platform
import sys
from typing import NamedTuple

import numpy as np

from .._compat import TypedDict
from .._types import Json, Model
from ..certification import Voters
from ..models.copies import finest_output
from ..models.deployed import DeployedModel
from ..models.pipelines import final_estimator
from ..targets import Question
from .plain import digest_of_table, plain_setting
from .settings import Arguments, resolve_changes
from .training_data import FitArguments, TrainingData

PYTHON = ".".join(platform.python_version_tuple()[:2])
_ROWS_IN_FINGERPRINT = 64
_BANDS = 8  # of a regressor's range, which stand for its classes there
# Scores are cut into steps of about a hundredth of their spread, since their last digits differ
# between machines. The odd offset keeps round scores, such as a forest's, off the edges.
_STEPS, _OFFSET = 100, 1 / np.pi


class Space(TypedDict, total=False):
    """How the sampled models were made."""

    source: str  # "clones", "trainer" or "models"
    changes: list[Json]
    trainer: Json
    transform: Json
    fit_params: list[str]
    weighted: bool
    groups: dict[str, Json]
    avoids_copies: bool
    sampled_for_an_earlier_model: bool  # only in the evidence


class Provenance(NamedTuple):
    space: Space
    data: dict[str, Json]  # the training table's size and digest; None where format 1 lacks them

    @classmethod
    def of(cls, arguments: Arguments, given: FitArguments, data: TrainingData | None) -> Provenance:
        source = "clones" if arguments.trainer is None else "trainer"
        changes = resolve_changes(arguments.changes) if arguments.models is None else []
        space = Space(
            source=source if arguments.models is None else "models",
            changes=list(map(plain_setting, changes)),
            trainer=plain_setting(arguments.trainer),
            transform=plain_setting(arguments.transform),
            fit_params=list(given.names),
            weighted=given.weighted,
        )
        if data is None:
            return cls(space, {"n_rows": None, "digest": None})
        if data.groups is not None:
            column = plain_setting(data.group_column)
            space["groups"] = {"column": column, "count": len(set(data.groups))}
        digest = digest_of_table(data.X, data.y, data.sample_weight)
        return cls(space, {"n_rows": len(data.X), "digest": digest})


def model_digest(deployed: DeployedModel, training_rows: np.ndarray) -> str:
    """Of what the model answers. Unlike its pickled bytes, that survives saving and loading."""
    rows = deployed.inputs.from_points(training_rows)
    scores = finest_output(deployed.predictor, rows).astype(float).ravel()
    scores = scores[np.isfinite(scores)]
    unit = 10 ** np.floor(np.log10(scores.std() or 1.0) + _OFFSET)
    parts = [np.floor(scores / unit * _STEPS + _OFFSET)]
    parts += [deployed.decide(training_rows)] if deployed.predictor.classes else []
    return hashlib.sha256(np.concatenate(parts).astype("<i8").tobytes()).hexdigest()


def some_rows(training_rows: np.ndarray) -> np.ndarray:
    """Those on which the models' answers are recorded."""
    return training_rows[:: max(1, len(training_rows) // _ROWS_IN_FINGERPRINT)]


def fingerprint(deployed: DeployedModel, voters: Voters, training_rows: np.ndarray) -> str:
    """Of the deployed and the voting models' decisions."""
    rows = some_rows(training_rows)
    of_deployed = deployed.decide(rows)
    decisions = np.vstack([of_deployed, voters.answers(Question.DECISION, rows)])
    if not deployed.predictor.classes:  # values may round differently on another machine
        decisions = np.digitize(decisions, np.histogram_bin_edges(of_deployed, _BANDS)[1:-1])
    return hashlib.sha256(decisions.astype("<i4").tobytes()).hexdigest()


def library_versions(model: Model) -> dict[str, str]:
    ancestry = {kind.__module__.partition(".")[0] for kind in type(final_estimator(model)).__mro__}
    names = sorted({"numpy", "pandas", "sklearn", *ancestry})
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in names}
    known = {name: str(version) for name, version in versions.items() if version}
    return {"python": PYTHON, **known}
