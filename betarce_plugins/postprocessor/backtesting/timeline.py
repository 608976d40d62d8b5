"""The user's whole history, checked once and then handed out a window at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._support import suggest
from ..._types import ArrayLike, Label, Table
from ...features import Container, as_frame
from ...models import fit_params
from ...models.changes import AddData, unmixed
from ...models.inputs import fitted_names
from ...targets import Between
from ..settings import Arguments, resolve_changes
from ..training_data import TrainingData
from .windows import Window, checked_times


def split_off_time(
    arguments: Arguments, X: Table, time: ArrayLike
) -> tuple[Table, pd.DatetimeIndex | None]:
    """A column that `time` names is no feature, unless the model was fitted on it."""
    frame = as_frame(X, "X")
    container = Container.of(X)
    X = container.wrap(frame)
    if time is None:
        return X, None
    if np.ndim(time):
        return X, checked_times(time, len(frame))
    if time not in frame.columns:
        raise ValueError(f"X has no column {time!r} for time=. {suggest(time, frame.columns)}")
    is_feature = str(time) in (fitted_names(arguments.model) or ())
    features = X if is_feature else container.wrap(frame.drop(columns=time))
    return features, checked_times(frame[time], len(frame))


def check_no_hindsight(arguments: Arguments, data: TrainingData) -> None:
    """Refuse data that we cannot place in time."""
    if arguments.models is not None:
        raise ValueError(
            "A backtest must retrain at each origin. Pass trainer= instead of models=."
        )
    if any(isinstance(change, AddData) for change in unmixed(resolve_changes(arguments.changes))):
        raise ValueError(
            "AddData's rows would reach every origin, though they came later. Backtest without "
            "that change; Turnover stands for new rows without needing any."
        )
    for name in fit_params.validation_data(data.fit_params):
        raise ValueError(
            f"fit_params[{name!r}] may hold rows from after an origin. Pass a trainer= that takes "
            "its validation rows from the X that it is given."
        )


class Timeline(NamedTuple):
    data: TrainingData
    labels: np.ndarray
    target: Label

    @classmethod
    def of(cls, data: TrainingData, target: Label) -> Timeline:
        labels = data.labels(len(data.X))
        data.weights(len(labels))
        if np.ndim(target):
            raise ValueError("A backtest takes one target for everybody.")
        known = pd.unique(labels).tolist()
        if not isinstance(target, Between) and target not in known:
            raise ValueError(
                f"target {target!r} is no label of y. {suggest(target, known)} "
                "For a regressor, pass Between(low, high)."
            )
        return cls(data, labels, target)

    def within(self, window: Window) -> TrainingData:
        data, rows = self.data, slice(window.start, window.end)
        by_row = fit_params.per_row(data.fit_params, len(self.labels))
        return TrainingData(
            data.X.iloc[rows] if isinstance(data.X, pd.DataFrame) else data.X[rows],
            np.asarray(data.y)[rows],
            None if data.sample_weight is None else np.asarray(data.sample_weight)[rows],
            {**data.fit_params, **{name: values[rows] for name, values in by_row.items()}},
        )

    def lacking(self, window: Window) -> list[Label]:
        """The classes that have no row in this window."""
        if isinstance(self.target, Between):
            return []
        own = pd.unique(self.labels[window.start : window.end]).tolist()
        return [label for label in pd.unique(self.labels).tolist() if label not in own]

    def obstacle(self, window: Window) -> tuple[str, str] | None:
        """A status and its detail, if this window gives no model that could reach the target."""
        if window.start >= window.end:
            return "no_rows", "the window has no rows"
        lacking = self.lacking(window)
        if self.target in lacking or (lacking and len(pd.unique(self.labels)) - len(lacking) < 2):
            return "missing_class", f"the window has no row of the class {lacking}"
        return None
