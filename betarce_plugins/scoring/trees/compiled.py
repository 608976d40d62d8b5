"""The fast scorer for a tree ensemble."""

from __future__ import annotations

import importlib
from typing import Sequence

import numpy as np

from ...models.fast_paths import Unsuitable
from ...models.inputs import InputFormat
from ...models.libraries import library_of
from ...models.pipelines import final_estimator, transformers
from ..fast_scorers import FastScorer, ScoreFunction
from ..preprocessing import Expansion, Preprocessing
from ..readers import ScoreReader
from .ensemble import Ensemble, merged, stacked
from .placing import Sources, place


class CompiledTrees(FastScorer):
    """The trees of one model."""

    name = "compiled trees"

    def __init__(self, reader: ScoreReader, inputs: InputFormat, expansion: Expansion) -> None:
        try:
            importlib.import_module("numba")
        except ImportError as error:
            raise Unsuitable("compiled trees are faster. Install the 'fast' extra.") from error
        model = reader.predictor.model
        estimator, steps = final_estimator(model), transformers(model)
        inner = getattr(estimator, "_preprocessor", None)  # a histogram booster's category encoder
        real = Preprocessing(steps if inner is None else [*steps, inner], inputs, expansion)
        trees, sources = library_of(estimator).trees(estimator, real), Sources(real)
        self.ensemble, self.takes_missing = place(trees, real, sources), sources.takes_missing
        self.offsets = np.zeros((1, 1, (len(self.ensemble.sums) - 1) * trees.values.shape[1]))
        self._floor = reader.floor if trees.are_shares else None
        first_slots = np.where(inputs.schema.categorical, expansion.first_slots, -1)
        self.slots = first_slots, expansion.width

    @property
    def form(self) -> tuple[object, ...]:
        return type(self), self._floor, self.ensemble.values.shape[1], self.offsets.shape[2]

    def together(self, members: Sequence[CompiledTrees]) -> ScoreFunction:
        return _Together(members)

    def find_offset(self, points: np.ndarray, expected: np.ndarray, is_raw: bool) -> None:
        """Find a booster's constant term from its scores. Each library stores it another way."""
        if self._floor is None:
            sums = self(points)
            if expected.shape[1] > 1 and not (is_raw and sums.shape[1] > 1):
                expected = (expected - expected[:, :1])[:, -sums.shape[1] :]  # all that they show
                expected = expected + (sums[:, :1] if sums.shape[1] > 1 else 0)
            self.offsets[0, 0] = np.median(expected - sums, axis=0)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return _Together([self])(points)[0]

    def scores(self, sums: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """From the sums of as many models of this form as there are offsets."""
        by_model = sums.reshape(len(offsets), -1, *sums.shape[1:]).swapaxes(1, 2)
        scores = by_model.reshape(len(offsets), sums.shape[1], -1) + offsets
        if self._floor is None:
            return scores
        first = 1 - scores.sum(axis=2, keepdims=True)
        return np.log(np.concatenate([first, scores], axis=2).clip(0) + self._floor)


class _Together:
    """Models that get the same points share the answers to their trees' tests."""

    def __init__(self, members: Sequence[CompiledTrees]) -> None:
        self._members, self._first = members, members[0]
        self._offsets = np.concatenate([member.offsets for member in members])
        self._merged: Ensemble | None = None
        self._stacked: tuple[Ensemble, np.ndarray] | None = None

    def __call__(self, points: np.ndarray) -> np.ndarray:
        from .kernel import sum_each, sum_trees  # numba takes a while to import

        points, slots = np.ascontiguousarray(points), self._first.slots
        if points.ndim == 3:
            self._stacked = self._stacked or stacked([each.ensemble for each in self._members])
            sums = sum_each(points, *slots, *self._stacked)
        else:
            self._merged = self._merged or merged([each.ensemble for each in self._members])
            sums = sum_trees(points, *slots, self._merged)
        return self._first.scores(sums, self._offsets)
