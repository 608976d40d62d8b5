"""Asking DiCE for counterfactuals, while avoiding the inputs on which it fails."""

from __future__ import annotations

import inspect
from contextlib import nullcontext
from numbers import Integral
from typing import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from dice_ml import Data
from dice_ml.diverse_counterfactuals import CounterfactualExamples
from dice_ml.explainer_interfaces.explainer_base import ExplainerBase
from raiutils.exceptions import UserConfigValidationException

from ..._support import as_float, check_count, is_number, suggest
from ..._types import Derived
from ..toolkit import Schema, global_seeds
from .flat import FlatExplanations, Queries
from .limits import declared_ranges, to_vary
from .request import USUAL_THRESHOLD, DesiredClass
from .tables import holds_rows, levels_of, words_for_missing
from .working_copy import Cutoff, as_dice_takes_them, follow_predict, method_of, working_copy

# The genetic method draws at random until its first generation is valid, which may be never. After
# this many failures in a row, a generation would take some ten thousand calls or more.
_PATIENCE = 1000
_MOST_COUNTERFACTUALS = 10_000  # for one query, whose rows are all searched and tested at once
# DiCE's arguments that count draws or steps. Their defaults are at most 10,000.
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


class GaveUp(Exception):
    """Stops a search of the genetic method that may never end."""


def check_total(total: object) -> int:
    return check_count("total_CFs", total, maximum=_MOST_COUNTERFACTUALS)


def check_options(explainer: ExplainerBase, options: Mapping[str, object]) -> None:
    """Raise now what DiCE would raise only after the training, and less clearly."""
    method = method_of(explainer)
    if method == "genetic" and not holds_rows(explainer.data_interface):
        raise ValueError(
            "DiCE's genetic method needs training rows, but its Data holds only metadata. Use "
            'method="random", or give Data a dataframe.'
        )
    if "constraints" in options:
        raise TypeError("DiCE's methods take no constraints=. Pass it to RobustDice(...) instead.")
    known = inspect.signature(explainer._generate_counterfactuals).parameters  # noqa: SLF001
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values())
    for name, value in options.items():
        if not takes_any and name not in [*known, "feature_weights"]:
            raise TypeError(
                f"DiCE's {method} method has no argument {name!r}. {suggest(name, known)}"
            )
        if name in _COUNTS:
            check_count(name, value, minimum=0, maximum=_LARGEST_COUNT)


def find_bases(
    explainer: ExplainerBase,
    queries: Queries,
    total: int,
    options: Mapping[str, object],
    as_options: bool,
) -> FlatExplanations:
    """DiCE's answers. Queries are asked together only if they may change the same features."""
    rows, screened, constraints, request, rce, _ = queries
    varied = [to_vary(explainer, rce.schema_, request, limits) for limits in constraints]
    groups: dict[str, list[int]] = {}
    # DiCE would raise for the whole call on a query that the model cannot read.
    for i in np.flatnonzero(screened["status"] == "").tolist():
        groups.setdefault(repr((varied[i], list(constraints[i].derived))), []).append(i)
    # Left to itself, DiCE would take the opposite of the likeliest class, and not of the predicted.
    classes, seed = rce.classes_, None if rce.random_state is None else rce.seed_ % 2**32
    desired = [
        classes.index(request.target(None, current, classes)) if classes else "opposite"
        for current in screened["prediction"]
    ]
    examples: dict[int, CounterfactualExamples | None] = {}
    failures: dict[int, str] = {}
    for group in groups.values():
        causes: dict[int, str] = {}
        found = ask_dice(
            explainer,
            rce.schema_,
            rows.iloc[group],
            [desired[i] for i in group],
            total,
            {**options, "features_to_vary": varied[group[0]]},
            constraints[group[0]].derived,  # it only steers DiCE, so one query's will do
            rce.cutoff_,
            seed,
            causes,
        )
        examples.update(zip(group, found))
        failures.update({group[place]: cause for place, cause in causes.items()})
    in_order = list(map(examples.get, range(len(rows))))
    return FlatExplanations(queries, in_order, failures, total if as_options else 0)


def ask_dice(
    explainer: ExplainerBase,
    schema: Schema,
    queries: pd.DataFrame,
    classes: Sequence[DesiredClass],
    total: int,
    options: Mapping[str, object],
    derived: Derived | None = None,
    cutoff: Cutoff = None,
    seed: int | None = None,
    failures: dict[int, str] | None = None,
) -> list[CounterfactualExamples | None]:
    """DiCE's example for each query, towards its class; None where it takes or finds nothing.

    If DiCE raises on a query, the cause is written into `failures`, under that query's position.
    """
    dice, total = working_copy(explainer, schema, derived or {}), check_total(total)
    typed = as_dice_takes_them(queries[dice.data_interface.feature_names], dice, schema)
    asked = np.flatnonzero(typed.notna().all(axis=1)).tolist()  # DiCE takes no missing values
    if not asked:
        return [None] * len(queries)
    is_usual = options.get("stopping_threshold", USUAL_THRESHOLD) == USUAL_THRESHOLD
    n_classes = np.size(getattr(dice.model.model, "classes_", ()))
    if dice.model.model_type == "classifier" and (is_usual or n_classes > 2):
        follow_predict(dice, typed.iloc[asked], cutoff)
    errors = _treat_queries_separately(dice, ((i, classes[i]) for i in asked), seed)
    reseeds = seed is not None or options.get("random_seed") is not None
    try:
        with global_seeds() if reseeds else nullcontext():
            options = _adapted_to_method(options, dice, schema)
            found = dice.generate_counterfactuals(typed.iloc[asked], total, **options)
        examples = dict(zip(asked, found.cf_examples_list))
    except UserConfigValidationException as error:
        if "No counterfactuals found" not in str(error):
            raise
        examples = {}
    # The genetic method fails on an "empty range" when its population shrinks to one. Any other
    # error that stops every query is a fault of the call, and not of a query.
    expected = (isinstance(e, GaveUp) or "empty range" in str(e) for e in errors.values())
    if len(errors) == len(asked) and not any(expected):
        raise errors[asked[0]]
    if failures is not None:
        for position, cause in errors.items():
            failures[position] = (
                f"DiCE's {method_of(dice)} method failed on this query ({type(cause).__name__}: "
                f"{cause}). Advice may still exist: try another method, or search from the query "
                'itself with RobustDice(..., cost_from="factual")'
            )
    return list(map(examples.get, range(len(queries))))


def _treat_queries_separately(
    dice: ExplainerBase, queries: Iterator[tuple[int, DesiredClass]], seed: int | None
) -> dict[int, Exception]:
    """Give each query its class and a fresh seed, and let the others go on if one of them fails.

    `queries` are positions with their classes. The result fills with the errors as DiCE runs.
    """
    errors: dict[int, Exception] = {}
    generate, is_valid = dice._generate_counterfactuals, dice.is_cf_valid  # noqa: SLF001
    n_failures = 0

    def is_valid_or_give_up(score: np.ndarray) -> bool:
        nonlocal n_failures
        verdict = is_valid(score)
        n_failures = 0 if verdict else n_failures + 1
        if n_failures > _PATIENCE:
            raise GaveUp(f"it drew no valid row in {_PATIENCE:,} tries")
        return verdict

    def for_query(query: pd.DataFrame, total: int, **options: object) -> CounterfactualExamples:
        nonlocal n_failures
        n_failures = 0
        position, desired = next(queries)
        if hasattr(dice, "cf_init_weights"):  # else it would start from, and edit, its last answers
            dice.cfs, dice.cf_init_weights = [], []
        try:
            with nullcontext() if seed is None else global_seeds(seed):
                return generate(query, total, **{**options, "desired_class": desired})
        except UserConfigValidationException:
            raise
        except Exception as error:  # noqa: BLE001  (the report or the caller gets it)
            errors[position] = error
            seen = query.assign(**{dice.data_interface.outcome_name: 0})
            return CounterfactualExamples(dice.data_interface, None, seen)

    dice._generate_counterfactuals = for_query  # noqa: SLF001  (DiCE's hook for its methods)
    if method_of(dice) == "genetic":
        dice.is_cf_valid = is_valid_or_give_up
    return errors


def _adapted_to_method(
    given: Mapping[str, object], dice: ExplainerBase, schema: Schema
) -> dict[str, object]:
    """The options, in a form on which this method of DiCE's does not fail."""
    data, method = dice.data_interface, method_of(dice)
    options = {name: _in_plain_numbers(value, data) for name, value in given.items()}
    options.update({name: int(as_float(given[name])) for name in _COUNTS if name in given})
    weights, permitted = options.get("feature_weights"), options.get("permitted_range")
    ranges = permitted if isinstance(permitted, Mapping) else {}
    if method == "random":
        options.pop("feature_weights", None)  # it takes none, so they steer only our search
    if method == "genetic" and isinstance(weights, Mapping):  # it needs one for every number
        unnamed = dict.fromkeys(data.continuous_feature_names, 1.0)
        options["feature_weights"] = {**unnamed, **weights}
    if method == "genetic" and not data.continuous_feature_names:
        options["proximity_weight"] = 0  # it measures proximity on numbers alone
    if method == "gradient":
        options["permitted_range"] = {**data.permitted_range, **ranges} if ranges else None
        return options
    # DiCE takes a missing value for a category, and would advise it.
    real_levels = {
        name: [level for level in levels_of(data, name) if level not in words]
        for name, words in words_for_missing(data, schema).items()
    }
    if real_levels:
        options["permitted_range"] = {**real_levels, **(ranges or declared_ranges(data))}
    return options


def _in_plain_numbers(option: object, data: Data) -> object:
    """DiCE computes only with int and float, and fails on a Decimal or a Fraction."""
    if isinstance(option, Mapping):
        return {
            name: value
            if name in data.categorical_feature_names and not is_number(value)  # its levels
            else _in_plain_numbers(value, data)
            for name, value in option.items()
        }
    if isinstance(option, (list, tuple)) and all(map(is_number, option)):
        return [_in_plain_numbers(number, data) for number in option]
    if isinstance(option, bool) or not is_number(option):
        return option
    return int(option) if isinstance(option, Integral) else as_float(option)
