"""Plumbing that every layer may use."""

from __future__ import annotations

import difflib
import glob
import importlib
import itertools
import math
import numbers
import os
import shutil
import stat
import uuid
from contextlib import contextmanager, nullcontext, suppress
from decimal import Decimal
from pathlib import Path
from types import ModuleType
from typing import Iterable, Iterator, Mapping, SupportsInt, cast

import numpy as np
import pandas as pd

from ._compat import lock
from ._types import Label, Name

_NUMBERS = (numbers.Real, Decimal)
_LABELLED = (pd.DataFrame, pd.Series)
_FORMULA_STARTS = ("'", "=", "+", "-", "@", "\t", "\r")  # with the apostrophe, so it can be undone
_MOST = 10**9  # of a count that is only a cap, or picks among rows: more than a table in memory has
_MOST_JOBS = 4096  # each is a process, and no machine has more cores


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which could not be imported ({error}). Install the "
            f"'{extra}' extra: run pip install \".[{extra}]\" in the betarce_plugins checkout."
        ) from error


def suggest(name: object, known: Iterable[object]) -> str:
    """The sentence that follows the report of an unknown name."""
    options = list(known)
    by_text = {str(option): option for option in options}
    close = difflib.get_close_matches(str(name), by_text, n=1)
    if close:
        return f"Did you mean {by_text[close[0]]!r}?"
    shown = ", ".join(map(repr, options[:20]))
    return f"Choose from {shown}{', ...' if len(options) > 20 else '.'}"


def check_choice(name: str, value: object, options: Iterable[str]) -> str:
    options = list(options)
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"Unknown {name} {value!r}. {suggest(value, options)}")
    return value


def is_number(value: object) -> bool:
    return isinstance(value, _NUMBERS)


def as_float(value: object) -> float:
    """Any kind of number as it is written: 0.1 for a float32's 0.1. NaN for anything else."""
    if not isinstance(value, _NUMBERS):
        return math.nan
    try:
        return float(str(value) if isinstance(value, np.floating) else value)
    except OverflowError:
        return math.inf if cast(float, value) > 0 else -math.inf


def check_count(name: str, value: object, minimum: int = 1, maximum: float = _MOST) -> int:
    is_whole = isinstance(value, numbers.Integral) or as_float(value).is_integer()
    count = int(cast(SupportsInt, value)) if is_whole and not isinstance(value, bool) else None
    if count is None or count < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")
    if count > maximum:
        raise ValueError(f"{name} is {count:,}, but the limit is {maximum:,}. Lower it.")
    return count


def check_share(name: str, value: object) -> float:
    if not 0 < as_float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, such as 0.9; got {value!r}.")
    return as_float(value)


def check_amount(name: str, value: object, may_be_zero: bool = True) -> float:
    amount = math.nan if isinstance(value, bool) else as_float(value)
    if not 0 <= amount < math.inf or not (amount or may_be_zero):
        least = "0 or more" if may_be_zero else "more than 0"
        raise ValueError(f"{name} must be a finite number, {least}; got {value!r}.")
    return amount


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, (bool, np.bool_, int)) or value not in (True, False):
        raise TypeError(f"{name} is True or False; got {value!r}.")
    return bool(value)


def check_jobs(n_jobs: object) -> int | None:
    if n_jobs is None:
        return None
    if n_jobs == 0 or not as_float(n_jobs).is_integer():
        raise ValueError(f"n_jobs must count workers, or be -1 for every core; got {n_jobs!r}.")
    return check_count("n_jobs", n_jobs, -_MOST_JOBS, _MOST_JOBS)


def check_same_order(tables: Mapping[str, object]) -> None:
    """Rows pair by position. The same index labels in another order say that they should not."""
    labelled = [(name, t.index) for name, t in tables.items() if isinstance(t, _LABELLED)]
    for (name, labels), (other, others) in itertools.combinations(labelled, 2):
        if len(labels) == len(others) and _are_shuffled(labels, others):
            raise ValueError(
                f"{name} and {other} have the same index labels in another order, so rows would be "
                f"paired with the wrong person. Pass {other}.loc[{name}.index]; or, if they do "
                "belong together by position, give both the same index."
            )


def _are_shuffled(labels: pd.Index, others: pd.Index) -> bool:
    ours, theirs = set(labels), set(others)
    if ours == theirs:
        return not labels.equals(others)
    if any(index.equals(pd.RangeIndex(len(index))) for index in (labels, others)):
        return False  # it only counts the rows
    misplaced = {one for one, other in zip(labels, others) if one != other} & theirs
    return 2 * len(misplaced) > max(len(ours), len(theirs))  # a few may meet by chance


def by_feature(name: str, given: object) -> dict[Name, object]:
    """A copy of a setting that has features as its keys."""
    if not isinstance(given, Mapping):
        raise TypeError(f"{name} must be a dict with features as keys; got {given!r}.")
    return dict(given)


def as_text_cell(cell: Label) -> Label:
    """A spreadsheet runs a cell that starts like a formula. A leading apostrophe keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


@contextmanager
def atomic_path(path: str | os.PathLike[str], private: bool = False) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds.

    A `private` file holds people's rows, so only its owner may read it. A file that is replaced
    passes on its mode, unless that would open a private one to everybody.
    """
    target = Path(os.path.realpath(path))  # a link keeps pointing at the new content
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {target}: create the folder {target.parent} first.")
    scratch = target.with_name(f".{uuid.uuid4().hex}.{target.name}")
    try:
        replaces = target.exists()
        if private or replaces:  # the old file may be private too
            scratch.touch(mode=0o600)
        with _only_scratch_of(target, scratch) if private else nullcontext():
            yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if replaces and not (private and target.stat().st_mode & stat.S_IROTH):
            shutil.copymode(target, scratch)
        os.replace(scratch, target)
    finally:
        if scratch.exists():
            scratch.unlink()


@contextmanager
def _only_scratch_of(target: Path, scratch: Path) -> Iterator[None]:
    """Remove what a killed writer left behind. A living one holds a lock on its scratch file."""
    with scratch.open("rb") as held:
        with suppress(OSError):  # some network drives have no locks, and then nothing is removed
            lock(held)
        for other in target.parent.glob(f".{'[0-9a-f]' * 32}.{glob.escape(target.name)}"):
            with suppress(OSError):
                with other.open("rb") as file:
                    lock(file)
                other.unlink()  # on Windows, this fails while it is open
        yield


def write_text(path: str | os.PathLike[str], text: str, private: bool = False) -> None:
    with atomic_path(path, private) as scratch:
        scratch.write_text(text, encoding="utf-8")
