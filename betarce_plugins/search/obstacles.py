"""What keeps a row from a safe point. The search models alone are asked, so it is a hint."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..features import Region, ResolvedConstraints

_N_VALUES = 6  # tried for each limited feature: its two ends and those of the safest rows
_N_NAMED = 3
_NOTABLE = 0.3  # a gain in score below it may be the search's own slack
_FIXED = ("(immutable)", "(protected)", "(not in changeable)")


class Relaxation(NamedTuple):
    """Points that only one limit forbids."""

    limit: str
    points: np.ndarray


def relaxations(
    constraints: ResolvedConstraints,
    region: Region,
    free: Region,
    safest: np.ndarray,
    safe_rows: np.ndarray,
) -> list[Relaxation]:
    """`free` is the region without any constraints, and `safest` the best point within them."""
    found = []
    values = free.project(np.vstack([free.lower, free.upper, safe_rows])[:_N_VALUES])
    for j in np.flatnonzero(free.lower < free.upper).tolist():
        settings = constraints.settings_that_limit(j, region)
        if settings:
            points = np.tile(safest, (len(values), 1))
            points[:, j] = values[:, j]
            beyond = (replace(region, change_limit=None).project(points) != points)[:, j]
            name = region.schema.names[j]
            found.append(Relaxation(f"{name!r} ({', '.join(settings)})", points[beyond]))
    if region.change_limit is not None:
        unlimited = replace(region, change_limit=None)
        found.append(Relaxation("max_changed", unlimited.project(safe_rows)))
    if constraints.predicate is not None:
        found.append(Relaxation("the predicate", region.project(safe_rows)))
    return [relaxation for relaxation in found if len(relaxation.points)]


def verdict(reached: float, goal: float, unconstrained: float, relaxed: dict[str, float]) -> str:
    """From the best scores within all limits, without any, and without each one."""
    if reached >= goal + _NOTABLE:
        return ""  # the search models liked the point; the voters did not
    # A limit that could be widened is more use to hear of than a feature that cannot change.
    ranked = sorted(relaxed, key=lambda limit: (limit.endswith(_FIXED), -relaxed[limit]))
    helpful = [limit for limit in ranked if relaxed[limit] > reached + _NOTABLE]
    enough = [limit for limit in helpful if relaxed[limit] >= goal]
    if enough:
        return f"in the way is {' or '.join(enough[:_N_NAMED])}"
    if unconstrained < goal:
        return "no training row is safe enough either, so lower delta, the space or the tolerance"
    if helpful:
        return f"several constraints are in the way, most of all {', '.join(helpful[:_N_NAMED])}"
    return ""
