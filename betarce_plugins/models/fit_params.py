"""The further arguments of a model's `fit`, and how each follows a resample of the rows."""

from __future__ import annotations

import copy
import enum
from typing import Mapping

import numpy as np
import pandas as pd

from .._types import ModelInput, Setting
from .calling import own_copy
from .recipe import Recipe

# An argument with one of these words in its name is not about the training rows, even if it is
# as long as they are.
_VALIDATION = {"eval", "evals", "test", "val", "valid", "validation"}
_NOT_ROWS = _VALIDATION | {"callbacks", "classes", "feature", "features"}


class _Training(enum.Enum):
    """Stands for the training table where it is listed among the validation sets."""

    ROWS = enum.auto()
    LABELS = enum.auto()
    WEIGHTS = enum.auto()


def checked_fit_params(fit_params: object) -> dict[str, Setting]:
    given = {} if fit_params is None else fit_params
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError(
            f"fit_params must be a dict of arguments of the model's fit; got {given!r}."
        )
    return dict(given)


def per_row(fit_params: Mapping[str, Setting], n_rows: int) -> dict[str, np.ndarray]:
    """The arguments with an entry for each training row."""
    sized = {
        name: value
        for name, value in fit_params.items()
        if _is_listed(value) and not _words(name) & _NOT_ROWS
    }
    for name, value in sized.items():
        if name.endswith("sample_weight") and len(value) != n_rows:
            raise ValueError(
                f"fit_params[{name!r}] has {len(value)} entries, but X has {n_rows} rows. Pass "
                "the rows that the model was fitted on."
            )
    return {name: np.asarray(value) for name, value in sized.items() if len(value) == n_rows}


def validation_data(fit_params: Mapping[str, Setting]) -> list[str]:
    """The names of the arguments that hold rows to validate on."""

    def holds_rows(value: Setting) -> bool:
        parts = value if type(value) in (list, tuple) else [value]
        return not all(part is None or np.isscalar(part) or callable(part) for part in parts)

    return [n for n, value in fit_params.items() if _words(n) & _VALIDATION and holds_rows(value)]


def fixed(
    fit_params: Mapping[str, Setting], rows: ModelInput, recipe: Recipe
) -> dict[str, Setting]:
    """The other arguments. `rows` and `recipe` are the training data before any change."""

    def marked(value: Setting) -> Setting:
        if type(value) in (list, tuple) and len(value) != len(recipe.y):
            return type(value)(map(marked, value))
        own = (rows, recipe.y, recipe.sample_weight)
        return next((mark for mark, part in zip(_Training, own) if _same(value, part)), value)

    return {
        name: marked(value) if _words(name) & _VALIDATION else value
        for name, value in fit_params.items()
        if name not in recipe.row_params
    }


def for_one_model(
    fixed_params: Mapping[str, Setting], rows: ModelInput, recipe: Recipe
) -> dict[str, Setting]:
    """All arguments for the changed training data, as copies that the training may spoil."""
    own = dict(zip(_Training, (rows, recipe.y, recipe.sample_weight)))

    def filled(value: Setting) -> Setting:
        if type(value) in (list, tuple):
            return type(value)(map(filled, value))
        if isinstance(value, _Training):
            return own[value]
        return copy.deepcopy(value) if callable(value) else _copy_of_table(value)

    return {**{name: filled(value) for name, value in fixed_params.items()}, **recipe.row_params}


def _copy_of_table(value: Setting) -> Setting:
    return own_copy(value) if isinstance(value, (np.ndarray, pd.DataFrame, pd.Series)) else value


def _is_listed(value: Setting) -> bool:
    is_array = hasattr(value, "__array__") and len(getattr(value, "shape", ())) > 0
    return is_array or isinstance(value, (list, tuple, range))


def _words(name: str) -> set[str]:
    return set(name.rpartition("__")[2].lower().split("_"))


def _same(value: Setting, part: Setting) -> bool:
    tables = (np.ndarray, pd.DataFrame, pd.Series, list)
    if not (isinstance(value, tables) and isinstance(part, tables)):
        return False
    if len(value) != len(part):
        return False
    return pd.DataFrame(np.asarray(value)).equals(pd.DataFrame(np.asarray(part)))
