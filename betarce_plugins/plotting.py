"""Pictures of the evidence, the trade-off and the move. Each returns matplotlib axes."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Sequence

import numpy as np
import pandas as pd

from . import Result
from ._drawing import BLUE, GREEN, RED, axes_or_new, draw_bound, plain_text
from ._support import require, suggest
from ._types import Name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_boundaries", "plot_posterior", "plot_tradeoff"]

_GRID_SIZE = 200
_PALE_BLUE = "#9ecae1"  # the lines and the points must stand out on it
# Each is smaller than the one before, so that all show where they coincide.
_STOPS = {"factual": ("dimgrey", 130), "base": (RED, 85), "robust": (GREEN, 50)}


def plot_posterior(result: Result, position: int = 0, ax: Axes | None = None) -> Axes:
    """Draw the Beta distribution behind one row's bound, with delta and that bound.

    Args:
        result: What `robustify` returned.
        position: The input row.
        ax: matplotlib axes to draw on. None makes a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: If there is no such row, or it got no votes.
    """
    row, test = _row(result, position), result.test
    if np.isnan(row["agreeing"]):
        raise ValueError(f"Row {position} was not tested ({row['status']}). Choose another row.")
    ax = axes_or_new(ax)
    draw_bound(ax, test.beta_shape(row["agreeing"]), test.delta, test.confidence)
    ax.set_title(f"{row['agreeing']:.0f} of {test.n_models} models agree")
    return ax


def plot_tradeoff(tradeoff: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw the mean cost against delta.

    Args:
        tradeoff: What `BetaRCE.tradeoff` or `RobustDice.tradeoff` returned.
        ax: matplotlib axes to draw on. None makes a new figure.

    Returns:
        The axes.

    Raises:
        TypeError: For any other table.
    """
    if not isinstance(tradeoff, pd.DataFrame) or tradeoff.index.name != "delta":
        raise TypeError("Pass the table that BetaRCE.tradeoff or RobustDice.tradeoff returns.")
    ax = axes_or_new(ax)
    from_factual = "cost_after" in tradeoff
    costs = tradeoff["cost_after" if from_factual else "distance_to_base"]
    ax.plot(tradeoff.index, costs, "o-", color=BLUE, label="robust advice")
    if from_factual:
        ax.axhline(tradeoff["cost_before"].mean(), color="grey", linestyle=":", label="base advice")
    for delta, share in tradeoff.loc[tradeoff["certified"] < 1, "certified"].items():
        text, point = f"{share:.0%} certified", (delta, costs[delta])
        ax.annotate(text, point, (0, -14), textcoords="offset points", ha="center", fontsize=8)
    ax.set(xlabel="δ", ylabel=f"mean cost from the {'factual' if from_factual else 'base'}")
    ax.legend(frameon=False)
    return ax


def plot_boundaries(
    result: Result,
    position: int = 0,
    features: Sequence[Name] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the search models' decision boundaries over two numeric features, with one row's move.

    It is a slice, in which the other features stay at the robust counterfactual's values. A factual
    or a base that differs in those is drawn hollow: the shading says nothing about it.

    Args:
        result: What `robustify` returned.
        position: The input row.
        features: The two to draw. None is those that moved most.
        ax: matplotlib axes to draw on. None makes a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: If the row is not certified, or the features are not two numbers.
    """
    row = _row(result, position)
    if not row["certified"]:
        raise ValueError(f"Row {position} has no result ({row['status']}). Choose a certified row.")
    nth = int(result.report["certified"].iloc[:position].sum())
    tables = {"factual": result.factuals, "base": result.bases, "robust": result.to_pandas()}
    stops = {label: rows.iloc[[nth]] for label, rows in tables.items() if rows is not None}
    path = pd.concat(stops.values())
    pair = _feature_pair(result.schema.describe(), path, features)
    others = path[result.schema.columns].drop(columns=[*pair.index, *result.schema.carried])
    cells = others.astype(object).where(others.notna(), None).to_numpy()
    elsewhere = [list(others.columns[point != cells[-1]]) for point in cells]
    path = path[list(pair.index)].to_numpy(dtype=float)

    mesh = np.meshgrid(*(_ticks(pair.iloc[j], path[:, j]) for j in range(2)))
    grid = stops["robust"].iloc[np.zeros(mesh[0].size, dtype=int)].reset_index(drop=True)
    for name, axis in zip(pair.index, mesh):
        grid[name] = axis.ravel()
    accepted = result.acceptance(grid, position).reshape(-1, *mesh[0].shape)

    ax = axes_or_new(ax)
    _draw_models(ax, mesh, accepted)
    words = result.schema.words
    _draw_move(ax, list(stops), path, [list(map(words.label, names)) for names in elsewhere])
    ticker = require("matplotlib.ticker", "plot")
    for axis, name in zip((ax.xaxis, ax.yaxis), pair.index):
        axis.set_label_text(plain_text(words.label(name)))
        if name in words.formats:
            axis.set_major_formatter(ticker.FuncFormatter(partial(_tick, result, name)))
    ax.locator_params(nbins=5)  # or amounts of money run into each other
    if len(result.schema.names) > len(pair):
        ax.set_title("A slice: all other features are as in the robust advice", fontsize=9)
    ax.legend(framealpha=0.9, fontsize=8)
    return ax


def _tick(result: Result, name: Name, value: float, position: int) -> str:
    return plain_text(result.schema.words.number(name, round(value, 10)))


def _draw_models(ax: Axes, mesh: Sequence[np.ndarray], accepted: np.ndarray) -> None:
    deployed, votes = accepted[:1], accepted[1:]
    colours = require("matplotlib.colors", "plot").LinearSegmentedColormap
    blues = colours.from_list("accepting", ["white", _PALE_BLUE])
    shade = ax.pcolormesh(*mesh, votes.mean(axis=0), cmap=blues, vmin=0, vmax=1, shading="auto")
    shade.set_rasterized(True)
    ax.figure.colorbar(shade, ax=ax, label="share of the search models that accept")
    lines = {"retrained models": (votes, BLUE, 0.4), "deployed model": (deployed, "black", 1.5)}
    for label, (masks, colour, width) in lines.items():
        ax.plot([], [], label=label, color=colour, linewidth=width)  # for the legend
        for mask in masks:
            if mask.any() and not mask.all():
                ax.contour(*mesh, mask, [0.5], colors=colour, linewidths=width)


def _draw_move(ax: Axes, labels: list[str], path: np.ndarray, elsewhere: list[list[Name]]) -> None:
    """`elsewhere` has, for each point of the path, the other features in which it differs."""
    for start, end in zip(path[:-1], path[1:]):
        ax.annotate("", end, start, arrowprops={"arrowstyle": "->", "shrinkA": 5, "shrinkB": 5})
    for label, (x, y), names in zip(labels, path, elsewhere):
        colour, size = _STOPS[label]
        face, edge = ("none", colour) if names else (colour, "white")
        if names:
            more = f" and {len(names) - 1} more" if names[1:] else ""
            label += f", off this slice in {plain_text(names[0])}{more}"
        ax.scatter(x, y, size, facecolor=face, edgecolor=edge, label=label, linewidth=1.5, zorder=3)


def _row(result: Result, position: int) -> pd.Series:
    if not isinstance(result, Result):
        raise TypeError("Pass what BetaRCE.robustify returns, or an adapter's result_.")
    report = result.report
    if position not in range(len(report)):
        raise ValueError(f"position must be from 0 to {len(report) - 1}; got {position!r}.")
    return report.iloc[position]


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
