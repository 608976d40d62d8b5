"""The saved form of a fitted post-processor: a zip with a readable manifest.

Only the user's objects are pickled. Ours are stored as plain data, or as a public name with its
constructor's arguments, so that no refactoring can break a file.
"""

from __future__ import annotations

import hashlib
import io
import json
import os
import pickle
import platform
import sys
import warnings
import zipfile
import zlib

import numpy as np

from .._support import atomic_path
from .._types import Json, Model, Setting
from .._version import __version__
from ..certification import GUARANTEES
from ..features import Schema
from ..models.bank import ModelBank
from ..models.deployed import DeployedModel
from ..models.inputs import InputFormat
from ..models.outputs import read_retrained
from ..models.pipelines import final_estimator
from ..models.predictor import Predictor
from ..models.streams import Stream
from .fitted import Fitted
from .pickling import PROTOCOL, PUBLIC_CLASSES, Pickler, Unpickler
from .records import feature_from, feature_record, from_json, to_json
from .settings import Arguments, Settings

FORMAT, VERSION = "betarce-postprocessor", 1
_ROWS_IN_FINGERPRINT = 64


def write(
    path: str | os.PathLike[str], arguments: Arguments, settings: Settings, fitted: Fitted
) -> None:
    bank, guarantee, deployed = fitted.bank, fitted.guarantee, fitted.deployed
    objects = {
        "arguments": vars(arguments),
        "search": bank.models(guarantee.search_role),
        "certification": bank.models(guarantee.voting_role),
    }
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "libraries": _library_versions(arguments.model),
        "description": {name: _describe(value) for name, value in vars(arguments).items()},
        "n_search_models": settings.n_search_models,
        "n_certification_models": settings.test.n_models,
        "seed": bank.seed,
        "classes": list(deployed.predictor.classes),
        "outputs_logits": deployed.predictor.output == "logit",
        "from_array": deployed.schema.from_array,
        "columns": deployed.schema.columns,
        "features": [feature_record(feature) for feature in deployed.schema.features],
        "fingerprint": _fingerprint(fitted),
    }
    text = json.dumps(manifest, indent=2, default=to_json)
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("manifest.json", text)
        with file.open("anchors.npy", "w") as member:
            np.save(member, fitted.search_models.training_rows, allow_pickle=False)
        with file.open("objects.pkl", "w", force_zip64=True) as member:
            try:
                Pickler(member, protocol=PROTOCOL).dump(objects)
            except (pickle.PicklingError, TypeError, AttributeError) as error:
                raise TypeError(
                    f"Cannot save, because a model or function cannot be pickled: {error}"
                ) from error


def read(path: str | os.PathLike[str]) -> tuple[Arguments, Fitted]:
    """The constructor's arguments and the fit."""
    try:
        with zipfile.ZipFile(path) as file:
            manifest = json.loads(file.read("manifest.json"), object_hook=from_json)
            _check_format(manifest, path)
            pool = np.load(io.BytesIO(file.read("anchors.npy")), allow_pickle=False)
            pickled = file.read("objects.pkl")
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, json.JSONDecodeError) as error:
        raise ValueError(
            f"{path} is truncated, damaged or not a saved BetaRCE ({error}). Copy or save it again."
        ) from error
    try:
        objects = Unpickler(io.BytesIO(pickled)).load()
        fitted = _rebuild(manifest, objects, pool)
    except Exception as error:
        raise ValueError(
            f"The models in {path} do not load here ({type(error).__name__}: {error}). They need "
            f"their own classes to be importable, and were saved with {manifest['libraries']}."
        ) from error

    here = _library_versions(objects["arguments"]["model"])
    drift = ", ".join(
        f"{name} {then} (here {here.get(name)})"
        for name, then in manifest["libraries"].items()
        if here.get(name) != then
    )
    if _fingerprint(fitted) != manifest["fingerprint"]:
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
    return Arguments(**objects["arguments"]), fitted


def _check_format(manifest: Json, path: object) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise KeyError("its manifest names another format")
    if manifest["version"] > VERSION:
        raise ValueError(
            f"{path} has format version {manifest['version']}, but this betarce_plugins reads up "
            f"to version {VERSION}. Upgrade to betarce_plugins {manifest.get('written_by')}."
        )


def _rebuild(manifest: Json, objects: dict[str, Setting], pool: np.ndarray) -> Fitted:
    arguments, seed = Arguments(**objects["arguments"]), manifest["seed"]
    features = [feature_from(record) for record in manifest["features"]]
    schema = Schema(features, manifest["columns"], manifest["from_array"])
    inputs = InputFormat(arguments.model, schema, arguments.transform)
    like = Predictor(None, manifest["classes"], "logit" if manifest["outputs_logits"] else "label")
    predictor = read_retrained(arguments.model, inputs.from_points(pool), like)
    deployed = DeployedModel.probed(predictor, inputs, pool, Stream.PROBES.generator(seed))
    guarantee = GUARANTEES[arguments.guarantee]
    bank = ModelBank(deployed, seed)
    by_role = {guarantee.search_role: "search", guarantee.voting_role: "certification"}
    for role, key in by_role.items():
        bank = bank.with_models(role, objects[key])
    return Fitted.from_bank(bank, guarantee, pool)


def _fingerprint(fitted: Fitted) -> str:
    pool = fitted.search_models.training_rows
    rows = pool[:: max(1, len(pool) // _ROWS_IN_FINGERPRINT)]
    decisions = np.vstack([fitted.deployed.decide(rows), fitted.voters.decide(rows)])
    return hashlib.sha256(decisions.astype("<i4").tobytes()).hexdigest()


def _library_versions(model: Model) -> dict[str, str]:
    ancestry = {kind.__module__.partition(".")[0] for kind in type(final_estimator(model)).__mro__}
    names = sorted({"numpy", "pandas", "sklearn", *ancestry})
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in names}
    known = {name: str(version) for name, version in versions.items() if version}
    return {"python": ".".join(platform.python_version_tuple()[:2]), **known}


def _describe(value: object) -> Json:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return list(dict.fromkeys(map(_describe, value)))
    if type(value) in PUBLIC_CLASSES.values():
        return repr(value)
    return getattr(value, "__name__", type(value).__name__)
