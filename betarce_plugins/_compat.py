"""What differs between the supported versions of Python and of our dependencies."""

from __future__ import annotations

import sys
from typing import Any

if sys.version_info >= (3, 8):
    from importlib import metadata
    from typing import Protocol
else:
    import importlib_metadata as metadata
    from typing_extensions import Protocol

__all__ = ["Protocol", "installed_version", "is_regressor"]


def is_regressor(model: Any) -> bool:
    """Like scikit-learn's, which since 1.6 raises for objects that are not its estimators."""
    from sklearn import base

    try:
        return bool(base.is_regressor(model))
    except AttributeError:
        return False


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
