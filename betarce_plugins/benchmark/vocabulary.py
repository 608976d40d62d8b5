"""The columns of the two tables that a run gives."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np
import pandas as pd

from .._types import Json
from .methods.case import Case
from .running.metrics import METRICS, ROW_METRICS

CELL = ["dataset", "model", "change", "evaluated_on"]
_RUN = [*CELL, "repeat", "method", "knob"]
RUN_COLUMNS = [*CELL, "repeat", "seed", "method", "knob_name", "knob", "status", "detail"]
COUNTERFACTUAL_COLUMNS = [*_RUN, "row", "target", "status", *ROW_METRICS]
RESERVED = {*RUN_COLUMNS, *METRICS, *COUNTERFACTUAL_COLUMNS, "format_version"}


def metric_names(table: pd.DataFrame) -> list[str]:
    """The built-in metrics, and then the user's."""
    own = table.drop(columns=[*RUN_COLUMNS, *METRICS], errors="ignore").select_dtypes("number")
    return [*METRICS, *own.columns]


def counterfactual_table(
    records: Sequence[Mapping[str, Json]],
    case: Case,
    answers: np.ndarray,
    status: np.ndarray,
    values: Mapping[str, np.ndarray],
) -> pd.DataFrame:
    """A row for each run and factual: what it is, how it measured, its cells and the factual's."""
    schema, (n_runs, n_rows) = case.encoding.schema, status.shape
    table = pd.DataFrame(records, columns=_RUN).iloc[np.repeat(np.arange(n_runs), n_rows)]
    whose = np.tile(np.arange(n_rows), n_runs)
    columns = {name: table[name].to_numpy() for name in _RUN}
    columns.update(row=whose, target=case.targets[whose], status=status.ravel())
    columns.update({name: own.ravel() for name, own in values.items()})
    factuals = schema.encode(case.factuals).points[whose]
    for prefix, points in (("", answers.reshape(len(whose), -1)), ("factual_", factuals)):
        for j, feature in enumerate(schema.names):
            name = f"{prefix}{feature}"
            while name in columns:  # a feature may well be called "status" or "model"
                name += "_"
            columns[name] = points[:, j]
            if j in schema.levelled:
                levels = pd.Series(schema.levelled[j].levels, dtype=object)
                columns[name] = pd.Series(points[:, j]).map(levels).astype(object)
    return pd.DataFrame(columns)
