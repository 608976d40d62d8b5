"""What the training rows show about their columns: which are carried, and which belong together."""

from __future__ import annotations

import datetime
import re
from typing import Hashable, Sequence

import numpy as np
import pandas as pd

from .._types import Name
from .columns import LARGEST_EXACT_INTEGER, as_floats

# Text is free, like a name or a comment, if it differs in nearly every row.
_MOSTLY_DISTINCT, _FEWEST_TO_TELL = 0.9, 20
_DATES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, pd.Period)
# Take two independent flags that are expected to both be 1 in this many rows. The chance that they
# never are is e**-5, or 1 in 150.
_PROOF = 5


def cannot_move(column: pd.Series, is_categorical: bool) -> bool:
    """Whether it holds dates, lists, free text or huge identifiers, which advice can't change."""
    if column.dtype.kind in "mMc" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if column.dtype.kind in "iu":
        return not is_categorical and (np.abs(as_floats(column)) > LARGEST_EXACT_INTEGER).any()
    if column.dtype.kind in "bf":
        return False
    cells = column.dropna().tolist()
    kinds = set(map(type, cells))
    if any(issubclass(kind, _DATES) or not issubclass(kind, Hashable) for kind in kinds):
        return True
    is_text = column.dtype.name != "category" and all(issubclass(kind, str) for kind in kinds)
    is_free = len(set(cells)) > max(_MOSTLY_DISTINCT * len(cells), _FEWEST_TO_TELL)
    return is_text and is_free and not is_categorical


def dummy_groups(frame: pd.DataFrame, taken: Sequence[Name]) -> dict[Name, list[Name]]:
    """Groups of 0/1 columns that encode one category. A group cannot have a `taken` name."""
    numbers = ((name, as_floats(frame[name])) for name in frame if frame[name].dtype.kind in "biuf")
    flags = {name: v == 1 for name, v in numbers if ((v == 0) | (v == 1)).all() and not v.all()}
    groups: dict[Name, list[Name]] = {}

    def keep(label: str, members: list[Name]) -> None:
        while label in taken or label in groups:
            label += "_*"
        groups[label] = members
        for member in members:
            del flags[member]

    sharing: dict[str, list[Name]] = {}
    for name in flags:
        for separator in re.finditer(r"(?<=.)[_=]", name) if isinstance(name, str) else ():
            sharing.setdefault(name[: separator.start()], []).append(name)
    # The shortest prefix first, since a level's own name may hold further separators.
    for prefix in sorted(sharing, key=len):
        members = [name for name in sharing[prefix] if name in flags]
        if len(members) > 1 and _is_proven([flags[name] for name in members]):
            keep(prefix, members)
    for first in list(flags):
        members = _exclusive_with(first, flags) if first in flags else []
        if len(members) > 1:
            keep("|".join(map(str, members)), members)
    return groups


def _is_proven(flags: Sequence[np.ndarray]) -> bool:
    """Whether no row has two of them, and chance would hardly explain that."""
    hot = np.sum(flags, axis=0)
    counts = np.sum(flags, axis=1).astype(float)
    meetings_by_chance = (counts.sum() ** 2 - (counts**2).sum()) / 2 / len(hot)
    return hot.max() == 1 and (hot.min() == 1 or meetings_by_chance >= _PROOF)


def _exclusive_with(first: Name, flags: dict[Name, np.ndarray]) -> list[Name]:
    """A group that the names do not show, so each member needs evidence from the rows."""
    members, covered = [first], flags[first].copy()
    for name, flag in flags.items():
        if name != first and flag.any() and not (flag & covered).any():
            members.append(name)
            covered |= flag
    if covered.all():  # exactly one in every row is no accident
        return members
    shares = {name: flags[name].mean() for name in members}
    meetings = {name: p * (covered.mean() - p) * len(covered) for name, p in shares.items()}
    return [name for name in members if meetings[name] >= 2 * _PROOF]
