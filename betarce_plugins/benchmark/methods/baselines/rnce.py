"""RNCE (Jiang et al., 2024): towards the nearest row that survives bounded weight changes."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..case import Case
from ..encoded_case import Query
from .baseline_case import BaselineCase


def rnce(case: Case, delta: float) -> pd.DataFrame:
    encoded = BaselineCase(case)
    networks = {target: encoded.network(target) for target in set(case.targets)}

    def robust(vectors: np.ndarray, query: Query) -> np.ndarray:
        stable = networks[query.target].lowest_logits(vectors, delta) > 0
        return vectors[stable & encoded.accepts(vectors, query)]

    def solve(query: Query) -> np.ndarray | None:
        anchors = robust(encoded.nearest_rows(query, query.x), query)
        if not len(anchors):
            return None
        shares = np.arange(1, 20)[:, None] / 20
        line = encoded.project(query.x + shares * (anchors[0] - query.x), query)
        return next(iter(robust(line, query)), anchors[0])

    return encoded.solve_each(solve)
