"""DiCE as it would have been at an origin of a backtest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping

import dice_ml
import numpy as np
import pandas as pd

from ..._types import HostObject, Model, Setting
from ..toolkit import Schema
from . import tables
from .asking import ask_dice, check_options
from .limits import PermittedRange, declared_ranges


@dataclass(frozen=True, eq=False)
class PastDice:
    """A backtest's bases. Today's explainer has seen later rows, so each origin gets its own."""

    today: HostObject
    total: int
    permitted_range: PermittedRange | None
    options: Mapping[str, Setting]

    def __post_init__(self) -> None:
        check_options(self.today, self.options)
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
        queries = tables.in_order(people, data)
        schema = Schema.learn(X, data.categorical_feature_names)
        options = {**self.options, "permitted_range": self._permitted(data)}
        classes = [self.options["desired_class"]] * len(queries)
        examples = ask_dice(explainer, schema, queries, classes, self.total, options)
        bases, missing = [people[:0]], tables.words_for_missing(data, schema)
        for i, example in enumerate(examples):
            if example is not None:
                rows = tables.repaired(example, queries.iloc[[i]], data, missing)
                bases.append(rows.set_index(queries.index[[i]].repeat(len(rows))))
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
