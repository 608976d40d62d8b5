"""T-Rex (Hamman et al., 2023): iterative where there are gradients, else nearest neighbour."""

from __future__ import annotations

from functools import partial
from typing import Callable, Tuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ..case import Case
from ..encoded_case import Query
from .baseline_case import BaselineCase
from .stability import N_SAMPLES, SIGMA, Stability, trex_measure

_STEP, _MOST_STEPS, _RADIUS = 0.01, 200, 1.0
Gradients = Callable[[np.ndarray], Tuple[np.ndarray, np.ndarray]]


def trex(case: Case, tau: float) -> pd.DataFrame:
    encoded = BaselineCase(case)
    if encoded.has_gradients():
        return encoded.solve_each(lambda query: _ascend(encoded, query, tau))
    stability = Stability(encoded, trex_measure, tau)
    return encoded.solve_each(
        lambda query: next(iter(stability.nearest_stable(query, query.x, count=1)), None)
    )


def stability_and_gradient(
    logits_and_gradients: Gradients, z: np.ndarray, noise: np.ndarray
) -> tuple[float, np.ndarray]:
    logits, gradients = logits_and_gradients(np.vstack([z, z + noise]))
    f = expit(logits)
    signs = np.sign(f[1:] - f[0])
    weights = np.append(signs.mean(), (1 - signs) / len(noise)) * f * (1 - f)
    return float(trex_measure(f[:1], f[None, 1:])[0]), weights @ gradients


def _ascend(encoded: BaselineCase, query: Query, tau: float) -> np.ndarray | None:
    base = encoded.base(query)
    if base is None:
        return None
    gradients, lower, upper = (
        partial(encoded.gradients, target=query.target),
        query.lower,
        query.upper,
    )
    # Drawing fresh noise would take most of the time; a random window of this is as good.
    noise = encoded.rng.normal(0, SIGMA, (4 * N_SAMPLES, len(base)))
    path = [base]
    for start in encoded.rng.integers(3 * N_SAMPLES, size=_MOST_STEPS):
        value, gradient = stability_and_gradient(gradients, path[-1], noise[start:][:N_SAMPLES])
        gradient = gradient * (lower < upper)
        if value >= tau or not gradient.any():
            break
        offset = path[-1] + _STEP * gradient / np.linalg.norm(gradient) - base
        offset /= max(1.0, float(np.linalg.norm(offset)) / _RADIUS)
        path.append(np.clip(base + offset, lower, upper))
    iterates = encoded.project(np.array(path[::-1]), query)
    return next(iter(iterates[encoded.accepts(iterates, query)]), None)
