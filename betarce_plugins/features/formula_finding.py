"""Finding the numbers that are an exact sum, difference, ratio or product of others.

Some rows suggest each formula, and all must bear it out.
"""

from __future__ import annotations

import re
from itertools import chain
from typing import Iterator, Sequence

import numpy as np

from .protected import words
from .rules import Formula
from .schema import Schema

_SAMPLE = 2000  # rows, which must outnumber the columns for a sum to show
_FEWEST_ROWS = 20  # with another result than the commonest; no accident fits so many
_UNEXPLAINED = 0.01  # of a column's deviation, which rounding may leave
_FEWEST_STEPS = 20  # in a result's range, for it to count as rounded
_N_TELLING = 12  # rows on which a ratio is tried first
_COMPUTED = re.compile(
    r"\b(total|sum|net|diff|difference|gap|ratio|disposable|remaining|left|surplus|available)\b"
)


def find_formulas(schema: Schema, amounts: np.ndarray) -> list[Formula]:
    """`amounts` are shuffled training rows, with NaN for all that is no amount."""
    numbers = np.flatnonzero(~schema.categorical & (schema.low < schema.high))
    sample = amounts[:_SAMPLE]
    suggested = chain(_sums(schema, sample, numbers), _ratios(schema, sample, numbers))
    proven = [each for each in suggested if _fits(each, sample) and _is_proven(each, amounts)]

    def likelihood_of_being_computed(formula: Formula) -> tuple[bool, bool, bool, int]:
        """Any member of a formula follows from the others. People add theirs last, unrounded."""
        j, name = formula.result, schema.names[formula.result]
        is_named = bool(_COMPUTED.search(words(name)))
        return name not in schema.protected, is_named, schema.precision.steps[j] is None, j

    kept: list[Formula] = []
    for formula in sorted(proven, key=likelihood_of_being_computed, reverse=True):
        is_new = all(formula.result != other.result for other in kept)
        if is_new and formula.result not in _sources(formula, kept):
            kept.append(formula)
    return sorted(kept, key=lambda formula: len(_sources(formula, kept)))


def _sources(formula: Formula, others: Sequence[Formula]) -> set[int]:
    """Its terms, and all that those follow from."""
    feeding = (other for other in others if other.result in formula.terms)
    return set(formula.terms).union(*(_sources(other, others) for other in feeding))


def _sums(schema: Schema, sample: np.ndarray, numbers: np.ndarray) -> Iterator[Formula]:
    """A QR decomposition shows which columns the earlier ones explain."""
    unexplained: dict[bytes, np.ndarray] = {}  # by the rows that a column has
    filled, free = np.nan_to_num(sample[:, numbers]), np.ones(len(numbers), dtype=bool)
    for i, j in enumerate(numbers.tolist()):
        present = ~np.isnan(sample[:, j])
        if present.sum() < i + _FEWEST_ROWS:
            continue
        if present.tobytes() not in unexplained:
            table = _standardised(filled[present])[0]
            unexplained[present.tobytes()] = np.abs(np.diag(np.linalg.qr(table, mode="r")))
        if not i or unexplained[present.tobytes()][i] > _UNEXPLAINED:
            continue
        earlier, free[i] = np.flatnonzero(free[:i]), False
        table, sizes = _standardised(filled[present][:, [*earlier, i]])
        shares = np.linalg.lstsq(table[:, :-1], table[:, -1], rcond=None)[0]
        rounding = np.linalg.norm(table[:, :-1] @ shares - table[:, -1])
        matter = np.abs(shares) > max(rounding, 1e-9)
        if matter.any():
            weights = (shares * sizes[-1] / sizes[:-1])[matter]
            yield from _solved(schema, sample, [*numbers[earlier[matter]].tolist(), j], weights)


def _standardised(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred = table - table.mean(axis=0)
    sizes = np.linalg.norm(centred, axis=0)
    sizes[sizes == 0] = 1
    return centred / sizes, sizes


def _solved(
    schema: Schema, sample: np.ndarray, members: list[int], weights: np.ndarray
) -> Iterator[Formula]:
    """The sum that gives the last member, solved for each member in turn."""
    balance = np.append(weights, -1)
    for i, j in enumerate(members):
        terms = members[:i] + members[i + 1 :]
        tidy = [_tidy(weight) for weight in (np.delete(balance, i) / -balance[i]).tolist()]
        formula = Formula(j, True, terms, tidy, 0.0, _slack(schema, j))
        rest = sample[:, j] - formula.of(sample)
        if not _fits(formula, sample) and not np.isnan(rest).all():
            formula = formula._replace(constant=float(np.rint(np.nanmedian(rest))))
        yield formula


def _ratios(schema: Schema, sample: np.ndarray, numbers: np.ndarray) -> Iterator[Formula]:
    """In logarithms, a ratio is a difference. Between two rows, its constant drops out too."""
    with np.errstate(divide="ignore"):
        logs = np.log(np.abs(sample[:, numbers]))
    logs[~np.isfinite(logs)] = np.nan
    for i, j in enumerate(numbers.tolist()):
        values, rows = np.unique(logs[:, i], return_index=True)
        rows = rows[~np.isnan(values)][::-1]
        if len(rows) < _N_TELLING:
            continue
        rows = rows[:: max(len(rows) // (2 * _N_TELLING), 1)][:_N_TELLING]  # rounded the least
        errors = _slack(schema, j) / np.abs(sample[rows, j]) + 1e-6
        steps, allowed = logs[rows[:-1]] - logs[rows[-1]], 2 * (errors[:-1] + errors[-1])
        for power in (-1, 1):
            first = steps[0, :, None] + power * steps[0]
            tops, others = np.nonzero(np.abs(first - steps[0, i]) <= allowed[0])
            misses = np.abs(steps[:, tops] + power * steps[:, others] - steps[:, [i]])
            fit = (misses <= allowed[:, None]).all(axis=0) & (tops != i) & (others != i)
            fit &= tops < others if power > 0 else tops != others
            for terms in numbers[np.column_stack([tops[fit], others[fit]])].tolist():
                formula = Formula(j, False, terms, [1, power], 1.0, _slack(schema, j))
                constant = np.median(sample[rows, j] / formula.of(sample[rows]))
                yield formula._replace(constant=_tidy(float(constant)))


def _tidy(factor: float) -> float:
    """The nearest of 1, 2, 3, ... and their inverses, such as 100 for a percentage."""
    if abs(factor) > 2 / 3:
        return float(round(factor))
    return 1 / round(1 / factor) if factor else 0.0


def _slack(schema: Schema, j: int) -> float:
    """Rounded to a few values, such as 0 and 1, anything that rises with a column would fit it."""
    step = schema.precision.steps[j] or 0
    return step / 2 if schema.high[j] - schema.low[j] >= _FEWEST_STEPS * step else 0.0


def _fits(formula: Formula, amounts: np.ndarray) -> bool:
    return bool(formula.holds(amounts)[_are_testable(formula, amounts)].all())


def _is_proven(formula: Formula, amounts: np.ndarray) -> bool:
    results = amounts[_are_testable(formula, amounts), formula.result]
    n_commonest = np.unique(results, return_counts=True)[1].max(initial=0)
    return len(results) - n_commonest >= _FEWEST_ROWS and _fits(formula, amounts)


def _are_testable(formula: Formula, amounts: np.ndarray) -> np.ndarray:
    """A row with a missing cell or a divisor of 0 may hold anything."""
    return np.isfinite(formula.of(amounts)) & np.isfinite(amounts[:, formula.result])
