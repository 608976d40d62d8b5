"""Cutting a table in time order into the training window of each origin."""

from __future__ import annotations

from datetime import timedelta
from typing import NamedTuple, Union

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ..._support import check_count
from ..._types import ArrayLike, Label

Span = Union[int, str, timedelta, pd.DateOffset]  # a number of rows, or a stretch of time
_CheckedSpan = Union[int, pd.DateOffset]


class Window(NamedTuple):
    origin: Label  # where it ends: a number of rows, or a time
    start: int
    end: int  # no row from here on may reach its advice


def checked_times(time: ArrayLike, n_rows: int) -> pd.DatetimeIndex:
    if np.shape(time) != (n_rows,):
        raise ValueError(f"time must name a column of X, or hold a time for each of {n_rows} rows.")
    given = pd.Series(time).reset_index(drop=True)
    if given.isna().any():
        raise ValueError("time has missing values. Drop those rows, or give them a time.")
    # Numbers would be read as nanoseconds, and 01/02/2024 could be either of two days.
    if given.dtype.kind != "M" and not given.astype(str).str.match(r"\d{4}-\d\d").all():
        raise ValueError(
            f"time must hold dates, but starts with {given.tolist()[0]!r}. Convert it with "
            "pd.to_datetime(..., format=...)."
        )
    is_period = isinstance(given.dtype, pd.PeriodDtype)
    times = pd.DatetimeIndex(given.dt.start_time if is_period else pd.to_datetime(given))
    if not times.is_monotonic_increasing:
        row = int(np.argmax(times[1:] < times[:-1])) + 1
        raise ValueError(f"Row {row} is earlier than the one before it. Sort X and y by time.")
    return times


def cut(
    n_rows: int, times: pd.DatetimeIndex | None, window: Span | None, step: Span, start: Span | None
) -> list[Window]:
    """`window` is None if it grows. The first origin lies `start`, a window or a step in."""
    stride = _checked("step", step, times)
    length = None if window is None else _checked("window", window, times)
    first = (length or stride) if start is None else _checked("start", start, times)
    if times is None or isinstance(stride, int):
        windows = _by_rows(n_rows, times, length, stride, first)
    else:
        windows = _by_time(times, length, stride, first)
    if len(windows) < 2:
        extent = f"{n_rows} rows" if times is None else f"rows from {times[0]} to {times[-1]}"
        raise ValueError(
            f"The {extent} give {len(windows)} origins, and advice needs a later one to be "
            "checked at. Shorten window, step or start."
        )
    return windows


def _by_rows(
    n_rows: int,
    times: pd.DatetimeIndex,
    length: _CheckedSpan | None,
    stride: int,
    first: _CheckedSpan,
) -> list[Window]:
    first_end = first if isinstance(first, int) else int(times.searchsorted(times[0] + first))
    windows = []
    for end in range(first_end, n_rows + 1, stride):
        origin = end if times is None else times[end - 1]
        windows.append(Window(origin, _start(times, origin, end, length, "right"), end))
    return windows


def _by_time(
    times: pd.DatetimeIndex,
    length: _CheckedSpan | None,
    stride: pd.DateOffset,
    first: _CheckedSpan,
) -> list[Window]:
    if isinstance(first, int) and first >= len(times):
        return []
    origin = times[first] if isinstance(first, int) else times[0] + first
    windows: list[Window] = []
    while origin <= times[-1]:
        if len(windows) > len(times):
            raise ValueError("step gives more origins than there are rows. Make it longer.")
        end = int(times.searchsorted(origin))
        windows.append(Window(origin, _start(times, origin, end, length, "left"), end))
        origin += stride
    return windows


def _start(
    times: pd.DatetimeIndex, origin: Label, end: int, length: _CheckedSpan | None, side: str
) -> int:
    """A stretch of time includes one of its two ends, and `side` says which."""
    if length is None:
        return 0
    if isinstance(length, int):
        return max(end - length, 0)
    return int(times.searchsorted(origin - length, side))


def _checked(name: str, span: Span, times: pd.DatetimeIndex | None) -> _CheckedSpan:
    if isinstance(span, (int, float, np.number)) and not isinstance(span, np.timedelta64):
        check_count(name, span)
        return int(span)
    if times is None:
        raise ValueError(f"{name} must count rows; got {span!r}. For a duration, pass time= too.")
    try:
        offset = to_offset(pd.Timedelta(span) if isinstance(span, np.timedelta64) else span)
        advances = times[0] + offset > times[0]
    except (TypeError, ValueError):
        advances = False
    if not advances:
        raise ValueError(
            f'{name} must count rows, or be a pandas offset such as "90D" or "3MS"; got {span!r}.'
        )
    return offset
