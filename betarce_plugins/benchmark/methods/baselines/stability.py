"""RobX and T-Rex, which look for points whose score is stable under Gaussian noise."""

from __future__ import annotations

from functools import partial
from typing import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

from ..case import Case
from ..encoded_case import Query
from .shared import BaselineCase, first

_N_SAMPLES, _SIGMA = 1000, 0.1
_ROBX_ANCHORS, _ROBX_STEP, _ROBX_MOST_STEPS = 3, 0.1, 100
_TREX_STEP, _TREX_MOST_STEPS, _TREX_RADIUS = 0.01, 200, 1.0
Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]


def robx_measure(centre: np.ndarray, around: np.ndarray) -> np.ndarray:
    return around.mean(axis=1) - around.std(axis=1)


def trex_measure(centre: np.ndarray, around: np.ndarray) -> np.ndarray:
    return (around - np.abs(around - centre[:, None])).mean(axis=1)


class Stability:
    """Tests of "valid, and stable beyond tau". One sample of noise serves all points."""

    def __init__(self, encoded: BaselineCase, measure: Measure, tau: float) -> None:
        self._encoded, self._measure, self._tau = encoded, measure, tau
        # All knobs share the stability of the training rows, so the noise must not depend on one.
        rng = np.random.default_rng(encoded.case.seed_for("setup"))
        self._noise = rng.normal(0, _SIGMA, (_N_SAMPLES, encoded.encoding.width))

    def passes(self, vectors: np.ndarray, query: Query) -> np.ndarray:
        passing = self._encoded.accepts(vectors, query)
        samples = self._samples(vectors[passing], query.target)
        passing[passing] = self._measure(*samples) > self._tau
        return passing

    def nearest_stable(self, query: Query, to: np.ndarray, count: int) -> np.ndarray:
        measured = self._encoded.case.shared("stability", self._of_training_rows)[self._measure]
        rows = self._encoded.nearest_rows(query, to, among=measured > self._tau)
        return first(rows, lambda block: self.passes(block, query), count)  # projection moved them

    def _samples(self, vectors: np.ndarray, target: int) -> tuple[np.ndarray, np.ndarray]:
        around = self._encoded.probability(vectors[:, None] + self._noise, target)
        return self._encoded.probability(vectors, target), around

    def _of_training_rows(self) -> dict[Measure, np.ndarray]:
        encoded = self._encoded
        measures: list[Measure] = [robx_measure, trex_measure]
        values = {measure: np.empty(len(encoded.train)) for measure in measures}
        for target in np.unique(encoded.train_classes):
            rows = np.flatnonzero(encoded.train_classes == target)
            for block in np.array_split(rows, 1 + len(rows) // 8):
                samples = self._samples(encoded.train[block], target)
                for measure in measures:
                    values[measure][block] = measure(*samples)
        return values


def robx(case: Case, tau: float) -> pd.DataFrame:
    """Dutta et al. (2022): move the base towards stable training rows until it is stable."""
    encoded = BaselineCase(case)
    stability = Stability(encoded, robx_measure, tau)
    remaining = (1 - _ROBX_STEP) ** np.arange(1, _ROBX_MOST_STEPS + 1)[:, None]

    def solve(query: Query) -> np.ndarray | None:
        base = encoded.base(query)
        if base is None or stability.passes(base[None], query)[0]:
            return base
        ends: list[np.ndarray] = []
        for anchor in stability.nearest_stable(query, base, count=_ROBX_ANCHORS):
            path = encoded.project(anchor + remaining * (base - anchor), query)
            path = path[np.sort(np.unique(path, axis=0, return_index=True)[1])]
            ends.extend(first(path, lambda block: stability.passes(block, query)))
        return min(ends, key=lambda end: float(encoded.distances(end, query.x)), default=None)

    return encoded.solve_each(solve)


def trex(case: Case, tau: float) -> pd.DataFrame:
    """Hamman et al. (2023): iterative where there are gradients, else the nearest stable row."""
    encoded = BaselineCase(case)
    if encoded.has_gradients():
        return encoded.solve_each(lambda query: _ascend(encoded, query, tau))
    nearest = partial(Stability(encoded, trex_measure, tau).nearest_stable, count=1)
    return encoded.solve_each(lambda query: next(iter(nearest(query, query.x)), None))


def stability_and_gradient(
    logits_and_gradients: Callable[..., tuple[np.ndarray, ...]], z: np.ndarray, noise: np.ndarray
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
    gradients = partial(encoded.gradients, target=query.target)
    # Drawing fresh noise would take most of the time; a random window of this sample is as good.
    noise = encoded.rng.normal(0, _SIGMA, (4 * _N_SAMPLES, len(base)))
    path = [base]
    for start in encoded.rng.integers(3 * _N_SAMPLES, size=_TREX_MOST_STEPS):
        value, gradient = stability_and_gradient(gradients, path[-1], noise[start:][:_N_SAMPLES])
        gradient = gradient * (query.lower < query.upper)
        if value >= tau or not gradient.any():
            break
        offset = path[-1] + _TREX_STEP * gradient / np.linalg.norm(gradient) - base
        offset /= max(1.0, float(np.linalg.norm(offset)) / _TREX_RADIUS)
        path.append(np.clip(base + offset, query.lower, query.upper))
    iterates = encoded.project(np.array(path[::-1]), query)
    return next(iter(iterates[encoded.accepts(iterates, query)]), None)
