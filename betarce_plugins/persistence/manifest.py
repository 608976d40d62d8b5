"""The readable part of a saved file: what it says, and whether it is whole."""

from __future__ import annotations

import hashlib
import json
from typing import NamedTuple, Sequence

import numpy as np

from .._types import Json, Label, Name, Stored
from .._version import __version__
from ..features import Container, Schema
from ..features.columns import FEW_LEVELS
from ..features.dtypes import as_tuples, from_json, to_json
from .migrations import upgrade_manifest
from .records import (
    feature_from,
    feature_record,
    population_from,
    population_record,
    rules_from,
)

FORMAT, VERSION = "betarce-postprocessor", 3
# These are compared with the environment instead, and have messages of their own.
_OUTSIDE_THE_CHECKSUM = ("checksum", "fingerprint", "libraries", "version", "written_by")


class NewerFormat(Exception):
    """The file may be whole, but a later release wrote it."""


class Manifest(NamedTuple):
    description: Json  # of the settings, for people
    n_search_models: int
    n_certification_models: int
    seed: int
    classes: list[Label]
    output: str | None  # of the deployed model; None where format 1 does not say
    sampled_outputs: list[str]  # the same of the search models and the voters; [] before format 3
    schema: Schema  # as read, without what is the user's own: carried cells, polars' dtypes
    libraries: dict[str, str]
    doubts: list[Stored]  # the kind, cause and figures of each accepted refusal
    fit_params: list[str]  # their names
    weighted: bool  # whether `fit` got sample_weight
    provenance: Stored  # None where format 1 does not say
    caution: float  # of the search
    luck: float  # as `Fitted.luck`; stored, so that later releases count the same votes
    special: list[tuple[Name, Sequence[float]]] | None  # as `fit` got them
    learns_rules: bool
    cutoffs: list[Stored]  # each top share, its classes' positions, and every model's cut-off
    rows_digest: str | None  # of the training rows; None before format 3
    version: int = VERSION
    fingerprint: str = ""  # of the decisions, in formats 1 and 2


def dumps(manifest: Manifest, training_rows: np.ndarray) -> tuple[str, str]:
    """The manifest, and apart from it what is long, or may name people: the categories with many
    levels, and the population.
    """
    fields, schema = manifest._asdict(), manifest.schema
    del fields["schema"], fields["fingerprint"]
    record = {"format": FORMAT, "version": VERSION, "written_by": __version__, **fields}
    record["container"], record["columns"] = schema.container.kind, schema.columns
    record["protected"], record["rules"] = schema.protected, schema.rules
    record["population"] = population_record(schema.population)
    record["features"] = [feature_record(feature) for feature in schema.features]
    record = json.loads(json.dumps(record, default=to_json))
    record["checksum"] = _checksum(record, training_rows)
    apart: dict[int, Stored] = {}
    long = {"population": record.pop("population"), "features": apart}
    for j, feature in enumerate(schema.features):
        listed = getattr(getattr(feature, "dtype", None), "categories", ())
        if max(len(getattr(feature, "levels", ())), len(listed)) > FEW_LEVELS:
            apart[j] = record["features"][j]
            record["features"][j] = {key: apart[j][key] for key in ("name", "kind")}
    texts = json.dumps(record, indent=2), json.dumps(long)
    _check_comes_back(manifest, texts, training_rows)
    return texts


def loads(text: str | bytes, apart: str | bytes, training_rows: np.ndarray) -> Manifest:
    """Raises `ValueError`, `LookupError` or `TypeError` if the manifest is damaged."""
    record = json.loads(text)
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError("its manifest names another format")
    written_by = record["written_by"]
    if record["version"] > VERSION:
        raise NewerFormat(
            f"has format version {record['version']}, but this betarce_plugins reads up to "
            f"version {VERSION}. Upgrade to betarce_plugins {written_by}."
        )
    if record["version"] > 2:
        long = json.loads(apart)
        record["population"] = long["population"]
        for position, feature in long["features"].items():
            record["features"][int(position)] = feature
    if record["version"] > 1 and record["checksum"] != _checksum(record, training_rows):
        raise ValueError("its manifest or its rows were edited")
    if record["version"] < 3:
        upgrade_manifest(record)
    else:
        record["fingerprint"] = ""
    record = json.loads(json.dumps(record), object_hook=from_json)
    features = [feature_from(feature) for feature in record["features"]]
    columns, protected = as_tuples(record["columns"]), as_tuples(record["protected"])
    schema = Schema(features, columns, Container(record["container"]), None, protected)
    record["schema"] = schema.knowing(
        rules_from(record["rules"]), population_from(record["population"])
    )
    record["classes"] = list(as_tuples(record["classes"]))
    manifest = Manifest(**{name: record[name] for name in Manifest._fields})
    # Format 1 has no checksum, but its rows can contradict it.
    is_amount = np.isfinite(training_rows) & ~schema.is_code(training_rows)
    finite = np.where(is_amount, training_rows, schema.low)
    if ((finite < schema.low) | (finite > schema.high)).any():
        raise ValueError("its rows lie outside its features' ranges")
    return manifest


def _checksum(record: Stored, training_rows: np.ndarray) -> str:
    covered = {key: value for key, value in record.items() if key not in _OUTSIDE_THE_CHECKSUM}
    text = json.dumps(covered, sort_keys=True).encode()
    return hashlib.sha256(text + training_rows.astype("<f8").tobytes()).hexdigest()


def _check_comes_back(
    manifest: Manifest, texts: tuple[str, str], training_rows: np.ndarray
) -> None:
    """Better no file than one that does not load."""
    remedy = "Use plain column names, categories and dtypes."
    try:
        loaded = loads(*texts, training_rows)
    except (ValueError, LookupError, TypeError) as error:
        raise TypeError(
            f"Cannot save: the features would not come back ({error}). {remedy}"
        ) from error
    for ours, theirs in zip(manifest.schema.features, loaded.schema.features):
        if (ours.name, feature_record(ours)) != (theirs.name, feature_record(theirs)):
            raise TypeError(f"Cannot save: {ours.name!r} would not come back as it is. {remedy}")
