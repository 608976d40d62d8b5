"""What the wrappers of a DiCE explainer and of a CARLA method have in common."""

from __future__ import annotations

import inspect
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Collection, Mapping

import numpy as np
import pandas as pd

from .. import BetaRCE, Constraints, Result
from .._support import suggest
from .toolkit import AnyConstraints, RowsLeftOutWarning, Schema, Status

_SETTINGS = [name for name in inspect.signature(BetaRCE).parameters if name != "model"]
_HINTS = {
    "report_": "It exists after the first call that returns counterfactuals.",
    "result_": "It exists after the first call that returns counterfactuals.",
    "save": "Call its .rce.save(path), and later pass rce=BetaRCE.load(path).",
}


class Wrapper:
    """Holds a `BetaRCE`, whose settings can be read and changed as attributes of the wrapper."""

    rce: BetaRCE
    constraints: AnyConstraints
    report_: pd.DataFrame
    result_: Result

    def __setattr__(self, name: str, value: object) -> None:
        if name == "constraints":  # kept on the wrapper, since others may share its BetaRCE
            super().__setattr__(name, value)
            self._pass_constraints_to_rce()
        elif name in _SETTINGS:
            setattr(self.rce, name, value)
        else:
            super().__setattr__(name, value)

    if not TYPE_CHECKING:  # or type checkers would let every misspelt attribute pass

        def __getattr__(self, name: str) -> object:
            if name in _SETTINGS:
                return getattr(self.rce, "constraints_" if name == "constraints" else name)
            hint = _HINTS.get(name, "")
            raise AttributeError(f"This {type(self).__name__} has no {name!r}. {hint}".strip())

    def _pass_constraints_to_rce(self) -> None:
        """Then `rce.save` stores them. Other wrappers that share the `BetaRCE` keep theirs."""
        rce, given = self.rce, self.constraints
        if rce.constraints_ is given:
            return
        if rce.is_fitted:
            policy = rce.policy and replace(rce.policy, constraints=None)
            self.rce = rce.with_params(constraints=given, policy=policy)
        elif rce.constraints_ is None:  # a copy made before the fit would not share that fit
            rce.constraints = given

    def _record(self, result: Result, is_borrowed: np.ndarray, hint: str = "") -> None:
        """Keep a call's result, and warn of lost rows: DiCE's and CARLA's results cannot show them.

        `is_borrowed` marks the bases that are other people's rows, which the evidence leaves out.
        """
        self.result_ = result.annotate(borrowed_base=is_borrowed) if is_borrowed.any() else result
        report = self.report_ = self.result_.report
        uncertified = report.loc[~report["certified"], "status"]
        lost = uncertified[[not Status(status).is_spare for status in uncertified]].value_counts()
        if len(lost):
            counts = ", ".join(f"{count} {status}" for status, count in lost.items())
            whose = np.asarray(report.get("query", report["position"]))
            has_advice = report["certified"].groupby(whose).any()
            n_efforts = report["best_effort"].sum()
            if n_efforts:
                hint = f"result_.people() has a best effort for {n_efforts} of the others. {hint}"
            message = (
                f"{has_advice.sum()} of {len(has_advice)} people have certified advice. "
                f"{lost.sum()} of {len(report)} rows gave no certified counterfactual ({counts}). "
                f'The column "detail" of report_ has the reason for each. {hint}'
            )
            warnings.warn(RowsLeftOutWarning(message.strip(), lost.to_dict()), stacklevel=4)


def check_rce(
    rce: object, constraints: object, settings: Mapping[str, object], further: Collection[str] = ()
) -> None:
    """A wrapper takes either a `BetaRCE`, or settings: those of `BetaRCE`, and `further` ones."""
    for name in settings:
        if name in inspect.signature(Constraints).parameters:
            raise TypeError(f"{name} is a constraint. Pass constraints=Constraints({name}=...).")
        if name not in [*_SETTINGS, *further]:
            known = ["accept", "rce", *_SETTINGS, *further]
            raise TypeError(f"There is no setting {name!r}. {suggest(name, known)}")
    if constraints is not None and getattr(settings.get("policy"), "constraints", None) is not None:
        raise ValueError("Both constraints= and the policy give the constraints. Keep one of them.")
    if rce is not None and not isinstance(rce, BetaRCE):
        raise TypeError(f"rce must be a BetaRCE; got {rce!r}. For a file, pass BetaRCE.load(path).")
    if rce is not None and settings:
        raise ValueError(
            f"The BetaRCE that you pass as rce= already has its settings. Drop {list(settings)}, "
            "or pass rce=rce.with_params(...) to change them."
        )


def are_among(rows: pd.DataFrame, table: pd.DataFrame, schema: Schema) -> np.ndarray:
    """Which rows are in the table. They are compared as float32, as DiCE and CARLA return them."""
    # Adding 0 turns -0.0 into 0.0, which has other bytes.
    points, known = (schema.encode(part).points.astype(np.float32) + 0 for part in (rows, table))
    stored = {point.tobytes() for point in known}
    return np.array([point.tobytes() in stored for point in points], dtype=bool)
