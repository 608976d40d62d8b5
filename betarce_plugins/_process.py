"""State that belongs to a whole process: global generators, thread pools and configuration."""

from __future__ import annotations

import logging
import random
import signal
import sys
import threading
import time
import warnings
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from types import FrameType
from typing import Callable, ContextManager, Iterable, Iterator, TypeVar

import joblib
import numpy as np
import sklearn
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

T = TypeVar("T")
R = TypeVar("R")
Undo = Callable[[], None]


class _SharedState:
    """Process-wide state that several threads change at once. The last to leave restores it.

    If each thread restored what it had found, the first would undo the change while the others
    still need it, and the last would put back what an earlier one had set.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._threads: list[int] = []  # an entry for each open block
        self._undos: list[Undo] = []

    @contextmanager
    def changed(self, change: Callable[[], Undo]) -> Iterator[None]:
        me = threading.get_ident()
        with self._lock:
            self._undos.append(change())
            self._threads.append(me)
        try:
            yield
        finally:
            with self._lock:
                self._threads.remove(me)
                while set(self._threads) <= {me} and len(self._undos) > len(self._threads):
                    self._undos.pop()()


_GENERATORS = _SharedState()
_BLAS = threading.RLock()
_INTERRUPTED = "Training interrupted by user"
_IN_A_JOB = ContextVar("in_a_job", default=False)
_SECONDS_BETWEEN_LINES = 10  # a sign of life, and still a short log for a long night
_log = logging.getLogger("betarce_plugins")


def global_seeds(seed: int | None = None) -> ContextManager[None]:
    """Put back the global generators of `random`, numpy and torch after foreign code has run.

    Args:
        seed: What they start from inside the block. None leaves them as they are.

    Returns:
        A context manager.
    """
    return _GENERATORS.changed(partial(_reseed, seed))


def _reseed(seed: int | None) -> Undo:
    torch = sys.modules.get("torch")
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    torch_state = torch.get_rng_state() if torch else None
    if seed is not None:
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch:
            torch.default_generator.manual_seed(seed)

    def undo() -> None:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        if torch:
            torch.set_rng_state(torch_state)

    return undo


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise on Ctrl-C, even if scikit-learn or skorch catch it and return a half-trained model."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Ctrl-C never arrives here
        return
    usual, interrupts = signal.getsignal(signal.SIGINT), []

    def note_and_raise(number: int, frame: FrameType | None) -> None:
        interrupts.append(number)
        signal.default_int_handler(number, frame)

    is_ours = usual is signal.default_int_handler  # a program's own handler stays in charge
    if is_ours:
        signal.signal(signal.SIGINT, note_and_raise)
    try:
        with warnings.catch_warnings():  # scikit-learn warns of it, whatever the handler
            warnings.filterwarnings("error", _INTERRUPTED)
            yield
    except UserWarning as warning:
        if not str(warning).startswith(_INTERRUPTED):
            raise
        interrupts.append(signal.SIGINT)
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, usual)
    if interrupts:
        raise KeyboardInterrupt


@contextmanager
def single_threaded() -> Iterator[None]:
    """Pin BLAS and OpenMP to one thread, so that sums round alike for any `n_jobs`."""
    pools = _thread_pools(len(sys.modules))
    # OpenMP's limit belongs to the calling thread, but BLAS's to the process. So one thread at a
    # time sets it: a second would find it at 1, and put that back after the first had left.
    sets_blas = _BLAS.acquire(blocking=False)
    try:
        with (pools if sets_blas else pools.select(user_api="openmp")).limit(limits=1):
            yield
    finally:
        if sets_blas:
            _BLAS.release()


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    # Finding the pools is slow, and only an import can add one.
    return ThreadpoolController()


def parallel_map(
    work: Callable[[T], R], items: Iterable[T], n_jobs: int | None, **options: object
) -> Iterable[R]:
    """Like `map`, on joblib's active backend, under the caller's scikit-learn configuration."""
    configured = partial(_configured, sklearn.get_config(), work)
    backend, _ = joblib.parallel.get_active_backend()
    if isinstance(backend, joblib.parallel.MultiprocessingBackend):  # it cannot pickle lambdas
        configured = joblib.wrap_non_picklable_objects(configured)
    if getattr(backend, "supports_return_generator", False):  # then a progress bar can follow
        options["return_as"] = "generator"
    return joblib.Parallel(n_jobs=n_jobs, **options)((configured, (item,), {}) for item in items)


def _configured(config: dict[str, object], work: Callable[[T], R], item: T) -> R:
    outer = _IN_A_JOB.set(True)
    try:
        with sklearn.config_context(**config):
            return work(item)
    finally:
        _IN_A_JOB.reset(outer)


def with_progress(items: Iterable[T], label: str | None, total: int, delay: int = 0) -> Iterable[T]:
    """A bar in a terminal or a notebook, and else lines in the log. None inside a parallel job."""
    if label is None or _IN_A_JOB.get():
        return items
    if not delay:
        _log.info("%s: %d to do", label, total)
    bar = tqdm(items, label, total, leave=False, disable=None, delay=delay)
    return _logged(items, label, total) if bar.disable else bar


def _logged(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    for done, item in enumerate(items):
        now = time.monotonic()
        if done < 2:  # the first step may import or compile, so it says little about the rest
            start = last = now
        elif now - last > _SECONDS_BETWEEN_LINES:
            left, last = tqdm.format_interval((now - start) * (total - done) / (done - 1)), now
            line = f"{label}: {100 * done // total}% done, about {left} to go"
            if _log.hasHandlers():
                _log.info(line)
            else:  # a script that sets up no logging would seem to hang
                print(line, file=sys.stderr, flush=True)
        yield item
