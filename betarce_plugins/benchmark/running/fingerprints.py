"""Cache keys for a user's functions and objects, which change with any edit that could matter."""

from __future__ import annotations

import copyreg
import dis
import hashlib
import io
import os
import pickle
import re
import site
import sys
import sysconfig
import uuid
import warnings
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Iterator, Mapping

from ...diagnostics.refusals import BetaRCEWarning
from ..data.cache import PACKAGE, Cache, digest

_LEFT_TO_PICKLE = {type(None), bool, int, float, bytes, list, tuple, dict}
# What Python itself keeps in a class or a module. Some of it differs from process to process.
_BOOKKEEPING = {"__builtins__", "__cached__", "__dict__", "__doc__", "__file__", "__firstlineno__"}
_BOOKKEEPING |= {"__loader__", "__slotnames__", "__spec__", "__warningregistry__", "__weakref__"}
_BOOKKEEPING |= {"_abc_impl"}
# Calls that run code which no import statement names.
_LOADERS = {"__import__", "import_module", "exec_module", "run_module", "run_path"}
# A file counts only for code that reads. Otherwise a method that writes a log could never resume.
_READER = re.compile(
    r"read(lines?|_\w+)?|load(txt|mat|_model)?|genfromtxt|fromfile|(Dict)?[Rr]eader"
)


class NotResumableWarning(BetaRCEWarning):
    """Part of a suite cannot be cached. `figures` counts its reading calls and the files found."""


class CacheKeys:
    """Gives the keys for the parts of one suite."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._given: list[tuple[object, Fingerprint, str]] = []

    def of(self, name: str, value: object) -> str:
        found = Fingerprint(value)
        if found.blind_spot:
            message = (
                f"{name!r} is computed anew in every run, because the cache could miss an edit: it "
                f"{found.blind_spot}. For a run that can resume, load that first and pass it in."
            )
            warnings.warn(NotResumableWarning(message, found.figures), stacklevel=2)
            return uuid.uuid4().hex
        key = str(self._cache.find(("became", found.digest)) or found.digest)
        self._given.append((value, found, key))
        return key

    def close(self) -> None:
        """After the run, let a method that changed its state, say by logging, keep its key."""
        for value, before, key in self._given:
            after = Fingerprint(value)
            # A file that changed during the run may well have been edited, so it gets a new key.
            if before.fetched.items() <= after.fetched.items() and after.digest != before.digest:
                self._cache.store(("became", after.digest), key)


class Fingerprint(pickle.Pickler):
    """A digest of a value's pickle, in which code is described by what it does.

    Even cloudpickle stores an importable function by its name alone, which would hide an edit.

    Attributes:
        fetched: The state of each module, file and environment variable that the code reads.
        blind_spot: Something that it does and that cannot be followed, or None.
    """

    def __init__(self, value: object) -> None:
        stream = io.BytesIO()
        super().__init__(stream, protocol=4)
        self.fetched: dict[str, str] = {}
        self.blind_spot: str | None = None
        self._described: dict[int, tuple[int, object]] = {}  # holding it keeps its id from reuse
        self._texts: set[str] = set()
        self._names: list[str] = []  # that the code uses, in order
        self._waiting = [value]
        try:
            while self._waiting:
                self.dump(self._waiting.pop())
        except (pickle.PicklingError, RecursionError) as error:
            self.blind_spot = f"holds an object that cannot be pickled ({error})"
        self._add_files_and_variables()
        self.digest = digest(_sha256(stream.getvalue()), sorted(self.fetched.items()))

    def persistent_id(self, item: object) -> int | bytes | None:
        """Pickle asks this about every object. What is answered is stored in the object's place."""
        if isinstance(item, (str, Path)):
            self._texts.add(str(item))
        if type(item) is str:  # or it would matter whether two equal strings are one object
            return item.encode(errors="surrogatepass")
        if id(item) not in self._described:
            parts = None if type(item) in _LEFT_TO_PICKLE else _description(item)
            if parts is None:
                return None
            self._described[id(item)] = len(self._described), item
            self._waiting.append([type(item).__qualname__, *parts])
            if isinstance(item, CodeType):
                words = [step.argval for step in dis.get_instructions(item)]
                self._names += [word for word in words if word in item.co_names]
                self._add_packages(_imports(item, None))
            elif isinstance(item, FunctionType) and not _library(item.__globals__.get("__name__")):
                self._add_packages(_imports(item.__code__, item.__globals__.get("__package__")))
        return self._described[id(item)][0]

    def _add_packages(self, packages: list[str]) -> None:
        """Their files are read but not imported, as that could run a script that is never used."""
        for package in packages:
            if f"import {package}" not in self.fetched:
                self.fetched[f"import {package}"], code = _package_state(package)
                self._waiting.append(code)

    def _add_files_and_variables(self) -> None:
        names, texts = self._names, self._texts
        absent = [statement for statement, state in self.fetched.items() if not state]
        reads = list(filter(_READER.fullmatch, names))
        files = [text for text in texts if reads and "\0" not in text and os.path.isfile(text)]
        self.fetched.update({f"file {file}": _sha256(Path(file).read_bytes()) for file in files})
        self.fetched.update({f"${name}": os.environ[name] for name in texts & set(os.environ)})
        self.figures = {"reading_calls": len(reads), "files_found": len(files)}
        if _LOADERS.intersection(names):
            self.blind_spot = f"loads code with {min(_LOADERS.intersection(names))}"
        elif absent and ("sys", "path") in zip(names, names[1:]):
            self.blind_spot = f"changes sys.path in order to {absent[0]}"
        elif len(reads) > len(files):
            self.blind_spot = f"calls {' or '.join(sorted(set(reads)))} on a path that it computes"


def _description(item: object) -> list[object] | None:
    """What identifies an object. None if its pickle does."""
    if isinstance(item, (set, frozenset)):  # their order differs from process to process
        return sorted(item, key=lambda member: Fingerprint(member).digest)
    if isinstance(item, CodeType):  # without line numbers, so that moving a function is no edit
        return [item.co_code, item.co_names, item.co_consts]
    if isinstance(item, FunctionType):
        return _function_description(item)
    if isinstance(item, ModuleType):
        return _library(item.__name__) or [item.__name__, _members(vars(item))]
    if isinstance(item, type):
        contents = _library(item.__module__) or [item.__bases__, _members(vars(item))]
        return [item.__qualname__, *contents]
    if isinstance(item, (staticmethod, classmethod, property)):
        return [item.fget if isinstance(item, property) else item.__func__]
    if "torch" in sys.modules and isinstance(item, sys.modules["torch"].Tensor):
        return [item.detach().cpu().tolist()]  # its pickle holds an address
    try:
        reduced = None if type(item) in copyreg.dispatch_table else item.__reduce_ex__(4)
    except Exception:  # noqa: BLE001  (a lock, an open file and the like each raise another error)
        return [type(item), getattr(item, "__dict__", None)]
    # Such an object would be pickled by its name alone, as a function under lru_cache is.
    return [reduced, getattr(item, "__wrapped__", None)] if isinstance(reduced, str) else None


def _function_description(function: FunctionType) -> list[object]:
    scope, bound = function.__globals__, [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the variable has no value yet
            bound.append(cell.cell_contents)
    library = _library(scope.get("__name__"))
    if library:  # it may still close over the user's code, as a decorator does
        return [*library, function.__qualname__, bound]
    names = [name for block in _blocks(function.__code__) for name in block.co_names]
    used = {name: scope[name] for name in names if name in scope}
    # An import in the body gets a loaded module as it is, whatever its file says by now.
    packages = _imports(function.__code__, scope.get("__package__"))
    loaded = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    modules = [sys.modules[name] for name in sorted(loaded) if not _library(name)]
    return [function.__code__, bound, vars(function), _members(used), modules]


def _members(members: Mapping[str, object]) -> dict[str, object]:
    return {name: member for name, member in members.items() if name not in _BOOKKEEPING}


def _blocks(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _blocks(constant)


def _imports(code: CodeType, package: str | None) -> list[str]:
    """The top-level modules that code imports. A relative import means `package`."""
    names = []
    for part in _blocks(code):
        steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
        for dots, step in zip(steps, steps[2:]):  # the names after `import` lie between the two
            if step.opname == "IMPORT_NAME":
                names.append(package if dots.argval else step.argval)
    return [name.partition(".")[0] for name in names if name]


def _package_state(name: str) -> tuple[str, list[CodeType]]:
    """The state of a top-level module with all that it contains, and the user's code in it."""
    try:
        spec = find_spec(name)
    except ValueError:  # it was made in memory, and is described with the function that imports it
        return "in memory", []
    if spec is None:
        return "", []
    folders = list(map(Path, spec.submodule_search_locations or ()))
    files = [Path(str(spec.origin))] if spec.has_location else []
    if all(_is_installed(str(path)) for path in [*folders, *files]):
        return f"installed {[path.stat().st_mtime_ns for path in files if path.exists()]}", []
    files += [f for top in folders for f in top.rglob("*") if f.suffix in (".py", ".so", ".pyd")]
    sources, code = {str(file): file.read_bytes() for file in sorted(files) if file.is_file()}, []
    for file, source in sources.items():
        with suppress(SyntaxError, ValueError):  # it is compiled, or could not be imported either
            code.append(compile(source, file, "exec", dont_inherit=True))
    return str({file: _sha256(source) for file, source in sources.items()}), code


def _library(module: object) -> list[object]:
    """The name and version of an installed module. Nothing for a module that the user may edit."""
    name, top = str(module), str(module).partition(".")[0]
    package = sys.modules.get(top)
    file = getattr(sys.modules.get(name), "__file__", None) or getattr(package, "__file__", None)
    is_library = top in sys.builtin_module_names or (file and _is_installed(file))
    return [name, _version(package)] if is_library and name != "__main__" else []


@lru_cache(maxsize=None)
def _version(package: ModuleType | None) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some packages have deprecated the attribute
        return str(getattr(package, "__version__", ""))


@lru_cache(maxsize=None)
def _is_installed(file: str) -> bool:
    folders = [str(PACKAGE), sysconfig.get_path("stdlib"), site.getusersitepackages()]
    places = {Path(folder).resolve() for folder in [*folders, *site.getsitepackages()]}
    return not places.isdisjoint([Path(file).resolve(), *Path(file).resolve().parents])


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
