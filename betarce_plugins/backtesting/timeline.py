"""The user's whole history, checked once and then handed out a window at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Callable, Mapping

import numpy as np
import pandas as pd

from .._support import suggest
from .._types import ArrayLike, Label, Setting, Table
from ..features import Container, as_frame
from ..models import fit_params
from ..models.calling import own_copy
from ..models.inputs import fitted_names
from ..models.recipe import Units
from ..postprocessor.settings import Arguments
from ..postprocessor.training_data import TrainingData
from ..targets import Between
from .spans import checked_times
from .windows import Window

FitParamsOf = Callable[[Table, ArrayLike], Mapping[str, Setting]]  # from a window's X and y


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


def rows_at(data: TrainingData, positions: np.ndarray) -> TrainingData:
    """Some of the rows, with all that has an entry for each."""
    by_row = fit_params.per_row(data.fit_params, len(data.X))
    return data._replace(
        X=data.X.iloc[positions] if isinstance(data.X, pd.DataFrame) else data.X[positions],
        y=data.y.iloc[positions] if hasattr(data.y, "iloc") else np.asarray(data.y)[positions],
        sample_weight=(
            None if data.sample_weight is None else np.asarray(data.sample_weight)[positions]
        ),
        groups=None if data.groups is None else data.groups[positions],
        fit_params={**data.fit_params, **{name: own[positions] for name, own in by_row.items()}},
    )


@dataclass(frozen=True, eq=False)
class Timeline:
    """`labels` end with the last window, since later ones need not be known yet."""

    data: TrainingData
    labels: np.ndarray
    target: Label
    fit_params_of: FitParamsOf | None

    @classmethod
    def of(
        cls, data: TrainingData, n_labelled: int, target: Label, fit_params_of: FitParamsOf | None
    ) -> Timeline:
        n_rows = len(data.X)
        data.weights(n_rows)
        if np.shape(data.y)[:1] != (n_rows,):
            data.labels(n_rows)  # says what is wrong
        labels = rows_at(data, np.arange(n_labelled)).labels(n_labelled)
        if np.ndim(target):
            raise ValueError("A backtest takes one target for everybody.")
        known = pd.Series(np.ravel(data.y)).dropna().unique().tolist()
        if not isinstance(target, Between) and target not in known:
            raise ValueError(
                f"target {target!r} is no label of y. {suggest(target, known)} "
                "For a regressor, pass Between(low, high)."
            )
        return cls(data, labels, target, fit_params_of)

    @property
    def frame(self) -> pd.DataFrame:
        return as_frame(self.data.X, "X")

    def shuffled(self, rng: np.random.Generator) -> Timeline:
        """The labelled rows, or whole groups, in a random order, in which there can be no drift."""
        groups, n_rows = self.data.groups, len(self.labels)
        units = Units(None if groups is None else groups[:n_rows], n_rows)
        order = units.rows(rng.permutation(len(units)))
        return replace(self, data=rows_at(self.data, order), labels=self.labels[order])

    def within(self, window: Window) -> TrainingData:
        data = rows_at(self.data, np.arange(window.start, window.end))
        if isinstance(data.X, pd.DataFrame):
            data = data._replace(X=_with_known_categories(data.X, self.data.X.iloc[: window.end]))
        if self.fit_params_of is not None:
            given = self.fit_params_of(own_copy(data.X), data.y.copy())
            data = data._replace(fit_params=fit_params.checked_fit_params(given))
            data.check_order()
        return data

    def lacking(self, window: Window) -> list[Label]:
        """The classes that have no row in this window."""
        if isinstance(self.target, Between):
            return []
        own = pd.unique(self.labels[window.start : window.end]).tolist()
        classes = dict.fromkeys([*pd.unique(self.labels).tolist(), self.target])
        return [label for label in classes if label not in own]

    def obstacle(self, window: Window) -> tuple[str, str] | None:
        """A status and its detail, if this window gives no model that could reach the target."""
        if window.start >= window.end:
            return "no_rows", "the window has no rows"
        lacking = self.lacking(window)
        n_present = len(pd.unique(self.labels[window.start : window.end]))
        if self.target in lacking or (lacking and n_present < 2):
            return "missing_class", f"the window has no row of the class {lacking}"
        return None


def _with_known_categories(rows: pd.DataFrame, past: pd.DataFrame) -> pd.DataFrame:
    """A dtype lists the categories of later rows too. An ordered one is the user's own scale."""
    rows = rows.copy()
    for name, dtype in rows.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            known = dtype.categories[dtype.categories.isin(past[name].dropna().unique().tolist())]
            rows[name] = rows[name].cat.set_categories(known)
    return rows
