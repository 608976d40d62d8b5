"""BetaRCE as a benchmark method."""

from __future__ import annotations

import inspect
from dataclasses import replace
from functools import partial
from typing import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from ... import BetaRCE, Result, Seed
from ..._support import suggest
from ..._types import Model, Name, Table
from ...certification import GUARANTEES
from ...diagnostics.refusals import OF_FIT
from .case import Case, Method

_PAPER_MODELS = 32
_SET_BY_THE_SUITE = {"model", "changes", "delta", "trainer", "models", "transform", "output"}
_SET_BY_THE_SUITE |= {"constraints", "random_state", "target"}
_ARGUMENTS = inspect.signature(BetaRCE).parameters
_SETTINGS = sorted({*_ARGUMENTS, "realistic", "n_options"} - _SET_BY_THE_SUITE)
# What a user gets who sets nothing, where the harness would otherwise choose.
LIBRARY_DEFAULTS = {name: _ARGUMENTS[name].default for name in ("tolerance", "distance")}
LIBRARY_DEFAULTS["realistic"] = True


def betarce_method(
    name: str = "betarce", deltas: Sequence[float] = (0.7, 0.8, 0.9), **settings: object
) -> Method:
    """BetaRCE on the suite's base counterfactuals, swept over delta, with these `settings`.

    It minimises the suite's norm, unless `settings` name a `distance`. Under `guarantee="paper"`,
    `n_models` defaults to the paper's 32. The `tolerance` is 0, unless they name one.

    Args:
        name: Its name in the results.
        deltas: Its knobs.
        **settings: Arguments of `BetaRCE`. The suite supplies the models. `realistic=True` turns
            on the learnt rules, the special codes and realism, which its rivals do not have.
            `n_options` calls `advise`, which starts from the factual and gives several answers.

    Returns:
        The method.

    Raises:
        TypeError: For a setting that `BetaRCE` lacks, or that the suite decides.
    """
    for setting in settings:
        if setting not in _SETTINGS:
            raise TypeError(f"betarce_method cannot set {setting!r}. {suggest(setting, _SETTINGS)}")
    run: Callable[..., Table] = _run_betarce  # BetaRCE checks the values itself
    return Method(name, partial(run, **settings), deltas, "delta")


def _run_betarce(
    case: Case,
    delta: float,
    guarantee: str = "holdout",
    confidence: float = 0.9,
    n_models: int | None = None,
    n_search_models: int | None = None,
    weights: Mapping[Name, float] | None = None,
    realistic: bool = False,
    n_options: int | None = None,
    **settings: object,
) -> pd.DataFrame | list[pd.DataFrame]:
    test = GUARANTEES[guarantee]
    if n_models is None:
        n_models = test.default_voters(delta, confidence)
        n_models = n_models if test.has_search_models else max(n_models, _PAPER_MODELS)
    if n_search_models is None and test.has_search_models:
        n_search_models = test.default_search_models
    n_drawn = n_models + (n_search_models or 0)

    def fit() -> BetaRCE:
        # A trainer hands them out, as models= refuses copies, which a small space does produce.
        drawn = iter(case.uncounted_retrained(n_drawn))

        def hand_out(X: Table, y: np.ndarray, seed: int) -> Model:
            if len(y) != len(case.y_train):  # the mismatch check may ask, and copes with an error
                raise ValueError("The cell has no models for other rows.")
            return next(drawn)

        # Every refusal is accepted, because the judges measure what the certificate is worth.
        return BetaRCE(
            case.pipeline,
            trainer=hand_out,
            changes=[Seed()],
            tolerance=0,  # like its rivals, it is judged on the exact advice
            n_models=n_models,
            n_search_models=n_search_models,
            guarantee=guarantee,
            delta=0.01,
            random_state=case.seed_for("betarce"),
        ).fit(
            case.X_train,
            case.y_train,
            one_hot={},
            accept=OF_FIT,
            special=None if realistic else {},
            rules=realistic,
        )

    # The remaining settings need no new models, so methods that differ in them share a fit.
    fitted = case.shared(("betarce", guarantee, n_models, n_search_models, realistic), fit)
    if "distance" not in settings:
        settings["distance"] = f"l{case.norm}"
        weights = {**case.encoding.category_weights(case.norm), **(weights or {})}
    rce = fitted.with_params(**settings, delta=delta, confidence=confidence, weights=weights)
    constraints = replace(case.constraints, realistic=realistic)
    if n_options is None:
        return _tables(case, rce.robustify(case.bases, case.factuals, case.targets, constraints))[0]
    return _tables(case, rce.advise(case.factuals, case.targets, constraints, n_options=n_options))


def _tables(case: Case, result: Result) -> list[pd.DataFrame]:
    """Everybody's first certified row, then their second, and so on."""
    report, everybody = result.report, np.arange(len(case.factuals))
    case.meter.calls += int(report["n_predictions"].sum())
    advised = report.index[report["certified"]]
    for row, line in report.drop(advised).iterrows():
        case.note(row, ": ".join(filter(None, line[["status", "detail"]])))
    rows = pd.DataFrame(result.counterfactuals)
    places = rows.groupby(level=0).cumcount().to_numpy()
    return [rows[places == place].reindex(everybody) for place in range(places.max(initial=0) + 1)]
