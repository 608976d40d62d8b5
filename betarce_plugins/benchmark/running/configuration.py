"""What a run records about itself, so that it can be repeated."""

from __future__ import annotations

import dataclasses
import subprocess
from functools import partial
from typing import Sequence

import pandas as pd

from ..._types import Json
from ..data.cache import digest, library_versions
from ..data.datasets import Dataset
from ..methods.method import Method, described, knob_label
from .fingerprints import PACKAGE, reached
from .suites import Suite, as_method, name_of


def data_digest(data: Dataset) -> str:
    """Of the values, and so the same for any file that holds them."""
    cells = pd.util.hash_pandas_object(data.X, index=False).tolist()
    return digest(list(map(str, data.X.columns)), cells, data.y.tolist())


def configuration(suite: Suite, datasets: Sequence[Dataset]) -> dict[str, Json]:
    fields = {field.name: getattr(suite, field.name) for field in dataclasses.fields(suite)}
    definitions = {}
    for field in ("models", "changes", "evaluate_on", "metrics"):
        if fields[field] is not None:
            own = (entry for entry in fields[field] if not isinstance(entry, str))
            definitions[field] = {name: _without_rows(value) for name, value in own}
            fields[field] = list(map(name_of, fields[field]))
    fields.update(
        datasets={data.name: data_digest(data) for data in datasets},
        methods=[_described(as_method(method)) for method in suite.methods],
        base=_described(as_method(suite.base)),
        definitions={field: own for field, own in definitions.items() if own},
    )
    rows = {
        data.name: {"kept": len(data.X), "left_out": {k: int(n) for k, n in data.left_out.items()}}
        for data in datasets
    }
    return {
        "suite": fields,
        "rows": rows,
        "commit": checkout_commit(),
        "libraries": library_versions(),
    }


def _described(method: Method) -> dict[str, Json]:
    run = method.run
    settings = {
        name: value if isinstance(value, (str, int, float)) else _without_rows(value)
        for name, value in getattr(run, "keywords", {}).items()
    }
    module = getattr(run.func if isinstance(run, partial) else run, "__module__", "")
    return {
        "name": method.name,
        "knobs": list(map(knob_label, method.knobs)),
        "settings": settings,
        "built_in": str(module).startswith(f"{__package__}."),
    }


def _without_rows(value: object) -> str:
    """The `repr` of anything that holds a table shows people's rows, and this is published."""
    tables = (part for part in reached(value) if isinstance(part, (pd.DataFrame, pd.Series)))
    if hasattr(value, "__name__") or next(tables, None) is None:
        return described(value)
    return f"a {type(value).__name__} with data"


def checkout_commit() -> str | None:
    """Of the checkout that this package runs from; None if it was installed from elsewhere."""

    def git(*arguments: str) -> str:
        command = ["git", "-C", str(PACKAGE), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        git("ls-files", "--error-unmatch", "__init__.py")  # or it is someone else's repository
        return git("rev-parse", "HEAD") + ("+edits" if git("status", "--porcelain", ".") else "")
    except (OSError, subprocess.CalledProcessError):
        return None
