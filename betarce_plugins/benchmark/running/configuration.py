"""What a run records about itself, so that it can be repeated."""

from __future__ import annotations

import subprocess
from functools import partial
from typing import TYPE_CHECKING, Sequence, cast

import numpy as np
import pandas as pd

from ..._types import Json
from ...postprocessor.plain import plain_setting
from ..data.cache import PACKAGE, digest, library_versions
from ..data.datasets import Dataset
from ..methods.case import Method
from ..vocabulary import knob_label
from .suites import Suite, as_method, name_of, named

if TYPE_CHECKING:
    from ..vocabulary import Configuration, RowCounts, SuiteRecord


def data_digest(data: Dataset) -> str:
    """A digest of the values. Stored results hold it, so it must never change."""
    cells = pd.util.hash_pandas_object(data.X, index=False).tolist()
    return digest(list(map(str, data.X.columns)), cells, data.y.tolist())


def configuration(suite: Suite, datasets: Sequence[Dataset]) -> Configuration:
    fields, definitions = dict(vars(suite)), {}
    for field in ("models", "changes", "evaluate_on", "metrics"):
        if fields[field] is not None:
            definitions[field] = {name: _plain(v) for name, v in named(fields[field]).items()}
            fields[field] = list(map(name_of, fields[field]))
    fields.update(
        datasets={data.name: data_digest(data) for data in datasets},
        methods=[_described(as_method(method)) for method in suite.methods],
        base=_described(as_method(suite.base)),
        definitions={field: given for field, given in definitions.items() if given},
    )
    rows: dict[str, RowCounts] = {
        data.name: {"kept": len(data.X), "left_out": {k: int(n) for k, n in data.left_out.items()}}
        for data in datasets
    }
    record, commit = cast("SuiteRecord", fields), checkout_commit()
    return {"suite": record, "rows": rows, "commit": commit, "libraries": library_versions()}


def _described(method: Method) -> Json:
    run = method.run
    module = getattr(run.func if isinstance(run, partial) else run, "__module__", "")
    return {
        "name": method.name,
        "knobs": list(map(knob_label, method.knobs)),
        "settings": {name: _plain(value) for name, value in getattr(run, "keywords", {}).items()},
        "built_in": str(module).startswith("betarce_plugins."),
    }


def _plain(value: object) -> Json:
    """This record is published, so it holds no table or array, which may be people's rows."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = {"name": type(value).__name__, **value.get_params()}
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    return "ndarray" if isinstance(value, np.ndarray) else plain_setting(value)


def checkout_commit() -> str | None:
    """The commit of the checkout that this package runs from, or None if it has none."""

    def git(*arguments: str) -> str:
        command = ["git", "-C", str(PACKAGE), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        git("ls-files", "--error-unmatch", "__init__.py")  # fails in someone else's repository
        return git("rev-parse", "HEAD") + ("+edits" if git("status", "--porcelain", ".") else "")
    except (OSError, subprocess.CalledProcessError):
        return None
