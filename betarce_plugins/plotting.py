"""Pictures of the evidence, the trade-off and the move. Each returns matplotlib axes."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import pandas as pd

from . import Result
from ._drawing import BLUE, GREEN, RED, axes_or_new, draw_bound
from ._support import suggest
from ._types import Axes, Name

__all__ = ["plot_boundaries", "plot_posterior", "plot_tradeoff"]

_GRID_SIZE = 200


def plot_posterior(result: Result, position: int = 0, ax: Axes = None) -> Axes:
    """The Beta distribution behind one row's bound, with delta and that bound."""
    row, test = _row(result, position), result.test
    if np.isnan(row["agreeing"]):
        raise ValueError(f"Row {position} got no votes; its status is {row['status']!r}.")
    ax = axes_or_new(ax)
    draw_bound(ax, test.beta_shape(row["agreeing"]), test.delta, test.confidence)
    ax.set_title(f"{row['agreeing']:.0f} of {test.n_models} models agree")
    return ax


def plot_tradeoff(tradeoff: pd.DataFrame, ax: Axes = None) -> Axes:
    """Cost against delta, from the table that `tradeoff` returns."""
    if not isinstance(tradeoff, pd.DataFrame) or tradeoff.index.name != "delta":
        raise TypeError("Pass the table that BetaRCE.tradeoff or RobustDice.tradeoff returns.")
    ax = axes_or_new(ax)
    from_factual = "cost_after" in tradeoff
    costs = tradeoff["cost_after" if from_factual else "distance_to_base"]
    ax.plot(tradeoff.index, costs, "o-", color=BLUE, label="robust advice")
    if from_factual:
        ax.axhline(tradeoff["cost_before"].mean(), color="grey", linestyle=":", label="base advice")
    for delta, share in tradeoff.loc[tradeoff["certified"] < 1, "certified"].items():
        where = {"xytext": (0, -14), "textcoords": "offset points", "ha": "center"}
        ax.annotate(f"{share:.0%} certified", (delta, costs[delta]), fontsize=8, **where)
    ax.set(xlabel="δ", ylabel=f"mean cost from the {'factual' if from_factual else 'base'}")
    ax.legend(frameon=False)
    return ax


def plot_boundaries(
    result: Result, position: int = 0, features: Sequence[Name] | None = None, ax: Axes = None
) -> Axes:
    """The search models' decision boundaries over two numeric features, with one row's move.

    The other features stay at the robust counterfactual's values. `features` defaults to the two
    that moved most.
    """
    row = _row(result, position)
    if not row["certified"]:
        raise ValueError(f"Row {position} has no result; its status is {row['status']!r}.")
    nth = int(result.report["certified"].iloc[:position].sum())
    tables = {"factual": result.factuals, "base": result.bases, "robust": result.to_pandas()}
    stops = {label: rows.iloc[[nth]] for label, rows in tables.items() if rows is not None}
    path = pd.concat(stops.values())
    pair = _feature_pair(result.schema.describe(), path, features)
    path = path[list(pair.index)].to_numpy(dtype=float)

    mesh = np.meshgrid(*(_ticks(pair.iloc[j], path[:, j]) for j in range(2)))
    grid = stops["robust"].iloc[np.zeros(mesh[0].size, dtype=int)].reset_index(drop=True)
    for name, axis in zip(pair.index, mesh):
        grid[name] = axis.ravel()
    accepted = result.acceptance(grid, position).reshape(-1, *mesh[0].shape)
    deployed, votes = accepted[0], accepted[1:]

    ax = axes_or_new(ax)
    shade = ax.pcolormesh(*mesh, votes.mean(axis=0), cmap="Blues", vmin=0, vmax=2.5, shading="auto")
    shade.set_rasterized(True)
    thin, thick = {"color": BLUE, "linewidth": 0.4}, {"color": "black", "linewidth": 1.5}
    for label, style, masks in (
        ("retrained models", thin, votes),
        ("deployed model", thick, [deployed]),
    ):
        ax.plot([], [], label=label, **style)
        for mask in masks:
            if mask.any() and not mask.all():
                ax.contour(*mesh, mask, [0.5], colors=style["color"], linewidths=style["linewidth"])
    for start, end in zip(path[:-1], path[1:]):
        ax.annotate("", end, start, arrowprops={"arrowstyle": "->", "shrinkA": 5, "shrinkB": 5})
    colours = {"factual": "grey", "base": RED, "robust": GREEN}
    for label, point in zip(stops, path):
        ax.scatter(*point, s=55, color=colours[label], edgecolor="white", label=label, zorder=3)
    x_name, y_name = (str(name).replace("$", r"\$") for name in pair.index)
    ax.set(xlabel=x_name, ylabel=y_name)
    ax.legend(framealpha=0.9, fontsize=8)
    return ax


def _row(result: Result, position: int) -> pd.Series:
    if not isinstance(result, Result):
        raise TypeError("Pass what BetaRCE.robustify returns, or an adapter's result_.")
    if position not in range(len(result.report)):
        raise ValueError(f"position must be in 0..{len(result.report) - 1}; got {position!r}.")
    return result.report.iloc[position]


def _feature_pair(
    described: pd.DataFrame, path: pd.DataFrame, features: Sequence[Name] | None
) -> pd.DataFrame:
    """The descriptions of the two features to draw, with the `scale` of each."""
    numbers = described[described["kind"] == "number"]
    numbers = numbers.assign(scale=(numbers["high"] - numbers["low"]).replace(0, 1))
    values = path[list(numbers.index)].to_numpy(dtype=float, na_value=np.nan)
    # The last move decides, and the whole path breaks ties.
    moves = (np.abs(values[-1] - values[-2]) + 1e-3 * np.ptp(values, axis=0)) / numbers["scale"]
    usable = list(moves.dropna().sort_values(ascending=False, kind="mergesort").index)
    names = usable[:2] if features is None else list(features)
    for name in names:
        if name not in list(described.index):
            raise ValueError(f"There is no feature {name!r}. {suggest(name, described.index)}")
    if len(names) != 2 or len(set(names) & set(usable)) != 2:
        raise ValueError("This plot needs two different numeric features without missing values.")
    return numbers.iloc[[list(numbers.index).index(name) for name in names]]


def _ticks(feature: pd.Series, stops: np.ndarray) -> np.ndarray:
    low, high, scale = stops.min(), stops.max(), feature["scale"]
    margin = max(0.5 * (high - low), 0.15 * scale)
    lowest = max(low - margin, min(feature["low"], low) - 0.02 * scale)
    highest = min(high + margin, max(feature["high"], high) + 0.02 * scale)
    ticks = np.linspace(lowest, highest, _GRID_SIZE)
    if feature["dtype"].kind not in "iu":
        return ticks
    limits = np.iinfo(getattr(feature["dtype"], "numpy_dtype", feature["dtype"]))
    return np.unique(np.rint(np.append(ticks, [low, high + 1])).clip(limits.min, limits.max))
