"""Finding what was learnt from today's rows, and would reach a past origin."""

from __future__ import annotations

import inspect
from dataclasses import replace
from functools import partial
from typing import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._types import Setting
from ..diagnostics.refusals import Hindsight, Refusal
from ..models.changes import AddData, unmixed
from ..models.fit_params import validation_data
from ..models.pipelines import estimators_in
from ..postprocessor.settings import Arguments, resolve_changes
from ..postprocessor.training_data import TrainingData
from .validation import can_be_replaced, row_keys, tables_in

_WARM_STARTS = ("init_model", "xgb_model")


def check_replayable(arguments: Arguments, data: TrainingData) -> None:
    """Refuse data that we cannot place in time."""
    if arguments.models is not None:
        raise ValueError(
            "A backtest must retrain at each origin. Pass trainer= instead of models=."
        )
    if any(isinstance(change, AddData) for change in unmixed(resolve_changes(arguments.changes))):
        raise ValueError(
            "AddData's rows would reach every origin, though they came later. Backtest without "
            "that change; Turnover stands for new rows without needing any."
        )
    for name in validation_data(data.fit_params):
        if arguments.trainer is not None or not can_be_replaced(name, data):
            raise ValueError(
                f"fit_params[{name!r}] may hold rows from after an origin. Pass a function, "
                "fit_params=lambda X, y: {...}, that makes it from each window's X and y."
            )


def of_recipe(arguments: Arguments) -> Iterator[Refusal]:
    """For each fitted part that the origins cannot fit again."""
    parts = {} if _can_be_refitted(arguments.transform) else {"transform=": arguments.transform}
    if arguments.trainer is None and hasattr(arguments.model, "get_params"):
        params = arguments.model.get_params()
        parts.update({f"The model's {name!r}": value for name, value in params.items()})
    for name, part in parts.items():
        # Any other estimator among the parameters is cloned.
        is_frozen = type(part).__name__ == "FrozenEstimator"
        for kind in ["FrozenEstimator"] if is_frozen else _learnt_by(part):
            yield Hindsight(
                f"{name} uses a {kind} that has already learnt from rows, so later rows may reach "
                "a past origin. Make the encoding an ordinary step of the model's pipeline, which "
                "each origin fits again.",
            )


def of_warm_starts(each: Iterable[Mapping[str, Setting]]) -> Iterator[Refusal]:
    for fit_params in each:
        for name, value in fit_params.items():
            if name.endswith(_WARM_STARTS) and value is not None:
                yield Hindsight(
                    f"fit_params[{name!r}] starts every origin from a model that may have learnt "
                    "from later rows. Backtest without it.",
                )


def of_validation_rows(
    history: pd.DataFrame, given_at: Mapping[int, Mapping[str, Setting]]
) -> Iterator[Refusal]:
    """`given_at` has each origin's `fit_params`, by how many rows are labelled by then."""
    keys = row_keys(history)
    before: list[np.ndarray] = []
    for end, fit_params in given_at.items():
        tables = [row_keys(table) for table in tables_in(fit_params)]
        for own in tables:
            # Rows that we cannot find may be the window's, encoded; but then they would vary.
            is_fixed = any(np.array_equal(own, other) for other in before)
            if not np.isin(own, keys[:end]).all() and (is_fixed or np.isin(own, keys).all()):
                yield Hindsight(
                    "The function fit_params gives validation rows that may come from after an "
                    "origin. Take them from the X and y that it is called with.",
                )
        before = tables


def with_own_transform(arguments: Arguments, data: TrainingData) -> Arguments:
    """`transform=scaler.transform` becomes that of a scaler which knows these rows alone."""
    if not _can_be_refitted(arguments.transform):
        return arguments
    fresh = clone(arguments.transform.__self__)  # type: ignore[union-attr]
    return replace(arguments, transform=fresh.fit(data.X, data.y).transform)


def _can_be_refitted(transform: Setting) -> bool:
    owner = getattr(transform, "__self__", None)
    return _is_fitted_transformer(owner) and transform.__name__ == "transform"


def _is_fitted_transformer(value: Setting) -> bool:
    parts = estimators_in(value) if hasattr(value, "transform") else []
    return any(name[-1] == "_" and name[0] != "_" for part in parts for name in vars(part))


def _learnt_by(function: Setting) -> list[str]:
    """The kinds of fitted object that a function belongs to, or refers to."""
    if inspect.ismethod(function):
        owner = function.__self__
        if hasattr(owner, "data_df"):  # DiCE's Data, which scales by its rows
            return [type(owner).__name__]
        values, inner = [owner], getattr(owner, "func", None)  # DiCE wraps the user's function
    elif isinstance(function, partial):
        values, inner = [*function.args, *function.keywords.values()], function.func
    elif inspect.isfunction(function):
        seen, defaults = inspect.getclosurevars(function), function.__defaults__ or ()
        values, inner = [*seen.nonlocals.values(), *seen.globals.values(), *defaults], None
    else:
        return []
    return [type(own).__name__ for own in values if _is_fitted_transformer(own)] + _learnt_by(inner)
