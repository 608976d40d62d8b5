"""What every adapter does alike."""

from __future__ import annotations

import warnings
from typing import Any, Callable

import numpy as np
import pandas as pd

from ..postprocessor import BetaRCE


def check_rce(rce: Any, settings: dict[str, Any]) -> None:
    if rce is not None and not isinstance(rce, BetaRCE):
        raise TypeError(f"rce must be a BetaRCE; got {rce!r}.")
    if rce is not None and settings:
        raise ValueError(
            f"rce= already has its settings. Give {list(settings)} to BetaRCE instead."
        )


def check_same_model(rce: BetaRCE, predict: Callable[[pd.DataFrame], np.ndarray]) -> None:
    """A stale post-processor would judge "opposite" and validity by the wrong model."""
    if not rce._fitted().guide.describes(predict):
        raise ValueError(
            "rce= was fitted for a model that predicts differently from this one. After a "
            "retraining, fit a new BetaRCE."
        )


def is_fitted(rce: BetaRCE) -> bool:
    return rce._fit is not None


def warn_of_losses(report: pd.DataFrame) -> None:
    lost = report.loc[~report["certified"], "status"].value_counts()
    if len(lost):
        reasons = ", ".join(f"{count} {status}" for status, count in lost.items())
        warnings.warn(
            f"{lost.sum()} of {len(report)} rows have no certified counterfactual of their own "
            f"({reasons}). report_ explains each.",
            stacklevel=4,
        )


def without_result(report: pd.DataFrame, rows: Any, status: str, detail: str) -> None:
    """Withdraw these rows' results. Dropping a certified row cannot harm the guarantee."""
    report.loc[rows, "certified"] = False
    report.loc[rows, "status"] = status
    report.loc[rows, "detail"] = detail
    of_the_result = report.columns.intersection(["distance_to_base", "n_changed", "cost_after"])
    report.loc[rows, of_the_result] = np.nan
