"""Finished work on disk, so that a killed run resumes where it was."""

from __future__ import annotations

import hashlib
import inspect
import json
import pickle
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Callable, TypeVar

import numpy as np
import pandas as pd

from .._support import atomic_path
from .._types import Json, Setting
from .._version import __version__

T = TypeVar("T")
_VERSION = 1


def digest(*parts: object) -> str:
    """A name for these values that is the same in every process."""
    return hashlib.sha256(json.dumps(parts, default=_stable).encode()).hexdigest()[:20]


def _stable(value: Setting) -> Json:
    if isinstance(value, pd.DataFrame):
        return hashlib.sha256(value.to_csv(index=False).encode()).hexdigest()
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if inspect.ismethod(value):
        return value.__self__, value.__func__
    if inspect.isfunction(value):  # an edited function is another method
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        settings = [*cells, *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        return value.__qualname__, _instructions(value.__code__), list(map(_shallow, settings))
    kind = value if isinstance(value, type) else type(value)
    state = {} if value is kind else getattr(value, "__dict__", {})
    if kind.__module__.startswith("betarce_plugins."):
        return kind.__name__, {name: _keyed(part) for name, part in state.items()}
    methods = [part for part in vars(kind).values() if inspect.isfunction(part)]
    code = [_instructions(method.__code__) for method in methods]
    return kind.__qualname__, code, {name: _shallow(part) for name, part in state.items()}


def _keyed(value: Setting) -> Json:
    return list(value.items()) if isinstance(value, dict) else value  # JSON wants text as keys


def _shallow(value: Setting) -> Json:
    """Plain settings in full; of anything else, which may be huge or cyclic, only its kind."""
    if isinstance(value, (list, tuple, dict)):
        return [_shallow(part) for part in _keyed(value)]
    plain = value is None or isinstance(value, (str, int, float, np.generic))
    return value if plain else type(value).__qualname__


def _instructions(code: CodeType) -> Json:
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

    def path(self, key: object) -> Path:
        return self._folder / f"{digest(_VERSION, __version__, key)}.pkl"

    def get(self, key: object, compute: Callable[[], T]) -> T:
        path = self.path(key)
        if path.exists():
            return pickle.loads(path.read_bytes())
        value = compute()
        self._folder.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as scratch:
            scratch.write_bytes(pickle.dumps(value))
        return value
