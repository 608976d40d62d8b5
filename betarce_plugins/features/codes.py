"""What a column's numbers show: which are codes and not amounts, and whether only a few occur."""

from __future__ import annotations

import re

import numpy as np

_MOST_CODES = 4  # at one end of a column, as -9, -8 and -7 are
_FEWEST_ROWS, _ROWS_FOR_EACH = 5, 3  # a code repeats, and the last values of a tail do not
_MANY_VALUES = 8  # with fewer, a far value may just be the dearest of some prices
_LOOKS_LIKE_A_CODE = re.compile(r"9+[6-9]|77+|88+")
# The gap before a high code, over the range of the real values: for a 999, and for a 365243.
_GAP_BEFORE_NINES, _GAP_BEFORE_OTHERS = 0.25, 5
_UNKNOWN = re.compile(
    r"[?-]*|unknown\b.*|no known .+|missing|n/a|nan|null|xna|unspecified|undisclosed"
    r"|not (known|given|stated|specified|provided|available)"
)
_FEW_VALUES = 12
# The share of values that were seen only once estimates how often an unseen one will turn up
# (Good, 1953).
_MOST_UNSEEN = 0.05


def find_codes(values: np.ndarray, counts: np.ndarray) -> tuple[float, ...]:
    """Repeated whole numbers that stand apart at an end, given the sorted, distinct values."""
    low = _codes_below(values, counts)
    high = _codes_above(values[low:], counts[low:])
    return (*values[:low].tolist(), *values[len(values) - high :].tolist())


def few_values(values: np.ndarray, counts: np.ndarray) -> tuple[float, ...]:
    """The values, if the column keeps to a few, and rounding alone would not keep advice there."""
    if not 1 < len(values) <= _FEW_VALUES or (_are_whole(values) and np.diff(values).max() == 1):
        return ()
    # The commonest value is no evidence: a column of many zeros may still hold any amount.
    is_settled = (counts == 1).sum() <= _MOST_UNSEEN * (counts.sum() - counts.max())
    return tuple(values.tolist()) if is_settled else ()


def means_unknown(level: str) -> bool:
    """Whether it stands for "no record". "NA" may be North America, and "none" an answer."""
    return bool(_UNKNOWN.fullmatch(level.strip().lower().replace("_", " ")))


def _codes_below(values: np.ndarray, counts: np.ndarray) -> int:
    """How many of the first values are codes."""
    n_negative = int((values < 0).sum())
    if _could_be_codes(values[:n_negative], counts[:n_negative]) and len(values) > n_negative + 1:
        real = values[n_negative:]
        if real[0] - values[n_negative - 1] >= 2 * np.median(np.diff(real[:_MANY_VALUES])):
            return n_negative
        # Without a gap, as from -1 to 0, the counts must break: a signed column's fall smoothly.
        ours, first, second = counts[n_negative - 1 : n_negative + 2]
        is_spike = ours > 3 * max(first, second)
        is_cliff = n_negative == 1 and ours < first / 2 and first >= second
        if len(real) >= _MANY_VALUES and (is_spike or is_cliff):
            return n_negative
    return _codes_above(-values[::-1], counts[::-1])  # such as -999 in a signed column


def _codes_above(values: np.ndarray, counts: np.ndarray) -> int:
    """How many of the last values are codes."""
    for count in range(min(_MOST_CODES, len(values) - 2), 0, -1):
        real, far = values[:-count], values[-count:]
        if far[0] <= 0 or not _could_be_codes(far, counts[-count:]):
            continue
        gap, span, steps = far[0] - real[-1], real[-1] - real[0], np.diff(real)
        if all(_LOOKS_LIKE_A_CODE.fullmatch(f"{value:.0f}") for value in far):
            is_dense = (
                len(real) >= _MANY_VALUES or steps.max() == 1 or gap > _GAP_BEFORE_OTHERS * span
            )
            if is_dense and gap > max(_GAP_BEFORE_NINES * span, 2 * np.median(steps)):
                return count
        elif count == 1 and len(real) > _FEW_VALUES and gap > _GAP_BEFORE_OTHERS * span:
            return count
    return 0


def _could_be_codes(values: np.ndarray, counts: np.ndarray) -> bool:
    repeat = counts.sum() >= max(_FEWEST_ROWS, _ROWS_FOR_EACH * len(values))
    return bool(len(values) <= _MOST_CODES and repeat and _are_whole(values))


def _are_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())
