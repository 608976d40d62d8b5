"""Advice as plain sentences, in the user's units."""

from __future__ import annotations

import math
from typing import cast

import numpy as np
import pandas as pd

from ..features import Schema
from ..features.columns import Number
from ..features.distances import changed
from ..features.rule_wording import expression
from ..postprocessor.outcomes import Answer

_DIGITS_OF_TOLERANCE = 3  # one that is a share of a range has many more


def advice(answer: Answer) -> pd.Series:
    """The sentences for each input row."""
    said = [sentences(answer, i) if done else [] for i, done in enumerate(answer.is_certified)]
    return pd.Series(said, answer.batch.index, dtype=object, name="advice")


def sentences(answer: Answer, row: int) -> list[str]:
    """One for each change on the way from the row's person to its point, and for what follows."""
    limits, schema = answer.batch.people.constraints(row), answer.batch.schema
    start, end = answer.batch.starts[row], cast(np.ndarray, answer.outcomes[row].point)
    moved = changed(start, end) & ~limits.is_derived
    widths = answer.misses.around(end)
    needed_by = schema.links.needed_by(start, end) if moved.sum() > 1 else {}
    said = []
    for j in sorted(np.flatnonzero(moved).tolist(), key=lambda j: j in needed_by):
        sentence = _change(schema, j, start[j], end[j], widths[j])
        if j in needed_by:
            sentence += f", which goes with the change of {schema.label(needed_by[j])}"
        said.append(sentence)
    for formula in limits.formulas:
        j = formula.result
        if end[j] != start[j] and formula.holds(end[None])[0]:
            cause = expression(schema, formula)
            said.append(f"{_follows(schema, j, start[j], end[j])}, since it is {cause}")
    return said


def actions(answer: Answer, row: int) -> list[str]:
    """What the row's point asks for, without the amounts, such as "Lower debt"."""
    start, end = answer.batch.starts[row], cast(np.ndarray, answer.outcomes[row].point)
    moved = changed(start, end) & ~answer.batch.people.constraints(row).is_derived
    return [_action(answer.batch.schema, j, start[j], end[j]) for j in moved.nonzero()[0].tolist()]


def _follows(schema: Schema, j: int, start: float, end: float) -> str:
    new = _approximately(schema, j, end, start)
    if np.isnan(start):
        return f"Then {schema.label(j)} becomes {new}"
    verb, old = "rises" if end > start else "falls", _approximately(schema, j, start, end)
    return f"Then {schema.label(j)} {verb} from {old} to {new}"


def _change(schema: Schema, j: int, start: float, end: float, width: float) -> str:
    # Leeway that reaches back to the person's own value would read as "you need do nothing".
    leeway = "" if abs(end - start) <= width else _within(schema, j, width)
    new, action = schema.written(j, end) + leeway, _action(schema, j, start, end)
    if np.isnan(start):
        return f"{action} to {new}"
    if schema.categorical[j]:
        return f"{action} from {schema.written(j, start)} to {new}"
    return f"{action} from {_approximately(schema, j, start, end)} to {new}"


def _action(schema: Schema, j: int, start: float, end: float) -> str:
    verb = "Change" if schema.categorical[j] else "Raise" if end > start else "Lower"
    return f"{'Set' if np.isnan(start) else verb} {schema.label(j)}"


def _approximately(schema: Schema, j: int, value: float, advised: float) -> str:
    """The person's own value only has to be recognised, and told from the advised one."""
    feature, step = cast(Number, schema.features[j]), schema.grid.steps[j]
    number = feature.in_units(value)
    if feature.precision is None and step is not None:
        number = round(number, max(0, -math.floor(math.log10(step))))
    text = schema.words.number(feature.name, number, exact=False)
    is_alike = not np.isnan(advised) and text == schema.written(j, advised)
    return schema.written(j, value) if is_alike else text


def _within(schema: Schema, j: int, width: float) -> str:
    feature = schema.features[j]
    # Rounding takes back a miss of under half a step.
    if not isinstance(feature, Number) or width <= (feature.precision or 0) / 2:
        return ""
    places = feature.decimals
    if places is None:
        places = _DIGITS_OF_TOLERANCE - 1 - math.floor(math.log10(width))
    return f" (within {schema.words.number(feature.name, round(width, places))})"
