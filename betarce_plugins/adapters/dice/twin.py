"""A copy of the user's explainer, to run in its place.

DiCE changes an explainer as it works, and gives the model text where it was fitted on other types.
"""

from __future__ import annotations

import copy

import numpy as np
import pandas as pd

from ..._types import Derived, HostObject, ModelInput, Name
from ..toolkit import Schema

_ROWS_TO_COMPARE = 2000  # enough to see whether predict has a cut-off of its own
_BARELY = 1e-6


def twin_of(explainer: HostObject, schema: Schema, derived: Derived) -> HostObject:
    twin = copy.copy(explainer)
    data = twin.data_interface = copy.copy(explainer.data_interface)  # DiCE overwrites its ranges
    twin.model = copy.copy(explainer.model)
    if twin.model.backend == "PYT":  # its gradients would pile up in the user's network
        twin.model.model = copy.deepcopy(twin.model.model)
    if method_of(twin) in ("genetic", "kdtree") and hasattr(data, "data_df"):
        data.data_df = data.data_df.dropna(subset=data.continuous_feature_names)  # for its KD-tree
    retyped = _not_plain_text(data, schema)
    if (retyped or derived) and twin.model.transformer.func != "ohe-min-max":
        twin.model.transformer = _Retyping(twin.model.transformer, schema, retyped, derived)
    return twin


def method_of(explainer: HostObject) -> str:
    names = {"DiceGenetic": "genetic", "DiceKD": "kdtree", "DiceRandom": "random"}
    kinds = (kind.__name__ for kind in type(explainer).__mro__)
    return next((names[kind] for kind in kinds if kind in names), "gradient")


def in_its_terms(queries: pd.DataFrame, twin: HostObject, schema: Schema) -> pd.DataFrame:
    """The queries with categories as text, and no new identifier, which DiCE would refuse."""
    data = twin.data_interface
    as_text = _not_plain_text(data, schema) if isinstance(twin.model.transformer, _Retyping) else []
    queries = queries.copy()
    for name in data.categorical_feature_names:
        text = queries[name].astype(object).map(str).astype(object)
        if name in schema.carried:
            known = list(map(str, levels_of(data, name)))
            queries[name] = text.where(text.isin(known), known[0])
        elif name in as_text:
            queries[name] = text.where(queries[name].notna())
    return queries


def levels_of(data: HostObject, name: Name) -> list[str]:
    if hasattr(data, "data_df"):
        return data.data_df[name].unique().tolist()
    return list(data.categorical_levels[name])


def heed_predict(twin: HostObject, queries: pd.DataFrame) -> None:
    """Make DiCE aim for the model's own decision, where that is not its likeliest class."""
    host, data = twin.model, twin.data_interface
    if host.backend != "sklearn" or not hasattr(host.model, "classes_"):
        return
    obeying = _ObeyingPredict(host.model)
    if hasattr(data, "data_df"):
        stored = data.data_df[data.feature_names][:_ROWS_TO_COMPARE]
        for rows in (stored.astype(dict.fromkeys(data.categorical_feature_names, object)), queries):
            if obeying.overrules(host.transformer.transform(rows)):
                break
        else:
            return
    host.model = obeying


class _ObeyingPredict:
    """The model's probabilities; but where its predict overrules them, that class barely wins."""

    def __init__(self, model: HostObject) -> None:
        self._model, self.classes_, self.predict = model, model.classes_, model.predict

    def overrules(self, rows: ModelInput) -> bool:
        return not np.array_equal(self.predict_proba(rows), self._model.predict_proba(rows))

    def predict_proba(self, rows: ModelInput) -> np.ndarray:
        shares = np.array(self._model.predict_proba(rows), dtype=float)
        decided = np.ravel(self.predict(rows))[:, None] == np.asarray(self.classes_)
        rival = np.where(decided, 0, shares).max(axis=1, keepdims=True)
        overruled = (np.where(decided, shares, 0).max(axis=1, keepdims=True) <= rival).ravel()
        raised = np.where(decided, rival + _BARELY, shares)[overruled]
        shares[overruled] = raised / raised.sum(axis=1, keepdims=True)
        return shares


class _Retyping:
    """Stands before DiCE's transformer, to give the model its dtypes and true derived cells."""

    def __init__(
        self, transformer: HostObject, schema: Schema, names: list[Name], derived: Derived
    ) -> None:
        self._transformer, self._schema, self._names = transformer, schema, names
        self._derived = derived

    def transform(self, rows: pd.DataFrame) -> ModelInput:
        rows = rows.infer_objects().copy()
        for name in self._names:
            cells = self._schema.cast(rows[name])
            rows[name] = pd.Series(cells, rows.index, cells.dtype)
        for name, function in self._derived.items():
            values = pd.Series(np.asarray(function(rows)), rows.index)
            rows[name] = values.replace([-np.inf, np.inf], np.nan).fillna(rows[name])
        return self._transformer.transform(rows)


def _not_plain_text(data: HostObject, schema: Schema) -> list[Name]:
    """DiCE's categorical columns whose text differs from what the model was fitted on."""
    plain = set()
    for name, feature in schema.describe().iterrows():
        is_text = feature["dtype"].kind in "OU" and feature["dtype"].name != "category"
        if is_text and name in data.categorical_feature_names and feature["kind"] != "number":
            is_carried = feature["kind"] == "carried"
            if is_carried or set(levels_of(data, name)) <= set(feature["levels"]):
                plain.add(name)
    return [name for name in data.categorical_feature_names if name not in plain]
