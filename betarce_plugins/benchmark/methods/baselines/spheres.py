"""Growing Spheres (Laugel et al., 2018), and with a stricter threshold the margin baseline."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ....optimizers import GrowingSpheres
from ....optimizers.loop import run_in_lock_step
from ..case import Case
from ..encoded_case import EncodedCase, Query
from .problems import problem_for


def growing_spheres(case: Case, margin: float | None = None) -> pd.DataFrame:
    """The nearest sampled point whose probability of the target exceeds `margin`."""
    encoded = EncodedCase(case)
    return encoded.solve_each(lambda query: _search(encoded, query, margin or 0.5))


def _search(encoded: EncodedCase, query: Query, margin: float) -> np.ndarray | None:
    def cost(points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(encoded.encoding.vectors(points) - query.x, axis=1)

    problem = problem_for(query, cost, GrowingSpheres.default_budget, goal=1.0)
    accepted_points = []

    def score(running: list[int], batches: list[np.ndarray]) -> list[np.ndarray]:
        (points,) = batches
        accepted = encoded.accepts(encoded.encoding.vectors(points), query, above=margin)
        accepted_points.append(points[accepted])
        return [accepted.astype(float)]

    run_in_lock_step([GrowingSpheres().start(problem, encoded.rng)], [problem], score)
    found = np.vstack(accepted_points)
    return encoded.encoding.vectors(found[np.argmin(cost(found))]) if len(found) else None
