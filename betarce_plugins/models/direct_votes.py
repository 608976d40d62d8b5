"""A model's own arithmetic, without the checks and the tables around it.

Those take most of a small call's time. Nothing is approximated, and each part that is not the
model's own code has matched it bit for bit.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Sequence, Union

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline

from .._types import Model, ModelInput
from .fast_paths import T, Unsuitable, try_path
from .libraries import is_stock, on_arrays
from .rows import Rows
from .shared_steps import SplitStep, Step, same_bits
from .wrappers import Combination, combination_of


@dataclass(frozen=True)
class _Estimator:
    """On a plain matrix if there is `direct`, and if the rows allow it."""

    model: Model
    direct: Model | None = None

    @property
    def name(self) -> str:
        return "" if self.direct is None else "one array for all"

    def __call__(self, method: str, rows: Rows) -> np.ndarray:
        numbers = rows.numbers() if hasattr(self.direct, method) else None
        model, given = (self.model, rows.table()) if numbers is None else (self.direct, numbers)
        return np.asarray(getattr(model, method)(given))


@dataclass(frozen=True)
class _Pipeline:
    steps: Sequence[Step | SplitStep]
    last: _Call

    @property
    def name(self) -> str:
        return next(filter(None, (step.name for step in self.steps)), self.last.name)

    def __call__(self, method: str, rows: Rows) -> np.ndarray:
        for step in self.steps:
            rows = Rows(step(rows))
        return self.last(method, rows)


@dataclass(frozen=True)
class _Wrapper:
    model: Model
    combination: Combination
    parts: Sequence[_Call]

    @property
    def name(self) -> str:
        return "its parts, each on its fast path" if any(part.name for part in self.parts) else ""

    def __call__(self, method: str, rows: Rows) -> np.ndarray:
        if method == "decision_function":
            return _Estimator(self.model)(method, rows)
        listed, scores, positions = self.combination
        outputs = [call(part.method, rows) for call, part in zip(self.parts, listed)]
        if method == "predict_proba" or not hasattr(self.model, "classes_"):
            return scores(outputs)
        chosen = scores(outputs).argmax(axis=1) if positions is None else positions(outputs)
        return self.model.classes_[chosen]


_Call = Union[_Estimator, _Pipeline, _Wrapper]


class Shortcut:
    """Stands for a model, and takes `Rows`. It gave the model's answers on the trial `rows`.

    Attributes:
        passed_all: Whether every part that was tried matched. `has_passed` then skips the trials.
    """

    def __init__(self, model: Model, rows: Rows, has_passed: bool = False) -> None:
        self.passed_all, self._tries = True, not has_passed
        self._call = self._quickest(model, rows, self._tries)
        self.name, self.classes_ = self._call.name, getattr(model, "classes_", None)
        if not self.name or not hasattr(model, "predict"):
            raise Unsuitable(
                f"this {type(model).__name__} votes by its own methods, once for each model. That "
                "is a fixed time for each call, so advise many people in one call."
            )

    def predict(self, rows: Rows) -> np.ndarray:
        return self._call("predict", rows)

    def predict_proba(self, rows: Rows) -> np.ndarray:
        return self._call("predict_proba", rows)

    def _quickest(self, model: Model, rows: Rows, needs_trial: bool) -> _Call:
        """Parts need no trial of their own where their wrapper gets one."""
        own = _Estimator(model)
        if not is_stock(model):
            return own
        if type(model) in (GridSearchCV, RandomizedSearchCV):
            return self._quickest(model.best_estimator_, rows, needs_trial)
        if type(model) is Pipeline:
            steps: list[Step | SplitStep] = []
            for _, step in model.steps[:-1]:
                if hasattr(step, "transform"):  # or else it is "passthrough"
                    quick, output = self._step(step, rows)
                    steps, rows = [*steps, quick], Rows(output)
            return _Pipeline(steps, self._quickest(model.steps[-1][1], rows, needs_trial))

        def tried() -> _Call:
            combination = combination_of(model)
            call: _Call = _Estimator(model, None if rows.numbers() is None else on_arrays(model))
            if combination is not None and all(part.columns is None for part in combination.parts):
                parts = [self._quickest(part.model, rows, False) for part in combination.parts]
                call = _Wrapper(model, combination, parts)
            methods = ["predict", "predict_proba"] if needs_trial and call.name else []
            for method in (method for method in methods if hasattr(model, method)):
                _require(np.array_equal(call(method, rows), own(method, rows)))
            return call if call.name else own

        return self._noted(tried) or own

    def _step(self, step: Model, rows: Rows) -> tuple[Step | SplitStep, ModelInput]:
        """The quickest way to run it, and its output."""
        own = Step(step, is_direct=False)
        expected = own(rows) if self._tries else None

        def tried() -> Step | SplitStep:
            is_split = type(step) is ColumnTransformer and is_stock(step)
            quick = SplitStep(step, rows.columns) if is_split else Step(step)
            _require(expected is None or not quick.name or same_bits(quick(rows), expected))
            return quick

        quick = self._noted(tried) or own
        return quick, quick(rows) if expected is None else expected

    def _noted(self, build: Callable[[], T]) -> T | None:
        path = try_path(build).path
        self.passed_all &= path is not None
        return path


def _require(matches: bool) -> None:
    if not matches:
        raise Unsuitable("it does not match the model")
