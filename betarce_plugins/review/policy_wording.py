"""The recorded goal and limits in plain sentences."""

from __future__ import annotations

import math
from typing import Iterator

from .._types import Json, Stored
from .records import Evidence, Fields
from .wording import clean, label, listed, number, step_of, value

_LIMITS = {
    "immutable": "May not change",
    "ranges": "Must stay in these ranges",
    "increase_only": "May only go up",
    "decrease_only": "May only go down",
    "categories": "May only take these values",
    "order": "Order of the values, lowest first",
    "predicate": "Must pass this function",
    "steps": "A changed value is a multiple of",
    "max_changed": "The most features that may change",
    "only_base_changes": "Only what the proposed advice changed may change",
    "derived": "Computed from the other features",
    "changeable": "Free to change",
    "reach": "May move at most this far from the person's own value",
    "realistic": (
        "Unless a stated limit allows it, no number passes over half of the population or ends "
        "outside the middle 98% of accepted people. No result is unlike all accepted people, and "
        "no change is asked for that does not help"
    ),
    "protected": "May not change, since they speak of sex, race, age or the like",
}


def policy(evidence: Evidence) -> Iterator[str]:
    goals = list(dict.fromkeys(row["goal"] for row in evidence["rows"]))
    if goals:
        yield f"The goal is {goals[0]}." if len(goals) == 1 else "Each person's goal stands below."
    yield from sentences_on(evidence["constraints"], evidence)
    if any(row["constraints"] for row in evidence["rows"]):
        yield "Some people have further limits, which stand beside their advice."
    yield from (f"As in every training row, {rule}." for rule in evidence["learnt"]["rules"])
    special = evidence["learnt"]["special"]
    if special:
        codes = listed({label(evidence, name): special[name] for name in special})
        yield f"These values are codes and not amounts, so no advice enters or leaves one: {codes}."
    yield "Numbers stay within the training data's range, widened to the row's own values."


def sentences_on(constraints: Fields, evidence: Evidence) -> Iterator[str]:
    for setting, limit in constraints.items():
        if limit is True:
            yield f"{_LIMITS[setting]}."
            continue
        if isinstance(limit, dict) and setting != "derived":
            parts = (
                f"{label(evidence, name)} ({_limit(evidence, setting, name, each)})"
                for name, each in limit.items()
            )
            shown = "; ".join(parts)
        elif isinstance(limit, (dict, list)):
            shown = ", ".join(label(evidence, name) for name in limit)
        else:
            shown = value(limit)
        yield f"{_LIMITS[setting]}: {shown or 'none'}."


def _limit(evidence: Evidence, setting: str, name: str, limit: Stored) -> str:
    def shown(end: Json) -> str:
        return number(evidence, name, end) if isinstance(end, (int, float)) else value(end)

    if setting == "ranges":
        low, high = (
            _inwards(end, step_of(evidence, name), way) for end, way in zip(limit, (-1, 1))
        )
        ends = {"from": low, "up to": high}
        return " ".join(f"{word} {shown(end)}" for word, end in ends.items() if end is not None)
    if setting == "reach" and isinstance(limit, list):
        sizes = [end.lstrip("+-") if isinstance(end, str) else end and abs(end) for end in limit]
        return ", ".join(
            f"{way} freely" if size is None else f"{way} by {shown(size)}" if size else f"not {way}"
            for way, size in zip(("down", "up"), sizes)
        )
    if setting == "reach":
        return f"{shown(limit)} either way"
    return shown(limit) if setting == "steps" else listed(limit)


def _inwards(end: Json, step: float, way: int) -> Json:
    """An end of a range in its column's precision. `way` is 1 for the upper end, and else -1."""
    if not isinstance(end, float) or not step:
        return end
    return way * math.floor(clean(way * end / step)) * step
