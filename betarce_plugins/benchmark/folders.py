"""Whose work a folder holds, so that a run replaces nothing but its own earlier files."""

from __future__ import annotations

import json
import re
from html import unescape
from pathlib import Path
from typing import Iterable, Mapping

from .._types import Json

FORMAT, VERSION = "betarce-benchmark", 2
RUNS, COUNTERFACTUALS, MANIFEST = "results.csv", "counterfactuals.csv", "run.json"
PAGE, TABLES = "report.html", "report.tex"
TITLE, TABLES_START = "Benchmark: ", "% These tables need \\usepackage{booktabs}."
# What the first line of each file holds when it is ours.
_MARKS = {RUNS: '"format_version"', COUNTERFACTUALS: '"evaluated_on"', TABLES: TABLES_START}
_ELSEWHERE = "Choose another folder (--out in the command)"


def check_folder(folder: Path, configuration: Mapping[str, Json], names: Iterable[str]) -> None:
    """Refuse to write the files `names` of this run beside another run, or over anyone's files."""
    check_free(folder, names)
    for earlier in filter(None, (_of_manifest(folder), _of_page(folder))):
        other = _other_work(earlier, configuration)
        if other:
            raise ValueError(
                f"{folder} holds a benchmark of {other}, which this one would replace. "
                f"{_ELSEWHERE}, or delete that benchmark's files if you no longer need them."
            )


def check_free(folder: Path, names: Iterable[str]) -> None:
    ours = report_files(folder)
    if _of_manifest(folder):
        ours += [MANIFEST, *_marked(folder, RUNS, COUNTERFACTUALS)]
    taken = [name for name in names if name not in ours and (folder / name).exists()]
    if taken:
        raise ValueError(
            f"{folder} holds {' and '.join(taken)}, which would be overwritten, and which this "
            f"version does not know as a benchmark's own. {_ELSEWHERE}, or move those files."
        )


def report_files(folder: Path) -> list[str]:
    """The page, and the files that were written with it, which it names."""
    if not _of_page(folder):
        return []
    figures = re.findall(r'<img alt="([\w-]+)"', _text(folder / PAGE))
    return [*_marked(folder, TABLES), *figure_files(figures), PAGE]


def figure_files(figures: Iterable[str]) -> list[str]:
    return [f"{figure}.{kind}" for figure in figures for kind in ("png", "pdf")]


def remove_report(folder: Path) -> None:
    for name in report_files(folder):
        if (folder / name).is_file():
            (folder / name).unlink()


def _other_work(earlier: Mapping[str, Json], now: Mapping[str, Json]) -> str | None:
    """A suite of the same name is the same work, however edited, while it keeps all its data."""
    old, new = earlier.get("suite", {}), now.get("suite", {})
    if old.get("name") != new.get("name"):
        return f"the suite {old.get('name')!r}"
    # Version 0.1.0 made its digests in another way, so there the names must do.
    is_first = [
        run.get("libraries", {}).get("betarce_plugins") == "0.1.0" for run in (earlier, now)
    ]
    for name, digest in old.get("datasets", {}).items():
        if name not in new.get("datasets", {}):
            return f"the dataset {name!r}"
        if new["datasets"][name] != digest and is_first[0] == is_first[1]:
            return f"other data under the name {name!r}"
    return None


def _of_manifest(folder: Path) -> dict[str, Json]:
    manifest = _parsed(_text(folder / MANIFEST))
    return manifest if manifest.get("format") == FORMAT and manifest["version"] <= VERSION else {}


def _of_page(folder: Path) -> dict[str, Json]:
    """The configuration that a report ends with."""
    found = re.search(f"<title>{TITLE}.*<pre>(.*)</pre>", _text(folder / PAGE), re.DOTALL)
    return _parsed(unescape(found[1])) if found else {}


def _marked(folder: Path, *names: str) -> list[str]:
    return [name for name in names if _MARKS[name] in _text(folder / name).partition("\n")[0]]


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _parsed(text: str) -> dict[str, Json]:
    try:
        parsed = json.loads(text)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
