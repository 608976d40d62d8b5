"""What all parts of the benchmark share: statuses, names of columns, and the record of a run."""

from __future__ import annotations

import enum
import re
from typing import TYPE_CHECKING

from .._types import Json

CELL = ["dataset", "model", "change", "evaluated_on"]
RUN = [*CELL, "repeat", "method", "knob"]
RUN_COLUMNS = [*CELL, "repeat", "seed", "method", "knob_name", "knob", "status", "detail"]
_ROBUSTNESS = ("robustness", "landing_robustness")
_DISTANCES = ("l1_to_factual", "l2_to_factual", "mad_to_factual", "l1_to_base", "l2_to_base")
_REALISM = ("plausibility", "ynn", "lof", "out_of_range")
ROW_METRICS = (*_ROBUSTNESS, *_DISTANCES, "n_changed", *_REALISM)  # of each valid counterfactual
_SUCCESS, _EFFORT = ("found", "validity", "end_to_end", "hit_rate"), ("seconds", "model_calls")
# Of all the valid answers that a factual has. Every other metric of a run is of the first alone.
_CHOICE = ("n_answers", "n_feature_sets", "l1_between_answers", "l1_of_cheapest")
_RISK = ("any_answer_fails", "broken_in_bad_case")
METRICS = (*_SUCCESS, *ROW_METRICS, *_CHOICE, *_RISK, "violations", *_EFFORT)
COUNTERFACTUAL_COLUMNS = [*RUN, "row", "option", "target", "status", "detail", *ROW_METRICS]
NOTED = "noted_"  # starts the name of a figure that a method gave about itself


class RunStatus(enum.Enum):
    """How a method at one knob ended in one cell. Tables and files hold the value."""

    OK = "ok"
    NOT_APPLICABLE = "not_applicable"
    FAILED = "failed"


class AnswerStatus(enum.Enum):
    """What a method's answer for one factual is worth. Tables and files hold the value."""

    VALID = "valid"
    INVALID = "invalid"
    BREAKS_CONSTRAINTS = "breaks_constraints"
    NOT_FOUND = "not_found"


class NotApplicable(Exception):
    """Raise this from a method that cannot serve a model. The results show it as such."""


if TYPE_CHECKING:
    from typing import TypedDict

    class SuiteRecord(TypedDict, total=False):
        """The fields of a recorded suite that are read back. `datasets` holds digests by name."""

        name: str
        norm: int
        datasets: dict[str, str]
        methods: list[dict[str, Json]]

    class RowCounts(TypedDict):
        kept: int
        left_out: dict[str, int]

    class Configuration(TypedDict, total=False):
        """What `run.json` says about a run. The results of earlier releases lack some of it."""

        suite: SuiteRecord
        rows: dict[str, RowCounts]
        commit: str | None
        libraries: dict[str, str]


def knob_label(knob: object) -> float | str | None:
    """A knob as the results show it: a number if it is one, or else the same text in every run."""
    if knob is None:
        return None
    try:
        return float(knob)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        text = re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(knob).split()))
        return knob if isinstance(knob, str) else str(getattr(knob, "__name__", text))
