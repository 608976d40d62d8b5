"""Pictures of the evidence, the trade-off and the move. Each returns matplotlib axes."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from ._support import require
from .certification import beta_shape
from .postprocessor import Result

__all__ = ["plot_boundaries", "plot_posterior", "plot_tradeoff"]

_BLUE, _RED, _GREEN = "#1f77b4", "#d62728", "#2ca02c"
_GRID_SIZE = 200


def plot_posterior(result: Result, position: int = 0, ax: Any = None) -> Any:
    """The Beta distribution behind one row's bound, with delta and that bound."""
    row, test = _row(result, position), result._test
    if np.isnan(row["agreeing"]):
        raise ValueError(f"Row {position} got no votes; its status is {row['status']!r}.")
    a, b = beta_shape(row["agreeing"], test.n_models, test.bound)
    beta, bound = stats.beta(max(a, 0.5), b), row["lower_bound"]
    shares = np.linspace(max(min(beta.ppf(1e-3), test.delta - 0.03), 1e-3), 1 - 1e-3, 400)
    ax = _axes(ax)
    ax.plot(shares, beta.pdf(shares), color=_BLUE)
    above = shares[shares >= bound]
    mass = f"{test.confidence:.0%} of the mass"
    ax.fill_between(above, beta.pdf(above), color=_BLUE, alpha=0.2, label=mass)
    ax.axvline(bound, color=_BLUE, linestyle="--", zorder=3, label=f"lower bound {bound:.3f}")
    ax.axvline(test.delta, color=_RED, label=f"δ = {test.delta:g}")
    ax.set(xlabel="share of retrained models that keep the class", ylabel="density", ylim=(0, None))
    ax.set_title(f"{row['agreeing']:.0f} of {test.n_models} models agree")
    ax.legend(loc="upper left", framealpha=1, fontsize=8)
    return ax


def plot_tradeoff(tradeoff: pd.DataFrame, ax: Any = None) -> Any:
    """Cost against delta, from the table that `tradeoff` returns."""
    if not isinstance(tradeoff, pd.DataFrame) or tradeoff.index.name != "delta":
        raise TypeError("Pass the table that BetaRCE.tradeoff or RobustDice.tradeoff returns.")
    ax = _axes(ax)
    from_factual = "cost_after" in tradeoff
    costs = tradeoff["cost_after" if from_factual else "distance_to_base"]
    ax.plot(tradeoff.index, costs, "o-", color=_BLUE, label="robust advice")
    if from_factual:
        ax.axhline(tradeoff["cost_before"].mean(), color="grey", linestyle=":", label="base advice")
    for delta, share in tradeoff.loc[tradeoff["certified"] < 1, "certified"].items():
        where = {"xytext": (0, -14), "textcoords": "offset points", "ha": "center"}
        ax.annotate(f"{share:.0%} certified", (delta, costs[delta]), fontsize=8, **where)
    ax.set(xlabel="δ", ylabel=f"mean cost from the {'factual' if from_factual else 'base'}")
    ax.legend(frameon=False)
    return ax


def plot_boundaries(
    result: Result, position: int = 0, features: Sequence[Any] | None = None, ax: Any = None
) -> Any:
    """The search models' decision boundaries over two numeric features, with one row's move.

    The other features stay at the robust counterfactual's values. `features` defaults to the two
    that moved most.
    """
    row, guide, batch = _row(result, position), result._guide, result._batch
    if not row["certified"]:
        raise ValueError(f"Row {position} has no result; its status is {row['status']!r}.")
    schema, target = guide.schema, batch.targets[position]
    robust = result._points()[int(result.report["certified"].iloc[:position].sum())]
    stops = {"base": batch.bases[position], "robust": robust}
    if batch.factuals is not None:
        stops = {"factual": batch.factuals[position], **stops}
    path = np.array(list(stops.values()))
    pair = _feature_pair(schema, path, features)

    ticks = [_ticks(schema, path, j) for j in pair]
    mesh = np.meshgrid(*ticks)
    grid = np.tile(robust, (mesh[0].size, 1))
    grid[:, pair] = np.column_stack([axis.ravel() for axis in mesh])
    votes = (guide.jury(guide.models).decisions(grid) == target).reshape(-1, *mesh[0].shape)
    deployed = (guide.deployed.decisions(grid) == target).reshape(mesh[0].shape)

    ax = _axes(ax)
    shade = ax.pcolormesh(*mesh, votes.mean(axis=0), cmap="Blues", vmin=0, vmax=2.5, shading="auto")
    shade.set_rasterized(True)
    thin, thick = {"color": _BLUE, "linewidth": 0.4}, {"color": "black", "linewidth": 1.5}
    for label, style, masks in (
        ("retrained models", thin, votes),
        ("deployed model", thick, [deployed]),
    ):
        ax.plot([], [], label=label, **style)
        for mask in masks:
            if mask.any() and not mask.all():
                ax.contour(*mesh, mask, [0.5], colors=style["color"], linewidths=style["linewidth"])
    for start, end in zip(path[:-1, pair], path[1:, pair]):
        ax.annotate("", end, start, arrowprops={"arrowstyle": "->", "shrinkA": 5, "shrinkB": 5})
    colours = {"factual": "grey", "base": _RED, "robust": _GREEN}
    for label, point in stops.items():
        ax.scatter(
            *point[pair], s=55, color=colours[label], edgecolor="white", label=label, zorder=3
        )
    x_name, y_name = (str(schema.names[j]).replace("$", r"\$") for j in pair)
    ax.set(xlabel=x_name, ylabel=y_name)
    ax.legend(framealpha=0.9, fontsize=8)
    return ax


def _axes(ax: Any) -> Any:
    return require("matplotlib.pyplot", "plot").subplots()[1] if ax is None else ax


def _row(result: Result, position: int) -> pd.Series:
    if not isinstance(result, Result):
        raise TypeError("Pass what BetaRCE.robustify returns, or an adapter's result_.")
    if position not in range(len(result.report)):
        raise ValueError(f"position must be in 0..{len(result.report) - 1}; got {position!r}.")
    return result.report.iloc[position]


def _feature_pair(schema: Any, path: np.ndarray, features: Sequence[Any] | None) -> list[int]:
    usable = ~schema.categorical & ~np.isnan(path).any(axis=0)
    if features is None:
        moves = np.abs(path[-1] - path[-2]) + 1e-3 * np.ptp(path, axis=0)
        pair = np.argsort(np.where(usable, -moves / schema.scale, np.inf), kind="stable")[
            :2
        ].tolist()
    else:
        pair = [schema.position(name) for name in features]
    if len(set(pair)) != 2 or len(pair) != 2 or not usable[pair].all():
        raise ValueError("This plot needs two different numeric features without missing values.")
    return pair


def _ticks(schema: Any, path: np.ndarray, j: int) -> np.ndarray:
    low, high = path[:, j].min(), path[:, j].max()
    margin = max(0.5 * (high - low), 0.15 * schema.scale[j])
    lowest = max(low - margin, min(schema.low[j], low) - 0.02 * schema.scale[j])
    highest = min(high + margin, max(schema.high[j], high) + 0.02 * schema.scale[j])
    ticks = np.linspace(lowest, highest, _GRID_SIZE)
    is_integer = schema.features[j].dtype.kind in "iu"
    return np.unique(np.rint(np.append(ticks, [low, high + 1]))) if is_integer else ticks
