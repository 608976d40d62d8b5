"""The page's plots, each with its caption."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Callable, Iterator, cast

import numpy as np

from .._drawing import BLUE, RED, draw_bound
from .._support import require
from ..certification import BetaTest
from .records import Evidence, Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def figures(evidence: Evidence) -> Iterator[tuple[bytes, str]]:
    """PNG images. Only our own words are drawn, so nothing of the user's is read as a formula."""
    claim = evidence["claim"]
    test = BetaTest(claim["delta"], claim["confidence"], claim["n_models"], claim["bound"])
    voted = [row for row in evidence["rows"] if row["agreeing"] is not None]
    certified = [row for row in voted if row["certified"]]
    # A search from the person's own row has no proposed advice to compare with.
    costed = [row for row in certified if row.get("cost_before")]
    for draw, rows in ((_votes, voted), (_weakest, certified), (_costs, costed)):
        if rows:
            ax = _axes()
            caption = draw(ax, rows, test)
            yield _png(ax), caption


def figure(draw: Callable[[Axes], object]) -> bytes:
    ax = _axes()
    draw(ax)
    return _png(ax)


def _axes() -> Axes:
    figure_type = require("matplotlib.figure", "plot").Figure
    return figure_type(figsize=(4.6, 3.2), constrained_layout=True).subplots()


def _png(ax: Axes) -> bytes:
    png = io.BytesIO()
    cast("Figure", ax.figure).savefig(png, dpi=130, format="png", metadata={"Software": None})
    return png.getvalue()


def _votes(ax: Axes, rows: list[Row], test: BetaTest) -> str:
    votes, counts = np.unique([row["agreeing"] for row in rows], return_counts=True)
    ax.bar(votes, counts, color=np.where(votes >= test.votes_needed, BLUE, "grey").tolist())
    ax.axvline(test.votes_needed - 0.5, color=RED, label=f"{test.votes_needed} needed")
    ax.set(xlabel=f"models that agree, of {test.n_models}", ylabel="rows")
    ax.set_xlim(min(votes.min(), test.votes_needed - 3) - 1, test.n_models + 1)
    ax.locator_params(integer=True)
    ax.legend(loc="upper left", fontsize=8)
    return "The votes for each row's advice. Rows to the left of the line are not certified."


def _weakest(ax: Axes, rows: list[Row], test: BetaTest) -> str:
    agreeing = min(row["agreeing"] for row in rows)
    draw_bound(ax, test.beta_shape(agreeing), test.delta, test.confidence)
    return (
        f"What {agreeing} votes, the fewest of any certified row, say of the share of retrained "
        "models that accept it. The lower bound must reach δ."
    )


def _costs(ax: Axes, rows: list[Row], test: BetaTest) -> str:
    before, after = [row["cost_before"] for row in rows], [row["cost_after"] for row in rows]
    largest = 1.05 * max(*before, *after) or 1
    ax.plot([0, largest], [0, largest], color="grey", linestyle=":")
    ax.scatter(before, after, color=BLUE, alpha=0.6, s=18)
    ax.set(xlabel="effort for the proposed advice", ylabel="effort for the certified advice")
    return (
        "What robustness costs: a point's height above the line is the extra effort. The mean "
        f"goes from {np.mean(before):.3g} to {np.mean(after):.3g}."
    )
