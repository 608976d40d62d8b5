"""A table as a file that a spreadsheet or a program can open."""

from __future__ import annotations

import io
import os
from pathlib import Path

import pandas as pd

from .._support import as_text_cell, require


def check_table_path(path: str | os.PathLike[str]) -> bool:
    """Whether it names a Parquet file, or else a CSV file."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise ValueError(f"Cannot write a table to {path}. End its name in .csv or .parquet.")
    if suffix == ".parquet":
        require("pyarrow", "parquet")
    return suffix == ".parquet"


def table_file(table: pd.DataFrame, path: str | os.PathLike[str]) -> bytes:
    """The content for that path. An index that only repeats `person` is left out."""
    says_nothing = "person" in table and table.index.tolist() == table["person"].tolist()
    clashes = any((name or "index") in table for name in table.index.names)
    table = table.rename_axis(["row_label"] * table.index.nlevels) if clashes else table
    table = table.reset_index(drop=says_nothing).rename(columns=str)
    others = table.select_dtypes(exclude=["number", "bool", "datetime"])
    if check_table_path(path):
        for name in others:  # a Parquet column has one type
            if table[name].dropna().map(type).nunique() > 1 or name == "target":
                table[name] = table[name].map(str, na_action="ignore")
        file = io.BytesIO()
        table.to_parquet(file, index=False)
        return file.getvalue()
    for name in others:
        table[name] = pd.Series(list(map(as_text_cell, table[name])), dtype=object)
    # Without the mark, Excel takes the file for another encoding, and garbles a sign such as €.
    return table.rename(columns=as_text_cell).to_csv(index=False).encode("utf-8-sig")
