"""Results on disk, and the checks that keep a run from replacing any files but its earlier ones."""

from __future__ import annotations

import csv
import json
import re
from contextlib import ExitStack, suppress
from html import unescape
from pathlib import Path
from typing import TYPE_CHECKING, Collection, Iterable

import numpy as np
import pandas as pd

from ..._support import as_text_cell, atomic_path
from ..._types import Label
from ..vocabulary import knob_label

if TYPE_CHECKING:
    from ..vocabulary import Configuration

FORMAT, VERSION = "betarce-benchmark", 3
FILES = RUNS, COUNTERFACTUALS, MANIFEST = "results.csv", "counterfactuals.csv", "run.json"
PAGE, TABLES = "report.html", "report.tex"
TABLES_START = "% These tables need \\usepackage{booktabs}."
# What the first line of each file holds if a benchmark wrote it.
_MARKS = {RUNS: '"format_version"', COUNTERFACTUALS: '"evaluated_on"', TABLES: TABLES_START}
_ELSEWHERE = "Choose another folder (--out in the command)"
_NAMES = ("dataset", "model", "change", "evaluated_on", "method", "knob_name", "status", "detail")
# From 3.1 on, pandas reads floats exactly by default, and warns of this argument.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


def write(
    folder: Path, runs: pd.DataFrame, configuration: Configuration, counterfactuals: pd.DataFrame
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
                table[name] = table[name].astype(object).map(as_text_cell)
            table.columns = table.columns.map(as_text_cell)
            table.to_csv(paths[file], index=False, quoting=csv.QUOTE_NONNUMERIC)
        paths[MANIFEST].write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def read(folder: Path) -> tuple[pd.DataFrame, Configuration, pd.DataFrame | None]:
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


def check_folder(folder: Path, configuration: Configuration, names: Iterable[str]) -> None:
    """Refuse to write the files `names` of this run beside another run, or over anyone's files."""
    check_free(folder, names)
    for earlier in filter(None, (_recorded(folder, MANIFEST), _recorded(folder, PAGE))):
        other = _other_work(earlier, configuration)
        if other:
            raise ValueError(
                f"{folder} holds a benchmark of {other}, which this one would replace. "
                f"{_ELSEWHERE}, or delete that benchmark's files if you no longer need them."
            )


def check_free(folder: Path, names: Iterable[str]) -> None:
    ours = _report_files(folder)
    if _recorded(folder, MANIFEST):
        ours += [MANIFEST, *_marked(folder, RUNS, COUNTERFACTUALS)]
    taken = [name for name in names if name not in ours and (folder / name).exists()]
    if taken:
        raise ValueError(
            f"{folder} holds {' and '.join(taken)}, which would be overwritten, and which no "
            f"benchmark of this or an earlier version wrote. {_ELSEWHERE}, or move those files."
        )


def _report_files(folder: Path) -> list[str]:
    """The page, and the files that were written with it, which it names."""
    if not _recorded(folder, PAGE):
        return []
    figures = re.findall(r'<img alt="([\w-]+)"', _text(folder / PAGE))
    return [*_marked(folder, TABLES), *figure_files(figures), PAGE]


def figure_files(figures: Iterable[str]) -> list[str]:
    return [f"{figure}.{kind}" for figure in figures for kind in ("png", "pdf")]


def remove_report(folder: Path) -> None:
    for name in _report_files(folder):
        if (folder / name).is_file():
            (folder / name).unlink()


def _other_work(earlier: Configuration, now: Configuration) -> str | None:
    """How the earlier run differs. A suite may be edited while it keeps its name and its data."""
    old, new = earlier.get("suite", {}), now.get("suite", {})
    if old.get("name") != new.get("name"):
        return f"the suite {old.get('name')!r}"
    # Version 0.1.0 made its digests in another way, so only its names can be compared.
    versions = [run.get("libraries", {}).get("betarce_plugins") for run in (earlier, now)]
    for name, digest in old.get("datasets", {}).items():
        if name not in new.get("datasets", {}):
            return f"the dataset {name!r}"
        if new["datasets"][name] != digest and versions.count("0.1.0") != 1:
            return f"other data under the name {name!r}"
    return None


def _recorded(folder: Path, name: str) -> Configuration:
    """The configuration in the manifest or at the end of the page. Empty for anyone else's file."""
    text = _text(folder / name)
    if name == PAGE:
        found = re.search("<title>Benchmark: .*<pre>(.*)</pre>", text, re.DOTALL)
        text = unescape(found[1]) if found else ""
    with suppress(ValueError, TypeError, KeyError):
        record = json.loads(text)
        is_ours = name == PAGE or (record["format"] == FORMAT and record["version"] <= VERSION)
        return {**record} if is_ours else {}
    return {}


def _marked(folder: Path, *names: str) -> list[str]:
    return [name for name in names if _MARKS[name] in _text(folder / name).partition("\n")[0]]


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _read_table(path: Path, text: Collection[str]) -> pd.DataFrame:
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(map(as_text_cell, text), object),
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
        **_EXACT_FLOATS,
    ).rename(columns=_unescaped)
    for name in text:
        cells = table[name].map(_unescaped)
        table[name] = cells.where(cells.notna(), "") if name in _NAMES else cells
    if "knob" in text:
        table["knob"] = table["knob"].map(knob_label)
    return table


def _text_columns(table: pd.DataFrame) -> list[str]:
    others = table.select_dtypes(exclude=[np.number, bool])
    return [name for name in others if any(isinstance(c, str) for c in others[name].unique())]


def _unescaped(cell: Label) -> Label:
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") else cell
