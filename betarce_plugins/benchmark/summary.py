"""From the tidy table to comparisons. Rows share models, so only repeats count as independent."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._support import check_choice
from .metrics import METRICS

CELL = ["dataset", "model", "change", "evaluated_on"]
_NO_KNOB = -np.inf  # grouping would drop NaN


def over_repeats(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    for column in by:
        check_choice("column", column, CELL)
    keys = [*by, "method", "knob"]
    ran = table[table["status"] == "ok"].fillna({"knob": _NO_KNOB})
    repeats = ran.groupby([*keys, "repeat"], sort=False)[list(METRICS)].mean()
    grouped = repeats.groupby(level=keys, sort=False)
    errors = grouped.std() / np.sqrt(grouped.count())
    means = grouped.mean().join(errors.add_suffix("_se")).reset_index()
    return means.assign(knob=means["knob"].replace(_NO_KNOB, np.nan))


def cost_at(robustness: np.ndarray, costs: np.ndarray, level: float) -> float:
    """The least cost at which a method's curve reaches `level`, by mixing two knobs if need be."""
    known = np.isfinite(costs)
    robustness, costs = robustness[known], costs[known]
    enough = robustness >= level - 1e-12
    best = costs[enough].min(initial=np.inf)
    for r, c in zip(robustness[~enough], costs[~enough]):
        mixed = c + (costs[enough] - c) * (level - r) / (robustness[enough] - r)
        best = min(best, mixed.min(initial=np.inf))
    return float(best)


def at_equal_robustness(table: pd.DataFrame, method: str, knob: float, cost: str) -> pd.DataFrame:
    check_choice("method", method, table["method"].unique())
    check_choice("cost", cost, METRICS)
    lines = []
    for key, cell in over_repeats(table, CELL).groupby(CELL, sort=False):
        own = cell[(cell["method"] == method) & (cell["knob"].isna() | (cell["knob"] == knob))]
        if len(own):
            level = own["end_to_end"].iloc[0]
            costs = {
                name: cost_at(curve["end_to_end"].to_numpy(), curve[cost].to_numpy(), level)
                for name, curve in cell.groupby("method", sort=False)
            }
            costs[method] = own[cost].iloc[0]
            lines.append({**dict(zip(CELL, key)), "end_to_end": level, **costs})
    if not lines:
        raise ValueError(f"{method!r} has no results at knob={knob}. Name one of its knobs.")
    return pd.DataFrame(lines).set_index(CELL)


def standings(equal: pd.DataFrame, method: str) -> pd.DataFrame:
    """How each other method fares against `method`, from the table of `at_equal_robustness`."""
    ratios = equal.drop(columns=["end_to_end", method]).div(equal[method], axis=0)
    return pd.DataFrame(
        {
            "cells": ratios.notna().sum(),
            "as robust in": np.isfinite(ratios).sum(),
            "cheaper in": (ratios < 1).sum(),
            "cost ratio there": np.exp(np.log(ratios[np.isfinite(ratios)]).mean()),
        }
    )
