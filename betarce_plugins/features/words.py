"""The user's own words for columns and classes, and their way of writing each number."""

from __future__ import annotations

import math
import re
import string
from typing import Mapping, NamedTuple

from .._types import Name
from .columns import written

_SPEC = re.compile(r"(?P<layout>.*?)(\.(?P<digits>\d+))?(?P<kind>[defg%]?)")
_MOST_DIGITS = 17  # of a float
_CLOSE = 1e-12  # a percentage is a product, which may be off in its last digit


class Words(NamedTuple):
    labels: Mapping[Name, str]
    formats: Mapping[Name, str]

    def label(self, name: Name) -> str:
        return self.labels.get(name, str(name))

    def quoted(self, name: Name) -> str:
        return repr(self.labels.get(name, name))

    def number(self, name: Name, value: float, exact: bool = True) -> str:
        """An `exact` value gets more digits than its format has, if it needs them."""
        if name not in self.formats:
            return written(value)
        return _formatted(self.formats[name], value, exact)


def check_format(name: Name, template: object) -> None:
    try:
        parts = list(string.Formatter().parse(template)) if isinstance(template, str) else []
        fields = [(field, conversion) for _, field, _, conversion in parts if field is not None]
        if fields in ([("", None)], [("0", None)]):
            _formatted(str(template), 1234.5, exact=True)
            return
    except (ValueError, LookupError):
        pass
    raise ValueError(
        f'formats[{name!r}] must be a text with one field for the number, such as "€{{:,.0f}}", '
        f'"{{:.1%}}" or "{{}} months"; got {template!r}.'
    )


def _formatted(template: str, value: float, exact: bool) -> str:
    return "".join(
        text + ("" if field is None else _digits(spec or "", float(value), exact))
        for text, field, spec, _ in string.Formatter().parse(template)
    )


def _digits(spec: str, value: float, exact: bool) -> str:
    parts = _SPEC.fullmatch(spec)
    assert parts is not None  # each part is optional
    layout, kind = parts["layout"], parts["kind"].replace("d", "f")
    if parts["digits"] is None:  # as many as it needs
        kind, exact = kind or "f", True
    digits = int(parts["digits"] or 0)
    while exact and digits < _MOST_DIGITS:
        shown = float(format(value, f".{digits}{kind}").rstrip("%"))
        if math.isclose(shown / 100 if kind == "%" else shown, value, rel_tol=_CLOSE):
            break
        digits += 1
    return format(value, f"{layout}.{digits}{kind}")
