"""Asking DiCE for counterfactuals, around the inputs that it stumbles over."""

from __future__ import annotations

import inspect
from contextlib import nullcontext
from typing import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from dice_ml.diverse_counterfactuals import CounterfactualExamples
from raiutils.exceptions import UserConfigValidationException

from ..._support import suggest
from ..._types import Derived, HostObject, Setting
from ..toolkit import Schema, global_seeds
from . import tables
from .intent import USUAL_THRESHOLD, DesiredClass
from .limits import declared_ranges
from .twin import heed_predict, in_its_terms, levels_of, method_of, twin_of

# The genetic method draws at random until its first generation is valid, which may be never. After
# this many failures in a row, a generation would take some ten thousand calls or more.
_PATIENCE = 1000


class _GaveUp(Exception):
    pass


def check_options(explainer: HostObject, options: Mapping[str, Setting]) -> None:
    """Raise now what DiCE would raise only after the training, and less clearly."""
    method = method_of(explainer)
    if method == "genetic" and not hasattr(explainer.data_interface, "data_df"):
        raise ValueError(
            "DiCE's genetic method needs the rows, but its Data holds only metadata. Use "
            'method="random", or give Data a dataframe.'
        )
    if "constraints" in options:
        raise TypeError("DiCE takes no constraints=. Pass it to RobustDice, or set it there.")
    known = _arguments_of(explainer)
    for name in options:
        if known is not None and name not in [*known, "feature_weights"]:
            raise TypeError(
                f"DiCE's {method} method has no argument {name!r}. {suggest(name, known)}"
            )


def ask_dice(
    explainer: HostObject,
    schema: Schema,
    queries: pd.DataFrame,
    classes: Sequence[DesiredClass],
    total: int,
    options: Mapping[str, Setting],
    seed: int | None = None,
    derived: Derived | None = None,
) -> list[HostObject]:
    """DiCE's example for each query, towards its class; None where it takes or finds nothing."""
    twin = twin_of(explainer, schema, derived or {})
    typed = in_its_terms(queries, twin, schema)
    asked = np.flatnonzero(typed.notna().all(axis=1))  # DiCE takes no missing values
    answers: list[HostObject] = [None] * len(queries)
    if not len(asked):
        return answers
    threshold = options.get("stopping_threshold", USUAL_THRESHOLD)
    if twin.model.model_type == "classifier" and threshold == USUAL_THRESHOLD:
        heed_predict(twin, typed.iloc[asked])
    _one_query_at_a_time(twin, (classes[i] for i in asked.tolist()))
    reseeds = seed is not None or options.get("random_seed") is not None
    try:
        with global_seeds(seed) if reseeds else nullcontext():
            found = twin.generate_counterfactuals(
                typed.iloc[asked], total, **_for(twin, schema, options)
            )
    except UserConfigValidationException as error:
        if "No counterfactuals found" not in str(error):
            raise
        return answers
    for i, example in zip(asked, found.cf_examples_list):
        answers[i] = example
    return answers


def _one_query_at_a_time(twin: HostObject, classes: Iterator[DesiredClass]) -> None:
    """DiCE has one class for a whole call, and one query that fails or never ends stops all."""
    generate, is_valid = twin._generate_counterfactuals, twin.is_cf_valid  # noqa: SLF001
    n_failures = 0

    def patiently(score: np.ndarray) -> bool:
        nonlocal n_failures
        verdict = is_valid(score)
        n_failures = 0 if verdict else n_failures + 1
        if n_failures > _PATIENCE:
            raise _GaveUp
        return verdict

    def for_query(query: pd.DataFrame, total: int, **options: Setting) -> HostObject:
        nonlocal n_failures
        n_failures = 0
        try:
            return generate(query, total, **{**options, "desired_class": next(classes)})
        except (_GaveUp, ValueError) as error:
            # The genetic method also fails when its population shrinks to one.
            if not isinstance(error, _GaveUp) and "empty range" not in str(error):
                raise
            seen = query.assign(**{twin.data_interface.outcome_name: 0})
            return CounterfactualExamples(twin.data_interface, None, seen)

    twin._generate_counterfactuals = for_query  # noqa: SLF001  (DiCE's hook for its methods)
    if method_of(twin) == "genetic":
        twin.is_cf_valid = patiently


def _for(twin: HostObject, schema: Schema, options: Mapping[str, Setting]) -> dict[str, Setting]:
    """The options, in a form that this method does not stumble over."""
    data, method, options = twin.data_interface, method_of(twin), dict(options)
    if method == "random":
        options.pop("feature_weights", None)  # they steer only our move
    if method == "genetic" and isinstance(options.get("feature_weights"), Mapping):
        unnamed = dict.fromkeys(data.continuous_feature_names, 1.0)  # it fails without them
        options["feature_weights"] = {**unnamed, **options["feature_weights"]}
    if method == "genetic" and not data.continuous_feature_names:
        options["proximity_weight"] = 0  # it measures proximity on numbers alone
    given = options.get("permitted_range") or {}
    if method == "gradient":
        options["permitted_range"] = {**data.permitted_range, **given} if given else None
    elif hasattr(data, "data_df"):
        # It would advise a missing value, which it takes for a category.
        real = {
            name: [level for level in levels_of(data, name) if level not in words]
            for name, words in tables.words_for_missing(data, schema).items()
        }
        if real:
            options["permitted_range"] = {**real, **(given or declared_ranges(data))}
    return options


def _arguments_of(explainer: HostObject) -> list[str] | None:
    """None if it takes any."""
    found = inspect.signature(explainer._generate_counterfactuals).parameters  # noqa: SLF001
    takes_any = any(own.kind is own.VAR_KEYWORD for own in found.values())
    return None if takes_any else list(found)
