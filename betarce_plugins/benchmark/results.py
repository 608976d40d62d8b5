"""A run's tidy table and its configuration, in memory and on disk."""

from __future__ import annotations

import csv
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

import pandas as pd

from .._support import atomic_path
from .._types import Json
from . import summary
from .metrics import METRICS
from .report import write_report

FORMAT, VERSION = "betarce-benchmark", 1
_TEXT = ("dataset", "model", "change", "evaluated_on", "method", "knob_name", "status", "detail")
COLUMNS = (*_TEXT[:4], "repeat", "seed", *_TEXT[4:6], "knob", *_TEXT[6:], *METRICS)
# A spreadsheet runs a cell that starts with one of these; a leading apostrophe keeps it text.
_FORMULA_START = r"^(?=['=+\-@\t\r])"


@dataclass(frozen=True, eq=False)
class Results:
    """What a suite measured.

    Attributes:
        table: A row for each cell, judging change, method and knob.
        configuration: The suite with its seed, a digest of each dataset, and library versions.
    """

    table: pd.DataFrame
    configuration: dict[str, Json]

    def __post_init__(self) -> None:
        numeric = dict.fromkeys(("knob", *METRICS), float)
        object.__setattr__(self, "table", self.table.astype(numeric))

    def summary(self, by: str | Sequence[str] = ()) -> pd.DataFrame:
        """Each method and knob's means, with standard errors (`_se`) from the repeats.

        `by` names further columns to keep apart, such as `["dataset", "model"]`.
        """
        return summary.over_repeats(self.table, [by] if isinstance(by, str) else list(by))

    def at_equal_robustness(
        self, method: str = "betarce_factual", knob: float = 0.9, cost: str = "l1_to_factual"
    ) -> pd.DataFrame:
        """For each cell, what every method costs at the end-to-end robustness of this one.

        The cost is infinite if a method never gets that robust, and NaN if it did not run.
        """
        return summary.at_equal_robustness(self.table, method, knob, cost)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `results.csv` and `run.json`."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        table = self.table.assign(format_version=VERSION)
        for name in _TEXT:
            table[name] = table[name].astype(str).str.replace(_FORMULA_START, "'", regex=True)
        manifest = {"format": FORMAT, "version": VERSION, **self.configuration}
        paths = Path(folder, "results.csv"), Path(folder, "run.json")
        with atomic_path(paths[0]) as cells, atomic_path(paths[1]) as settings:
            table.to_csv(cells, index=False, quoting=csv.QUOTE_NONNUMERIC)
            settings.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Results:
        """Read what `save` or `run_suite` wrote."""
        try:
            manifest = json.loads(Path(folder, "run.json").read_text(encoding="utf-8"))
            kind, version = manifest.pop("format"), manifest.pop("version")
        except (OSError, ValueError, KeyError) as error:
            raise ValueError(f"{folder} holds no readable benchmark results: {error}") from error
        if kind != FORMAT or version > VERSION:
            raise ValueError(
                f"{folder} has the format {kind} {version}, but this betarce_plugins reads "
                f"{FORMAT} up to {VERSION}. Upgrade betarce_plugins."
            )
        table = pd.read_csv(
            Path(folder, "results.csv"),
            dtype=dict.fromkeys(_TEXT, str),
            keep_default_na=False,
            converters=dict.fromkeys(("knob", *METRICS), lambda cell: float(cell or "nan")),
        )
        for name in _TEXT:
            table[name] = table[name].str.replace("^'", "", regex=True)
        return cls(table[list(COLUMNS)], manifest)

    def write_report(self, folder: str | os.PathLike[str]) -> Path:
        """Write the plots as PNG files and one self-contained `report.html`; return its path."""
        return write_report(self.table, self.configuration, Path(folder))
