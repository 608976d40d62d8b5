"""What each method costs where it is as robust as the reference, with hindsight in every cell."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from ..._support import check_choice
from ..vocabulary import CELL
from .summary import Reference, complete, metric_names

_TIE = 1e-12
_COVERAGE = 0.95


def cost_at(robustness: np.ndarray, costs: np.ndarray, level: float) -> float:
    """The least cost at which a method's curve reaches `level`, by mixing two knobs if need be."""
    known = np.isfinite(costs)
    robustness, costs = robustness[known], costs[known]
    enough = robustness >= level - _TIE
    best = costs[enough].min(initial=np.inf)
    for r, c in zip(robustness[~enough], costs[~enough]):
        mixed = c + (costs[enough] - c) * (level - r) / (robustness[enough] - r)
        best = min(best, mixed.min(initial=np.inf))
    return float(best)


def readings(table: pd.DataFrame, reference: Reference, cost: str) -> pd.DataFrame:
    """A row for each cell and method, with its `cost` at the reference's robustness, `level`.

    The cost is infinite if the method never gets as robust. It is NaN if even its weakest knob is
    more robust and more costly. In both cases `log_ratio`, the log of its cost over the
    reference's, is NaN. `jackknife` holds that log with each repeat left out in turn.
    """
    check_choice("cost", cost, metric_names(table))
    lines = []
    for cell, runs in complete(table).groupby(CELL, sort=False):
        ours = reference.rows_of(runs)
        for method, rival in runs.groupby("method", sort=False) if ours[cost].count() else ():
            theirs = ours if method == reference.method else rival
            lines.append((*cell, method, *_read(ours, theirs, cost)))
    return pd.DataFrame(lines, columns=[*CELL, "method", "level", "cost", "log_ratio", "jackknife"])


def at_equal_robustness(found: pd.DataFrame) -> pd.DataFrame:
    if found.empty:
        raise ValueError("The reference method has no valid counterfactual. Choose another method.")
    costs = found.set_index([*CELL, "method"])["cost"].unstack()
    levels = found.drop_duplicates(CELL).set_index(CELL)["level"].to_frame("end_to_end")
    return levels.join(costs[found["method"].unique()]).reindex(levels.index)


def standings(found: pd.DataFrame, reference: Reference, by: Sequence[str]) -> pd.DataFrame:
    keys = [*(check_choice("column", column, CELL) for column in by), "method"]
    rivals = found[found["method"] != reference.method]
    groups = rivals.groupby(keys if by else "method", sort=False)
    columns = [*keys, "cells", "comparable", "cheaper", "ratio", "low", "high"]
    lines = [(*(key if by else [key]), *_standing(group)) for key, group in groups]
    return pd.DataFrame(lines, columns=columns).set_index(keys)


def _read(reference: pd.DataFrame, rival: pd.DataFrame, cost: str) -> tuple[object, ...]:
    repeats = np.unique(reference["repeat"])
    ours, theirs = (_by_repeat(runs, cost, repeats) for runs in (reference, rival))
    ((level,), (our_cost,)), (robustness, costs) = _means(ours), _means(theirs)
    least = cost_at(robustness, costs, level)
    # A curve that starts above the level only bounds the cost from above. That can show that the
    # rival is cheaper, but not that it is dearer.
    is_bracketed = ((robustness <= level + _TIE) & (costs <= least + _TIE)).any()
    if np.isfinite(least) and not is_bracketed and least > our_cost:
        least = np.nan
    log_ratio = np.log(least / our_cost) if 0 < least < np.inf and our_cost > 0 else np.nan
    jackknife = [
        _log_ratio(*(_means(np.delete(curves, i, axis=2)) for curves in (ours, theirs)))
        for i in range(len(repeats) if len(repeats) > 1 else 0)
    ]
    return level, least, log_ratio, np.array(jackknife)


def _by_repeat(runs: pd.DataFrame, cost: str, repeats: np.ndarray) -> np.ndarray:
    """Robustness and cost, as (2, knobs, repeats)."""
    knobs = pd.factorize(runs["knob"].map(str))[0]
    paired = runs["repeat"].isin(repeats).to_numpy()
    values = np.full((2, knobs.max() + 1, len(repeats)), np.nan)
    where = knobs[paired], np.searchsorted(repeats, runs["repeat"][paired])
    values[(slice(None), *where)] = runs[["end_to_end", cost]].to_numpy(float)[paired].T
    return values


def _means(values: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(values).mean(axis=2).filled(np.nan)


def _log_ratio(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Without one repeat, a curve may fall just short of the level. Its top is used then."""
    ((level,), (our_cost,)), (robustness, costs) = ours, theirs
    level = min(level, robustness[np.isfinite(costs)].max(initial=0))
    with np.errstate(all="ignore"):
        return float(np.log(np.divide(cost_at(robustness, costs, level), our_cost)))


def _standing(group: pd.DataFrame) -> tuple[float, ...]:
    """The counts of cells, and the geometric mean of the ratios with its interval."""
    cells = zip(group["dataset"], group["log_ratio"], group["jackknife"])
    comparable = [cell for cell in cells if not np.isnan(cell[1])]
    if not comparable:
        return len(group), 0, 0, np.nan, np.nan, np.nan
    sums: dict[tuple[str, int], np.ndarray] = {}
    for dataset, _, jackknife in comparable:
        key = dataset, len(jackknife)  # a dataset's cells share rows, so they are left out together
        sums[key] = sums.get(key, 0) + jackknife / len(comparable)
    logs = np.array([log_ratio for _, log_ratio, _ in comparable])
    ratio, factor = np.exp(logs.mean()), np.exp(jackknife_half_width(list(sums.values())))
    return len(group), len(logs), int((logs < 0).sum()), ratio, ratio / factor, ratio * factor


def jackknife_half_width(parts: Sequence[np.ndarray]) -> float:
    """Half the interval of a sum of independent parts, each given with one repeat left out."""
    if not all(len(part) > 1 and np.isfinite(part).all() for part in parts):
        return np.nan
    freedoms = np.array([len(part) - 1 for part in parts])
    variances = freedoms * np.array([part.var() for part in parts])
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()  # Welch and Satterthwaite
    return float(stats.t.ppf((1 + _COVERAGE) / 2, freedom) * np.sqrt(variances.sum()))
