"""The outcomes of a call as tables."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import pandas as pd

from .._types import Label, Table
from ..features import beside
from ..features.distances import changed
from ..postprocessor.batch import Batch
from ..postprocessor.outcomes import Answer
from ..targets import labels_of
from .advice import advice
from .people import people

_DIGITS_OF_BRIEF = 4


def report(answer: Answer) -> pd.DataFrame:
    """A line for each input row."""
    batch, outcomes, test = answer.batch, answer.outcomes, answer.settings.test
    votes = np.array([outcome.agreeing for outcome in outcomes], dtype=float)
    deployed = answer.fitted.deployed.predictor
    targets = pd.DataFrame([target.describe(deployed) for target in batch.targets], dtype=object)
    added = answer.moves() & ~changed(batch.bases, batch.starts)
    names = [tuple(batch.schema.names[j] for j in np.flatnonzero(row)) for row in added]
    columns = {
        "position": np.arange(len(batch)),
        "person": batch.persons,
        **({"option": answer.options()} if batch.has_options else {}),
        "status": np.array([outcome.status.value for outcome in outcomes], dtype=object),
        "certified": answer.is_certified,
        "best_effort": np.array([outcome.is_best_effort for outcome in outcomes], dtype=bool),
        "guarantee": answer.settings.guarantee.name,
        "target": None,  # so that an empty report has the column too
        **{name: cells.to_numpy() for name, cells in targets.infer_objects().items()},
        "agreeing": votes,
        "n_models": test.n_models,
        "lower_bound": test.lower_bound(votes),
        **costs(answer),
        **answer.readings,
        "added": pd.Series(names, dtype=object).to_numpy(),
        "n_candidates": np.array([outcome.n_candidates for outcome in outcomes], dtype=int),
        "n_predictions": np.array([outcome.n_predictions for outcome in outcomes], dtype=int),
        "detail": np.array([outcome.detail for outcome in outcomes], dtype=object),
    }
    first = {name: cells for name, cells in answer.notes.items() if name not in columns}
    return pd.DataFrame({**first, **columns, **answer.notes}, index=batch.index)


def costs(answer: Answer) -> dict[str, np.ndarray]:
    """The report's distances. Those of the advice are NaN unless it is certified."""
    batch, points, certified = answer.batch, answer.points, answer.certified
    n_changed = (changed(points, batch.bases) & ~batch.people.derived_cells()).sum(axis=1)
    found = {
        "distance_to_base": answer.distances(points, batch.bases, certified),
        "n_changed": np.where(answer.is_certified, n_changed, np.nan),
    }
    if batch.factuals is not None:
        readable = np.flatnonzero(~np.isnan(batch.base_decisions))
        found["cost_before"] = answer.distances(batch.bases, batch.factuals, readable)
        found["cost_after"] = answer.costs()
    return found


def predictions(batch: Batch, decisions: np.ndarray, classes: Sequence[Label]) -> pd.DataFrame:
    """The deployed model's, or why a row has none."""
    failures = [batch.failures.get(i) for i in range(len(batch))]
    columns = {
        "prediction": [
            None if np.isnan(decision) else classes[int(decision)] if classes else decision
            for decision in decisions.tolist()
        ],
        "status": [failure.status.value if failure else "" for failure in failures],
        "detail": [failure.detail if failure else "" for failure in failures],
    }
    return pd.DataFrame(columns, index=batch.index, dtype=object)


def counterfactuals(answer: Answer) -> Table:
    return _as_trained(answer, answer.certified_rows(answer.points), answer.certified)


def best_efforts(answer: Answer) -> Table:
    positions = np.flatnonzero([outcome.is_best_effort for outcome in answer.outcomes])
    rows = answer.rows(positions, answer.claimed_points[positions])
    return _as_trained(answer, rows, positions)


def _as_trained(answer: Answer, rows: pd.DataFrame, positions: np.ndarray) -> Table:
    """Some of the report's rows, in the kind of table that the model was trained on."""
    batch = answer.batch
    if batch.container.kind != "polars":  # an array has no index to say which rows these are
        return rows
    if batch.has_options:
        rows.insert(0, _free_name("person", rows), batch.persons[positions])
    rows.insert(0, _free_name("position", rows), positions)
    return batch.container.wrap(rows)


def everything(answer: Answer) -> pd.DataFrame:
    """The result, its advice and the report, side by side."""
    batch = answer.batch
    rows = answer.certified_rows(answer.points)[batch.schema.columns].set_index(answer.certified)
    if len(rows) < len(batch):  # an empty cell would turn whole numbers into floats
        rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="floating"), object))
    rows = beside(rows.reindex(pd.RangeIndex(len(batch))), batch.extra)
    ours = report(answer).reset_index(drop=True)
    ours["added"] = [", ".join(map(str, names)) for names in ours["added"]]
    if any(isinstance(target, frozenset) for target in ours["target"]):
        ours["target"] = [" or ".join(map(str, labels_of(target))) for target in ours["target"]]
    ours.insert(0, "advice", pd.Series(list(map("; ".join, advice(answer))), dtype=object))
    ours = ours.rename(columns=lambda name: _free_name(name, rows))
    return pd.concat([rows, ours], axis=1).set_index(batch.index)


def brief(answer: Answer) -> pd.DataFrame:
    """What a letter needs, beside the columns that say whose it is."""
    batch, full = answer.batch, report(answer).reset_index(drop=True)
    said = people(answer).set_index("person").loc[full["person"]]
    is_claimed = full["certified"] | full["best_effort"]
    ours = pd.DataFrame({"person": full["person"], "answer": said["answer"].to_numpy()})
    ours["option"] = answer.options()
    ours["advice"] = ["; ".join(each) for each in advice(answer)]
    ours["holds_on"] = np.floor(1000 * full["lower_bound"].where(is_claimed)) / 1000
    if not answer.readings:
        answer.fitted.deployed.check_unchanged()
    for name, values in (answer.readings or answer.read()).items():
        ours[name] = values.round(_DIGITS_OF_BRIEF)
    ours["cost"] = answer.costs().round(_DIGITS_OF_BRIEF)
    ours["detail"] = np.where(said["answer"] == "certified", full["detail"], said["detail"])
    theirs = batch.extra if batch.carried is None else beside(batch.extra, batch.carried)
    ours = ours.rename(columns=lambda name: _free_name(name, theirs))
    table = pd.concat([ours.iloc[:, :1], theirs, ours.iloc[:, 1:]], axis=1)
    return table.set_index(batch.index)


def changes(answer: Answer) -> pd.DataFrame:
    """A line for each feature that differs between a certified row, its base and its factual."""
    batch, schema = answer.batch, answer.batch.schema
    given = {"factual": batch.factuals, "base": batch.bases, "robust": answer.points}
    tables = {name: points for name, points in given.items() if points is not None}
    differs = np.any([changed(points, batch.bases) for points in tables.values()], axis=0)
    rows, features = np.nonzero(differs & answer.is_certified[:, None])
    lines = pd.DataFrame({"position": rows, "feature": [schema.names[j] for j in features]})
    for name, points in tables.items():
        cells = [schema.in_units(int(j), points[i, j]) for i, j in zip(rows, features)]
        lines[name] = pd.Series(cells, dtype=object)
    return lines.set_axis(batch.index[rows], axis=0)


def _free_name(name: str, rows: pd.DataFrame) -> str:
    return _free_name(f"certificate_{name}", rows) if name in rows else name
