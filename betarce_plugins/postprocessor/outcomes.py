"""What became of each row. Every table, sentence and record of a result is a view of these."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd

from ..features import Misses, beside
from ..features.distances import changed
from ..search.obstacles import Obstacle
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
    is_best_effort: bool = False  # the point was the first in the person's test, and failed
    obstacles: Sequence[Obstacle] = ()


def with_one_best_effort(outcomes: Mapping[int, Outcome]) -> dict[int, Outcome]:
    """Of one person's rows. Equal ones share the best effort, and only the first keeps it."""
    has_advice = any(outcome.status.is_certified for outcome in outcomes.values())
    first = next((i for i in outcomes if outcomes[i].is_best_effort and not has_advice), None)
    return {i: outcome._replace(is_best_effort=i == first) for i, outcome in outcomes.items()}


@dataclass(frozen=True, eq=False)
class Answer:
    """The outcomes of one call, in the order of its rows, and all that they came from."""

    batch: Batch
    outcomes: Sequence[Outcome]
    fitted: Fitted
    settings: Settings
    misses: Misses
    is_accepted: np.ndarray  # whether the deployed model gives the row's person the target already
    readings: Mapping[str, np.ndarray] = field(default_factory=dict)  # of it, before and after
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

    @property
    def claimed_points(self) -> np.ndarray:
        """Like `points`, but with the best efforts too."""
        points = self.points
        for i, outcome in enumerate(self.outcomes):
            if outcome.is_best_effort:
                points[i] = outcome.point
        return points

    def distances(self, points: np.ndarray, others: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For these rows, and NaN for the others. A derived cell costs nothing."""
        people, found = self.batch.people, np.full(len(points), np.nan)
        points = np.where(people.derived_cells(), others, points)
        distance = self.settings.distance_for(self.batch.schema)
        found[rows] = distance(points[rows], others[rows], people[rows])
        return found

    def costs(self) -> np.ndarray:
        """Of each certified row, from its person."""
        return self.distances(self.points, self.batch.starts, self.certified)

    def options(self) -> np.ndarray:
        """Each certified row's rank among its person's, from 1 for the cheapest; else 0."""
        ranks = pd.Series(self.costs()).groupby(self.batch.persons).rank(method="first")
        return ranks.fillna(0).to_numpy(dtype=int)

    def moves(self) -> np.ndarray:
        """Which cells the advice asks each person to change. Derived cells only follow."""
        moved = changed(self.points, self.batch.starts) & ~self.batch.people.derived_cells()
        return moved & self.is_certified[:, None]

    def read(self) -> dict[str, np.ndarray]:
        """The deployed model's probability of the target, or its value, before and after."""
        batch, deployed = self.batch, self.fitted.deployed
        name = "probability" if deployed.predictor.classes else "prediction"
        before, after = np.flatnonzero(~np.isnan(batch.factual_decisions)), self.certified
        rows, points = (
            np.append(before, after),
            np.vstack([batch.starts[before], self.points[after]]),
        )
        found = deployed.readings(points, [batch.targets[i] for i in rows], batch.people[rows])
        readings = np.full((2, len(batch)), np.nan)
        readings[0, before], readings[1, after] = np.split(found, [len(before)])
        return {f"{name}_before": readings[0], f"{name}_after": readings[1]}

    def certified_rows(self, points: np.ndarray) -> pd.DataFrame:
        """Of a point for each row, those of the certified rows, as the user's table."""
        return self.rows(self.certified, points[self.certified])

    def take(self, rows: np.ndarray) -> Answer:
        outcomes = [self.outcomes[i] for i in rows]
        readings = {name: values[rows] for name, values in self.readings.items()}
        batch, is_accepted = self.batch.take(rows), self.is_accepted[rows]
        return replace(
            self, batch=batch, outcomes=outcomes, is_accepted=is_accepted, readings=readings
        )

    def rows(self, positions: np.ndarray, points: np.ndarray) -> pd.DataFrame:
        batch = self.batch
        rows = batch.schema.decode(points, batch.people[positions].carried)
        rows.index = batch.index[positions]
        return beside(rows, batch.extra.iloc[positions])
