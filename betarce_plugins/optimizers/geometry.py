"""Operations on points that optimizers and the ladder share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .protocol import Problem


def between(
    start: np.ndarray,
    end: np.ndarray,
    shares: np.ndarray,
    categorical: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Points `shares` of the way to `end`. Each category switches at a random share."""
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


class Scored(NamedTuple):
    """Points with their costs and scores."""

    points: np.ndarray
    costs: np.ndarray
    scores: np.ndarray

    def take(self, positions: np.ndarray | list[int] | slice) -> Scored:
        return Scored(self.points[positions], self.costs[positions], self.scores[positions])

    def joined(self, other: Scored) -> Scored:
        return Scored(*map(np.concatenate, zip(self, other)))

    def front(self) -> Scored:
        """The points that score higher than every cheaper one, cheapest first."""
        order = np.lexsort((-self.scores, self.costs))
        ranked = self.scores[order]
        best_so_far = np.maximum.accumulate(np.concatenate([[-np.inf], ranked]))
        return self.take(order[ranked > best_so_far[:-1]])

    def reaching(self, score: float) -> int:
        """In a front, the position of the cheapest point with this score, or else of the safest."""
        return min(int(np.searchsorted(self.scores, score)), len(self.scores) - 1)
