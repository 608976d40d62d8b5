"""Putting a result's advice to models that played no part in it."""

from __future__ import annotations

from typing import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from .._types import Model
from ..diagnostics.refusals import (
    JudgedByOwnModels,
    ModelsRepeat,
    Refusal,
    accepted,
    checked_accept,
)
from ..models.copies import count_distinct
from ..models.deployed import acceptance
from ..models.predictor import Predictor
from ..postprocessor.outcomes import Answer
from ..targets import Targets
from .exposure import Exposure
from .robustness import as_models


def survival(
    answer: Answer, models: Model | Sequence[Model], accept: Iterable[str]
) -> pd.DataFrame:
    judges, rows = answer.fitted.deployed.read_others(as_models(models)), answer.certified
    accept = checked_accept(accept, [JudgedByOwnModels.name])
    accepted(_of_the_fit(answer, judges, answer.fitted.bank.predictors), accept)
    shares = {
        name: verdicts(answer, judges, points[rows], rows).mean(axis=0)
        for name, points in (("base", answer.batch.bases), ("robust", answer.points))
    }
    return pd.DataFrame({"position": rows, **shares}, index=answer.batch.index[rows])


def exposure(answer: Answer, models: Sequence[Model], accept: Iterable[str]) -> Exposure:
    judges, rows = answer.fitted.deployed.read_others(as_models(models)), answer.certified
    accept = checked_accept(accept, [JudgedByOwnModels.name, ModelsRepeat.name])
    accepted(_of_the_fit(answer, judges, answer.fitted.predictors), accept)
    accepted(_repeated(answer, judges), accept)
    broken = (~verdicts(answer, judges, answer.points[rows], rows)).sum(axis=1) / max(len(rows), 1)
    broken.flags.writeable = False
    return Exposure(broken, len(rows))


def verdicts(
    answer: Answer, judges: Sequence[Predictor], points: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Whether each model gives each point the target of its input row."""
    batch, targets = answer.batch, [answer.batch.targets[i] for i in rows]
    answer.fitted.cut(targets, judges)
    inputs = answer.fitted.deployed.inputs
    return acceptance(judges, inputs, points, Targets.of(targets), batch.people[rows])


def _of_the_fit(
    answer: Answer, judges: Sequence[Predictor], used: Sequence[Predictor]
) -> Iterator[Refusal]:
    """A copy counts too, since saving and loading makes copies."""
    held = {id(predictor.model) for predictor in used}
    n_used = sum(id(judge.model) in held for judge in judges)
    # Where the fit's models repeat each other, an independent one may well repeat them too.
    if not n_used and _n_distinct(answer, used) == len(used):
        n_used = len(used) + _n_distinct(answer, judges) - _n_distinct(answer, [*used, *judges])
    if n_used:
        yield JudgedByOwnModels(
            f"{n_used} of these models searched for or certified this advice, as the deployed "
            "one or a sampled one, so they would make it look safer than it is. Judge on models "
            "that you trained yourself, or on those of sample_models.",
            {"own_models": n_used, "models": len(judges)},
        )


def _repeated(answer: Answer, judges: Sequence[Predictor]) -> Iterator[Refusal]:
    n_copies = len(judges) - _n_distinct(answer, judges)
    if n_copies and not answer.fitted.bank.count_copies():
        yield ModelsRepeat(
            f"{n_copies} of these {len(judges)} models are copies of another, so the bound would "
            "count one retraining several times. Train each on rows of its own.",
            {"copies": n_copies, "models": len(judges)},
        )


def _n_distinct(answer: Answer, predictors: Sequence[Predictor]) -> int:
    deployed = answer.fitted.deployed
    return count_distinct(predictors, deployed.inputs.from_points(deployed.trial_points))
