"""One worker's task: every method, knob and change in a cell. A failure is recorded, not raised."""

from __future__ import annotations

import warnings
from contextlib import contextmanager
from typing import Dict, Iterator, List, NamedTuple, Sequence, Tuple

import numpy as np
import pandas as pd

from ..._process import global_seeds, single_threaded
from ..._types import Json
from ..data.cache import Cache
from ..data.cell import Cell, ChangeEntry, Entry, Plan
from ..methods.case import Case, Method
from ..vocabulary import NotApplicable, RunStatus, knob_label
from .answer_table import answer_table
from .metrics import Measured, Metric, means, measure, users_metric

Record = Dict[str, Json]  # a row of the results
Outcome = Tuple[List[Record], List[pd.DataFrame]]  # and a table of answers for each change


class Work(NamedTuple):
    """What a suite asks of every cell."""

    methods: Sequence[Entry[Method]]
    base: Entry[Method]
    changes: Sequence[ChangeEntry]
    evaluate_on: Sequence[ChangeEntry]  # if empty, each change judges itself
    metrics: Sequence[tuple[str, Metric]]
    n_judges: int
    norm: int


class _Answer(NamedTuple):
    points: np.ndarray  # (answers, factuals, features)
    details: dict[int, str]
    figures: dict[str, dict[int, float]]
    effort: Record
    key: Json  # under which the cache stores it


@contextmanager
def repeatable_and_quiet() -> Iterator[None]:
    with single_threaded(), global_seeds(0), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # hundreds of fits would each warn
        yield


class Job:
    def __init__(self, plan: Plan, work: Work, cache: Cache) -> None:
        self._plan, self._work, self._cache = plan, work, cache
        self._runs = [(method, knob) for method in work.methods for knob in method.value.knobs]

    def run(self) -> Outcome:
        work, cell, all_records, tables = self._work, None, [], []
        for change in work.changes:
            for judged_on in work.evaluate_on or [change]:
                changes = {"change": change.name, "evaluated_on": judged_on.name}
                records = [{**self._record(*run), **changes} for run in self._runs]
                try:
                    with repeatable_and_quiet():
                        cell = cell or Cell(self._plan, self._cache)
                        tables += self._fill(records, cell, change, judged_on)
                except Exception as error:  # noqa: BLE001  (one failure must not end a long run)
                    records = [{**record, **_failure(error)} for record in records]
                all_records += records
        return all_records, tables

    def _record(self, method: Entry[Method], knob: object) -> Record:
        plan, label = self._plan, knob_label(knob)
        where: Record = {"dataset": plan.data.name, "model": plan.model.name, "repeat": plan.repeat}
        what = {"method": method.name, "knob": label, "knob_name": method.value.knob_name}
        seed = plan.seed_for("method", method.name, label)
        return {**where, **what, "seed": seed, "status": RunStatus.OK.value, "detail": ""}

    def _fill(
        self, records: list[Record], cell: Cell, change: ChangeEntry, judged_on: ChangeEntry
    ) -> list[pd.DataFrame]:
        """Add each run's figures to its record, and give the table of answers if there are any."""
        judges = cell.retrained(judged_on, self._work.n_judges, for_judges=True)
        first, norm = self._work.base, self._work.norm
        base = self._answer(Case(cell, change, norm, None), first, first.value.knobs[0], change)
        case, answered = Case(cell, change, norm, base.points[0]), []
        base_run = first.name, first.key, knob_label(first.value.knobs[0])
        for (method, knob), record in zip(self._runs, records):
            try:
                is_base = (method.name, method.key, record["knob"]) == base_run
                answer = base if is_base else self._answer(case, method, knob, change, base.key)
                record.update(answer.effort)
                answered.append((record, answer))
            except Exception as error:  # noqa: BLE001
                record.update(_failure(error))
        if not answered:
            return []
        points = np.concatenate([answer.points for _, answer in answered])
        measured = measure(case, points, list(map(cell.kind.on_vectors, judges)))
        noted = sorted({name for _, answer in answered for name in answer.figures})
        for name in [*dict(self._work.metrics), *noted]:
            measured.values[name] = np.full(measured.status.shape, np.nan)
        lines: list[Record] = []
        details: list[dict[int, str]] = []
        for record, answer in answered:
            count = len(answer.points)
            part = measured.part(slice(len(lines), len(lines) + count))
            self._add_figures(record, answer, case.for_metrics(judged_on), part)
            lines += [{**record, "option": option} for option in range(1, count + 1)]
            details += [answer.details, *[{}] * (count - 1)]
        return [answer_table(lines, details, case, measured)]

    def _add_figures(self, record: Record, answer: _Answer, case: Case, run: Measured) -> None:
        """Write the method's own figures and the user's metrics into `run`; record the means."""
        for name, by_row in answer.figures.items():
            run.values[name][0, list(by_row)] = list(by_row.values())
        for name, metric in self._work.metrics:
            try:
                for i, (points, is_valid) in enumerate(zip(run.points, run.is_valid)):
                    run.values[name][i] = users_metric(name, metric, case, points, is_valid)
            except Exception as error:  # noqa: BLE001
                record.update(_failure(error, f"The metric {name!r}: "))
        record.update(means(case, run, record["knob"] if record["knob_name"] == "delta" else None))

    def _answer(
        self,
        case: Case,
        method: Entry[Method],
        knob: object,
        change: ChangeEntry,
        base: Json = None,
    ) -> _Answer:
        """From the cache if possible. `base` is the key of the base counterfactuals."""
        for_any_change = self._plan.key(case.norm, base, method.name, method.key, knob_label(knob))
        for_this_change = [for_any_change, change.name, change.key]
        found = self._cache.find(for_any_change) or self._cache.find(for_this_change)
        if isinstance(found, _Answer):
            return found
        seed, meter = self._plan.seed_for("method", method.name, knob_label(knob)), case.meter
        run = case.for_one_run(method.name, seed)
        with global_seeds(seed):  # a method may draw from the global generators
            rows = method.value.run(run, knob)
        count = len(case.factuals)
        effort: Record = {"seconds": meter.seconds / count, "model_calls": meter.calls / count}
        key = for_this_change if meter.saw_change else for_any_change
        answer = _Answer(case.read(rows), run.details, run.figures, effort, key)
        return self._cache.store(key, answer)


def _failure(error: Exception, prefix: str = "") -> Record:
    if isinstance(error, NotApplicable) and not prefix:
        return {"status": RunStatus.NOT_APPLICABLE.value, "detail": str(error)}
    return {"status": RunStatus.FAILED.value, "detail": f"{prefix}{type(error).__name__}: {error}"}
