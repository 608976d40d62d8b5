"""What differs between the supported versions of Python and of our dependencies."""

from __future__ import annotations

import dataclasses
import sys
from typing import IO, Mapping, TypeVar

from ._types import Model

if sys.version_info >= (3, 8):
    from importlib import metadata
    from typing import Protocol, TypedDict
else:
    import importlib_metadata as metadata
    from typing_extensions import Protocol, TypedDict

T = TypeVar("T")


def keyword_field(default: T, metadata: Mapping[str, object]) -> T:
    """A dataclass's field that is passed by its name. Only Python 3.10 and later insist on that."""
    if sys.version_info >= (3, 10):
        return dataclasses.field(default=default, metadata=metadata, kw_only=True)
    return dataclasses.field(default=default, metadata=metadata)


def lock(file: IO[bytes]) -> None:
    """Until it is closed. Raises `OSError` if somebody else has locked it."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def is_regressor(model: Model) -> bool:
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


def fitted_on_array(model: Model) -> bool:
    """Whether scikit-learn saw no column names. Before 1.0 it did not record them."""
    import sklearn

    records_names = type(model).__module__.startswith("sklearn.") and sklearn.__version__[0] != "0"
    return (
        records_names
        and hasattr(model, "n_features_in_")
        and not hasattr(model, "feature_names_in_")
    )


def routes_metadata() -> bool:
    """Whether scikit-learn hands arguments of `fit` to the steps that asked for them (1.3 on)."""
    import sklearn

    return bool(sklearn.get_config().get("enable_metadata_routing"))
