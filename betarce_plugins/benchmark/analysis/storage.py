"""Results on disk: two CSV files that a spreadsheet can open, and the configuration as JSON."""

from __future__ import annotations

import csv
import json
from contextlib import ExitStack
from pathlib import Path
from typing import Collection

import numpy as np
import pandas as pd

from ..._support import atomic_path
from ..._types import Json, Label
from ..folders import COUNTERFACTUALS, FORMAT, MANIFEST, RUNS, VERSION, check_folder
from ..methods.method import knob_label

FILES = (RUNS, COUNTERFACTUALS, MANIFEST)
_NAMES = ("dataset", "model", "change", "evaluated_on", "method", "knob_name", "status", "detail")
# A spreadsheet runs a cell that starts with one of these; a leading apostrophe keeps it text.
_FORMULA_STARTS = ("'", "=", "+", "-", "@", "\t", "\r")


def write(
    folder: Path, runs: pd.DataFrame, configuration: dict[str, Json], counterfactuals: pd.DataFrame
) -> None:
    check_folder(folder, configuration, FILES)
    folder.mkdir(parents=True, exist_ok=True)
    tables = {RUNS: runs.assign(format_version=VERSION), COUNTERFACTUALS: counterfactuals}
    # A category such as 02134 or NA must not come back as a number, or as missing.
    text = {file: _text_columns(table) for file, table in tables.items()}
    manifest = {"format": FORMAT, "version": VERSION, **configuration, "text_columns": text}
    with ExitStack() as stack:  # no file is replaced unless all were written
        paths = {
            file: stack.enter_context(atomic_path(folder / file, private=file == COUNTERFACTUALS))
            for file in FILES
        }
        for file, table in tables.items():
            table = table.copy()
            for name in text[file]:
                table[name] = table[name].astype(object).map(_guarded)
            table.rename(columns=_guarded).to_csv(
                paths[file], index=False, quoting=csv.QUOTE_NONNUMERIC
            )
        paths[MANIFEST].write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def read(folder: Path) -> tuple[pd.DataFrame, dict[str, Json], pd.DataFrame | None]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        kind, version = manifest.pop("format"), manifest.pop("version")
    except (OSError, ValueError, KeyError) as error:
        raise ValueError(f"{folder} holds no readable benchmark results: {error}") from error
    if kind != FORMAT or version > VERSION:
        raise ValueError(
            f"{folder} has the format {kind} {version}, but this betarce_plugins reads "
            f"{FORMAT} up to {VERSION}. Upgrade betarce_plugins."
        )
    text = manifest.pop("text_columns", {RUNS: _NAMES})  # format 1 had these, and no others
    runs = _read_table(folder / RUNS, text[RUNS]).drop(columns="format_version")
    # The counterfactuals hold rows of the data, so people leave them out when they publish.
    is_there = COUNTERFACTUALS in text and (folder / COUNTERFACTUALS).exists()
    found = _read_table(folder / COUNTERFACTUALS, text[COUNTERFACTUALS]) if is_there else None
    return runs, manifest, found


def _read_table(path: Path, text: Collection[str]) -> pd.DataFrame:
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(map(_guarded, text), object),
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",
        low_memory=False,
    ).rename(columns=_unguarded)
    for name in text:
        cells = table[name].map(_unguarded)
        table[name] = cells.where(cells.notna(), "") if name in _NAMES else cells
    if "knob" in text:
        table["knob"] = table["knob"].map(knob_label)
    return table


def _text_columns(table: pd.DataFrame) -> list[str]:
    others = table.select_dtypes(exclude=[np.number, bool])
    return [
        name for name, cells in others.items() if any(isinstance(c, str) for c in cells.unique())
    ]


def _guarded(cell: Label) -> Label:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def _unguarded(cell: Label) -> Label:
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") else cell
