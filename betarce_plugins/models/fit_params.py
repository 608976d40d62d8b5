"""The further arguments of a model's `fit`, and how each follows a resample of the rows."""

from __future__ import annotations

import copy
import enum
from typing import Callable, Mapping, Sized

import numpy as np
import pandas as pd

from .._types import Column, ModelInput
from .inputs import InputFormat
from .recipe import Recipe

# Puts a recipe's labels back into the form in which the user trains on them.
LabelFormat = Callable[[np.ndarray], Column]
# An argument with one of these words in its name is not about the training rows, even if it is
# as long as they are.
_VALIDATION = {"eval", "evals", "test", "val", "valid", "validation"}
_NOT_ROWS = _VALIDATION | {"callbacks", "classes", "feature", "features"}


class _Training(enum.Enum):
    """A placeholder for the training table, where that is listed among the validation sets."""

    ROWS = enum.auto()
    LABELS = enum.auto()
    WEIGHTS = enum.auto()


def checked_fit_params(fit_params: object) -> dict[str, object]:
    given = {} if fit_params is None else fit_params
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError(
            f"fit_params must be a dict of arguments of the model's fit; got {given!r}."
        )
    return dict(given)


def per_row(fit_params: Mapping[str, object], n_rows: int) -> dict[str, np.ndarray]:
    """The arguments with an entry for each training row."""
    by_row = {}
    for name, value in fit_params.items():
        is_array = hasattr(value, "__array__") and len(getattr(value, "shape", ())) > 0
        is_listed = is_array or isinstance(value, (list, tuple, range))
        if not (is_listed and isinstance(value, Sized)) or _words(name) & _NOT_ROWS:
            continue
        if len(value) == n_rows:
            by_row[name] = np.asarray(value)
        elif name.endswith("sample_weight"):
            raise ValueError(
                f"fit_params[{name!r}] has {len(value)} entries, but X has {n_rows} rows. Pass "
                "the rows that the model was fitted on."
            )
    return by_row


def validation_data(fit_params: Mapping[str, object]) -> list[str]:
    """The names of the arguments that hold rows to validate on."""

    def holds_rows(value: object) -> bool:
        parts = value if type(value) is list or type(value) is tuple else [value]
        return not all(part is None or np.isscalar(part) or callable(part) for part in parts)

    return [n for n, value in fit_params.items() if _words(n) & _VALIDATION and holds_rows(value)]


class FitCall:
    """What a `fit` or a trainer is called with, for any change of the training rows.

    Attributes:
        names: Of its keyword arguments.
    """

    def __init__(
        self,
        inputs: InputFormat,
        original: Recipe,
        given: Mapping[str, object],
        label_format: LabelFormat,
        weight_name: str = "sample_weight",
    ) -> None:
        self._inputs, self._label_format, self._weight_name = inputs, label_format, weight_name
        self.names = [*given, *([] if original.sample_weight is None else [weight_name])]
        if len(set(self.names)) < len(self.names):
            raise ValueError("The weights are both in sample_weight= and in fit_params. Drop one.")
        self._fixed = {name: given[name] for name in given if name not in original.row_params}
        validating = [name for name in self._fixed if _words(name) & _VALIDATION]
        rows = inputs.from_frame(original.X) if validating else None
        tables = rows, original.y, original.sample_weight
        for name in validating:
            self._fixed[name] = _with_placeholders(given[name], tables, len(original.y))

    def __call__(self, recipe: Recipe) -> tuple[ModelInput, Column, dict[str, object]]:
        """The rows, the labels and the keyword arguments, as copies that a training may alter."""
        rows = self._inputs.from_frame(recipe.X)
        tables = dict(zip(_Training, (rows, recipe.y, recipe.sample_weight)))

        def filled(value: object) -> object:
            if type(value) is list or type(value) is tuple:
                return type(value)(map(filled, value))
            if isinstance(value, _Training):
                return tables[value]
            if isinstance(value, (np.ndarray, pd.DataFrame, pd.Series)):
                return value.copy()
            return copy.deepcopy(value) if callable(value) else value

        arguments = {name: filled(value) for name, value in self._fixed.items()}
        weights = {} if recipe.sample_weight is None else {self._weight_name: recipe.sample_weight}
        return rows, self._label_format(recipe.y), {**arguments, **recipe.row_params, **weights}


def _with_placeholders(value: object, tables: tuple[object, ...], n_rows: int) -> object:
    if (type(value) is list or type(value) is tuple) and len(value) != n_rows:
        return type(value)(_with_placeholders(item, tables, n_rows) for item in value)
    return next((mark for mark, table in zip(_Training, tables) if _same(value, table)), value)


def _words(name: str) -> set[str]:
    return set(name.rpartition("__")[2].lower().split("_"))


def _same(value: object, part: object) -> bool:
    tables = (np.ndarray, pd.DataFrame, pd.Series, list)
    if not (isinstance(value, tables) and isinstance(part, tables) and len(value) == len(part)):
        return False
    return pd.DataFrame(np.asarray(value)).equals(pd.DataFrame(np.asarray(part)))
