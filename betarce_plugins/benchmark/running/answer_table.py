"""The table that keeps every answer beside its factual."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np
import pandas as pd

from ..._types import Json
from ..methods.case import Case
from ..vocabulary import RUN, AnswerStatus
from .metrics import Measured

_UNLESS_NOTED = {
    AnswerStatus.VALID.value: "",
    AnswerStatus.INVALID.value: "the deployed model does not give it the target",
    AnswerStatus.BREAKS_CONSTRAINTS.value: "the constraints do not allow it",
    AnswerStatus.NOT_FOUND.value: "the method found no answer",
}


def answer_table(
    lines: Sequence[Mapping[str, Json]],
    details: Sequence[Mapping[int, str]],
    case: Case,
    measured: Measured,
) -> pd.DataFrame:
    """`lines` name the run and the option of each answer; `details` are what its method noted."""
    schema, (n_answers, n_rows) = case.encoding.schema, measured.status.shape
    table = pd.DataFrame(lines).iloc[np.repeat(np.arange(n_answers), n_rows)]
    whose = np.tile(np.arange(n_rows), n_answers)
    columns = {name: table[name].to_numpy() for name in RUN}
    columns.update(row=whose, option=table["option"].to_numpy(), target=case.targets[whose])
    reasons = [
        noted.get(row, _UNLESS_NOTED[status])
        for noted, statuses in zip(details, measured.status)
        for row, status in enumerate(statuses)
    ]
    columns.update(status=measured.status.ravel(), detail=np.array(reasons, dtype=object))
    columns.update({name: cells.ravel() for name, cells in measured.values.items()})
    answers, factuals = measured.points.reshape(len(whose), -1), case.factual_points()[whose]
    for prefix, points in (("", answers), ("factual_", factuals)):
        for j, feature in enumerate(schema.names):
            name = f"{prefix}{feature}"
            while name in columns:  # a feature may well be called "status" or "model"
                name += "_"
            columns[name] = points[:, j]
            if j in schema.levelled:
                levels = pd.Series(schema.levelled[j].levels, dtype=object)
                columns[name] = pd.Series(points[:, j]).map(levels).astype(object)
    return pd.DataFrame(columns)
