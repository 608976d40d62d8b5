"""A case as the baselines see it: vectors, the deployed model's probability, and projection."""

from __future__ import annotations

from typing import Callable, NamedTuple

import numpy as np
import pandas as pd

from .._types import ArrayLike
from ..features import Infeasible, Region, ResolvedConstraints
from .case import Case


class Query(NamedTuple):
    position: int
    x: np.ndarray
    target: int
    region: Region


class EncodedCase:
    def __init__(self, case: Case) -> None:
        self.case, self.rng, self.meter = case, case.rng, case.meter
        self.encoding, self.schema = case.encoding, case.encoding.schema
        self.estimator = case.pipeline[-1]
        # Other methods' answers are rounded no further than the data demands.
        self.constraints = ResolvedConstraints(self.schema, case.constraints, self.schema.precision)
        self.train, self.train_classes = case.prepare("training vectors", self._training_vectors)

    def _training_vectors(self) -> tuple[np.ndarray, np.ndarray]:
        vectors = self.encoding.vectors(self.schema.encode(self.case.X_train).points)
        return vectors, self.estimator.predict(vectors)

    def setup_rng(self) -> np.random.Generator:
        """For `case.prepare`, whose outcome must not depend on which knob ran first."""
        return np.random.default_rng(self.case.seed_for("setup"))

    def base(self, query: Query) -> np.ndarray | None:
        point = self.case.base_points()[query.position]
        return None if np.isnan(point).any() else self.project(self.encoding.vectors(point), query)

    def solve_each(self, solve: Callable[[Query], np.ndarray | None]) -> pd.DataFrame:
        """Project each vector that `solve` finds, and keep it if it is still valid and allowed."""
        points = self.schema.encode(self.case.factuals).points
        found = np.full(points.shape, np.nan)
        for i, point in enumerate(points):
            try:
                region = self.constraints.region(point, point)
            except Infeasible:
                continue
            query = Query(i, self.encoding.vectors(point), int(self.case.targets[i]), region)
            vector = solve(query)
            if vector is not None and self.accepts(self.project(vector[None], query), query)[0]:
                found[i] = self.encoding.points(vector, region)
        return self.schema.decode(found)

    def project(self, vectors: np.ndarray, query: Query) -> np.ndarray:
        return self.encoding.vectors(self.encoding.points(vectors, query.region))

    def probability(self, vectors: np.ndarray, target: int) -> np.ndarray:
        """The deployed model's probability of `target`, for vectors of any leading shape."""
        flat = vectors.reshape(-1, vectors.shape[-1])
        self.meter.calls += len(flat)
        ones: np.ndarray = np.zeros(0)
        if len(flat) and hasattr(self.estimator, "booster_"):
            ones = self.estimator.booster_.predict(flat, num_threads=1)
        elif len(flat):
            ones = self.estimator.predict_proba(flat)[:, 1]
        return (ones if target else 1 - ones).reshape(vectors.shape[:-1])

    def accepts(self, vectors: np.ndarray, query: Query, above: float = 0.5) -> np.ndarray:
        """Which projected vectors have a high enough probability, and please the predicate."""
        accepted = self.probability(vectors, query.target) > above
        if self.constraints.predicate is not None and len(vectors):
            rows = self.schema.decode(self.encoding.points(vectors, query.region))
            accepted &= self.constraints.permits(rows)
        return accepted

    def nearest_rows(
        self, query: Query, to: np.ndarray, norm: int, among: ArrayLike = True
    ) -> np.ndarray:
        """Training rows of the target class, moved within the constraints, nearest first."""
        rows = self.project(self.train[(self.train_classes == query.target) & among], query)
        return rows[np.argsort(np.linalg.norm(rows - to, ord=norm, axis=1), kind="stable")]


def first(
    vectors: np.ndarray, passes: Callable[[np.ndarray], np.ndarray], count: int = 1
) -> np.ndarray:
    """The first `count` vectors that pass an expensive test, tried in growing blocks."""
    found, start, size = vectors[:0], 0, count
    while start < len(vectors) and len(found) < count:
        block = vectors[start : start + size]
        found = np.vstack([found, block[passes(block)]])
        start, size = start + size, min(2 * size, 16)
    return found[:count]
