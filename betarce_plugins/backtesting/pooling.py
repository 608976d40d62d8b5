"""The figures over all origins, in which each piece of advice counts once."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.9  # of the intervals; the default confidence of a certificate
_COLUMNS = ("horizon", "n_origins", "n_advice", "survival", "low", "high", "base_survival")


def pooled(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each horizon at which some advice was checked."""
    lines = []
    for horizon, rows in table.groupby("horizon"):
        counts = rows.loc[rows["survival"].notna(), "n_advice"].to_numpy(dtype=float)
        if len(counts):
            survival = mean(rows, "survival", "n_advice")
            ends = _interval(survival, counts, horizon)
            valid = mean(rows, "base_survival", "n_bases")
            lines.append((horizon, len(counts), int(counts.sum()), survival, *ends, valid))
    return pd.DataFrame(lines, columns=_COLUMNS).set_index("horizon")


def mean(rows: pd.DataFrame, figure: str, count: str) -> float:
    known = rows[rows[figure].notna() & (rows[count] > 0)]
    return float(np.average(known[figure], weights=known[count])) if len(known) else np.nan


def _interval(share: float, counts: np.ndarray, horizon: int) -> tuple[float, float]:
    """A Clopper-Pearson interval, for as many independent trials as these origins are worth.

    All advice of an origin is judged by the same model, and may fail together. So an origin counts
    as one trial, however many people it advised.
    """
    n_origins = counts.sum() ** 2 / (counts**2).sum()  # fewer, if some gave most of the advice
    n_trials = max(n_origins / horizon, 1)  # one break hits the advice of that many origins
    held, failed, tail = share * n_trials, (1 - share) * n_trials, (1 - LEVEL) / 2
    low = stats.beta.ppf(tail, held, failed + 1) if share > 0 else 0
    high = stats.beta.isf(tail, held + 1, failed) if share < 1 else 1
    return float(low), float(high)
