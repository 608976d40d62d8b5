"""Run a suite: cells in parallel, each piece of work once, and failures on the record."""

from __future__ import annotations

import dataclasses
import os
import platform
import warnings
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Callable, Dict, Iterable, Iterator

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from tqdm.auto import tqdm

from .._compat import installed_version
from .._process import parallel_map, single_threaded
from .._support import check_choice, require
from .._types import Json
from .._version import __version__
from .cache import Cache, digest
from .case import Case
from .cell import Cell, CellKey, Plan
from .datasets import Dataset, load_dataset
from .encoded_case import EncodedCase
from .method import Method, NotApplicable
from .metrics import measure
from .models import make_model
from .results import COLUMNS, Results
from .suites import SUITES, Suite, as_method

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "dice-ml", "ellice", "torch")
Record = Dict[str, Json]


def run_suite(
    suite: Suite | str,
    out: str | os.PathLike[str],
    *,
    data_dir: str | os.PathLike[str] | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    dask: bool | str = False,
) -> Results:
    """Run a suite and save its table in the folder `out`. Run it again to resume.

    Args:
        suite: A `Suite`, or a name in `SUITES`.
        out: The folder for the results.
        data_dir: A folder with the named datasets' files. None fetches them from OpenML.
        cache_dir: The folder for models and finished work. None is `out/cache`.
        n_jobs: Cells to run at once, as in joblib; or the size of a local Dask cluster.
        dask: True for a local Dask cluster, or the address of one that can reach `cache_dir`.
    """
    if not isinstance(suite, Suite):
        check_choice("suite", suite, SUITES)
        suite = SUITES[suite]
    if isinstance(dask, str) and n_jobs is not None:
        raise ValueError("A running Dask cluster has its own size. Drop n_jobs.")
    for kind in suite.models:
        make_model(kind)  # a missing library should not fail cell by cell
    datasets = [d if isinstance(d, Dataset) else load_dataset(d, data_dir) for d in suite.datasets]
    digests = {data.name: digest(data) for data in datasets}
    Path(out).mkdir(parents=True, exist_ok=True)
    cache = Cache(Path(Path(out, "cache") if cache_dir is None else cache_dir).resolve())
    plans = [
        Plan(
            CellKey(data.name, *rest),
            data,
            suite.n_rows,
            suite.max_train_rows,
            suite.seed,
            digests[data.name],
        )
        for data in datasets
        for rest in product(suite.models, suite.changes, range(suite.repeats))
    ]
    with _mapper(n_jobs, dask) as run_all:
        finished = run_all(partial(_run_cell, suite=suite, cache=cache), plans)
        progress = tqdm(finished, desc=suite.name, total=len(plans), unit="cell", disable=None)
        records = [record for cell in progress for record in cell]
    results = Results(pd.DataFrame(records, columns=COLUMNS), _configuration(suite, digests))
    results.save(out)
    return results


@contextmanager
def _mapper(
    n_jobs: int | None, dask: bool | str
) -> Iterator[Callable[..., Iterable[list[Record]]]]:
    """A function like `map`, whose results keep their order."""
    if not dask:
        yield partial(parallel_map, n_jobs=n_jobs, batch_size=1, max_nbytes=None)
        return
    distributed = require("distributed", "dask")
    # One thread a worker, because DiCE and CARLA draw from the global generators.
    local = {
        "n_workers": effective_n_jobs(n_jobs or -1),
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.Client(**local) if dask is True else distributed.Client(dask) as client:
        yield lambda work, items: (f.result() for f in client.map(work, items, pure=False))


def _run_cell(plan: Plan, suite: Suite, cache: Cache) -> list[Record]:
    base = as_method(suite.base)
    base_key = plan.identity("base", plan.n_rows, base)
    judged_by = list(suite.evaluate_on or [plan.key.change])

    @lru_cache(maxsize=None)  # a cell whose work is all cached is never built
    def build() -> tuple[Cell, Case]:
        cell = Cell(plan, cache)
        return cell, Case(cell, lambda case: base.run(case, base.knobs[0]), base_key)

    records = []
    for method, change in product(map(as_method, suite.methods), judged_by):
        for knob in method.knobs:
            seed = plan.seed_for("base") if method is base else plan.seed_for(method.name, knob)
            record = {**plan.key._asdict(), "evaluated_on": change, "seed": seed}
            record.update(method=method.name, knob_name=method.knob_name, knob=knob)
            work = _Work(build, cache, (base_key, plan.key.change, method.name, method.run, knob))
            try:
                with single_threaded(), warnings.catch_warnings():
                    warnings.simplefilter("ignore")  # hundreds of fits would each warn
                    metrics = work.measured(method, knob, seed, change, suite.n_evaluation_models)
                records.append({**record, "status": "ok", "detail": "", **metrics})
            except NotApplicable as cause:
                records.append({**record, "status": "not_applicable", "detail": str(cause)})
            except Exception as error:  # noqa: BLE001  (one failure must not end a long run)
                detail = f"{type(error).__name__}: {error}"
                records.append({**record, "status": "failed", "detail": detail})
    return records


@dataclasses.dataclass(frozen=True)
class _Work:
    """One method at one knob in one cell. Its answer and its metrics are cached apart."""

    build: Callable[[], tuple[Cell, Case]]
    cache: Cache
    key: object

    def measured(
        self, method: Method, knob: float | None, seed: int, change: str, n_judges: int
    ) -> Record:
        def judge() -> Record:
            cell, case = self.build()
            judges = cell.estimators("evaluation", change, n_judges)
            points, effort = self.cache.get(
                self.key, lambda: _answer(case.for_one_run(seed), method, knob)
            )
            delta = knob if method.knob_name == "delta" else None
            return {**measure(EncodedCase(case), points, judges, delta), **effort}

        return self.cache.get((self.key, method.knob_name, change, n_judges), judge)


def _answer(case: Case, method: Method, knob: float | None) -> tuple[np.ndarray, Record]:
    points = case.read(method.run(case, knob))
    meter, n_rows = case.meter, len(points)
    return points, {"seconds": meter.seconds / n_rows, "model_calls": meter.calls / n_rows}


def _configuration(suite: Suite, digests: dict[str, str]) -> dict[str, Json]:
    def described(method: Method) -> dict[str, Json]:
        settings = getattr(method.run, "keywords", {})
        shown = {
            name: v if isinstance(v, (str, int, float)) else repr(v) for name, v in settings.items()
        }
        return {"name": method.name, "knobs": list(method.knobs), "settings": shown}

    fields = {field.name: getattr(suite, field.name) for field in dataclasses.fields(suite)}
    fields.update(
        datasets=digests,
        methods=[described(as_method(method)) for method in suite.methods],
        base=described(as_method(suite.base)),
    )
    versions = {name: installed_version(name) for name in _LIBRARIES}
    libraries = {"python": platform.python_version(), "betarce_plugins": __version__}
    libraries.update({name: version for name, version in versions.items() if version})
    return {"suite": fields, "libraries": libraries}
