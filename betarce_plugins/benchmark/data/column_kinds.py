"""What each column of a file holds, where no training table says so."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd

from ..._types import Label
from ...features.columns import LARGEST_EXACT_INTEGER
from ...features.discovery import cannot_move
from ...reading import MISSING, first, fold, read_cells, read_numbers, unread

_FEW_VALUES = 10  # up to this many numbers among words are levels, such as 2, 4 and "more"
_MOST_LEVELS = 60  # that need not repeat to be a category: enough for the states of a country
NO_LABEL = {"na", "n/a", "nan", "null"}  # in a feature, these may be North America, or sodium
_AMOUNT = r"[$€£¥₹]?-?\d+([.,]\d+)?( \w+|\W)?"
_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ](\d{4}|\d\d\b)"


def composed(text: Label) -> str:
    """One spelling for an accented letter, which some programs store as two characters."""
    return unicodedata.normalize("NFC", str(text))


def read_typed(
    path: Path, target: str, decimal: str | None, categorical: list[str], others: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A file's cells, as text and in the types that they suggest."""
    cells, form = read_cells(path, [target, *categorical, *others])
    if cells.empty:
        raise ValueError(f"{path} has a header but no rows.")
    cells = cells.rename(columns=composed)
    table = cells.mask(cells == "")
    for kept in categorical:
        table[kept] = table[kept].map(composed, na_action="ignore").astype(object)
    guessed = read_numbers(cells.drop(columns=categorical), form, decimal, {})
    for name, numbers in guessed.items():
        missing = MISSING | NO_LABEL if name == target else MISSING
        table[name] = _typed(cells[name], numbers, missing)
    return cells, table


def _typed(cells: pd.Series, numbers: pd.Series, missing: set[str]) -> pd.Series:
    text, spellings = unread(cells, numbers), cells.value_counts().index
    are_codes = spellings.str.match(r"0\d+$").any() or numbers.abs().max() > LARGEST_EXACT_INTEGER
    if text.empty and numbers.count() and not are_codes:
        return numbers
    words = text.drop_duplicates()
    # A few words among many numbers are typing slips, and so are amounts such as 25 kg.
    is_slip = numbers.nunique() > max(_FEW_VALUES, len(words)) or 10 * len(text) < numbers.count()
    if len(text) and (is_slip or (len(words) > _FEW_VALUES and words.str.fullmatch(_AMOUNT).all())):
        raise ValueError(
            f"{first(text)}, which is not a number. Write plain numbers, leave the cell empty, "
            "or name the column in --categorical."
        )
    usual = {fold(each): composed(each) for each in spellings[::-1] if fold(each) not in missing}
    return cells.map({each: usual.get(fold(each), np.nan) for each in spellings}).astype(object)


def is_no_feature(column: pd.Series) -> bool:
    """Whether it is empty, or holds identifiers, dates or running numbers."""
    cells = column.dropna()
    if cells.empty or (cells.dtype.kind == "f" and str(column.name).startswith("Unnamed: 0")):
        return True
    if cells.dtype.kind == "f":  # by chance, whole numbers that lie so close would repeat
        is_dense = len(cells) >= 2 * _FEW_VALUES and cells.max() - cells.min() < 2 * len(cells)
        is_named = re.search(r"(?i:(\b|_)id)$|[a-z]I[Dd]$", str(column.name))
        return bool(is_dense or is_named) and cells.is_unique and (cells % 1 == 0).all()
    is_varied = cannot_move(cells, False) or cells.nunique() > max(_MOST_LEVELS, len(cells) / 2)
    return is_varied or cells.drop_duplicates().str.match(_DATE).all()
