"""DiCE's limits and feature weights, as BetaRCE's constraints and weights."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Mapping, Sequence

from dice_ml import Data
from dice_ml.explainer_interfaces.explainer_base import ExplainerBase

from ... import BetaRCE, Constraints
from ..._support import as_float, check_amount, is_number, suggest
from ..._types import Label, Name
from ..toolkit import Schema
from .request import FeaturesToVary, PermittedRange, Request
from .tables import LARGEST_INT32, holds_rows, levels_of
from .working_copy import method_of


def constraints_for(
    data: Data, schema: Schema, request: Request, given: object, is_backtest: bool = False
) -> Constraints:
    """All of DiCE's limits together with the constraints that the user has `given`.

    In a backtest the schema has seen the whole history, so no range is taken from it.
    """
    given = Constraints() if given is None else given
    if not isinstance(given, Constraints):
        raise TypeError(f"constraints must be a Constraints object; got {given!r}.")
    listed, permitted = _listed(request), request.permitted_range or {}
    for name in [*(listed or ()), *permitted]:
        if name not in data.feature_names:
            raise ValueError(f"There is no feature {name!r}. {suggest(name, data.feature_names)}")
    if given.changeable is None and request.features_to_vary is None:
        given = replace(given, only_base_changes=True)  # what DiCE left alone may have been frozen
    elif given.changeable is None and listed is not None:
        given = replace(given, changeable="all")  # a protected feature that is listed may change
    varied = data.feature_names if listed is None else [*listed, *given.derived, *schema.computed]
    frozen = [name for name in data.feature_names if name not in varied]

    # Data's ranges say where a feature may move to, so they do not bind one that stays.
    free = [name for name in _free_columns(data, schema, given) if name not in frozen]
    declared = {name: limits for name, limits in declared_ranges(data).items() if name in free}
    learnt = {} if is_backtest else _ranges_of_huge_integers(schema, frozen)
    if given.realistic and schema.population is not None:  # a range would replace the learnt limit
        learnt, declared = {}, declared if holds_rows(data) else _real_limits(declared, schema)
    ranges, categories = dict(given.ranges), dict(given.categories)
    for name, limits in {**learnt, **declared, **permitted}.items():
        if name in data.continuous_feature_names:
            ranges[name] = _overlap(limits, ranges.get(name, (None, None)))
        else:
            allowed = [str(level) for level in categories.get(name, limits)]
            categories[name] = [level for level in limits if str(level) in allowed]
    # DiCE may freeze one column of a one-hot group, and leave the others free.
    members = [column for columns in schema.one_hot_groups.values() for column in columns]
    frozen_members = [name for name in frozen if name in members]
    follow = [*given.derived, *schema.computed]
    steps = {name: step for name, step in _steps(data, schema).items() if name not in follow}
    immutable = [name for name in frozen if name not in members]
    if is_backtest and frozen:  # only each origin's fit will know which of them follow from others
        given, immutable = replace(given, changeable=free), []
    return replace(
        given,
        immutable=[*given.immutable, *immutable],
        increase_only=[*given.increase_only, *frozen_members],
        decrease_only=[*given.decrease_only, *frozen_members],
        ranges=ranges,
        categories=categories,
        steps={**steps, **given.steps},
    )


def to_vary(
    explainer: ExplainerBase, schema: Schema, request: Request, constraints: Constraints
) -> FeaturesToVary | None:
    """DiCE's `features_to_vary`, so that its advice does not rely on a change that we undo."""
    if method_of(explainer) == "kdtree":  # it would need a training row that has all the rest
        return request.features_to_vary
    listed = _listed(request) or explainer.data_interface.feature_names
    free = _free_columns(explainer.data_interface, schema, constraints)
    kept = [name for name in listed if name in free]
    return kept if 0 < len(kept) < len(listed) else request.features_to_vary


def declared_ranges(data: Data) -> PermittedRange:
    """The ranges given to `Data`, which DiCE stores among the ones it derives."""
    if not holds_rows(data):
        return {**data.permitted_range, **data.categorical_levels}
    derived, _ = data.get_features_range()
    declared = data.permitted_range.items()
    return {name: limits for name, limits in declared if str(limits) != str(derived[name])}


def weighted(rce: BetaRCE, weights: object, data: Data, schema: Schema) -> BetaRCE:
    """The post-processor, or a copy whose weights are multiplied by DiCE's `feature_weights`."""
    if isinstance(weights, str) and weights == "inverse_mad":
        return rce
    if not isinstance(weights, Mapping):
        raise TypeError(f'feature_weights must be a dict or "inverse_mad"; got {weights!r}.')
    features = {c: name for name, columns in schema.describe()["columns"].items() for c in columns}
    largest: dict[Name, float] = {}
    for name, weight in weights.items():
        # The gradient method weighs each level, by the name of its one-hot column.
        columns = [name] if name in features else []
        columns += [c for c in data.categorical_feature_names if str(name).startswith(f"{c}_")]
        if not columns:
            raise ValueError(f"feature_weights has the unknown {name!r}. {suggest(name, features)}")
        feature, weight = features[columns[0]], check_amount(f"feature_weights[{name!r}]", weight)
        largest[feature] = max(weight, largest.get(feature, 0))
    before = rce.weights or {}
    products = {name: weight * as_float(before.get(name, 1)) for name, weight in largest.items()}
    return rce.with_params(weights={**before, **products})


def check_categories(data: Data, schema: Schema) -> None:
    """A post-processor that takes DiCE's codes for numbers could advise one that is no category."""
    described = schema.describe()
    numbers = described[described["kind"] == "number"]
    for name in numbers.index.intersection(data.categorical_feature_names):
        low, high, dtype = numbers.loc[name, ["low", "high", "dtype"]]
        if dtype.kind not in "iu" or len(set(levels_of(data, name))) <= high - low:
            raise ValueError(
                f"DiCE treats {name!r} as a category, but the BetaRCE in rce= treats it as a "
                f"number. Fit that with categorical=[{name!r}], or add the column to DiCE's "
                "continuous_features."
            )


def _listed(request: Request) -> list[str] | None:
    """The names in `features_to_vary`; None if that lists none."""
    given = request.features_to_vary
    if isinstance(given, str):
        return None if given == "all" else [given]
    return None if given is None else list(given)


def _free_columns(data: Data, schema: Schema, constraints: Constraints) -> list[str]:
    """DiCE's columns that are neither immutable nor protected, nor left out of `changeable`."""
    groups = {c: [name, *group] for name, group in schema.one_hot_groups.items() for c in group}
    changeable = constraints.changeable

    def is_free(column: str) -> bool:
        names = set(groups.get(column, [column]))
        if names & set(constraints.immutable):
            return False
        if changeable is None:
            return not names & set(schema.protected)
        return changeable == "all" or bool(names & set(changeable))

    follow = [*constraints.derived, *schema.computed]
    return [name for name in data.feature_names if name in follow or is_free(name)]


def _ranges_of_huge_integers(schema: Schema, frozen: Sequence[Name]) -> PermittedRange:
    """Such integers overflow in DiCE, so its bases may lie anywhere and must be brought back."""
    described = schema.describe()
    huge = described[described[["low", "high"]].abs().max(axis=1) > LARGEST_INT32]
    return {
        name: (feature["low"], feature["high"])
        for name, feature in huge.iterrows()
        if feature["dtype"].kind in "iu" and name not in frozen
    }


def _real_limits(ranges: PermittedRange, schema: Schema) -> dict[str, Sequence[Label]]:
    """Metadata must state every range. An end that takes in all training rows limits nothing."""
    described, limits = schema.describe(), dict(ranges)
    for name in described.index[described["kind"] == "number"].intersection(list(ranges)):
        (low, high), (least, most) = ranges[name], described.loc[name, ["low", "high"]]
        if is_number(low) and is_number(high):
            limits[name] = [low if low > least else None, high if high < most else None]
    return limits


def _steps(data: Data, schema: Schema) -> dict[Name, float]:
    """The steps that follow from the numbers of decimal places that `Data` was given."""
    if holds_rows(data):
        places = data.continuous_features_precision or {}
    else:
        places = {n: 0 if kind == "int" else kind[1] for n, kind in data.type_and_precision.items()}
    if not places:
        return {}
    described = schema.describe()
    dtypes = described.loc[described["kind"] == "number", "dtype"]
    return {
        name: float(f"1e{-int(count)}")
        for name, count in places.items()
        if name in dtypes and (count < 0 or dtypes[name].kind == "f")
    }


def _overlap(limits: Sequence[Label], others: Sequence[Label]) -> tuple[Label, ...]:
    if len(limits) != 2:
        return tuple(limits)  # Constraints explains what is wrong
    lows, highs = ([end for end in ends if end is not None] for ends in zip(limits, others))
    return _tightest(lows, 1), _tightest(highs, -1)


def _tightest(ends: Sequence[Label], sign: int) -> Label:
    """An end that is NaN, or no number, is kept, so that it is reported later and not lost."""
    unusable = [end for end in ends if math.isnan(as_float(end))]
    return unusable[0] if unusable else max(ends, key=lambda e: sign * as_float(e), default=None)
