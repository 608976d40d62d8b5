"""What the training table says about its features, and the way between rows and points."""

from __future__ import annotations

import copy
from decimal import Decimal
from functools import partial
from itertools import zip_longest
from numbers import Integral
from typing import Iterable, Mapping, Sequence, Union

import numpy as np
import pandas as pd

from .._support import as_float, by_feature, is_number, suggest
from .._types import Derived, Label, Name, Table
from .codes import means_unknown
from .columns import Category, Cells, Encoded, Feature, Levelled, Number, OneHot
from .discovery import cannot_move, dummy_groups
from .grid import Grid
from .links import Links
from .population import Population
from .protected import is_protected
from .rules import Formula, Rules
from .tables import Container, as_frame, extra_columns, has_names
from .words import Words

Special = Union[Mapping[Name, Sequence[float]], None]


class Schema:
    """The features of a training table. `learn` makes one, and `BetaRCE.schema_` is a fit's.

    Inside the library, a row is a point with one float coordinate for each feature.

    Attributes:
        names: The features' names. A one-hot group has one for all its columns.
        one_hot_groups: Each such group's columns.
        carried: The other columns, which pass through untouched.
        protected: The features that speak of sex, race, age and the like. Advice changes them
            only if `Constraints(changeable=...)` names them.
        special: The special codes of each number that has any.
        words: In a result's, the policy's labels and formats: `label(name)`, `number(name, value)`.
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
        self.codes = [getattr(feature, "codes", ()) for feature in features]
        self.special = {name: list(codes) for name, codes in zip(self.names, self.codes) if codes}
        self.has_codes = np.array(list(map(bool, self.codes)))
        self._code_table = np.array(list(zip_longest(*self.codes, fillvalue=np.nan)), dtype=float)
        self.has_inner_codes = any(
            low < code < high
            for low, high, codes in zip(self.low, self.high, self.codes)
            for code in codes
        )
        self.unknown_levels = {
            j: [i for i in range(len(f.levels)) if means_unknown(f.in_words(i))]
            for j, f in self.levelled.items()
        }
        # What only a fit learns. One from before 0.3.0 has neither.
        self.rules = Rules()
        self.population: Population | None = None
        self.links = Links.of(self.rules)
        self.words = Words({}, {})  # a call's policy may have some

    @classmethod
    def learn(
        cls,
        X: Table,
        categorical: Iterable[Name] = (),
        one_hot: Mapping[Name, Sequence[Name]] | None = None,
        carried: Iterable[Name] = (),
        special: Special = None,
    ) -> Schema:
        """Find a table's features.

        Args:
            X: The training rows.
            categorical: As in `BetaRCE.fit`.
            one_hot: As in `BetaRCE.fit`.
            carried: As in `BetaRCE.fit`.
            special: As in `BetaRCE.fit`.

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
        declared = declared_codes(special)
        _check_names(frame, [*categorical, *carried, *declared], groups, grouped)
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
                codes = declared.get(column, None if special is None or declared else ())
                features.append(_learn_column(frame[column], column in categorical, codes))
            elif column in group_of and column == groups[group_of[column]][0]:
                features.append(OneHot.learn(group_of[column], frame[groups[group_of[column]]]))
        numbers = [feature.name for feature in features if isinstance(feature, Number)]
        for name in (name for name in declared if name not in [*numbers, *carried]):
            raise ValueError(
                f"special names {name!r}, which is a category, but only a number has special "
                "codes. To rule out some of its levels, use Constraints(categories=...)."
            )
        filler, protected = _fullest_row(frame[carried]), filter(is_protected, features)
        return cls(features, frame.columns, Container.of(X), filler, [f.name for f in protected])

    def knowing(self, rules: Rules, population: Population | None) -> Schema:
        """A copy with what a fit has learnt from the rows."""
        schema = copy.copy(self)
        schema.rules, schema.population, schema.links = rules, population, Links.of(rules)
        return schema

    def in_words(self, words: Words) -> Schema:
        """A copy that speaks with a policy's labels and formats."""
        schema = copy.copy(self)
        schema.words = words
        return schema

    @property
    def computed(self) -> Derived:
        """The features that a fit found to follow from others, each with its function of rows."""
        formulas = self.rules.formulas
        return {self.names[each.result]: partial(self._compute, each) for each in formulas}

    def _compute(self, formula: Formula, rows: Table) -> np.ndarray:
        frame, points = as_frame(rows, "rows"), np.zeros((len(rows), len(self.names)))
        for j in formula.terms:
            points[:, j] = self.features[j].read(frame).points
        return self.result_of(formula, self.amounts(points))

    def is_code(self, points: np.ndarray, features: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Which cells hold a special code. `features` are those along the last axis."""
        found = np.zeros(points.shape, dtype=bool)
        for codes in self._code_table:
            found |= points == codes[features]
        return found

    def amounts(self, points: np.ndarray) -> np.ndarray:
        """The points with NaN for each category and each special code."""
        return np.where(self.categorical | self.is_code(points), np.nan, points)

    def result_of(self, formula: Formula, points: np.ndarray) -> np.ndarray:
        """Rounded as its column is; NaN where it has none."""
        values, results = formula.of(points), np.zeros(points.shape)
        results[:, formula.result] = np.where(np.isfinite(values), values, np.nan)
        return self.precision.snap(results)[:, formula.result]

    def in_units(self, j: int, coordinate: float) -> Label:
        """A coordinate as the user's number or level."""
        feature = self.features[j]
        if isinstance(feature, Number):
            return feature.in_units(coordinate)
        return np.nan if np.isnan(coordinate) else feature.levels[int(coordinate)]

    def label(self, j: int) -> str:
        """What a sentence calls a feature. An array's columns have only their positions."""
        name = self.names[j]
        is_position = isinstance(name, Integral) and name not in self.words.labels
        return f"column {name}" if is_position else self.words.label(name)

    def written(self, j: int, coordinate: float) -> str:
        """A number with every digit, or a level, as a sentence has it."""
        feature = self.features[j]
        if isinstance(feature, Number):
            return self.words.number(feature.name, feature.in_units(coordinate))
        plain = feature.in_words(int(coordinate))
        if isinstance(feature, OneHot):  # its levels are columns, which may have labels
            return self.words.labels.get(feature.levels[int(coordinate)], plain)
        return plain

    def labels(self, which: np.ndarray) -> list[Name]:
        """For a message: what the features that a mask picks are called."""
        return [self.words.labels.get(self.names[j], self.names[j]) for j in np.flatnonzero(which)]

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

        The other columns are `columns`, `dtype`, a number's `low` and `high`, and the `levels` of a
        category, or of a number that takes only a few.
        """
        records: list[dict[str, object]] = []
        for f in self.features:
            if isinstance(f, Number):
                facts = {"kind": "number", "dtype": f.dtype, "low": f.low, "high": f.high}
                facts.update({"levels": f.values} if f.values else {})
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


def declared_codes(special: Special) -> dict[Name, list[float]]:
    declared = {}
    for name, given in ({} if special is None else by_feature("special", special)).items():
        codes = list(given) if isinstance(given, Iterable) else [given]
        if not all(is_number(code) and np.isfinite(as_float(code)) for code in codes):
            raise ValueError(
                f"special[{name!r}] must list numbers, such as [-7, -8]; got {given!r}. A missing "
                "cell needs no code."
            )
        declared[name] = sorted(set(map(as_float, codes)))
    return declared


def _learn_column(column: pd.Series, categorical: bool, codes: Sequence[float] | None) -> Feature:
    if categorical or column.dtype.name == "category":
        return Category.learn(column)
    if column.dtype == object:
        inferred = column.infer_objects()
        column = inferred if inferred.dtype.kind in "iuf" else column
    cells = column.dropna().tolist() if column.dtype.kind == "O" else []
    is_money = len(cells) > 0 and all(isinstance(cell, Decimal) for cell in cells)
    is_numeric = is_money or column.dtype.kind in "iuf"
    return Number.learn(column, codes) if is_numeric else Category.learn(column)


def _fullest_row(carried: pd.DataFrame) -> pd.DataFrame | None:
    if carried.empty:
        return None
    return carried.iloc[[carried.notna().sum(axis=1).to_numpy().argmax()]].reset_index(drop=True)
