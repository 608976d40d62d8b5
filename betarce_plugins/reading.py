"""A user's CSV or Parquet file as a typed table, or a message that says why not."""

from __future__ import annotations

import csv
import io
import re
import sys
import unicodedata
from collections import Counter
from decimal import Decimal
from itertools import product
from pathlib import Path
from typing import Collection, Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd

from ._support import check_choice, require, suggest
from ._types import DType, Label, Name
from .features.columns import LARGEST_EXACT_INTEGER, Category, Number, numpy_type
from .features.schema import Schema

_MOST_MB, _MOST_ROWS = 250, 1_000_000  # far above a night's people; reading so much takes 4 GB
_TOP = 100  # the lines that may hold the header, since no title is longer
_MARGIN = 10  # a number may be this many times past the training range; a misread one is 1,000
MISSING = {"", "?", "<na>", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
_NO_NUMBER = {*MISSING, "na", "n/a", "nan", "null", "none", "-", "–"}
_GROUPS = {".": ",' \xa0\u202f", ",": ".' \xa0\u202f"}  # between thousands, by decimal mark
_NUMBER = r"[+-]?(\d+|[1-9]\d{0,2}([%s]\d{3})+|(?=[.,]\d))([%s]\d*)?([eE][+-]?\d+)?"
_NEGATIVE = re.compile(r"^(?:\((.+)\)|(.+)-|\u2212(.+))$")
_TOTALS = ("total", "totals", "grand total", "sum")
_DATES = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y"]


class Form(NamedTuple):
    separator: str  # "" for Parquet
    typed: Collection[str] = ()  # the columns that the file holds as numbers, and not as text


def read_like(
    path: Path, schema: Schema, decimal: str | None = None, as_text: Collection[Name] = ()
) -> pd.DataFrame:
    """Rows in the training columns' types. Other columns, and cells that do not fit, stay text."""
    cells, form = read_cells(path, schema.columns)
    table, examples = cells.mask(cells == ""), schema.decode(schema.low[np.newaxis])
    carried = [name for name in schema.carried if name not in as_text]
    like = {f.name: f for f in schema.features if isinstance(f, Number)}
    levels = {f.name: f.levels for f in schema.features if isinstance(f, Category)}
    levels.update({name: (0, 1) for group in schema.one_hot_groups.values() for name in group})
    amounts = [*like, *(name for name in carried if examples[name].dtype.kind in "iuf")]
    columns = read_numbers(cells[amounts], form, decimal, like)
    columns.update({name: as_levels(cells[name], each) for name, each in levels.items()})
    for name, example in examples[carried].items():
        if pd.api.types.infer_dtype(example).startswith("date"):
            table[name] = _as_dates(cells[name], example)
        elif example.dtype.kind == "b" or example.dtype.name == "category":
            columns[name] = as_levels(cells[name], getattr(example.dtype, "categories", (0, 1)))
        elif name in amounts and columns[name].abs().max() >= LARGEST_EXACT_INTEGER:
            columns[name] = as_levels(cells[name], [int(t) for t in cells[name] if t.isdecimal()])
    for name, read in columns.items():
        text, dtype = unread(cells[name], read), examples[name].dtype
        if len(text) > 1 and read.isna().all() and name not in schema.carried:
            raise ValueError(f"{first(text)}, and no cell there is as in training. Rewrite them.")
        if len(text) or not _holds(dtype, read):
            table[name] = read.astype(object).mask(read.isna(), text) if len(text) else read
        else:
            table[name] = read.astype(dtype) if name in schema.carried else schema.cast(read)
    return table.reset_index(drop=True)


def read_cells(path: Path, names: Sequence[Name]) -> tuple[pd.DataFrame, Form]:
    """The cells as text, by line number, under a header with these names."""
    if path.stat().st_size > _MOST_MB * 10**6:
        raise ValueError(f"{path} is over the limit of {_MOST_MB} MB. Split it.")
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    cells, form = _parquet(path) if is_parquet else _csv(path, set(map(fold, names)))
    exact = {str(name): name for name in names}
    loose = {fold(name): name for name in names if str(name) not in cells}
    cells.columns = [exact.get(text, loose.get(fold(text), text)) for text in cells]
    for name in cells.columns[cells.columns.duplicated()]:
        raise ValueError(f"{path} has the column {name!r} twice. Rename one.")
    for name in (name for name in names if name not in cells):
        others = [text for text in cells if text not in names]
        hint = suggest(name, others) if others else "Add it."
        raise ValueError(f"{path} has no column {name!r} in its header. {hint}")
    return cells, form._replace(typed=list(map(fold, form.typed)))


def _parquet(path: Path) -> tuple[pd.DataFrame, Form]:
    with require("pyarrow.parquet", "parquet").ParquetFile(path) as file:
        if file.metadata.num_rows > _MOST_ROWS:
            raise ValueError(f"{path} is over the limit of {_MOST_ROWS:,} rows. Split it.")
        # Otherwise an ID would be lost with the index, or lose digits beside a missing one.
        table = file.read().to_pandas(ignore_metadata=True, integer_object_nulls=True)
    table.index += 1
    typed = [name for name in table if not any(isinstance(cell, str) for cell in table[name])]
    return table.astype(str).astype(object).mask(table.isna(), ""), Form("", typed)


def _csv(path: Path, names: set[str]) -> tuple[pd.DataFrame, Form]:
    from ftfy import guess_bytes

    text = guess_bytes(path.read_bytes())[0].lstrip("\ufeff")
    if not text.strip() or "\0" in text.partition("\n")[0]:
        raise ValueError(f"{path} has no header: it is empty, or not text. Save it as CSV UTF-8.")
    lines, rows, start = io.StringIO(text.replace("\0", ""), newline="").readlines(), {}, 0
    is_numbered = all(map(str.isdigit, names))  # then a row may look just like the header

    def likeness(place: tuple[int, str]) -> tuple[int, int]:
        row = next(csv.reader(lines[place[0] : _TOP], delimiter=place[1], skipinitialspace=True))
        return len(names.intersection(map(fold, row))), sum(map(bool, row[1:]))

    try:
        starts = range(1 if is_numbered else len(lines[:_TOP]))
        start, separator = max(product(starts, ";,\t|"), key=likeness)
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
        for row in reader:
            rows[start + reader.line_num] = [sys.intern(cell.strip()) for cell in row]
    except csv.Error as error:
        line = max(rows, default=start) + 1
        raise ValueError(f"{path}, line {line}: {error}. Look for a stray quote.") from error
    header = rows.pop(min(rows))
    rows = {line: row for line, row in rows.items() if any(row) and (is_numbered or row != header)}
    width = max((i + 1 for i, name in enumerate(header) if name), default=0)
    last = max(rows, default=0)
    for line, row in rows.items():
        if len(row) < width or any(row[width:]) or (line == last and fold(row[0]) in _TOTALS):
            raise ValueError(
                f"{path}, line {line} does not fit the header of {width} columns. Remove notes "
                f"and totals, and quote cells that contain {separator!r}."
            )
    header = [name or f"Unnamed: {i}" for i, name in enumerate(header[:width])]
    cells = pd.DataFrame([row[:width] for row in rows.values()], [*rows], header, object)
    return cells, Form(separator)


def read_numbers(
    cells: pd.DataFrame, form: Form, decimal: str | None, like: Mapping[Name, Number]
) -> dict[Name, pd.Series]:
    """Each column as floats. Its decimal mark is the one that reads more of it, or of the file."""
    units = "$€£¥₹" if like else "$€£¥₹%"  # the training rows may hold 5% as 5 or as 0.05
    readings = {name: _readings(cells[name].unique(), units) for name in cells}
    typed = {name: readings.pop(name) for name in cells if fold(name) in form.typed}
    numbers = {name: cells[name].map(read["."]) for name, read in typed.items()}
    in_file = {mark: sum(read[mark].count() for read in readings.values()) for mark in ".,"}
    decimal = decimal and check_choice("decimal", decimal, ".,")
    for name, read in readings.items():
        proof = {mark: (read[mark].count(), in_file[mark]) for mark in ".,"}
        marks = [mark for mark in ".," if proof[mark] == max(proof.values())]
        doubtful = read[(read["."] - read[","]).abs() > 0]
        if len(doubtful) and not decimal:
            fitting = [mark for mark in ".," if name in like and _fits(doubtful[mark], like[name])]
            # Among commas a point is the decimal mark, unless the training rows have fewer places.
            may_group = len(fitting) == 2 and like[name].decimals in (0, 1, 2)
            has_point = form.separator == "," and "." in doubtful.index[0]
            if len(marks) == 2 and has_point and not may_group:
                marks = ["."]
            marks = [mark for mark in marks if mark in fitting or not fitting]
            if len(marks) != 1:
                raise ValueError(
                    f"{first(cells[name][cells[name].isin(doubtful.index)])}: that may be thousands"
                    " or a fraction. Name the decimal mark with --decimal, or decimal= in Python."
                )
        numbers[name] = cells[name].map(read[decimal or marks[0]])
    return numbers


def _readings(texts: np.ndarray, units: str) -> pd.DataFrame:
    """What each text means under either decimal mark. A column may have one unit."""
    from ftfy.fixes import fix_character_width

    plain = [text if text.isascii() else fix_character_width(text) for text in texts]
    plain = [_NEGATIVE.sub(r"-\1\2\3", t) if t[-1:] in ")-" or "\u2212" in t else t for t in plain]
    found = set(units).intersection("".join(plain))
    for unit in found if len(found) == 1 else ():  # beside 5%, a bare 0.05 might mean either
        if unit != "%" or all(unit in text for text in plain if re.search(r"\d", text)):
            plain = [re.sub(rf"\s*[{unit}]\s*", "", text) for text in plain]
    numbers = {}
    for mark, groups in _GROUPS.items():
        form, digits = re.compile(_NUMBER % (groups, mark)), str.maketrans(mark, ".", groups)
        numbers[mark] = [float(t.translate(digits)) if form.fullmatch(t) else np.nan for t in plain]
    return pd.DataFrame(numbers, texts, dtype=float)


def _fits(numbers: pd.Series, like: Number) -> bool:
    least, most = max(like.low, -like.high, 0) / _MARGIN, max(-like.low, like.high) * _MARGIN
    is_usual = numbers.abs().between(least, most) | numbers.isin(like.codes)
    return is_usual.all() and (like.decimals != 0 or (numbers % 1 == 0).all())


def _holds(dtype: DType, read: pd.Series) -> bool:
    """Whether a cast would keep the values, and not round 69.9 or turn a gap into True."""
    if dtype.kind not in "iu":
        return dtype.kind != "b" or read.notna().all()
    limits = np.iinfo(numpy_type(dtype))
    return all(limits.min <= value <= limits.max and value % 1 == 0 for value in read.unique())


def _as_dates(cells: pd.Series, like: pd.Series) -> pd.Series:
    given = cells[~cells.map(fold).isin(_NO_NUMBER)]
    tries = (pd.to_datetime(given, format=form, errors="coerce") for form in _DATES)
    whole = [dates.astype(str) for dates in tries if dates.notna().all()]
    given = whole[0] if len(set(map(tuple, whole))) == 1 else given  # 01/02/2024 has two readings
    is_unclear = pd.to_datetime(given.str[:10], format="%Y-%m-%d", errors="coerce").isna()
    if is_unclear.any():
        raise ValueError(
            f"{first(given[is_unclear])}: no clear date. Write one such as 2024-01-31."
        )
    try:
        dates = given.reindex(cells.index).astype(
            like.dtype if like.dtype.kind == "M" else "M8[ns]"
        )
    except (TypeError, ValueError) as error:
        cause = f"The times in {cells.name!r} are not like the training rows' ({error})."
        raise ValueError(f"{cause} Write them as 2024-01-31 13:00, with no time zone.") from error
    return dates.dt.date if pd.api.types.infer_dtype(like) == "date" else dates


def as_levels(cells: pd.Series, levels: Sequence[Label]) -> pd.Series:
    """The level that each cell spells exactly, or else the only one that it can mean."""
    meanings = Counter(map(_meaning, levels))
    loose = {_meaning(level): level for level in levels if meanings[_meaning(level)] == 1}
    found = {text: loose.get(_meaning(text), np.nan) for text in cells.unique()}
    found.update({str(level): level for level in levels})
    return pd.Series([found[text] for text in cells.tolist()], cells.index, object, cells.name)


def _meaning(value: Label) -> str | Decimal:
    text = {"true": "1", "false": "0"}.get(fold(value), fold(value))
    is_number = re.fullmatch(r"-?\d+([.,](\d\d?|\d{4,}))?", text)  # 1,000 might be 1 or 1000
    return Decimal(text.replace(",", ".")) if is_number else text


def fold(text: Label) -> str:
    """One spelling for texts that differ only in how they were typed."""
    return unicodedata.normalize("NFKC", str(text)).replace("_", " ").strip().rstrip(".").casefold()


def unread(cells: pd.Series, read: pd.Series) -> pd.Series:
    """The cells that were not read, and do not say that they are missing."""
    left = cells[read.isna()]
    return left[left.isin([text for text in left.unique() if fold(text) not in _NO_NUMBER])]


def first(cells: pd.Series) -> str:
    return f"Line {cells.index[0]} has {cells.iloc[0]!r} in {cells.name!r}"
