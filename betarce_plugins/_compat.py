"""What differs between the supported versions of Python and of our dependencies."""

from __future__ import annotations

import sys
from typing import Any

if sys.version_info >= (3, 8):
    from typing import Protocol
else:
    from typing_extensions import Protocol

__all__ = ["Protocol", "is_regressor"]


def is_regressor(model: Any) -> bool:
    """Like scikit-learn's, which since 1.6 raises for objects that are not its estimators."""
    from sklearn import base

    try:
        return bool(base.is_regressor(model))
    except AttributeError:
        return False
