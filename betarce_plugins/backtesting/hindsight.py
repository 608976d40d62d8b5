"""Finding what was learnt from today's rows, and would reach a past origin."""

from __future__ import annotations

import inspect
from dataclasses import replace
from functools import partial
from typing import Iterator, Mapping

import numpy as np
from sklearn.base import clone

from .._types import Model
from ..diagnostics.refusals import Hindsight, Mismatch, Refusal
from ..models.changes import AddData, unmixed
from ..models.cloning import lost_training
from ..models.fit_params import validation_data
from ..models.pipelines import estimators_in
from ..postprocessor.settings import Arguments, resolve_changes
from ..postprocessor.training_data import TrainingData
from .timeline import Origin, Timeline
from .validation import can_be_replaced, row_keys, tables_in

_WARM_STARTS = ("init_model", "xgb_model")


def check_replayable(arguments: Arguments, data: TrainingData) -> None:
    """Refuse data that we cannot place in time."""
    if arguments.models is not None:
        raise ValueError(
            "A backtest must retrain at each past date, so pass trainer= instead of models=."
        )
    if any(isinstance(change, AddData) for change in unmixed(resolve_changes(arguments.changes))):
        raise ValueError(
            "AddData's rows would reach every past model of the backtest, though they came later. "
            "Backtest without that change; Turnover simulates new rows without needing any."
        )
    for name in validation_data(data.fit_params):
        if arguments.trainer is not None or not can_be_replaced(name, data):
            raise ValueError(
                f"fit_params[{name!r}] may hold rows that the backtest's past models could not "
                "have known yet. Pass a function, fit_params=lambda X, y: {...}, that makes it "
                "from the training rows of each past model."
            )


def refusals(
    arguments: Arguments, timeline: Timeline, origins: Mapping[int, Origin]
) -> Iterator[Refusal]:
    """Each reason to doubt that the origins train as the user would have trained at the time."""
    yield from _of_fitted_parts(arguments)
    each = [origin.data.fit_params for origin in origins.values()]
    for name, value in (item for fit_params in each for item in fit_params.items()):
        if name.endswith(_WARM_STARTS) and value is not None:
            yield Hindsight(
                f"fit_params[{name!r}] starts every past model of the backtest from one that may "
                "have learnt from later rows. Backtest without it."
            )
    if arguments.trainer is None:
        yield from map(Mismatch, lost_training(arguments.model, each[0] if each else {}))
    if timeline.fit_params_of is not None:
        yield from _of_validation_rows(timeline, origins)


def _of_fitted_parts(arguments: Arguments) -> Iterator[Refusal]:
    """For each fitted part that the origins cannot fit again."""
    parts = {"transform=": arguments.transform} if _refittable(arguments) is None else {}
    if arguments.trainer is None and hasattr(arguments.model, "get_params"):
        params = arguments.model.get_params()
        parts.update({f"The model's {name!r}": value for name, value in params.items()})
    for name, part in parts.items():
        # Any other estimator among the parameters is cloned.
        is_frozen = type(part).__name__ == "FrozenEstimator"
        for kind in ["FrozenEstimator"] if is_frozen else _learnt_by(part):
            yield Hindsight(
                f"{name} uses a {kind} that is already fitted, so the backtest's past models could "
                "learn from their future. Make the encoding an ordinary step of the model's "
                "pipeline, which is fitted again at each past date."
            )


def _of_validation_rows(timeline: Timeline, origins: Mapping[int, Origin]) -> Iterator[Refusal]:
    keys = row_keys(timeline.frame)
    before: list[np.ndarray] = []
    for k, origin in origins.items():
        tables = [row_keys(table) for table in tables_in(origin.data.fit_params)]
        for rows in tables:
            # Rows that we cannot find may be the window's, encoded; but then they would vary.
            is_fixed = any(np.array_equal(rows, earlier) for earlier in before)
            is_past = np.isin(rows, keys[: timeline.windows[k].end]).all()
            if not is_past and (is_fixed or np.isin(rows, keys).all()):
                yield Hindsight(
                    "The function fit_params gives validation rows that the backtest's past "
                    "models could not have known yet. Take them from the X and y that it is "
                    "called with."
                )
        before = tables


def with_refitted_transform(arguments: Arguments, data: TrainingData) -> Arguments:
    """`transform=scaler.transform` becomes that of a scaler which knows only these rows."""
    scaler = _refittable(arguments)
    if scaler is None:
        return arguments
    return replace(arguments, transform=clone(scaler).fit(data.X, data.y).transform)


def _refittable(arguments: Arguments) -> Model | None:
    """The fitted transformer, if `transform=` is its method of that name."""
    owner = getattr(arguments.transform, "__self__", None)
    is_its_method = getattr(arguments.transform, "__name__", None) == "transform"
    return owner if is_its_method and _is_fitted_transformer(owner) else None


def _is_fitted_transformer(value: object) -> bool:
    parts = estimators_in(value) if hasattr(value, "transform") else []
    return any(name[-1] == "_" and name[0] != "_" for part in parts for name in vars(part))


def _learnt_by(function: object) -> list[str]:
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
    return [type(v).__name__ for v in values if _is_fitted_transformer(v)] + _learnt_by(inner)
