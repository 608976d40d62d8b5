"""What a user's code fetches only as it runs: modules, files and environment variables."""

from __future__ import annotations

import dis
import hashlib
import os
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType
from typing import NamedTuple

from .running.fingerprints import imports_of, is_installed, is_users, reached

# Calls that run code which no import statement names.
_LOADERS = {"__import__", "import_module", "exec_module", "run_module", "run_path"}
# A file counts only for code that reads, or a method that writes a log could never resume.
_READER = re.compile(
    r"read(lines?|_\w+)?|load(txt|mat|_model)?|genfromtxt|fromfile|(Dict)?[Rr]eader"
)
_CODE_SUFFIXES = (".py", ".so", ".pyd")


class Outside(NamedTuple):
    contents: dict[str, str]  # the state of each module, file and variable
    blind_spot: str | None  # what the code does that cannot be followed


def outside(value: object) -> Outside:
    """Modules are read, not imported: importing could run a script that the code never calls."""
    contents: dict[str, str] = {}
    texts: set[str] = set()
    names: list[str] = []  # once for each use
    waiting, changes_path, absent = [value], False, []
    while waiting:
        for item in reached(waiting.pop()):
            if isinstance(item, (str, Path)):
                texts.add(str(item))
            elif isinstance(item, CodeType):
                words = [step.argval for step in dis.get_instructions(item)]
                names += [word for word in words if word in item.co_names]
                changes_path |= ("sys", "path") in zip(words, words[1:])
            for package in _imported(item):
                if f"import {package}" not in contents:
                    contents[f"import {package}"], code = _package(package)
                    absent += [] if contents[f"import {package}"] else [package]
                    waiting.append(code)
    contents.update({f"${name}": text for name, text in os.environ.items() if name in texts})
    reads = list(filter(_READER.fullmatch, names))
    files = [text for text in texts if reads and "\0" not in text and os.path.isfile(text)]
    contents.update({f"file {file}": _digest(Path(file)) for file in files})

    loaders = _LOADERS.intersection(names)
    if loaders:
        return Outside(contents, f"loads code with {min(loaders)}")
    if absent and changes_path:
        return Outside(contents, f"changes sys.path and imports {absent[0]}")
    if len(reads) > len(files):
        calls = ", ".join(sorted(set(reads)))
        return Outside(contents, f"reads from a path that it does not spell out (with {calls})")
    return Outside(contents, None)


def _imported(item: object) -> list[str]:
    if isinstance(item, FunctionType) and is_users(item):  # which knows what `from .` means
        return imports_of(item.__code__, item.__globals__.get("__package__"))
    return imports_of(item, None) if isinstance(item, CodeType) else []


def _package(name: str) -> tuple[str, list[CodeType]]:
    """The state of a top-level module with all that it contains, and the user's code in it."""
    try:
        spec = find_spec(name)
    except ValueError:  # it was made in memory, where the fingerprint sees it
        return "in memory", []
    if spec is None:
        return "", []
    folders = list(map(Path, spec.submodule_search_locations or ()))
    files = [Path(str(spec.origin))] if spec.has_location else []
    if all(is_installed(str(path)) for path in [*folders, *files]):
        return f"installed {[path.stat().st_mtime_ns for path in files if path.exists()]}", []
    files += [f for folder in folders for f in folder.rglob("*") if f.suffix in _CODE_SUFFIXES]
    files, code = sorted(set(filter(Path.is_file, files))), []
    for file in files:
        with suppress(SyntaxError, ValueError):  # it is compiled, or could not be imported either
            code.append(compile(file.read_bytes(), file, "exec", dont_inherit=True))
    return str({str(file): _digest(file) for file in files}), code


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
