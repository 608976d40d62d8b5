"""The saved form of a fitted post-processor: a zip with a readable manifest.

Only the user's objects are pickled. Ours are stored as plain data, or as a public name with its
constructor's arguments, so that no refactoring can break a file.
"""

from __future__ import annotations

import dataclasses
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
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from .. import optimizers
from .._support import atomic_path
from .._version import __version__
from ..features import Schema
from ..features.columns import Category, Feature, Number, OneHot
from ..models import changes
from ..models.classifier import Classifier
from ..models.ensemble import Jury
from ..models.feed import Feed
from ..models.pipelines import final_estimator
from .fitting import Guide
from .settings import Settings

FORMAT, VERSION = "betarce-postprocessor", 1
_PICKLE_PROTOCOL = 4  # the newest that Python 3.7 reads
_ROWS_IN_FINGERPRINT = 64
_CHANGES = ("AddData", "Architecture", "Bootstrap", "LabelNoise", "Mixture", "Seed", "Subsample")
_PUBLIC_CLASSES = {
    **{name: getattr(changes, name) for name in (*_CHANGES, "Recipe")},
    **{name: getattr(optimizers, name) for name in optimizers.__all__},
}


def write(
    path: str | os.PathLike[str],
    arguments: dict[str, Any],
    settings: Settings,
    guide: Guide,
    jury: Jury,
) -> None:
    certifying = [classifier.model for classifier in jury.classifiers]
    objects = {"arguments": arguments, "search": guide.models, "certification": certifying}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "libraries": _library_versions(arguments["model"]),
        "description": {name: _describe(value) for name, value in arguments.items()},
        "n_search_models": settings.n_search_models,
        "n_certification_models": settings.test.n_models,
        "seed": guide.seed,
        "classes": list(guide.classifier.classes),
        "outputs_logits": guide.classifier.outputs_logits,
        "from_array": guide.schema.from_array,
        "columns": guide.schema.columns,
        "features": [_feature_record(feature) for feature in guide.schema.features],
        "fingerprint": _fingerprint(guide, jury),
    }
    text = json.dumps(manifest, indent=2, default=_plain)
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("manifest.json", text)
        with file.open("anchors.npy", "w") as member:
            np.save(member, guide.pool, allow_pickle=False)
        with file.open("objects.pkl", "w", force_zip64=True) as member:
            try:
                _Pickler(member, protocol=_PICKLE_PROTOCOL).dump(objects)
            except (pickle.PicklingError, TypeError, AttributeError) as error:
                raise TypeError(
                    f"Cannot save, because a model or function cannot be pickled: {error}"
                ) from error


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Guide, Jury]:
    """The constructor's arguments and the fit."""
    try:
        with zipfile.ZipFile(path) as file:
            manifest = json.loads(file.read("manifest.json"), object_hook=_rich)
            _check_format(manifest, path)
            pool = np.load(io.BytesIO(file.read("anchors.npy")), allow_pickle=False)
            pickled = file.read("objects.pkl")
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, json.JSONDecodeError) as error:
        raise ValueError(
            f"{path} is truncated, damaged or not a saved BetaRCE ({error}). Copy or save it again."
        ) from error
    try:
        objects = _Unpickler(io.BytesIO(pickled)).load()
        guide, jury = _rebuild(manifest, objects, pool)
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
    if _fingerprint(guide, jury) != manifest["fingerprint"]:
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
    return objects["arguments"], guide, jury


def _check_format(manifest: Any, path: Any) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise KeyError("its manifest names another format")
    if manifest["version"] > VERSION:
        raise ValueError(
            f"{path} has format version {manifest['version']}, but this betarce_plugins reads up "
            f"to version {VERSION}. Upgrade to betarce_plugins {manifest.get('written_by')}."
        )


def _rebuild(manifest: Any, objects: Any, pool: np.ndarray) -> tuple[Guide, Jury]:
    features = [_feature(record) for record in manifest["features"]]
    schema = Schema(features, manifest["columns"], manifest["from_array"])
    model = objects["arguments"]["model"]
    deployed = Classifier(model, manifest["classes"], manifest["outputs_logits"])
    feed = Feed(model, schema, objects["arguments"]["transform"])
    guide = Guide(deployed, objects["search"], feed, pool, manifest["seed"])
    return guide, guide.jury(objects["certification"])


def _fingerprint(guide: Guide, jury: Jury) -> str:
    rows = guide.pool[:: max(1, len(guide.pool) // _ROWS_IN_FINGERPRINT)]
    decisions = np.vstack([guide.deployed.decisions(rows), jury.decisions(rows)])
    return hashlib.sha256(decisions.astype("<i4").tobytes()).hexdigest()


def _library_versions(model: Any) -> dict[str, str]:
    ancestry = {kind.__module__.partition(".")[0] for kind in type(final_estimator(model)).__mro__}
    names = sorted({"numpy", "pandas", "sklearn", *ancestry})
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in names}
    known = {name: str(version) for name, version in versions.items() if version}
    return {"python": ".".join(platform.python_version_tuple()[:2]), **known}


def _describe(value: Any) -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return list(dict.fromkeys(map(_describe, value)))
    if type(value) in _PUBLIC_CLASSES.values():
        return repr(value)
    return getattr(value, "__name__", type(value).__name__)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, pd.Interval):  # the categories of pd.cut
        return {"interval": [value.left, value.right, value.closed]}
    raise TypeError(
        f"Cannot save {value!r}: column names, categories and classes must be text, numbers or "
        "booleans. Convert them before fitting."
    )


def _rich(record: dict[str, Any]) -> Any:
    return pd.Interval(*record["interval"]) if list(record) == ["interval"] else record


def _dtype_record(dtype: Any) -> Any:
    if isinstance(dtype, pd.CategoricalDtype):
        categories = dtype.categories
        return {"of": str(categories.dtype), "all": categories.tolist(), "ordered": dtype.ordered}
    return str(dtype)


def _dtype(record: Any) -> Any:
    if isinstance(record, dict):
        categories = pd.Index(record["all"], dtype=_dtype(record["of"]))
        return pd.CategoricalDtype(categories, record["ordered"])
    return pd.Series([], dtype=record).dtype


def _feature_record(feature: Feature) -> dict[str, Any]:
    if isinstance(feature, OneHot):
        dtypes = list(map(_dtype_record, feature.dtypes))
        details = {"columns": feature.columns, "dtypes": dtypes, "levels": feature.levels}
        return {"name": feature.name, "kind": "one_hot", **details}
    shared = {"name": feature.name, "dtype": _dtype_record(feature.dtype)}
    if isinstance(feature, Category):
        return {**shared, "kind": "category", "levels": feature.levels, "ordered": feature.ordered}
    spread = {"range": [feature.low, feature.high], "deviation": feature.deviation}
    return {**shared, "kind": "number", "decimals": feature.decimals, **spread}


def _feature(record: dict[str, Any]) -> Feature:
    name = record["name"]
    if record["kind"] == "one_hot":
        dtypes = tuple(map(_dtype, record["dtypes"]))
        return OneHot(name, tuple(record["columns"]), dtypes, tuple(record["levels"]))
    dtype = _dtype(record["dtype"])
    if record["kind"] == "category":
        return Category(name, dtype, tuple(record["levels"]), record["ordered"])
    low, high = record["range"]
    return Number(name, dtype, low, high, record["decimals"], record["deviation"])


class _Pickler(cloudpickle.CloudPickler):
    def persistent_id(self, obj: Any) -> Any:
        kind = obj if isinstance(obj, type) else type(obj)
        if not str(kind.__module__).startswith("betarce_plugins."):
            return None
        if _PUBLIC_CLASSES.get(kind.__name__) is not kind:
            raise pickle.PicklingError(f"{kind.__name__} is internal to betarce_plugins")
        if obj is kind:
            return kind.__name__, None
        return kind.__name__, {
            part.name: getattr(obj, part.name) for part in dataclasses.fields(obj)
        }


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, pid: Any) -> Any:
        name, arguments = pid
        return _PUBLIC_CLASSES[name] if arguments is None else _PUBLIC_CLASSES[name](**arguments)
