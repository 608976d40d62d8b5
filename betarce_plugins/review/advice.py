"""Advice as plain sentences, in the user's units."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from ..features import Schema
from ..features.columns import Category, Levelled, Number
from ..postprocessor.outcomes import Answer

_DIGITS_OF_TOLERANCE = 3  # one that is a share of a range has many more


def advice(answer: Answer) -> pd.Series:
    """The sentences for each input row."""
    batch, points, moves = answer.batch, answer.points, answer.moves()
    misses = answer.settings.misses(batch.schema)
    said = [
        _sentences(batch.schema, start, end, moved, misses.around(end))
        for start, end, moved in zip(batch.starts, points, moves)
    ]
    return pd.Series(said, batch.index, dtype=object, name="advice")


def _sentences(
    schema: Schema, start: np.ndarray, end: np.ndarray, moved: np.ndarray, widths: np.ndarray
) -> list[str]:
    """One for each feature in `moved`, on the way from `start` to `end`."""
    said = []
    for j in np.flatnonzero(moved):
        feature = schema.features[j]
        if isinstance(feature, Number):
            verb = "Raise" if end[j] > start[j] else "Lower"
            old = _approximately(feature, start[j], end[j], schema.grid.steps[j])
            new = _written(feature.in_units(end[j])) + _within(feature, widths[j])
        else:
            verb, old, new = "Change", _level(feature, start[j]), _level(feature, end[j])
        unknown = np.isnan(start[j])
        said.append(
            f"Set {feature.name} to {new}"
            if unknown
            else f"{verb} {feature.name} from {old} to {new}"
        )
    return said


def _written(number: float) -> str:
    """With every digit, since the certificate is for this very value."""
    whole, point, fraction = np.format_float_positional(number, trim="-").partition(".")
    sign, digits = ("-", whole[1:]) if whole.startswith("-") else ("", whole)
    return f"{sign}{int(digits):,}{point}{fraction}"


def _approximately(feature: Number, value: float, advised: float, step: float | None) -> str:
    """The person's own value only has to be recognised."""
    if np.isnan(value):
        return ""
    exact = feature.in_units(value)
    if feature.precision is None and step is not None:
        rounded = round(exact, max(0, -math.floor(math.log10(step))))
        return _written(exact if rounded == feature.in_units(advised) else rounded)
    return _written(exact)


def _within(feature: Number, width: float) -> str:
    if width <= (feature.precision or 0) / 2:  # rounding takes such a miss back
        return ""
    rounded = round(width, _DIGITS_OF_TOLERANCE - 1 - math.floor(math.log10(width)))
    places = feature.decimals
    return f" (within {_written(rounded if places is None else round(width, places))})"


def _level(feature: Levelled, code: float) -> str:
    if np.isnan(code):
        return ""
    level = feature.levels[int(code)]
    if isinstance(feature, Category):
        return str(level)
    if level is None:
        return f"none of {', '.join(_short(feature, column) for column in feature.columns)}"
    return _short(feature, level)


def _short(group: Levelled, column: object) -> str:
    """ "north" for the column "region_north" of the group "region"."""
    name, text = str(group.name), str(column)
    return (text[len(name) :].lstrip("_= ") if text.startswith(name) else "") or text
