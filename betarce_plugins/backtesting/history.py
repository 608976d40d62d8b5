"""What a backtest found, and the ways to read it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Mapping, Sequence

import pandas as pd

from .._drawing import BLUE, RED, axes_or_new
from .._pages import render
from .._types import Label
from . import pooling
from .statuses import CheckStatus

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BREAKS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """How advice fared on the models that were really trained later. Only `backtest` builds one.

    Attributes:
        table: A row for each origin and each horizon that the data reaches.
        advice: The certified advice, indexed by its origin and by the person's label in `X`.
        warnings: The refusals that `accept=` overrode, by origin.
        delta: The share of models that the advice was certified for.
        drift: Whether the models changed more over time than those of the same rows shuffled.
            None if that was not tested, as when the advice held.
        notes: The summary's sentences on why advice failed, and on how the origins trained.
    """

    table: pd.DataFrame
    advice: pd.DataFrame
    warnings: Mapping[Label, Sequence[str]]
    delta: float
    drift: bool | None
    notes: Sequence[str]

    @property
    def pooled(self) -> pd.DataFrame:
        """For each horizon, the `survival` of all advice, and its 90% interval `low` to `high`.

        The other columns are `n_origins`, `n_advice` and `base_survival`.
        """
        return pooling.pooled(self.table)

    def summary(self) -> str:
        """Survival by horizon, the cost, the retrainings that broke the most advice, and why."""
        table = self.table
        origins = table[table["horizon"] == 1]
        advised = origins[origins["n_people"] > 0]
        n_certified = (advised["certified"] * advised["n_people"]).sum()
        lines = [
            f"{n_certified:.0f} of {advised['n_people'].sum()} people at {len(advised)} origins "
            f"got advice certified at delta={self.delta:g}"
        ]
        if n_certified:
            base_cost = pooling.mean(advised, "base_cost", "n_bases")
            cost = pooling.mean(advised, "cost", "n_advice")
            lines.append(f"mean cost: {base_cost:.3g} merely valid, {cost:.3g} certified")
            lines += self._survival_lines()
        lines += self.notes
        unchecked = table.loc[table["status"] != CheckStatus.OK.value, "status"].value_counts()
        if len(unchecked):
            counts = ", ".join(f"{n} {status}" for status, n in unchecked.items())
            lines.append(f"not checked: {counts}; see the column detail of .table")
        if self.warnings:
            lines.append(
                f"accept= overrode a refusal at {len(self.warnings)} origins; see .warnings"
            )
        return "\n".join(lines)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw survival by origin, with a line for each horizon. It needs the `plot` extra.

        Args:
            ax: matplotlib axes to draw on. None makes a new figure.

        Returns:
            The axes.
        """
        ax, table, pooled = axes_or_new(ax), self.table, self.pooled
        first, last = table[table["horizon"] == 1], table["horizon"].max()
        origins, certified = first["origin"].to_numpy(), first["certified"].fillna(0)
        ax.fill_between(origins, certified, step="mid", color="0.92", label="people certified")
        for horizon, rows in table.groupby("horizon"):
            line = rows["origin"].to_numpy(), rows["survival"]
            label, alpha = f"certified, {horizon} later", 1 - 0.75 * (horizon - 1) / last
            ax.plot(*line, "o-", color=BLUE, markersize=3, alpha=alpha, label=label)
        ax.plot(origins, first["base_survival"], "k.:", markersize=3, label="merely valid, 1 later")
        if 1 in pooled.index:
            label = f"all certified advice, 1 later: {pooling.LEVEL:.0%} interval"
            ax.axhspan(*pooled.loc[1, ["low", "high"]], color=BLUE, alpha=0.1, lw=0, label=label)
        ax.axhline(self.delta, color=RED, linewidth=1, label=f"δ = {self.delta:g}")
        ax.set(xlabel="origin at which the advice was given", ylabel="share that still holds")
        ax.set_ylim(-0.02, 1.02)
        ax.tick_params("x", labelrotation=0 if table["origin"].dtype.kind == "i" else 30)
        ax.legend(fontsize=8, loc="lower left")
        return ax

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return render("result.html", summary=self.summary(), advice=[])

    def _survival_lines(self) -> list[str]:
        checked = self.table.dropna(subset=["survival"])
        lines = []
        for row in self.pooled.itertuples():
            line = (
                f"after {_retrainings(row.Index)}: {row.survival:.0%} of certified advice held "
                f"({pooling.LEVEL:.0%} interval: {row.low:.0%} to {row.high:.0%})"
            )
            if pd.notna(row.base_survival):
                line += f", and {row.base_survival:.0%} of merely valid advice"
            lines.append(line)
        broken = checked[checked["survival"] < self.delta]
        lines.append(f"survival fell below delta in {len(broken)} of {len(checked)} checks")
        worst = broken.sort_values("survival", kind="mergesort").drop_duplicates("origin")
        return lines + [
            f"  advice of {_named(row.origin)}: {row.survival:.0%} held at "
            f"{_named(row.checked_at)}, after {_retrainings(row.horizon)}"
            for row in worst[:_BREAKS_SHOWN].itertuples()
        ]


def _retrainings(count: int) -> str:
    return f"{count} retraining{'s' * (count != 1)}"


def _named(origin: Label) -> str:
    is_time = isinstance(origin, pd.Timestamp)
    return str(origin).replace(" 00:00:00", "") if is_time else f"row {origin}"
