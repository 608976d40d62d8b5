"""State that belongs to the whole process: the global generators and the thread pools."""

from __future__ import annotations

import random
import sys
from contextlib import contextmanager
from functools import lru_cache
from typing import ContextManager, Iterator

import numpy as np
from threadpoolctl import ThreadpoolController


@contextmanager
def global_seeds(seed: int | None = None) -> Iterator[None]:
    """Put back the global generators of `random`, numpy and torch after foreign code has run.

    With a `seed`, they start from it inside the block.
    """
    torch = sys.modules.get("torch")
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    torch_state = torch.get_rng_state() if torch else None
    if seed is not None:
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch:
            torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        if torch:
            torch.set_rng_state(torch_state)


def single_threaded() -> ContextManager[object]:
    """Pin BLAS and OpenMP to one thread, so that sums round alike for any `n_jobs`."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    # Finding the pools is slow, and only an import can add one.
    return ThreadpoolController()
