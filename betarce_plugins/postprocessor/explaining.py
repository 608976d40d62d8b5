"""What is in a row's way, in words."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ..features import Schema
from ..features.columns import Number
from ..search.obstacles import N_NAMED, Obstacle

_OF_WHOLE_ROWS = {
    "predicate": "the predicate",
    "realistic": "realistic=True, which rules out rows that are unlike any accepted one",
    "rules": "a learnt rule (see rce.rules_)",
}


def in_the_way(schema: Schema, obstacles: Sequence[Obstacle]) -> str:
    """The rest of a sentence, or "" if nothing was found."""
    if not obstacles:
        return ""
    if obstacles[0].setting == "special":
        coded = [schema.label(each.feature) for each in obstacles if each.feature is not None]
        more = f" and {len(coded) - N_NAMED} more" if len(coded) > N_NAMED else ""
        return (
            f"the row has a special code in {coded[:N_NAMED]}{more}, which advice never leaves, "
            "and no change of the other features is likely to be enough"
        )
    if obstacles[0].setting == "delta":
        return (
            "even without constraints, no training row is safe enough to be certified; ask for "
            "less with a lower delta, milder changes= or a smaller tolerance"
        )
    named = [_named(schema, obstacle) for obstacle in obstacles]
    if obstacles[0].is_alone:
        return f"the constraint that is probably in the way is {', or '.join(named)}"
    if np.isnan(obstacles[0].needed):
        heaviest = ", ".join(named)
        return f"no wider limit is sure to be enough, and what weighs most is {heaviest}"
    return f"several constraints are probably in the way together: {', and '.join(named)}"


def _named(schema: Schema, obstacle: Obstacle) -> str:
    setting, j, limit, needed, _ = obstacle
    if j is None:
        return _OF_WHOLE_ROWS.get(setting, setting)
    name = f"{schema.words.quoted(schema.names[j])} ({setting})"
    if np.isnan(needed):
        return name
    if not isinstance(schema.features[j], Number):
        return f"{name}, which would have to be {schema.written(j, needed)}"
    value, end = schema.written(j, needed), schema.written(j, limit)
    verb = "rise" if needed > limit else "fall"
    return f"{name}, which would have to {verb} to about {value} where the limit is {end}"
