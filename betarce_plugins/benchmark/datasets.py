"""Binary classification tables: the paper's, a few more, and the user's own."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

import numpy as np
import pandas as pd
from sklearn import datasets

from .._support import check_choice, suggest
from .._types import ArrayLike, Label
from ..features import Constraints, ResolvedConstraints, Schema
from .csv_reader import read_csv

_FEWEST_IN_A_CLASS = 10
_RED_WINES = 1599
_CAR_LEVELS = ["2", "3", "4", "5more", "more", "small", "low", "med", "big", "high", "vhigh"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table to benchmark on.

    Attributes:
        name: Its name in the results.
        X: The features, without missing values. Text and boolean columns are categories.
        y: The labels, 0 or 1.
        constraints: What every method must respect.
        later: Marks the rows that arrive only after deployment, for the "shift" change.
    """

    name: str
    X: pd.DataFrame
    y: ArrayLike
    constraints: Constraints | None = None
    later: ArrayLike = None

    def __post_init__(self) -> None:
        y = np.asarray(self.y)
        if y.shape != (len(self.X),) or not np.isin(y, (0, 1)).all():
            raise ValueError(f"{self.name}: y must hold a 0 or a 1 for each row of X.")
        if min(y.sum(), len(y) - y.sum()) < _FEWEST_IN_A_CLASS:
            raise ValueError(f"{self.name}: each class needs at least {_FEWEST_IN_A_CLASS} rows.")
        if not isinstance(self.X, pd.DataFrame) or self.X.isna().any().any():
            raise ValueError(f"{self.name}: X must be a DataFrame without missing values.")
        if self.later is not None and np.shape(self.later) != y.shape:
            raise ValueError(f"{self.name}: later must hold one boolean for each row of X.")
        given = ResolvedConstraints(plain_schema(self.X), self.constraints).given
        if given.derived or given.only_base_changes:
            raise ValueError(
                "The baselines cannot keep derived or only_base_changes, so a benchmark cannot "
                "compare under them. Leave them out."
            )
        object.__setattr__(self, "y", y.astype(int))


def read_dataset(
    path: str | os.PathLike[str],
    target: str,
    *,
    positive: Label = None,
    immutable: Sequence[str] = (),
    decimal: str | None = None,
) -> Dataset:
    """A user's CSV file. Rows with missing values are left out, with a warning.

    Args:
        path: The file, in UTF-8. Its separator, and any title above the header, are detected.
        target: The label column.
        positive: The label of class 1, against all others. Of two labels it defaults to the last.
        immutable: Features that no method may change.
        decimal: "." or ",", for a file that leaves it open.
    """
    if decimal is not None:
        check_choice("decimal", decimal, ".,")
    table = read_csv(Path(path), target, decimal)
    holes = table.index[table.isna().any(axis=1)]
    if len(holes):
        warnings.warn(
            f"{path}: {len(holes)} of {len(table)} rows have missing values and are left out, "
            f"the first on line {holes[0]}.",
            stacklevel=2,
        )
    table = _complete(table)
    labels = table.pop(target)
    known = sorted(labels.unique().tolist())
    if positive is None and len(known) != 2:
        raise ValueError(
            f"{path}: {target!r} has {len(known)} labels ({known[:10]}), but the benchmark needs "
            "two. Name class 1 with --positive, or positive= in Python."
        )
    spellings = [str(label) for label in known]
    chosen = spellings[-1] if positive is None else str(positive)
    if chosen not in spellings:
        raise ValueError(f"{target!r} has no label {chosen!r}. {suggest(chosen, spellings)}")
    return Dataset(Path(path).stem, table, labels.astype(str) == chosen, Constraints(immutable))


def _complete(table: pd.DataFrame) -> pd.DataFrame:
    """Without the rows that have holes, and with whole numbers as integers."""
    table = table.dropna().reset_index(drop=True)
    whole = [c for c in table if table[c].dtype.kind == "f" and (table[c] % 1 == 0).all()]
    return table.astype(dict.fromkeys(whole, np.int64))


def _one_of(*labels: str) -> Callable[[pd.Series], pd.Series]:
    return lambda y: y.astype(str).isin(labels)


def _good_wine(quality: pd.Series) -> pd.Series:
    if quality.astype(str).isin(["True", "False"]).all():
        return quality.astype(str) == "True"
    return pd.to_numeric(quality) > 5


class _Source(NamedTuple):
    file: str
    target: str
    openml_id: int | None
    is_positive: Callable[[pd.Series], pd.Series]
    immutable: tuple[str, ...] = ()


_WINE = _Source("wine_quality.csv", "quality", 287, _good_wine)
_SOURCES = {
    "fico": _Source("fico.csv", "RiskPerformance", 45023, _one_of("Good", "1")),
    "wine_quality": _WINE,
    "diabetes": _Source("diabetes.csv", "Outcome", 37, _one_of("1", "tested_positive")),
    "car_eval": _Source("car_eval.csv", "acceptability", 40975, _one_of("acc", "good", "vgood")),
    "rice": _Source("rice.csv", "class", None, _one_of("Osmancik")),
    "german": _Source("german.csv", "class", 31, _one_of("good"), ("age", "personal_status")),
    "adult": _Source("adult.csv", "income", 1590, _one_of(">50K"), ("age", "sex")),
    "wine_shift": _WINE,
    "student_shift": _Source("student-por.csv", "G3", None, lambda y: y >= 10, ("age", "sex")),
}
DATASET_NAMES = ("breast_cancer", *_SOURCES)


def load_dataset(name: str, data_dir: str | os.PathLike[str] | None = None) -> Dataset:
    """A named dataset, prepared as in the paper, from `data_dir` or else from OpenML."""
    check_choice("dataset", name, DATASET_NAMES)
    if name == "breast_cancer":
        shipped = datasets.load_breast_cancer(as_frame=True)
        return Dataset(name, shipped.data, shipped.target == 0)  # class 1 is malignant
    source = _SOURCES[name]
    X = _complete(_fetch(name, source) if data_dir is None else _from_folder(source, data_dir))
    y = source.is_positive(X.pop(source.target))
    later = None
    if name == "fico":  # negative values are codes for "no record"
        recorded = (X >= 0).all(axis=1)
        X, y = X[recorded].reset_index(drop=True), y[recorded]
    elif name == "car_eval":
        X = X.apply(lambda levels: levels.map(_CAR_LEVELS.index).rank(method="dense") - 1)
        X = X.astype(np.int64)
    elif name == "wine_shift":
        later = np.arange(len(X)) >= _RED_WINES
    elif name == "student_shift":
        later = (X.pop("school") == "MS").to_numpy()
    return Dataset(name, X, y, Constraints(source.immutable), later)


def _from_folder(source: _Source, data_dir: str | os.PathLike[str]) -> pd.DataFrame:
    path = Path(data_dir) / source.file
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist. Put {source.file} in the data folder.")
    return read_csv(path, source.target, ".")


def _fetch(name: str, source: _Source) -> pd.DataFrame:
    remedy = f"Put {source.file} in a folder and name it with --data-dir."
    if source.openml_id is None:
        raise ValueError(f"We know no OpenML copy of {name}. {remedy}")
    try:
        fetched = datasets.fetch_openml(data_id=source.openml_id, as_frame=True)
    except OSError as error:
        raise OSError(f"OpenML did not deliver {name} ({error}). {remedy}") from error
    table = fetched.data.assign(**{source.target: fetched.target})
    return table.astype(dict.fromkeys(table.select_dtypes("category"), object))


def plain_schema(X: pd.DataFrame) -> Schema:
    """Every column is a feature of its own, since the harness encodes them all for its models."""
    schema = Schema.learn(X, X.select_dtypes(exclude="number").columns, one_hot={})
    if schema.carried:
        raise TypeError(
            f"The columns {schema.carried} are neither numbers nor categories. Turn dates into "
            "plain numbers, and drop identifiers."
        )
    return schema
