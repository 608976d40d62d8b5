"""What a method is given. Evaluation models are not part of it."""

from __future__ import annotations

import copy
import time
from typing import Any, Callable

import numpy as np
import pandas as pd

from ..features import Constraints
from .cell import Cell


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

    def __init__(self, model: Any, meter: Meter) -> None:
        self._model, self._meter = model, meter

    def predict(self, rows: Any) -> np.ndarray:
        self._meter.calls += len(rows)
        return self._model.predict(rows)

    def predict_proba(self, rows: Any) -> np.ndarray:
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
    """

    def __init__(self, cell: Cell, base: Callable[[Case], Any], base_key: Any) -> None:
        self.X_train, self.y_train = cell.X.copy(), cell.y.copy()
        self.factuals = cell.factuals.copy()
        self.targets = 1 - cell.model.predict(cell.factuals)
        self.constraints = cell.plan.dataset.constraints or Constraints()
        self.rng = np.random.default_rng(0)
        self._cell, self._meter = cell, Meter()
        self._base, self._base_key = base, base_key
        self._prepared: dict[Any, Any] = {}
        self.model = _Counted(cell.model, self._meter)

    @property
    def bases(self) -> pd.DataFrame:
        """The suite's base counterfactuals, for post-hoc methods. A failure is an all-NaN row."""
        return self._cell.schema.decode(self._base_points())

    def retrained(self, n_models: int) -> list[Any]:
        """Models from the cell's space that a method may use. They never judge it."""
        cell = self._cell
        estimators = self._untimed(
            lambda: cell.estimators("methods", cell.plan.key.change, n_models)
        )
        return [cell.pipeline(estimator) for estimator in estimators]

    def prepare(self, name: Any, build: Callable[[], Any]) -> Any:
        """Run set-up that does not depend on the factuals once, outside the measured effort."""
        if name not in self._prepared:
            self._prepared[name] = self._untimed(build)
        return self._prepared[name]

    def _for_one_run(self, seed: int) -> Case:
        """A copy whose tables a method may spoil, with the meter at zero."""
        run = copy.copy(self)
        for name in ("X_train", "y_train", "factuals", "targets"):
            setattr(run, name, getattr(self, name).copy())
        run.rng = np.random.default_rng(seed)
        self._meter.restart()
        return run

    def _untimed(self, work: Callable[[], Any]) -> Any:
        calls, seconds = self._meter.calls, self._meter.seconds
        try:
            return work()
        finally:
            self._meter.calls, self._meter.started = calls, time.perf_counter() - seconds

    def _base_points(self) -> np.ndarray:
        def generate() -> np.ndarray:
            return self._read(self._base(self._for_one_run(self._cell.plan.seed_for("base"))))

        return self.prepare("bases", lambda: self._cell.cache.get(self._base_key, generate)).copy()

    def _read(self, answer: Any) -> np.ndarray:
        """A method's answer as points. A row that the model could not be given is a failure."""
        encoded = self._cell.schema.encode(answer, "the method's answer")
        if len(encoded.points) != len(self.factuals):
            raise ValueError(
                f"The method returned {len(encoded.points)} rows for {len(self.factuals)} "
                "factuals. Return an all-NaN row for each failure."
            )
        return np.where(np.isnan(encoded.points).any(axis=1, keepdims=True), np.nan, encoded.points)
