"""Reading a record of evidence: whether it is whole, and what its rows were promised."""

from __future__ import annotations

from typing import Iterator, Mapping, Sequence

from .._types import Label, Stored
from ..postprocessor.plain import plain_cell
from ..postprocessor.targeting import Threshold, Wanted
from ..targets import Between, TopShare
from .evidence import FORMAT, VERSION, checksum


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
