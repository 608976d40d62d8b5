"""The page for a model-risk reviewer. It is made from the evidence alone."""

from __future__ import annotations

import json
import math
import os
from collections import Counter
from typing import Sequence

from .._pages import render
from .._support import write_text
from ..statuses import Status
from . import wording
from .evidence import Evidence, Row
from .figures import figures


def write(evidence: Evidence, path: str | os.PathLike[str]) -> None:
    counts = dict(Counter(row["status"] for row in evidence["rows"]).most_common())
    meanings = [wording.STATUSES.get(Status(status), "") for status in counts]
    page = render(
        "review.html",
        evidence=evidence,
        say=wording,
        outcomes={"Rows": list(counts.values()), "Status": list(counts), "Meaning": meanings},
        figures=list(figures(evidence)),
        advised=_advised(evidence),
        best_efforts=_best_efforts(evidence),
        n_advised=len({row["person"] for row in evidence["rows"] if row["certified"]}),
        n_people=len(
            {row["person"] for row in evidence["rows"] if row["status"] != Status.ACCEPTED}
        ),
        unadvised=_unadvised(evidence),
        download=json.dumps(evidence).encode(),
    )
    write_text(path, page, private=True)


def _advised(evidence: Evidence) -> dict[str, Sequence[object]]:
    rows = [row for row in evidence["rows"] if row["certified"]]
    goals = list(map(wording.goal, rows))
    limits = ["\n".join(wording.sentences_on(row["constraints"])) for row in rows]
    return {
        **_who(evidence, rows),
        **({"Option": [row["option"] for row in rows]} if rows and "option" in rows[0] else {}),
        **({"Goal": goals} if len(set(goals)) > 1 else {}),  # or else the claim has named it
        "Changes": ["\n".join(wording.changes(row, evidence)) or "none" for row in rows],
        **({"Own limits": limits} if any(limits) else {}),
        **(
            {"Probability": list(map(_before_and_after, rows))}
            if rows and rows[0].get("probability_after") is not None
            else {}
        ),
        "Votes": [f"{row['agreeing']} of {row['n_models']}" for row in rows],
        "Effort": [f"{row.get('cost_after', row['distance_to_base']):.3g}" for row in rows],
    }


def _before_and_after(row: Row) -> str:
    return f"{row['probability_before']:.0%} → {row['probability_after']:.0%}"


def _best_efforts(evidence: Evidence) -> dict[str, Sequence[object]]:
    rows = [row for row in evidence["rows"] if row["best_effort"]]
    return {
        **_who(evidence, rows),
        "Changes, not certified": [
            "\n".join(wording.changes(row, evidence)) or "none" for row in rows
        ],
        "Can claim only": [f"{math.floor(100 * row['lower_bound'])}%" for row in rows],
    }


def _unadvised(evidence: Evidence) -> dict[str, Sequence[object]]:
    rows = [
        row
        for row in evidence["rows"]
        if not row["certified"] and not Status(row["status"]).is_spare
    ]
    statuses, causes = [row["status"] for row in rows], [row["detail"] for row in rows]
    return {**_who(evidence, rows), "Status": statuses, "Cause": causes}


def _who(evidence: Evidence, rows: Sequence[Row]) -> dict[str, Sequence[object]]:
    """With the columns that the author asked for, in quotes so that their titles are not ours."""
    return {
        "Row": [row["position"] for row in rows],
        "Index": [wording.value(row["index"]) for row in rows],
        **{
            f"“{name}”": [wording.value(wording.start_of(row).get(name)) for row in rows]
            for name in evidence["included"]
        },
    }
