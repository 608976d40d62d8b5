"""Limits that are relative to the person's own value."""

from __future__ import annotations

import math
import re
from typing import Sequence, Union

from .._support import as_float, is_number
from .._types import Name

Amount = Union[float, str]  # text is a share of the person's value, such as "30%"
Reach = Union[Amount, Sequence[Union[Amount, None]]]
_SHARE = re.compile(r"\s*([-+]?(\d+\.?\d*|\.\d+))\s*%\s*")
_DIGITS = 13  # so that 15% above 46,700 is 53,705 and not 53,704.99999999999


def plain_reach(feature: Name, given: object) -> Reach:
    """One entry of `Constraints.reach`, checked, as plain numbers and text."""
    ends = list(given) if isinstance(given, (tuple, list)) else [given]
    sizes = [0 if end is None else _size(end) for end in ends]
    is_pair = len(ends) == 2 and sizes[0] <= 0 <= sizes[1]
    if not (is_pair or (ends == [given] and given is not None and sizes[0] >= 0)):
        raise ValueError(
            f'reach[{feature!r}] must be an amount such as 500, a share such as "30%", or (down, '
            f"up) with a minus sign on the way down, such as (-12, 0); got {given!r}."
        )
    plain = [end if end is None or isinstance(end, str) else as_float(end) for end in ends]
    return tuple(plain) if is_pair else plain[0] or 0.0


def range_of(reach: Reach, value: float) -> tuple[float, float]:
    """The least and the greatest value within this reach of a person's."""
    down, up = reach if isinstance(reach, (tuple, list)) else (reach, reach)
    return _moved(value, down, -1), _moved(value, up, 1)


def _moved(value: float, amount: object, sign: int) -> float:
    if amount is None:
        return sign * math.inf
    size = abs(_size(amount) * (value if isinstance(amount, str) else 1))
    return float(f"{value + sign * size:.{_DIGITS}g}") if size else value


def _size(amount: object) -> float:
    """NaN if it is no amount."""
    if isinstance(amount, str):
        share = _SHARE.fullmatch(amount)
        return float(share.group(1)) / 100 if share else math.nan
    return as_float(amount) if is_number(amount) else math.nan
