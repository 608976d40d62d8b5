"""What our two wrappers of a host's method have in common. It needs only public names."""

from __future__ import annotations

import copy
import inspect
import warnings
from typing import TYPE_CHECKING, Mapping

import numpy as np
import pandas as pd

from .. import BetaRCE, Constraints, Result
from .._support import suggest
from .._types import Setting
from .toolkit import AnyConstraints, Schema

_SETTINGS = [name for name in inspect.signature(BetaRCE).parameters if name != "model"]
_HINTS = {
    "report_": "It exists after the first call.",
    "result_": "It exists after the first call.",
    "save": "Call its .rce.save(path), and later pass rce=BetaRCE.load(path).",
}


class Wrapper:
    """A setting that went in as an argument can be read and changed as an attribute."""

    rce: BetaRCE
    constraints: AnyConstraints

    def __setattr__(self, name: str, value: Setting) -> None:
        if name == "constraints":  # the wrapper's own, since others may share its post-processor
            super().__setattr__(name, value)
            self._hand_over_constraints()
        elif name in _SETTINGS:
            setattr(self.rce, name, value)
        else:
            super().__setattr__(name, value)

    def _hand_over_constraints(self) -> None:
        """So that they are saved with the post-processor, and never at another wrapper's cost."""
        if self.rce.constraints is self.constraints:
            return
        if self.rce.is_fitted:
            self.rce = copy.copy(self.rce)
        elif self.rce.constraints is not None:
            return  # a copy must wait for the fit, which all of them share
        self.rce.constraints = self.constraints

    if not TYPE_CHECKING:  # or type checkers would let every misspelt attribute pass

        def __getattr__(self, name: str) -> Setting:
            if name in _SETTINGS:
                return getattr(self.rce, name)
            hint = _HINTS.get(name, "")
            raise AttributeError(f"This {type(self).__name__} has no {name!r}. {hint}".strip())


def check_rce(rce: object, settings: Mapping[str, Setting], also: tuple[str, ...] = ()) -> None:
    """`settings` are for a new `BetaRCE`, but for those that the wrapper `also` takes."""
    for name in settings:
        if name in inspect.signature(Constraints).parameters:
            raise TypeError(f"Pass {name} as constraints=Constraints({name}=...).")
        if name not in [*_SETTINGS, *also]:
            known = ["accept", "rce", *_SETTINGS, *also]
            raise TypeError(f"There is no setting {name!r}. {suggest(name, known)}")
    if rce is not None and not isinstance(rce, BetaRCE):
        raise TypeError(f"rce must be a BetaRCE; got {rce!r}. For a file, pass BetaRCE.load(path).")
    if rce is not None and settings:
        raise ValueError(
            f"rce= already has its settings, and a saved one keeps them. Drop {list(settings)}. To "
            "change one, set it as an attribute."
        )


def mark_borrowed(result: Result, borrowed: np.ndarray) -> Result:
    """Say which bases are other people's rows, which the evidence then leaves out."""
    return result.annotate(borrowed_base=borrowed) if borrowed.any() else result


def are_among(rows: pd.DataFrame, table: pd.DataFrame, schema: Schema) -> np.ndarray:
    """Which rows stand in the table, as far as a host's 32 bits can tell."""
    points, known = (schema.encode(own).points.astype(np.float32) + 0 for own in (rows, table))
    stored = {point.tobytes() for point in known}
    return np.array([point.tobytes() in stored for point in points], dtype=bool)


def warn_of_losses(report: pd.DataFrame, hint: str = "") -> None:
    """Tell the user of rows without a result, since a host's own types have no room for that."""
    lost = report.loc[~report["certified"], "status"].value_counts()
    if len(lost):
        reasons = ", ".join(f"{count} {status}" for status, count in lost.items())
        warnings.warn(
            f"{lost.sum()} of {len(report)} rows have no certified counterfactual of their own "
            f"({reasons}). report_ explains each. {hint}".strip(),
            stacklevel=4,
        )
