"""What an adapter needs beside `BetaRCE`. Ours use nothing else of the core."""

from __future__ import annotations

from .._process import global_seeds
from ..diagnostics.refusals import NoEffectWarning, RowsLeftOutWarning
from ..features import AnyConstraints, Schema, as_frame, check_constraints, for_each_row
from ..models.encoders import known_categories
from ..models.row_counts import other_row_count
from ..statuses import Status

__all__ = [
    "AnyConstraints",
    "NoEffectWarning",
    "RowsLeftOutWarning",
    "Schema",
    "Status",
    "as_frame",
    "check_constraints",
    "for_each_row",
    "global_seeds",
    "known_categories",
    "other_row_count",
]
