"""Tables for a paper. pandas' own need Jinja2, and differ from version to version."""

from __future__ import annotations

import numbers
import re
from typing import Collection

import numpy as np
import pandas as pd

from ..._types import Label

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


def to_latex(table: pd.DataFrame, highlight: Collection[str]) -> str:
    """A `tabular` for the booktabs package. The names in `highlight` are bold."""
    is_numbered = table.index.names == [None] and table.index.dtype.kind == "i"
    table = table.reset_index(drop=is_numbered)

    def line(cells: list[Label]) -> str:
        texts = [_escaped(number(cell)) or "--" for cell in cells]
        is_bold = [isinstance(cell, str) and cell in highlight for cell in cells]
        joined = " & ".join(f"\\textbf{{{t}}}" if bold else t for t, bold in zip(texts, is_bold))
        return re.sub(r"^(?=[\[*])", "{}", joined) + r" \\"  # or the line before would take it in

    body = [line(list(row)) for row in table.itertuples(index=False, name=None)]
    sides = "".join("r" if _is_numeric(column) else "l" for _, column in table.items())
    head = [f"\\begin{{tabular}}{{{sides}}}", r"\toprule", line(list(table.columns)), r"\midrule"]
    return "\n".join([*head, *body, r"\bottomrule", r"\end{tabular}", ""])


def _escaped(text: str) -> str:
    return text.translate(str.maketrans(_ESCAPES))


def _is_numeric(column: pd.Series) -> bool:
    return all(re.match(r"-?\d|$", number(cell)) for cell in column)
