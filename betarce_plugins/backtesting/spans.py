"""Times and stretches of time: reading them, and the calendar's arithmetic."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Union

import numpy as np
import pandas as pd
from pandas import offsets
from pandas.tseries.frequencies import to_offset

from .._support import check_count, is_number
from .._types import Column

Span = Union[int, str, timedelta, pd.DateOffset]  # a number of rows, or a stretch of time
CheckedSpan = Union[int, pd.DateOffset]

_MONTHS = {
    1: (offsets.MonthBegin, offsets.MonthEnd, offsets.BMonthBegin, offsets.BMonthEnd),
    3: (offsets.QuarterBegin, offsets.QuarterEnd, offsets.BQuarterBegin, offsets.BQuarterEnd),
    12: (offsets.YearBegin, offsets.YearEnd, offsets.BYearBegin, offsets.BYearEnd),
}
# pandas 3 no longer reads these, and they mean here what they did in earlier versions.
_SHORT_NAMES = {"M": offsets.MonthEnd, "Q": offsets.QuarterEnd, "Y": offsets.YearEnd}


def checked_times(time: Column, n_rows: int) -> pd.DatetimeIndex:
    if getattr(time, "shape", (len(time),)) != (n_rows,):
        raise ValueError(f"time must name a column of X, or hold a time for each of {n_rows} rows.")
    given = pd.Series(time).reset_index(drop=True)
    if given.isna().any():
        raise ValueError("time has missing values. Drop those rows, or give them a time.")
    if isinstance(given.dtype, pd.PeriodDtype):
        given = given.dt.start_time
    times = pd.DatetimeIndex(given if given.dtype.kind == "M" else _parsed(given))
    if not times.is_monotonic_increasing:
        row = int(np.argmax(times[1:] < times[:-1])) + 1
        raise ValueError(f"Row {row} is earlier than the one before it. Sort X and y by time.")
    return times


def _parsed(given: pd.Series) -> pd.Series:
    text = given.astype(str)
    # Numbers would be read as nanoseconds, and 01/02/2024 could be either of two days.
    if not text.str.match(r"\d{4}-\d\d").all():
        raise ValueError(
            f"time must hold dates, but starts with {given.tolist()[0]!r}. Convert it with "
            "pd.to_datetime(..., format=...)."
        )
    # Summer and winter time, as +02:00 and +01:00, have no common offset, so they become UTC.
    zones = text.str.extract(r":\d\d.*([+-]\d\d:?\d\d)$", expand=False)
    return pd.to_datetime(given, utc=True) if zones.nunique() > 1 else pd.to_datetime(given)


def checked_span(
    name: str, span: Span, times: pd.DatetimeIndex | None, may_be_zero: bool = False
) -> CheckedSpan:
    if is_number(span) and not isinstance(span, np.timedelta64):
        return check_count(name, span, minimum=0 if may_be_zero else 1)
    if times is None:
        raise ValueError(f"{name} must count rows; got {span!r}. For a duration, pass time= too.")
    try:
        offset = _as_offset(span)
        if may_be_zero and offset.n == 0:
            return 0
        advances = moved(times[0], offset) > times[0]
    except (TypeError, ValueError):
        advances = False
    if not advances:
        raise ValueError(
            f'{name} must count rows, or be a pandas offset such as "90D" or "3MS"; got {span!r}.'
        )
    return offset


def _as_offset(span: Span) -> pd.DateOffset:
    short = re.fullmatch(r"(\d*)([MQY])", span) if isinstance(span, str) else None
    if short:
        return _SHORT_NAMES[short[2]](int(short[1] or 1))
    return to_offset(pd.Timedelta(span) if isinstance(span, np.timedelta64) else span)


def moved(time: pd.Timestamp, offset: pd.DateOffset, count: int = 1) -> pd.Timestamp:
    """Move by `count` whole lengths of the offset. pandas would stop "1YS" at the next New Year."""
    if not count:
        return time
    if isinstance(offset, offsets.Tick) and not isinstance(offset, offsets.Day):
        return time + count * offset
    local = time.tz_localize(None)  # days go by the local clock, even those of 23 hours
    if type(offset) is pd.DateOffset and set(offset.kwds) == {"months"}:
        # pandas 1 would add them one by one, and never get back to the 31st after February.
        offset, count = pd.DateOffset(months=count * offset.n * offset.kwds["months"]), 1
    months = [n for n, kinds in _MONTHS.items() if isinstance(offset, kinds)]
    if months and not offset.is_on_offset(local):
        return _in_zone_of(time, local + pd.DateOffset(months=count * offset.n * months[0]))
    anchor = offset.rollback(local)
    return _in_zone_of(time, anchor + count * offset + (local - anchor))


def on_calendar(time: pd.Timestamp, step: pd.DateOffset, forward: bool = True) -> pd.Timestamp:
    """The nearest midnight that a step such as "MS" or "W" stops at. "30D" stops anywhere."""
    if isinstance(step, (offsets.Tick, offsets.Day)) or type(step) is pd.DateOffset:
        return time
    day = time.tz_localize(None).normalize()
    return _in_zone_of(time, step.rollforward(day) if forward else step.rollback(day))


def _in_zone_of(time: pd.Timestamp, local: pd.Timestamp) -> pd.Timestamp:
    """An hour that the clocks skip gives the next, and one that they repeat gives its first."""
    return local.tz_localize(time.tz, ambiguous=True, nonexistent="shift_forward")
