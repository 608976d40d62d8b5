"""Validation rows for an origin's early stopping, taken from its own window."""

from __future__ import annotations

from collections import defaultdict
from typing import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._types import Model, ModelInput, Setting, Table
from ..features import Schema, as_frame
from ..models.fit_params import validation_data
from ..models.inputs import InputFormat
from ..models.pipelines import is_pipeline, layers
from ..postprocessor.training_data import TrainingData

_HELD_OUT = 0.2  # the usual share for validation
# What each argument of the libraries' `fit` holds, given the validation rows.
_ROWS: Mapping[str, Callable[[TrainingData], Setting]] = {
    "eval_set": lambda held: [(held.X, held.y)],
    "eval_X": lambda held: held.X,
    "eval_y": lambda held: held.y,
    "X_val": lambda held: held.X,
    "y_val": lambda held: held.y,
}
_WEIGHTS: Mapping[str, Callable[[TrainingData], Setting]] = {
    "eval_sample_weight": lambda held: [held.sample_weight],
    "sample_weight_eval_set": lambda held: [held.sample_weight],
    "sample_weight_val": lambda held: held.sample_weight,
}


def can_be_replaced(name: str, data: TrainingData) -> bool:
    return _bare(name) in _ROWS or (_bare(name) in _WEIGHTS and data.sample_weight is not None)


def lacks_rows(fit_params: Mapping[str, Setting]) -> bool:
    """Whether the model needs validation rows, and was given none."""
    return any(_is_empty(name, value) for name, value in fit_params.items())


def validating_on(held: TrainingData) -> dict[str, Setting]:
    """Its `fit_params`, with its own rows in the place of their validation rows."""
    given, forms = held.fit_params, {**_ROWS, **_WEIGHTS}
    names = [*validation_data(given), *(name for name in given if _is_empty(name, given[name]))]
    return {name: forms[_bare(name)](held) for name in names}


def latest_rows(data: TrainingData, schema: Schema, has_classes: bool) -> np.ndarray:
    """The latest fifth of each class, but for the rows without which a category would be lost."""
    n_rows = len(data.X)
    classes = pd.factorize(data.labels(n_rows))[0] if has_classes else np.zeros(n_rows)
    is_held = np.zeros(n_rows, dtype=bool)
    for own in np.unique(classes):
        members = np.flatnonzero(classes == own)
        is_held[members[len(members) - int(_HELD_OUT * len(members)) :]] = True
    for codes in schema.encode(data.X).points[:, schema.categorical].T:
        is_held[np.unique(np.nan_to_num(codes, nan=-1), return_index=True)[1]] = False
    return np.flatnonzero(is_held)


def chosen_rows(data: TrainingData) -> np.ndarray:
    """The part of the window that its `fit_params` stop on, if they stop on a part of it."""
    # Of several validation sets, the last decides.
    tables = tables_in(data.fit_params)
    positions = _positions(tables[-1], data.X) if tables else None
    return np.arange(0) if positions is None or len(positions) == len(data.X) else positions


def encoded(model: Model, inputs: InputFormat, data: TrainingData, window: Table) -> TrainingData:
    """With the validation rows as the last step takes them, once the others have learnt `data`."""

    def as_input(table: Table) -> ModelInput:
        return inputs.from_frame(inputs.schema.align(table))

    rows, labels, steps = as_input(data.X), data.labels(len(data.X)), []
    for step in _steps_before_last(model):
        fresh = clone(step)
        if hasattr(fresh, "fit_resample"):  # a sampler leaves validation rows alone
            rows, labels = fresh.fit_resample(rows, labels)
        else:
            rows = fresh.fit_transform(rows, labels)
            steps.append(fresh)

    def encode(value: Setting, through: Sequence[Model]) -> Setting:
        if type(value) in (list, tuple):
            return type(value)(encode(part, through) for part in value)
        if not _is_table(value) or _positions(value, window) is None:
            return value
        value = as_input(value)
        for step in through:
            value = step.transform(value)
        return value

    # A pipeline sends these through its steps by itself.
    routed = [name for own in layers(model) for name in getattr(own, "transform_input", None) or ()]
    given = dict(data.fit_params)
    for name in validation_data(given):
        given[name] = encode(given[name], () if _bare(name) in routed else steps)
    return data._replace(fit_params=given)


def tables_in(fit_params: Mapping[str, Setting]) -> list[Table]:
    """The tables of rows to validate on."""

    def found(value: Setting) -> list[Table]:
        if type(value) in (list, tuple):
            return [table for part in value for table in found(part)]
        return [value] if _is_table(value) else []

    return found([fit_params[name] for name in validation_data(fit_params)])


def row_keys(table: Table) -> np.ndarray:
    """A number for each row, the same for equal rows in any container."""
    cells = {
        j: column.astype(float) if column.dtype.kind in "biuf" else column.astype(object).map(str)
        for j, (_, column) in enumerate(as_frame(table, "X").reset_index(drop=True).items())
    }
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(cells), index=False))


def _positions(table: Table, window: Table) -> np.ndarray | None:
    """Where each of its rows stands in the window; None if some do not."""
    own, keys = row_keys(table), row_keys(window)
    if isinstance(table, pd.DataFrame) and isinstance(window, pd.DataFrame):
        by_label = window.index.get_indexer(table.index) if window.index.is_unique else None
        if by_label is not None and (by_label >= 0).all() and (keys[by_label] == own).all():
            return np.asarray(by_label)
    places = defaultdict(list)
    for position, key in enumerate(keys.tolist()):
        places[key].append(position)
    found = [places[key].pop() for key in own.tolist() if places[key]]  # the latest of equal rows
    return np.array(found, dtype=int) if len(found) == len(own) else None


def _steps_before_last(model: Model) -> list[Model]:
    steps = [step for layer in layers(model) if is_pipeline(layer) for _, step in layer.steps[:-1]]
    return [step for step in steps if hasattr(step, "fit")]


def _is_table(value: Setting) -> bool:
    return hasattr(value, "__array__") and len(getattr(value, "shape", ())) == 2


def _is_empty(name: str, value: Setting) -> bool:
    return _bare(name) in _ROWS and isinstance(value, list) and not value


def _bare(name: str) -> str:
    return name.rpartition("__")[2]
