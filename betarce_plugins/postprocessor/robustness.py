"""Measured robustness: how often models that played no part in the search keep the class."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import pandas as pd

from .._support import check_choice
from .._types import ArrayLike, Model, Table
from ..features import as_frame
from ..models.calling import check_model, own_output
from ..models.outputs import OUTPUTS, are_labels, are_whole, own_classes
from ..models.predictor import Predictor, could_be_probabilities
from .targeting import class_positions

_FAR_ROWS = 120
_REACHES = (0.3, 3, 30)  # of a far row from a given one, relative to the size of its values


def as_models(models: Model | Sequence[Model]) -> list[Model]:
    listed = list(models) if isinstance(models, (list, tuple)) else [models]
    if not listed:
        raise ValueError("models is empty. Pass at least one fitted model.")
    for i, model in enumerate(listed):
        check_model(model, f"models[{i}]")
    return listed


def empirical_robustness(
    rows: Table, models: Sequence[Model], target: ArrayLike, *, output: str | None = None
) -> np.ndarray:
    """Each row's share of `models` whose own `predict` gives it the class `target`.

    Use models that neither the search nor the certificate saw, such as those of
    `BetaRCE.sample_models`.

    Args:
        rows: They go to the models as they are.
        models: Fitted models.
        target: A label, or one for each row.
        output: What the models' numbers mean, as in `BetaRCE`. None finds out, or raises.
    """
    n_rows = len(as_frame(rows, "rows"))
    table = rows if isinstance(rows, pd.DataFrame) else np.asarray(rows)
    models = as_models(models)
    if output is not None:
        check_choice("output", output, OUTPUTS)
    if not n_rows:
        return np.zeros(0)
    return np.mean([_agrees(model, table, target, output) for model in models], axis=0)


def _agrees(model: Model, rows: Table, target: ArrayLike, declared: str | None) -> np.ndarray:
    output, classes = own_output(model, rows.copy()), own_classes(model)
    meaning = declared or ("label" if are_labels(output, classes) else _meaning(model, rows))
    if output.dtype.kind != "f":
        meaning = "label"
    if meaning == "label" and not classes:  # these rows need not show every class
        wanted = np.broadcast_to(np.asarray(target, dtype=object), len(rows))
        return output.ravel().astype(object) == wanted
    classes = classes or list(range(max(2, output.size // len(output))))
    decisions = Predictor(model, classes, meaning).decision_of(output)
    return decisions == class_positions(target, classes, len(rows))


def _meaning(model: Model, rows: Table) -> str:
    """What a model's floats are. A few rows cannot tell, so it is also asked about far ones."""
    output = own_output(model, rows.copy())
    if output.size == len(output):
        try:
            output = np.concatenate([output, own_output(model, _far_from(rows))])
        except Exception as error:
            raise _cannot_tell() from error
    if output.size == len(output) and are_whole(output):
        return "label"
    if not could_be_probabilities(output) and output.ndim == 2:
        return "logit"
    # Logits that cover half of the way from 0 to 1 would not stop at its ends.
    if could_be_probabilities(output) and (output.size > len(output) or np.ptp(output) >= 0.5):
        return "probability"
    raise _cannot_tell()


def _far_from(rows: Table) -> Table:
    rng = np.random.default_rng(0)
    far = as_frame(rows, "rows").iloc[np.arange(_FAR_ROWS) % len(rows)].reset_index(drop=True)
    reach = np.resize(_REACHES, _FAR_ROWS)
    for name in far.select_dtypes("number"):
        far[name] = far[name] + reach * (far[name].abs() + 1) * rng.normal(size=_FAR_ROWS)
    return far if isinstance(rows, pd.DataFrame) else far.to_numpy()


def _cannot_tell() -> ValueError:
    return ValueError(
        'These rows do not show what a model\'s numbers mean. Pass output="probability" or "logit".'
    )
