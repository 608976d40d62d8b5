"""Finding the columns that a model does not read, however it drops them.

They often hold names and identity numbers, which nothing that we write may keep.
"""

from __future__ import annotations

import warnings
from typing import Callable, NoReturn, Sequence

import numpy as np
import pandas as pd

from .._types import Model, Name, Table
from ..features import Container
from .calling import model_output
from .copies import finest_output
from .encoders import dropped_columns
from .inputs import InputFormat, Transform
from .pipelines import transformers
from .predictor import Predictor

_N_ROWS = 200  # enough for a column that matters to change some decision


class _UnreadableCell:
    """A cell that fails whatever is done with it, except passing it along."""

    def _fail(self, *others: object) -> NoReturn:
        raise TypeError("the cell was read")

    __hash__ = __eq__ = __bool__ = __float__ = __str__ = _fail


def unread_columns(
    model: Model,
    transform: Transform | None,
    container: Container,
    frame: pd.DataFrame,
    among: Sequence[Name],
) -> list[Name]:
    """Those of the columns `among` that the model cannot depend on, tried on the rows of `frame`.

    Equal answers alone would not show that: a tree may ignore a column that the next one uses.
    """
    rows = frame.iloc[:: 1 + len(frame) // _N_ROWS]
    dropped = dropped_columns(model, list(frame)) if transform is None else []
    doubtful = [name for name in among if name not in dropped]

    def answer(table: Table) -> np.ndarray | None:
        return _tried(lambda: model_output(model, table if transform is None else transform(table)))

    usual = answer(container.wrap(rows.copy())) if doubtful else None
    if usual is None:
        return [name for name in among if name in dropped]

    def is_same(table: Table) -> bool:
        changed = answer(table)
        return changed is not None and np.array_equal(changed, usual)

    # A step that cleans all columns touches these too, before a later one drops them.
    later = [step for step in transformers(model) if hasattr(step, "feature_names_in_")]
    dropped_later = {n for step in later for n in dropped_columns(step, step.feature_names_in_)}
    for name in doubtful:
        if name in dropped_later:
            turned = rows.copy()
            turned[name] = rows[name].array[::-1]
            is_unread = is_same(container.wrap(turned))
        else:  # the second trial is for a model that reads only whether a cell is missing
            is_unread = all(
                is_same(container.wrap_with(rows, name, c)) for c in (_UnreadableCell(), None)
            )
        dropped += [name] if is_unread else []
    return [name for name in among if name in dropped]


def needless_columns(
    predictors: Sequence[Predictor], inputs: InputFormat, frame: pd.DataFrame
) -> list[Name]:
    """The carried columns that can be blank in these rows, with no model answering otherwise."""

    def answer(predictor: Predictor, rows: pd.DataFrame) -> np.ndarray | None:
        return _tried(lambda: finest_output(predictor, inputs.from_frame(rows)))

    needless = list(inputs.schema.carried)
    for predictor in predictors if len(frame) else ():
        by_name = needless and inputs.transform is None
        dropped = dropped_columns(predictor.model, list(frame)) if by_name else []
        doubtful = [name for name in needless if name not in dropped]
        usual = answer(predictor, frame) if doubtful else None
        for name in doubtful:
            without = answer(predictor, blanked(frame, [name]))
            if without is None or usual is None or not np.array_equal(without, usual):
                needless.remove(name)
    return needless


def takes_text(predictor: Predictor, inputs: InputFormat, frame: pd.DataFrame, name: Name) -> bool:
    """A step may handle a column as numbers or dates, before a later one drops it."""
    rows = frame.copy()
    rows[name] = "some text"
    return _tried(lambda: predictor.decide(inputs.from_frame(rows))) is not None


def blanked(frame: pd.DataFrame, names: Sequence[Name]) -> pd.DataFrame:
    """A copy in which these columns are blank, and keep their dtypes."""
    frame = frame.copy()
    for name in names:
        dtype = frame[name].dtype
        cell = {"b": False, "i": 0, "u": 0, "f": 0.0}.get(dtype.kind)
        frame[name] = pd.Series([cell] * len(frame), frame.index, dtype)
    return frame


def _tried(ask: Callable[[], np.ndarray]) -> np.ndarray | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about rows that only this trial makes
            return ask()
    except Exception:  # noqa: BLE001  (each library raises another error)
        return None
