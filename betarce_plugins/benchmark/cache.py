"""Finished work on disk, so that a killed run resumes where it was."""

from __future__ import annotations

import hashlib
import json
import platform
from pathlib import Path
from typing import Callable, TypeVar

import cloudpickle

from .._compat import installed_version
from .._support import atomic_path
from .._types import Json, Setting
from .._version import __version__
from .fingerprints import source_digest

T = TypeVar("T")
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "xgboost", "torch", "numba")
_LIBRARIES_OF_METHODS = ("carla-recourse", "cmaes", "dice-ml", "ellice", "treecf")


def digest(*parts: Json) -> str:
    """A name for these plain values that is the same on every machine."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


def library_versions() -> dict[str, str]:
    versions = {name: installed_version(name) for name in (*_LIBRARIES, *_LIBRARIES_OF_METHODS)}
    installed = {name: version for name, version in versions.items() if version}
    return {"python": platform.python_version(), "betarce_plugins": __version__, **installed}


class Cache:
    """Values by key. Any edit to this package, or another version of a library, starts afresh."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._code = digest(source_digest(), library_versions())

    def find(self, key: Json) -> Setting:
        """The stored value, or None."""
        try:
            return cloudpickle.loads(self._path(key).read_bytes())
        except Exception:  # noqa: BLE001  (a damaged pickle can raise anything; it is made anew)
            return None

    def store(self, key: Json, value: T) -> T:
        self._folder.mkdir(parents=True, exist_ok=True)
        with atomic_path(self._path(key)) as scratch:
            scratch.write_bytes(cloudpickle.dumps(value))
        return value

    def get(self, key: Json, compute: Callable[[], T]) -> T:
        found = self.find(key)
        return self.store(key, compute()) if found is None else found

    def _path(self, key: Json) -> Path:
        return self._folder / f"{digest(self._code, key)}.pkl"
