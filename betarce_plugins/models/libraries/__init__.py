"""How each model library departs from scikit-learn's conventions. None of them is imported."""

from __future__ import annotations

from ..._types import Model
from ..pipelines import final_estimator
from .base import SEED_NAMES, Library
from .catboost import CatBoost
from .category_encoders import CategoryEncoders
from .flaml import Flaml
from .imblearn import ImbalancedLearn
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
    "keras": Keras(),
    "lightgbm": LightGBM(),
    "sklearn": ScikitLearn(),
    "skorch": Skorch(),
    "statsmodels": Statsmodels(),
    "torch": Torch(),
    "xgboost": XGBoost(),
}
_OTHER = Library()


def library_of(model: Model) -> Library:
    """The library of the model's class, or of its nearest ancestor in a known library."""
    packages = (str(kind.__module__).partition(".")[0] for kind in type(model).__mro__)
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
