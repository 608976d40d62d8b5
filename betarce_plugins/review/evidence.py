"""Writing the record of a result: plain data, with only the cells that a recount needs."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Iterator, Mapping, Sequence, cast

import numpy as np
import pandas as pd

from .._support import suggest
from .._types import Column, Json, Name
from .._version import __version__
from ..features import ResolvedConstraints, Schema, beside
from ..features.columns import FEW_LEVELS, Number
from ..features.dtypes import dtype_record, to_json
from ..features.rule_wording import described
from ..models.pipelines import final_estimator
from ..postprocessor.batch import Batch
from ..postprocessor.fitted import Fitted
from ..postprocessor.outcomes import Answer
from ..postprocessor.plain import plain_cell, plain_setting
from ..postprocessor.provenance import fingerprint, library_versions, model_digest
from ..postprocessor.settings import Settings
from . import tables
from .advice import actions, sentences
from .exposure import Exposure
from .goals import goal
from .groups import by_group
from .people import answers
from .records import (
    FORMAT,
    VERSION,
    Broken,
    Claim,
    Evidence,
    Fields,
    Group,
    Learnt,
    PolicyRecord,
    checksum,
)


def of_fit(fitted: Fitted) -> dict[str, Mapping[str, object]]:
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
            "n_search_models": len(fitted.search_models),
            "seed": str(fitted.bank.seed),  # as a number, it would not survive JavaScript
            "digest": fingerprint(deployed, fitted.voters, rows),
        },
    }


def of_claim(settings: Settings, schema: Schema) -> Claim:
    test, misses = settings.test, settings.misses(schema)
    return Claim(
        delta=float(test.delta),
        confidence=float(test.confidence),
        guarantee=settings.guarantee.name,
        scope=settings.guarantee.scope,
        bound=test.bound,
        n_models=int(test.n_models),
        votes_needed=test.votes_needed,
        tolerance={
            str(n): width for n, width in zip(schema.names, misses.widths.tolist()) if width
        },
        zero_is_exact=misses.zero_is_exact,
    )


def record(
    answer: Answer,
    include: Sequence[Name] = (),
    by: Name | Column = None,
    exposure: Exposure | None = None,
) -> Evidence:
    batch, fitted, settings = answer.batch, answer.fitted, answer.settings
    fitted.check_unchanged()
    schema, columns = batch.schema, [*batch.schema.columns, *batch.extra]
    for name in include:
        if name not in columns:
            raise ValueError(
                f"include names {name!r}, but no column is so named. {suggest(name, columns)}"
            )
    voted = np.flatnonzero([o.status.is_certified or o.is_best_effort for o in answer.outcomes])
    recounted = schema.decode(answer.claimed_points[voted], batch.people[voted].carried)
    unread = [*fitted.bank.needless_columns(recounted), *batch.extra]
    left_out = [name for name in unread if name not in include]
    plain_limits = lru_cache(maxsize=1)(_limits)  # mostly, everybody has the same
    limits = [plain_limits(batch.people.constraints(i)) for i in range(len(batch))]
    # What binds everybody stands once. The rest stands with each row.
    first = limits[0] if limits else {}
    shared = {
        k: limit for k, limit in first.items() if all(each.get(k) == limit for each in limits)
    }
    rows = list(_rows(answer, left_out))
    for row, each in zip(rows, limits):
        row["constraints"] = {name: each[name] for name in each if name not in shared}
        row["checksum"] = checksum(row)
    search = {
        "optimizer": settings.optimizer,
        "distance": settings.given.distance,
        "weights": settings.given.weights or {},
        "cost_from": settings.given.cost_from,
        "budget": settings.given.budget,
        "change_cost": settings.fee(schema),
    }
    model = fitted.deployed.predictor.model
    evidence = {
        "format": FORMAT,
        "version": VERSION,
        "claim": of_claim(settings, schema),
        **of_fit(fitted),
        "policy": _policy(answer),
        "constraints": shared,
        "learnt": Learnt(
            rules=list(map(str, described(schema))),
            computed=list(map(str, schema.computed)),
            special={str(name): codes for name, codes in schema.special.items()},
        ),
        "search": plain_setting(search),
        "versions": {"betarce_plugins": __version__, **library_versions(model)},
        "warnings": fitted.warnings,
        "accepted": list(dict.fromkeys(doubt.name for doubt in fitted.doubts if doubt.name)),
        "included": list(map(str, include)),
        "left_out": list(map(str, left_out)),
        "container": schema.container.kind,
        "columns": list(_columns(schema)),
        "groups": dict(_groups(answer, by)),
        "exposure": exposure and Broken(broken=[*exposure.broken], n_promises=exposure.n_promises),
    }
    # Through text and back, so that the user's edits cannot reach the fit's own records.
    whole = {**json.loads(json.dumps(evidence, allow_nan=False)), "rows": rows}
    return cast(Evidence, {**whole, "checksum": checksum(whole)})


def _policy(answer: Answer) -> PolicyRecord:
    given, schema = answer.settings.given, answer.batch.schema
    named = [*schema.names, *schema.columns, *answer.fitted.deployed.predictor.classes]
    labels, formats = schema.words
    return PolicyRecord(
        target=plain_setting(given.target_),
        threshold=plain_setting(getattr(given.policy, "threshold", None)),
        labels={str(name): labels[name] for name in named if name in labels},
        formats={str(name): template for name, template in formats.items()},
    )


def _columns(schema: Schema) -> Iterator[Fields]:
    """What it takes to write the rows as a table again, and a limit in a column's precision."""
    features = {feature.name: feature for feature in schema.features}
    for name, dtype in schema.decode(schema.low[None]).dtypes.items():
        levels = list(getattr(dtype, "categories", ()))
        is_plain = all(isinstance(level, (str, int, float, pd.Interval)) for level in levels)
        may_name_people = len(levels) > FEW_LEVELS or (levels and name in schema.carried)
        listed = dtype_record(dtype) if is_plain and not may_name_people else "category"
        yield {
            "name": plain_cell(name),
            "dtype": json.loads(json.dumps(listed, default=to_json)),
            "decimals": getattr(features.get(name), "decimals", None),
            "gaps_are_none": getattr(features.get(name), "gaps_are_none", False),
        }


def _groups(answer: Answer, by: Name | Column) -> Iterator[tuple[str, list[Group]]]:
    schema = answer.batch.schema
    few = [each.name for each in schema.levelled.values() if len(each.levels) <= FEW_LEVELS]
    for each in [name for name in schema.protected if name in few] if by is None else [by]:
        table = by_group(answer, each, 0.95)
        yield (
            "group" if table.index.name is None else schema.words.label(table.index.name),
            [
                Group(
                    group=plain_cell(group),
                    people=int(people),
                    in_need=int(in_need),
                    advised=[None if np.isnan(x) else x for x in figures[:3]],
                    cost=[None if np.isnan(x) else x for x in figures[3:]],
                )
                for group, (people, _, in_need, *figures) in zip(table.index, table.values.tolist())
            ],
        )


def _rows(answer: Answer, left_out: Sequence[Name]) -> Iterator[dict[str, object]]:
    """Each line of the report with its factual, its base and, if certified, its result."""
    batch, report = answer.batch, tables.report(answer)
    given = {
        "factual": batch.factuals,
        "base": batch.bases,
        "counterfactual": answer.claimed_points,
    }
    cells = {name: _cells(points, batch, left_out) for name, points in given.items()}
    report = report.drop(columns=["guarantee", "n_candidates", "n_predictions"])
    if batch.factuals is not None and not answer.readings:
        report = report.assign(**answer.read())
    said, goals = answers(answer), {target: goal(answer, target) for target in set(batch.targets)}
    for i, line in enumerate(report.astype(object).to_dict("records")):
        row: dict[str, object]
        row = {"index": plain_cell(batch.index[i]), **{k: plain_cell(line[k]) for k in line}}
        if not isinstance(line["target"], tuple):  # a Between has parts; a label stays whole
            row["target"] = plain_setting(line["target"])
        row["added"] = list(map(str, line["added"]))
        row["agreeing"] = None if row["agreeing"] is None else int(line["agreeing"])
        row.update({name: cells[name][i] for name in cells})
        row.update(goal=goals[batch.targets[i]], answer=said[line["person"]], advice=[], actions=[])
        if row["certified"] or row["best_effort"]:
            row.update(advice=sentences(answer, i), actions=actions(answer, i))
        if row.get("borrowed_base"):  # an adapter says that it is another person's row
            row["base"] = None
        if row["best_effort"]:
            row["uncertified"] = row["counterfactual"]
        yield row if row["certified"] else {**row, "counterfactual": None}


def _limits(constraints: ResolvedConstraints) -> Fields:
    given = {**vars(constraints.given), "protected": constraints.protected}
    given["realistic"] = constraints.is_realistic
    limits = {name: plain_setting(limit) for name, limit in given.items()}
    # An empty list of changeable features is the tightest limit of all.
    return {k: limit for k, limit in limits.items() if limit or (k, limit) == ("changeable", [])}


def _cells(points: np.ndarray | None, batch: Batch, left_out: Sequence[Name]) -> Sequence[Json]:
    if points is None:
        return [None] * len(batch)
    table = beside(batch.schema.decode(points, batch.carried), batch.extra)
    columns = {str(name): table[name].tolist() for name in table if name not in left_out}
    for j, feature in enumerate(batch.schema.features):
        if isinstance(feature, Number):
            columns[str(feature.name)] = list(map(feature.in_units, points[:, j]))
    return [dict(zip(columns, map(plain_cell, row))) for row in zip(*columns.values())]
