"""Which training rows belong together: as the user says, or as an ID among the columns shows."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._support import check_same_order, suggest
from .._types import ArrayLike, Name, Table
from ..diagnostics.clusters import is_identifier
from ..features import Schema, as_frame
from ..features.tables import has_names
from ..models.fit_params import per_row
from ..models.inputs import fitted_names
from .fitted import Fitted
from .settings import Arguments
from .training_data import TrainingData

_FEWEST_GROUPS = 10  # Turnover keeps a fifth of them, and a model needs at least two
_KINDS_OF_ID = ("integer", "floating", "string", "categorical", "mixed-integer")  # and no dates


def with_stated_groups(data: TrainingData, groups: ArrayLike, arguments: Arguments) -> TrainingData:
    """From `groups=`: a column's name, or a value for each row."""
    X, column = data.X, None
    n_rows = len(as_frame(X, "X"))
    if groups is None:
        return data
    if pd.api.types.is_scalar(groups):
        column, named = groups, _columns_and_levels(X)
        if column not in named:
            raise ValueError(
                f"groups={column!r} is no column of X. Name one, or pass a value for each row. "
                f"{suggest(column, list(named))}"
            )
        groups, X = named[column], _as_fitted(X, column, arguments)
    elif np.shape(groups) == (n_rows,):
        check_same_order({"X": X, "groups": groups})
    else:
        raise ValueError(
            f"groups must be a column's name, or one value for each of the {n_rows} rows; got the "
            f"shape {np.shape(groups)}."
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
    points, found = schema.encode(data.X).points, {}
    for name, values in _columns_and_levels(data.X).items():
        if pd.api.types.infer_dtype(values) in _KINDS_OF_ID:
            codes = _codes(values)
            found.update({name: codes} if is_identifier(name, codes, points, schema) else {})
    column = min(found, key=lambda name: found[name].max(), default=None)  # the largest groups
    return data._replace(groups=found.get(column), group_column=column)


def with_groups_of_fit(
    data: TrainingData, groups: ArrayLike, arguments: Arguments, fitted: Fitted | None
) -> TrainingData:
    """For a later call on training rows, which must not lose the groups of `fit`."""
    of_fit = fitted and fitted.provenance.space.get("groups")
    if groups is None and fitted and of_fit:
        groups = of_fit["column"]
        if groups is None or groups not in _columns_and_levels(data.X):
            groups = fitted.fit_arguments.groups_for(data.X)
    return with_stated_groups(data, groups, arguments)


def _as_fitted(X: Table, column: Name, arguments: Arguments) -> Table:
    """`X` without this column, if the model was fitted without it."""
    frame, model = as_frame(X, "X"), arguments.model
    width = len(fitted_names(model) or ()) or getattr(model, "n_features_in_", None)
    if arguments.transform is None and column in frame and width == frame.shape[1] - 1:
        others = [name for name in frame if name != column]
        return X[others] if has_names(X) else np.asarray(X)[:, others]
    return X


def _columns_and_levels(X: Table) -> dict[Name, pd.Series]:
    frame = as_frame(X, "X")
    index = X.index if isinstance(X, pd.DataFrame) else frame.index
    levels = [index.get_level_values(i) for i in range(index.nlevels)]
    named = {"index" if own.name is None else own.name: own.to_series() for own in levels}
    return {**named, **dict(frame.items())}


def _codes(values: ArrayLike) -> np.ndarray:
    """A row with no value is a group of its own."""
    codes = pd.factorize(np.asarray(values))[0]
    missing = codes < 0
    codes[missing] = codes.max() + 1 + np.arange(missing.sum())
    return codes
