"""The kinds of feature. Each turns its columns into one coordinate and back.

A number's coordinate is its value, so that an untouched cell comes back bit for bit. A
category's coordinate is its position among the levels. A missing cell is NaN.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple, Sequence, Union

import numpy as np
import pandas as pd

from .._types import DType, Label, Name
from .codes import few_values, find_codes

_MOST_DECIMALS = 8
LARGEST_EXACT_INTEGER = 2**53
# More levels than this may be employers or surnames, so no message or manifest lists them.
FEW_LEVELS = 12
# By default a person may miss a number by 2% of its range. A long tail would blow that up, so the
# range counts as at most 5 interquartile ranges, which is about what a bell curve spans.
_USUAL_MISS, _WIDEST_SPAN = 0.02, 5


Cells = Union[np.ndarray, pd.api.extensions.ExtensionArray]  # of a column, in its dtype


class Encoded(NamedTuple):
    """The coordinates of one feature, (rows,), or of all, (rows, features)."""

    points: np.ndarray
    unreadable: np.ndarray  # cells that have no coordinate, such as an unseen category
    repaired: np.ndarray  # cells that had to be rounded, such as 69.9 in an integer column


@dataclass(frozen=True)
class Number:
    """A feature whose dtype is numeric, or whose cells are `Decimal` objects.

    Its range, deviation and tolerance leave out its special codes.
    """

    name: Name
    dtype: DType
    low: float
    high: float
    decimals: int | None  # None: as fine as the dtype
    deviation: float  # the median absolute deviation
    usual_miss: float = 0.0  # the default tolerance
    codes: tuple[float, ...] = ()  # that are no amounts, such as -7 for "no record"
    values: tuple[float, ...] = ()  # the only ones that it takes, if those are few

    @classmethod
    def learn(cls, column: pd.Series, codes: Sequence[float] | None = ()) -> Number:
        """With `codes=None`, those that are plain to see are found."""
        seen = as_floats(column)
        seen = seen[np.isfinite(seen)]
        values, counts = np.unique(seen, return_counts=True)
        codes = find_codes(values, counts) if codes is None else codes
        # As the column holds them, since a float32's -99.9 is not quite -99.9.
        codes = np.array(codes, _float_type(column.dtype)).astype(float).tolist()
        is_amount = ~np.isin(values, codes)
        few = few_values(values[is_amount], counts[is_amount])
        seen = seen[~np.isin(seen, codes)] if is_amount.any() else np.zeros(1)
        spread = np.abs(seen - np.median(seen))
        deviation = float(np.median(spread) or spread.mean() or 1.0)
        stored = seen.astype(_float_type(column.dtype))
        decimals = None
        for places in range(_MOST_DECIMALS + 1):
            if np.array_equal(np.round(seen, places).astype(stored.dtype), stored):
                decimals = places
                break
        if column.dtype.kind == "O":  # a Decimal knows its places, even where they are zero
            decimals = max(0, *(-cell.as_tuple().exponent for cell in column.dropna().tolist()))
        low, high = float(seen.min()), float(seen.max())
        miss = 0.0 if few else _usual_miss(seen, deviation)
        return cls(column.name, column.dtype, low, high, decimals, deviation, miss, (*codes,), few)

    @property
    def columns(self) -> tuple[Name, ...]:
        return (self.name,)

    @property
    def float_type(self) -> DType:
        return _float_type(self.dtype)

    @property
    def precision(self) -> float | None:
        """The step between its values; None if they are as fine as the dtype."""
        return None if self.decimals is None else float(f"1e-{self.decimals}")

    @property
    def storable(self) -> tuple[float, float]:
        """The least and the greatest value that its dtype holds exactly."""
        if self.dtype.kind not in "iu":
            return -np.inf, np.inf
        limits = np.iinfo(numpy_type(self.dtype))
        return max(limits.min, -LARGEST_EXACT_INTEGER), min(limits.max, LARGEST_EXACT_INTEGER)

    def read(self, frame: pd.DataFrame) -> Encoded:
        column = frame[self.name]
        given = as_floats(column)
        unreadable = ~np.isfinite(given)
        if unreadable.any():
            unreadable &= column.notna().to_numpy()
        if self.dtype.kind == "O" and self.dtype != object:  # Arrow's decimals have fixed places
            stored = np.round(given, self.decimals or 0)
            return Encoded(stored, unreadable, np.isfinite(given) & (stored != given))
        if self.dtype.kind not in "iu":
            stored = given.astype(self.float_type).astype(float)
            return Encoded(stored, unreadable, np.zeros(len(given), dtype=bool))
        whole, (least, greatest) = np.round(given), self.storable
        unreadable |= (whole < least) | (whole > greatest)
        return Encoded(whole, unreadable, np.isfinite(given) & (whole != given))

    def write(self, values: np.ndarray) -> dict[Name, Cells]:
        if self.dtype.kind == "O":
            values = np.array([self._as_decimal(value) for value in values.tolist()], dtype=object)
        return {self.name: typed(values, self.dtype)}

    def _as_decimal(self, value: float) -> Decimal | None:
        if np.isnan(value):
            return None
        padded = Decimal(f"{value:.{self.decimals}f}")
        return padded if float(padded) == value else Decimal(repr(value))

    def in_units(self, coordinate: float) -> float:
        """As a person would write it: 7.59 for a float32's 7.590000152587891."""
        if self.dtype.kind in "iu" and not np.isnan(coordinate):
            return int(coordinate)
        return float(str(self.float_type.type(coordinate)))


@dataclass(frozen=True)
class Category:
    name: Name
    dtype: DType
    levels: tuple[Label, ...]
    ordered: bool
    gaps_are_none: bool = False  # an encoder tells None from NaN
    _codes: dict[Label, int] = field(init=False, repr=False, compare=False)
    _cells: Cells = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # Built once, since a feature may have thousands of levels.
        spellings = {str(level): i for i, level in reversed(list(enumerate(self.levels)))}
        exact = {level: i for i, level in enumerate(self.levels)}
        object.__setattr__(self, "_codes", {**spellings, **exact})
        object.__setattr__(self, "_cells", self._typed(self.levels))

    @classmethod
    def learn(cls, column: pd.Series) -> Category:
        seen = column.dropna().drop_duplicates().tolist()
        if isinstance(column.dtype, pd.CategoricalDtype):
            present = set(seen)
            levels = [level for level in column.dtype.categories.tolist() if level in present]
            return cls(column.name, column.dtype, tuple(levels), bool(column.dtype.ordered))
        gaps_are_none = any(cell is None for cell in column[column.isna()].tolist())
        ordered = column.dtype.kind in "biuf"
        levels = sorted(seen) if ordered else sorted(seen, key=str)
        return cls(column.name, column.dtype, tuple(levels), ordered, gaps_are_none)

    @property
    def columns(self) -> tuple[Name, ...]:
        return (self.name,)

    def code(self, value: Label) -> float:
        """A value's position among the levels, or NaN. Text such as "1" finds the level 1."""
        return self._codes.get(value, self._codes.get(str(value), np.nan))

    def in_words(self, code: int) -> str:
        return str(self.levels[code])

    def read(self, frame: pd.DataFrame) -> Encoded:
        cells = frame[self.name]  # pandas 1.5 would warn of numbers in a Series of objects
        positions, distinct = pd.factorize(cells.to_numpy() if cells.dtype == object else cells)
        codes = np.array([*map(self.code, distinct), np.nan], dtype=float)[positions]
        return Encoded(codes, np.isnan(codes) & (positions >= 0), np.zeros(len(codes), dtype=bool))

    def write(self, values: np.ndarray) -> dict[Name, Cells]:
        missing = np.isnan(values)
        gap = None if self.gaps_are_none else np.nan
        cells = self._typed((*self.levels, gap)) if missing.any() else self._cells
        return {self.name: cells.take(np.where(missing, -1, values).astype(int))}

    def _typed(self, levels: tuple[Label, ...]) -> Cells:
        objects = pd.Series(list(levels), dtype=object).to_numpy()  # numpy would unpack tuples
        return typed(objects, self.dtype)


@dataclass(frozen=True)
class OneHot:
    """A category that is spread over 0/1 columns. A level is named after its hot column."""

    name: Name
    columns: tuple[Name, ...]
    dtypes: tuple[DType, ...]
    levels: tuple[Label, ...]  # None is the level with no hot column, as when one was dropped

    @classmethod
    def learn(cls, name: Name, frame: pd.DataFrame) -> OneHot:
        cells = np.column_stack([as_floats(frame[column]) for column in frame])
        if not np.isin(cells, (0, 1)).all() or (cells.sum(axis=1) > 1).any():
            raise ValueError(
                f"The columns of one_hot[{name!r}] must hold only 0 and 1, with at most one 1 in "
                "a training row. List only the columns that encode this one feature."
            )
        levels = [None] if (cells.sum(axis=1) == 0).any() else []
        levels += list(frame.columns[cells.any(axis=0)])
        return cls(name, tuple(frame.columns), tuple(frame.dtypes), tuple(levels))

    @property
    def ordered(self) -> bool:
        return len(self.columns) == 1

    def code(self, value: Label) -> float:
        return self.levels.index(value) if value in self.levels else np.nan

    def in_words(self, code: int) -> str:
        """ "north" for the column "region_north" of the group "region"."""

        def short(column: Name) -> str:
            name, text = str(self.name), str(column)
            return (text[len(name) :].lstrip("_= ") if text.startswith(name) else "") or text

        level = self.levels[code]
        return f"none of {', '.join(map(short, self.columns))}" if level is None else short(level)

    def member(self, column: Name) -> np.ndarray:
        """What one of its columns holds at each level."""
        return self._patterns()[:, self.columns.index(column)]

    def _patterns(self) -> np.ndarray:
        hot = [[level == column for column in self.columns] for level in self.levels]
        return np.array(hot, dtype=float)

    def read(self, frame: pd.DataFrame) -> Encoded:
        cells = np.column_stack([as_floats(frame[column]) for column in self.columns])
        patterns = self._patterns()
        nearest = np.argmax(np.nan_to_num(cells - 0.5) @ patterns.T, axis=1)
        missing = np.isnan(cells).all(axis=1)
        repaired = (cells != patterns[nearest]).any(axis=1) & ~missing
        return Encoded(np.where(missing, np.nan, nearest), np.zeros_like(missing), repaired)

    def write(self, values: np.ndarray) -> dict[Name, Cells]:
        cells = self._patterns()[np.nan_to_num(values).astype(int)]
        cells[np.isnan(values)] = np.nan
        return {
            column: typed(cells[:, i], dtype)
            for i, (column, dtype) in enumerate(zip(self.columns, self.dtypes))
        }


Levelled = Union[Category, OneHot]
Feature = Union[Number, Levelled]


def written(number: float) -> str:
    """With every digit, since a certificate is for this very value."""
    whole, point, fraction = np.format_float_positional(number, trim="-").partition(".")
    sign, digits = ("-", whole[1:]) if whole.startswith("-") else ("", whole)
    return f"{sign}{int(digits):,}{point}{fraction}"


def as_floats(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype.kind not in "biuf":
        cells = column.astype(object)
        column = pd.to_numeric(cells.where(cells.notna(), np.nan).map(_from_word), errors="coerce")
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy().astype(float)
    return column.to_numpy(dtype=float, na_value=np.nan)


def numpy_type(dtype: DType) -> DType:
    """The numpy dtype beneath a nullable, an Arrow or a sparse dtype of numbers."""
    return getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))


def _usual_miss(values: np.ndarray, deviation: float) -> float:
    amounts = values[values != 0]  # most people may have none at all, as of capital gains
    if not len(amounts):
        return 0.0
    lower, upper = np.percentile(amounts, [25, 75])
    span = min(np.ptp(values), _WIDEST_SPAN * (upper - lower or 2 * deviation))
    return float(f"{_USUAL_MISS * span:.2g}")  # round, since the advice quotes it


def _from_word(cell: Label) -> Label:
    """Libraries such as DiCE turn a boolean into text."""
    return {"True": 1, "False": 0}.get(cell, cell) if isinstance(cell, str) else cell


def _float_type(dtype: DType) -> DType:
    return numpy_type(dtype) if dtype.kind == "f" else np.dtype(float)


def typed(values: np.ndarray, dtype: DType) -> Cells:
    if isinstance(dtype, pd.SparseDtype):
        dense = typed(values, dtype.subtype)
        return pd.arrays.SparseArray(dense, fill_value=dtype.fill_value)
    if not isinstance(dtype, np.dtype):
        return pd.Series(values, dtype=values.dtype).astype(dtype).array
    if dtype.kind in "biu" and pd.isna(values).any():
        return values.astype(float)  # the training dtype has no room for a missing cell
    return values.astype(dtype)
