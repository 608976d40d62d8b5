"""Operations on points that optimizers and the ladder share."""

from __future__ import annotations

import numpy as np

from .protocol import Problem


def between(
    start: np.ndarray,
    end: np.ndarray,
    shares: np.ndarray,
    categorical: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Points `shares` of the way to `end`. Each category switches at a share of its own."""
    shares = np.asarray(shares)[:, None]
    switched = np.where(rng.random(len(start)) < shares, end, start)
    return np.where(categorical, switched, start + shares * (end - start))


def from_offsets(problem: Problem, offsets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points at scaled `offsets` from the origin, for algorithms that know only numbers.

    A changed category counts as 1, so it is redrawn with probability `offset ** 2`, which keeps
    the expected squared distance.
    """
    points = problem.origin + offsets * problem.scale
    for j, codes in problem.choices.items():
        others = codes[codes != problem.origin[j]]
        points[:, j] = problem.origin[j]
        if len(others):
            redrawn = rng.random(len(points)) < offsets[:, j] ** 2
            points[redrawn, j] = rng.choice(others, size=redrawn.sum())
    return points


class Front:
    """The score-cost front of the points seen so far, cheapest first."""

    def __init__(self, n_features: int) -> None:
        self.points = np.empty((0, n_features))
        self.costs = np.empty(0)
        self.scores = np.empty(0)

    def add(self, points: np.ndarray, costs: np.ndarray, scores: np.ndarray) -> None:
        costs = np.concatenate([self.costs, costs])
        scores = np.concatenate([self.scores, scores])
        order = np.lexsort((-scores, costs))
        ranked = scores[order]
        best_so_far = np.maximum.accumulate(np.concatenate([[-np.inf], ranked]))
        kept = order[ranked > best_so_far[:-1]]
        self.points = np.concatenate([self.points, points])[kept]
        self.costs, self.scores = costs[kept], scores[kept]

    def reaching(self, score: float) -> int:
        """The position of the cheapest point with this score, or else of the safest."""
        return min(int(np.searchsorted(self.scores, score)), len(self.scores) - 1)
