"""What several baselines need beyond the public `EncodedCase`."""

from __future__ import annotations

from types import ModuleType
from typing import Callable

import numpy as np

from ...._support import require
from ...._types import ArrayLike
from ...autograd import Autograd
from ..encoded_case import EncodedCase, Query
from ..method import NotApplicable
from ..network import Network


class BaselineCase(EncodedCase):
    def find_network(self, target: int) -> Network | None:
        return self._twin(Network, target)

    def network(self, target: int) -> Network:
        network = self.find_network(target)
        if network is None:
            raise NotApplicable("it needs the weights of a linear model or an MLP")
        return network

    def has_gradients(self) -> bool:
        return bool(self._twin(Network, 0) or self._twin(Autograd, 0))

    def allowed_log_odds(self, vectors: np.ndarray, query: Query) -> np.ndarray:
        """Of projected vectors; `-inf` for those that the predicate forbids."""
        return np.where(
            self._permits(vectors, query), self.log_odds(vectors, query.target), -np.inf
        )

    def package(self, name: str) -> ModuleType:
        """A method's own package, which has an extra of its name. The import is not timed."""
        try:
            return self.case.shared((BaselineCase, name), lambda: require(name, name))
        except ImportError as error:
            raise NotApplicable(str(error)) from error

    def setup_rng(self) -> np.random.Generator:
        """For `case.shared`, whose outcome must not depend on which knob ran first."""
        return np.random.default_rng(self.case.seed_for("setup"))

    def distances(self, vectors: np.ndarray, to: np.ndarray) -> np.ndarray:
        """In the suite's norm."""
        return np.linalg.norm(vectors - to, ord=self.case.norm, axis=-1)

    def nearest_rows(self, query: Query, to: np.ndarray, among: ArrayLike = True) -> np.ndarray:
        """Training rows of the target class, moved within the constraints, nearest first."""
        rows = self.project(self.train[(self.train_classes == query.target) & among], query)
        return rows[np.argsort(self.distances(rows, to), kind="stable")]


def first(
    vectors: np.ndarray, passes: Callable[[np.ndarray], np.ndarray], count: int = 1
) -> np.ndarray:
    """The first `count` vectors that pass an expensive test, tried in growing blocks."""
    found, start, size = vectors[:0], 0, count
    while start < len(vectors) and len(found) < count:
        block = vectors[start : start + size]
        found = np.vstack([found, block[passes(block)]])
        start, size = start + size, min(2 * size, 16)
    return found[:count]
