"""What each method costs where it is as robust as a reference method."""

from __future__ import annotations

from typing import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from ..._support import check_choice
from ..vocabulary import CELL
from .summary import Reference, complete, metric_names, over_repeats

_TIE = 1e-12
_COVERAGE = 0.95
Overall = Callable[[pd.Series], float]
_MATCHES: dict[str, Overall] = {"mean": pd.Series.mean, "lowest": min}
_STANDING = ["cells", "comparable", "cheaper", "ratio", "low", "high"]
_STANDING += ["datasets_low", "datasets_high", "lowest", "short_by", "widen"]


class Comparison:
    """The methods of a table of results against the reference, in the metric `cost`."""

    def __init__(self, table: pd.DataFrame, reference: Reference, cost: str) -> None:
        self.cost = check_choice("cost", cost, metric_names(table))
        self.runs, self.reference = complete(table), reference
        self._readings: pd.DataFrame | None = None

    def readings(self) -> pd.DataFrame:
        """A row for each cell and method, with its `cost` at the reference's robustness, `level`.

        The cost is infinite if the method never gets as robust. It is NaN if even its weakest knob
        is more robust and more costly. In both cases `log_ratio`, the log of its cost over the
        reference's, is NaN. `jackknife` holds that log with each repeat left out in turn.
        `short_by` is how much robustness its best knob lacks, and `widen` what its sweep lacks.
        """
        if self._readings is None:
            lines, cost = [], self.cost
            for cell, runs in self.runs.groupby(CELL, sort=False):
                ours = self.reference.rows_of(runs)
                for name, rival in runs.groupby("method", sort=False) if ours[cost].count() else ():
                    theirs = ours if name == self.reference.method else rival
                    level, least, *ratios = _read(ours, theirs, cost)
                    miss = (np.nan, "") if np.isfinite(least) else _miss(theirs, level)
                    lines.append((*cell, name, level, least, *ratios, *miss))
            columns = ["method", "level", "cost", "log_ratio", "jackknife", "short_by", "widen"]
            self._readings = pd.DataFrame(lines, columns=[*CELL, *columns])
        return self._readings

    def at_equal_robustness(self) -> pd.DataFrame:
        found = self.readings()
        if found.empty:
            raise ValueError("The reference method has no valid counterfactual. Choose another.")
        costs = found.set_index([*CELL, "method"])["cost"].unstack()
        levels = found.drop_duplicates(CELL).set_index(CELL)["level"].to_frame("end_to_end")
        return levels.join(costs[found["method"].unique()]).reindex(levels.index)

    def standings(self, by: Sequence[str] = ()) -> pd.DataFrame:
        keys = [*(check_choice("column", name, CELL) for name in by), "method"]
        found = self.readings()
        rivals = found[found["method"] != self.reference.method]
        groups = rivals.groupby(keys if by else "method", sort=False)
        lines = [{**dict(zip(keys, key if by else [key])), **_standing(g)} for key, g in groups]
        return pd.DataFrame(lines, columns=[*keys, *_STANDING]).set_index(keys)

    def ratios_by_block(self, model: str | None) -> pd.DataFrame:
        """Log cost ratios by dataset and model. Their changes are so alike as to be one block."""
        found = self.readings()
        found = found if model is None else found[found["model"] == model]
        return found.groupby(["dataset", "model", "method"])["log_ratio"].mean().unstack()

    def at_one_knob(self, match: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A row for each method and cell at one knob for all cells, and a row for each method.

        The knob is the cheapest that is as robust as the reference, or else the most robust one.
        For the interval of the cost ratio, it is chosen anew as each repeat is left out.
        """
        runs, overall = self.runs, _MATCHES[check_choice("match", match, _MATCHES)]
        cells, repeats = self._at_best_knobs(runs, overall), runs["repeat"].unique()
        methods = cells.groupby("method", sort=False)
        robustness, ratio = methods["end_to_end"], np.exp(methods["log_ratio"].mean())
        means = pd.DataFrame(index=ratio.index)
        for repeat in repeats if len(repeats) > 1 else ():
            without = self._at_best_knobs(runs[runs["repeat"] != repeat], overall)
            means[repeat] = without.groupby("method")["log_ratio"].mean()
        factor = np.exp([_half_width([logs]) for logs in means.to_numpy(float)])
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
        interval = {"ratio": ratio, "low": ratio / factor, "high": ratio * factor}
        return cells, pd.DataFrame({**spreads, **interval})

    def _at_best_knobs(self, runs: pd.DataFrame, overall: Overall) -> pd.DataFrame:
        curves = over_repeats(runs, CELL)
        curves = curves[[*CELL, "method", "knob", "end_to_end"]].assign(cost=curves[self.cost])
        ours = self.reference.rows_of(curves)
        levels = ours[CELL].assign(level=ours["end_to_end"], our_cost=ours["cost"])
        curves = pd.concat([ours, curves[curves["method"] != self.reference.method]])
        methods = curves.merge(levels, on=CELL).groupby("method", sort=False)
        cells = pd.concat([_best_knob(curve, overall) for _, curve in methods], ignore_index=True)
        return cells.assign(log_ratio=_log_ratios(cells))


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


def _read(
    reference: pd.DataFrame, rival: pd.DataFrame, cost: str
) -> tuple[float, float, float, np.ndarray]:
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
        _jackknife_value(*(_means(np.delete(curves, i, axis=2)) for curves in (ours, theirs)))
        for i in range(len(repeats) if len(repeats) > 1 else 0)
    ]
    return level, least, log_ratio, np.array(jackknife)


def _miss(rival: pd.DataFrame, level: float) -> tuple[float, str]:
    """For a curve that does not cross the level: what its best knob lacks, and where to go on."""
    knobs = pd.to_numeric(rival["knob"], errors="coerce")
    if knobs.isna().any() or knobs.nunique() < 2:
        best = rival.groupby(rival["knob"].map(str))["end_to_end"].mean().max()
        return (level - best if best < level else np.nan), ""
    curve = rival.groupby(knobs)["end_to_end"].mean()
    is_short = curve.max() < level
    # It may go on from an end of the sweep that is nearest to the level, if the other end is not.
    first, last = (curve == (curve.max() if is_short else curve.min())).iloc[[0, -1]]
    name, widen = rival["knob_name"].iloc[0] or "knob", ""
    if first != last:
        widen = f"{name} below {curve.index[0]:g}" if first else f"{name} above {curve.index[-1]:g}"
    return (level - curve.max() if is_short else np.nan), widen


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


def _jackknife_value(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The log cost ratio without one repeat. A curve that now falls short is read at its top."""
    ((level,), (our_cost,)), (robustness, costs) = ours, theirs
    level = min(level, robustness[np.isfinite(costs)].max(initial=0))
    with np.errstate(all="ignore"):
        return float(np.log(np.divide(cost_at(robustness, costs, level), our_cost)))


def _standing(group: pd.DataFrame) -> dict[str, object]:
    """The counts of cells, the geometric mean of the ratios with its intervals, and the misses."""
    cells = group[group["log_ratio"].notna()]
    logs, datasets = cells["log_ratio"].astype(float), cells["dataset"]
    line: dict[str, object] = {"cells": len(group), "comparable": len(cells)}
    line["cheaper"] = int((logs < 0).sum())
    line["short_by"] = group["short_by"].mean()
    line["widen"] = "; ".join(filter(None, group["widen"].unique()))
    if cells.empty:
        return line
    sums: dict[tuple[str, int], np.ndarray] = {}
    for dataset, jackknife in zip(datasets, cells["jackknife"]):
        key = dataset, len(jackknife)  # a dataset's cells share rows, so they are left out together
        sums[key] = sums.get(key, 0) + jackknife / len(cells)
    without_each = np.array([logs[datasets != name].mean() for name in datasets.unique()])
    ratio = np.exp(logs.mean())
    for prefix, parts in (("", list(sums.values())), ("datasets_", [without_each])):
        factor = np.exp(_half_width(parts))
        line.update({f"{prefix}low": ratio / factor, f"{prefix}high": ratio * factor})
    return {**line, "ratio": ratio, "lowest": np.exp(logs.min())}


def _half_width(parts: Sequence[np.ndarray]) -> float:
    """Half the interval of a sum of independent parts, each given with one sample left out."""
    if not all(len(part) > 1 and np.isfinite(part).all() for part in parts):
        return np.nan
    freedoms = np.array([len(part) - 1 for part in parts])
    variances = freedoms * np.array([part.var() for part in parts])
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()  # Welch and Satterthwaite
    return float(stats.t.ppf((1 + _COVERAGE) / 2, freedom) * np.sqrt(variances.sum()))


def _best_knob(rival: pd.DataFrame, overall: Overall) -> pd.DataFrame:
    by_knob = rival.groupby(rival["knob"].map(str), sort=False)
    knobs = [cells.sort_values(CELL).reset_index(drop=True) for _, cells in by_knob]
    # A knob that failed in some cells must not look good for lack of them.
    knobs = [cells for cells in knobs if len(cells) == max(map(len, knobs))]

    def surplus(cells: pd.DataFrame) -> float:
        return overall(cells["end_to_end"]) - overall(cells["level"]) + _TIE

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
            names = "knob", "end_to_end", "cost"
            mixed = {name: weak[name] + share * (strong[name] - weak[name]) for name in names}
            enough.append(strong.assign(**mixed))
    return min(enough, key=lambda cells: _log_ratios(cells).mean()).assign(as_robust=True)


def _log_ratios(cells: pd.DataFrame) -> pd.Series:
    with np.errstate(divide="ignore"):
        return np.log(cells["cost"] / cells["our_cost"])
