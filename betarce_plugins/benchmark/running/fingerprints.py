"""A name for all that a user's function or object could do, so that an edit is never missed."""

from __future__ import annotations

import dis
import hashlib
import site
import sys
import sysconfig
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Iterator, Mapping

import numpy as np

from ..._types import Setting

PACKAGE = Path(__file__).resolve().parents[1]
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...))
# What Python itself keeps in a class or a module. Some of it differs from process to process.
_BOOKKEEPING = {"__builtins__", "__dict__", "__doc__", "__firstlineno__", "__loader__"}
_BOOKKEEPING |= {"__slotnames__", "__spec__", "__warningregistry__", "__weakref__", "_abc_impl"}
_BOOKKEEPING |= {"__cached__", "__file__"}


def fingerprint(value: object) -> str:
    """Follows a function to its code, defaults, closure and globals, and an object to its state.

    An installed library counts by its name and version, and this package by its source.
    """
    hasher = hashlib.sha256()
    for item in reached(value):
        if type(item) in _PLAIN:
            hasher.update(item if isinstance(item, bytes) else f"{item!r},".encode())
    return hasher.hexdigest()[:20]


def reached(value: object) -> Iterator[object]:
    """Each object on the way, down to plain values that also spell out how they are linked."""
    waiting = [value]
    seen: dict[int, tuple[int, object]] = {}  # holding each object keeps its id from being reused
    while waiting:
        item = waiting.pop()
        if id(item) in seen:
            yield f"@{seen[id(item)][0]},".encode()
            continue
        yield item
        if type(item) not in _PLAIN:
            seen[id(item)] = len(seen), item
            parts = _parts(item)
            waiting += [*parts, len(parts), type(item).__qualname__]


def imports_of(code: CodeType, package: str | None) -> list[str]:
    """The top-level modules that code imports. A relative import means its own `package`."""
    names = []
    for part in _blocks(code):
        steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
        for dots, step in zip(steps, steps[2:]):  # the names after `import` lie between the two
            if step.opname == "IMPORT_NAME":
                names.append(package if dots.argval else step.argval)
    return [name.partition(".")[0] for name in names if name]


def is_users(function: FunctionType) -> bool:
    return not _installed(function.__globals__.get("__name__", ""))


@lru_cache(maxsize=1)
def source_digest() -> str:
    """Of this package's code, whatever its line endings."""
    files = sorted(PACKAGE.rglob("*.py"))
    return fingerprint([file.read_text(encoding="utf-8") for file in files])


def _parts(item: Setting) -> list[object]:
    if type(item) in (list, tuple):
        return list(item)
    if type(item) is dict:
        return [*item, *item.values()]
    if isinstance(item, (set, frozenset)):
        return [*sorted(map(fingerprint, item))]
    if isinstance(item, np.ndarray):
        return [
            item.shape,
            str(item.dtype),
            item.tolist() if item.dtype.hasobject else item.tobytes(),
        ]
    if isinstance(item, CodeType):
        return [item.co_code, item.co_names, item.co_consts]
    if isinstance(item, FunctionType):
        return _of_function(item)
    if isinstance(item, ModuleType):
        return _installed(item.__name__) or [item.__name__, _members(vars(item))]
    if isinstance(item, type):
        library = _installed(item.__module__, item.__qualname__)
        return library or [item.__qualname__, item.__bases__, _members(vars(item))]
    if isinstance(item, (staticmethod, classmethod, property)):
        return [item.fget if isinstance(item, property) else item.__func__]
    if _is_tensor(item):  # its pickle holds an address
        return [item.detach().cpu().tolist()]
    return _state(item)


def _of_function(function: FunctionType) -> list[object]:
    cells = [cell.cell_contents for cell in function.__closure__ or () if _is_filled(cell)]
    settings = [cells, function.__defaults__, function.__kwdefaults__]
    scope = function.__globals__
    library = _installed(scope.get("__name__", ""), function.__qualname__)
    if library:  # which may still close over the user's own, as a decorator does
        return [*library, *settings]
    names = [name for block in _blocks(function.__code__) for name in block.co_names]
    used = {name: scope[name] for name in names if name in scope}
    # An import in the body gets a loaded module as it is, whatever its file says by now.
    packages = imports_of(function.__code__, scope.get("__package__"))
    loaded = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    modules = [sys.modules[name] for name in sorted(loaded) if not _installed(name)]
    return [function.__code__, *settings, vars(function), _members(used), modules]


def _is_filled(cell: Setting) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True


def _blocks(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _blocks(constant)


def _members(members: Mapping[str, object]) -> dict[str, object]:
    return {name: member for name, member in members.items() if name not in _BOOKKEEPING}


def _is_tensor(item: object) -> bool:
    return "torch" in sys.modules and isinstance(item, sys.modules["torch"].Tensor)


def _state(item: Setting) -> list[object]:
    """What pickle would store. Of a lock or an open file that is nothing."""
    try:
        reduced = item.__reduce_ex__(2)
    except Exception:  # noqa: BLE001  (each kind of object refuses in its own way)
        return [type(item), getattr(item, "__dict__", None)]
    if isinstance(reduced, str):  # known by its name, as a cached function is
        return [reduced, getattr(item, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _installed(module: str, *names: str) -> list[object]:
    """A library's module by name and version; nothing for a module that the user may edit."""
    package = sys.modules.get(str(module).partition(".")[0])
    file = getattr(sys.modules.get(module), "__file__", None) or getattr(package, "__file__", None)
    is_built_in = str(module).partition(".")[0] in sys.builtin_module_names
    if module == "__main__" or not (is_built_in or (file and is_installed(file))):
        return []
    return [module, *names, str(getattr(package, "__version__", ""))]


@lru_cache(maxsize=None)
def is_installed(file: str) -> bool:
    folders = [str(PACKAGE), sysconfig.get_path("stdlib"), site.getusersitepackages()]
    folders += site.getsitepackages()
    return not {Path(folder).resolve() for folder in folders}.isdisjoint(
        [Path(file).resolve(), *Path(file).resolve().parents]
    )
