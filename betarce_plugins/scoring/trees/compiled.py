"""The stand-in for a tree ensemble."""

from __future__ import annotations

import importlib
from typing import Callable, Mapping, Sequence

import numpy as np

from ..._types import Model
from ...models.fast_paths import Unsuitable
from ...models.libraries import package_of
from ..heads import Joint, StandIn
from ..own_scores import OwnScores
from ..preprocessing import Preprocessing
from . import from_catboost, from_lightgbm, from_sklearn, from_xgboost
from .ensemble import merged
from .model import Trees
from .placing import Sources, place

_CONVERTERS: Mapping[str, Callable[[Model, Preprocessing], Trees]] = {
    "catboost": from_catboost.convert,
    "lightgbm": from_lightgbm.convert,
    "sklearn": from_sklearn.convert,
    "xgboost": from_xgboost.convert,
}


def is_ensemble(estimator: Model) -> bool:
    if package_of(estimator) == "sklearn":
        return type(estimator).__name__ in from_sklearn.KINDS
    return package_of(estimator) in _CONVERTERS


def inner_steps(estimator: Model) -> list[Model]:
    """A histogram booster encodes its categories by a transformer of its own."""
    step = getattr(estimator, "_preprocessor", None)
    return [] if step is None else [step]


def check_compiler() -> None:
    try:
        importlib.import_module("numba")
    except ImportError as error:
        raise Unsuitable("compiled trees are faster, and need the 'fast' extra") from error


class CompiledTrees(StandIn):
    name = "compiled trees"
    takes_missing: np.ndarray

    def __init__(self, estimator: Model, own: OwnScores, real: Preprocessing) -> None:
        trees, sources = _CONVERTERS[package_of(estimator)](estimator, real), Sources(real)
        self.ensemble, self.takes_missing = place(trees, real, sources), sources.takes_missing
        self.floor = own.floor if trees.are_shares else None
        self.offset = np.zeros((len(self.ensemble.sums) - 1) * trees.values.shape[1])
        self.first_slots = np.where(real.schema.categorical, real.expansion.first_slots, -1)
        self.n_slots = real.expansion.width

    @property
    def form(self) -> tuple[object, ...]:
        return type(self), self.floor, self.ensemble.values.shape[1], len(self.offset)

    @classmethod
    def together(cls, members: Sequence[StandIn]) -> Joint:
        return _Together([member for member in members if isinstance(member, CompiledTrees)])

    def find_offset(self, points: np.ndarray, expected: np.ndarray) -> None:
        """A booster's constant term, from its own scores. Each library stores it another way."""
        if self.floor is None:
            sums = self.together([self])(points)[0]
            if expected.shape[1] > 1:  # only the differences between classes matter
                expected = (expected - expected[:, :1])[:, -sums.shape[1] :]
                expected = expected + (sums[:, :1] if sums.shape[1] > 1 else 0)
            self.offset = np.median(expected - sums, axis=0)


class _Together:
    def __init__(self, members: Sequence[CompiledTrees]) -> None:
        self._ensemble = merged([member.ensemble for member in members])
        self._offsets = np.array([member.offset for member in members])[:, None]
        first = members[0]
        self._floor, self._slots = first.floor, (first.first_slots, first.n_slots)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        from .kernel import sum_trees  # numba takes a while to import

        sums = sum_trees(np.ascontiguousarray(points), *self._slots, self._ensemble)
        by_model = sums.reshape(len(self._offsets), -1, *sums.shape[1:]).swapaxes(1, 2)
        scores = by_model.reshape(len(self._offsets), len(points), -1) + self._offsets
        if self._floor is None:
            return scores
        first = 1 - scores.sum(axis=2, keepdims=True)
        return np.log(np.concatenate([first, scores], axis=2).clip(0) + self._floor)
