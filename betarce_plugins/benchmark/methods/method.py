"""The one protocol behind every method."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Callable, Iterable, Sequence

from ..._types import Setting, Table


class NotApplicable(Exception):
    """Raise this from a method that cannot serve a model. The results show it as such."""


@dataclass(frozen=True)
class Method:
    """A recourse method, and the settings of its own knob to sweep.

    Attributes:
        name: Its name in the results.
        run: `run(case, knob)` returns a DataFrame with a counterfactual for each row of
            `case.factuals`, by position; an all-NaN row is a failure.
        knobs: Settings that trade cost against robustness. If all are numbers, `run` gets floats.
            Anything else, such as dicts or pairs, it gets as given, and the results show as text.
        knob_name: What they are. "delta" also makes the harness measure the hit rate.

    Raises:
        TypeError: If `run` is no function, or `knobs` no list.
        ValueError: If there is no knob, or two print alike.
    """

    name: str
    run: Callable[..., Table]
    knobs: Sequence[Setting] = (None,)
    knob_name: str = ""

    def __post_init__(self) -> None:
        if not callable(self.run):
            raise TypeError(f"Method {self.name!r} needs a function run(case, knob).")
        if isinstance(self.knobs, str) or not isinstance(self.knobs, Iterable):
            raise TypeError(f"The knobs of {self.name!r} must be a list; got {self.knobs!r}.")
        knobs = tuple(self.knobs)
        labels = tuple(map(knob_label, knobs))
        if not knobs or len(set(labels)) < len(labels):
            raise ValueError(
                f"Method {self.name!r} needs at least one knob, and no two that print alike; got "
                f"{list(labels)}."
            )
        if not any(isinstance(label, str) for label in labels):
            knobs = labels
        elif self.knob_name == "delta":
            raise TypeError(f"The deltas of {self.name!r} must be numbers; got {list(labels)}.")
        object.__setattr__(self, "knobs", knobs)


def knob_label(knob: Setting) -> float | str | None:
    """A knob as the results show it: a number if it is one, else text."""
    if knob is None:
        return None
    try:
        return float(knob)
    except (TypeError, ValueError):
        return knob if isinstance(knob, str) else described(knob)


def described(value: object) -> str:
    """Its `repr` on one line, and the same in every process."""
    if not hasattr(value, "__name__"):
        return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(value).split()))
    return str(value.__name__)
