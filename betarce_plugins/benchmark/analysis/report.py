"""One HTML page that needs no other file, and its plots and tables again for a paper."""

from __future__ import annotations

import io
import json
import re
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Sequence

import pandas as pd

from ..._pages import render
from ..._support import atomic_path, require, write_text
from ..vocabulary import CELL, RunStatus
from . import plots, ranks, storage, summary, text
from .comparison import Comparison

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..vocabulary import Configuration

Names = Sequence[str]
_HELPERS = {"plots": plots, "ranks": ranks, "text": text, "CELL": CELL}


def write(
    folder: Path,
    table: pd.DataFrame,
    configuration: Configuration,
    reference: summary.Reference | None,
    highlight: Names,
) -> Path:
    """Everything is drawn before any file is touched, so a failure leaves the old report whole."""
    paper = _FilesForAPaper(highlight)
    page = render(
        "benchmark.html",
        configuration=configuration,
        configuration_text=json.dumps(configuration, indent=1),
        finished=summary.finished(table),
        unfinished=table[table["status"] != RunStatus.OK.value],
        reference=reference,
        highlight=highlight,
        paper=paper,
        compare=reference and lru_cache(None)(partial(Comparison, table, reference)),
        **_HELPERS,
    )
    storage.check_folder(folder, configuration, [storage.PAGE, *paper.files])
    folder.mkdir(parents=True, exist_ok=True)
    storage.remove_report(folder)
    write_text(folder / storage.PAGE, page)
    for name, content in paper.files.items():
        with atomic_path(folder / name) as scratch:
            scratch.write_bytes(content)
    return folder / storage.PAGE


class _FilesForAPaper:
    """Collects the tables and figures of the page, as the template lays them out."""

    def __init__(self, highlight: Names) -> None:
        self._highlight = highlight
        self.files = {storage.TABLES: f"{storage.TABLES_START}\n".encode()}

    def add_table(self, title: str, table: pd.DataFrame) -> str:
        """Gives the title back, to serve as the heading."""
        latex = text.to_latex(table, self._highlight)
        self.files[storage.TABLES] += f"\n% {title}\n{latex}".encode()
        return title

    def add_figure(self, figure: Figure, name: str) -> tuple[str, bytes]:
        """Gives the name that its files get, and the PNG image."""
        name = _file_name(name)
        while f"{name}.png".casefold() in map(str.casefold, self.files):
            name += "_"
        # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
        with require("matplotlib", "plot").rc_context({"pdf.fonttype": 42}):
            for kind in ("png", "pdf"):
                content = io.BytesIO()
                figure.savefig(content, dpi=90, format=kind, bbox_inches="tight")
                self.files[f"{name}.{kind}"] = content.getvalue()
        return name, self.files[f"{name}.png"]


def possible_files(models: Names, changes: Names, judges: Names, norm: int) -> list[str]:
    """Every file that the report of a suite could have, to be checked before it runs."""
    figures = ["spread", "calibration", "ratios_l1", "ratios_l2", "ranks_l1", "ranks_l2"]
    figures += [f"ranks_l{norm}_{model}" for model in models]
    labels = [text.label(change, judge) for change in changes for judge in judges or [change]]
    figures += [f"cost_{label}{suffix}" for label in labels for suffix in ("", "_l2", "_column")]
    return [storage.PAGE, storage.TABLES, *storage.figure_files(map(_file_name, figures))]


def _file_name(figure: str) -> str:
    return re.sub(r"[^\w-]", "_", figure)[:80]  # a user's text must stay inside the folder
