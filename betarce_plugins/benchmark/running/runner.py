"""Run a suite: check it, spread its cells over workers, and save what they found."""

from __future__ import annotations

import os
from contextlib import closing, suppress
from itertools import product
from pathlib import Path
from typing import Iterator, Sequence

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from joblib.externals.loky import get_reusable_executor
from tqdm.auto import tqdm

from ..._process import parallel_map
from ..._support import check_choice, check_jobs, require
from ...models.changes import Changes, apply_changes
from ..analysis import storage
from ..analysis.results import Results
from ..data.cache import Cache, default_folder, remove_old_cache
from ..data.cell import Cell, ChangeEntry, Entry, Plan
from ..data.classifiers import make_model
from ..data.datasets import Dataset, load_dataset
from ..methods.case import Method
from ..vocabulary import METRICS, NOTED, RUN_COLUMNS, NotApplicable
from .configuration import configuration, data_digest
from .fingerprints import CacheKeys
from .job import Job, Outcome, Work, repeatable_and_quiet
from .suites import SUITES, Suite, as_method, name_of, named


def run_suite(
    suite: Suite | str,
    out: str | os.PathLike[str],
    *,
    data_dir: str | os.PathLike[str] | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    dask: bool | str = False,
) -> Results:
    """Run a suite and save its tables in the folder `out`. Run it again to resume.

    Args:
        suite: A `Suite`, or a name in `SUITES`.
        out: The folder for the results. They replace those of an earlier run of this suite on this
            data, whose report is removed.
        data_dir: A folder with the named datasets' files. None fetches them from OpenML.
        cache_dir: The folder for models and finished work. None is one for this `out`, under
            `$XDG_CACHE_HOME` or `~/.cache`.
        n_jobs: Cells to run at once, as in joblib; or the size of a local Dask cluster.
        dask: True for a local Dask cluster, or the address of one that can reach `cache_dir`.

    Returns:
        The results. A method that raises is recorded there as failed, and the rest go on.

    Raises:
        ValueError: Before any long work, if `out` holds other work, a model cannot be trained, or
            a change not applied.

    Examples:
        >>> import tempfile
        >>> from betarce_plugins.benchmark import Suite, run_suite
        >>> suite = Suite("tiny", ["breast_cancer"], ["nearest"], ["logistic"], repeats=1, n_rows=2)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     results = run_suite(suite, folder)
        >>> results.counterfactuals["status"].tolist()
        ['valid', 'valid']
    """
    suite = suite if isinstance(suite, Suite) else SUITES[check_choice("suite", suite, SUITES)]
    n_jobs = check_jobs(n_jobs)
    if isinstance(dask, str) and n_jobs is not None:
        raise ValueError("n_jobs cannot resize a Dask cluster that already runs. Drop n_jobs.")
    loaded = [d if isinstance(d, Dataset) else load_dataset(d, data_dir) for d in suite.datasets]
    settings, out = configuration(suite, loaded), Path(out)
    storage.check_folder(out, settings, storage.FILES)
    out.mkdir(parents=True, exist_ok=True)
    if cache_dir is None:
        cache_dir = default_folder(out)
        remove_old_cache(out)
    cache = Cache(Path(cache_dir).resolve())
    with closing(CacheKeys(cache)) as keys:
        work, plans = _work(suite, keys), _plans(suite, loaded, keys)
        for plan in plans[:: suite.repeats]:
            _try_out(plan, [*work.changes, *work.evaluate_on], cache)
        finished = _run_all([Job(plan, work, cache) for plan in plans], n_jobs, dask)
        outcomes = list(tqdm(finished, suite.name, len(plans), unit="cell", disable=None))
    records = [record for of_job, _ in outcomes for record in of_job]
    noted = sorted({name for record in records for name in record if name.startswith(NOTED)})
    table = pd.DataFrame(records, columns=[*RUN_COLUMNS, *METRICS, *named(suite.metrics), *noted])
    found = [part for _, tables in outcomes for part in tables]
    results = Results(table, settings, pd.concat(found, ignore_index=True) if found else None)
    results.save(out)
    storage.remove_report(out)
    return results


def _plans(suite: Suite, datasets: list[Dataset], keys: CacheKeys) -> list[Plan]:
    entries = []
    for data in datasets:
        later = None if data.later is None else np.asarray(data.later, dtype=bool)
        contents = data_digest(data), list(map(repr, data.X.dtypes)), later, data.desired
        entries.append(Entry(data.name, data, keys.of(data.name, (contents, data.constraints))))
    given = {name: named(suite.models).get(name) for name in map(name_of, suite.models)}
    models = [Entry(name, model, keys.of(name, model)) for name, model in given.items()]
    return [
        Plan(data, model, repeat, suite.n_rows, suite.max_train_rows, suite.seed)
        for data, model, repeat in product(entries, models, range(suite.repeats))
    ]


def _work(suite: Suite, keys: CacheKeys) -> Work:
    def change(given: str | tuple[str, Changes]) -> ChangeEntry:
        name, value = (given, named(suite.changes).get(given)) if isinstance(given, str) else given
        return Entry(name, value, keys.of(name, value))

    def method(given: str | Method) -> Entry[Method]:
        # Numeric knobs are not in the key, so a wider sweep keeps what a narrower one found.
        found = as_method(given)
        others = [knob for knob in found.knobs if not isinstance(knob, (float, type(None)))]
        return Entry(found.name, found, keys.of(found.name, (found.run, others)))

    methods, changes = list(map(method, suite.methods)), list(map(change, suite.changes))
    base = method(suite.base)
    judged_on, n_judges = list(map(change, suite.evaluate_on or ())), suite.n_evaluation_models
    return Work(methods, base, changes, judged_on, suite.metrics, n_judges, suite.norm)


def _try_out(plan: Plan, changes: Sequence[ChangeEntry], cache: Cache) -> None:
    """Report a fault in a model or a change now, and not in each cell's results hours later."""
    if plan.model.value is None:
        make_model(plan.model.name)  # its library may be missing
    what = f"The model {plan.model.name!r} on {plan.data.name!r}"
    try:
        with repeatable_and_quiet():
            cell = Cell(plan, cache)
            for change in changes:
                what = f"The change {change.name!r} of {plan.model.name!r} on {plan.data.name!r}"
                with suppress(NotApplicable):
                    space = cell.space(change, for_judges=True)
                    apply_changes(space.changes, space.original.copy(), np.random.default_rng(0))
    except Exception as error:
        raise ValueError(f"{what} does not work. {type(error).__name__}: {error}") from error


def _run_all(jobs: list[Job], n_jobs: int | None, dask: bool | str) -> Iterator[Outcome]:
    """The outcome of each job, in order."""
    if not dask:
        if effective_n_jobs(n_jobs) > 1:  # idle workers keep the modules of an earlier run
            get_reusable_executor(reuse=True).shutdown()
        yield from parallel_map(Job.run, jobs, n_jobs, batch_size=1, max_nbytes=None)
        return
    distributed, n_workers = require("distributed", "dask"), effective_n_jobs(n_jobs or -1)
    local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    cluster = {"n_workers": n_workers, **local} if dask is True else {"address": dask}
    with distributed.Client(**cluster) as client:
        if max(client.nthreads().values(), default=1) > 1:
            raise ValueError(
                "The cluster's workers have several threads, which would share the random "
                "generators that methods draw from. Start each with --nthreads 1."
            )
        yield from (future.result() for future in client.map(Job.run, jobs, pure=False))
