"""The one protocol behind every method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Sequence

from .._types import Table


class NotApplicable(Exception):
    """Raise this from a method that cannot serve a model. The results show it as such."""


@dataclass(frozen=True)
class Method:
    """A recourse method, and the settings of its own knob to sweep.

    Attributes:
        name: Its name in the results.
        run: `run(case, knob)` returns a DataFrame with a counterfactual for each row of
            `case.factuals`, by position; an all-NaN row is a failure.
        knobs: Numbers that trade cost against robustness.
        knob_name: What they are. "delta" also makes the harness measure the hit rate.
    """

    name: str
    run: Callable[..., Table]
    knobs: Sequence[float | None] = (None,)
    knob_name: str = ""

    def __post_init__(self) -> None:
        if not callable(self.run):
            raise TypeError(f"Method {self.name!r} needs a function run(case, knob).")
        try:
            knobs = tuple(None if knob is None else float(knob) for knob in self.knobs)
        except (TypeError, ValueError) as error:
            raise TypeError(f"The knobs of {self.name!r} must be a list of numbers.") from error
        if not knobs or len(set(knobs)) < len(knobs):
            raise ValueError(f"Method {self.name!r} needs at least one knob, and none twice.")
        object.__setattr__(self, "knobs", knobs)
