"""A user's CSV file as a typed table, or a message that says why not."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from pathlib import Path
from typing import Collection

import numpy as np
import pandas as pd

from ..._support import suggest

_SEPARATORS = ",;\t|"
_MISSING = {"", "?", "#n/a", "<na>"}
# Among text these may be North America, sodium, "does not apply", or a province of Thailand.
MISSING_AMONG_NUMBERS = {"na", "n/a", "nan", "null"}
_MOST_LEVELS = 50
_UNIT = r"[%$€£¥₹]"
_UNIT_AND_AMOUNT = rf"^([+-]?)\s*({_UNIT}?)\s*(.*?)\s*({_UNIT}?)$"
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)*")  # what pandas calls a column with a blank header
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{group}' \xa0\u202f]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def composed(text: str) -> str:
    """One spelling for an accented letter, which some programs store as two characters."""
    return unicodedata.normalize("NFC", text)


def read_csv(
    path: Path, target: str, decimal: str | None = None, categorical: Collection[str] = ()
) -> tuple[pd.DataFrame, str | None]:
    """The table whose header names `target`, and a text that locates its missing cells."""
    try:
        text = composed(path.read_bytes().decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text ({error}). Save it as CSV UTF-8.") from error
    if "\0" in text:
        raise ValueError(f"{path} is binary or UTF-16. Save it as CSV UTF-8.")
    cells, separator = _cells(text, target, path)
    for name in categorical:
        if name not in cells:
            raise ValueError(f"{path} has no column {name!r}. {suggest(name, cells.columns)}")
    lower = cells.apply(lambda column: column.str.lower())
    missing, words = lower.isin(_MISSING), lower.isin(MISSING_AMONG_NUMBERS)
    guessed = cells.mask(missing | words).drop(columns=list(categorical)).apply(_without_unit)
    decimal = decimal or _decimal_mark(guessed, separator, path)
    columns = {}
    for name, raw in cells.items():
        column = _typed(guessed[name], decimal, path) if name in guessed else raw.mask(raw == "")
        # A class that is invented for the rows without a label would change every model.
        has_levels = column.dtype.kind != "f" and name != target
        columns[name] = column.mask(words[name], raw) if has_levels else column
    table = pd.DataFrame(columns)
    return table, _holes(cells, table.isna())


def _holes(cells: pd.DataFrame, missing: pd.DataFrame) -> str | None:
    found = [
        f"{name!r} is {repr(cell) if cell else 'empty'} in {len(lines)}, first on line {lines[0]}"
        for name in cells
        for cell, lines in cells[missing[name]].groupby(name, sort=False).groups.items()
    ]
    return "; ".join(found) or None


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
    named = [i for i in range(width) if not _is_filler(header[i], table[i])]
    names = [header[i] for i in named]
    if "" in names or len(set(names)) < len(names):
        raise ValueError(f"{path}: every column needs a different name, but the header is {names}.")
    return table[named].rename(columns=dict(enumerate(header))), separator


def _is_filler(name: str, cells: pd.Series) -> bool:
    """A nameless column that is empty, or holds the row numbers that pandas and R write."""
    if name and not _UNNAMED.fullmatch(name):
        return False
    are_numbers = cells.str.isdigit().all() and (name.startswith("Unnamed: 0") or cells.is_unique)
    return are_numbers or not any(cells)


def _without_unit(column: pd.Series) -> pd.Series:
    """5% and $5 as 5, where every cell is an amount in one and the same unit."""
    cells = column.dropna()
    if cells.empty:
        return column
    sign, before, amount, after = cells.str.extract(_UNIT_AND_AMOUNT).fillna("").T.to_numpy()
    units = set(before + after)
    are_amounts = all(any(form.fullmatch(cell) for form in _NUMBER.values()) for cell in amount)
    if len(units) > 1 or units == {""} or not are_amounts:
        return column
    return pd.Series(sign + amount, cells.index, dtype=object).reindex(column.index)


def _decimal_mark(cells: pd.DataFrame, separator: str, path: Path) -> str:
    """The decimal mark, from a value that can be read in only one way, unlike 1,234 or 1.234."""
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
        return column if _are_codes(parsed, column, decimal, path) else numbers
    # A few numbers among words are levels, such as 2, 4 and "more"; the reverse is a typing slip.
    if numbers.nunique() > 10 or len(text) < 0.1 * numbers.count():
        raise ValueError(
            f"{path}, line {text.index[0]}: {text.iloc[0]!r} is not a number, but most of "
            f"{column.name!r} is. Correct it, leave the cell empty, or name the column in "
            "--categorical."
        )
    has_digits = text.str.contains(r"\d").all()
    if len(parsed) > _MOST_LEVELS or (has_digits and len(parsed) > max(10, len(text) // 2)):
        raise ValueError(
            f"{path}: {column.name!r} has {len(parsed)} different texts, such as {text.iloc[0]!r}. "
            "Remove identifiers, write dates and amounts as plain numbers, or name it in "
            "--categorical."
        )
    spellings = text.drop_duplicates()
    respelt = spellings[spellings.str.casefold().duplicated()]
    if len(respelt):
        raise ValueError(
            f"{path}, line {respelt.index[0]}: {column.name!r} has {respelt.iloc[0]!r} in another "
            "letter case earlier. Spell each category one way."
        )
    return column


def _are_codes(parsed: dict[str, float], column: pd.Series, decimal: str, path: Path) -> bool:
    """Whether reading the cells as numbers loses something, as with 02134, or 1.1 and 1.10."""
    padded = [text for text in parsed if re.fullmatch(r"0\d+", text)]
    if padded and len(parsed) > max(_MOST_LEVELS, column.count() // 2):
        raise ValueError(
            f"{path}: {column.name!r} has {len(parsed)} different codes, such as {padded[0]!r}. "
            "Remove identifiers, or name it in --categorical."
        )
    pairs = [
        (text, text.rstrip("0"))
        for text, number in parsed.items()
        if decimal in text and number % 1 and text.endswith("0") and text.rstrip("0") in parsed
    ]
    if pairs and len(parsed) > _MOST_LEVELS:  # so many values may also be measurements
        raise ValueError(
            f"{path}: {column.name!r} has both {' and '.join(pairs[0])}. If they are one number, "
            "write the column with a fixed number of decimals. If they are codes, name it in "
            "--categorical."
        )
    return bool(padded or pairs)


def _number(text: str, decimal: str) -> float:
    text = text.replace("\N{MINUS SIGN}", "-")
    if not _NUMBER[decimal].fullmatch(text):
        return np.nan
    return float(re.sub(rf"[^\deE+\-{decimal}]", "", text).replace(",", "."))
