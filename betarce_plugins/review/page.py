"""The page for a manager or a model-risk reviewer. It is made from the evidence alone."""

from __future__ import annotations

import gzip
import json
import math
from collections import Counter, defaultdict
from typing import Mapping, NamedTuple, Sequence

import numpy as np

from .._pages import render
from ..statuses import Status
from . import policy_wording, wording
from .exposure import Exposure
from .figures import figure, figures
from .records import Evidence, Group, Row

Columns = Mapping[str, Sequence[object]]
_LARGEST_PLAIN_DOWNLOAD = 5_000_000  # bytes; a browser is slow to open a page with much more


class Person(NamedTuple):
    name: list[str]  # the index label, and the cells that the author asked for
    answer: str
    advice: list[Row]  # the options, cheapest first; or the best effort
    causes: list[str]  # why some rows have none
    goal: str
    limits: list[str]


def page(evidence: Evidence, title: str | None = None) -> str:
    people, recorded = _people(evidence), evidence.get("exposure")
    exposure = recorded and Exposure(np.array(recorded["broken"]), recorded["n_promises"])
    counts = Counter(person.answer for person in people)
    firsts = [person.advice[0] for person in people if person.answer == "certified"]
    download = json.dumps(evidence).encode()
    is_zipped = len(download) > _LARGEST_PLAIN_DOWNLOAD
    return render(
        "review.html",
        title=title or f"Advice for {wording.count(len(people))}: will it survive retraining?",
        evidence=evidence,
        say=wording,
        policy=policy_wording.policy(evidence),
        people=people,
        counts=counts,
        answers={
            "Answer": [wording.ANSWERS[answer][0] for answer in wording.ANSWERS if counts[answer]],
            "People": [f"{counts[answer]:,}" for answer in wording.ANSWERS if counts[answer]],
            "Meaning": [wording.ANSWERS[answer][1] for answer in wording.ANSWERS if counts[answer]],
        },
        firsts=firsts,
        actions=_actions(people),
        exposure=exposure,
        exposure_figure=exposure and figure(exposure.plot),
        groups={name: _groups(name, lines) for name, lines in evidence["groups"].items()},
        figures=list(figures(evidence)),
        download=gzip.compress(download, 6) if is_zipped else download,
        is_zipped=is_zipped,
    )


def _people(evidence: Evidence) -> list[Person]:
    rows_of = defaultdict(list)
    for row in evidence["rows"]:
        rows_of[row["person"]].append(row)
    has_several_goals = len({row["goal"] for row in evidence["rows"]}) > 1
    people = []
    for rows in rows_of.values():
        first, cells = rows[0], rows[0]["factual"] or rows[0]["base"] or {}
        advice = [row for row in rows if row["certified"] or row["best_effort"]]
        silent = [row for row in rows if not (row["certified"] or Status(row["status"]).is_spare)]
        limits = (policy_wording.sentences_on(row["constraints"], evidence) for row in rows)
        labels = ", ".join(dict.fromkeys(wording.value(row["index"]) for row in rows))
        person = Person(
            [labels, *(wording.value(cells.get(name)) for name in evidence["included"])],
            first["answer"],
            sorted(advice, key=lambda row: (not row["certified"], wording.cost(row))),
            list(dict.fromkeys(row["detail"] for row in silent if row["status"] != "accepted")),
            "; ".join(dict.fromkeys(row["goal"] for row in rows)) if has_several_goals else "",
            list(dict.fromkeys(sentence for said in limits for sentence in said)),
        )
        people.append(person)
    return people


def _actions(people: Sequence[Person]) -> Columns:
    """For each kind of change, how many people are asked for it."""
    options = [[row["actions"] for row in p.advice] for p in people if p.answer == "certified"]
    cheapest = Counter(action for theirs in options for action in theirs[0])
    anywhere = Counter(action for theirs in options for action in set().union(*theirs))
    order = sorted(anywhere, key=lambda action: (-cheapest[action], -anywhere[action], action))
    return {
        "Change": order,
        "People for whom it is in the cheapest option": [f"{cheapest[a]:,}" for a in order],
        "In any option": [f"{anywhere[action]:,}" for action in order],
    }


def _groups(name: str, lines: Sequence[Group]) -> Columns:
    def interval(numbers: Sequence[float | None], form: str) -> str:
        mean, low, high = (format(math.nan if n is None else n, form) for n in numbers)
        return (
            ""
            if numbers[0] is None
            else mean
            if numbers[1] is None
            else f"{mean} ({low} to {high})"
        )

    return {
        f"“{name}”": [wording.value(line["group"]) for line in lines],
        "People": [f"{line['people']:,}" for line in lines],
        "Who need advice": [f"{line['in_need']:,}" for line in lines],
        "Of those, with certified advice": [interval(line["advised"], ".0%") for line in lines],
        "Mean effort of the cheapest": [interval(line["cost"], ".3g") for line in lines],
    }
