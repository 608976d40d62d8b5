"""The saved form of a fitted post-processor: a zip with a readable manifest.

Only the user's objects are pickled. Ours are stored as plain data, or as a public name with its
constructor's arguments, so that no refactoring can break a file.
"""

from __future__ import annotations

import importlib
import io
import json
import os
import warnings
import zipfile
import zlib
from dataclasses import replace
from typing import IO, Sequence

import numpy as np
import pandas as pd

from .._types import Json, Stored, Table
from ..certification import GUARANTEES, Voters
from ..diagnostics import refusals
from ..features import Schema
from ..features.dtypes import as_tuples
from ..models.bank import ModelBank
from ..models.calling import model_output
from ..models.deployed import DeployedModel
from ..models.inputs import InputFormat
from ..models.outputs import read_retrained
from ..models.predictor import Predictor
from ..models.streams import Stream
from ..postprocessor.fitted import Fitted
from ..postprocessor.plain import digest_of_table, plain_cell, plain_setting
from ..postprocessor.provenance import PYTHON, Provenance, library_versions, some_rows
from ..postprocessor.settings import Arguments, resolve_changes
from ..postprocessor.training_data import FitArguments
from ..search import SearchModels
from . import head_start, migrations
from .concealing import Concealing
from .manifest import VERSION, Manifest, NewerFormat, dumps, loads
from .pickling import dump_objects, load_objects
from .records import filler_from, filler_record

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError)
_REFUSALS = {**vars(refusals), **vars(migrations)}
_ROUNDING = 1e-3  # of an output's spread; another machine's float32 sums differ by less


def write(file: IO[bytes], arguments: Arguments, fitted: Fitted, is_pickle: bool = False) -> None:
    """A pickle may hold objects that are internal to this release, and a saved file may not."""
    bank, guarantee, deployed = fitted.bank, fitted.guarantee, fitted.deployed
    rows, schema, given = fitted.search_models.training_rows, deployed.schema, fitted.fit_arguments
    if arguments.models is None:  # so that the file keeps its meaning if a default changes
        arguments = replace(arguments, changes=resolve_changes(arguments.changes))
    concealing = Concealing(schema, bank.needless_columns(schema.decode(deployed.trial_points)))
    objects = {
        "arguments": vars(arguments),
        "search": bank.models(guarantee.search_role),
        "certification": bank.models(guarantee.voting_role),
        "first_model": fitted.first_model,
        "filler": filler_record(concealing.filler),
        "polars_dtypes": concealing.container.dtypes,
    }
    counted: dict[str, object]
    counted = {"models": len(arguments.models or ()), "constraints": bool(arguments.constraints_)}
    if arguments.policy is not None:  # limits may name people's employers, and the like
        counted["policy"] = replace(arguments.policy, constraints=None)
    manifest = Manifest(
        description=plain_setting({**vars(arguments), **counted}),
        n_search_models=len(bank.predictors) - len(fitted.voters),
        n_certification_models=len(fitted.voters),
        seed=bank.seed,
        classes=list(deployed.predictor.classes),
        output=deployed.predictor.output,
        sampled_outputs=[predictor.output for predictor in fitted.predictors[1:]],
        schema=schema,
        libraries=library_versions(arguments.model),
        doubts=[{"kind": type(doubt).__name__, **vars(doubt)} for doubt in fitted.doubts],
        fit_params=list(given.names),
        weighted=given.weighted,
        provenance=fitted.provenance._asdict(),
        caution=fitted.caution,
        luck=fitted.luck,
        special=None if given.special is None else list(given.special.items()),
        learns_rules=given.learns_rules,
        cutoffs=[
            [*key, [predictor.cutoffs[key] for predictor in fitted.predictors]]
            for key in deployed.predictor.cutoffs
            if all(key in predictor.cutoffs for predictor in fitted.predictors)
        ],
        rows_digest=given.rows_digest,
    )
    text, details = dumps(manifest, rows)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", text)
        archive.writestr("details.json", details)
        archive.writestr("outputs.json", json.dumps(_outputs(fitted)))
        with archive.open("anchors.npy", "w") as member:
            np.save(member, rows, allow_pickle=False)
        with archive.open("objects.pkl", "w", force_zip64=True) as member:
            sampled = [predictor.model for predictor in bank.predictors]
            dump_objects(member, objects, sampled, concealing, is_pickle)
        head_start.write(archive, fitted, concealing)


def read(
    source: str | os.PathLike[str] | io.BytesIO, accept: Sequence[str] = (), X: Table | None = None
) -> tuple[Arguments, Fitted]:
    """The constructor's arguments and the fit."""
    name = "This pickled BetaRCE" if isinstance(source, io.BytesIO) else str(source)
    manifest, rows, outputs = _members(source, name)
    installed = {library: _installed(library) for library in manifest.libraries}
    versions = ", ".join(
        f"{library} {version} (here {installed[library]})"
        for library, version in manifest.libraries.items()
        if installed[library] != version
    )
    remedy = f"{name} was saved with {versions}. Install those versions, or fit again. "
    try:
        with zipfile.ZipFile(source) as archive, archive.open("objects.pkl") as member:
            objects = load_objects(member)
            arguments = Arguments(**objects["arguments"])
            fitted = _rebuild(manifest, arguments, objects, rows, archive)
    except Exception as error:
        cause = f"do not load here ({type(error).__name__}: {error})."
        raise ValueError(
            f"{remedy}Its models {cause}"
            if versions
            else f"The models in {name} {cause} Your own classes must be importable as before."
        ) from error

    if manifest.version < 3:
        arguments = migrations.upgrade_arguments(arguments, name)
        recorded = manifest.version, manifest.output, manifest.fingerprint
        is_intact = migrations.predicts_as_recorded(fitted, *recorded)
    else:
        is_intact = all(map(_are_alike, _outputs(fitted), outputs))
    if not is_intact:
        cause = "no longer predict what they did when saved."
        raise ValueError(
            f"{remedy}Its models {cause}"
            if versions
            else f"The models in {name} {cause} Restore the code that they use, or fit again."
        )
    if versions:
        message = (
            f"{name} was saved with {versions}. Its models still give their recorded predictions, "
            "but the advice may differ. For identical results, install those versions."
        )
        warnings.warn(refusals.SavedFitWarning(message), stacklevel=3)
    if manifest.version == 1:
        fitted = migrations.checked_for_copies(fitted, name, accept)
    for share, positions, cutoffs in manifest.cutoffs:
        for predictor, cutoff in zip(fitted.predictors, cutoffs):
            predictor.cutoffs[share, tuple(positions)] = cutoff
    return arguments, fitted if X is None else replace(fitted, rows=_training_rows(fitted, X))


def _training_rows(fitted: Fitted, X: Table) -> pd.DataFrame:
    rows = fitted.deployed.schema.align(X, "X", allow_extra=True).copy()
    digest, count = fitted.fit_arguments.rows_digest, fitted.provenance.data["n_rows"]
    if digest not in (None, digest_of_table(rows)) or count not in (None, len(rows)):
        raise ValueError(
            f"X is not the table of {count:,} rows that this fit was given, so its cut-offs would "
            "differ. Pass those rows, in the same order and with the same dtypes."
        )
    return rows


def as_bytes(arguments: Arguments, fitted: Fitted | None) -> tuple[int, bool, bytes]:
    """What a pickle holds: the format's version, whether there is a fit, and the file."""
    file = io.BytesIO()
    if fitted is None:
        dump_objects(file, vars(arguments), is_pickle=True)
    else:
        write(file, arguments, fitted, is_pickle=True)
    return VERSION, fitted is not None, file.getvalue()


def from_bytes(version: int, is_fitted: bool, content: bytes) -> tuple[Arguments, Fitted | None]:
    if version > VERSION:
        raise ValueError("A later release pickled this BetaRCE. Upgrade betarce_plugins.")
    file = io.BytesIO(content)
    return read(file) if is_fitted else (Arguments(**load_objects(file)), None)


def _members(
    source: str | os.PathLike[str] | io.BytesIO, name: str
) -> tuple[Manifest, np.ndarray, Stored]:
    """The manifest, the anchors and the recorded outputs."""
    try:
        with zipfile.ZipFile(source) as archive:
            # A newer format must get to say so, whatever its other members are.
            names = archive.namelist()
            anchors = archive.read("anchors.npy") if "anchors.npy" in names else None
            rows = np.empty(0) if anchors is None else np.load(io.BytesIO(anchors))
            details = archive.read("details.json") if "details.json" in names else "{}"
            manifest = loads(archive.read("manifest.json"), details, rows)
            archive.getinfo("objects.pkl")
            if archive.testzip():
                raise ValueError("a checksum fails")
            outputs = json.loads(archive.read("outputs.json")) if manifest.version > 2 else None
            return manifest, rows, outputs
    except NewerFormat as error:
        raise ValueError(f"{name} {error}") from None
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{name} is truncated, damaged or not a saved BetaRCE ({cause}). Copy or save it again."
        ) from error


def _rebuild(
    manifest: Manifest,
    arguments: Arguments,
    objects: Stored,
    rows: np.ndarray,
    archive: zipfile.ZipFile,
) -> Fitted:
    listed = manifest.schema
    container = listed.container._replace(dtypes=objects.get("polars_dtypes"))
    filler = filler_from(objects.get("filler", ()))
    schema = Schema(listed.features, listed.columns, container, filler, listed.protected)
    schema = schema.knowing(listed.rules, listed.population)
    inputs = InputFormat(arguments.model, schema, arguments.transform)
    predictor = Predictor(arguments.model, manifest.classes, manifest.output or "label")
    if manifest.output is None:
        predictor = read_retrained(arguments.model, inputs.from_points(rows), predictor, None)
    rng = Stream.TRIAL_POINTS.generator(manifest.seed)
    deployed = DeployedModel.with_trial_points(predictor, inputs, arguments.output, rows, rng)
    guarantee, bank = GUARANTEES[arguments.guarantee], ModelBank(deployed, manifest.seed)
    members = {guarantee.search_role: "search", guarantee.voting_role: "certification"}
    for role, member in members.items():
        outputs = manifest.sampled_outputs[len(bank.predictors) :]
        bank = bank.with_models(role, objects[member], outputs)
    scorers, passed = head_start.read(archive, bank, guarantee)
    special = None if manifest.special is None else dict(as_tuples(manifest.special))
    given = FitArguments(
        manifest.fit_params,
        manifest.weighted,
        rows_digest=manifest.rows_digest,
        special=special,
        learns_rules=manifest.learns_rules,
    )
    recorded = manifest.provenance
    return Fitted(
        bank,
        guarantee,
        SearchModels(deployed, bank[guarantee.search_role], rows, scorers),
        Voters(bank, guarantee, passed),
        [
            _REFUSALS[doubt["kind"]](doubt["cause"], doubt.get("figures"))
            for doubt in manifest.doubts
        ],
        given,
        Provenance(**recorded) if recorded else Provenance.of(arguments, given, None),
        manifest.caution,
        manifest.luck,
        rows=None,
        first_model=objects.get("first_model"),
    )


def _outputs(fitted: Fitted) -> list[Json]:
    """What the deployed and the voting models return for some anchors, however we may read it."""
    rows = fitted.deployed.inputs.from_points(some_rows(fitted.search_models.training_rows))
    predictors = [fitted.deployed.predictor, *fitted.bank[fitted.guarantee.voting_role]]
    return [plain_cell(model_output(each.model, rows).ravel()) for each in predictors]


def _are_alike(now: Json, then: Json) -> bool:
    ours, recorded = np.array(now), np.array(then)
    if ours.shape == recorded.shape and ours.dtype.kind == recorded.dtype.kind == "f":
        return np.allclose(ours, recorded, rtol=1e-5, atol=_ROUNDING * recorded.std())
    return now == then


def _installed(library: str) -> str:
    try:
        return PYTHON if library == "python" else str(importlib.import_module(library).__version__)
    except (ImportError, AttributeError):
        return "not installed"
