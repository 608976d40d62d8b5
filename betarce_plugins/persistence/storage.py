"""The saved form of a fitted post-processor: a zip with a readable manifest.

Only the user's objects are pickled. Ours are stored as plain data, or as a public name with its
constructor's arguments, so that no refactoring can break a file.
"""

from __future__ import annotations

import io
import os
import warnings
import zipfile
import zlib
from dataclasses import replace
from typing import Sequence, Sized

import numpy as np

from .._support import atomic_path
from .._types import Setting
from ..certification import GUARANTEES, Voters
from ..diagnostics import pitfalls, refusals
from ..features import Schema
from ..models.bank import ModelBank
from ..models.changes import Bootstrap, Seed
from ..models.deployed import DeployedModel
from ..models.inputs import InputFormat
from ..models.libraries import package_of
from ..models.outputs import read_retrained
from ..models.predictor import Predictor
from ..models.streams import Stream
from ..optimizers.protocol import MAX_BUDGET
from ..postprocessor.fitted import Fitted
from ..postprocessor.plain import plain_setting
from ..postprocessor.provenance import Provenance, fingerprint, library_versions
from ..postprocessor.settings import Arguments, Settings, resolve_changes
from ..postprocessor.training_data import FitArguments
from ..search import SearchModels
from . import migrations
from .concealing import Concealing
from .manifest import Manifest, NewerFormat, dumps, loads
from .pickling import dump_objects, load_objects
from .records import filler_from, filler_record

_KINDS = {**vars(refusals), **vars(migrations)}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError)


def write(
    path: str | os.PathLike[str], arguments: Arguments, settings: Settings, fitted: Fitted
) -> None:
    bank, guarantee, deployed = fitted.bank, fitted.guarantee, fitted.deployed
    rows, schema = fitted.search_models.training_rows, deployed.schema
    if isinstance(arguments.constraints, Sized):
        raise ValueError(
            "Cannot save a list of constraints, since it would be applied to other people by "
            "position. Set constraints to one Constraints object, or to a function of the person."
        )
    if arguments.models is None:  # so that the file keeps its meaning if a default changes
        arguments = replace(arguments, changes=resolve_changes(arguments.changes))
    concealing = Concealing(schema, bank.needless_columns(schema.decode(deployed.probes)))
    objects = {
        "arguments": vars(arguments),
        "search": bank.models(guarantee.search_role),
        "certification": bank.models(guarantee.voting_role),
        "first_model": fitted.first_model,
        "filler": filler_record(concealing.filler),
        "polars_dtypes": concealing.container.dtypes,
    }
    sampled = [predictor.model for predictor in bank.predictors]
    counted = {"models": len(arguments.models or ()), "constraints": bool(arguments.constraints)}
    manifest = Manifest(
        description=plain_setting({**vars(arguments), **counted}),
        n_search_models=settings.n_search_models,
        n_certification_models=settings.test.n_models,
        seed=bank.seed,
        classes=list(deployed.predictor.classes),
        output=deployed.predictor.output,
        schema=schema,
        libraries=library_versions(arguments.model),
        fingerprint=_fingerprint(fitted),
        doubts=[{"kind": type(own).__name__, **vars(own)} for own in fitted.doubts],
        fit_params=list(fitted.fit_arguments.names),
        weighted=fitted.fit_arguments.weighted,
        provenance=fitted.provenance._asdict(),
        caution=fitted.caution,
    )
    text, categories = dumps(manifest, rows)
    writing = atomic_path(path, private=True)
    with writing as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("manifest.json", text)
        file.writestr("categories.json", categories)
        with file.open("anchors.npy", "w") as member:
            np.save(member, rows, allow_pickle=False)
        with file.open("objects.pkl", "w", force_zip64=True) as member:
            dump_objects(member, objects, sampled, concealing)


def read(path: str | os.PathLike[str], accept: Sequence[str]) -> tuple[Arguments, Fitted]:
    """The constructor's arguments and the fit."""
    manifest, rows = _members(path)
    try:
        with zipfile.ZipFile(path) as file, file.open("objects.pkl") as member:
            objects = load_objects(member)
        arguments = Arguments(**objects["arguments"])
        if manifest.version < 3:
            arguments = _with_earlier_defaults(arguments)
        fitted = _rebuild(manifest, arguments, objects, rows)
    except Exception as error:
        raise ValueError(
            f"The models in {path} do not load here ({type(error).__name__}: {error}). They need "
            f"their own classes to be importable, and were saved with {manifest.libraries}."
        ) from error

    here = library_versions(arguments.model)
    drift = ", ".join(
        f"{name} {then} (here {here.get(name)})"
        for name, then in manifest.libraries.items()
        if here.get(name) != then
    )
    if _fingerprint(fitted) != manifest.fingerprint and not _was_misread(manifest, fitted):
        raise ValueError(
            f"The models in {path} no longer predict what they did when saved"
            f"{' with ' + drift if drift else ''}. Restore that environment, or fit again."
        )
    if drift:
        warnings.warn(
            f"{path} was saved with {drift}. Its models still give their recorded predictions, "
            "but the advice may differ. For identical results, install those versions.",
            stacklevel=3,
        )
    if arguments.budget is not None and arguments.budget > MAX_BUDGET:  # as formats 1 and 2 allowed
        warnings.warn(
            f"{path} has a budget of {arguments.budget:,}, which is lowered to the limit of "
            f"{MAX_BUDGET:,}.",
            stacklevel=3,
        )
        arguments = replace(arguments, budget=MAX_BUDGET)
    if manifest.version == 1:  # such a fit was never checked for copies
        for found in pitfalls.of_trained_bank(fitted.bank):
            cause = f"{found.cause} BetaRCE.load found this in {path}."
            refusal = type(found)(cause, found.figures)
            fitted = replace(fitted, doubts=[found], refusal=None if accept else refusal)
    return arguments, fitted


def _with_earlier_defaults(arguments: Arguments) -> Arguments:
    """Those of formats 1 and 2, which stored None for them."""
    if arguments.changes is None and arguments.models is None:
        arguments = replace(arguments, changes=[Bootstrap(), Seed()])
    return replace(arguments, tolerance=0) if arguments.tolerance is None else arguments


def _members(path: str | os.PathLike[str]) -> tuple[Manifest, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as file:
            # A newer format must get to say so, whatever its other members are.
            stored = file.read("anchors.npy") if "anchors.npy" in file.namelist() else None
            rows = np.empty(0) if stored is None else np.load(io.BytesIO(stored))
            apart = file.read("categories.json") if "categories.json" in file.namelist() else "{}"
            manifest = loads(file.read("manifest.json"), apart, rows)
            file.getinfo("objects.pkl")
            if file.testzip():
                raise ValueError("a checksum fails")
            return manifest, rows
    except NewerFormat as error:
        raise ValueError(f"{path} {error}") from None
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{path} is truncated, damaged or not a saved BetaRCE ({cause}). Copy or save it again."
        ) from error


def _rebuild(
    manifest: Manifest, arguments: Arguments, objects: dict[str, Setting], rows: np.ndarray
) -> Fitted:
    recorded_schema = manifest.schema
    container = recorded_schema.container._replace(dtypes=objects.get("polars_dtypes"))
    schema = Schema(
        recorded_schema.features,
        recorded_schema.columns,
        container,
        filler_from(objects.get("filler", ())),
        recorded_schema.protected,
    )
    inputs = InputFormat(arguments.model, schema, arguments.transform)
    predictor = Predictor(arguments.model, manifest.classes, manifest.output or "label")
    if manifest.output is None:
        predictor = read_retrained(arguments.model, inputs.from_points(rows), predictor, None)
    rng = Stream.PROBES.generator(manifest.seed)
    deployed = DeployedModel.probed(predictor, inputs, arguments.output, rows, rng)
    guarantee = GUARANTEES[arguments.guarantee]
    bank = ModelBank(deployed, manifest.seed)
    members = {guarantee.search_role: "search", guarantee.voting_role: "certification"}
    for role, member in members.items():
        bank = bank.with_models(role, objects[member])
    search_models = SearchModels(deployed, bank[guarantee.search_role], rows)
    voters, given = Voters(bank, guarantee), FitArguments(manifest.fit_params, manifest.weighted)
    recorded = manifest.provenance
    provenance = Provenance(**recorded) if recorded else Provenance.of(arguments, given, None)
    return Fitted(
        bank,
        guarantee,
        search_models,
        voters,
        [_KINDS[own["kind"]](own["cause"], own.get("figures")) for own in manifest.doubts],
        given,
        provenance,
        manifest.caution,
        first_model=objects.get("first_model"),
    )


def _fingerprint(fitted: Fitted) -> str:
    return fingerprint(fitted.deployed, fitted.voters, fitted.search_models.training_rows)


def _was_misread(manifest: Manifest, fitted: Fitted) -> bool:
    """Whether the release that wrote it recorded other votes than the models give."""
    voters = fitted.bank[fitted.guarantee.voting_role]
    packages = {package_of(own.model) for own in [fitted.deployed.predictor, *voters]}
    if manifest.version < 3 and "statsmodels" in packages:
        return True  # it ignored their order of classes, and their offsets
    # Format 1 read every voter's numbers like the deployed model's.
    outputs = {voter.output for voter in voters}
    return manifest.version == 1 and bool(outputs - {"label", manifest.output or "probability"})
