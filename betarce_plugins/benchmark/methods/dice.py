"""DiCE's explainers and CARLA's methods as benchmark methods."""

from __future__ import annotations

import io
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from typing import Callable, Iterator

import numpy as np
import pandas as pd

from ..._support import require
from ..._types import HostObject, Setting
from ...adapters.carla.views import paired_counterfactuals
from .baselines.baseline_case import BaselineCase
from .carla import CarlaModel
from .case import Case
from .encoded_case import Query
from .method import Method, NotApplicable


def dice_method(
    explainer: str | Callable[..., HostObject] = "random", name: str = "dice", **options: Setting
) -> Method:
    """Any DiCE explainer.

    Args:
        explainer: A `method` of `dice_ml.Dice`, or a function `(data, model) -> explainer`.
        name: Its name in the results.
        **options: Further arguments of `generate_counterfactuals`.

    Returns:
        The method.
    """
    return Method(name, partial(_run_dice, explainer, **options))


def carla_method(name: str, build: Callable[[HostObject], HostObject]) -> Method:
    """Any CARLA method.

    Args:
        name: Its name in the results.
        build: `build(mlmodel)` returns the method, as CARLA's `GrowingSpheres` class does. Linear
            models and MLPs come with the "pytorch" backend, the others with "sklearn".

    Returns:
        The method.
    """
    return Method(name, partial(_run_carla, build))


@contextmanager
def _silenced() -> Iterator[None]:
    """Both hosts print as they go."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        yield


def _run_dice(
    explainer: str | Callable[..., HostObject], case: Case, knob: None, **options: Setting
) -> pd.DataFrame:
    dice_ml = require("dice_ml", "dice")
    from ...adapters.dice import tables
    from ...adapters.dice.asking import ask_dice

    encoded = BaselineCase(case)
    schema, outcome = encoded.schema, "outcome of the benchmark"
    data = dice_ml.Data(
        dataframe=case.X_train.assign(**{outcome: case.y_train}),
        continuous_features=[schema.names[j] for j in encoded.encoding.numbers],
        outcome_name=outcome,
    )
    model = dice_ml.Model(case.model, backend="sklearn")
    built = explainer(data, model) if callable(explainer) else dice_ml.Dice(data, model, explainer)
    varied = [name for name in schema.names if name not in case.constraints.immutable]
    options = {"posthoc_sparsity_param": None, "features_to_vary": varied, **options}

    def solve(query: Query) -> np.ndarray | None:
        factual = case.factuals.iloc[[query.position]]
        (example,) = ask_dice(built, schema, factual, [query.target], 1, options)
        if example is None:
            return None
        rows = tables.repaired(example, factual, data, {})
        return encoded.encoding.vectors(schema.encode(rows).points[0])

    with _silenced():
        return encoded.solve_each(solve)


def _run_carla(build: Callable[[HostObject], HostObject], case: Case, knob: None) -> pd.DataFrame:
    encoded = BaselineCase(case)

    def solve(query: Query) -> np.ndarray | None:
        view, method = methods[query.target]
        factual = pd.DataFrame([query.x], columns=view.feature_input_order)
        factual[view.data.target] = 0
        found = paired_counterfactuals(method, factual, view.feature_input_order)
        vector = found[view.feature_input_order].to_numpy(dtype=float)[0]
        return None if np.isnan(vector).any() else vector

    with _silenced(), _declining(encoded):
        views = {target: CarlaModel(encoded, target) for target in sorted(set(case.targets))}
        methods = {target: (view, build(view)) for target, view in views.items()}
        return encoded.solve_each(solve)


@contextmanager
def _declining(encoded: BaselineCase) -> Iterator[None]:
    """The ways in which CARLA's methods say that they need another kind of model."""
    signs = "supported backends", f"'{type(encoded.estimator).__name__}' object is not callable"
    try:
        yield
    except (TypeError, ValueError) as error:
        if any(sign in str(error) for sign in signs):
            raise NotApplicable(f"it needs another kind of model: {error}") from error
        raise
