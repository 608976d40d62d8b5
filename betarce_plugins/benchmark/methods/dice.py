"""DiCE's explainers as benchmark methods."""

from __future__ import annotations

from functools import partial
from typing import Callable

import numpy as np
import pandas as pd

from ..._support import require
from ..._types import Model, Table
from .baselines.shared import silenced
from .case import Case, Method
from .encoded_case import EncodedCase, Query


def dice_method(
    explainer: str | Callable[..., Model] = "random", name: str = "dice", **options: object
) -> Method:
    """Any DiCE explainer.

    Args:
        explainer: A `method` of `dice_ml.Dice`, or a function `(data, model) -> explainer`.
        name: Its name in the results.
        **options: Further arguments of `generate_counterfactuals`. `total_CFs` is 1 by default.

    Returns:
        The method.
    """
    run: Callable[..., Table] = _run_dice  # DiCE checks the options itself
    return Method(name, partial(run, explainer, **options))


def _run_dice(
    explainer: str | Callable[..., Model],
    case: Case,
    knob: None,
    total_CFs: int = 1,
    **options: object,
) -> pd.DataFrame | list[pd.DataFrame]:
    dice_ml = require("dice_ml", "dice")
    from ...adapters.dice import tables
    from ...adapters.dice.asking import ask_dice

    encoded = EncodedCase(case)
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

    def solve(query: Query) -> list[np.ndarray | None]:
        factual = case.factuals.iloc[[query.position]]
        failures: dict[int, str] = {}
        (example,) = ask_dice(
            built, schema, factual, [query.target], total_CFs, options, failures=failures
        )
        case.note(query.position, failures.get(0, ""))
        found: list[np.ndarray | None] = []
        if example is not None:
            rows = tables.repaired(example, factual, data, {})
            found += list(encoded.encoding.vectors(schema.encode(rows).points))
        return found + [None] * (total_CFs - len(found))

    with silenced():
        queries = encoded.queries()
        found = [solve(query) for query in queries]
    answers = [encoded.answer(queries, [each[i] for each in found]) for i in range(total_CFs)]
    return answers if total_CFs > 1 else answers[0]
