"""The work of `robustify`, `tradeoff` and `verify`, once their settings are checked."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from .._types import Table
from ..features import AnyConstraints, Infeasible, People
from ..features.distances import changed
from ..targets import Question, Targets
from .batch import Batch
from .fitted import Fitted
from .report import Findings, build_report
from .result import Result
from .settings import Settings
from .solving import NOT_REACHED, Rows, Solver
from .targeting import Wanted


def robustify(
    fitted: Fitted,
    settings: Settings,
    rows: Table,
    factuals: Table,
    wanted: Wanted,
    constraints: AnyConstraints,
) -> Result:
    batch, findings = _read(fitted, settings, rows, factuals, wanted, constraints)
    solver = Solver.build(fitted, settings, findings.people, wanted.question)
    report = _solve(solver, settings, batch, findings)
    return Result(report, settings.test, batch, findings, fitted, settings)


def estimate(
    fitted: Fitted,
    settings: Settings,
    rows: Table,
    factuals: Table,
    wanted: Wanted,
    constraints: AnyConstraints,
) -> pd.Series:
    """The share that `robustify` would certify, and its mean costs, with no voter asked."""
    batch, findings = _read(fitted, settings, rows, factuals, wanted, constraints)
    solver = Solver.build(fitted, settings, findings.people, wanted.question)
    report = _solve(replace(solver, voters=None), settings, batch, findings)
    measures = ["certified", "distance_to_base", "n_changed", "cost_before", "cost_after"]
    return report.filter(measures).astype(float).mean()


def verify(
    fitted: Fitted,
    settings: Settings,
    rows: Table,
    factuals: Table,
    wanted: Wanted,
    constraints: AnyConstraints,
) -> pd.DataFrame:
    deployed = fitted.deployed
    batch = Batch(deployed, rows, factuals, "rows")
    people = batch.people(constraints)
    findings = Findings.blank(batch, wanted.for_batch(batch, deployed.predictor.classes), people)
    stale = changed(people.derive(batch.bases), batch.bases).any(axis=1)
    batch.set_status(stale, "invalid_value", "a derived cell is not what its function gives")
    batch.set_status(batch.repaired, "invalid_value", "a cell does not fit its column or group")
    _check_answerable(fitted, wanted)

    asked, solver = batch.pending, Solver.build(fitted, settings, people, wanted.question)
    points, targets = batch.bases[asked], Targets.of(findings.targets[asked].tolist())
    ballot = solver.ballot(points, targets, people[asked])
    findings.votes[asked] = fitted.voters.count(ballot)
    findings.n_predictions[asked] = len(fitted.voters) + 1
    invalid = asked[~deployed.accepts(points, targets, people[asked])]
    batch.set_status(invalid, "invalid", "the deployed model does not give it the target")

    breaches = {
        i: _breach(people[i : i + 1], batch.bases[i], batch.starts[i]) for i in batch.pending
    }
    allowed = np.array([i for i in breaches if not breaches[i]], dtype=int)
    too_late = solver.not_reached(_rows(batch, findings), allowed, findings.votes)
    needed = settings.test.votes_needed
    batch.set_status(findings.votes < needed, "not_certified", f"it needs {needed} votes")
    for i in filter(breaches.get, breaches):
        batch.set_status(i, "forbidden", f"it breaks the constraints{breaches[i]}")
    batch.set_status(np.array(too_late, dtype=int), "not_certified", NOT_REACHED)
    batch.set_status(batch.pending, "unchanged")
    return build_report(batch, findings, settings, deployed.schema)


def _read(
    fitted: Fitted,
    settings: Settings,
    rows: Table,
    factuals: Table,
    wanted: Wanted,
    constraints: AnyConstraints,
) -> tuple[Batch, Findings]:
    deployed = fitted.deployed
    if settings.cost_from == "factual" and factuals is None:
        raise ValueError('cost_from="factual" needs the factuals. Pass factuals=.')
    batch = Batch(deployed, rows, factuals, "counterfactuals")
    people = batch.people(constraints)
    limits = (people.constraints(i).given for i in range(len(batch)))
    if factuals is None and any(own.only_base_changes for own in limits):
        raise ValueError("only_base_changes needs the factuals, to see what changed. Pass them.")
    findings = Findings.blank(batch, wanted.for_batch(batch, deployed.predictor.classes), people)
    _check_answerable(fitted, wanted)
    return batch, findings


def _solve(solver: Solver, settings: Settings, batch: Batch, findings: Findings) -> pd.DataFrame:
    for i, outcome in solver.solve(_rows(batch, findings), batch.pending, settings.n_jobs).items():
        findings.votes[i] = outcome.agreeing
        findings.n_candidates[i] = outcome.n_candidates
        findings.n_predictions[i] = outcome.n_predictions
        if outcome.point is None:
            batch.set_status(i, outcome.status, outcome.detail)
        else:
            findings.points[i] = outcome.point
    batch.set_status(changed(findings.points, batch.bases).any(axis=1) | batch.repaired, "moved")
    batch.set_status(batch.pending, "unchanged")
    return build_report(batch, findings, settings, findings.people.schema)


def _breach(person: People, point: np.ndarray, factual: np.ndarray) -> str:
    """Where a row breaks its constraints, in words; "" if it does not."""
    limits = person.constraints(0)
    try:
        region = limits.region(point, factual)
    except Infeasible as cause:
        return f": {cause}"
    repaired = changed(region.restore(region.start), point) & ~limits.is_derived
    if repaired.any():
        return f" on {[person.schema.names[j] for j in np.flatnonzero(repaired)]}"
    return "" if person.permit(point[None])[0] else " on whole rows or on derived features"


def _rows(batch: Batch, findings: Findings) -> Rows:
    return Rows(batch.bases, batch.factuals, findings.targets, batch.persons)


def _check_answerable(fitted: Fitted, wanted: Wanted) -> None:
    if wanted.question is Question.PROBABILITY:
        for predictor in (fitted.deployed.predictor, *fitted.bank.predictors):
            predictor.check_probabilities()
