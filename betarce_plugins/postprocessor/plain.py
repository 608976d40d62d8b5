"""The user's settings and cells as strict JSON data, the same in every process."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
import math
from decimal import Decimal
from fractions import Fraction
from typing import Mapping

import numpy as np
import pandas as pd

from .._types import Column, Json, Table
from ..features import as_frame
from ..models.changes import AddData
from ..targets import labels_of


def plain_cell(value: object) -> Json:
    """A label, an index entry or a number. What JSON has no type for becomes text."""
    if isinstance(value, (list, np.ndarray)):
        return list(map(plain_cell, value))
    if pd.isna(value) is True:
        return None
    if isinstance(value, (np.bool_, np.number)):
        value = value.item()
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    return value if isinstance(value, (str, int, float)) else str(value)


def plain_setting(value: object) -> Json:
    """Our own objects with their arguments. The user's only by name: they may hold data."""
    if isinstance(value, (Decimal, Fraction)):
        return plain_cell(float(value))
    if pd.api.types.is_scalar(value):
        return plain_cell(value)
    if isinstance(value, Mapping):
        return {str(key): plain_setting(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, range, np.ndarray)):
        return [plain_setting(item) for item in value]
    if isinstance(value, (set, frozenset)):
        return {"any_of": list(map(plain_cell, labels_of(value)))}
    if isinstance(value, AddData):
        n_rows, digest = len(value.y), digest_of_table(value.X, value.y)
        return {"name": "AddData", "fraction": value.fraction, "n_rows": n_rows, "digest": digest}
    if dataclasses.is_dataclass(value) and type(value).__module__.startswith("betarce_plugins."):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return plain_setting({"name": type(value).__name__, **fields})
    if hasattr(value, "dist") and hasattr(value, "args") and hasattr(value, "kwds"):  # of scipy's
        arguments = [*map(str, value.args), *(f"{k}={v}" for k, v in value.kwds.items())]
        return f"{value.dist.name}({', '.join(arguments)})"
    if isinstance(value, functools.partial):
        return plain_setting(value.func)
    return getattr(value, "__name__", type(value).__name__)


def digest_of_table(X: Table, *further_columns: Column | None) -> str:
    """Of the names and the cells, in their order. The index does not count."""
    frame = as_frame(X, "X").copy()
    for name in frame.columns[[dtype.name == "object" for dtype in frame.dtypes]]:
        frame[name] = frame[name].map(str)  # a cell may be a list, which has no hash
    digest = hashlib.sha256(json.dumps(list(map(str, frame.columns))).encode())
    further = [np.asarray(column).ravel() for column in further_columns if column is not None]
    for part in (frame, *(pd.DataFrame(c) if c.dtype.names else pd.Series(c) for c in further)):
        digest.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
    return digest.hexdigest()
