"""Measured robustness: how often models that played no part in the search meet the target."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from .._support import check_choice
from .._types import ArrayLike, Model, Table
from ..features import Container, as_frame, has_names
from ..models.calling import check_model, own_copy, own_output
from ..models.outputs import OUTPUTS, are_labels, are_whole, stated_output
from ..models.predictor import Predictor, could_be_probabilities, own_classes
from ..postprocessor.targeting import Wanted
from ..targets import Between, Targets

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
    rows: Table,
    models: Sequence[Model],
    target: ArrayLike,
    *,
    threshold: ArrayLike = None,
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
    for model in models:
        predictor = _read(model, table, wanted, output)
        targets = Targets.of(wanted.for_rows(n_rows, predictor.classes))
        agreeing += targets.hold(predictor.answer(wanted.question, table)[None])[0]
    return agreeing / len(models)


def _read(model: Model, rows: Table, wanted: Wanted, declared: str | None) -> Predictor:
    """Read a model without any training rows to go by."""
    output, classes = own_output(model, rows), own_classes(model)
    asked = np.asarray(wanted.target, dtype=object).ravel().tolist()
    meaning = declared or stated_output(model)
    if meaning == "value" or (not classes and isinstance(asked[0], Between)):
        return Predictor(model, [], "value")
    if output.dtype.kind != "f" or (meaning is None and are_labels(output, classes)):
        meaning = "label"
    meaning = meaning or _meaning(model, rows, output)
    if meaning == "label" and not classes:  # these rows need not show every class
        if wanted.threshold is not None and hasattr(model, "predict_proba"):
            classes = list(range(max(2, np.size(model.predict_proba(own_copy(rows))) // len(rows))))
        classes = classes or list(dict.fromkeys([*output.ravel().tolist(), *asked]))
    return Predictor(model, classes or list(range(max(2, output.size // len(output)))), meaning)


def _meaning(model: Model, rows: Table, output: np.ndarray) -> str:
    """What a model's floats are. A few rows cannot tell, so it is also asked about far ones."""
    several = output.size > len(output)
    if not several:
        try:
            output = np.concatenate([output, own_output(model, _far_from(rows))])
        except Exception as error:
            raise _cannot_tell() from error
        if are_whole(output):
            return "label"
    if not could_be_probabilities(output) and output.ndim == 2:
        return "logit"
    # Logits that cover half of the way from 0 to 1 would not stop at its ends.
    if could_be_probabilities(output) and (several or np.ptp(output) >= 0.5):
        return "probability"
    raise _cannot_tell()


def _far_from(rows: Table) -> Table:
    rng = np.random.default_rng(0)
    far = as_frame(rows, "rows").iloc[np.arange(_FAR_ROWS) % len(rows)].reset_index(drop=True)
    reach = np.resize(_REACHES, _FAR_ROWS)
    for name in far.select_dtypes("number"):
        far[name] = far[name] + reach * (far[name].abs() + 1) * rng.normal(size=_FAR_ROWS)
    return Container.of(rows).wrap(far)


def _cannot_tell() -> ValueError:
    return ValueError(
        'These rows do not show what a model\'s numbers mean. Pass output="probability" or "logit".'
    )
