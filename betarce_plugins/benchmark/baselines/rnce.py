"""RNCE (Jiang et al., 2024): towards the nearest row that survives bounded weight changes."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..case import Case
from .bench import Bench, Query
from .network import Network


def rnce(case: Case, delta: float) -> pd.DataFrame:
    bench = Bench(case)
    networks = [Network.of(bench.estimator, target) for target in (0, 1)]

    def robust(vectors: np.ndarray, query: Query) -> np.ndarray:
        stable = networks[query.target].lowest_logits(vectors, delta) > 0
        return vectors[stable & bench.accepts(vectors, query)]

    def solve(query: Query) -> np.ndarray | None:
        anchors = robust(bench.nearest_rows(query, query.x, norm=1), query)
        if not len(anchors):
            return None
        shares = np.arange(1, 20)[:, None] / 20
        line = bench.project(query.x + shares * (anchors[0] - query.x), query)
        return next(iter(robust(line, query)), anchors[0])

    return bench.solve_each(solve)
