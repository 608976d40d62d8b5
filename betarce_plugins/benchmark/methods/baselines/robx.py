"""RobX (Dutta et al., 2022): move the base towards stable training rows until it is stable."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..case import Case
from ..encoded_case import Query
from .baseline_case import BaselineCase, first
from .stability import Stability, robx_measure

_ANCHORS, _STEP, _MOST_STEPS = 3, 0.1, 100


def robx(case: Case, tau: float) -> pd.DataFrame:
    encoded = BaselineCase(case)
    stability = Stability(encoded, robx_measure, tau)
    remaining = (1 - _STEP) ** np.arange(1, _MOST_STEPS + 1)[:, None]

    def solve(query: Query) -> np.ndarray | None:
        base = encoded.base(query)
        if base is None or stability.passes(base[None], query)[0]:
            return base
        ends: list[np.ndarray] = []
        for anchor in stability.nearest_stable(query, base, count=_ANCHORS):
            path = encoded.project(anchor + remaining * (base - anchor), query)
            path = path[np.sort(np.unique(path, axis=0, return_index=True)[1])]
            ends.extend(first(path, lambda block: stability.passes(block, query)))
        return min(ends, key=lambda end: float(encoded.distances(end, query.x)), default=None)

    return encoded.solve_each(solve)
