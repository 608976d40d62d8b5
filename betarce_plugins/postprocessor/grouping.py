"""Which training rows belong together: as the user says, or as an ID among the columns shows."""

from __future__ import annotations

from typing import cast

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._support import check_same_order, suggest
from .._types import Column, Model, Name, Table
from ..diagnostics.clusters import best_identifier
from ..features import Schema, as_frame
from ..features.tables import has_names
from ..models.fit_params import per_row
from ..models.inputs import fitted_names
from ..models.pipelines import final_estimator
from .fitted import Fitted
from .fitting import Columns, learn_schema
from .settings import Arguments
from .training_data import TrainingData

_FEWEST_GROUPS = 10  # Turnover keeps a fifth of them, and a model needs at least two
_PLACEHOLDER = 0.1  # a value that more of the rows have stands for "none", as 0 often does
_KINDS_OF_ID = ("integer", "floating", "string", "categorical", "mixed-integer")  # and no dates


def with_stated_groups(
    data: TrainingData, groups: Name | Column, arguments: Arguments
) -> TrainingData:
    """From `groups=`: a column's name, or a value for each row."""
    X, column = data.X, None
    n_rows = len(as_frame(X, "X"))
    if groups is None:
        return data
    if pd.api.types.is_scalar(groups):
        column, named = cast(Name, groups), _columns_and_levels(X)
        if column not in named:
            raise ValueError(
                f"groups={column!r} is not a column of X. Name one, or pass a value for each row. "
                f"{suggest(column, list(named))}"
            )
        groups, X = named[column], _as_fitted(X, column, arguments)
    elif np.asarray(groups).shape == (n_rows,):
        check_same_order({"X": X, "groups": groups})
    else:
        raise ValueError(
            f"groups must be a column's name, or one value for each of the {n_rows} rows; got the "
            f"shape {np.asarray(groups).shape}."
        )
    codes = _codes(groups)
    if codes.max() + 1 < _FEWEST_GROUPS:
        raise ValueError(
            f"groups has only {codes.max() + 1} different values, and resampling needs at least "
            f"{_FEWEST_GROUPS}. Name smaller groups, such as customers. If the same groups will be "
            "there at each retraining, leave groups= out."
        )
    return data._replace(X=X, groups=codes, group_column=column)


def with_found_groups(data: TrainingData, schema: Schema) -> TrainingData:
    """Unless it has some: those of the model's own cross-validation, or an ID that repeats."""
    if data.groups is not None:
        return data
    for param, given in per_row(data.fit_params, len(data.X)).items():
        if param.rpartition("__")[2] == "groups" and _codes(given).max() + 1 >= _FEWEST_GROUPS:
            return data._replace(groups=_codes(given))
    found = {
        name: _codes(values.mask(_is_placeholder(values)))
        for name, values in _columns_and_levels(data.X).items()
        if pd.api.types.infer_dtype(values) in _KINDS_OF_ID
    }
    column = best_identifier(found, schema.encode(data.X).points, schema)
    return data._replace(groups=found.get(column), group_column=column, groups_are_guessed=True)


def grouped(
    arguments: Arguments, data: TrainingData, columns: Columns
) -> tuple[TrainingData, Columns, Schema]:
    """The data with any groups that it shows, and its schema. No advice may change an ID."""
    schema = learn_schema(arguments, data.X, columns)
    data = data if arguments.models is not None else with_found_groups(data, schema)
    name = data.group_column
    if name in schema.names and not schema.categorical[schema.position(name)]:
        columns = columns._replace(carried=[*columns.carried, name])
        schema = learn_schema(arguments, data.X, columns)
    return data, columns, schema


def with_groups_of_fit(
    data: TrainingData, groups: Name | Column, arguments: Arguments, fitted: Fitted | None
) -> TrainingData:
    """For a later call on training rows, which must not lose the groups of `fit`."""
    of_fit = fitted and fitted.provenance.space.get("groups")
    if groups is None and fitted and of_fit:
        groups = of_fit["column"]
        if groups is None or groups not in _columns_and_levels(data.X):
            groups = fitted.fit_arguments.groups_for(data.X)
    return with_stated_groups(data, groups, arguments)


def _as_fitted(X: Table, column: Name, arguments: Arguments) -> Table:
    """`X` without this column, if the model was fitted without it or is not fitted at all."""
    frame, model = as_frame(X, "X"), arguments.model
    width = len(fitted_names(model) or ()) or getattr(model, "n_features_in_", None)
    is_a_recipe = hasattr(model, "fit") and not _is_fitted(model)  # as a backtest may get
    is_left_out = is_a_recipe or width == frame.shape[1] - 1
    if arguments.transform is None and column in frame and is_left_out:
        others = [name for name in frame if name != column]
        return X[others] if has_names(X) else np.asarray(X)[:, others]
    return X


def _is_fitted(model: Model) -> bool:
    try:
        check_is_fitted(final_estimator(model))
    except NotFittedError:
        return False
    except (AttributeError, TypeError):  # it is not scikit-learn's kind, and does not tell
        pass
    return True


def _columns_and_levels(X: Table) -> dict[Name, pd.Series]:
    frame = as_frame(X, "X")
    index = X.index if isinstance(X, pd.DataFrame) else frame.index
    levels = [index.get_level_values(i) for i in range(index.nlevels)]
    unnamed = ["index"] if len(levels) == 1 else [f"level_{i}" for i in range(len(levels))]
    named = {level.name or other: level.to_series() for level, other in zip(levels, unnamed)}
    return {**named, **dict(frame.items())}


def _is_placeholder(values: pd.Series) -> np.ndarray:
    codes = _codes(values)
    return np.bincount(codes)[codes] > _PLACEHOLDER * len(codes)


def _codes(values: object) -> np.ndarray:
    """A row with no value is a group of its own."""
    codes = pd.factorize(np.asarray(values))[0]
    missing = codes < 0
    codes[missing] = codes.max() + 1 + np.arange(missing.sum())
    return codes
