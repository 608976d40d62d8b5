"""BetaRCE as a benchmark method."""

from __future__ import annotations

import copy
import inspect
from functools import partial
from typing import Sequence

import numpy as np
import pandas as pd

from ..._support import suggest
from ..._types import Model, Setting, Table
from ...certification import GUARANTEES
from ...diagnostics.refusals import OF_FIT
from ...models.changes import Seed
from ...postprocessor.estimator import BetaRCE
from .case import Case
from .method import Method

_PAPER_MODELS = 32
_SET_BY_THE_SUITE = {"model", "changes", "delta", "trainer", "models", "transform", "output"}
_SET_BY_THE_SUITE |= {"constraints", "random_state", "target"}
_SETTINGS = [
    name for name in inspect.signature(BetaRCE).parameters if name not in _SET_BY_THE_SUITE
]


def betarce_method(
    name: str = "betarce", deltas: Sequence[float] = (0.7, 0.8, 0.9), **settings: Setting
) -> Method:
    """BetaRCE on the suite's base counterfactuals, swept over delta, with these `settings`.

    It minimises the suite's norm, unless `settings` name a `distance`. Under `guarantee="paper"`,
    `n_models` defaults to the paper's 32. The `tolerance` is 0, unless they name one.

    Args:
        name: Its name in the results.
        deltas: Its knobs.
        **settings: Arguments of `BetaRCE`. The suite supplies the models.

    Returns:
        The method.

    Raises:
        TypeError: For a setting that `BetaRCE` lacks, or that the suite decides.
    """
    for setting in settings:
        if setting not in _SETTINGS:
            raise TypeError(f"betarce_method cannot set {setting!r}. {suggest(setting, _SETTINGS)}")
    return Method(name, partial(_run_betarce, **settings), deltas, "delta")


def _run_betarce(case: Case, delta: float, **settings: Setting) -> pd.DataFrame:
    guarantee = GUARANTEES[settings.pop("guarantee", "holdout")]
    usual = guarantee.default_voters(delta, settings.get("confidence", 0.9))
    n_search = 0
    if guarantee.has_search_models:
        n_search = settings.pop("n_search_models", guarantee.default_search_models)
    else:
        usual = max(usual, _PAPER_MODELS)
    n_models = settings.pop("n_models", usual)

    def fit() -> BetaRCE:
        # Not as models=, which refuses copies: in a small space, independent draws do repeat.
        drawn = iter(case.uncounted_retrained(n_models + n_search))

        def hand_out(X: Table, y: np.ndarray, seed: int) -> Model:
            if len(y) != len(case.y_train):  # as the mismatch check asks, which can do without
                raise ValueError("The cell has no models for other rows.")
            return next(drawn)

        # The suite's space is what it is, and the judges show what a certificate is worth in it.
        return BetaRCE(
            case.pipeline,
            trainer=hand_out,
            changes=[Seed()],
            tolerance=0,  # as the rivals, we are judged on the very advice
            n_models=n_models,
            n_search_models=n_search or None,
            guarantee=guarantee.name,
            delta=0.01,
            random_state=case.seed_for("betarce"),
        ).fit(case.X_train, case.y_train, one_hot={}, accept=OF_FIT)

    # The remaining settings need no new models, so methods that differ in them share a fit.
    rce = copy.copy(case.shared(("betarce", guarantee.name, n_models, n_search), fit))
    if "distance" not in settings:
        weights = {**case.encoding.category_weights(case.norm), **(settings.get("weights") or {})}
        settings.update(distance=f"l{case.norm}", weights=weights)
    for name, value in {**settings, "delta": delta}.items():
        setattr(rce, name, value)
    result = rce.robustify(case.bases, case.factuals, case.targets, case.constraints)
    case.meter.calls += int(result.report["n_predictions"].sum())
    return result.counterfactuals.reindex(np.arange(len(case.factuals)))
