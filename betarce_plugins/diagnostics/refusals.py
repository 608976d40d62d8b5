"""Our refusals and warnings. Each is a class, and carries the figures behind it."""

from __future__ import annotations

import warnings
from typing import Iterable, Mapping, Sequence

from .._support import check_choice
from ..features import as_names


class BetaRCEWarning(UserWarning):
    """The base of this library's warnings.

    Args:
        message: What happened, in words.
        figures: The numbers behind it, which become the attribute `figures`.
    """

    def __init__(self, message: str, figures: Mapping[str, float] | None = None) -> None:
        super().__init__(message)
        self.figures = dict(figures or {})


class AcceptedRefusalWarning(BetaRCEWarning):
    """A refusal was overridden with `accept=`, so the certificates may not hold."""


class ModelMismatchWarning(AcceptedRefusalWarning):
    """The deployed model is unlike its retrainings, and `accept=["mismatch"]` let that pass."""


class SavedFitWarning(BetaRCEWarning):
    """A saved fit has loaded, but may not give the very advice that it gave before."""


class NoEffectWarning(BetaRCEWarning):
    """DiCE or CARLA does not use a setting that was given."""


class RowsLeftOutWarning(BetaRCEWarning):
    """Some rows are not in the result. `figures` counts them by cause."""


class Refusal(ValueError):
    """The result would be in doubt. The message gives the cause and the fix.

    Attributes:
        name: What to list in `accept=` to go on all the same.
        cause: What was found, and the fix, in words.
        figures: The numbers behind it.
    """

    name = ""
    warning: type[AcceptedRefusalWarning] = AcceptedRefusalWarning

    def __init__(self, cause: str, figures: Mapping[str, float] | None = None) -> None:
        super().__init__(cause, figures)  # so that it can travel between processes
        self.cause, self.figures = cause, dict(figures or {})

    def __str__(self) -> str:
        return f'{self.cause} To go on all the same, pass accept=["{self.name}"].'

    def as_accepted(self) -> str:
        """What a result says of this refusal once `accept=` has overridden it."""
        return f'{self.cause} (Accepted as "{self.name}".)'


class Mismatch(Refusal):
    """Our retrainings would not be trained as the deployed model was."""

    name, warning = "mismatch", ModelMismatchWarning


class ScoresDiffer(Mismatch):
    """The scores of the model that `fit` was given are unlike those of its retrainings."""


class SuccessorDiffers(Mismatch):
    """The scores of the model that `with_model` was given are unlike those of the retrainings."""


class LabelsDisagree(Refusal):
    name = "labels"


class RowsCluster(Refusal):
    name = "groups"


class Oversampled(Refusal):
    name = "oversampled"


class ModelsRepeat(Refusal):
    name = "copies"


class Hindsight(Refusal):
    """A backtest's recipe has a part that learnt from later rows."""

    name = "hindsight"


class JudgedByOwnModels(Refusal):
    name = "own_models"


OF_FIT = [kind.name for kind in (Mismatch, LabelsDisagree, RowsCluster, Oversampled, ModelsRepeat)]


def checked_accept(accept: Iterable[str], known: Sequence[str]) -> list[str]:
    if not isinstance(accept, Iterable):
        raise TypeError(f'accept must be a list of names, such as ["{known[0]}"]; got {accept!r}.')
    return [check_choice("name in accept", name, known) for name in as_names(accept)]


def accepted(found: Iterable[Refusal], accept: Sequence[str]) -> list[Refusal]:
    """Raise the first that the user has not accepted."""
    passed = []
    for refusal in found:
        if refusal.name not in accept:
            raise refusal
        passed.append(refusal)
    return passed


def warn_of(refusals: Iterable[Refusal]) -> None:
    """Warn the caller of a public method that it went on in spite of these."""
    for refusal in refusals:
        warnings.warn(refusal.warning(refusal.as_accepted(), refusal.figures), stacklevel=3)
