"""DiCE as it would have been at an origin of a backtest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Mapping

import dice_ml
import numpy as np
import pandas as pd

from ... import Constraints
from ..._types import HostObject, Label, Model, Setting
from ..toolkit import AnyConstraints, Schema, for_each_row
from . import tables
from .asking import ask_dice, check_options
from .limits import FeaturesToVary, PermittedRange, constraints_for, declared_ranges

_DICES_INTEGERS = 2**31  # it wraps larger ones around


def stated_limits(
    data: HostObject,
    schema: Schema,
    features_to_vary: FeaturesToVary,
    permitted_range: PermittedRange | None,
    extra: object,
) -> Constraints:
    """As `constraints_for`, but without the ranges that it reads off the whole history."""
    limits = constraints_for(data, schema, features_to_vary, permitted_range, extra)
    stated = {*declared_ranges(data), *(permitted_range or {})}
    ranges = dict(extra.ranges) if isinstance(extra, Constraints) else {}
    ranges.update({name: ends for name, ends in limits.ranges.items() if name in stated})
    return replace(limits, ranges=ranges)


@dataclass(frozen=True, eq=False)
class PastDice:
    """A backtest's bases. Today's explainer has seen later rows, so each origin gets its own."""

    today: HostObject
    total: int
    permitted_range: PermittedRange | None
    options: Mapping[str, Setting]
    target: Label
    constraints: AnyConstraints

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
        explainer = self._explainer(model, X, y)
        data = explainer.data_interface
        queries = tables.in_order(people, data)
        schema = Schema.learn(X, data.categorical_feature_names)
        options = {**self.options, "permitted_range": self._permitted(data)}
        if hasattr(model, "classes_"):  # a window may lack a class, which moves the others' index
            options["desired_class"] = list(model.classes_).index(self.target)
        classes = [options["desired_class"]] * len(queries)
        derived = for_each_row(self.constraints, people[:1])[0].derived  # it only steers DiCE
        examples = ask_dice(explainer, schema, queries, classes, self.total, options, None, derived)
        bases, missing = [people[:0]], tables.words_for_missing(data, schema)
        for i, example in enumerate(examples):
            if example is not None:
                rows = tables.repaired(example, queries.iloc[[i]], data, missing)
                bases.append(rows.set_index(queries.index[[i]].repeat(len(rows))))
        found = pd.concat([rows for rows in bases if len(rows)] or bases[:1])
        for name, column in X[data.continuous_feature_names].select_dtypes("integer").items():
            if column.abs().max() >= _DICES_INTEGERS:
                found[name] = found[name].clip(column.min(), column.max())
        return found

    def _func_reads_rows(self) -> bool:
        """Whether it encodes a row otherwise when DiCE's Data holds other rows."""
        data, transformer = self.today.data_interface, self.today.model.transformer
        if not hasattr(data, "data_df"):
            return False
        rows = data.data_df[:2]
        few = self._data(rows, rows[data.outcome_name].to_numpy())
        encodings = [
            transformer.func(
                rows[data.feature_names].copy(), **{**transformer.kw_args, "data_interface": own}
            )
            for own in (data, few)
        ]
        return not pd.DataFrame(encodings[0]).equals(pd.DataFrame(encodings[1]))

    def _explainer(self, model: Model, X: pd.DataFrame, y: np.ndarray) -> HostObject:
        host = self.today.model
        # A copy, since DiCE writes its Data into them.
        transform = {"func": host.transformer.func, "kw_args": dict(host.transformer.kw_args or {})}
        wrapped = dice_ml.Model(model, "", host.backend, host.model_type, **transform)
        return type(self.today)(self._data(X, y), wrapped)

    def _data(self, X: pd.DataFrame, y: np.ndarray) -> HostObject:
        data = self.today.data_interface
        return dice_ml.Data(
            dataframe=X[data.feature_names].assign(**{data.outcome_name: y}),
            continuous_features=data.continuous_feature_names,
            continuous_features_precision=data.continuous_features_precision or {},
            outcome_name=data.outcome_name,
        )

    def _permitted(self, window: HostObject) -> PermittedRange | None:
        """DiCE raises on a permitted category that its Data lacks."""
        ranges = {**declared_ranges(self.today.data_interface), **(self.permitted_range or {})}
        for name in set(ranges) & set(window.categorical_feature_names):
            known = list(map(str, window.permitted_range[name]))
            ranges[name] = [level for level in ranges[name] if str(level) in known]
        return ranges or None
