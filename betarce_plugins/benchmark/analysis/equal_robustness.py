"""What each method costs where it is as robust as the reference, with hindsight in every cell."""

from __future__ import annotations

from typing import Iterator, NamedTuple, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from ..._support import check_choice
from ..vocabulary import CELL, metric_names
from .summary import Reference, complete

_TIE = 1e-12
_COVERAGE = 0.95


class Reading(NamedTuple):
    """One method in one cell.

    Attributes:
        cost: Infinite if it never gets as robust; NaN if it costs more even at its weakest knob,
            where it is more robust. Neither is comparable.
        jackknife: The log of its cost ratio with each repeat left out in turn.
    """

    cell: tuple[str, ...]
    method: str
    level: float
    cost: float
    own_cost: float
    jackknife: np.ndarray

    @property
    def log_ratio(self) -> float:
        """NaN unless the two are comparable."""
        is_comparable = 0 < self.cost < np.inf and self.own_cost > 0
        return float(np.log(self.cost / self.own_cost)) if is_comparable else np.nan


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


def readings(table: pd.DataFrame, reference: Reference, cost: str) -> Iterator[Reading]:
    check_choice("cost", cost, metric_names(table))
    for cell, runs in complete(table).groupby(CELL, sort=False):
        own = reference.rows_of(runs)
        if own[cost].notna().any():
            for method, rival in runs.groupby("method", sort=False):
                yield _read(cell, own, own if method == reference.method else rival, cost)


def at_equal_robustness(found: Sequence[Reading]) -> pd.DataFrame:
    if not found:
        raise ValueError("The reference has no valid counterfactual in any cell. Name another.")
    lines: dict[tuple[str, ...], dict[str, float]] = {}
    for reading in found:
        lines.setdefault(reading.cell, {"end_to_end": reading.level})[reading.method] = reading.cost
    return pd.DataFrame(list(lines.values()), pd.MultiIndex.from_tuples(list(lines), names=CELL))


def standings(found: Sequence[Reading], reference: Reference, by: Sequence[str]) -> pd.DataFrame:
    for column in by:
        check_choice("column", column, CELL)
    groups: dict[tuple[str, ...], list[Reading]] = {}
    for reading in found:
        if reading.method != reference.method:
            key = (*(reading.cell[CELL.index(column)] for column in by), reading.method)
            groups.setdefault(key, []).append(reading)
    columns = [*by, "method", "cells", "comparable", "cheaper", "ratio", "low", "high"]
    lines = [(*key, *_standing(group)) for key, group in groups.items()]
    return pd.DataFrame(lines, columns=columns).set_index([*by, "method"])


def _read(cell: tuple[str, ...], own: pd.DataFrame, rival: pd.DataFrame, cost: str) -> Reading:
    repeats = np.unique(own["repeat"])
    ours, theirs = (_by_repeat(runs, cost, repeats) for runs in (own, rival))
    (level,), (own_cost,) = _means(ours)
    robustness, costs = _means(theirs)
    least = cost_at(robustness, costs, level)
    # A curve that starts above the level gives only an upper bound, which can show only a loss.
    is_bracketed = ((robustness <= level + _TIE) & (costs <= least + _TIE)).any()
    if np.isfinite(least) and not is_bracketed and least > own_cost:
        least = np.nan
    jackknife = [
        _log_ratio(*(_means(np.delete(curves, i, axis=2)) for curves in (ours, theirs)))
        for i in range(len(repeats) if len(repeats) > 1 else 0)
    ]
    return Reading(cell, rival["method"].iloc[0], level, least, own_cost, np.array(jackknife))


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
    """Without one repeat, a curve may fall just short of the level. Its top then stands in."""
    ((level,), (own_cost,)), (robustness, costs) = ours, theirs
    level = min(level, robustness[np.isfinite(costs)].max(initial=0))
    with np.errstate(all="ignore"):
        return float(np.log(np.divide(cost_at(robustness, costs, level), own_cost)))


def _standing(group: list[Reading]) -> tuple[float, ...]:
    """The counts of cells, and the geometric mean of the ratios with its interval."""
    comparable = [reading for reading in group if not np.isnan(reading.log_ratio)]
    if not comparable:
        return len(group), 0, 0, np.nan, np.nan, np.nan
    logs = np.array([reading.log_ratio for reading in comparable])
    ratio, factor = np.exp(logs.mean()), np.exp(_half_width(comparable))
    return len(group), len(logs), int((logs < 0).sum()), ratio, ratio / factor, ratio * factor


def _half_width(comparable: list[Reading]) -> float:
    """Of the mean log ratio. A dataset's cells share their rows, so they are left out together."""
    sums: dict[tuple[str, int], np.ndarray] = {}
    for reading in comparable:
        key = reading.cell[0], len(reading.jackknife)
        sums[key] = sums.get(key, 0) + reading.jackknife / len(comparable)
    return jackknife_half_width(list(sums.values()))


def jackknife_half_width(parts: Sequence[np.ndarray]) -> float:
    """Of a sum of independent parts, from each part's values with one repeat left out."""
    if not all(len(own) > 1 and np.isfinite(own).all() for own in parts):
        return np.nan
    freedoms = np.array([len(own) - 1 for own in parts])
    variances = freedoms * np.array([own.var() for own in parts])
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()  # Welch and Satterthwaite
    return float(stats.t.ppf((1 + _COVERAGE) / 2, freedom) * np.sqrt(variances.sum()))
