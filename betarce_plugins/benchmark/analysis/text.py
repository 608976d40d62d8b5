"""Numbers and tables as text. LaTeX is written here, since pandas' differs between versions."""

from __future__ import annotations

import numbers
import re
from typing import Collection

import numpy as np
import pandas as pd

from ..._types import Label
from ..vocabulary import CELL, METRICS, NOTED
from .summary import knob_text, metric_names, over_repeats

_MAIN_METRICS = ("found", "end_to_end", "l1_to_factual", "l2_to_factual", "n_changed")
_ESCAPES = {sign: f"\\{sign}" for sign in "&%$#_{}"}
_ESCAPES.update({"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"})
_ESCAPES.update({"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"})
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi"
_ESCAPES.update({chr(0x3B1 + i): f"$\\{name}$" for i, name in enumerate(_GREEK.split())})
_ESCAPES.update({"\N{GREEK SMALL LETTER SIGMA}": r"$\sigma$", "τ": r"$\tau$", "\n": " "})


def number(value: Label) -> str:
    """Three significant digits, with their zeros, so that a column lines up."""
    if isinstance(value, (bool, np.bool_)):
        return "yes" if value else "no"
    if isinstance(value, numbers.Integral) or not isinstance(value, numbers.Real):
        return "" if value is None else str(value)
    size = abs(float(value))
    if not size < np.inf:
        return ""
    if 0 < size < 0.001:
        return f"{value:.1e}"
    return f"{value:,.{3 if size < 1 else 2 if size < 10 else 1 if size < 100 else 0}f}"


def ratio(standing: pd.Series) -> str:
    mean, low, high = map(number, standing[["ratio", "low", "high"]])
    return f"{mean} ({low} to {high})" if mean and low else mean or "not comparable"


def label(change: str, judge: str) -> str:
    return change if change == judge else f"{change}_judged_on_{judge}"


def overview(table: pd.DataFrame, brief: bool = False) -> pd.DataFrame:
    """The means as text. End-to-end robustness has its standard error, and its lowest cell."""
    means, names = over_repeats(table, []), metric_names(table)
    users = [name for name in names[len(METRICS) :] if not name.startswith(NOTED)]
    names = [*_MAIN_METRICS, *users] if brief else names
    text = pd.DataFrame({name: means[name].map(number) for name in names}, dtype=object)
    errors = [f" ± {error:.3f}" if error >= 0 else "" for error in means["end_to_end_se"]]
    text["end_to_end"] += pd.Series(errors, dtype=object)
    keys = {"method": means["method"], "knob": means["knob"].map(knob_text)}
    cells = over_repeats(table, CELL)
    if len(cells) > len(means):
        lowest = cells.groupby(["method", cells["knob"].map(knob_text)])["end_to_end"].min()
        beside = [number(lowest[key]) for key in zip(*keys.values())]
        text.insert(names.index("end_to_end") + 1, "lowest_cell", beside)
    return text.assign(**keys).set_index(list(keys))


def in_one_column(standings: pd.DataFrame) -> pd.DataFrame:
    """The comparable methods, cheapest first, in a table that fits a column of a paper."""
    shown = standings[standings["comparable"] > 0].sort_values("ratio")

    def joined(first: str, sign: str, second: str) -> list[str]:
        pairs = zip(shown[first], shown[second])
        return [f"{_short(a)}{sign}{_short(b)}" if pd.notna(a) else "" for a, b in pairs]

    columns = {
        "cells": joined("comparable", "/", "cells"),
        "ratio": list(map(_short, shown["ratio"])),
        "repeats": joined("low", "--", "high"),
        "datasets": joined("datasets_low", "--", "datasets_high"),
    }
    return pd.DataFrame(columns, index=shown.index)


def _short(value: float) -> str:
    return str(value) if isinstance(value, numbers.Integral) else f"{value:.2f}"


def to_latex(table: pd.DataFrame, highlight: Collection[str]) -> str:
    """A `tabular` for the booktabs package. The names in `highlight` are bold."""
    is_numbered = table.index.names == [None] and table.index.dtype.kind == "i"
    table, escapes = table.reset_index(drop=is_numbered), str.maketrans(_ESCAPES)

    def line(cells: list[Label]) -> str:
        texts = [number(cell).translate(escapes) or "--" for cell in cells]
        is_bold = [isinstance(cell, str) and cell in highlight for cell in cells]
        joined = " & ".join(f"\\textbf{{{t}}}" if bold else t for t, bold in zip(texts, is_bold))
        # A leading [ or * would be read as an argument of the line break above.
        return re.sub(r"^(?=[\[*])", "{}", joined) + r" \\"

    body = [line(list(row)) for row in table.itertuples(index=False, name=None)]
    is_numeric = [all(re.match(r"-?\d|$", number(c)) for c in cells) for _, cells in table.items()]
    sides = "".join("r" if numeric else "l" for numeric in is_numeric)
    head = [f"\\begin{{tabular}}{{{sides}}}", r"\toprule", line(list(table.columns)), r"\midrule"]
    return "\n".join([*head, *body, r"\bottomrule", r"\end{tabular}", ""])
