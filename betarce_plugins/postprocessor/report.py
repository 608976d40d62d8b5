"""The table that accounts for every input row."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..certification import BetaTest
from ..features import Distance
from ..features.distances import changed
from .batch import NO_TARGET, Batch

CERTIFIED_STATUSES = ("unchanged", "moved")


def build_report(
    batch: Batch,
    points: np.ndarray,
    votes: np.ndarray,
    effort: np.ndarray,
    *,
    test: BetaTest,
    guarantee: str,
    classes: list[Any],
    distance: Distance,
) -> pd.DataFrame:
    """`points` are the results, and `effort` counts candidates and predictions, for each row."""
    certified = np.isin(batch.status, CERTIFIED_STATUSES)
    readable = batch.base_classes != NO_TARGET

    def measured(measure: Any, rows: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        values = np.full(len(batch), np.nan)
        values[rows] = measure(a[rows], b[rows])
        return values

    def count(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return changed(a, b).sum(axis=1)

    labels = np.array([*classes, None], dtype=object)[batch.targets]
    columns = {
        "position": np.arange(len(batch)),
        "status": batch.status,
        "certified": certified,
        "guarantee": guarantee,
        "target": pd.Series(labels, dtype=object).infer_objects().to_numpy(),
        "agreeing": votes,
        "n_models": test.n_models,
        "lower_bound": test.lower_bound(votes),
        "distance_to_base": measured(distance, certified, points, batch.bases),
        "n_changed": measured(count, certified, points, batch.bases),
    }
    if batch.factuals is not None:
        columns["cost_before"] = measured(distance, readable, batch.bases, batch.factuals)
        columns["cost_after"] = measured(distance, certified, points, batch.factuals)
    columns.update(n_candidates=effort[:, 0], n_predictions=effort[:, 1], detail=batch.detail)
    return pd.DataFrame(columns, index=batch.given.index)
