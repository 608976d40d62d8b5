"""What can become of a row."""

from __future__ import annotations

import enum
from typing import NamedTuple


class Status(str, enum.Enum):
    """Why a row has certified advice, or has none. Tables and files hold the plain text."""

    UNCHANGED = "unchanged"
    MOVED = "moved"
    NOT_CERTIFIED = "not_certified"
    NOT_FOUND = "not_found"
    INFEASIBLE = "infeasible"
    FORBIDDEN = "forbidden"
    INVALID = "invalid"
    UNKNOWN_CATEGORY = "unknown_category"
    INVALID_VALUE = "invalid_value"
    MISSING_VALUES = "missing_values"
    NO_COUNTERFACTUAL = "no_counterfactual"
    SAME_CLASS = "same_class"
    DUPLICATE = "duplicate"
    ACCEPTED = "accepted"
    NO_FURTHER_OPTION = "no_further_option"

    @classmethod
    def _missing_(cls, value: object) -> Status:
        """Somebody else's adapter may withdraw a row under a status of its own."""
        status = str.__new__(cls, value)
        status._name_, status._value_ = str(value).upper(), str(value)
        return status

    @property
    def is_certified(self) -> bool:
        """Whether a row with this status has certified advice."""
        return self in (Status.UNCHANGED, Status.MOVED)

    @property
    def is_spare(self) -> bool:
        """Whether the row only has nothing to add to the person's others, which is no failure."""
        return self in (Status.DUPLICATE, Status.NO_FURTHER_OPTION)


class Failure(NamedTuple):
    """Why a row gets no advice."""

    status: Status
    detail: str
