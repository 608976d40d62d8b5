"""BetaRCE as a benchmark method."""

from __future__ import annotations

import copy
from functools import partial
from typing import Sequence

import numpy as np
import pandas as pd

from .._types import Setting
from ..certification import GUARANTEES
from ..postprocessor import BetaRCE
from .case import Case
from .method import Method

_PAPER_MODELS = 32


def betarce_method(
    name: str = "betarce", deltas: Sequence[float] = (0.7, 0.8, 0.9), **settings: Setting
) -> Method:
    """BetaRCE on the suite's base counterfactuals, swept over delta, with these `settings`.

    Under `guarantee="paper"`, `n_models` defaults to the paper's 32.
    """
    return Method(name, partial(_run_betarce, **settings), deltas, "delta")


def _run_betarce(case: Case, delta: float, **settings: Setting) -> pd.DataFrame:
    guarantee = GUARANTEES[settings.pop("guarantee", "holdout")]
    usual = guarantee.default_voters(delta, settings.get("confidence", 0.9))
    n_search = 0
    if guarantee.default_search_models:
        n_search = settings.pop("n_search_models", guarantee.default_search_models)
    else:
        usual = max(usual, _PAPER_MODELS)
    n_models = settings.pop("n_models", usual)

    def fit() -> BetaRCE:
        return BetaRCE(
            case.pipeline,
            models=case.retrained(n_models + n_search),
            n_models=n_models,
            guarantee=guarantee.name,
            delta=0.01,
            random_state=case.seed_for("betarce"),
        ).fit(case.X_train, case.y_train, one_hot={})

    # The remaining settings need no new models, so methods that differ in them share a fit.
    rce = copy.copy(case.prepare(("betarce", guarantee.name, n_models, n_search), fit))
    for name, value in {**settings, "delta": delta}.items():
        if not hasattr(rce, name):
            raise TypeError(f"BetaRCE has no setting {name!r}.")
        setattr(rce, name, value)
    result = rce.robustify(case.bases, case.factuals, case.targets, case.constraints)
    case.meter.calls += int(result.report["n_predictions"].sum())
    return result.counterfactuals.reindex(np.arange(len(case.factuals)))
