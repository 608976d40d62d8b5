"""An answer for each person: their options, their best effort, or what is in their way."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Sequence

import numpy as np
import pandas as pd

from ..postprocessor.outcomes import Answer
from ..statuses import Status
from .advice import sentences

_UNREADABLE = (Status.UNKNOWN_CATEGORY, Status.INVALID_VALUE, Status.MISSING_VALUES)


def people(answer: Answer) -> pd.DataFrame:
    """A line for each person."""
    rows = _rows_by_person(answer)
    costs = answer.costs()
    lines = [(person, *_line(answer, theirs, costs)) for person, theirs in rows.items()]
    index = answer.batch.index[[theirs[0] for theirs in rows.values()]]
    table = pd.DataFrame(lines, index, ["person", "answer", "n_options", "detail"])
    return table.astype({"person": int, "n_options": int})


def answers(answer: Answer) -> dict[int, str]:
    """Each person's answer in a word, by their number."""
    return {person: _answer(answer, rows) for person, rows in _rows_by_person(answer).items()}


def obstacles(answer: Answer) -> pd.DataFrame:
    """A line for each limit that is in the way of a person without certified advice."""
    schema, rows, lines = answer.batch.schema, [], []
    for person, theirs in _rows_by_person(answer).items():
        if any(answer.outcomes[i].status.is_certified for i in theirs):
            continue
        i = _telling_row(answer, theirs)
        for setting, j, *values, is_alone in answer.outcomes[i].obstacles:
            name = None if j is None else schema.names[j]
            cells = [np.nan if j is None else schema.in_units(j, value) for value in values]
            rows.append(i)
            lines.append((person, name, *cells, setting, is_alone))
    columns = ["person", "feature", "limit", "needed", "setting", "enough_alone"]
    table = pd.DataFrame(lines, answer.batch.index[rows], columns, dtype=object)
    return table.astype({"person": int, "enough_alone": bool}).infer_objects()


def _rows_by_person(answer: Answer) -> dict[int, list[int]]:
    rows = defaultdict(list)
    for i, person in enumerate(answer.batch.persons.tolist()):
        rows[person].append(i)
    return rows


def _telling_row(answer: Answer, rows: Sequence[int]) -> int:
    """Of a person without certified advice, the row that got furthest."""

    def progress(i: int) -> tuple[bool, bool]:
        return answer.outcomes[i].is_best_effort, answer.outcomes[i].n_candidates > 0

    return max(rows, key=progress)


def _answer(answer: Answer, rows: Sequence[int]) -> str:
    if answer.is_accepted[rows[0]]:
        return "accepted"
    if any(answer.outcomes[i].status.is_certified for i in rows):
        return "certified"
    i = _telling_row(answer, rows)
    if answer.outcomes[i].is_best_effort:
        return "best_effort"
    is_unreadable = answer.outcomes[i].status in _UNREADABLE
    return (
        "unreadable" if is_unreadable or np.isnan(answer.batch.starts[i]).all() else "out_of_reach"
    )


def _line(answer: Answer, rows: Sequence[int], costs: np.ndarray) -> tuple[str, int, str]:
    outcomes, test, kind = answer.outcomes, answer.settings.test, _answer(answer, rows)
    wanted = f"{100 * test.delta:.6g}%"
    if kind == "accepted":
        return kind, 0, "The model already gives the wanted outcome, so nothing need change."
    if kind == "certified":
        certified = [i for i in rows if outcomes[i].status.is_certified]
        count = len({np.asarray(outcomes[i].point).tobytes() for i in certified})
        said = "; ".join(sentences(answer, min(certified, key=lambda i: costs[i])))
        claim = f"certified to hold on at least {wanted} of retrained models"
        lead = (
            f"One option is {claim}"
            if count == 1
            else f"{count} options are {claim}, and the cheapest is this"
        )
        return kind, count, f"{lead}: {said or 'Change nothing'}."
    i = _telling_row(answer, rows)
    if kind == "best_effort":
        share = math.floor(100 * float(test.lower_bound(outcomes[i].agreeing)))
        said = "; ".join(sentences(answer, i)) or "Change nothing"
        detail = (
            f"No advice could be certified to hold on {wanted} of retrained models, and this best "
            f"effort, which is not certified, can claim only {share}%: {said}."
        )
        return kind, 0, detail
    lead = "The row cannot be read" if kind == "unreadable" else "There is no advice"
    return kind, 0, f"{lead}: {outcomes[i].detail}."
