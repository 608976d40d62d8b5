"""Why a line of a backtest's table has a figure, or has none."""

import enum
from typing import NamedTuple


class CheckStatus(str, enum.Enum):
    """The table holds the plain text."""

    OK = "ok"
    NO_ROWS = "no_rows"
    NO_NEW_ROWS = "no_new_rows"
    MISSING_CLASS = "missing_class"
    NOBODY_REJECTED = "nobody_rejected"
    REFUSED = "refused"
    FAILED = "failed"


class Obstacle(NamedTuple):
    """Why an origin has no model, or gives no advice."""

    status: CheckStatus
    detail: str
