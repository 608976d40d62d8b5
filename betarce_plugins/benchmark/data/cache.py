"""Finished work on disk, so that a killed run resumes where it was."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import stat
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Callable, TypeVar, cast

import cloudpickle

from ..._compat import installed_version
from ..._support import atomic_path
from ..._types import Json
from ..._version import __version__

T = TypeVar("T")
PACKAGE = Path(__file__).resolve().parents[2]
_DIGEST_LENGTH = 20  # stored digests depend on it
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "xgboost", "torch", "numba")
_LIBRARIES_OF_METHODS = ("carla-recourse", "cmaes", "dice-ml", "ellice", "treecf")


def digest(*parts: Json) -> str:
    """A name for these plain values that is the same on every machine."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:_DIGEST_LENGTH]


@lru_cache(maxsize=1)
def source_digest() -> str:
    """A digest of this package's code, whatever its line endings."""
    return digest(*(file.read_text(encoding="utf-8") for file in sorted(PACKAGE.rglob("*.py"))))


def library_versions() -> dict[str, str]:
    versions = {name: installed_version(name) for name in (*_LIBRARIES, *_LIBRARIES_OF_METHODS)}
    installed = {name: version for name, version in versions.items() if version}
    return {"python": platform.python_version(), "betarce_plugins": __version__, **installed}


def default_folder(out: Path) -> Path:
    """The cache for the results in `out`. It lies elsewhere, because people publish results."""
    home = Path(os.environ.get("XDG_CACHE_HOME", ""))
    home = home if home.is_absolute() else Path.home() / ".cache"  # as the XDG standard asks
    out = out.resolve()
    return home / "betarce_plugins" / "benchmark" / f"{out.name}-{digest(str(out))}"


def remove_old_cache(out: Path) -> None:
    """Releases up to 0.2.0 left a cache among the results, and it holds people's rows."""
    for entry in out.glob(f"cache/{'[0-9a-f]' * _DIGEST_LENGTH}.pkl"):
        entry.unlink()
    with suppress(OSError):  # there is none, or the user keeps more in it
        (out / "cache").rmdir()


class Cache:
    """Values by key. Any edit to this package, or another version of a library, starts afresh."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._make_folder()
        status = folder.stat()
        if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & stat.S_IWOTH):
            raise ValueError(
                f"Other users can write to {folder}, and loading a cache runs the code in it. Name "
                "a folder that is yours alone with --cache-dir, or cache_dir= in Python."
            )
        self._code = digest(source_digest(), library_versions())

    def find(self, key: Json) -> object:
        """The stored value, or None."""
        try:
            return cloudpickle.loads(self._path(key).read_bytes())
        except Exception:  # noqa: BLE001  (a damaged pickle can raise anything; it is made anew)
            return None

    def store(self, key: Json, value: T) -> T:
        self._make_folder()  # a cluster's worker may lack it
        with atomic_path(self._path(key), private=True) as scratch:
            scratch.write_bytes(cloudpickle.dumps(value))
        return value

    def get(self, key: Json, compute: Callable[[], T]) -> T:
        found = self.find(key)
        return self.store(key, compute()) if found is None else cast(T, found)

    def _make_folder(self) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _path(self, key: Json) -> Path:
        return self._folder / f"{digest(self._code, key)}.pkl"
