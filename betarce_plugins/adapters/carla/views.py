"""CARLA's model, data and methods, read by their attributes alone."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..._types import Model
from .thermometers import Thermometers

if TYPE_CHECKING:
    from carla import Data, MLModel, RecourseMethod

FAVOURABLE = 1  # CARLA's methods all aim at this class


def check_mlmodel(mlmodel: MLModel) -> None:
    # Asking the class leaves properties unevaluated, so that it hides no error of theirs.
    needed = ("data", "feature_input_order", "predict", "predict_proba")
    missing = [n for n in needed if not hasattr(type(mlmodel), n) and not hasattr(mlmodel, n)]
    if missing:
        raise TypeError(
            f"mlmodel must be an MLModel of CARLA's, but it lacks {missing}. CARLA installs only "
            'on Python 3.7: there, run pip install ".[carla]" in the betarce_plugins checkout. On '
            "a newer Python, give CARLA's encoded frames to BetaRCE, and list each feature's "
            '0/1 columns, as in fit(X, y, one_hot={"sex": ["sex_Male"]}).'
        )


def check_paired(factuals: pd.DataFrame, counterfactuals: pd.DataFrame) -> None:
    if len(counterfactuals) != len(factuals):
        raise ValueError(
            f"There are {len(counterfactuals)} counterfactuals for {len(factuals)} factuals. Pass "
            "one for each factual, with a row of NaN where none was found."
        )


class Labelled:
    """An `MLModel` whose `predict` gives labels; CARLA's gives labels or probabilities."""

    classes_ = np.array([0, 1])

    def __init__(self, mlmodel: MLModel) -> None:
        self.mlmodel = mlmodel

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        output = np.asarray(self.mlmodel.predict(rows)).reshape(len(rows), -1)
        return (output[:, -1] > 0.5).astype(int)

    def predict_proba(self, rows: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.mlmodel.predict_proba(rows))


def labelled(model: Model) -> Model:
    return Labelled(model) if hasattr(model, "feature_input_order") else model


class Layout:
    """Which of the model's input columns make up which of the data's features."""

    def __init__(self, mlmodel: MLModel) -> None:
        data = mlmodel.data
        self.columns = [str(column) for column in mlmodel.feature_input_order]
        self.coded = [name for name in data.categorical if name in self.columns]
        groups = {name: _encoded_names(data, name, self.columns) for name in data.categorical}
        groups = {n: group for n, group in groups.items() if group and n not in self.coded}
        # Some data objects list each column of an encoded feature as a separate category.
        table = self.select(data.df_train, "data.df_train")
        listed = _numbered_groups(table[self.coded])
        self.thermometers = Thermometers.found_in(table, [*groups.values(), *listed.values()])
        ordinal = [column for group in self.thermometers.groups for column in group]
        groups.update({n: g for n, g in listed.items() if (table[g].sum(axis=1) == 1).all()})
        self.one_hot = {name: group for name, group in groups.items() if group[0] not in ordinal}
        unknown = set(data.immutables) - {*data.categorical, *data.continuous, *self.columns}
        if unknown:
            raise ValueError(
                f"data.immutables names {sorted(unknown)}, but the data has no such features. Use "
                "the names in data.categorical and data.continuous."
            )
        group_of = {column: name for name, group in self.one_hot.items() for column in group}
        self.coded = [c for c in dict.fromkeys([*self.coded, *ordinal]) if c not in group_of]
        named = [group_of.get(c, c) for name in data.immutables for c in groups.get(name, [name])]
        named = list(dict.fromkeys(named))
        # A feature that the model does not see is not returned, and so cannot change.
        self.immutable = [name for name in named if name in self.one_hot or name in self.columns]
        self.numeric = [c for c in self.columns if c not in self.coded and c not in group_of]

    def select(self, frame: object, name: str) -> pd.DataFrame:
        if not isinstance(frame, pd.DataFrame):
            raise TypeError(f"{name} must be a DataFrame; got {type(frame).__name__}.")
        missing = [column for column in self.columns if column not in frame.columns]
        if missing:
            raise ValueError(
                f"{name} lacks the columns {missing}. Pass scaled and encoded rows, as in data.df."
            )
        return frame[self.columns]


def _encoded_names(data: Data, name: str, columns: list[str]) -> list[str]:
    encoder: Model = getattr(data, "encoder", None)
    if hasattr(encoder, "categories_"):
        position = list(data.categorical).index(name)
        dropped = getattr(encoder, "drop_idx_", None)
        dropped = None if dropped is None else dropped[position]
        levels = [level for i, level in enumerate(encoder.categories_[position]) if i != dropped]
        return [f"{name}_{level}" for level in levels if f"{name}_{level}" in columns]
    # Without an encoder, a column belongs to the longest feature name that it starts with.
    longer = tuple(f"{other}_" for other in data.categorical if len(other) > len(name))
    prefixed = [column for column in columns if column.startswith(f"{name}_")]
    return [c for c in prefixed if c not in data.continuous and not c.startswith(longer)]


def _numbered_groups(table: pd.DataFrame) -> dict[str, list[str]]:
    """0/1 columns such as job_0 and job_1, by what their names share."""
    groups: dict[str, list[str]] = {}
    for column in table.columns[table.isin([0, 1]).all()]:
        numbered = re.fullmatch(r"(.+)_\d+", column)
        if numbered and numbered[1] not in table:
            groups.setdefault(numbered[1], []).append(column)
    return {name: group for name, group in groups.items() if len(group) > 1}


def paired_counterfactuals(
    method: RecourseMethod, factuals: pd.DataFrame, columns: list[str]
) -> pd.DataFrame:
    """A method's output with one row for each factual, by position; NaN where it has none."""
    # CARLA's Dice drops failures and may return several rows a factual. Most fail on no rows.
    if len(factuals) and not any(kind.__name__ == "Dice" for kind in type(method).__mro__):
        found = method.get_counterfactuals(factuals.copy())
        if len(found) == len(factuals):
            return found
    rows = np.full((len(factuals), len(columns)), np.nan)
    for i in range(len(factuals)):
        try:
            found = method.get_counterfactuals(factuals.iloc[[i]].copy())[columns].dropna()
        except ValueError as error:
            if "All objects passed were None" not in str(error):  # Dice, on finding nothing
                raise
        else:
            rows[i] = found.iloc[0] if len(found) else np.nan
    return pd.DataFrame(rows, columns=columns)
