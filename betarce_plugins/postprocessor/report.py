"""The table that accounts for every input row."""

from __future__ import annotations

from typing import Callable, NamedTuple

import numpy as np
import pandas as pd

from .._types import Label, Name
from ..features import People, Schema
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
    people: People

    @classmethod
    def blank(cls, batch: Batch, targets: np.ndarray, people: People) -> Findings:
        n_candidates, n_predictions = np.zeros((2, len(batch)), dtype=int)
        votes = np.full(len(batch), np.nan)
        return cls(targets, batch.bases.copy(), votes, n_candidates, n_predictions, people)

    def moves_from(self, others: np.ndarray) -> np.ndarray:
        """Which cells of the results differ from these, the derived ones aside."""
        return changed(self.points, others) & ~self.people.derived_cells()


def build_report(
    batch: Batch, findings: Findings, settings: Settings, schema: Schema
) -> pd.DataFrame:
    certified = np.isin(batch.status, CERTIFIED_STATUSES)
    readable = ~np.isnan(batch.base_decisions)
    distance, points = settings.distance_for(schema), findings.points
    derived = findings.people.derived_cells()

    def measured(
        measure: Callable[[np.ndarray, np.ndarray, People], np.ndarray],
        rows: np.ndarray,
        a: np.ndarray,
        b: np.ndarray,
    ) -> np.ndarray:
        values = np.full(len(batch), np.nan)
        values[rows] = measure(np.where(derived, b, a)[rows], b[rows], findings.people[rows])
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
        "person": batch.persons,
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
    added = findings.moves_from(batch.starts) & ~changed(batch.bases, batch.starts)
    columns["added"] = pd.Series(
        _names(added & certified[:, None], schema), dtype=object
    ).to_numpy()
    columns["n_candidates"] = findings.n_candidates
    columns["n_predictions"] = findings.n_predictions
    columns["detail"] = batch.detail
    return pd.DataFrame(columns, index=batch.index)


def _names(cells: np.ndarray, schema: Schema) -> list[tuple[Name, ...]]:
    return [tuple(schema.names[j] for j in np.flatnonzero(row)) for row in cells]


def _n_changed(points: np.ndarray, others: np.ndarray, people: People) -> np.ndarray:
    return changed(points, others).sum(axis=1)
