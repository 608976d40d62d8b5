"""DiCE as it would have been at an origin of a backtest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping

import dice_ml
import numpy as np
import pandas as pd
from dice_ml.explainer_interfaces.explainer_base import ExplainerBase

from ..._types import Label, Model
from ..toolkit import AnyConstraints, Schema, for_each_row
from . import tables
from .asking import ask_dice, check_options
from .limits import declared_ranges
from .request import PermittedRange, Request
from .working_copy import Cutoff


@dataclass(frozen=True, eq=False)
class PastDice:
    """A backtest's bases. Today's explainer has seen later rows, so each origin builds another."""

    today: ExplainerBase
    total: int
    request: Request
    options: Mapping[str, object]
    target: Label
    constraints: AnyConstraints
    cutoff: Cutoff

    def __post_init__(self) -> None:
        check_options(self.today, self.options)
        func = self.today.model.transformer.func
        if func == "ohe-min-max" or (func is not None and self._func_reads_rows()):
            raise ValueError(
                f"DiCE's func={getattr(func, '__name__', func)!r} is fitted on all of its Data, so "
                "later rows would reach earlier advice. Make the encoding a step of the model."
            )

    def __call__(
        self, model: Model, X: pd.DataFrame, y: np.ndarray, people: pd.DataFrame
    ) -> pd.DataFrame:
        data, given = self._data(X, y), self.today.model
        func, kw_args = (
            given.transformer.func,
            dict(given.transformer.kw_args or {}),
        )  # DiCE edits it
        wrapped = dice_ml.Model(model, "", given.backend, given.model_type, func, kw_args)
        queries = tables.as_queries(people, data)
        schema = Schema.learn(X, data.categorical_feature_names)
        options = {
            **self.request.for_dice(),
            **self.options,
            "permitted_range": self._permitted(data),
        }
        desired = self.request.desired_class or 0
        if hasattr(model, "classes_"):  # a window may lack a class, which moves the others' index
            desired = list(model.classes_).index(self.target)
        derived = for_each_row(self.constraints, people[:1])[0].derived  # it only steers DiCE
        explainer, classes = type(self.today)(data, wrapped), [desired] * len(queries)
        examples = ask_dice(
            explainer, schema, queries, classes, self.total, options, derived, self.cutoff
        )
        bases, missing = [], tables.words_for_missing(data, schema)
        for i, example in enumerate(examples):
            if example is not None and len(tables.shown(example)):
                rows = tables.repaired(example, queries.iloc[[i]], data, missing)
                bases.append(rows.set_index(queries.index[[i]].repeat(len(rows))))
        found = pd.concat(bases or [people[:0]])
        for name, column in X[data.continuous_feature_names].select_dtypes("integer").items():
            if column.abs().max() > tables.LARGEST_INT32:
                found[name] = found[name].clip(column.min(), column.max())
        return found

    def _func_reads_rows(self) -> bool:
        """Whether it encodes a row differently when DiCE's Data holds other rows."""
        data, transformer = self.today.data_interface, self.today.model.transformer
        if not tables.holds_rows(data):
            return False
        rows = data.data_df[:2]

        def encoded(known: dice_ml.Data) -> pd.DataFrame:
            arguments = {**transformer.kw_args, "data_interface": known}
            return pd.DataFrame(transformer.func(rows[data.feature_names].copy(), **arguments))

        return not encoded(data).equals(encoded(self._data(rows, rows[data.outcome_name].values)))

    def _data(self, X: pd.DataFrame, y: np.ndarray) -> dice_ml.Data:
        data = self.today.data_interface
        return dice_ml.Data(
            dataframe=X[data.feature_names].assign(**{data.outcome_name: y}),
            continuous_features=data.continuous_feature_names,
            continuous_features_precision=data.continuous_features_precision or {},
            outcome_name=data.outcome_name,
        )

    def _permitted(self, window: dice_ml.Data) -> PermittedRange | None:
        """DiCE raises on a permitted category that its Data lacks."""
        ranges = {
            **declared_ranges(self.today.data_interface),
            **(self.request.permitted_range or {}),
        }
        for name in set(ranges) & set(window.categorical_feature_names):
            known = list(map(str, window.permitted_range[name]))
            ranges[name] = [level for level in ranges[name] if str(level) in known]
        return ranges or None
