"""Run a suite: check it, spread its cells over workers, and save what they found."""

from __future__ import annotations

import os
import uuid
import warnings
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Callable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from joblib.externals.loky import get_reusable_executor
from tqdm.auto import tqdm

from ..._process import global_seeds, parallel_map, single_threaded
from ..._support import check_choice, check_jobs, require
from ..._types import Setting
from ...models.changes import apply_changes
from ..analysis.results import Results
from ..analysis.storage import FILES
from ..data.cache import Cache, default_folder, digest, remove_old_cache
from ..data.cell import Cell, Entry, Plan
from ..data.datasets import Dataset, load_dataset
from ..folders import check_folder, remove_report
from ..methods.method import NotApplicable
from ..models import make_model
from ..outside import outside
from ..vocabulary import RUN_COLUMNS
from .configuration import configuration, data_digest
from .fingerprints import fingerprint
from .job import Outcome, Work, run_job
from .metrics import METRICS
from .suites import SUITES, Suite, as_method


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
    if not isinstance(suite, Suite):
        check_choice("suite", suite, SUITES)
        suite = SUITES[suite]
    n_jobs = check_jobs(n_jobs)
    if isinstance(dask, str) and n_jobs is not None:
        raise ValueError("A running Dask cluster has its own size. Drop n_jobs.")
    loaded = [d if isinstance(d, Dataset) else load_dataset(d, data_dir) for d in suite.datasets]
    settings = configuration(suite, loaded)
    check_folder(Path(out), settings, FILES)
    Path(out).mkdir(parents=True, exist_ok=True)
    if cache_dir is None:
        cache_dir = default_folder(Path(out))
        remove_old_cache(Path(out))
    cache = Cache(Path(cache_dir).resolve())
    with _entries(cache) as entry:
        datasets = [_dataset_entry(data, entry) for data in loaded]
        work = _work(suite, entry)
        models = [entry(m) if isinstance(m, str) else entry(*m) for m in suite.models]
        plans = [
            Plan(data, model, repeat, suite.n_rows, suite.max_train_rows, suite.seed)
            for data, model, repeat in product(datasets, models, range(suite.repeats))
        ]
        for plan in plans[:: suite.repeats]:
            _try_out(plan, [*work.changes, *work.evaluate_on], cache)
        with _mapper(n_jobs, dask) as run_all:
            finished = run_all(partial(run_job, work=work, cache=cache), plans)
            outcomes = list(tqdm(finished, suite.name, len(plans), unit="cell", disable=None))
    columns = [*RUN_COLUMNS, *METRICS, *(name for name, _ in suite.metrics)]
    table = pd.DataFrame([record for own in outcomes for record in own.records], columns=columns)
    found = [part for own in outcomes for part in own.counterfactuals]
    results = Results(table, settings, pd.concat(found, ignore_index=True) if found else None)
    results.save(out)
    remove_report(Path(out))
    return results


@contextmanager
def _entries(cache: Cache) -> Iterator[Callable[..., Entry]]:
    """A function that gives a named value its key in the cache.

    A method may change its own state as it runs, say by keeping a log. That is no edit, so the
    state that it ends in leads to the same key.
    """
    made: list[tuple[Entry, str, dict[str, str]]] = []

    def entry(name: str, value: Setting = None) -> Entry:
        contents, blind_spot = outside(value)
        if blind_spot:
            warnings.warn(
                f"{name!r} is computed anew in every run, lest an edit be missed: its code "
                f"{blind_spot}. For a run that can resume, load that beforehand and pass it in.",
                stacklevel=2,
            )
            return Entry(name, value, uuid.uuid4().hex)
        state = _state(value, contents)
        found = Entry(name, value, cache.find(("became", state)) or state)
        made.append((found, state, contents))
        return found

    try:
        yield entry
    finally:
        for (_, value, key), state, before in made:
            after = outside(value).contents
            # A file that changed meanwhile may well be an edit.
            if before.items() <= after.items() and _state(value, after) != state:
                cache.store(("became", _state(value, after)), key)


def _state(value: Setting, contents: dict[str, str]) -> str:
    return digest(fingerprint(value), sorted(contents.items()))


def _dataset_entry(data: Dataset, entry: Callable[..., Entry]) -> Entry:
    later = None if data.later is None else np.asarray(data.later, dtype=bool)
    kinds = list(map(repr, data.X.dtypes))
    contents = data_digest(data), kinds, data.constraints, later, data.desired
    return entry(data.name, contents)._replace(value=data)


def _work(suite: Suite, entry: Callable[..., Entry]) -> Work:
    own = dict(change for change in suite.changes if not isinstance(change, str))

    def changes(given: Sequence[Setting]) -> list[Entry]:
        return [entry(c, own.get(c)) if isinstance(c, str) else entry(*c) for c in given]

    def method(given: Setting) -> Entry:
        # With only the other knobs in the key, a wider sweep keeps what a narrower one found.
        found = as_method(given)
        others = [knob for knob in found.knobs if not isinstance(knob, (float, type(None)))]
        return entry(found.name, (found.run, others))._replace(value=found)

    return Work(
        list(map(method, suite.methods)),
        method(suite.base),
        changes(suite.changes),
        changes(suite.evaluate_on or ()),
        list(suite.metrics),
        suite.n_evaluation_models,
        suite.norm,
    )


def _try_out(plan: Plan, changes: Sequence[Entry], cache: Cache) -> None:
    """A fault in a model or a change should not show only cell by cell, hours later."""
    if plan.model.value is None:
        make_model(plan.model.name)  # its library may be missing
    what = f"The model {plan.model.name!r} on {plan.data.name!r}"
    try:
        with single_threaded(), global_seeds(0), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cell = Cell(plan, cache)
            for change in changes:
                what = f"The change {change.name!r} of {plan.model.name!r} on {plan.data.name!r}"
                with suppress(NotApplicable):
                    space = cell.space(change, for_judges=True)
                    apply_changes(space.changes, space.original.copy(), np.random.default_rng(0))
    except Exception as error:
        raise ValueError(f"{what} does not work. {type(error).__name__}: {error}") from error


@contextmanager
def _mapper(n_jobs: int | None, dask: bool | str) -> Iterator[Callable[..., Iterable[Outcome]]]:
    """A function like `map`, whose results keep their order."""
    if not dask:
        if effective_n_jobs(n_jobs) > 1:  # idle workers keep the modules of an earlier run
            get_reusable_executor(reuse=True).shutdown()
        yield partial(parallel_map, n_jobs=n_jobs, batch_size=1, max_nbytes=None)
        return
    distributed = require("distributed", "dask")
    local = {
        "n_workers": effective_n_jobs(n_jobs or -1),
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.Client(**local) if dask is True else distributed.Client(dask) as client:
        if max(client.nthreads().values(), default=1) > 1:
            raise ValueError(
                "The cluster's workers have several threads, which would share the random "
                "generators that methods draw from. Start each with --nthreads 1."
            )
        yield lambda work, items: (f.result() for f in client.map(work, items, pure=False))
