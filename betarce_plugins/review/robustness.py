"""Measured robustness: how often models that played no part in the search meet the target."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from .._support import check_choice
from .._types import Column, Label, Model, ModelInput, Table
from ..features import Container, as_frame, has_names
from ..models.calling import check_model
from ..models.cutoffs import cut, uncut
from ..models.outputs import OUTPUTS, read_without_training_rows
from ..models.predictor import Predictor
from ..postprocessor.targeting import Thresholds, Wanted
from ..targets import Targets, labels_of


def as_models(models: Model | Sequence[Model]) -> list[Model]:
    listed = list(models) if isinstance(models, (list, tuple)) else [models]
    if not listed:
        raise ValueError("models is empty. Pass at least one fitted model.")
    for i, model in enumerate(listed):
        check_model(model, f"models[{i}]")
    return listed


def empirical_robustness(
    rows: Table,
    models: Sequence[Model],
    target: Label | Column,
    *,
    threshold: Thresholds = None,
    output: str | None = None,
    X: Table | None = None,
) -> np.ndarray:
    """Each row's share of `models` whose own answer meets the target.

    Use models that neither the search nor the certificate saw, such as those of
    `BetaRCE.sample_models`.

    Args:
        rows: They go to the models as they are.
        models: Fitted models.
        target: A label or a `Between`, or one for each row.
        threshold: As in `Policy`, or one for each row.
        output: What the models' numbers mean, as in `BetaRCE`. None finds out, or raises.
        X: The rows on which a `TopShare` sets each model's cut-off.

    Returns:
        A share for each row.

    Raises:
        ValueError: If there are no models, or the rows do not show what their numbers mean.
    """
    n_rows = len(as_frame(rows, "rows"))
    table, reference = _as_given(rows), None if X is None else _as_given(X)
    models, wanted = as_models(models), Wanted(target, threshold)
    if output is not None:
        check_choice("output", output, OUTPUTS)
    if not n_rows:
        return np.zeros(0)
    predictors = (read_for(model, table, wanted, output) for model in models)
    return np.mean([meets(each, table, wanted, reference) for each in predictors], axis=0)


def read_for(model: Model, table: ModelInput, wanted: Wanted, output: str | None) -> Predictor:
    asked = [x for each in np.asarray(wanted.target, dtype=object).ravel() for x in labels_of(each)]
    return read_without_training_rows(model, table, asked, wanted.threshold is not None, output)


def meets(
    predictor: Predictor, table: ModelInput, wanted: Wanted, reference: ModelInput | None
) -> np.ndarray:
    """Whether the model gives each row its target. A top share is of the `reference` rows."""
    answers = predictor.answer(wanted.question, table)
    targets = wanted.for_rows(len(answers), predictor.classes)
    shares = uncut([predictor], targets)
    if shares and reference is None:
        raise ValueError(
            f"Under TopShare({shares[0].share}), each model has a cut-off of its own. Pass the "
            "rows on which it is set as X=, or the cut-off itself as threshold=."
        )
    cut(predictor, shares, [reference])
    return Targets.of(targets).hold(answers[None], [predictor])[0]


def _as_given(rows: Table) -> Table:
    return Container.of(rows).wrap(as_frame(rows, "rows")) if has_names(rows) else np.asarray(rows)
