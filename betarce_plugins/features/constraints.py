"""What a user allows the advice to change."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Callable, Iterable, Mapping, Sequence

import pandas as pd

from .._support import as_float, by_feature, check_amount, check_count, check_flag, is_number
from .._types import Column, Derived, Label, Name, Table
from ..statuses import Status
from .reach import Amount, plain_reach


@dataclass(frozen=True)
class Constraints:
    """Limits on the advice. Immutability and direction refer to the factual, else to the base.

    Attributes:
        immutable: Features that keep their value.
        ranges: `(low, high)` for a feature, both inclusive; `None` leaves an end open.
        increase_only: Features that may not go down.
        decrease_only: Features that may not go up.
        categories: The categories that a feature may take.
        order: A feature's categories from lowest to highest. Directions and ranges need it,
            unless the column is an ordered `category`, boolean or integer-coded.
        predicate: Takes a table of candidate rows and returns, for each, whether it is allowed.
        steps: For a number, what a changed value must be a multiple of.
        max_changed: The most features that may differ from the factual.
        only_base_changes: Whether only the features that the base changed may move.
        derived: For a feature that follows from others, a function from a table of rows to its
            values. It is computed again for every candidate, and neither costed nor counted.
        changeable: The only features that may change, or "all". None means all except those
            about sex, race, age, origin, religion, marital status or disability. `immutable`
            holds in any case.
        reach: How far a number may move from the person's own value: an amount, or a share such
            as "30%", either way; or `(down, up)`, such as `(-12, 0)` or `("-10%", None)`.
        realistic: Whether the search avoids leaps across the population, extreme values, rows
            unlike any accepted one, and changes that do not help. An end that `ranges` or `reach`
            gives takes the place of the learnt one.

    Raises:
        ValueError: For a malformed range, reach or step. Names are checked when the data is known.
        TypeError: For a field of the wrong kind.

    Examples:
        >>> limits = Constraints(immutable=["age"], decrease_only="debt", steps={"debt": 500})
        >>> limits.decrease_only
        ('debt',)
    """

    immutable: Sequence[Name] = ()
    ranges: Mapping[Name, Sequence[Label]] = field(default_factory=dict)
    increase_only: Sequence[Name] = ()
    decrease_only: Sequence[Name] = ()
    categories: Mapping[Name, Sequence[Label]] = field(default_factory=dict)
    order: Mapping[Name, Sequence[Label]] = field(default_factory=dict)
    predicate: Callable[[Table], Column] | None = None
    steps: Mapping[Name, float] = field(default_factory=dict)
    max_changed: int | None = None
    only_base_changes: bool = False
    derived: Derived = field(default_factory=dict)
    changeable: Sequence[Name] | str | None = None
    reach: Mapping[Name, Amount | Sequence[Amount | None]] = field(default_factory=dict)
    realistic: bool = True

    def __post_init__(self) -> None:
        store = partial(object.__setattr__, self)  # copies, which later edits cannot reach
        for name in ("immutable", "increase_only", "decrease_only"):
            store(name, _as_tuple(getattr(self, name)))
        frees_all = isinstance(self.changeable, str) and self.changeable == "all"
        if self.changeable is not None and not frees_all:
            store("changeable", _as_tuple(self.changeable))
        for name in ("ranges", "categories", "order"):
            given = by_feature(name, getattr(self, name) or {})
            store(name, {feature: _as_tuple(given[feature]) for feature in given})
        for feature, ends in self.ranges.items():
            if len(ends) != 2:
                raise ValueError(f"ranges[{feature!r}] must be (low, high); got {ends!r}.")
        if self.predicate is not None and not callable(self.predicate):
            raise TypeError("predicate must be a function from rows to one boolean for each.")
        steps = by_feature("steps", self.steps or {})
        for feature, step in steps.items():
            steps[feature] = check_amount(f"steps[{feature!r}]", step, may_be_zero=False)
        store("steps", steps)
        store("derived", by_feature("derived", self.derived or {}))
        if self.max_changed is not None:
            store("max_changed", check_count("max_changed", self.max_changed))
        for name in ("only_base_changes", "realistic"):
            store(name, check_flag(name, getattr(self, name)))
        reach = by_feature("reach", self.reach or {})
        store("reach", {feature: plain_reach(feature, reach[feature]) for feature in reach})
        for feature, function in self.derived.items():
            self._check_derived(feature, function)

    def _check_derived(self, feature: Name, function: object) -> None:
        if not callable(function):
            raise TypeError(f"derived[{feature!r}] must be a function from rows to its values.")
        for name in ("immutable", "increase_only", "decrease_only", "steps", "reach"):
            if feature in getattr(self, name):
                raise ValueError(
                    f"{feature!r} is derived, so it follows the other features, but {name} names "
                    "it too. Limit it with ranges or a predicate instead."
                )


@dataclass(frozen=True)
class UnknownConstraints(Constraints):
    """Marks a person with a missing cell, on whom the user's function for constraints failed."""

    cause: str = ""


class UnusableLimit(ValueError):
    """A limit that may be invalid because of one person's cells. That person gets `status`."""

    def __init__(self, message: str, status: Status = Status.MISSING_VALUES) -> None:
        super().__init__(message)
        self.status = status


def is_missing(value: Label) -> bool:
    """Whether it is NaN or the like. None is not: it opens a range, or is a one-hot level."""
    if is_number(value):
        return math.isnan(as_float(value))
    return value is pd.NA or value is pd.NaT


def _as_tuple(items: object) -> tuple[Label, ...]:
    if items is None:
        return ()
    return tuple(items) if isinstance(items, Iterable) and not isinstance(items, str) else (items,)
