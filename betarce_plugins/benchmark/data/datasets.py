"""Classification tables: the paper's, a few more, and the user's."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd
from sklearn import datasets

from ..._support import check_choice, suggest
from ..._types import Column, Label
from ...diagnostics.refusals import BetaRCEWarning, RowsLeftOutWarning
from ...features import Constraints, ResolvedConstraints, Schema, as_names
from ...reading import as_levels, fold
from .column_kinds import NO_LABEL, composed, is_no_feature, read_typed

_FEWEST_IN_A_CLASS = 10
_RED_WINES = 1599
_RED_ACIDITY = 8.32  # their mean fixed acidity; that of the white ones is 6.85
_CAR_LEVELS = ["2", "3", "4", "5more", "more", "small", "low", "med", "big", "high", "vhigh"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table to benchmark on.

    Attributes:
        name: Its name in the results.
        X: The features, without missing values. Text and boolean columns are categories.
        y: The labels, of two or more classes. They are stored as 0, 1, ... in sorted order.
        constraints: What every method must respect.
        later: Marks the rows that arrive only after deployment, for the "shift" change.
        desired: The label that every counterfactual aims at. None aims each at the class that the
            deployed model ranks second.
        left_out: How many of the source's rows are not in `X`, by reason. The report states it.
        labels: What 0, 1, ... stand for.

    Raises:
        ValueError: For missing values, a class of under 10 rows, or constraints that do not fit.
    """

    name: str
    X: pd.DataFrame
    y: np.ndarray | pd.Series
    constraints: Constraints | None = None
    later: Column | None = None
    desired: Label = None
    left_out: Mapping[str, int] = field(default_factory=dict)
    labels: Sequence[Label] = field(init=False, default=())

    def __post_init__(self) -> None:
        y = np.asarray(self.y)
        if y.shape != (len(self.X),) or not len(y) or pd.isna(y).any():
            raise ValueError(f"{self.name}: y must hold a label for each row of X.")
        labels, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        known = labels.tolist()
        if len(known) < 2 or counts.min() < _FEWEST_IN_A_CLASS:
            raise ValueError(
                f"{self.name} needs two or more classes of at least {_FEWEST_IN_A_CLASS} rows, but "
                f"of its {len(known)} labels, {known[counts.argmin()]!r} has {counts.min()}. Merge "
                "rare labels, or set one against the rest with --positive."
            )
        if self.desired is not None:
            if self.desired not in known:
                raise ValueError(f"y has no label {self.desired!r}. {suggest(self.desired, known)}")
            object.__setattr__(self, "desired", known.index(self.desired))
        if not isinstance(self.X, pd.DataFrame) or self.X.isna().any().any():
            raise ValueError(f"{self.name}: X must be a DataFrame without missing values.")
        if self.later is not None and np.asarray(self.later).shape != y.shape:
            raise ValueError(f"{self.name}: later must hold one boolean for each row of X.")
        given = ResolvedConstraints(plain_schema(self.X), self.constraints).given
        if given.derived or given.only_base_changes:
            raise ValueError(
                "The methods that BetaRCE is compared with cannot obey the constraints derived and "
                "only_base_changes. Leave both out of the dataset's constraints."
            )
        object.__setattr__(self, "y", codes.astype(int))
        object.__setattr__(self, "labels", tuple(known))


def read_dataset(
    path: str | os.PathLike[str],
    target: str,
    *,
    positive: Label = None,
    immutable: Sequence[str] = (),
    decimal: str | None = None,
    categorical: Sequence[str] = (),
) -> Dataset:
    """A user's CSV file. Rows with missing values are left out, and counted in the report.

    Identifiers, dates and empty columns are no features. A warning names those that are left out.

    Args:
        path: The file, which may also be Parquet. Its encoding, separator and header are found.
        target: The label column.
        positive: The label of class 1, against all others. None keeps every label as a class.
        immutable: Features that no method may change.
        decimal: "." or ",", for a file that leaves it open.
        categorical: Columns whose cells are categories, even those that look like numbers, or
            like a missing value such as "?". Among text, NA is a category anyway, but for a label.

    Returns:
        The dataset, named after the file.

    Raises:
        ValueError: Naming the line and the fix, if the file is ambiguous or malformed.
    """
    target, categorical, fixed = composed(target), _names(categorical), _names(immutable)
    if fold(positive) in NO_LABEL:  # so it is a label
        categorical.append(target)
    cells, table = read_typed(Path(path), target, decimal, categorical, fixed)
    unused = [n for n in table if n not in (target, *categorical) and is_no_feature(table[n])]
    if any(not name.startswith("Unnamed: ") for name in unused):
        message = f"{path}: {unused} hold identifiers, dates or nothing, and are left out."
        warnings.warn(BetaRCEWarning(f"{message} --categorical keeps a column."), stacklevel=2)
    table = table.drop(columns=unused)
    holes = "; ".join(
        f"{name!r} is {repr(cell) if cell else 'empty'} in {len(lines)}, first on line {lines[0]}"
        for name in table
        for cell, lines in cells[table[name].isna()].groupby(name, sort=False).groups.items()
    )
    table, left_out = _complete(table)
    if holes:
        count = f"{len(cells) - len(table)} of {len(cells)} rows"
        message = f"{path}: {count} have missing values and are left out: {holes}"
        warnings.warn(RowsLeftOutWarning(message, left_out), stacklevel=2)
    if table.empty:
        raise ValueError(f"{path}: every row has a missing value. Remove or fill those columns.")
    labels = table.pop(target)
    if positive is not None:
        known = sorted(labels.unique().tolist())
        chosen = as_levels(pd.Series([str(positive)]), known)[0]
        if pd.isna(chosen):
            raise ValueError(f"{target!r} has no label {positive!r}. {suggest(positive, known)}")
        labels = labels == chosen
    constraints = Constraints([name for name in fixed if name not in unused])
    return Dataset(Path(path).stem, table, labels, constraints, left_out=left_out)


def _names(given: Sequence[str]) -> list[str]:
    return list(map(composed, as_names(given)))


def _complete(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """The complete rows, with whole numbers as integers, and the others' count by reason."""
    holes = table.isna().to_numpy()
    first = Counter(table.columns[holes[holes.any(axis=1)].argmax(axis=1)])
    left_out = {f"no value in {name!r}": count for name, count in first.items()}
    table = table.dropna().reset_index(drop=True)
    whole = [c for c in table if table[c].dtype.kind == "f" and (table[c] % 1 == 0).all()]
    return table.astype(dict.fromkeys(whole, np.int64)), left_out


def _good_wine(quality: pd.Series) -> pd.Series:
    if quality.astype(str).isin(["True", "False"]).all():
        return quality.astype(str) == "True"
    return pd.to_numeric(quality) > 5


class _Source(NamedTuple):
    file: str
    target: str
    openml_id: int | None
    positive: list[str] | Callable[[pd.Series], pd.Series]  # the labels of class 1, or a test
    immutable: tuple[str, ...] = ()


_WINE = _Source("wine_quality.csv", "quality", 287, _good_wine)
_SOURCES = {
    "fico": _Source("fico.csv", "RiskPerformance", 45023, ["Good", "1"]),
    "wine_quality": _WINE,
    "diabetes": _Source("diabetes.csv", "Outcome", 37, ["1", "tested_positive"]),
    "car_eval": _Source("car_eval.csv", "acceptability", 40975, ["acc", "good", "vgood"]),
    "rice": _Source("rice.csv", "class", None, ["Osmancik"]),
    "german": _Source("german.csv", "class", 31, ["good"], ("age", "personal_status")),
    "adult": _Source("adult.csv", "income", 1590, [">50K"], ("age", "sex")),
    "wine_shift": _WINE,
    "student_shift": _Source("student-por.csv", "G3", None, lambda y: y >= 10, ("age", "sex")),
}
DATASET_NAMES = ("breast_cancer", *_SOURCES)


def load_dataset(name: str, data_dir: str | os.PathLike[str] | None = None) -> Dataset:
    """A named dataset, prepared as in the paper.

    Args:
        name: Such as "fico" or "german".
        data_dir: A folder with its file. None fetches it from OpenML.

    Returns:
        The dataset.

    Raises:
        ValueError: For an unknown name.
        OSError: If the file is missing, or the download fails.
    """
    check_choice("dataset", name, DATASET_NAMES)
    if name == "breast_cancer":
        shipped = datasets.load_breast_cancer(as_frame=True)
        return Dataset(name, shipped.data, shipped.target == 0)  # class 1 is malignant
    source = _SOURCES[name]
    table = _fetch(name, source) if data_dir is None else _from_folder(source, data_dir)
    X, left_out = _complete(table)
    labels, positive = X.pop(source.target), source.positive
    y = positive(labels) if callable(positive) else labels.astype(str).isin(positive)
    later = None
    if name == "fico":  # negative values are codes for "no record"
        recorded = (X >= 0).all(axis=1)
        X, y = X[recorded].reset_index(drop=True), y[recorded]
        if not recorded.all():
            left_out["a negative code, for no record"] = int((~recorded).sum())
    elif name == "car_eval":
        X = X.apply(lambda levels: levels.map(_CAR_LEVELS.index).rank(method="dense") - 1)
        X = X.astype(np.int64)
    elif name == "wine_shift":
        later = np.arange(len(X)) >= _RED_WINES
        if not np.isclose(X.iloc[:_RED_WINES, 0].mean(), _RED_ACIDITY, atol=0.005):
            raise ValueError(
                f"wine_shift needs the {_RED_WINES} red wines first, and fixed acidity as the "
                f"first column. Put {source.file} in that order, in the folder of --data-dir."
            )
    elif name == "student_shift":
        later = (X.pop("school") == "MS").to_numpy()
    return Dataset(name, X, y, Constraints(source.immutable), later, left_out=left_out)


def _from_folder(source: _Source, data_dir: str | os.PathLike[str]) -> pd.DataFrame:
    path = Path(data_dir) / source.file
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist. Put {source.file} in the data folder.")
    return read_typed(path, source.target, ".", [], [])[1]


def _fetch(name: str, source: _Source) -> pd.DataFrame:
    remedy = f"Put {source.file} in a folder and name it with --data-dir."
    if source.openml_id is None:
        raise ValueError(f"{name} cannot be downloaded from OpenML. {remedy}")
    try:
        fetched = datasets.fetch_openml(data_id=source.openml_id, as_frame=True)
    except OSError as error:
        raise OSError(f"OpenML did not deliver {name} ({error}). {remedy}") from error
    table = fetched.data.assign(**{source.target: fetched.target})
    return table.astype(dict.fromkeys(table.select_dtypes("category"), object))


def plain_schema(X: pd.DataFrame) -> Schema:
    """A schema in which every column is a separate feature, as the harness encodes them all."""
    schema = Schema.learn(X, X.select_dtypes(exclude="number").columns, one_hot={}, special={})
    if schema.carried:
        raise TypeError(
            f"The columns {schema.carried} are neither numbers nor categories. Turn dates into "
            "plain numbers, and drop identifiers."
        )
    return schema
