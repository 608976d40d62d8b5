"""What keeps a row from a safe point. Only the search models are asked, so it is an estimate."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._types import Name
from ..features import Region, ResolvedConstraints

_N_VALUES = 6  # tried for each limited feature: its two ends and those of the safest rows
_N_NAMED = 3
_NOTABLE = 0.3  # a smaller gain in score may only show that the search stopped short
_FIXING = (["immutable"], ["protected"], ["not in changeable"])


class Limit(NamedTuple):
    """One constraint that may be in the way."""

    name: str
    fixes_feature: bool = False


def relaxations(
    constraints: ResolvedConstraints,
    region: Region,
    free: Region,
    safest: np.ndarray,
    safe_rows: np.ndarray,
) -> dict[Limit, np.ndarray]:
    """For each limit, points that only it forbids.

    `free` is the region without any constraints, and `safest` the best point within them.
    """
    found, any_number = {}, replace(region, change_limit=None)
    values = free.project(np.vstack([free.lower, free.upper, safe_rows])[:_N_VALUES])
    for j in np.flatnonzero(free.lower < free.upper).tolist():
        settings = constraints.settings_that_limit(j, region)
        if settings:
            points = np.tile(safest, (len(values), 1))
            points[:, j] = values[:, j]
            name = f"{region.schema.names[j]!r} ({', '.join(settings)})"
            beyond = (any_number.project(points) != points)[:, j]
            found[Limit(name, settings in _FIXING)] = points[beyond]
    if region.change_limit is not None:
        found[Limit("max_changed")] = any_number.project(safe_rows)
    of_whole_rows = {
        "the predicate": constraints.predicate is not None,
        "realistic, which rules out rows unlike any accepted one": constraints.is_realistic,
        "a learnt rule (see rce.rules_)": region.ties is not None,
    }
    for name in [name for name, applies in of_whole_rows.items() if applies][:1]:
        found[Limit(name)] = region.project(safe_rows)
    return {limit: points for limit, points in found.items() if len(points)}


def verdict(
    reached: float,
    goal: float,
    unconstrained: float,
    relaxed: dict[Limit, float],
    coded: list[Name],
) -> str:
    """A sentence, from the best scores within all limits, without any, and without each one.

    `coded` are the features in which the person has a special code.
    """
    if reached >= goal + _NOTABLE:
        return ""  # the search models liked the point; the voters did not
    # A limit that could be widened is more use to hear of than a feature that cannot change.
    ranked = sorted(relaxed, key=lambda limit: (limit.fixes_feature, -relaxed[limit]))
    helpful = [limit for limit in ranked if relaxed[limit] > reached + _NOTABLE]
    enough = [limit.name for limit in helpful if relaxed[limit] >= goal]
    if enough:
        return f"the constraint that is probably in the way is {' or '.join(enough[:_N_NAMED])}"
    if unconstrained < goal and coded:
        more = f" and {len(coded) - _N_NAMED} more" if len(coded) > _N_NAMED else ""
        return (
            f"the row has a special code in {coded[:_N_NAMED]}{more}, which advice never leaves, "
            "and no change of the other features is likely to be enough"
        )
    if unconstrained < goal:
        return (
            "even without constraints, no training row is safe enough to be certified; ask for "
            "less with a lower delta, milder changes= or a smaller tolerance"
        )
    names = ", ".join(limit.name for limit in helpful[:_N_NAMED])
    return f"several constraints are in the way together, most of all {names}" if names else ""
