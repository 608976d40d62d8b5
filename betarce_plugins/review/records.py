"""A record of evidence: its fields, whether it is whole, and what its rows were promised."""

from __future__ import annotations

import hashlib
import json
import uuid
from typing import Dict, Iterator, Mapping, Sequence

from .._compat import TypedDict
from .._types import Json, Label, Stored
from ..postprocessor.plain import plain_cell
from ..postprocessor.provenance import Space
from ..postprocessor.targeting import Threshold, Wanted
from ..targets import Between, TopShare

FORMAT, VERSION = "betarce-evidence", 2
Fields = Dict[str, Json]


class Claim(TypedDict):
    delta: float
    confidence: float
    guarantee: str
    scope: str
    bound: str
    n_models: int
    votes_needed: int
    tolerance: dict[str, float]
    zero_is_exact: bool


class Learnt(TypedDict):
    """What the training rows showed, and all advice keeps to."""

    rules: list[str]
    computed: list[str]  # the features that a rule gives
    special: dict[str, list[float]]


class Row(TypedDict, total=False):
    """The fields that our own code reads. A row has the other columns of the report too."""

    index: Json
    position: int
    person: int
    option: int
    status: str
    certified: bool
    best_effort: bool
    lower_bound: float
    detail: str
    target: Json
    goal: str  # the target and its cut-off, in words
    answer: str  # the person's
    advice: list[str]
    actions: list[str]
    agreeing: int
    n_models: int
    distance_to_base: float
    cost_before: float
    cost_after: float
    factual: Fields | None
    base: Fields | None
    counterfactual: Fields
    uncertified: Fields  # the best effort
    constraints: Fields
    checksum: str


class Group(TypedDict):
    group: Json
    people: int
    in_need: int
    advised: list[float | None]  # with the ends of its interval
    cost: list[float | None]


class Broken(TypedDict):
    broken: list[float]
    n_promises: int


class PolicyRecord(TypedDict):
    """Its limits stand under `constraints`. The rows say where a call overrode its rule."""

    target: Json
    threshold: Json
    labels: dict[str, str]
    formats: dict[str, str]


class Evidence(TypedDict):
    format: str
    version: int
    claim: Claim
    model: Fields
    data: Fields
    space: Space
    policy: PolicyRecord
    constraints: Fields
    learnt: Learnt
    container: str
    columns: list[Fields]
    groups: dict[str, list[Group]]
    exposure: Broken | None
    search: Fields
    versions: dict[str, str]
    warnings: list[str]
    accepted: list[str]
    included: list[str]
    left_out: list[str]
    rows: list[Row]
    checksum: str


def checksum(part: Mapping[str, Stored]) -> str:
    """Of everything but its own checksum. Other programs may write 1.0 as 1, or reorder keys."""

    def text(value: object) -> str:
        return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)

    covered = {key: value for key, value in part.items() if key != "checksum"}
    if "rows" not in covered:
        return hashlib.sha256(text(covered).encode()).hexdigest()
    # The same text, a row at a time, since a copy of them all would double the memory.
    marker = uuid.uuid4().hex
    before, after = text({**covered, "rows": [marker]}).split(f'"{marker}"')
    digest = hashlib.sha256(before.encode())
    for i, row in enumerate(covered["rows"]):
        digest.update((", " * (i > 0) + text(row)).encode())
    digest.update(after.encode())
    return digest.hexdigest()


def check_format(evidence: Stored) -> None:
    if not isinstance(evidence, Mapping):
        raise TypeError(
            "Pass the dict that result.evidence() gave, or json.load of its file; got "
            f"{type(evidence).__name__}."
        )
    if evidence.get("format") != FORMAT:
        raise ValueError(
            f'This dict does not come from result.evidence(): its "format" is not "{FORMAT}".'
        )
    if evidence.get("version") not in range(1, VERSION + 1):
        raise ValueError(
            f"The evidence has format version {evidence.get('version')!r}, but this "
            f"betarce_plugins reads up to version {VERSION}. Upgrade it."
        )


def edits(evidence: Stored) -> Iterator[str]:
    """A recount alone would miss an edit that happens to keep the votes."""
    edited = [i for i, row in enumerate(evidence["rows"]) if row["checksum"] != checksum(row)]
    yield from (f"row {i} was edited: its checksum differs" for i in edited)
    if not edited and evidence["checksum"] != checksum(evidence):
        yield (
            "its checksum differs: rows were added, removed or moved, or the claim, constraints, "
            "search, versions or warnings were edited"
        )


def wanted_by(rows: Sequence[Stored], classes: Sequence[Label]) -> Wanted:
    targets = [_target(row["target"], classes) for row in rows]
    thresholds = [_threshold(row, target, classes) for row, target in zip(rows, targets)]
    return Wanted(targets, thresholds if any(thresholds) else None)


def _target(recorded: Stored, classes: Sequence[Label]) -> Label:
    if isinstance(recorded, Mapping) and "any_of" in recorded:
        return frozenset(_target(label, classes) for label in recorded["any_of"])
    if isinstance(recorded, Mapping):
        ends = recorded["low"], recorded["high"]
        return Between(*(None if end is None else float(end) for end in ends))
    return next((label for label in classes if plain_cell(label) == recorded), recorded)


def _threshold(row: Stored, target: Label, classes: Sequence[Label]) -> Threshold | None:
    if row.get("top_share") is not None:
        return TopShare(row["top_share"])
    if row.get("other_below") is not None:
        return {label: row["other_below"] for label in classes if label != target}
    return row.get("threshold")
