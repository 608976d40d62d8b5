"""Asking DiCE for counterfactuals, around the inputs that it stumbles over."""

from __future__ import annotations

import inspect
import numbers
from contextlib import nullcontext
from typing import Callable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from dice_ml.diverse_counterfactuals import CounterfactualExamples
from raiutils.exceptions import UserConfigValidationException

from ..._support import as_float, check_count, is_number, suggest
from ..._types import Derived, HostObject, Setting
from ..toolkit import Schema, global_seeds
from . import tables
from .intent import USUAL_THRESHOLD, DesiredClass
from .limits import declared_ranges
from .twin import heed_predict, in_its_terms, levels_of, method_of, twin_of

# The genetic method draws at random until its first generation is valid, which may be never. After
# this many failures in a row, a generation would take some ten thousand calls or more.
_PATIENCE = 1000
_MOST_COUNTERFACTUALS = 10_000  # for one query, whose rows are all searched and tested at once
# DiCE's own counts of draws and of steps. Its defaults are at most 10,000.
_COUNTS = (
    "limit_steps_ls",
    "loss_converge_maxiter",
    "max_iter",
    "maxiterations",
    "min_iter",
    "project_iter",
    "sample_size",
)
_LARGEST_COUNT = 10_000_000


class _GaveUp(Exception):
    pass


def check_total(total: object) -> int:
    return check_count("total_CFs", total, maximum=_MOST_COUNTERFACTUALS)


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
        if name in _COUNTS:
            check_count(name, options[name], minimum=0, maximum=_LARGEST_COUNT)


def ask_dice(
    explainer: HostObject,
    schema: Schema,
    queries: pd.DataFrame,
    classes: Sequence[DesiredClass],
    total: int,
    options: Mapping[str, Setting],
    seed: int | None = None,
    derived: Derived | None = None,
    on_failure: Callable[[int, str], None] | None = None,
) -> list[HostObject]:
    """DiCE's example for each query, towards its class; None where it takes or finds nothing.

    `on_failure` is told the position of each query that DiCE broke down on, and how.
    """
    twin, total = twin_of(explainer, schema, derived or {}), check_total(total)
    typed = in_its_terms(queries[twin.data_interface.feature_names], twin, schema)
    asked = np.flatnonzero(typed.notna().all(axis=1))  # DiCE takes no missing values
    answers: list[HostObject] = [None] * len(queries)
    if not len(asked):
        return answers
    is_usual = options.get("stopping_threshold", USUAL_THRESHOLD) == USUAL_THRESHOLD
    n_classes = np.size(getattr(twin.model.model, "classes_", ()))
    if twin.model.model_type == "classifier" and (is_usual or n_classes > 2):
        heed_predict(twin, typed.iloc[asked])
    errors = _one_query_at_a_time(twin, ((i, classes[i]) for i in asked.tolist()), seed)
    reseeds = seed is not None or options.get("random_seed") is not None
    try:
        with global_seeds() if reseeds else nullcontext():
            found = twin.generate_counterfactuals(
                typed.iloc[asked], total, **_for(twin, schema, options)
            )
    except UserConfigValidationException as error:
        if "No counterfactuals found" not in str(error):
            raise
    else:
        for i, example in zip(asked, found.cf_examples_list):
            answers[i] = example
    # What stops every query in a way that we do not know is a fault of the call, not of a query.
    if len(errors) == len(asked) and not any(map(_is_known, errors.values())):
        raise errors[asked[0]]
    if on_failure is not None:
        for position, cause in errors.items():
            on_failure(position, _in_words(cause, method_of(twin)))
    return answers


def _is_known(error: Exception) -> bool:
    """The genetic method fails on an "empty range" when its population shrinks to one."""
    return isinstance(error, _GaveUp) or "empty range" in str(error)


def _in_words(error: Exception, method: str) -> str:
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, _GaveUp):
        cause = f"it drew no valid row in {_PATIENCE:,} tries"
    return (
        f"DiCE's {method} method failed on this query ({cause}). Advice may still exist: try "
        "another method, or give rce.robustify the query as its own counterfactual"
    )


def _one_query_at_a_time(
    twin: HostObject, queries: Iterator[tuple[int, DesiredClass]], seed: int | None
) -> dict[int, Exception]:
    """DiCE has one class and one stream of draws for a call, and one query that fails stops all.

    `queries` are positions with their classes. The result fills with the errors as DiCE runs.
    """
    errors: dict[int, Exception] = {}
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
        position, desired = next(queries)
        if hasattr(twin, "cf_init_weights"):  # else it would start from, and edit, its last answers
            twin.cfs, twin.cf_init_weights = [], []
        try:
            with nullcontext() if seed is None else global_seeds(seed):
                return generate(query, total, **{**options, "desired_class": desired})
        except UserConfigValidationException:
            raise
        except Exception as error:  # noqa: BLE001  (the report or the caller gets it)
            errors[position] = error
            seen = query.assign(**{twin.data_interface.outcome_name: 0})
            return CounterfactualExamples(twin.data_interface, None, seen)

    twin._generate_counterfactuals = for_query  # noqa: SLF001  (DiCE's hook for its methods)
    if method_of(twin) == "genetic":
        twin.is_cf_valid = patiently
    return errors


def _for(twin: HostObject, schema: Schema, options: Mapping[str, Setting]) -> dict[str, Setting]:
    """The options, in a form that this method does not stumble over."""
    data, method = twin.data_interface, method_of(twin)
    options = {name: _in_plain_numbers(own, data) for name, own in options.items()}
    options.update({name: int(options[name]) for name in _COUNTS if name in options})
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


def _in_plain_numbers(option: Setting, data: HostObject) -> Setting:
    """DiCE computes with Python's own numbers alone."""
    if isinstance(option, Mapping):
        return {
            name: own
            if name in data.categorical_feature_names and not is_number(own)  # its levels
            else _in_plain_numbers(own, data)
            for name, own in option.items()
        }
    if isinstance(option, (list, tuple)) and all(map(is_number, option)):
        return [_in_plain_numbers(own, data) for own in option]
    if isinstance(option, bool) or not is_number(option):
        return option
    return int(option) if isinstance(option, numbers.Integral) else as_float(option)


def _arguments_of(explainer: HostObject) -> list[str] | None:
    """None if it takes any."""
    found = inspect.signature(explainer._generate_counterfactuals).parameters  # noqa: SLF001
    takes_any = any(own.kind is own.VAR_KEYWORD for own in found.values())
    return None if takes_any else list(found)
