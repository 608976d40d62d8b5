"""Measured robustness: how often models that played no part in the search meet the target."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from .._support import check_choice
from .._types import Column, Label, Model, Table
from ..features import Container, as_frame, has_names
from ..models.calling import check_model
from ..models.outputs import OUTPUTS, read_without_training_rows
from ..postprocessor.targeting import Wanted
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
    threshold: float | Column | None = None,
    output: str | None = None,
) -> np.ndarray:
    """Each row's share of `models` whose own answer meets the target.

    Use models that neither the search nor the certificate saw, such as those of
    `BetaRCE.sample_models`.

    Args:
        rows: They go to the models as they are.
        models: Fitted models.
        target: A label or a `Between`, or one for each row.
        threshold: The probability that the target class must reach, or one for each row.
        output: What the models' numbers mean, as in `BetaRCE`. None finds out, or raises.

    Returns:
        A share for each row.

    Raises:
        ValueError: If there are no models, or the rows do not show what their numbers mean.
    """
    n_rows = len(as_frame(rows, "rows"))
    table = Container.of(rows).wrap(as_frame(rows, "rows")) if has_names(rows) else np.asarray(rows)
    models, wanted = as_models(models), Wanted(target, threshold)
    if output is not None:
        check_choice("output", output, OUTPUTS)
    if not n_rows:
        return np.zeros(0)
    agreeing = np.zeros(n_rows)
    asked = [x for each in np.asarray(target, dtype=object).ravel() for x in labels_of(each)]
    for model in models:
        predictor = read_without_training_rows(model, table, asked, threshold is not None, output)
        targets = Targets.of(wanted.for_rows(n_rows, predictor.classes))
        agreeing += targets.hold(predictor.answer(wanted.question, table)[None])[0]
    return agreeing / len(models)
