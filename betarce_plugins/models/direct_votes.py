"""Calling a fitted estimator's arithmetic on a plain matrix, without the checks around it.

The checks take most of a small call's time. Nothing is rebuilt or approximated here.
"""

from __future__ import annotations

import os
import sys

from .._types import Model
from .calling import PREDICTING_METHODS, replaced_methods
from .libraries import library_of, package_of


def is_stock(part: Model) -> bool:
    """Whether it runs its library's methods. A trial could miss a user's rule that seldom fires."""
    library = package_of(part)
    if library not in ("lightgbm", "sklearn", "xgboost"):
        return False
    home = os.path.dirname(str(sys.modules[library].__file__))
    methods = [getattr(type(part), name, None) for name in PREDICTING_METHODS]
    functions = [getattr(method, "fget", method) for method in methods if method]
    files = [getattr(getattr(f, "__code__", None), "co_filename", "") for f in functions]
    return not replaced_methods(part) and all(file.startswith(home) for file in files)


def on_arrays(part: Model) -> Model | None:
    """The same estimator or scaler for a matrix of numbers; None if we know of no such way."""
    return library_of(part).on_arrays(part) if is_stock(part) else None
