"""RBR (Nguyen et al., 2022): minimise the worst-case odds against the target, on a budget."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from scipy.special import softmax

from ..case import Case
from ..encoded_case import Query
from .shared import BaselineCase

_NEIGHBOURS, _SAMPLES, _SIGMA = 1000, 200, 1.0
_STEP, _MOST_STEPS = 1 / np.sqrt(1000), 500


def rbr(case: Case, delta_plus: float, eps_op: float = 0, eps_pe: float = 0) -> pd.DataFrame:
    """`delta_plus` is the budget of cost beyond the boundary. The defaults are the authors'."""
    encoded = BaselineCase(case)
    sample = encoded.train[:: 1 + len(encoded.train) // 2000]
    diameter = case.shared("diameter", lambda: float(pdist(sample).max()))
    distances = np.linspace(0, 2 * diameter + 1, 512)
    bounds = log_density_bounds(distances, encoded.encoding.width, eps_op, eps_pe)
    slopes = [np.gradient(bound, distances) for bound in bounds]

    def slope(z: np.ndarray, samples: np.ndarray, side: int) -> np.ndarray:
        """The gradient of the logsumexp of one bound over the samples."""
        gaps = np.linalg.norm(z - samples, axis=1)
        shares = softmax(np.interp(gaps, distances, bounds[side]))
        return (shares * np.interp(gaps, distances, slopes[side]) / (gaps + 1e-12)) @ (z - samples)

    def solve(query: Query) -> np.ndarray | None:
        z = _boundary_point(encoded, query)
        if z is None:
            return None
        budget = encoded.distances(z, query.x) + delta_plus
        samples = z + 0.2 * diameter * _in_unit_ball(len(z), encoded.rng)
        favourable = encoded.probability(samples, query.target) > 0.5
        if favourable.all() or not favourable.any():
            return None
        for _ in range(_MOST_STEPS):
            if encoded.distances(z, query.x) >= budget - 1e-9:
                break
            gradient = slope(z, samples[~favourable], 0) - slope(z, samples[favourable], 1)
            offset = np.clip(z - _STEP * gradient, query.lower, query.upper) - query.x
            z = query.x + onto_ball(offset, budget, encoded.case.norm)
        return z

    return encoded.solve_each(solve)


def log_density_bounds(
    distances: np.ndarray, p: int, eps_op: float, eps_pe: float
) -> tuple[np.ndarray, np.ndarray]:
    """The highest and lowest Gaussian log density within a Wasserstein ball, solved on a grid."""
    radii, angles = np.meshgrid(np.linspace(0, 1, 12), np.linspace(0, np.pi / 2, 24))
    across, along = (radii * np.cos(angles)).ravel(), (radii * np.sin(angles)).ravel()
    c = distances[:, None]
    a, t = eps_op * across, eps_op * along
    up = -np.log(_SIGMA + t) - (c - a) ** 2 / (2 * (_SIGMA + t) ** 2) - (p - 1) * np.log(_SIGMA)
    a, t = eps_pe / np.sqrt(p) * across, eps_pe / np.sqrt(p) * along
    g = np.sqrt(np.maximum(1e-6 + eps_pe**2 - p * a**2 - t**2, 0) / max(p - 1, 1))
    low = -np.log(_SIGMA + t) - (c + np.sqrt(p) * a) ** 2 / (2 * (_SIGMA + t) ** 2)
    return up.max(axis=1), (low - (p - 1) * np.log(_SIGMA + g)).min(axis=1)


def onto_ball(offset: np.ndarray, radius: float, norm: int) -> np.ndarray:
    if norm == 2:
        return offset / max(1.0, float(np.linalg.norm(offset)) / radius)
    sizes = np.sort(np.abs(offset))[::-1]
    shrink = np.max((np.cumsum(sizes) - radius) / np.arange(1, len(sizes) + 1))
    return np.sign(offset) * np.maximum(np.abs(offset) - max(shrink, 0), 0)


def _in_unit_ball(p: int, rng: np.random.Generator) -> np.ndarray:
    directions = rng.normal(size=(_SAMPLES, p))
    radii = rng.random((_SAMPLES, 1)) ** (1 / p)
    return radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _boundary_point(encoded: BaselineCase, query: Query) -> np.ndarray | None:
    """The nearest valid one of 100 points on each segment to a row of the target class."""
    ends = encoded.nearest_rows(query, query.x)[:_NEIGHBOURS]
    shares = np.linspace(0, 1, 100)[1:]
    order = np.argsort(np.outer(encoded.distances(ends, query.x), shares), axis=None)
    # Going outwards finds the same point as trying all, with far fewer calls.
    for block in np.array_split(order, 1 + len(order) // 2000):
        end, share = np.divmod(block, len(shares))
        points = encoded.project(query.x + shares[share, None] * (ends[end] - query.x), query)
        valid = points[encoded.accepts(points, query)]
        if len(valid):
            return valid[0]
    return None
