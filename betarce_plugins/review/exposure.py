"""How many promises one retraining breaks. They all meet the same model, so they break together."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._drawing import BLUE, RED, axes_or_new
from .._support import check_share

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHANCE = 0.05
_ROUNDING = 1e-9  # so that 5% of 20 is 1
_N_BINS = 25


@dataclass(frozen=True, eq=False, repr=False)
class Exposure:
    """What each of some retrainings does to the certified rows, followed exactly.

    Attributes:
        broken: For each model, the share of the promises that it breaks.
        n_promises: The number of certified rows. Each of a person's options is one.
    """

    broken: np.ndarray
    n_promises: int

    @property
    def mean(self) -> float:
        """The share that a retraining breaks on average."""
        return float(self.broken.mean())

    @property
    def worst(self) -> float:
        """The share that the worst of these retrainings breaks."""
        return float(self.broken.max())

    def bound(self, chance: float = _CHANCE) -> float:
        """A share that the next retraining exceeds with at most this chance.

        It assumes no distribution, only that the next retraining is made like these: it is then as
        likely to take any rank among them. So `m` models give no bound below `1 / (m + 1)`.

        Args:
            chance: Over the draw of these models and of the next.

        Returns:
            The share, which is 1 if there are too few models.
        """
        rank = math.floor(check_share("chance", chance) * (len(self.broken) + 1) + _ROUNDING)
        return float(np.sort(self.broken)[-min(rank, len(self.broken))]) if rank else 1.0

    def summary(self) -> str:
        """The mean, the bad case and the bound, in words."""
        if not self.n_promises:
            return "Nothing was certified, so there is no promise to break."
        count, promises = len(self.broken), f"{self.n_promises:,} promises"
        lines = [
            f"On average, a retraining breaks {self.mean:.1%} of the {promises}.",
            f"The worst of {count:,} breaks {self.worst:.1%}. The chance that the next is worse "
            f"still is at most 1 in {count + 1:,}.",
        ]
        if _CHANCE * (count + 1) >= 2:  # or else the worst is that bound
            lines.append(
                f"The chance that the next breaks more than {self.bound():.1%} is at most "
                f"{_CHANCE:.0%}."
            )
        return "\n".join([*lines, "This holds if the next retraining is made as these were."])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw how many retrainings break what share.

        Args:
            ax: matplotlib axes to draw on. None makes a new figure.

        Returns:
            The axes.
        """
        ax, chance = axes_or_new(ax), max(_CHANCE, 1 / (len(self.broken) + 1))
        ax.hist(100 * self.broken, _N_BINS, range=(0, max(100 * self.worst, 1)), color=BLUE)
        ax.axvline(100 * self.mean, color="black", linestyle=":", label=f"mean {self.mean:.1%}")
        bound = self.bound(chance)
        label = f"{bound:.1%}, exceeded with a chance of at most {chance:.0%}"
        ax.axvline(100 * bound, color=RED, label=label)
        ax.set(xlabel="promises broken (%)", ylabel="retrainings")
        ax.locator_params(axis="y", integer=True)
        ax.margins(y=0.3)  # room for the legend
        ax.legend(loc="upper right", framealpha=1, fontsize=8)
        return ax

    def __repr__(self) -> str:
        return self.summary()
