"""Advice as plain sentences, in the user's units."""

from __future__ import annotations

import math
from typing import cast

import numpy as np
import pandas as pd

from ..features import Schema
from ..features.columns import Number, written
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
    widths = answer.settings.misses(schema).around(end)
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


def _follows(schema: Schema, j: int, start: float, end: float) -> str:
    feature, step = cast(Number, schema.features[j]), schema.grid.steps[j]
    new = _approximately(feature, end, start, step)
    if np.isnan(start):
        return f"Then {schema.label(j)} becomes {new}"
    verb, old = "rises" if end > start else "falls", _approximately(feature, start, end, step)
    return f"Then {schema.label(j)} {verb} from {old} to {new}"


def _change(schema: Schema, j: int, start: float, end: float, width: float) -> str:
    feature, name = schema.features[j], schema.label(j)
    if isinstance(feature, Number):
        new = written(feature.in_units(end)) + _within(feature, width)
    else:
        new = feature.in_words(int(end))
    if np.isnan(start):
        return f"Set {name} to {new}"
    if not isinstance(feature, Number):
        return f"Change {name} from {feature.in_words(int(start))} to {new}"
    old = _approximately(feature, start, end, schema.grid.steps[j])
    return f"{'Raise' if end > start else 'Lower'} {name} from {old} to {new}"


def _approximately(feature: Number, value: float, advised: float, step: float | None) -> str:
    """The person's own value only has to be recognised."""
    exact = feature.in_units(value)
    if feature.precision is None and step is not None:
        rounded = round(exact, max(0, -math.floor(math.log10(step))))
        return written(exact if rounded == feature.in_units(advised) else rounded)
    return written(exact)


def _within(feature: Number, width: float) -> str:
    if width <= (feature.precision or 0) / 2:  # rounding takes such a miss back
        return ""
    rounded = round(width, _DIGITS_OF_TOLERANCE - 1 - math.floor(math.log10(width)))
    places = feature.decimals
    return f" (within {written(rounded if places is None else round(width, places))})"
