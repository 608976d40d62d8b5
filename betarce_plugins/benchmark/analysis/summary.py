"""From the table of runs to each method's curve. Rows share models, so only repeats are samples."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
import pandas as pd

from ..._support import check_choice, suggest
from ..._types import Setting
from ..methods.method import knob_label
from ..vocabulary import CELL, metric_names

_NO_KNOB = -np.inf  # grouping would drop NaN
_USUAL_METHOD, _USUAL_LEVEL = "betarce_factual", 0.9


class Reference(NamedTuple):
    """The method and the knob that the others are measured against."""

    method: str
    knob: float | str | None

    def rows_of(self, table: pd.DataFrame) -> pd.DataFrame:
        at_knob = table["knob"].isna() if self.knob is None else table["knob"] == self.knob
        return table[(table["method"] == self.method) & at_knob]

    def __str__(self) -> str:
        return self.method if self.knob is None else f"{self.method} at {knob_text(self.knob)}"


def knob_text(knob: Setting) -> str:
    return knob if isinstance(knob, str) else "" if pd.isna(knob) else f"{knob:.4g}"


def finished(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["status"] == "ok"]


def complete(table: pd.DataFrame) -> pd.DataFrame:
    """The runs of knobs that failed in no repeat of their cell: a hard repeat must not drop out."""
    # In pandas 3, astype(str) would keep a missing knob missing, and grouping would drop it.
    knobs = [*(table[name] for name in [*CELL, "method"]), table["knob"].map(str)]
    has_failed = (table["status"] == "failed").groupby([own.to_numpy() for own in knobs])
    return finished(table[~has_failed.transform("any").to_numpy(dtype=bool)])


def over_repeats(table: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    for column in by:
        check_choice("column", column, CELL)
    keys, ran = [*by, "method", "knob"], finished(table)
    ran = ran.assign(knob=ran["knob"].where(ran["knob"].notna(), _NO_KNOB))
    repeats = ran.groupby([*keys, "repeat"], sort=False)[metric_names(table)].mean()
    grouped = repeats.groupby(level=keys, sort=False)
    errors = grouped.std() / np.sqrt(grouped.count())
    means = grouped.mean().join(errors.add_suffix("_se")).reset_index()
    return means.assign(knob=means["knob"].where(means["knob"] != _NO_KNOB))


def choose_reference(
    table: pd.DataFrame, method: str | None, knob: Setting, preferred: Sequence[str] = ()
) -> Reference:
    """By default a delta of 0.9, or else the knob whose robustness is nearest to that."""
    ran = finished(table)
    methods = list(ran["method"].unique())
    if not methods:
        raise ValueError("No run finished, so there is nothing to compare. See the column detail.")
    if method is None:
        method = next(name for name in [_USUAL_METHOD, *preferred, *methods] if name in methods)
    check_choice("method", method, methods)
    own = ran[ran["method"] == method]
    curve = over_repeats(own, [])
    knobs = [None if pd.isna(label) else label for label in curve["knob"].tolist()]
    if knobs == [None]:
        return Reference(method, None)
    if knob is None:
        levels = curve["knob" if (own["knob_name"] == "delta").all() else "end_to_end"]
        return Reference(method, knobs[int(np.abs(levels.to_numpy(float) - _USUAL_LEVEL).argmin())])
    if knob_label(knob) not in knobs:
        raise ValueError(f"{method!r} has no results at knob={knob!r}. {suggest(knob, knobs)}")
    return Reference(method, knob_label(knob))
