"""The fast scorer for a tree ensemble."""

from __future__ import annotations

import copy
import importlib
from typing import Sequence

import numpy as np

from ...models.fast_paths import Unsuitable
from ...models.inputs import InputFormat
from ...models.libraries import library_of
from ...models.pipelines import final_estimator, transformers
from ..fast_scorers import FastScorer
from ..preprocessing import Expansion, Preprocessing
from ..readers import ScoreReader
from .ensemble import merged
from .placing import Sources, place


class CompiledTrees(FastScorer):
    """The trees of one model or, after `together`, of several."""

    name = "compiled trees"

    def __init__(self, reader: ScoreReader, inputs: InputFormat, expansion: Expansion) -> None:
        try:
            importlib.import_module("numba")
        except ImportError as error:
            raise Unsuitable("compiled trees are faster, and need the 'fast' extra") from error
        model = reader.predictor.model
        estimator, steps = final_estimator(model), transformers(model)
        inner = getattr(estimator, "_preprocessor", None)  # a histogram booster's category encoder
        real = Preprocessing(steps if inner is None else [*steps, inner], inputs, expansion)
        trees, sources = library_of(estimator).trees(estimator, real), Sources(real)
        self.ensemble, self.takes_missing = place(trees, real, sources), sources.takes_missing
        self.offsets = np.zeros((1, 1, (len(self.ensemble.sums) - 1) * trees.values.shape[1]))
        self._floor = reader.floor if trees.are_shares else None
        first_slots = np.where(inputs.schema.categorical, expansion.first_slots, -1)
        self._slots = first_slots, expansion.width

    @property
    def form(self) -> tuple[object, ...]:
        return type(self), self._floor, self.ensemble.values.shape[1], self.offsets.shape[2]

    def together(self, members: Sequence[CompiledTrees]) -> CompiledTrees:
        joint = copy.copy(self)
        joint.ensemble = merged([member.ensemble for member in members])
        joint.offsets = np.concatenate([member.offsets for member in members])
        return joint

    def find_offset(self, points: np.ndarray, expected: np.ndarray) -> None:
        """Find a booster's constant term from its scores. Each library stores it another way."""
        if self._floor is None:
            sums = self(points)[0]
            if expected.shape[1] > 1:  # only the differences between classes matter
                expected = (expected - expected[:, :1])[:, -sums.shape[1] :]
                expected = expected + (sums[:, :1] if sums.shape[1] > 1 else 0)
            self.offsets[0, 0] = np.median(expected - sums, axis=0)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        from .kernel import sum_trees  # numba takes a while to import

        sums = sum_trees(np.ascontiguousarray(points), *self._slots, self.ensemble)
        by_model = sums.reshape(len(self.offsets), -1, *sums.shape[1:]).swapaxes(1, 2)
        scores = by_model.reshape(len(self.offsets), len(points), -1) + self.offsets
        if self._floor is None:
            return scores
        first = 1 - scores.sum(axis=2, keepdims=True)
        return np.log(np.concatenate([first, scores], axis=2).clip(0) + self._floor)
