"""What several baselines need beyond the public `EncodedCase`."""

from __future__ import annotations

import io
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import wraps
from typing import Callable, Iterator

import numpy as np
import pandas as pd

from ...vocabulary import NotApplicable
from ..case import Case
from ..encoded_case import AGREEMENT, EncodedCase, Query
from ..exact.ensembles import Ensemble
from ..network import Network


class BaselineCase(EncodedCase):
    def find_network(self, target: int) -> Network | None:
        return self._model_as(Network, target)

    def network(self, target: int) -> Network:
        network = self.find_network(target)
        if network is None:
            raise NotApplicable("it needs the weights of a linear model or an MLP")
        return network

    def find_ensemble(self) -> Ensemble | None:
        """The deployed model as plain trees, if they give the same probabilities."""

        def converted() -> Ensemble | None:
            ensemble = Ensemble.guessed(self.estimator, self.train)
            if ensemble is None or self._odds_needed:
                return None
            gaps = ensemble.probabilities(self.train) - self.estimator.predict_proba(self.train)
            return ensemble if np.abs(gaps).max() < AGREEMENT else None

        return self.case.shared(Ensemble, converted)

    def has_gradients(self) -> bool:
        return self._differentiable(0) is not None

    def allowed_log_odds(self, vectors: np.ndarray, query: Query) -> np.ndarray:
        """The log-odds of projected vectors, or `-inf` where the predicate forbids one."""
        is_allowed = self._permits(vectors, query)
        return np.where(is_allowed, self.log_odds(vectors, query.target), -np.inf)

    def distances(self, vectors: np.ndarray, to: np.ndarray) -> np.ndarray:
        """Distances in the suite's norm."""
        return np.linalg.norm(vectors - to, ord=self.case.norm, axis=-1)

    def nearest_rows(
        self, query: Query, to: np.ndarray, among: np.ndarray | bool = True
    ) -> np.ndarray:
        """Training rows of the target class, moved within the constraints, nearest first."""
        rows = self.project(self.train[(self.train_classes == query.target) & among], query)
        return rows[np.argsort(self.distances(rows, to), kind="stable")]


def for_each_factual(solve: Callable[..., np.ndarray | None]) -> Callable[..., pd.DataFrame]:
    """Turn `solve(encoded, query, knob)` into a method's `run(case, knob)`."""

    @wraps(solve)
    def run(case: Case, knob: object = None) -> pd.DataFrame:
        encoded = BaselineCase(case)
        return encoded.solve_each(lambda query: solve(encoded, query, knob))

    return run


@contextmanager
def silenced() -> Iterator[None]:
    """Hide what another library prints as it works."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        yield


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
