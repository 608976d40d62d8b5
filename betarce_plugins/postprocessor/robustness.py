"""Measured robustness: how often models that played no part in the search keep the class."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import pandas as pd

from ..features import as_frame
from ..models.classifier import is_network_output, own_output
from ..models.deployed import check_classifier, inspect_model
from .batch import class_positions


def as_models(models: Any) -> list[Any]:
    listed = list(models) if isinstance(models, (list, tuple)) else [models]
    if not listed:
        raise ValueError("models is empty. Pass at least one fitted model.")
    for i, model in enumerate(listed):
        check_classifier(model, f"models[{i}]")
    return listed


def empirical_robustness(rows: Any, models: Sequence[Any], target: Any) -> np.ndarray:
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


def _labels(model: Any, rows: Any) -> np.ndarray:
    output = own_output(model, rows.copy())
    if not is_network_output(output):
        return output.ravel().astype(object)
    classifier = inspect_model(model, rows, None)
    return classifier.classes.to_numpy()[classifier.decide(rows)]
