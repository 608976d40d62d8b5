"""The baselines that run through their authors' own packages."""

from __future__ import annotations

from types import ModuleType

from ..._support import require
from ..case import Case
from ..method import NotApplicable


def optional_package(case: Case, name: str) -> ModuleType:
    """Each has an extra of its name. The import is not timed."""
    try:
        return case.prepare((optional_package, name), lambda: require(name, name))
    except ImportError as error:
        raise NotApplicable(str(error)) from error
