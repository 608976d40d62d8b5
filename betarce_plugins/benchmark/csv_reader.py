"""A user's CSV file as a typed table, or a message that says why not."""

from __future__ import annotations

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from .._support import suggest

_SEPARATORS = ",;\t|"
_MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"}
_MOST_LEVELS = 50
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{group}' \xa0\u202f]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def read_csv(path: Path, target: str, decimal: str | None = None) -> pd.DataFrame:
    """The table whose header names `target`. Missing cells are NaN; the index is line numbers."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text ({error}). Save it as CSV UTF-8.") from error
    if "\0" in text:
        raise ValueError(f"{path} is binary or UTF-16. Save it as CSV UTF-8.")
    cells, separator = _cells(text, target, path)
    cells = cells.mask(cells.apply(lambda column: column.str.lower().isin(_MISSING)))
    decimal = decimal or _decimal_mark(cells, separator, path)
    return pd.DataFrame({name: _typed(cells[name], decimal, path) for name in cells})


def _records(text: str, separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    stripped = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return [(line, row) for line, row in stripped if any(row)]


def _cells(text: str, target: str, path: Path) -> tuple[pd.DataFrame, str]:
    try:
        readings = {separator: _records(text, separator) for separator in _SEPARATORS}
    except csv.Error as error:
        raise ValueError(f"{path} is not valid CSV ({error}). Look for an open quote.") from error
    headers = [
        (sum(map(bool, row)), -i, separator)
        for separator, records in readings.items()
        for i, (_, row) in enumerate(records[:100])
        if target.casefold() in map(str.casefold, row) and sum(map(bool, row)) > 1
    ]
    if not headers:
        first_rows = (row for records in readings.values() for _, row in records[:20])
        names = max(first_rows, key=lambda row: sum(map(bool, row)), default=[])
        raise ValueError(
            f"{path} has no header row with the column {target!r}, separated by commas, "
            f"semicolons, tabs or bars. {suggest(target, names)}"
        )
    _, position, separator = max(headers)
    (_, header), *body = readings[separator][-position:]
    body = [(line, row) for line, row in body if row != header]
    if target not in header:
        header = [target if name.casefold() == target.casefold() else name for name in header]
    if not body:
        raise ValueError(f"{path} has a header but no rows.")
    width = max(i for i, name in enumerate(header) if name) + 1
    for line, row in body:
        if len(row) < width or any(row[width:]):
            raise ValueError(
                f"{path}, line {line}: {len(row)} cells under a header of {width}. Remove notes "
                f"and totals, and quote cells that contain {separator!r}."
            )
    table = pd.DataFrame([row[:width] for _, row in body], [line for line, _ in body], dtype=object)
    named = [i for i in range(width) if header[i] or not _is_filler(table[i].tolist())]
    names = [header[i] for i in named]
    if "" in names or len(set(names)) < len(names):
        raise ValueError(f"{path}: every column needs a name of its own; the header is {names}.")
    return table[named].rename(columns=dict(enumerate(header))), separator


def _is_filler(cells: list[str]) -> bool:
    """An empty column, or the row numbers that pandas and R write."""
    counts = ([str(i + first) for i in range(len(cells))] for first in (0, 1))
    return not any(cells) or cells in counts


def _decimal_mark(cells: pd.DataFrame, separator: str, path: Path) -> str:
    """The mark that some value proves. 1,234 and 1.234 prove nothing."""
    proof: dict[str, str] = {}
    doubtful: dict[str, str] = {}
    for name in cells:
        values = cells[name].dropna().drop_duplicates()
        fits = {mark: [bool(_NUMBER[mark].fullmatch(v)) for v in values] for mark in ".,"}
        if not all(map(max, fits["."], fits[","])):
            continue
        for line, value, point, comma in zip(values.index, values, fits["."], fits[","]):
            where = f"line {line} has {value!r} in {name!r}"
            if point != comma:
                proof.setdefault("." if point else ",", where)
            elif "," in value or ("." in value and separator == ";"):
                doubtful.setdefault("", where)
    if len(proof) == 2:
        raise ValueError(f"{path} mixes decimal marks: {' but '.join(proof.values())}. Use one.")
    if doubtful and not proof:
        raise ValueError(
            f"{path}, {doubtful['']}: that may be thousands or a fraction. Name the decimal mark "
            "with --decimal, or decimal= in Python."
        )
    return next(iter(proof), ".")


def _typed(column: pd.Series, decimal: str, path: Path) -> pd.Series:
    parsed = {value: _number(value, decimal) for value in column.dropna().unique()}
    numbers = column.map(parsed).astype(float)
    text = column[column.notna() & numbers.isna()]
    if not parsed:
        raise ValueError(f"{path}: the column {column.name!r} has no values. Remove it.")
    if text.empty:
        return numbers
    # A few numbers among words are levels, such as 2, 4 and "more"; the reverse is a typing slip.
    if numbers.nunique() > 10 or len(text) < 0.1 * numbers.count():
        raise ValueError(
            f"{path}, line {text.index[0]}: {text.iloc[0]!r} is no number, but most of "
            f"{column.name!r} is. Correct it or leave the cell empty."
        )
    has_digits = text.str.contains(r"\d").all()
    if len(parsed) > _MOST_LEVELS or (has_digits and len(parsed) > max(10, len(text) // 2)):
        raise ValueError(
            f"{path}: {column.name!r} has {len(parsed)} different texts, such as {text.iloc[0]!r}. "
            "Remove identifiers, and write dates and amounts as plain numbers."
        )
    spellings = text.drop_duplicates()
    respelt = spellings[spellings.str.casefold().duplicated()]
    if len(respelt):
        raise ValueError(
            f"{path}, line {respelt.index[0]}: {column.name!r} has {respelt.iloc[0]!r} in another "
            "letter case earlier. Spell each category one way."
        )
    return column


def _number(text: str, decimal: str) -> float:
    text = text.replace("\N{MINUS SIGN}", "-")
    if not _NUMBER[decimal].fullmatch(text):
        return np.nan
    return float(re.sub(rf"[^\deE+\-{decimal}]", "", text).replace(",", "."))
