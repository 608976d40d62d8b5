"""What became of each row. Every table, sentence and record of a result is a view of these."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd

from ..features import beside
from ..features.distances import changed
from ..statuses import Status
from .batch import Batch
from .fitted import Fitted
from .settings import Settings


class Outcome(NamedTuple):
    """Of one row. A person with several rows has an outcome for each."""

    status: Status
    detail: str = ""
    point: np.ndarray | None = None  # the advice, or a rung that got too few votes
    agreeing: float = np.nan  # the votes for that point
    n_candidates: int = 0
    n_predictions: int = 0


@dataclass(frozen=True, eq=False)
class Answer:
    """The outcomes of one call, in the order of its rows, and all that they came from."""

    batch: Batch
    outcomes: Sequence[Outcome]
    fitted: Fitted
    settings: Settings
    notes: Mapping[str, np.ndarray] = field(default_factory=dict)  # an adapter's further columns

    @property
    def is_certified(self) -> np.ndarray:
        return np.array([outcome.status.is_certified for outcome in self.outcomes], dtype=bool)

    @property
    def certified(self) -> np.ndarray:
        """The positions of the certified rows."""
        return np.flatnonzero(self.is_certified)

    @property
    def points(self) -> np.ndarray:
        """Each row's advice if it is certified, and else its base."""
        points = self.batch.bases.copy()
        for i in self.certified:
            points[i] = self.outcomes[i].point
        return points

    def moves(self) -> np.ndarray:
        """Which cells the advice asks each person to change. Derived cells only follow."""
        moved = changed(self.points, self.batch.starts) & ~self.batch.people.derived_cells()
        return moved & self.is_certified[:, None]

    def certified_rows(self, points: np.ndarray) -> pd.DataFrame:
        """Of a point for each row, those of the certified rows, as the user's table."""
        batch, positions = self.batch, self.certified
        rows = batch.schema.decode(points[positions], batch.people[positions].carried)
        rows.index = batch.index[positions]
        return beside(rows, batch.extra.iloc[positions])
