"""What the training table says about its features, and the way between rows and points."""

from __future__ import annotations

from typing import Iterable, Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from .._support import suggest
from .._types import ArrayLike, Name, Table
from .columns import Category, Feature, Levelled, Number, OneHot
from .grid import Grid


class Encoded(NamedTuple):
    points: np.ndarray  # (rows, features)
    unreadable: np.ndarray  # cells that no coordinate stands for, such as an unseen category
    repaired: np.ndarray  # cells that had to be rounded, such as 69.9 in an integer column


def as_frame(rows: Table, name: str) -> pd.DataFrame:
    """Any table as a frame. The columns of an array are named by position."""
    if isinstance(rows, pd.Series):
        rows = rows.to_frame().T.infer_objects()
    if isinstance(rows, pd.DataFrame):
        if rows.columns.has_duplicates:
            repeated = list(rows.columns[rows.columns.duplicated()])
            raise ValueError(f"{name} repeats the columns {repeated}. Give each its own name.")
        return rows
    if sparse.issparse(rows):
        raise TypeError(f"{name} is a sparse matrix. Pass {name}.toarray() or a DataFrame.")
    array = np.asarray(rows)
    if array.ndim != 2:
        raise ValueError(
            f"{name} must be a DataFrame or a 2-D array; got {type(rows).__name__} of shape "
            f"{array.shape}. For a single row, pass [row]."
        )
    return pd.DataFrame(array).infer_objects()


class Schema:
    """The features of a training table. A point has one float coordinate for each."""

    def __init__(
        self, features: Sequence[Feature], columns: Sequence[Name], from_array: bool
    ) -> None:
        self.from_array = from_array
        self.features = tuple(features)
        self.columns = list(columns)
        self.names = [feature.name for feature in features]
        self.categorical = np.array([not isinstance(f, Number) for f in features])
        self.levelled: dict[int, Levelled] = {
            j: feature for j, feature in enumerate(features) if not isinstance(feature, Number)
        }
        self.low = np.array([f.low if isinstance(f, Number) else 0.0 for f in features])
        self.high = np.array(
            [f.high if isinstance(f, Number) else len(f.levels) - 1.0 for f in features]
        )
        self.scale = np.where(self.categorical | (self.high <= self.low), 1, self.high - self.low)
        self.precision = Grid.of_columns(self.features)
        self.grid = self.precision.readable()  # what advice is rounded to

    @classmethod
    def learn(
        cls,
        X: Table,
        categorical: Iterable[Name] = (),
        one_hot: Mapping[Name, Sequence[Name]] | None = None,
    ) -> Schema:
        frame = as_frame(X, "X")
        if frame.empty:
            raise ValueError(f"X has shape {frame.shape}. Pass the model's training rows.")
        categorical = [categorical] if isinstance(categorical, str) else list(categorical)
        groups = {name: list(members) for name, members in (one_hot or {}).items()}
        group_of = {member: name for name, members in groups.items() for member in members}
        for column in [*categorical, *group_of]:
            if column not in frame.columns:
                raise ValueError(f"X has no column {column!r}. {suggest(column, frame.columns)}")
        clashes = [name for name in groups if name in frame.columns and group_of.get(name) != name]
        if clashes or len(group_of) < sum(map(len, groups.values())):
            raise ValueError("one_hot groups must not share a column, or a name with a column.")

        features: list[Feature] = []
        for column in frame.columns:
            if column not in group_of:
                features.append(_learn_column(frame[column], column in categorical))
            elif column == groups[group_of[column]][0]:
                features.append(OneHot.learn(group_of[column], frame[groups[group_of[column]]]))
        return cls(features, frame.columns, from_array=not isinstance(X, pd.DataFrame))

    @property
    def category_names(self) -> list[Name]:
        """The `categorical` with which `learn` finds the same kinds of feature."""
        return [f.name for f in self.features if isinstance(f, Category)]

    @property
    def one_hot_groups(self) -> dict[Name, Sequence[Name]]:
        """Likewise the `one_hot`."""
        return {f.name: f.columns for f in self.features if isinstance(f, OneHot)}

    def describe(self) -> pd.DataFrame:
        """A row for each feature, with its `kind`: "number", "category" or "one_hot".

        The other columns are `columns`, `dtype`, a number's `low` and `high`, and the `levels`.
        """
        records: list[dict[str, object]] = []
        for f in self.features:
            if isinstance(f, Number):
                records.append({"kind": "number", "dtype": f.dtype, "low": f.low, "high": f.high})
            elif isinstance(f, Category):
                records.append({"kind": "category", "dtype": f.dtype, "levels": f.levels})
            else:
                records.append({"kind": "one_hot", "dtype": f.dtypes[0], "levels": f.levels})
            records[-1]["columns"] = f.columns
        names = pd.Index(self.names, name="feature", tupleize_cols=False)
        return pd.DataFrame(records, names, ["kind", "columns", "dtype", "low", "high", "levels"])

    def cast(self, column: pd.Series) -> ArrayLike:
        """A column's cells in its training dtype. Text such as "1" finds the category 1."""
        feature = self.features[self.position(column.name)]
        return feature.write(feature.read(column.to_frame()).values)[column.name]

    def position(self, name: Name) -> int:
        if name in self.names:
            return self.names.index(name)
        for feature in self.features:
            if name in feature.columns:
                raise ValueError(
                    f"{name!r} is part of the one-hot group {feature.name!r}. Name the group."
                )
        raise ValueError(f"There is no feature {name!r}. {suggest(name, self.names)}")

    def align(self, rows: Table, name: str = "rows") -> pd.DataFrame:
        """Rows as a frame with the training columns; arrays are matched by position."""
        frame = as_frame(rows, name)
        if not isinstance(rows, (pd.DataFrame, pd.Series)):
            if frame.shape[1] != len(self.columns):
                raise ValueError(
                    f"{name} has {frame.shape[1]} columns, but the training data has "
                    f"{len(self.columns)}. Pass the features alone, in the training order."
                )
            frame.columns = pd.Index(self.columns)
        missing = [column for column in self.columns if column not in frame.columns]
        unknown = [column for column in frame.columns if column not in self.columns]
        if missing or unknown:
            faults = [f"lacks the columns {missing}"] if missing else []
            faults += [f"has the unknown columns {unknown}"] if unknown else []
            raise ValueError(
                f"{name} {' and '.join(faults)}. Pass exactly the training features, "
                "without the outcome."
            )
        return frame[self.columns]

    def encode(self, rows: Table, name: str = "rows") -> Encoded:
        frame = self.align(rows, name)
        readings = [feature.read(frame) for feature in self.features]
        points, unreadable, repaired = (np.column_stack(part) for part in zip(*readings))
        return Encoded(np.where(unreadable, np.nan, points), unreadable, repaired)

    def decode(self, points: np.ndarray) -> pd.DataFrame:
        """Points as rows with the training columns and dtypes."""
        cells: dict[Name, ArrayLike] = {}
        for j, feature in enumerate(self.features):
            cells.update(feature.write(points[:, j]))
        # pandas 3 would turn a bare object array of text into its string dtype.
        return pd.DataFrame(
            {
                name: pd.Series(cells[name], dtype=object)
                if cells[name].dtype == object
                else cells[name]
                for name in self.columns
            }
        )

    def present(self, points: np.ndarray) -> Table:
        """Points in the container that the training data came in, for a user's function."""
        rows = self.decode(points)
        return rows.to_numpy() if self.from_array else rows


def _learn_column(column: pd.Series, categorical: bool) -> Feature:
    if column.dtype.kind in "mMc":
        raise TypeError(
            f"Column {column.name!r} has dtype {column.dtype}. Turn it into plain numbers, such "
            "as days, before the model."
        )
    if column.dtype == object and not categorical and column.infer_objects().dtype.kind in "iuf":
        return Number.learn(column.infer_objects())
    if column.dtype.kind in "iuf" and not categorical:
        return Number.learn(column)
    return Category.learn(column)
