"""Refusing to go on where the result would be in doubt, unless the user accepts that by name."""

from __future__ import annotations

from typing import Iterable, Mapping, Sequence

from .._support import check_choice
from ..features import as_names

OF_FIT = ("mismatch", "labels", "groups", "oversampled", "copies")


class Refusal(ValueError):
    """The result would be in doubt. The message gives the cause and the fix.

    Attributes:
        name: What to list in `accept=` to go on all the same.
        cause: What was found, and the fix, in words.
        figures: The numbers behind it.
    """

    def __init__(self, name: str, cause: str, figures: Mapping[str, float] | None = None) -> None:
        super().__init__(name, cause, figures)  # so that it can travel between processes
        self.name, self.cause, self.figures = name, cause, dict(figures or {})

    def __str__(self) -> str:
        return f'{self.cause} To go on all the same, pass accept=["{self.name}"].'


class ModelMismatchWarning(UserWarning):
    """The deployed model is unlike its retrainings, and `accept=["mismatch"]` let that pass."""


def checked_accept(accept: Iterable[str], known: Sequence[str]) -> list[str]:
    if not isinstance(accept, Iterable):
        raise TypeError(f'accept must be a list of names, such as ["{known[0]}"]; got {accept!r}.')
    names = as_names(accept)
    for name in names:
        check_choice("name in accept", name, known)
    return list(map(str, names))


def accepted(found: Iterable[Refusal], accept: Sequence[str]) -> list[Refusal]:
    """Raise the first that the user has not accepted."""
    passed = []
    for refusal in found:
        if refusal.name not in accept:
            raise refusal
        passed.append(refusal)
    return passed


def as_accepted(refusal: Refusal) -> str:
    """What a result says of it. A warning in a file of format 1 or 2 has no name."""
    return f'{refusal.cause} (Accepted as "{refusal.name}".)' if refusal.name else refusal.cause
