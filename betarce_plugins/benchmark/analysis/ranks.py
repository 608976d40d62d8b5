"""Mean ranks, Friedman's test and Nemenyi's critical difference, as in Demšar (2006)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Collection

import numpy as np
import pandas as pd
from scipy import integrate, optimize, stats

from ..._drawing import axes_or_new
from .plots import draw_ranks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIGNIFICANCE = 0.05
_FEWEST_BLOCKS = 0.75  # as a share. A block in which a ranked method has no value is lost to all.


@dataclass(frozen=True, eq=False)
class Ranking:
    """Methods ranked within blocks, such as datasets. `Results.ranks` makes one.

    Attributes:
        mean_ranks: By method, best first. The lowest value in a block has rank 1.
        statistic: Friedman's chi-squared, corrected for ties.
        p_value: The chance of so high a statistic if all methods were alike.
        critical_difference: Mean ranks further apart than this differ, at the 5% level.
        n_blocks: The blocks in which every ranked method has a value.
        left_out: The methods that have a value in under three quarters of the blocks.
    """

    mean_ranks: pd.Series
    statistic: float
    p_value: float
    critical_difference: float
    n_blocks: int
    left_out: list[str]

    def plot(self, ax: Axes | None = None, highlight: Collection[str] = ()) -> Axes:
        """Draw the critical-difference diagram, and return its axes.

        Args:
            ax: matplotlib axes to draw on. None makes a new figure.
            highlight: The methods to set off from the rest.

        Returns:
            The axes.
        """
        ax = axes_or_new(ax)
        draw_ranks(ax, self.mean_ranks, self.critical_difference, highlight)
        ax.set_title(f"{self.n_blocks} blocks; Friedman p = {self.p_value:.2g}", fontsize=9)
        return ax


def ranked(table: pd.DataFrame) -> Ranking | None:
    """Rank the columns within each row. None unless two of them have values in two rows."""
    known = table.where(np.isfinite(table.astype(float)))
    is_kept = known.notna().mean() >= _FEWEST_BLOCKS
    ranks = known.loc[:, is_kept].dropna().rank(axis=1)
    n, k = ranks.shape
    if n < 2 or k < 2:
        return None
    centred = ranks.to_numpy() - (k + 1) / 2
    statistic = (k - 1) * (centred.sum(axis=0) ** 2).sum() / ((centred**2).sum() or 1)
    return Ranking(
        ranks.mean().sort_values(kind="mergesort"),
        float(statistic),
        float(stats.chi2.sf(statistic, k - 1)),
        float(_range_quantile(k) * np.sqrt(k * (k + 1) / (12 * n))),
        n,
        list(table.columns[~is_kept]),
    )


def _range_quantile(k: int) -> float:
    """A quantile of the range of k normal draws, which SciPy has only from version 1.7."""

    def chance_within(width: float) -> float:
        def density(lowest: float) -> float:
            inside = stats.norm.cdf(lowest + width) - stats.norm.cdf(lowest)
            return k * stats.norm.pdf(lowest) * inside ** (k - 1)

        return integrate.fixed_quad(density, -8, 8, n=200)[0]

    return optimize.brentq(lambda width: chance_within(width) - (1 - _SIGNIFICANCE), 1, 10)
