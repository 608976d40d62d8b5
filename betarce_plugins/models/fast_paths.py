"""A fast path replaces a model's own methods only after a trial, and says why if it does not."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Callable, Generic, TypeVar

from .._compat import Protocol


class FastPath(Protocol):
    @property
    def name(self) -> str:
        """The name that `BetaRCE.fast_paths` shows."""


T = TypeVar("T", bound=FastPath, covariant=True)


class Unsuitable(Exception):
    """A fast path does not fit a model. The message tells the user why."""


@dataclass(frozen=True)
class Trial(Generic[T]):
    """A fast path for one model, or None; and the reason why it has none, or no faster one."""

    path: T | None
    reason: str = ""

    @property
    def name(self) -> str:
        return "" if self.path is None else self.path.name


def try_path(build: Callable[[], T]) -> Trial[T]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about inputs that only the trial makes
            return Trial(build())
    except Unsuitable as cause:
        return Trial(None, str(cause))
    except Exception as error:  # noqa: BLE001  (the model's own methods still work)
        return Trial(
            None,
            "the fast path does not fit this model, which is asked by its own methods instead. "
            f"Advise many people in one call. (The trial gave {type(error).__name__}: {error})",
        )
