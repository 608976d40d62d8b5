"""What an adapter needs beside `BetaRCE`. Ours use nothing else of the core."""

from __future__ import annotations

from typing import Sequence

from .._process import global_seeds
from ..features import AnyConstraints, People, Schema, as_frame, for_each_row
from ..models.encoders import known_categories
from ..models.row_counts import other_row_count

__all__ = [
    "AnyConstraints",
    "Schema",
    "as_frame",
    "check_constraints",
    "for_each_row",
    "global_seeds",
    "known_categories",
    "other_row_count",
]


def check_constraints(constraints: AnyConstraints, schema: Schema) -> None:
    """Raise now what `robustify` would raise only after the training and the host's search.

    Args:
        constraints: In any form. A function can be checked only once `for_each_row` has asked it.
        schema: Of the training data.

    Raises:
        ValueError: If they name a feature or a level that the data lacks.
    """
    if isinstance(constraints, Sequence):
        People.of(schema, constraints)
    elif not callable(constraints):
        People.of(schema, [constraints])
