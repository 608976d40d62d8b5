"""From the table of runs to each method's curve. Only repeats are independent samples."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
import pandas as pd

from ..._support import check_choice, suggest
from ..vocabulary import CELL, METRICS, RUN_COLUMNS, RunStatus, knob_label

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


def knob_text(knob: object) -> str:
    return knob if isinstance(knob, str) else "" if pd.isna(knob) else f"{knob:.4g}"


def metric_names(table: pd.DataFrame) -> list[str]:
    """The built-in metrics, and then the user's."""
    added = table.drop(columns=[*RUN_COLUMNS, *METRICS], errors="ignore").select_dtypes("number")
    return [*METRICS, *added.columns]


def finished(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["status"] == RunStatus.OK.value]


def complete(table: pd.DataFrame) -> pd.DataFrame:
    """The runs of knobs that never failed in their cell. Others would lack the hardest repeats."""
    # In pandas 3, astype(str) would keep a missing knob missing, and grouping would drop it.
    keys = [*(table[name] for name in [*CELL, "method"]), table["knob"].map(str)]
    failed = (table["status"] == RunStatus.FAILED.value).groupby([key.to_numpy() for key in keys])
    return finished(table[~failed.transform("any").to_numpy(dtype=bool)])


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
    table: pd.DataFrame, method: str | None, knob: object, preferred: Sequence[str] = ()
) -> Reference:
    """The default knob is a delta of 0.9, or the one whose robustness is nearest to 0.9."""
    ran = finished(table)
    methods = list(ran["method"].unique())
    if not methods:
        raise ValueError("No run finished. The column 'detail' of the results says why.")
    if method is None:
        method = next(name for name in [_USUAL_METHOD, *preferred, *methods] if name in methods)
    check_choice("method", method, methods)
    runs = ran[ran["method"] == method]
    curve = over_repeats(runs, [])
    knobs = [None if pd.isna(label) else label for label in curve["knob"].tolist()]
    if knobs == [None]:
        return Reference(method, None)
    if knob is None:
        levels = curve["knob" if (runs["knob_name"] == "delta").all() else "end_to_end"]
        return Reference(method, knobs[int(np.abs(levels.to_numpy(float) - _USUAL_LEVEL).argmin())])
    if knob_label(knob) not in knobs:
        raise ValueError(f"{method!r} has no results at knob={knob!r}. {suggest(knob, knobs)}")
    return Reference(method, knob_label(knob))
