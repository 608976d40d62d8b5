"""Asking DiCE for counterfactuals: today's explainer, or one that is rebuilt for a past window."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Mapping

import dice_ml
import numpy as np
import pandas as pd
from raiutils.exceptions import UserConfigValidationException

from ..._types import HostObject, Model, Setting
from ..toolkit import Schema, global_seeds
from . import tables
from .intent import PermittedRange, declared_ranges


def ask_dice(
    explainer: HostObject, queries: pd.DataFrame, total: int, options: Mapping[str, Setting]
) -> list[HostObject]:
    """DiCE's examples; none where it would raise for having found nothing at all."""
    reseeds = options.get("random_seed") is not None  # DiCE seeds the global generators with it
    try:
        with global_seeds() if reseeds else nullcontext():
            return explainer.generate_counterfactuals(queries, total, **options).cf_examples_list
    except UserConfigValidationException as error:
        if "No counterfactuals found" not in str(error):
            raise
        return []


@dataclass(frozen=True, eq=False)
class PastDice:
    """A backtest's bases. Today's explainer has seen later rows, so each origin gets its own."""

    today: HostObject
    total: int
    permitted_range: PermittedRange | None
    options: Mapping[str, Setting]

    def __post_init__(self) -> None:
        if self.today.model.transformer.func == "ohe-min-max":
            raise ValueError(
                'DiCE\'s func="ohe-min-max" was fitted on all of its Data, so later rows would '
                "reach earlier advice. Make the encoding a step of the model."
            )

    def __call__(
        self, model: Model, X: pd.DataFrame, y: np.ndarray, people: pd.DataFrame
    ) -> pd.DataFrame:
        explainer = self._explainer(model, X, y)
        data = explainer.data_interface
        queries = tables.in_order(people, data).dropna()  # DiCE takes no missing values
        schema = Schema.learn(X, data.categorical_feature_names)
        twin, typed = tables.sandboxed(explainer, queries, schema)
        options = {**self.options, "permitted_range": self._permitted(data)}
        bases = [people[:0]]
        for i, example in enumerate(ask_dice(twin, typed, self.total, options)):
            found, query = tables.shown(example), queries.iloc[[i]]
            rows = tables.repaired(found, example.test_instance_df, query, data)
            bases.append(rows.set_index(query.index.repeat(len(rows))))
        return pd.concat([rows for rows in bases if len(rows)] or bases[:1])

    def _explainer(self, model: Model, X: pd.DataFrame, y: np.ndarray) -> HostObject:
        data, host = self.today.data_interface, self.today.model
        window = dice_ml.Data(
            dataframe=X[data.feature_names].assign(**{data.outcome_name: y}),
            continuous_features=data.continuous_feature_names,
            continuous_features_precision=data.continuous_features_precision or {},
            outcome_name=data.outcome_name,
        )
        transform = {"func": host.transformer.func, "kw_args": host.transformer.kw_args}
        wrapped = dice_ml.Model(model, "", host.backend, host.model_type, **transform)
        return type(self.today)(window, wrapped)

    def _permitted(self, window: HostObject) -> PermittedRange | None:
        """DiCE raises on a permitted category that its Data lacks."""
        ranges = {**declared_ranges(self.today.data_interface), **(self.permitted_range or {})}
        for name in set(ranges) & set(window.categorical_feature_names):
            known = list(map(str, window.permitted_range[name]))
            ranges[name] = [level for level in ranges[name] if str(level) in known]
        return ranges or None
