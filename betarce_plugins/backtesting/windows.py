"""Cutting a table in time order into the training window of each origin."""

from __future__ import annotations

from typing import NamedTuple, Union

import pandas as pd

from .._types import Label
from .spans import CheckedSpan, Span, checked_span, moved, on_calendar

# Enough for daily origins over a year, or weekly ones over nine. It takes hours for a booster.
_MOST_ORIGINS = 500
_Point = Union[int, pd.Timestamp]  # a number of rows, or a time


class Window(NamedTuple):
    """The model trains on the rows from `start` to `end`. Those up to `now` have no label yet.

    Across a gap in the data, several origins have the same labelled rows. Of those, only the first
    `judges` earlier advice, and only the last `advises`, since the next model comes after it.
    """

    origin: Label  # a number of rows, or a time
    start: int
    end: int
    now: int
    judges: bool
    advises: bool


class Spans(NamedTuple):
    """As the user gave them. `window` is None if it grows."""

    step: Span
    window: Span | None
    start: Span | None
    delay: Span


def cut(
    n_rows: int, times: pd.DatetimeIndex | None, spans: Spans, n_models_each: int
) -> list[Window]:
    """The first origin comes after `start`; by default, after a window or a step and the delay."""
    step = checked_span("step", spans.step, times)
    length = None if spans.window is None else checked_span("window", spans.window, times)
    delay = checked_span("delay", spans.delay, times, may_be_zero=True)
    first: _Point
    if spans.start is not None:
        first = _after(times, 0, checked_span("start", spans.start, times))
    elif length is None and times is not None and not isinstance(step, int):
        first = _after(times, moved(on_calendar(times[0], step, forward=False), step), delay)
    else:
        first = _after(times, _after(times, 0, length or step), delay)

    if isinstance(step, int):
        ends = range(_n_before(times, first), n_rows + 1, step)
        _check_count(len(ends), n_rows, n_models_each)
        origins = [(end if times is None else times[end - 1], end) for end in ends]
    else:
        dates = _dates(times, first, step, n_models_each)
        origins = [(date, _n_before(times, date)) for date in dates]
    if len(origins) < 2:
        extent = f"{n_rows} rows" if times is None else f"rows from {times[0]} to {times[-1]}"
        raise ValueError(
            f"The {extent} give {len(origins)} origins (moments of retraining). A backtest needs "
            "one to give advice and a later one to check it. Shorten window, step, start or delay."
        )
    # A stretch of time includes one of its two ends. A step in rows stops just after a row.
    side = "right" if isinstance(step, int) else "left"
    windows: list[Window] = []
    for origin, now in origins:
        if isinstance(delay, int):
            end = max(now - delay, 0)
            last = origin if times is None or not delay else times[max(end - (side == "right"), 0)]
        else:
            last = moved(origin, delay, -1)
            end = min(_n_before(times, last, side), now)
        if length is None or isinstance(length, int):
            start = max(end - (length or end), 0)
        else:
            start = _n_before(times, moved(last, length, -1), side)
        has_new_rows = not windows or windows[-1].end != end
        if windows:
            windows[-1] = windows[-1]._replace(advises=has_new_rows)
        windows.append(Window(origin, start, end, now, judges=has_new_rows, advises=False))
    return windows


def _dates(
    times: pd.DatetimeIndex, first: _Point, step: pd.DateOffset, n_models_each: int
) -> list[pd.Timestamp]:
    if isinstance(first, int) and first >= len(times):
        return []
    first = on_calendar(times[first] if isinstance(first, int) else first, step)
    dates: list[pd.Timestamp] = []
    date = first
    while date <= times[-1]:
        if len(dates) == _MOST_ORIGINS:  # the rest may be millions, so they are not listed
            count = int(_MOST_ORIGINS * ((times[-1] - first) / (date - first))) + 1
            _check_count(count, len(times), n_models_each)
        dates.append(date)
        date = moved(first, step, len(dates))  # step by step, the 31st would stay a 28th
    return dates


def _after(times: pd.DatetimeIndex, point: _Point, span: CheckedSpan) -> _Point:
    if isinstance(span, int):
        return _n_before(times, point) + span if span else point
    if isinstance(point, int):
        return moved(times[point], span) if point < len(times) else len(times) + 1
    return moved(point, span)


def _n_before(times: pd.DatetimeIndex, point: _Point, side: str = "left") -> int:
    return point if isinstance(point, int) else int(times.searchsorted(point, side))


def _check_count(n_origins: int, n_rows: int, n_models_each: int) -> None:
    if n_origins > _MOST_ORIGINS:
        crowded = " That is more origins than there are rows." if n_origins > n_rows else ""
        raise ValueError(
            f"step gives {n_origins:,} origins, which would train {n_origins * n_models_each:,} "
            f"models.{crowded} The limit is {_MOST_ORIGINS} origins: make step longer, or backtest "
            "one part of the history at a time."
        )
