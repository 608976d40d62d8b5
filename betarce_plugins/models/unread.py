"""Finding the columns that a model never reads, however it drops them.

They often hold names and identity numbers, which nothing that we write may keep.
"""

from __future__ import annotations

import warnings
from typing import NoReturn, Sequence

import numpy as np
import pandas as pd

from .._types import Model, Name, Table
from ..features import Container
from .calling import own_output
from .encoders import dropped_columns
from .inputs import Transform

_N_ROWS = 200  # enough to hold some gaps, if a model reads only whether a cell is missing


class _Tripwire:
    """A cell that fails whatever is done with it, except passing it along."""

    def _trip(self, *others: object) -> NoReturn:
        raise TypeError("the cell was read")

    __hash__ = __eq__ = __bool__ = __float__ = __str__ = _trip


def unread_columns(
    models: Sequence[Model],
    transform: Transform | None,
    container: Container,
    frame: pd.DataFrame,
    among: Sequence[Name],
) -> list[Name]:
    """Those of the columns `among` that none of the models reads, tried on the rows of `frame`."""
    rows, unread = frame.iloc[:: 1 + len(frame) // _N_ROWS], list(among)
    for model in models:
        dropped = dropped_columns(model, list(frame)) if unread and transform is None else []
        doubtful = [name for name in unread if name not in dropped]
        if doubtful and container.kind != "array":
            dropped += _not_tripping(model, transform, container, rows, doubtful)
        unread = [name for name in unread if name in dropped]
    return unread


def _not_tripping(
    model: Model,
    transform: Transform | None,
    container: Container,
    frame: pd.DataFrame,
    names: Sequence[Name],
) -> list[Name]:
    def answer(rows: Table) -> np.ndarray | None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about rows that only this trial makes
                return own_output(model, rows if transform is None else transform(rows))
        except Exception:  # noqa: BLE001  Each library fails in its own way.
            return None

    usual = answer(container.wrap(frame.copy()))
    if usual is None:
        return []
    tried = {name: answer(container.wrap_with(frame, name, _Tripwire())) for name in names}
    return [name for name, own in tried.items() if own is not None and np.array_equal(own, usual)]
