"""BetaRCE as a benchmark method."""

from __future__ import annotations

import copy
from functools import partial
from typing import Any, Sequence

import numpy as np
import pandas as pd

from ..certification import default_models
from ..postprocessor import BetaRCE
from ..postprocessor.settings import DEFAULT_SEARCH_MODELS
from .case import Case
from .method import Method

_PAPER_MODELS = 32


def betarce_method(
    name: str = "betarce", deltas: Sequence[float] = (0.7, 0.8, 0.9), **settings: Any
) -> Method:
    """BetaRCE on the suite's base counterfactuals, swept over delta, with these `settings`.

    Under `guarantee="paper"`, `n_models` defaults to the paper's 32.
    """
    return Method(name, partial(_run_betarce, **settings), deltas, "delta")


def _run_betarce(case: Case, delta: float, **settings: Any) -> pd.DataFrame:
    guarantee = settings.pop("guarantee", "holdout")
    usual = default_models(delta, settings.get("confidence", 0.9), guarantee)
    n_search = 0
    if guarantee == "paper":
        usual = max(usual, _PAPER_MODELS)
    else:
        n_search = settings.pop("n_search_models", DEFAULT_SEARCH_MODELS)
    n_models = settings.pop("n_models", usual)

    def fit() -> BetaRCE:
        return BetaRCE(
            case._cell.model,
            models=case.retrained(n_models + n_search),
            n_models=n_models,
            guarantee=guarantee,
            delta=0.01,
            random_state=case._cell.plan.seed_for("betarce"),
        ).fit(case.X_train, case.y_train)

    # The remaining settings need no new models, so methods that differ in them share a fit.
    rce = copy.copy(case.prepare(("betarce", guarantee, n_models, n_search), fit))
    for name, value in {**settings, "delta": delta}.items():
        if not hasattr(rce, name):
            raise TypeError(f"BetaRCE has no setting {name!r}.")
        setattr(rce, name, value)
    result = rce.robustify(case.bases, case.factuals, case.targets, case.constraints)
    case._meter.calls += int(result.report["n_predictions"].sum())
    return result.counterfactuals.reindex(np.arange(len(case.factuals)))
