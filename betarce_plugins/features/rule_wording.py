"""The learnt rules in words."""

from __future__ import annotations

from typing import NamedTuple, cast

from .._types import Name
from .columns import FEW_LEVELS, written
from .rules import Formula, Implication
from .schema import Schema

_CASES_SHOWN = 3


class Rule(NamedTuple):
    """Something that every training row obeys.

    Attributes:
        kind: "formula", "order" or "implication".
        features: Those that it is about.
        sentence: The rule in words, which `str` gives too.
    """

    kind: str
    features: tuple[Name, ...]
    sentence: str

    def __str__(self) -> str:
        return self.sentence


def described(schema: Schema) -> list[Rule]:
    def rule(kind: str, sentence: str, *features: int) -> Rule:
        return Rule(kind, tuple(schema.names[j] for j in features), sentence)

    label, (orders, implications, formulas) = schema.label, schema.rules
    return [
        *(
            rule("formula", f"{label(f.result)} is {expression(schema, f)}", f.result, *f.terms)
            for f in formulas
        ),
        *(rule("order", f"{label(j)} never exceeds {label(k)}", j, k) for j, k in orders),
        *(rule("implication", _implication(schema, each), *each[:2]) for each in implications),
    ]


def listed_codes(schema: Schema) -> str:
    """Such as "-9, -8 in debt, loans; 999 in days"."""
    columns: dict[str, list[str]] = {}
    for j in schema.has_codes.nonzero()[0].tolist():
        codes = ", ".join(
            written(cast(float, schema.in_units(j, code))) for code in schema.codes[j]
        )
        columns.setdefault(codes, []).append(schema.label(j))
    return "; ".join(f"{codes} in {', '.join(names)}" for codes, names in columns.items())


def expression(schema: Schema, formula: Formula) -> str:
    """Such as "100 * debt / income"."""
    terms, constant = list(map(schema.label, formula.terms)), formula.constant
    if not formula.is_sum:
        return _times(constant, (" * " if formula.weights[1] > 0 else " / ").join(terms))
    parts = [(weight, _times(abs(weight), term)) for weight, term in zip(formula.weights, terms)]
    parts += [(constant, written(abs(constant)))] if constant else []
    parts.sort(key=lambda part: part[0] < 0)
    text = " ".join(f"{'-' if weight < 0 else '+'} {part}" for weight, part in parts)
    return text[2:] if text.startswith("+") else text


def _times(factor: float, text: str) -> str:
    if abs(factor) < 1:
        return f"{text} / {written(round(1 / factor))}"
    return text if factor == 1 else f"{written(factor)} * {text}"


def _implication(schema: Schema, rule: Implication) -> str:
    source, target = schema.label(rule.source), schema.label(rule.target)
    n_levels = max(len(getattr(schema.features[j], "levels", ())) for j in rule[:2])
    if len(rule.cases) > _CASES_SHOWN or n_levels > FEW_LEVELS:  # they may be employers or towns
        count = f"{len(rule.cases)} of its values" if len(rule.cases) > 1 else "one of its values"
        return f"{source} decides {target}, for {count}"
    return "; ".join(
        f"where {source} is {schema.written(rule.source, when)}, "
        f"{target} is {schema.written(rule.target, then)}"
        for when, then, _ in rule.cases
    )
