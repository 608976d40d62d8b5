"""Plumbing that every layer may use."""

from __future__ import annotations

import difflib
import importlib
import numbers
import os
import random
import sys
import uuid
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, ContextManager, Iterable, Iterator

import numpy as np
from threadpoolctl import ThreadpoolController


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which could not be imported ({error}). Install the "
            f"'{extra}' extra: run pip install \".[{extra}]\" in the betarce_plugins checkout."
        ) from error


def suggest(name: Any, known: Iterable[Any]) -> str:
    """The sentence that follows the report of an unknown name."""
    options = list(known)
    by_text = {str(option): option for option in options}
    close = difflib.get_close_matches(str(name), by_text, n=1)
    if close:
        return f"Did you mean {by_text[close[0]]!r}?"
    shown = ", ".join(map(repr, options[:20]))
    return f"Choose from {shown}{', ...' if len(options) > 20 else '.'}"


def check_choice(name: str, value: Any, options: Iterable[str]) -> None:
    options = list(options)
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"Unknown {name} {value!r}. {suggest(value, options)}")


def check_count(name: str, value: Any, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")


def check_share(name: str, value: Any) -> None:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, such as 0.9; got {value!r}.")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    target = Path(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {target}: create the folder {target.parent} first.")
    scratch = target.with_name(f".{uuid.uuid4().hex}.{target.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        os.replace(scratch, target)
    finally:
        if scratch.exists():
            scratch.unlink()


@contextmanager
def global_seeds_restored() -> Iterator[None]:
    """Undo whatever foreign code does to the generators of `random`, numpy and torch."""
    torch = sys.modules.get("torch")
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    torch_state = torch.get_rng_state() if torch else None
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        if torch:
            torch.set_rng_state(torch_state)


def single_threaded() -> ContextManager[Any]:
    """Pin BLAS and OpenMP to one thread, so that sums round alike for any `n_jobs`."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    # Finding the pools is slow, and only an import can add one.
    return ThreadpoolController()
