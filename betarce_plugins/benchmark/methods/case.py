"""A method, and the case that it is given. Only a metric's case leads to the judges."""

from __future__ import annotations

import copy
import dataclasses
import time
from functools import partial
from typing import Callable, Hashable, Iterable, Sequence, TypeVar, cast

import numpy as np
import pandas as pd

from ..._process import global_seeds
from ..._support import check_count
from ..._types import Model, Table
from ...features import Constraints
from ..data.cell import Cell, ChangeEntry
from ..data.encoding import ROUND_TRIP_ERROR
from ..vocabulary import NOTED, knob_label

T = TypeVar("T")
_COUNTED_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


@dataclasses.dataclass(frozen=True)
class Method:
    """A recourse method, and the settings of its knob to sweep.

    Attributes:
        name: Its name in the results.
        run: `run(case, knob)` returns a DataFrame with a counterfactual for each row of
            `case.factuals`, by position; an all-NaN row is a failure. For several answers each,
            it returns a list of such tables, with its first choices in the first.
        knobs: Settings that trade cost against robustness. If all are numbers, `run` gets floats.
            Anything else, such as dicts or pairs, it gets as given, and the results show as text.
        knob_name: What they are. "delta" also makes the harness measure the hit rate.

    Raises:
        TypeError: If `run` is not a function, or `knobs` is not a list.
        ValueError: If there is no knob, or two print alike.
    """

    name: str
    run: Callable[..., Table]
    knobs: Sequence[object] = (None,)
    knob_name: str = ""

    def __post_init__(self) -> None:
        if not callable(self.run):
            raise TypeError(f"Method {self.name!r} needs a function run(case, knob).")
        if isinstance(self.knobs, str) or not isinstance(self.knobs, Iterable):
            raise TypeError(f"The knobs of {self.name!r} must be a list; got {self.knobs!r}.")
        knobs = tuple(self.knobs)
        labels = tuple(map(knob_label, knobs))
        if not knobs or len(set(labels)) < len(labels):
            raise ValueError(
                f"Method {self.name!r} has knobs={list(labels)}. Those are the values of its main "
                "setting, and the benchmark runs it once for each. Give at least one, and make "
                "their str() differ, since that names them in the results."
            )
        if not any(isinstance(label, str) for label in labels):
            knobs = labels
        elif self.knob_name == "delta":
            raise TypeError(f"The deltas of {self.name!r} must be numbers; got {list(labels)}.")
        object.__setattr__(self, "knobs", knobs)


class Meter:
    """A method's seconds and model calls. A call is one row put to one model.

    Attributes:
        saw_change: Whether it asked for retrained models. If not, its answer serves every change.
    """

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.calls: float = 0
        self.started, self.saw_change = time.perf_counter(), False

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started


class _Counted:
    """A model that adds the rows it is asked about to a meter."""

    def __init__(self, model: Model, meter: Meter) -> None:
        self._model, self._meter = model, meter

    def __getattr__(self, name: str) -> Model:
        if name.startswith("_"):
            raise AttributeError(name)
        member = getattr(self._model, name)
        if name not in _COUNTED_METHODS:
            return member

        def counted(rows: Table) -> np.ndarray:
            self._meter.calls += len(rows)
            return member(rows)

        return counted

    def __getitem__(self, step: int | str | slice) -> Model:
        return self._model[step]


class Case:
    """One task for a method. Every method in a cell gets the same one.

    Attributes:
        X_train: The deployed model's training rows.
        y_train: Their labels, as 0, 1, ...
        model: The deployed model, with `predict` and `predict_proba`. Its calls are counted.
        estimator: The same model on the vectors of `EncodedCase`, for a method that reads weights
            or trees. Its calls are not counted, and it must not be changed.
        factuals: The rows to explain.
        targets: The class that each should get.
        constraints: What may change. An answer that breaks them is a failure.
        norm: 1 or 2: the norm of the encoded space that the suite asks methods to minimise.
        rng: The generator for this method and knob.
    """

    def __init__(
        self, cell: Cell, change: ChangeEntry, norm: int, bases: np.ndarray | None
    ) -> None:
        self.X_train, self.y_train = cell.X, cell.y
        self.factuals, self.targets, self.norm = cell.factuals, cell.targets, norm
        # Every method reads `immutable`, so it lists all fixed features, and no others are fixed.
        given = cell.dataset.constraints or Constraints()
        free = cell.X.columns if given.changeable in (None, "all") else given.changeable
        fixed = [name for name in cell.X if name in given.immutable or name not in free]
        self.constraints = dataclasses.replace(given, immutable=fixed, changeable="all")
        self.rng, self.meter = np.random.default_rng(0), Meter()
        self.model = _Counted(cell.model, self.meter)
        # These do not count calls. The built-in methods use them, and add to the meter themselves.
        self.pipeline, self.estimator, self.encoding = cell.model, cell.estimator, cell.encoding
        self._cell, self._change, self._bases = cell, change, bases
        self._prepared: dict[Hashable, tuple[object, bool]] = {}
        self._owner = ""  # the method or metric that is running
        self._gives_judges = False
        self.details: dict[int, str] = {}
        self.figures: dict[str, dict[int, float]] = {}

    @property
    def bases(self) -> pd.DataFrame:
        """The suite's base counterfactuals, for post-hoc methods. A failure is an all-NaN row."""
        return self.encoding.schema.decode(self.base_points())

    def retrained(self, n_models: int) -> list[Model]:
        """Models from the cell's space that a method may use. Its judges are drawn apart.

        A metric gets those judges instead.

        Args:
            n_models: How many. Their training is not timed.

        Returns:
            The models. Like `model`, they take rows, and their calls are counted.
        """
        return [_Counted(model, self.meter) for model in self.uncounted_retrained(n_models)]

    def note(self, row: int, detail: str = "", **figures: float) -> None:
        """Say why a factual got no answer, or keep figures of your own, such as a solver's gap.

        Args:
            row: The factual's position.
            detail: For the column `detail` of the counterfactuals. It replaces an earlier one.
            **figures: Each becomes a column `noted_<name>`, whose mean is in the results.

        Raises:
            ValueError: If there is no such row.
        """
        row = check_count("row", row, 0, len(self.factuals) - 1)
        if detail:
            self.details[row] = str(detail)
        for name, value in figures.items():
            self.figures.setdefault(NOTED + name, {})[row] = float(value)

    def prepare(self, name: Hashable, build: Callable[[], T]) -> T:
        """Run set-up that does not depend on the factuals once, outside the measured effort.

        Args:
            name: What the result is kept under, for every knob of this method in this cell.
            build: Makes the result. While it runs, `rng` is the same whatever the knob.

        Returns:
            The result.
        """

        def build_seeded() -> T:
            seed, of_knob = self._cell.plan.seed_for("prepare", self._owner), self.rng
            self.rng = np.random.default_rng(seed)
            try:
                with global_seeds(seed):
                    return build()
            finally:
                self.rng = of_knob

        return self.shared((Case, self._owner, name), build_seeded)

    # The rest serves the harness itself.

    def shared(self, name: Hashable, build: Callable[[], T]) -> T:
        """Like `prepare`, for all the methods of the cell."""
        if name not in self._prepared:
            self._prepared[name] = self._untimed(build), self.meter.saw_change
        prepared, saw_change = self._prepared[name]
        self.meter.saw_change |= saw_change
        return cast(T, prepared)

    def uncounted_retrained(self, n_models: int) -> list[Model]:
        self.meter.saw_change = True
        draw = partial(self._cell.retrained, self._change, n_models, self._gives_judges)
        return list(map(self._cell.kind.on_rows, self._untimed(draw)))

    def factual_points(self) -> np.ndarray:
        return self.encoding.schema.encode(self.factuals).points

    def base_points(self) -> np.ndarray:
        if self._bases is None:
            raise ValueError("This method needs a base, so it cannot be the base. Try 'nearest'.")
        return self._bases.copy()

    def seed_for(self, purpose: str) -> int:
        """A seed that is the same for every method and knob of this cell."""
        return self._cell.plan.seed_for(purpose)

    def for_one_run(self, owner: str, seed: int) -> Case:
        """A copy whose tables a method may edit, with the meter at zero."""
        run = copy.copy(self)
        for name in ("X_train", "y_train", "factuals", "targets"):
            setattr(run, name, getattr(self, name).copy())
        run.rng, run._owner = np.random.default_rng(seed), owner  # noqa: SLF001
        run.details, run.figures = {}, {}
        self.meter.restart()
        return run

    def for_metrics(self, judged_on: ChangeEntry) -> Case:
        """A copy whose retrained models are the judges."""
        case = copy.copy(self)
        case._change, case._gives_judges = judged_on, True  # noqa: SLF001
        return case

    def read(self, answer: Table | list[pd.DataFrame]) -> np.ndarray:
        """What a method returned, as (answers, factuals, features)."""
        is_several = isinstance(answer, list) and answer and isinstance(answer[0], pd.DataFrame)
        return np.array([self._points_of(table) for table in (answer if is_several else [answer])])

    def _points_of(self, answer: Table) -> np.ndarray:
        """A row that the model could not be given is a failure."""
        schema = self.encoding.schema
        points = schema.encode(answer, "the method's answer").points
        if len(points) != len(self.factuals):
            raise ValueError(
                f"The method returned {len(points)} rows for {len(self.factuals)} "
                "factuals. Return an all-NaN row for each failure."
            )
        start = self.factual_points()
        points = np.where(np.abs(points - start) < ROUND_TRIP_ERROR * schema.scale, start, points)
        return np.where(np.isnan(points).any(axis=1, keepdims=True), np.nan, points)

    def _untimed(self, work: Callable[[], T]) -> T:
        calls, seconds = self.meter.calls, self.meter.seconds
        try:
            return work()
        finally:
            self.meter.calls, self.meter.started = calls, time.perf_counter() - seconds
