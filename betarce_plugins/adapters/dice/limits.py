"""DiCE's limits and weights, as ours."""

from __future__ import annotations

import dataclasses
import math
from typing import Mapping, Sequence, Union

from ... import Constraints
from ..._support import as_float, check_amount, suggest
from ..._types import HostObject, Label, Name
from ..toolkit import Schema
from .twin import method_of

FeaturesToVary = Union[str, Sequence[str]]  # names, or "all"
PermittedRange = Mapping[str, Sequence[Label]]
FeatureWeights = Union[str, Mapping[str, float]]  # by name, or "inverse_mad"


def constraints_for(
    data: HostObject,
    schema: Schema,
    features_to_vary: FeaturesToVary | None,
    permitted_range: PermittedRange | None,
    extra: object,
) -> Constraints:
    """All of DiCE's limits and the user's `extra` constraints together.

    `features_to_vary` is None for earlier results, if the user has not said what DiCE was given.
    """
    extra = Constraints() if extra is None else extra
    if not isinstance(extra, Constraints):
        raise TypeError(f"constraints must be a Constraints object; got {extra!r}.")
    if features_to_vary is None:
        features_to_vary = "all"
        if extra.changeable is None:  # whatever DiCE left alone may have been frozen
            extra = dataclasses.replace(extra, only_base_changes=True)
    everything = isinstance(features_to_vary, str) and features_to_vary == "all"
    named = [features_to_vary] if isinstance(features_to_vary, str) else features_to_vary
    varied = data.feature_names if everything else list(named)
    for name in [*varied, *(permitted_range or {})]:
        if name not in data.feature_names:
            raise ValueError(f"There is no feature {name!r}. {suggest(name, data.feature_names)}")
    if not everything and extra.changeable is None:  # to list a protected feature is to name it
        extra = dataclasses.replace(extra, changeable="all")
    frozen = [name for name in data.feature_names if name not in [*varied, *extra.derived]]

    # Data's ranges say where a feature may move to, so they do not bind one that stays.
    free = [name for name in free_columns(data, schema, extra) if name not in frozen]
    of_data = {name: own for name, own in declared_ranges(data).items() if name in free}
    of_data = {**_beyond_32_bits(schema, frozen), **of_data}
    ranges, categories = dict(extra.ranges), dict(extra.categories)
    for name, limits in {**of_data, **(permitted_range or {})}.items():
        if name in data.continuous_feature_names:
            ranges[name] = _overlap(limits, ranges.get(name, (None, None)))
        else:
            also = [str(level) for level in categories.get(name, limits)]
            categories[name] = [level for level in limits if str(level) in also]
    # DiCE may freeze one column of a one-hot group, and leave the others free.
    members = [column for columns in schema.one_hot_groups.values() for column in columns]
    held = [name for name in frozen if name in members]
    steps = {n: own for n, own in _steps(data, schema).items() if n not in extra.derived}
    return dataclasses.replace(
        extra,
        immutable=[*extra.immutable, *(name for name in frozen if name not in members)],
        increase_only=[*extra.increase_only, *held],
        decrease_only=[*extra.decrease_only, *held],
        ranges=ranges,
        categories=categories,
        steps={**steps, **extra.steps},
    )


def free_columns(data: HostObject, schema: Schema, constraints: Constraints) -> list[str]:
    """DiCE's columns that are neither immutable nor protected, nor left out of `changeable`."""
    groups = {c: [name, *own] for name, own in schema.one_hot_groups.items() for c in own}
    changeable = constraints.changeable

    def is_free(column: str) -> bool:
        names = set(groups.get(column, [column]))
        if names & set(constraints.immutable):
            return False
        if changeable is None:
            return not names & set(schema.protected)
        return changeable == "all" or bool(names & set(changeable))

    return [name for name in data.feature_names if name in constraints.derived or is_free(name)]


def to_vary(
    explainer: HostObject, schema: Schema, given: FeaturesToVary, each: Sequence[Constraints]
) -> FeaturesToVary:
    """DiCE's `features_to_vary`, so that its advice does not lean on a change that we undo."""
    if method_of(explainer) == "kdtree":  # it would need a training row that has all the rest
        return given
    data, distinct = explainer.data_interface, {id(own): own for own in each}.values()
    free = {name for own in distinct for name in free_columns(data, schema, own)}
    listed = data.feature_names if isinstance(given, str) and given == "all" else given
    kept = [name for name in listed if name in free]
    return kept if 0 < len(kept) < len(listed) else given


def declared_ranges(data: HostObject) -> PermittedRange:
    """The ranges given to `Data`, which DiCE stores among the ones it derives."""
    if not hasattr(data, "data_df"):
        return {**data.permitted_range, **data.categorical_levels}
    derived, _ = data.get_features_range()
    declared = data.permitted_range.items()
    return {name: limits for name, limits in declared if str(limits) != str(derived[name])}


def weights_for(
    given: FeatureWeights, own: Mapping[Name, float] | None, data: HostObject, schema: Schema
) -> Mapping[Name, float] | None:
    """DiCE's `feature_weights` times the post-processor's own."""
    if isinstance(given, str) and given == "inverse_mad":
        return own
    if not isinstance(given, Mapping):
        raise TypeError(f'feature_weights must be a dict or "inverse_mad"; got {given!r}.')
    features = {c: name for name, columns in schema.describe()["columns"].items() for c in columns}
    largest: dict[Name, float] = {}
    for name, weight in given.items():
        # The gradient method weighs each level, by the name of its one-hot column.
        owners = [name] if name in features else []
        owners += [own for own in data.categorical_feature_names if str(name).startswith(f"{own}_")]
        if not owners:
            raise ValueError(f"feature_weights names {name!r}. {suggest(name, features)}")
        weight = check_amount(f"feature_weights[{name!r}]", weight)
        largest[features[owners[0]]] = max(weight, largest.get(features[owners[0]], weight))
    own = own or {}
    return {
        **own,
        **{name: weight * as_float(own.get(name, 1)) for name, weight in largest.items()},
    }


def check_categories(data: HostObject, schema: Schema) -> None:
    """A post-processor that takes DiCE's codes for numbers could advise one that is no category."""
    described = schema.describe()
    numbers = described[described["kind"] == "number"]
    for name in numbers.index.intersection(data.categorical_feature_names):
        low, high, dtype = numbers.loc[name, ["low", "high", "dtype"]]
        levels = data.data_df[name] if hasattr(data, "data_df") else data.categorical_levels[name]
        if dtype.kind not in "iu" or len(set(levels)) <= high - low:
            raise ValueError(
                f"DiCE takes {name!r} for a category, but rce= for a number. Fit it with "
                f"categorical=[{name!r}], or list that in continuous_features."
            )


def _beyond_32_bits(schema: Schema, frozen: Sequence[Name]) -> PermittedRange:
    """The true ranges of integers that DiCE wraps around, since its bases may lie anywhere."""
    described = schema.describe()
    return {
        name: (own["low"], own["high"])
        for name, own in described[described[["low", "high"]].abs().max(axis=1) >= 2**31].iterrows()
        if own["dtype"].kind in "iu" and name not in frozen
    }


def _steps(data: HostObject, schema: Schema) -> dict[Name, float]:
    """From the precision that `Data` was given."""
    if hasattr(data, "data_df"):
        places = data.continuous_features_precision or {}
    else:
        places = {n: 0 if own == "int" else own[1] for n, own in data.type_and_precision.items()}
    described = schema.describe() if places else None
    return {
        name: float(f"1e{-int(count)}")
        for name, count in places.items()
        if described is not None
        and described["kind"].get(name) == "number"
        and (count < 0 or described["dtype"][name].kind == "f")
    }


def _overlap(limits: Sequence[Label], others: Sequence[Label]) -> tuple[Label, ...]:
    if len(limits) != 2:
        return tuple(limits)  # Constraints explains what is wrong
    lows, highs = ([end for end in ends if end is not None] for ends in zip(limits, others))
    return _tightest(lows, 1), _tightest(highs, -1)


def _tightest(ends: Sequence[Label], sign: int) -> Label:
    """An end that is missing, or no number, wins, so that it is reported and not lost."""
    unusable = [end for end in ends if math.isnan(as_float(end))]
    return unusable[0] if unusable else max(ends, key=lambda e: sign * as_float(e), default=None)
