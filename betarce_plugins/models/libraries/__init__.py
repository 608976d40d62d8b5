"""How each model library departs from scikit-learn's conventions. None of them is imported."""

from __future__ import annotations

import os
import sys
from functools import lru_cache
from typing import cast

from ..._types import Model
from ..pipelines import final_estimator
from .base import SEED_NAMES, Library
from .catboost import CatBoost
from .category_encoders import CategoryEncoders
from .flaml import Flaml
from .imblearn import ImbalancedLearn
from .interpret import Interpret
from .keras import Keras
from .lightgbm import LightGBM
from .sklearn import ScikitLearn
from .skorch import Skorch
from .statsmodels import Statsmodels
from .torch import Torch
from .xgboost import XGBoost

_BY_PACKAGE = {
    "catboost": CatBoost(),
    "category_encoders": CategoryEncoders(),
    "flaml": Flaml(),
    "imblearn": ImbalancedLearn(),
    "interpret": Interpret(),
    "keras": Keras(),
    "lightgbm": LightGBM(),
    "sklearn": ScikitLearn(),
    "skorch": Skorch(),
    "statsmodels": Statsmodels(),
    "torch": Torch(),
    "xgboost": XGBoost(),
}
_OTHER = Library()
PREDICTING_METHODS = ("predict", "predict_proba", "decision_function", "transform")


def library_of(model: Model) -> Library:
    """The library of the model's class, or of its nearest ancestor in a known library."""
    return _library_of(cast(type, type(model)))


@lru_cache(maxsize=256)
def _library_of(kind: type) -> Library:
    packages = (str(base.__module__).partition(".")[0] for base in kind.__mro__)
    known = [_BY_PACKAGE[package] for package in packages if package in _BY_PACKAGE]
    # Other libraries mix in scikit-learn's base classes, sometimes first, so that library loses.
    return min(known, key=lambda library: type(library) is ScikitLearn, default=_OTHER)


def is_known(model: Model) -> bool:
    """Whether a known library defines the model's class. A user's subclass is not known."""
    return package_of(model) in _BY_PACKAGE


def is_local(model: Model) -> bool:
    """Whether the model's final estimator is known to consist of trees or to use neighbours."""
    estimator = final_estimator(model)
    return library_of(estimator).is_local(estimator)


def package_of(model: Model) -> str:
    """The package that defines the model's class. A user's subclass belongs to no library."""
    return type(model).__module__.partition(".")[0]


def replaced_methods(part: Model) -> list[str]:
    """The predicting methods that were set on this object, in place of those of its class."""
    attributes = {} if isinstance(part, type) else getattr(part, "__dict__", {})
    return [name for name in PREDICTING_METHODS if name in attributes and hasattr(type(part), name)]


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
