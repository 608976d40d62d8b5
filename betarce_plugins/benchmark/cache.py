"""Finished work on disk, so that a killed run resumes where it was."""

from __future__ import annotations

import hashlib
import inspect
import json
import pickle
from functools import partial
from pathlib import Path
from typing import Any, Callable, TypeVar

import numpy as np
import pandas as pd

from .._support import atomic_path
from .._version import __version__

T = TypeVar("T")
_VERSION = 1


def digest(*parts: Any) -> str:
    """A name for these values that is the same in every process."""
    return hashlib.sha256(json.dumps(parts, default=_stable).encode()).hexdigest()[:20]


def _stable(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return hashlib.sha256(value.to_csv(index=False).encode()).hexdigest()
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if inspect.isfunction(value):  # an edited function is another method
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        settings = [cell for cell in cells if isinstance(cell, (str, int, float))]
        return value.__qualname__, _instructions(value.__code__), settings
    if type(value).__module__.startswith("betarce_plugins.") and hasattr(value, "__dict__"):
        return {name: part for name, part in vars(value).items() if not name.startswith("_")}
    return type(value).__qualname__


def _instructions(code: Any) -> Any:
    constants = [
        _instructions(c)
        if inspect.iscode(c)
        else sorted(repr(c))
        if isinstance(c, frozenset)
        else repr(c)
        for c in code.co_consts
    ]
    return code.co_code.hex(), code.co_names, constants


class Cache:
    """Values by key. Another version of this package or of the format starts afresh."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, key: Any) -> Path:
        return self._folder / f"{digest(_VERSION, __version__, key)}.pkl"

    def get(self, key: Any, compute: Callable[[], T]) -> T:
        path = self.path(key)
        if path.exists():
            return pickle.loads(path.read_bytes())
        value = compute()
        self._folder.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as scratch:
            scratch.write_bytes(pickle.dumps(value))
        return value
