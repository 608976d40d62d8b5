"""The table that accounts for every input row."""

from __future__ import annotations

from typing import Callable, NamedTuple

import numpy as np
import pandas as pd

from .._types import Label
from ..features import Distance, Schema
from ..features.distances import changed
from .batch import Batch
from .settings import Settings

CERTIFIED_STATUSES = ("unchanged", "moved")
OF_THE_RESULT = ("distance_to_base", "n_changed", "cost_after")  # blank unless certified


class Findings(NamedTuple):
    """What a call found for each row of its batch."""

    targets: np.ndarray
    points: np.ndarray  # the result, or else the base
    votes: np.ndarray
    n_candidates: np.ndarray
    n_predictions: np.ndarray

    @classmethod
    def blank(cls, batch: Batch, targets: np.ndarray) -> Findings:
        counts = np.zeros((2, len(batch)), dtype=int)
        return cls(targets, batch.bases.copy(), np.full(len(batch), np.nan), *counts)


def build_report(
    batch: Batch, findings: Findings, settings: Settings, schema: Schema
) -> pd.DataFrame:
    certified = np.isin(batch.status, CERTIFIED_STATUSES)
    readable = ~np.isnan(batch.base_decisions)
    distance, points = Distance(schema, settings.distance), findings.points

    def measured(
        measure: Callable[[np.ndarray, np.ndarray], np.ndarray],
        rows: np.ndarray,
        a: np.ndarray,
        b: np.ndarray,
    ) -> np.ndarray:
        values = np.full(len(batch), np.nan)
        values[rows] = measure(a[rows], b[rows])
        return values

    described: list[dict[str, Label]] = [
        {} if target is None else target.describe() for target in findings.targets
    ]
    target_columns = {
        name: pd.Series([cells.get(name) for cells in described], dtype=object).infer_objects()
        for name in dict.fromkeys(["target", *(name for cells in described for name in cells)])
    }
    columns = {
        "position": np.arange(len(batch)),
        "status": batch.status,
        "certified": certified,
        "guarantee": settings.guarantee.name,
        **{name: column.to_numpy() for name, column in target_columns.items()},
        "agreeing": findings.votes,
        "n_models": settings.test.n_models,
        "lower_bound": settings.test.lower_bound(findings.votes),
        "distance_to_base": measured(distance, certified, points, batch.bases),
        "n_changed": measured(_n_changed, certified, points, batch.bases),
    }
    if batch.factuals is not None:
        columns["cost_before"] = measured(distance, readable, batch.bases, batch.factuals)
        columns["cost_after"] = measured(distance, certified, points, batch.factuals)
    columns["n_candidates"] = findings.n_candidates
    columns["n_predictions"] = findings.n_predictions
    columns["detail"] = batch.detail
    return pd.DataFrame(columns, index=batch.index)


def _n_changed(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return changed(points, others).sum(axis=1)
