"""A copy of the user's explainer, to run in its place.

DiCE changes an explainer as it works, and gives the model text where it was fitted on other types.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import partial
from typing import Mapping, Optional, Union

import numpy as np
import pandas as pd
from dice_ml import Data
from dice_ml.explainer_interfaces.explainer_base import ExplainerBase
from dice_ml.utils.helpers import DataTransfomer

from ... import TopShare
from ..._types import Derived, Label, Model, ModelInput, Name
from ..toolkit import Schema
from .tables import holds_rows, levels_of

Cutoff = Optional[Mapping[Label, Union[float, TopShare]]]  # a policy's, with its class
_ROWS_TO_COMPARE = 2000  # enough to see whether predict has a cut-off other than 0.5
_WINNING_MARGIN = 1e-6


def working_copy(explainer: ExplainerBase, schema: Schema, derived: Derived) -> ExplainerBase:
    dice = copy.copy(explainer)
    data = dice.data_interface = copy.copy(explainer.data_interface)  # DiCE overwrites its ranges
    dice.model = copy.copy(explainer.model)
    if dice.model.backend == "PYT":  # its gradients would pile up in the user's network
        dice.model.model = copy.deepcopy(dice.model.model)
    if method_of(dice) in ("genetic", "kdtree") and holds_rows(data):
        data.data_df = data.data_df.dropna(subset=data.continuous_feature_names)  # for its KD-tree
    retyped, derived = _not_plain_text(data, schema), {**schema.computed, **derived}
    if (retyped or derived) and dice.model.transformer.func != "ohe-min-max":
        dice.model.transformer = _Retyping(dice.model.transformer, schema, retyped, derived)
    return dice


def method_of(explainer: ExplainerBase) -> str:
    names = {"DiceGenetic": "genetic", "DiceKD": "kdtree", "DiceRandom": "random"}
    kinds = (kind.__name__ for kind in type(explainer).__mro__)
    return next((names[kind] for kind in kinds if kind in names), "gradient")


def as_dice_takes_them(queries: pd.DataFrame, dice: ExplainerBase, schema: Schema) -> pd.DataFrame:
    """The queries with categories as text, and no new identifier, which DiCE would refuse."""
    data, transformer, queries = dice.data_interface, dice.model.transformer, queries.copy()
    for name in data.categorical_feature_names:
        text = queries[name].astype(object).map(str).astype(object)
        if name in schema.carried:
            known = list(map(str, levels_of(data, name)))
            queries[name] = text.where(text.isin(known), known[0])
        elif isinstance(transformer, _Retyping) and name in transformer.names:
            queries[name] = text.where(queries[name].notna())
    return queries


def follow_predict(dice: ExplainerBase, queries: pd.DataFrame, cutoff: Cutoff) -> None:
    """Make DiCE aim for the class that is predicted, where that is not the likeliest."""
    model, data = dice.model.model, dice.data_interface
    if dice.model.backend != "sklearn" or not hasattr(model, "classes_"):
        return
    inputs = []
    if holds_rows(data):
        stored = data.data_df[data.feature_names][:_ROWS_TO_COMPARE]
        stored = stored.astype(dict.fromkeys(data.categorical_feature_names, object))
        inputs = list(map(dice.model.transformer.transform, (stored, queries)))
    following = _FollowingPredict(model)
    for label, least in (cutoff or {}).items():
        j = list(model.classes_).index(label)
        if isinstance(least, TopShare):  # this only steers DiCE, so some of the rows will do
            least = np.quantile(model.predict_proba(inputs[0])[:, j], 1 - least.share)
        following.predict = partial(_predict_from, model, j, least)
    if not inputs or any(map(following.changes_probabilities, inputs)):
        dice.model.model = following


def _predict_from(model: Model, j: int, least: float, rows: ModelInput) -> np.ndarray:
    """The class `j` where it has at least that probability, and else the likeliest other."""
    shares = np.array(model.predict_proba(rows), dtype=float)
    shares[:, j] = np.where(shares[:, j] >= least, np.inf, -np.inf)
    return np.asarray(model.classes_)[shares.argmax(axis=1)]


class _FollowingPredict:
    """The model's probabilities, except that its predicted class is always the likeliest."""

    def __init__(self, model: Model) -> None:
        self._model, self.classes_, self.predict = model, model.classes_, model.predict

    def changes_probabilities(self, rows: ModelInput) -> bool:
        return not np.array_equal(self.predict_proba(rows), self._model.predict_proba(rows))

    def predict_proba(self, rows: ModelInput) -> np.ndarray:
        shares = np.array(self._model.predict_proba(rows), dtype=float)
        decided = np.ravel(self.predict(rows))[:, None] == np.asarray(self.classes_)
        rival = np.where(decided, 0, shares).max(axis=1, keepdims=True)
        overruled = (np.where(decided, shares, 0).max(axis=1, keepdims=True) <= rival).ravel()
        raised = np.where(decided, rival + _WINNING_MARGIN, shares)[overruled]
        shares[overruled] = raised / raised.sum(axis=1, keepdims=True)
        return shares


@dataclass
class _Retyping:
    """Runs before DiCE's transformer. It restores some dtypes, and computes the derived cells."""

    transformer: DataTransfomer
    schema: Schema
    names: list[Name]
    derived: Derived

    def transform(self, rows: pd.DataFrame) -> ModelInput:
        rows = rows.infer_objects().copy()
        for name in self.names:
            cells = self.schema.cast(rows[name])
            rows[name] = pd.Series(cells, rows.index, cells.dtype)
        for name, function in self.derived.items():
            values = pd.Series(np.asarray(function(rows)), rows.index)
            rows[name] = values.replace([-np.inf, np.inf], np.nan).fillna(rows[name])
        return self.transformer.transform(rows)


def _not_plain_text(data: Data, schema: Schema) -> list[Name]:
    """DiCE's categorical columns whose text differs from what the model was fitted on."""
    plain = set()
    for name, feature in schema.describe().iterrows():
        is_text = feature["dtype"].kind in "OU" and feature["dtype"].name != "category"
        if is_text and name in data.categorical_feature_names and feature["kind"] != "number":
            is_carried = feature["kind"] == "carried"
            if is_carried or set(levels_of(data, name)) <= set(feature["levels"]):
                plain.add(name)
    return [name for name in data.categorical_feature_names if name not in plain]
