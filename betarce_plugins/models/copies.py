"""Telling copies of a model from independent retrainings."""

from __future__ import annotations

import hashlib
import pickle
from collections import defaultdict
from typing import Hashable, Sequence

import cloudpickle
import numpy as np

from .._types import Model, ModelInput
from .calling import model_output, safe_copy
from .outputs import are_whole
from .predictor import Predictor


def count_distinct(predictors: Sequence[Predictor], rows: ModelInput) -> int:
    """How many different models there are, judged by their most detailed outputs on `rows`."""
    with_scores: set[bytes] = set()
    with_labels: dict[bytes, list[Model]] = defaultdict(list)
    for predictor in predictors:
        output = finest_output(predictor, rows).astype(np.float32)  # forgives the order of a sum
        if are_whole(output):
            with_labels[output.tobytes()].append(predictor.model)
        else:
            with_scores.add(output.tobytes())
    # Independent models often share their bare labels, so for those the state must match too.
    states = (
        len(set(map(_state, alike))) if len(alike) > 1 else 1 for alike in with_labels.values()
    )
    return len(with_scores) + sum(states)


def finest_output(predictor: Predictor, rows: ModelInput) -> np.ndarray:
    """The model's most detailed output, which best tells it from another model."""
    for method in ("decision_function", "predict_proba"):
        if hasattr(predictor.model, method):
            return np.asarray(getattr(predictor.model, method)(safe_copy(rows)))
    if predictor.output == "label":
        return predictor.decide(rows)
    return model_output(predictor.model, rows)


def _state(model: Model) -> Hashable:
    try:
        return hashlib.sha256(cloudpickle.dumps(model)).digest()
    except (pickle.PicklingError, TypeError, AttributeError):
        return id(model)
