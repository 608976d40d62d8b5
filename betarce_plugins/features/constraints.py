"""What a user allows the advice to change."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable, Iterable, Mapping, Sequence

from .._types import ArrayLike, Label, Name, Setting, Table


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
    """

    immutable: Sequence[Name] = ()
    ranges: Mapping[Name, Sequence[Label]] = field(default_factory=dict)
    increase_only: Sequence[Name] = ()
    decrease_only: Sequence[Name] = ()
    categories: Mapping[Name, Sequence[Label]] = field(default_factory=dict)
    order: Mapping[Name, Sequence[Label]] = field(default_factory=dict)
    predicate: Callable[[Table], ArrayLike] | None = None

    def __post_init__(self) -> None:
        for name in ("immutable", "increase_only", "decrease_only"):
            object.__setattr__(self, name, _as_tuple(getattr(self, name)))
        for name in ("ranges", "categories", "order"):
            given = getattr(self, name) or {}
            if not isinstance(given, Mapping):
                raise TypeError(f"{name} must be a dict with features as keys; got {given!r}.")
            object.__setattr__(self, name, {key: _as_tuple(given[key]) for key in given})
        for feature, ends in self.ranges.items():
            if len(ends) != 2:
                raise ValueError(f"ranges[{feature!r}] must be (low, high); got {ends!r}.")
        if self.predicate is not None and not callable(self.predicate):
            raise TypeError("predicate must be a function from rows to one boolean for each.")


def _as_tuple(items: Setting) -> tuple[Label, ...]:
    if items is None:
        return ()
    return tuple(items) if isinstance(items, Iterable) and not isinstance(items, str) else (items,)
