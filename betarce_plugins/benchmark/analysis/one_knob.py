"""Each method at one knob for all cells, as a user without hindsight must run it."""

from __future__ import annotations

from typing import Callable

import numpy as np
import pandas as pd

from ..._support import check_choice
from ..vocabulary import CELL
from .equal_robustness import jackknife_half_width
from .summary import Reference, complete, metric_names, over_repeats

Overall = Callable[[pd.Series], float]
_MATCHES: dict[str, Overall] = {"mean": pd.Series.mean, "lowest": min}


def at_one_knob(
    table: pd.DataFrame, reference: Reference, cost: str, match: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each method and cell at the method's knob, and a row that sums up each method.

    The knob is the cheapest that is as robust as the reference, or else the most robust one. For
    the interval of the cost ratio, it is chosen anew as each repeat is left out.
    """
    check_choice("cost", cost, metric_names(table))
    runs, overall = complete(table), _MATCHES[check_choice("match", match, _MATCHES)]
    cells, repeats = _choose(runs, reference, cost, overall), runs["repeat"].unique()
    methods = cells.groupby("method", sort=False)
    robustness, ratio = methods["end_to_end"], np.exp(methods["log_ratio"].mean())
    means = pd.DataFrame(index=ratio.index)
    for repeat in repeats if len(repeats) > 1 else ():
        without = _choose(runs[runs["repeat"] != repeat], reference, cost, overall)
        means[repeat] = without.groupby("method")["log_ratio"].mean()
    factor = np.exp([jackknife_half_width([logs]) for logs in means.to_numpy(float)])
    spreads = {
        "knob": cells.drop_duplicates("method").set_index("method")["knob"],
        "cells": methods.size(),
        "as_robust": methods["as_robust"].all(),
        "mean": robustness.mean(),
        "lowest": robustness.min(),
        "highest": robustness.max(),
        "std": robustness.std(),
        "reference_lowest": methods["level"].min(),
    }
    return cells, pd.DataFrame(spreads).assign(ratio=ratio, low=ratio / factor, high=ratio * factor)


def _choose(runs: pd.DataFrame, reference: Reference, cost: str, overall: Overall) -> pd.DataFrame:
    curves = over_repeats(runs, CELL)
    curves = curves[[*CELL, "method", "knob", "end_to_end"]].assign(cost=curves[cost])
    ours = reference.rows_of(curves)
    levels = ours[CELL].assign(level=ours["end_to_end"], our_cost=ours["cost"])
    curves = pd.concat([ours, curves[curves["method"] != reference.method]]).merge(levels, on=CELL)
    chosen = [_at_best_knob(rival, overall) for _, rival in curves.groupby("method", sort=False)]
    cells = pd.concat(chosen, ignore_index=True)
    return cells.assign(log_ratio=_log_ratios(cells))


def _at_best_knob(rival: pd.DataFrame, overall: Overall) -> pd.DataFrame:
    by_knob = rival.groupby(rival["knob"].map(str), sort=False)
    knobs = [cells.sort_values(CELL).reset_index(drop=True) for _, cells in by_knob]
    # A knob that failed in some cells must not look good for lack of them.
    knobs = [cells for cells in knobs if len(cells) == max(map(len, knobs))]

    def surplus(cells: pd.DataFrame) -> float:
        return overall(cells["end_to_end"]) - overall(cells["level"]) + 1e-12

    enough = [cells for cells in knobs if surplus(cells) >= 0]
    if not enough:
        return max(knobs, key=surplus).assign(as_robust=False)
    # A rival must not pay for the coarseness of its sweep, so its knob may lie between two.
    numeric = [cells for cells in knobs if not isinstance(cells["knob"][0], str)]
    numeric.sort(key=lambda cells: cells["knob"][0])
    for pair in zip(numeric, numeric[1:]):
        weak, strong = sorted(pair, key=surplus)
        if surplus(weak) < 0 <= surplus(strong):
            share = surplus(weak) / (surplus(weak) - surplus(strong))
            mixed = {
                n: weak[n] + share * (strong[n] - weak[n]) for n in ("knob", "end_to_end", "cost")
            }
            enough.append(strong.assign(**mixed))
    return min(enough, key=lambda cells: _log_ratios(cells).mean()).assign(as_robust=True)


def _log_ratios(cells: pd.DataFrame) -> pd.Series:
    with np.errstate(divide="ignore"):
        return np.log(cells["cost"] / cells["our_cost"])
