"""One worker's task: every method, knob and change in a cell, with failures on the record."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from itertools import product
from typing import Callable, Dict, NamedTuple, Sequence

import numpy as np
import pandas as pd

from ..._process import global_seeds, single_threaded
from ..._types import ArrayLike, Json, Setting, Table
from ..data.cache import Cache
from ..data.cell import Cell, Entry, Plan
from ..methods.case import Case
from ..methods.method import Method, NotApplicable, knob_label
from ..vocabulary import counterfactual_table
from .metrics import VALID, means, measure

Record = Dict[str, Json]
Metric = Callable[[Case, Table], ArrayLike]


@dataclass(frozen=True, eq=False)
class Work:
    """What a suite asks of every cell."""

    methods: Sequence[Entry]
    base: Entry
    changes: Sequence[Entry]
    evaluate_on: Sequence[Entry]  # none: each change judges itself
    metrics: Sequence[tuple[str, Metric]]
    n_judges: int
    norm: int


class Outcome(NamedTuple):
    records: list[Record]
    counterfactuals: list[pd.DataFrame]


class _Run(NamedTuple):
    """A method at one knob."""

    entry: Entry
    knob: Setting

    @property
    def method(self) -> Method:
        return self.entry.value

    @property
    def names(self) -> tuple[str, Json]:
        return self.entry.name, knob_label(self.knob)


class _Answer(NamedTuple):
    points: np.ndarray
    effort: Record
    key: Json  # that it is stored under


def run_job(plan: Plan, work: Work, cache: Cache) -> Outcome:
    with single_threaded(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # hundreds of fits would each warn
        return _Job(plan, work, cache).run()


class _Job:
    def __init__(self, plan: Plan, work: Work, cache: Cache) -> None:
        self._plan, self._work, self._cache = plan, work, cache
        self._runs = [_Run(entry, knob) for entry in work.methods for knob in entry.value.knobs]
        self._cell: Cell | None = None

    def run(self) -> Outcome:
        outcome = Outcome([], [])
        for change in self._work.changes:
            for judged_on in self._work.evaluate_on or [change]:
                records = [self._record(run, change, judged_on) for run in self._runs]
                try:
                    outcome.counterfactuals.extend(self._fill(records, change, judged_on))
                except Exception as error:  # noqa: BLE001  (one failure must not end a long run)
                    records = [{**record, **_failure(error)} for record in records]
                outcome.records.extend(records)
        return outcome

    def _record(self, run: _Run, change: Entry, judged_on: Entry) -> Record:
        plan, (method, knob) = self._plan, run.names
        where = {"dataset": plan.data.name, "model": plan.model.name, "repeat": plan.repeat}
        what = {"method": method, "knob": knob, "knob_name": run.method.knob_name}
        changes = {"change": change.name, "evaluated_on": judged_on.name}
        return {**where, **what, **changes, "seed": self._seed(run), "status": "ok", "detail": ""}

    def _fill(self, records: list[Record], change: Entry, judged_on: Entry) -> list[pd.DataFrame]:
        """Add each run's figures to its record, and give the counterfactuals."""
        work = self._work
        cell = self._cell = self._cell or Cell(self._plan, self._cache)
        judges = cell.retrained(judged_on, work.n_judges, for_judges=True)
        first = _Run(work.base, work.base.value.knobs[0])
        base = self._answer(Case(cell, change, work.norm, None), first, change, None)
        case = Case(cell, change, work.norm, base.points)

        answered = []
        for run, record in zip(self._runs, records):
            try:
                is_base = (run.names, run.entry.key) == (first.names, first.entry.key)
                answer = base if is_base else self._answer(case, run, change, base.key)
            except Exception as error:  # noqa: BLE001
                record.update(_failure(error))
            else:
                record.update(answer.effort)
                answered.append((record, answer.points))
        return (
            [self._judge(case, answered, list(map(cell.kind.on_vectors, judges)))]
            if answered
            else []
        )

    def _answer(self, case: Case, run: _Run, change: Entry, base_key: Json) -> _Answer:
        for_any_change = self._plan.key(self._work.norm, base_key, run.names, run.entry.key)
        for_this_change = [for_any_change, change.name, change.key]
        found = self._cache.find(for_any_change) or self._cache.find(for_this_change)
        if found is not None:
            return found
        seed, meter = self._seed(run), case.meter
        with global_seeds(seed):  # a method may draw from the global generators
            rows = run.method.run(case.for_one_run(run.entry.name, seed), run.knob)
        count = len(case.factuals)
        effort = {"seconds": meter.seconds / count, "model_calls": meter.calls / count}
        key = for_this_change if meter.saw_change else for_any_change
        return self._cache.store(key, _Answer(case.read(rows), effort, key))

    def _judge(
        self, case: Case, answered: list[tuple[Record, np.ndarray]], judges: list[Setting]
    ) -> pd.DataFrame:
        records, answers = [record for record, _ in answered], np.array([p for _, p in answered])
        status, values = measure(case, answers, judges)
        values.update({name: np.full(status.shape, np.nan) for name, _ in self._work.metrics})
        for (i, record), (name, metric) in product(enumerate(records), self._work.metrics):
            try:
                values[name][i] = _users_metric(name, metric, case, answers[i], status[i] == VALID)
            except Exception as error:  # noqa: BLE001
                record.update(_failure(error, f"The metric {name!r}: "))
        for i, record in enumerate(records):
            delta = record["knob"] if record["knob_name"] == "delta" else None
            record.update(means(status[i], {name: own[i] for name, own in values.items()}, delta))
        return counterfactual_table(records, case, answers, status, values)

    def _seed(self, run: _Run) -> int:
        return self._plan.seed_for("method", *run.names)


def _users_metric(
    name: str, metric: Metric, case: Case, points: np.ndarray, valid: np.ndarray
) -> np.ndarray:
    """A failure's place is held by its factual, so that the metric need not handle NaN."""
    schema, seed = case.encoding.schema, case.seed_for("metrics")
    rows = schema.decode(np.where(valid[:, None], points, schema.encode(case.factuals).points))
    with global_seeds(seed):
        values = np.asarray(metric(case.for_one_run(f"the metric {name}", seed), rows), dtype=float)
    if values.shape != valid.shape:
        raise ValueError(
            f"it must give a number for each of {len(valid)} rows, not the shape {values.shape}."
        )
    return np.where(valid, values, np.nan)


def _failure(error: Exception, prefix: str = "") -> Record:
    if isinstance(error, NotApplicable) and not prefix:
        return {"status": "not_applicable", "detail": str(error)}
    return {"status": "failed", "detail": f"{prefix}{type(error).__name__}: {error}"}
