"""What the training table says about its features, and the way between rows and points."""

from __future__ import annotations

from decimal import Decimal
from typing import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from .._support import suggest
from .._types import Name, Table
from .columns import Category, Cells, Encoded, Feature, Levelled, Number, OneHot
from .discovery import cannot_move, dummy_groups
from .grid import Grid
from .protected import is_protected
from .tables import Container, as_frame, extra_columns, has_names


class Schema:
    """The features of a training table. `learn` makes one, and `BetaRCE.schema_` is a fit's.

    Inside the library, a row is a point with one float coordinate for each feature.

    Attributes:
        names: The features' names. A one-hot group has one for all its columns.
        one_hot_groups: Each such group's columns.
        carried: The other columns, which pass through untouched.
        protected: The features that speak of sex, race, age and the like. Advice changes them
            only if `Constraints(changeable=...)` names them.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        columns: Sequence[Name],
        container: Container,
        filler: pd.DataFrame | None = None,
        protected: Sequence[Name] = (),
    ) -> None:
        self.container = container
        self.protected = list(protected)
        self.filler = filler  # one row of carried cells, for points that belong to no person
        self.carried: list[Name] = [] if filler is None else list(filler.columns)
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
        carried: Iterable[Name] = (),
    ) -> Schema:
        """Find a table's features.

        Args:
            X: The training rows.
            categorical: As in `BetaRCE.fit`.
            one_hot: As in `BetaRCE.fit`.
            carried: As in `BetaRCE.fit`.

        Returns:
            The schema.

        Raises:
            ValueError: If the table is empty, a name is unknown, or no column can move.
        """
        frame = as_frame(X, "X")
        if frame.empty:
            raise ValueError(f"X has shape {frame.shape}. Pass the model's training rows.")
        categorical, carried = as_names(categorical), as_names(carried)
        groups = {name: list(members) for name, members in (one_hot or {}).items()}
        grouped = [member for members in groups.values() for member in members]
        _check_names(frame, [*categorical, *carried], groups, grouped)
        carried = [
            name
            for name in frame.columns
            if name not in grouped
            and (name in carried or cannot_move(frame[name], name in categorical))
        ]
        if len(carried) == frame.shape[1]:
            raise ValueError(
                f"The advice could change no column of X: {carried} are all carried through "
                "unchanged, as dates, free text and identifiers are. Turn dates into plain "
                "numbers, and name columns that hold categories in categorical=."
            )
        if one_hot is None or groups:
            others = frame.loc[:, [name not in [*carried, *grouped] for name in frame.columns]]
            groups.update(dummy_groups(others, [*frame.columns, *groups]))
        group_of = {member: name for name, members in groups.items() for member in members}

        features: list[Feature] = []
        for column in frame.columns:
            if column not in group_of and column not in carried:
                features.append(_learn_column(frame[column], column in categorical))
            elif column in group_of and column == groups[group_of[column]][0]:
                features.append(OneHot.learn(group_of[column], frame[groups[group_of[column]]]))
        filler, protected = _fullest_row(frame[carried]), filter(is_protected, features)
        return cls(features, frame.columns, Container.of(X), filler, [f.name for f in protected])

    @property
    def from_array(self) -> bool:
        return self.container.kind == "array"

    @property
    def category_names(self) -> list[Name]:
        """The `categorical` with which `learn` finds the same kinds of feature."""
        return [f.name for f in self.features if isinstance(f, Category)]

    @property
    def one_hot_groups(self) -> dict[Name, Sequence[Name]]:
        """The `one_hot` with which `learn` finds the same groups."""
        return {f.name: f.columns for f in self.features if isinstance(f, OneHot)}

    def describe(self) -> pd.DataFrame:
        """A row for each feature, with its `kind`: "number", "category", "one_hot" or "carried".

        The other columns are `columns`, `dtype`, a number's `low` and `high`, and the `levels`.
        """
        records: list[dict[str, object]] = []
        for f in self.features:
            if isinstance(f, Number):
                facts = {"kind": "number", "dtype": f.dtype, "low": f.low, "high": f.high}
            elif isinstance(f, Category):
                facts = {"kind": "category", "dtype": f.dtype, "levels": f.levels}
            else:
                facts = {"kind": "one_hot", "dtype": f.dtypes[0], "levels": f.levels}
            records.append({**facts, "columns": f.columns})
        for name, dtype in () if self.filler is None else self.filler.dtypes.items():
            records.append({"kind": "carried", "dtype": dtype, "columns": (name,)})
        names = pd.Index([*self.names, *self.carried], name="feature", tupleize_cols=False)
        return pd.DataFrame(records, names, ["kind", "columns", "dtype", "low", "high", "levels"])

    def cast(self, column: pd.Series) -> Cells:
        """Give a column its training dtype. Text such as "1" finds the category 1.

        Args:
            column: Named like one of the training columns.

        Returns:
            Its cells.
        """
        name = column.name
        if self.filler is not None and name in self.carried:
            dtype = self.filler[name].dtype
            return column.array if dtype.name == "category" else column.astype(dtype).array
        feature = next(f for f in self.features if name in f.columns)
        if isinstance(feature, OneHot):
            feature = Number(name, feature.dtypes[feature.columns.index(name)], 0, 1, 0, 1)
        return feature.write(feature.read(column.to_frame()).points)[name]

    def position(self, name: Name) -> int:
        if name in self.names:
            return self.names.index(name)
        if name in self.carried:
            raise ValueError(
                f"{name!r} is carried through the advice unchanged, so this setting cannot apply "
                "to it. Leave it out."
            )
        for feature in self.features:
            if name in feature.columns:
                raise ValueError(
                    f"{name!r} is part of the one-hot group {feature.name!r}. Name the group."
                )
        raise ValueError(f"There is no feature {name!r}. {suggest(name, self.names)}")

    def align(self, rows: Table, name: str = "rows", allow_extra: bool = False) -> pd.DataFrame:
        """Rows as a frame with the training columns; arrays are matched by position."""
        frame = as_frame(rows, name)
        if not has_names(rows):
            if frame.shape[1] != len(self.columns):
                raise ValueError(
                    f"{name} has {frame.shape[1]} columns, but the training data has "
                    f"{len(self.columns)}. Pass the features alone, in the training order."
                )
            frame.columns = pd.Index(self.columns)
        missing = [column for column in self.columns if column not in frame.columns]
        unknown = [column for column in frame.columns if column not in self.columns]
        if missing:
            others = f", and has the unknown columns {unknown}" if unknown else ""
            raise ValueError(
                f"{name} lacks the columns {missing}{others}. Pass every training feature, under "
                "the name that it had there."
            )
        if unknown and not allow_extra and len(extra_columns(rows, self.columns).columns):
            raise ValueError(
                f"{name} has the unknown columns {unknown}. Pass exactly the training features, "
                "without the outcome."
            )
        return frame if list(frame.columns) == self.columns else frame[self.columns]

    def encode(self, rows: Table, name: str = "rows") -> Encoded:
        frame = self.align(rows, name)
        readings = [feature.read(frame) for feature in self.features]
        points, unreadable, repaired = (np.column_stack(part) for part in zip(*readings))
        return Encoded(np.where(unreadable, np.nan, points), unreadable, repaired)

    def decode(self, points: np.ndarray, carried: pd.DataFrame | None = None) -> pd.DataFrame:
        """Points as rows with the training columns and dtypes, beside their carried cells."""
        cells: dict[Name, Cells] = {}
        if self.filler is not None:
            if carried is None:
                carried = self.filler.iloc[np.zeros(len(points), dtype=int)]
            for name, column in carried.items():
                is_numpy = isinstance(column.dtype, np.dtype)
                cells[name] = column.to_numpy() if is_numpy else column.array
        for j, feature in enumerate(self.features):
            cells.update(feature.write(points[:, j]))
        for name, column in cells.items():
            if column.dtype == object:  # pandas 3 would give a bare array of text its string dtype
                cells[name] = pd.Series(column, dtype=object)
        return pd.DataFrame({name: cells[name] for name in self.columns})

    def present(self, points: np.ndarray, carried: pd.DataFrame | None = None) -> Table:
        """Like `decode`, but in the training data's kind of table, for a user's function."""
        return self.container.wrap(self.decode(points, carried))


def as_names(given: Iterable[Name] | None) -> list[Name]:
    if given is None:
        return []
    return [given] if isinstance(given, str) else list(given)


def _check_names(
    frame: pd.DataFrame, named: list[Name], groups: Mapping[Name, list[Name]], grouped: list[Name]
) -> None:
    for column in [*named, *grouped]:
        if column not in frame.columns:
            raise ValueError(f"X has no column {column!r}. {suggest(column, frame.columns)}")
    clashes = [name for name in groups if name in frame.columns and name not in groups[name]]
    if clashes or len(set(grouped)) < len(grouped):
        raise ValueError("one_hot groups must not share a column, or a name with a column.")


def _learn_column(column: pd.Series, categorical: bool) -> Feature:
    if categorical or column.dtype.name == "category":
        return Category.learn(column)
    if column.dtype == object:
        inferred = column.infer_objects()
        column = inferred if inferred.dtype.kind in "iuf" else column
    cells = column.dropna().tolist() if column.dtype.kind == "O" else []
    is_money = len(cells) > 0 and all(isinstance(cell, Decimal) for cell in cells)
    is_number = is_money or column.dtype.kind in "iuf"
    return Number.learn(column) if is_number else Category.learn(column)


def _fullest_row(carried: pd.DataFrame) -> pd.DataFrame | None:
    if carried.empty:
        return None
    return carried.iloc[[carried.notna().sum(axis=1).to_numpy().argmax()]].reset_index(drop=True)
