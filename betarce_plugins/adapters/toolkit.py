"""What an adapter needs beside `BetaRCE`. Ours use nothing else of the core."""

from __future__ import annotations

import warnings
from typing import Mapping, Sequence

import pandas as pd

from .._process import global_seeds
from .._types import Setting
from ..features import AnyConstraints, People, Schema, as_frame, for_each_row
from ..models.encoders import known_categories
from ..postprocessor import BetaRCE

__all__ = [
    "AnyConstraints",
    "Schema",
    "as_frame",
    "check_constraints",
    "check_rce",
    "for_each_row",
    "global_seeds",
    "known_categories",
    "warn_of_losses",
]


def check_rce(rce: object, settings: Mapping[str, Setting]) -> None:
    """Check an adapter's `rce=` against its other arguments.

    Args:
        rce: What the user passed, or None.
        settings: The user's arguments for a new `BetaRCE`.

    Raises:
        TypeError: If `rce` is no `BetaRCE`.
        ValueError: If it comes with settings, which it would ignore.
    """
    if rce is not None and not isinstance(rce, BetaRCE):
        raise TypeError(f"rce must be a BetaRCE; got {rce!r}.")
    if rce is not None and settings:
        raise ValueError(
            f"rce= already has its settings. Give {list(settings)} to BetaRCE instead."
        )


def check_constraints(constraints: AnyConstraints, schema: Schema) -> None:
    """Raise now what `robustify` would raise only after the training and the host's search.

    Args:
        constraints: In any form. A function can be checked only once `for_each_row` has asked it.
        schema: Of the training data.

    Raises:
        ValueError: If they name a feature or a level that the data lacks.
    """
    if isinstance(constraints, Sequence):
        People.of(schema, constraints)
    elif not callable(constraints):
        People.of(schema, [constraints])


def warn_of_losses(report: pd.DataFrame) -> None:
    """Tell the user of rows without a result, since a host's own types have no room for that.

    Args:
        report: A `Result.report`.
    """
    lost = report.loc[~report["certified"], "status"].value_counts()
    if len(lost):
        reasons = ", ".join(f"{count} {status}" for status, count in lost.items())
        warnings.warn(
            f"{lost.sum()} of {len(report)} rows have no certified counterfactual of their own "
            f"({reasons}). report_ explains each.",
            stacklevel=4,
        )
