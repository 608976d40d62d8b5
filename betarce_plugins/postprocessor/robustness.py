"""Measured robustness: how often models that played no part in the search keep the class."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import pandas as pd

from .._types import ArrayLike, Model, ModelInput, Table
from ..features import as_frame
from ..models.calling import check_model, own_output
from ..models.outputs import is_network_output, read_deployed
from .targeting import class_positions


def as_models(models: Model | Sequence[Model]) -> list[Model]:
    listed = list(models) if isinstance(models, (list, tuple)) else [models]
    if not listed:
        raise ValueError("models is empty. Pass at least one fitted model.")
    for i, model in enumerate(listed):
        check_model(model, f"models[{i}]")
    return listed


def empirical_robustness(rows: Table, models: Sequence[Model], target: ArrayLike) -> np.ndarray:
    """Each row's share of `models` whose own `predict` gives it the class `target`.

    `target` is a label, or one for each row. The rows go to the models as they are. Use models
    that neither the search nor the certificate saw, such as those of `BetaRCE.sample_models`.
    """
    n_rows = len(as_frame(rows, "rows"))
    table = rows if isinstance(rows, pd.DataFrame) else np.asarray(rows)
    models = as_models(models)
    agreeing = np.zeros(n_rows)
    for model in models if n_rows else ():
        if hasattr(model, "classes_"):
            class_positions(target, np.asarray(model.classes_).tolist(), n_rows)
        agreeing += _labels(model, table) == np.broadcast_to(
            np.asarray(target, dtype=object), n_rows
        )
    return agreeing / len(models)


def _labels(model: Model, rows: ModelInput) -> np.ndarray:
    output = own_output(model, rows.copy())
    if not is_network_output(output):
        return output.ravel().astype(object)
    predictor = read_deployed(model, rows, None)
    return np.array(predictor.classes, dtype=object)[predictor.decide(rows)]
