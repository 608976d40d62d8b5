"""The two measures of stability under Gaussian noise that RobX and T-Rex use."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..encoded_case import Query
from .baseline_case import BaselineCase, first

N_SAMPLES, SIGMA = 1000, 0.1
Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]


def robx_measure(own: np.ndarray, around: np.ndarray) -> np.ndarray:
    return around.mean(axis=1) - around.std(axis=1)


def trex_measure(own: np.ndarray, around: np.ndarray) -> np.ndarray:
    return (around - np.abs(around - own[:, None])).mean(axis=1)


class Stability:
    """Tests of "valid, and stable beyond tau". One sample of noise serves all points."""

    def __init__(self, encoded: BaselineCase, measure: Measure, tau: float) -> None:
        self._encoded, self._measure, self._tau = encoded, measure, tau
        self._noise = encoded.setup_rng().normal(0, SIGMA, (N_SAMPLES, encoded.encoding.width))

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
