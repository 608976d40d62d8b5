"""What a method is given. Evaluation models are not part of it."""

from __future__ import annotations

import copy
import time
from typing import Callable, Hashable, TypeVar

import numpy as np
import pandas as pd

from .._types import Model, Setting, Table
from ..features import Constraints
from .cell import Cell

T = TypeVar("T")


class Meter:
    """A method's seconds and model calls. A call is one row put to one model."""

    def __init__(self) -> None:
        self.calls: float = 0
        self.started = time.perf_counter()

    def restart(self) -> None:
        self.calls, self.started = 0, time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started


class _Counted:
    classes_ = np.array([0, 1])

    def __init__(self, model: Model, meter: Meter) -> None:
        self._model, self._meter = model, meter

    def predict(self, rows: Table) -> np.ndarray:
        self._meter.calls += len(rows)
        return self._model.predict(rows)

    def predict_proba(self, rows: Table) -> np.ndarray:
        self._meter.calls += len(rows)
        return self._model.predict_proba(rows)


class Case:
    """One task for a method. Every method of a cell gets the same one.

    Attributes:
        X_train: The deployed model's training rows.
        y_train: Their labels, 0 or 1.
        model: The deployed model, with `predict` and `predict_proba`. Its calls are counted.
        factuals: The rows to explain.
        targets: The class that each should get.
        constraints: What may change.
        rng: The generator for this method and knob.
        pipeline: The deployed model itself, whose calls are not counted: add them to `meter.calls`.
        encoding: The scaled, one-hot space that the pipeline's last step was trained in.
        meter: The method's effort so far.
    """

    def __init__(self, cell: Cell, base: Callable[[Case], Table], base_key: object) -> None:
        self.X_train, self.y_train = cell.X.copy(), cell.y.copy()
        self.factuals = cell.factuals.copy()
        self.targets = 1 - cell.model.predict(cell.factuals)
        self.constraints = cell.plan.dataset.constraints or Constraints()
        self.rng = np.random.default_rng(0)
        self.pipeline, self.encoding, self.meter = cell.model, cell.encoding, Meter()
        self._cell = cell
        self._base, self._base_key = base, base_key
        self._prepared: dict[Hashable, Setting] = {}
        self.model = _Counted(cell.model, self.meter)

    @property
    def bases(self) -> pd.DataFrame:
        """The suite's base counterfactuals, for post-hoc methods. A failure is an all-NaN row."""
        return self._cell.schema.decode(self.base_points())

    def retrained(self, n_models: int) -> list[Model]:
        """Models from the cell's space that a method may use. They never judge it."""
        cell = self._cell
        estimators = self._untimed(
            lambda: cell.estimators("methods", cell.plan.key.change, n_models)
        )
        return [cell.pipeline(estimator) for estimator in estimators]

    def prepare(self, name: Hashable, build: Callable[[], T]) -> T:
        """Run set-up that does not depend on the factuals once, outside the measured effort."""
        if name not in self._prepared:
            self._prepared[name] = self._untimed(build)
        return self._prepared[name]

    def seed_for(self, purpose: str) -> int:
        """A seed that is the same for every method and knob of this cell."""
        return self._cell.plan.seed_for(purpose)

    def for_one_run(self, seed: int) -> Case:
        """A copy whose tables a method may spoil, with the meter at zero."""
        run = copy.copy(self)
        for name in ("X_train", "y_train", "factuals", "targets"):
            setattr(run, name, getattr(self, name).copy())
        run.rng = np.random.default_rng(seed)
        self.meter.restart()
        return run

    def _untimed(self, work: Callable[[], T]) -> T:
        calls, seconds = self.meter.calls, self.meter.seconds
        try:
            return work()
        finally:
            self.meter.calls, self.meter.started = calls, time.perf_counter() - seconds

    def base_points(self) -> np.ndarray:
        """`bases` as points."""

        def generate() -> np.ndarray:
            return self.read(self._base(self.for_one_run(self.seed_for("base"))))

        return self.prepare("bases", lambda: self._cell.cache.get(self._base_key, generate)).copy()

    def read(self, answer: Table) -> np.ndarray:
        """A method's answer as points. A row that the model could not be given is a failure."""
        encoded = self._cell.schema.encode(answer, "the method's answer")
        if len(encoded.points) != len(self.factuals):
            raise ValueError(
                f"The method returned {len(encoded.points)} rows for {len(self.factuals)} "
                "factuals. Return an all-NaN row for each failure."
            )
        return np.where(np.isnan(encoded.points).any(axis=1, keepdims=True), np.nan, encoded.points)
