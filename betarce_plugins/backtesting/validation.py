"""Validation rows for an origin's early stopping, taken from its window."""

from __future__ import annotations

from collections import defaultdict
from typing import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._types import Model, ModelInput, Table
from ..features import Schema, as_frame
from ..models.fit_params import validation_data
from ..models.inputs import InputFormat
from ..models.pipelines import is_pipeline, layers
from ..postprocessor.fitting import Columns
from ..postprocessor.training_data import TrainingData
from .timeline import rows_at

_HELD_OUT = 0.2  # the usual share for validation
# What each argument of the libraries' `fit` holds, given the validation rows.
_ROWS: Mapping[str, Callable[[TrainingData], object]] = {
    "eval_set": lambda held: [(held.X, held.y)],
    "eval_X": lambda held: held.X,
    "eval_y": lambda held: held.y,
    "X_val": lambda held: held.X,
    "y_val": lambda held: held.y,
}
_WEIGHTS: Mapping[str, Callable[[TrainingData], object]] = {
    "eval_sample_weight": lambda held: [held.sample_weight],
    "sample_weight_eval_set": lambda held: [held.sample_weight],
    "sample_weight_val": lambda held: held.sample_weight,
}


def can_be_replaced(name: str, data: TrainingData) -> bool:
    return _bare(name) in _ROWS or (_bare(name) in _WEIGHTS and data.sample_weight is not None)


def hold_out(
    data: TrainingData, columns: Columns, has_classes: bool, is_fixed: bool
) -> TrainingData:
    """The window without the rows that the model validates on.

    If the `fit_params` are fixed, their validation rows are today's, so the window's latest rows
    take their place. They also fill in for an empty list, which asks for validation rows.
    """
    given, held = data.fit_params, np.arange(0)
    empty = [n for n, v in given.items() if _bare(n) in _ROWS and isinstance(v, list) and not v]
    if empty or (is_fixed and validation_data(given)):
        held = _latest_rows(data, columns.schema(data.X), has_classes)
        rows, forms = rows_at(data, held), {**_ROWS, **_WEIGHTS}
        replaced = {name: forms[_bare(name)](rows) for name in [*validation_data(given), *empty]}
        data = data._replace(fit_params={**given, **replaced})
    elif tables_in(given):
        chosen = _positions(tables_in(given)[-1], data.X)  # of several sets, the last decides
        held = held if chosen is None or len(chosen) == len(data.X) else chosen
    return rows_at(data, np.setdiff1d(np.arange(len(data.X)), held))


def _latest_rows(data: TrainingData, schema: Schema, has_classes: bool) -> np.ndarray:
    """The latest fifth of each class, except for rows without which a category would be lost."""
    n_rows = len(data.X)
    classes = pd.factorize(data.labels(n_rows))[0] if has_classes else np.zeros(n_rows)
    is_held = np.zeros(n_rows, dtype=bool)
    for code in np.unique(classes):
        members = np.flatnonzero(classes == code)
        is_held[members[len(members) - int(_HELD_OUT * len(members)) :]] = True
    for codes in schema.encode(data.X).points[:, schema.categorical].T:
        is_held[np.unique(np.nan_to_num(codes, nan=-1), return_index=True)[1]] = False
    return np.flatnonzero(is_held)


def encoded(model: Model, inputs: InputFormat, data: TrainingData, window: Table) -> TrainingData:
    """With the validation rows as the last step takes them, once the others have learnt `data`."""

    def as_input(table: Table) -> ModelInput:
        return inputs.from_frame(inputs.schema.align(table))

    rows, labels, steps = as_input(data.X), data.labels(len(data.X)), []
    before_last = [
        step for part in layers(model) if is_pipeline(part) for _, step in part.steps[:-1]
    ]
    for fresh in (clone(step) for step in before_last if hasattr(step, "fit")):
        if hasattr(fresh, "fit_resample"):  # a sampler leaves validation rows alone
            rows, labels = fresh.fit_resample(rows, labels)
        else:
            rows = fresh.fit_transform(rows, labels)
            steps.append(fresh)

    def encode(value: object, through: Sequence[Model]) -> object:
        if type(value) is list or type(value) is tuple:
            return type(value)(encode(part, through) for part in value)
        if not _is_table(value) or _positions(value, window) is None:
            return value
        table = as_input(value)
        for step in through:
            table = step.transform(table)
        return table

    # A pipeline sends these through its steps by itself.
    routed = [
        name for part in layers(model) for name in getattr(part, "transform_input", None) or ()
    ]
    given = dict(data.fit_params)
    for name in validation_data(given):
        given[name] = encode(given[name], () if _bare(name) in routed else steps)
    return data._replace(fit_params=given)


def tables_in(fit_params: Mapping[str, object]) -> list[Table]:
    """The tables of rows to validate on."""

    def found(value: object) -> list[Table]:
        if type(value) is list or type(value) is tuple:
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
    sought, keys = row_keys(table), row_keys(window)
    if isinstance(table, pd.DataFrame) and isinstance(window, pd.DataFrame):
        by_label = window.index.get_indexer(table.index) if window.index.is_unique else None
        if by_label is not None and (by_label >= 0).all() and (keys[by_label] == sought).all():
            return np.asarray(by_label)
    places = defaultdict(list)
    for position, key in enumerate(keys.tolist()):
        places[key].append(position)
    found = [places[key].pop() for key in sought.tolist() if places[key]]  # of equal rows, the last
    return np.array(found, dtype=int) if len(found) == len(sought) else None


def _is_table(value: object) -> bool:
    return hasattr(value, "__array__") and len(getattr(value, "shape", ())) == 2


def _bare(name: str) -> str:
    """Without the prefix that addresses a pipeline's step."""
    return name.rpartition("__")[2]
