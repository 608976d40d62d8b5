"""The user's whole history, checked once and then handed out a window at a time."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Callable, Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from .._support import suggest
from .._types import Column, Label, Model, Name, Table
from ..features import Container, as_frame
from ..models import fit_params
from ..models.calling import safe_copy
from ..models.inputs import fitted_names
from ..models.recipe import Units
from ..postprocessor.training_data import TrainingData
from ..targets import Between, labels_of
from .spans import checked_times
from .statuses import CheckStatus, Obstacle
from .windows import Window

_PANDAS = (pd.Series, pd.DataFrame)
FitParamsOf = Callable[[Table, Column], Mapping[str, object]]  # from a window's X and y


class Origin(NamedTuple):
    """A moment of retraining, and all that may be known by then."""

    data: TrainingData  # of its window
    rows: pd.DataFrame  # the window's, and then those whose labels are not known yet
    n_new: int  # how many of those came since advice was last given
    seed: int


def split_off_time(
    model: Model, X: Table, time: Name | Column
) -> tuple[Table, pd.DatetimeIndex | None]:
    """A column that `time` names is no feature, unless the model was fitted on it."""
    frame, container = as_frame(X, "X"), Container.of(X)
    X = container.wrap(frame)
    if time is None:
        return X, None
    if is_list_like(time):
        return X, checked_times(time, len(frame))
    if time not in frame.columns:
        raise ValueError(f"X has no column {time!r} for time=. {suggest(time, frame.columns)}")
    is_feature = str(time) in (fitted_names(model) or ())
    features = X if is_feature else container.wrap(frame.drop(columns=time))
    return features, checked_times(frame[time], len(frame))


def rows_at(data: TrainingData, positions: np.ndarray) -> TrainingData:
    """Some of the rows, with all that has an entry for each."""
    X, y, weights = data.X, data.y, data.sample_weight
    by_row = fit_params.per_row(data.fit_params, len(X))
    return data._replace(
        X=X.iloc[positions] if isinstance(X, pd.DataFrame) else X[positions],
        y=y.iloc[positions] if isinstance(y, _PANDAS) else np.asarray(y)[positions],
        sample_weight=None if weights is None else np.asarray(weights)[positions],
        groups=None if data.groups is None else data.groups[positions],
        fit_params={**data.fit_params, **{k: cells[positions] for k, cells in by_row.items()}},
    )


@dataclass(frozen=True, eq=False)
class Timeline:
    """`labels` end with the last window, since later ones need not be known yet."""

    data: TrainingData
    windows: Sequence[Window]
    labels: np.ndarray
    target: Label
    fit_params_of: FitParamsOf | None

    @classmethod
    def of(
        cls, data: TrainingData, windows: list[Window], target: Label, made_by: FitParamsOf | None
    ) -> Timeline:
        n_rows, n_labelled = len(data.X), windows[-1].end
        data.weights(n_rows)  # raises if they are unusable
        if np.asarray(data.y).shape[:1] != (n_rows,):
            data.labels(n_rows)  # raises, and says what is wrong
        labels = rows_at(data, np.arange(n_labelled)).labels(n_labelled)
        if is_list_like(target, allow_sets=False):
            raise ValueError("A backtest takes one target for everybody. Pass a single label.")
        known = pd.Series(np.asarray(data.y).ravel()).dropna().unique().tolist()
        if not isinstance(target, Between) and any(x not in known for x in labels_of(target)):
            raise ValueError(
                f"target {target!r} is not a label in y. {suggest(target, known)} "
                "For a regressor, pass Between(low, high)."
            )
        return cls(data, windows, labels, target, made_by)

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
            data = data._replace(X=_with_known_categories(data.X, self.frame.iloc[: window.end]))
        if self.fit_params_of is not None:
            given = self.fit_params_of(safe_copy(data.X), copy.deepcopy(data.y))
            data = data._replace(fit_params=fit_params.checked_fit_params(given))
            data.check_order()
        return data

    def lacking(self, window: Window) -> list[Label]:
        """The classes that have no row in this window."""
        if isinstance(self.target, Between):
            return []
        present = pd.unique(self.labels[window.start : window.end]).tolist()
        classes = dict.fromkeys([*pd.unique(self.labels).tolist(), *labels_of(self.target)])
        return [label for label in classes if label not in present]

    def origins(self, seed: int) -> tuple[dict[int, Origin], dict[int, Obstacle]]:
        """Those that need a model, and why others can have none; by their position."""
        origins, obstacles, frame, last_advised = {}, {}, self.frame, 0
        for k, window in enumerate(self.windows):
            lacking, labels = self.lacking(window), self.labels[window.start : window.end]
            if not len(labels):
                obstacles[k] = Obstacle(CheckStatus.NO_ROWS, "the window has no rows")
            elif set(labels_of(self.target)) & set(lacking) or (
                lacking and len(pd.unique(labels)) < 2
            ):
                detail = f"the window has no row of the class {lacking}"
                obstacles[k] = Obstacle(CheckStatus.MISSING_CLASS, detail)
            elif window.advises or window.judges:
                # By the window alone, so that a longer history leaves the earlier advice as it was.
                (state,) = np.random.SeedSequence([seed, window.start, window.end]).generate_state(
                    1
                )
                rows, n_new = frame.iloc[window.start : window.now], window.now - last_advised
                origins[k] = Origin(self.within(window), rows, n_new, int(state))
            last_advised = window.now if window.advises else last_advised
        return origins, obstacles


def _with_known_categories(rows: pd.DataFrame, past: pd.DataFrame) -> pd.DataFrame:
    """Drop the categories that only later rows have, unless the user has put them in an order."""
    rows = rows.copy()
    for name, dtype in rows.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            known = dtype.categories[dtype.categories.isin(past[name].dropna().unique().tolist())]
            rows[name] = rows[name].cat.set_categories(known)
    return rows
