"""Each method at one knob for all cells, as a user without hindsight must run it."""

from __future__ import annotations

from typing import Callable

import numpy as np
import pandas as pd

from .._support import check_choice
from .summary import Reference, over_repeats
from .tables import CELL, metric_names

_MATCHES: dict[str, Callable[[pd.Series], float]] = {"mean": pd.Series.mean, "lowest": min}


def cells_at_one_knob(
    table: pd.DataFrame, reference: Reference, cost: str, match: str
) -> pd.DataFrame:
    """A row for each method and cell, at the cheapest knob that is as robust as the reference.

    A method that has no such knob is shown at its most robust one.
    """
    check_choice("cost", cost, metric_names(table))
    check_choice("match", match, _MATCHES)
    curves = over_repeats(table, CELL)
    own = reference.rows_of(curves)
    levels = own[CELL].assign(level=own["end_to_end"], own_cost=own[cost])
    curves = pd.concat([own, curves[curves["method"] != reference.method]]).merge(levels, on=CELL)
    with np.errstate(divide="ignore"):
        curves["log_ratio"] = np.log(curves[cost] / curves["own_cost"])
    overall, chosen = _MATCHES[match], []
    for _, rival in curves.groupby("method", sort=False):
        knobs = [cells for _, cells in rival.groupby(rival["knob"].astype(str), sort=False)]
        # A knob that failed in some cells must not look good for lack of them.
        knobs = [cells for cells in knobs if len(cells) == max(map(len, knobs))]
        enough = [c for c in knobs if overall(c["end_to_end"]) >= overall(c["level"]) - 1e-12]
        if enough:
            best = min(enough, key=lambda cells: cells["log_ratio"].mean())
        else:
            best = max(knobs, key=lambda cells: overall(cells["end_to_end"]))
        chosen.append(best.assign(as_robust=bool(enough)))
    return pd.concat(chosen, ignore_index=True)


def spreads(cells: pd.DataFrame) -> pd.DataFrame:
    """From `cells_at_one_knob`, a row for each method."""
    methods = cells.groupby("method", sort=False)
    robustness = methods["end_to_end"]
    return pd.DataFrame(
        {
            "knob": cells.drop_duplicates("method").set_index("method")["knob"],
            "cells": methods.size(),
            "as_robust": methods["as_robust"].all(),
            "mean": robustness.mean(),
            "lowest": robustness.min(),
            "highest": robustness.max(),
            "std": robustness.std(),
            "ratio": np.exp(methods["log_ratio"].mean()),
        }
    )
