"""The record of a result, for a reviewer. It is plain data, and holds only what a recount needs."""

from __future__ import annotations

import hashlib
import json
from typing import NamedTuple, Sequence

import numpy as np
import pandas as pd

from .._support import suggest
from .._types import Json, Label, Name
from .._version import __version__
from ..features import ResolvedConstraints, Schema, beside
from ..features.columns import Number
from ..models.pipelines import final_estimator
from ..postprocessor.batch import Batch
from ..postprocessor.fitted import Fitted
from ..postprocessor.plain import plain_cell, plain_setting
from ..postprocessor.provenance import fingerprint, library_versions, model_digest
from ..postprocessor.report import Findings
from ..postprocessor.settings import Settings

FORMAT, VERSION = "betarce-evidence", 2
_NOT_OF_THE_ROW = ["guarantee", "n_candidates", "n_predictions"]  # columns of the report


class Rows(NamedTuple):
    """Of one call."""

    report: pd.DataFrame
    batch: Batch
    findings: Findings


def of_fit(fitted: Fitted) -> dict[str, Json]:
    """The parts that the post-processor alone decides."""
    deployed, rows = fitted.deployed, fitted.search_models.training_rows
    return {
        "model": {
            "type": plain_setting(final_estimator(deployed.predictor.model)),
            "classes": list(map(plain_cell, deployed.predictor.classes)),
            "digest": model_digest(deployed, rows),
        },
        "data": {
            "columns": list(map(str, deployed.schema.columns)),
            "carried": list(map(str, deployed.schema.carried)),
            **fitted.provenance.data,
        },
        "space": {
            **fitted.provenance.space,
            "sampled_for_an_earlier_model": fitted.first_model is not None,
            "n_search_models": len(fitted.bank[fitted.guarantee.search_role]),
            "seed": str(fitted.bank.seed),  # as a number, it would not survive JavaScript
            "digest": fingerprint(deployed, fitted.voters, rows),
        },
    }


def of_claim(settings: Settings, schema: Schema) -> dict[str, Json]:
    test, misses = settings.test, settings.misses(schema)
    widths = misses.widths.tolist()
    return {
        "delta": float(test.delta),
        "confidence": float(test.confidence),
        "guarantee": settings.guarantee.name,
        "scope": settings.guarantee.scope,
        "bound": test.bound,
        "n_models": int(test.n_models),
        "votes_needed": test.votes_needed,
        "tolerance": {str(name): width for name, width in zip(schema.names, widths) if width},
        "zero_is_exact": misses.zero_is_exact,
    }


def record(
    fitted: Fitted, settings: Settings, call: Rows, include: Sequence[Name]
) -> dict[str, Json]:
    schema = fitted.deployed.schema
    columns = [*schema.columns, *call.batch.extra]
    for name in include:
        if name not in columns:
            raise ValueError(
                f"include names {name!r}, which is no column. {suggest(name, columns)}"
            )
    certified = np.flatnonzero(call.report["certified"])
    recounted = schema.decode(
        call.findings.points[certified], call.findings.people[certified].carried
    )
    unread = [*fitted.bank.needless_columns(recounted), *call.batch.extra]
    left_out = [name for name in unread if name not in include]
    rows = _row_records(call, schema, left_out)
    limits = [_limits(call.findings.people.constraints(i)) for i in range(len(rows))]
    # What binds everybody stands once. The rest stands with each row.
    shared = {
        name: limit
        for name, limit in next(iter(limits), {}).items()
        if all(own.get(name) == limit for own in limits)
    }
    rows = [
        {**row, "constraints": {name: own[name] for name in own if name not in shared}}
        for row, own in zip(rows, limits)
    ]
    search = ("optimizer", "distance", "weights", "cost_from", "budget")
    evidence = {
        "format": FORMAT,
        "version": VERSION,
        "claim": of_claim(settings, schema),
        **of_fit(fitted),
        "constraints": shared,
        "search": {
            **{name: plain_setting(getattr(settings, name)) for name in search},
            "change_cost": settings.fee(schema),
        },
        "versions": {
            "betarce_plugins": __version__,
            **library_versions(fitted.deployed.predictor.model),
        },
        "warnings": fitted.warnings,
        "accepted": list(dict.fromkeys(doubt.name for doubt in fitted.doubts if doubt.name)),
        "included": list(map(str, include)),
        "left_out": list(map(str, left_out)),
        "rows": [{**row, "checksum": checksum(row)} for row in rows],
    }
    # Through text and back, so that the user's edits cannot reach the fit's own records.
    return json.loads(json.dumps({**evidence, "checksum": checksum(evidence)}, allow_nan=False))


def _row_records(call: Rows, schema: Schema, left_out: Sequence[Name]) -> list[dict[str, Json]]:
    """Each line of the report with its factual, its base and, if certified, its result."""
    report, batch, findings = call
    tables = {"factual": batch.factuals, "base": batch.bases, "counterfactual": findings.points}
    cells = {
        name: _cells(points, batch, schema, left_out)
        for name, points in tables.items()
        if points is not None
    }
    lines = report.drop(columns=_NOT_OF_THE_ROW).astype(object).to_dict("records")
    records = []
    for i, (label, line) in enumerate(zip(report.index, lines)):
        row = {"index": plain_cell(label), **{name: plain_cell(line[name]) for name in line}}
        if not isinstance(line["target"], tuple):  # a Between has parts; a label stays whole
            row["target"] = plain_setting(line["target"])
        row["added"] = list(map(str, line["added"]))
        row["agreeing"] = None if row["agreeing"] is None else int(row["agreeing"])
        row.update({name: cells[name][i] if name in cells else None for name in tables})
        if row.get("borrowed_base"):  # an adapter says that it is another person's row
            row["base"] = None
        records.append(row if row["certified"] else {**row, "counterfactual": None})
    return records


def checksum(part: dict[str, Json]) -> str:
    """Of everything but its own checksum. Other programs may write 1.0 as 1, or reorder keys."""
    covered = json.dumps({key: value for key, value in part.items() if key != "checksum"})
    text = json.dumps(json.loads(covered, parse_int=float), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _limits(constraints: ResolvedConstraints) -> dict[str, Json]:
    limits = plain_setting({**vars(constraints.given), "protected": constraints.protected})
    # An empty list of changeable features is the tightest limit of all.
    return {n: own for n, own in limits.items() if own or (n, own) == ("changeable", [])}


def _cells(
    points: np.ndarray, batch: Batch, schema: Schema, left_out: Sequence[Name]
) -> list[dict[str, Json]]:
    table = beside(schema.decode(points, batch.carried), batch.extra)
    columns: dict[str, list[Label]] = {
        str(name): table[name].tolist() for name in table if name not in left_out
    }
    for j, feature in enumerate(schema.features):
        if isinstance(feature, Number):
            columns[str(feature.name)] = list(map(feature.in_units, points[:, j]))
    return [dict(zip(columns, map(plain_cell, row))) for row in zip(*columns.values())]
