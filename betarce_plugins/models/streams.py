"""The random streams of a fit. No two purposes share one."""

from __future__ import annotations

import enum

import numpy as np


@enum.unique
class Stream(enum.Enum):
    """A saved fit derives its streams from these numbers, so they never change."""

    SEARCH_MODELS = 0
    CERTIFICATION_MODELS = 1
    EVALUATION_MODELS = 2
    SHARING_OUT = 3
    ANCHORS = 4
    TRIAL_POINTS = 5
    PAPER_MODELS = 6
    REFERENCE_MODELS = 7
    LANDINGS = 8

    def seeds(self, seed: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(seed, spawn_key=(self.value,))

    def within(self, other: Stream, seed: int) -> np.random.Generator:
        """A separate stream of this purpose for each of the other streams."""
        key = (self.value, other.value)
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))

    def generator(self, seed: int) -> np.random.Generator:
        return np.random.default_rng(self.seeds(seed))
