"""Checking a record of evidence against the post-processor that it names."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from typing import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from .._support import is_number
from .._types import Derived, Stored
from ..features import Constraints, Schema
from ..models.unread import blanked
from ..postprocessor.calls import Call
from ..postprocessor.fitted import Fitted
from ..postprocessor.plain import plain_cell
from ..postprocessor.settings import Settings
from ..targets import InTopShare
from . import records
from .evidence import of_claim, of_fit

_DIFFERENCES_SHOWN = 10
_PARTS = {"model": "the deployed model", "data": "the training data", "space": "the sampled models"}


def check(fitted: Fitted, settings: Settings, evidence: Stored, derived: Derived | None) -> None:
    records.check_format(evidence)
    differences: list[str] = []
    try:
        # Under other models every row would differ, which tells nothing more.
        differences.extend(_of_fit(fitted, evidence))
        if not differences:
            differences.extend(records.edits(evidence))
            differences.extend(_recount(fitted, settings, evidence, derived))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        differences.append(f"it cannot be recounted: {cause}")
    if differences:
        lines = differences[:_DIFFERENCES_SHOWN]
        if len(lines) < len(differences):
            lines.append(f"and {len(differences) - len(lines)} more")
        raise ValueError("\n- ".join(["The evidence does not check:", *lines]))


def _of_fit(fitted: Fitted, evidence: Stored) -> Iterator[str]:
    for part, ours in of_fit(fitted).items():
        yield from _compare(f"{part} ({_PARTS[part]})", evidence[part], ours)
    for doubt in fitted.doubts:
        known_then = evidence["version"] > 1 or not doubt.name  # version 1 had no refusals
        if known_then and doubt.as_accepted() not in evidence["warnings"]:
            yield f"warnings: it leaves out {doubt.as_accepted()!r}"


def _recount(
    fitted: Fitted, settings: Settings, evidence: Stored, derived: Derived | None
) -> Iterator[str]:
    claim, schema = evidence["claim"], fitted.deployed.schema
    if evidence["version"] == 1:  # a recount is the same for either scope
        claim = {**claim, "scope": settings.guarantee.scope, "zero_is_exact": False}
    test = replace(settings.test, delta=claim["delta"], confidence=claim["confidence"])
    names = {str(name): name for name in schema.names}
    tolerance = {names[name]: width for name, width in claim["tolerance"].items()}
    given = replace(settings.given, tolerance=None if claim["zero_is_exact"] else tolerance)
    settings = replace(settings, test=test, given=given)
    yield from _compare("claim", claim, of_claim(settings, schema))
    limits = [evidence["constraints"], *(row["constraints"] for row in evidence["rows"])]
    if tolerance and not derived and any("derived" in each for each in limits):
        raise ValueError("it has derived features, whose functions it cannot hold. Pass derived=")

    claimed = {
        i: row
        for i, row in enumerate(evidence["rows"])
        if row["certified"] or row.get("best_effort")
    }
    if not claimed:
        return
    rows = claimed.values()
    cells = [row["counterfactual" if row["certified"] else "uncertified"] for row in rows]
    table = _table(cells, evidence.get("left_out", ()), schema)
    deployed = fitted.deployed.predictor
    wanted = records.wanted_by(list(rows), deployed.classes)
    answer = Call(
        fitted, settings, table, None, wanted, Constraints(derived=derived or {})
    ).verify()
    for (i, row), outcome, target in zip(claimed.items(), answer.outcomes, answer.batch.targets):
        if row["certified"] and not outcome.status.is_certified:
            yield f"row {i} is not certified by the recount: {outcome.detail}"
        votes, bound = outcome.agreeing, float(test.lower_bound(outcome.agreeing))
        counted = {"agreeing": votes, "n_models": test.n_models, "lower_bound": bound}
        if isinstance(target, InTopShare):
            counted["threshold"] = deployed.cutoffs[target.key]
        yield from _compare(f"row {i}", row, {k: plain_cell(v) for k, v in counted.items()})


def _table(rows: Sequence[Stored], left_out: Sequence[str], schema: Schema) -> pd.DataFrame:
    """The columns that are left out may be blank, or the record would hold them."""
    table = blanked(schema.decode(np.tile(schema.low, (len(rows), 1))), schema.carried)
    for name in schema.columns:
        if name not in schema.carried or str(name) not in left_out:
            table[name] = pd.Series([row[str(name)] for row in rows], dtype=object)
            if name in schema.carried:  # JSON has turned a date into text
                with suppress(TypeError, ValueError):  # one that no model reads may hold anything
                    table[name] = schema.cast(table[name])
    return table


def _compare(where: str, recorded: Stored, ours: Mapping[str, object]) -> Iterator[str]:
    for name, value in ours.items():
        theirs = recorded[name]
        is_close = isinstance(value, float) and is_number(theirs) and math.isclose(value, theirs)
        if not (is_close or value == theirs):
            shown = f"{value:g}" if isinstance(value, float) else repr(value)
            yield f"{where}: {name} is {theirs!r} in the evidence, but {shown} here"
