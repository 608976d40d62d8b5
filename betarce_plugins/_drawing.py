"""What the plots, the review page and the backtest all draw with."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import stats

from ._support import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, RED, GREEN = "#1f77b4", "#d62728", "#2ca02c"


def axes_or_new(ax: Axes | None) -> Axes:
    return require("matplotlib.pyplot", "plot").subplots()[1] if ax is None else ax


def plain_text(text: object) -> str:
    return str(text).replace("$", r"\$")  # or matplotlib would read it as mathematics


def draw_bound(ax: Axes, shape: tuple[float, float], delta: float, confidence: float) -> None:
    """A Beta distribution of robustness, with its lower bound and delta."""
    beta = stats.beta(max(shape[0], 0.5), shape[1])
    bound = beta.ppf(1 - confidence) if shape[0] else 0.0
    shares = np.linspace(max(min(beta.ppf(1e-3), delta - 0.03), 1e-3), 1 - 1e-3, 400)
    ax.plot(shares, beta.pdf(shares), color=BLUE)
    above = shares[shares >= bound]
    mass = f"{confidence:.0%} of the mass"
    ax.fill_between(above, beta.pdf(above), color=BLUE, alpha=0.2, label=mass)
    ax.axvline(bound, color=BLUE, linestyle="--", zorder=3, label=f"lower bound {bound:.3f}")
    ax.axvline(delta, color=RED, label=f"δ = {delta:g}")
    ax.set(
        xlabel="share of retrained models that meet the target", ylabel="density", ylim=(0, None)
    )
    ax.legend(loc="upper left", framealpha=1, fontsize=8)
