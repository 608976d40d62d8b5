"""The page's layout. Text becomes HTML only in the small helpers at the end."""

from __future__ import annotations

import json
import os
from collections import Counter
from html import escape
from typing import Iterable, Iterator, Sequence

from .._pages import data_url, image, write_page
from .._types import Json
from . import wording
from .figures import figures

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem;
       color: #1a1a1a; background: white; overflow-wrap: break-word }
h2 { margin: 2rem 0 .5rem; border-bottom: 1px solid #ccc; font-size: 1.25rem }
li { margin: .25rem 0 }
.lead { font-size: 1.15rem }
.warnings { background: #fff4e5; border-left: 4px solid #c75000; padding: .1rem 1rem }
.warnings h2 { margin-top: .6rem; border: 0 }
.figures { display: flex; flex-wrap: wrap; gap: 1rem }
figure { flex: 0 1 19rem; margin: 0 } img { width: 100% }
figcaption { font-size: 14px; color: #444 }
.table { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .8rem .3rem 0; text-align: left; vertical-align: top;
         border-bottom: 1px solid #ddd; white-space: pre-line }
tr, figure { break-inside: avoid }
"""
_EFFORTS = {
    "l1": "Effort adds up each number's change as a share of its range, and 1 for each category.",
    "l2": "Effort is the Euclidean length of the change, with each number scaled by its range.",
    "mad": "Effort adds up each number's change in median absolute deviations, and 1 a category.",
}


def write_review(evidence: Json, path: str | os.PathLike[str]) -> None:
    parts = [
        *_opening(evidence),
        *_section("What is claimed", wording.claims(evidence)),
        *_section("What is not claimed", wording.disclaimers(evidence)),
        *_section("The retraining that the claim is about", wording.retraining(evidence)),
        *_section("Limits that the advice keeps", wording.limits(evidence)),
        *_outcomes(evidence),
        *_advice(evidence),
        *_without_advice(evidence),
        *_provenance(evidence),
    ]
    write_page(path, "Will this advice survive retraining?", _STYLE, parts, private=True)


def _opening(evidence: Json) -> Iterator[str]:
    rows, claim = evidence["rows"], evidence["claim"]
    confidence = "confidence" if claim["guarantee"] == "holdout" else "nominal confidence"
    yield (
        f'<p class="lead"><b>{sum(row["certified"] for row in rows):,} of {len(rows):,}</b> pieces '
        f"of advice are certified to hold on at least <b>{wording.percent(claim['delta'])}</b> of "
        f"retrained models, with <b>{wording.percent(claim['confidence'])}</b> {confidence}.</p>"
    )
    yield _paragraph(
        "A piece of advice, or counterfactual, tells a person what to change to get another "
        "decision from a model. It can stop working when that model is retrained. So each proposed "
        "piece was moved, where needed, until enough retrained models accepted it."
    )
    if evidence["warnings"]:
        section = _section("Warnings: the claim may not hold", evidence["warnings"])
        yield f'<div class="warnings">{"".join(section)}</div>'


def _outcomes(evidence: Json) -> Iterator[str]:
    counts = Counter(row["status"] for row in evidence["rows"]).most_common()
    yield "<h2>Outcomes</h2>"
    lines = [(count, status, wording.STATUSES.get(status, "")) for status, count in counts]
    yield _table(["Rows", "Status", "Meaning"], lines)
    drawn = [
        f"<figure>{image(png, caption)}<figcaption>{escape(caption)}</figcaption></figure>"
        for png, caption in figures(evidence)
    ]
    yield f'<p></p><div class="figures">{"".join(drawn)}</div>'


def _advice(evidence: Json) -> Iterator[str]:
    rows, search = [row for row in evidence["rows"] if row["certified"]], evidence["search"]
    if not rows:
        return
    has_factuals = rows[0]["factual"] is not None
    start = "the person's own values" if has_factuals else "the proposed advice"
    effort = _EFFORTS.get(search["distance"], f"Effort is measured by “{search['distance']}”.")
    columns = {
        "Row": [row["position"] for row in rows],
        "Index": [wording.value(row["index"]) for row in rows],
        **_included(evidence, rows),
        "Goal": list(map(wording.goal, rows)),
        "Changes": ["\n".join(wording.changes(row, evidence)) or "none" for row in rows],
        "Own limits": ["\n".join(wording.own_limits(row)) for row in rows],
        "Votes": [f"{row['agreeing']} of {row['n_models']}" for row in rows],
        "Effort": [
            f"{row['cost_after' if has_factuals else 'distance_to_base']:.3g}" for row in rows
        ],
    }
    if len(set(columns["Goal"])) == 1:  # the claim has named it
        del columns["Goal"]
    if not any(columns["Own limits"]):
        del columns["Own limits"]
    if search["weights"]:
        effort += f" Some features weigh more or less: {wording.listed(search['weights'])}."
    yield "<h2>The certified advice</h2>"
    yield _paragraph(f"Changes are from {start}. {effort}")
    yield _table(list(columns), zip(*columns.values()))


def _without_advice(evidence: Json) -> Iterator[str]:
    rows = [row for row in evidence["rows"] if not row["certified"]]
    columns = {
        "Row": [row["position"] for row in rows],
        "Index": [wording.value(row["index"]) for row in rows],
        **_included(evidence, rows),
        "Status": [row["status"] for row in rows],
        "Cause": [row["detail"] for row in rows],
    }
    if rows:
        yield "<h2>Rows without certified advice</h2>"
        yield _table(list(columns), zip(*columns.values()))


def _included(evidence: Json, rows: Sequence[Json]) -> dict[str, list[str]]:
    """The columns that the author asked for, such as a name. Their titles differ from ours."""
    return {
        f"“{name}”": [wording.value((row["factual"] or row["base"])[name]) for row in rows]
        for name in evidence["included"]
    }


def _provenance(evidence: Json) -> Iterator[str]:
    model, versions = evidence["model"], evidence["versions"]
    url = data_url(json.dumps(evidence).encode(), "application/json")
    yield "<h2>Checking this report</h2>"
    yield (
        f'<p>This page holds <a download="evidence.json" href="{url}">its evidence</a>, which is '
        f"personal data: {escape(wording.contents(evidence))} Given the saved post-processor, "
        "<code>BetaRCE.load(file).check(evidence)</code> counts the votes again, and names "
        "anything that differs.</p>"
    )
    lines = [
        ("Deployed model", model["type"]),
        ("Digest of its answers", model["digest"]),
        ("Digest of the training data", evidence["data"]["digest"] or "not recorded"),
        ("Digest of the voting models", evidence["space"]["digest"]),
        ("Checksum of the evidence", evidence["checksum"]),
        ("Versions", ", ".join(f"{name} {version}" for name, version in versions.items())),
        ("Method", "BetaRCE (Stępka, Lango and Stefanowski, KDD 2025, arXiv:2408.04842)"),
    ]
    yield _table([], lines)


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _section(title: str, sentences: Iterable[str]) -> Iterator[str]:
    yield f"<h2>{escape(title)}</h2>"
    yield f"<ul>{''.join(f'<li>{escape(sentence)}</li>' for sentence in sentences)}</ul>"


def _table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    head = f"<thead>{row('th', header)}</thead>" if header else ""
    body = "\n".join(row("td", line) for line in lines)
    return f'<div class="table"><table>{head}<tbody>{body}</tbody></table></div>'
