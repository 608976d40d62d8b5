"""Finding the orders and implications that no training row breaks, and chance cannot explain.

Each is tested against the same table with its columns shuffled apart.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Iterator

import numpy as np
import pandas as pd

from .columns import FEW_LEVELS
from .formula_finding import find_formulas
from .rules import Case, Implication, Order, Rules
from .schema import Schema

_FALSE_ALARMS = 0.005  # the chance of any false order, and of any false implication (Bonferroni)
_SAMPLE = 2000  # rows: enough to show which values are common, and to prove any order
_FIRST_ROWS, _GROWTH = 32, 8  # a few rows refute nearly every rule, so the others are read late
_FEW_VALUES, _COMMON = 32, 0.05  # of a number with more values, only those with this share count
_RUN = 3  # values in the middle of a count: if just one forces something, that is a tendency
_MISSING, _UNCOMMON = -2, -1


def find_rules(schema: Schema, points: np.ndarray, n_groups: int | None = None) -> Rules:
    """`n_groups` is how many independent groups the rows form, if they belong together."""
    order = np.random.default_rng(0).permutation(len(points))  # so that the first are a sample
    points = np.asfortranarray(points[order])
    amounts, independence = schema.amounts(points), (n_groups or len(points)) / len(points)
    formulas = find_formulas(schema, amounts)
    # A formula says all there is to say about its result and a term.
    tied = {pair for f in formulas for j in f.terms for pair in ((j, f.result), (f.result, j))}
    orders = [pair for pair in _orders(amounts, independence) if pair not in tied]
    implications = _implications(schema, points, independence)
    needed = (_without_needless_cases(schema, each, orders) for each in implications)
    kept = [each for each in needed if each.cases and each[:2] not in tied]
    return Rules(orders, _without_contrapositives(schema, kept), formulas)


def _orders(amounts: np.ndarray, independence: float) -> Iterator[Order]:
    numbers = np.flatnonzero(~np.isnan(amounts).all(axis=0))
    first = amounts[:_FIRST_ROWS, numbers]
    unrefuted = np.array([~(first[:, [i]] > first).any(axis=0) for i in range(len(numbers))])
    level = np.log(_FALSE_ALARMS / max(len(numbers), 1) ** 2) / independence
    ordered: dict[int, np.ndarray] = {}
    for small, large in numbers[np.argwhere(unrefuted)].tolist():
        ours, theirs = amounts[:, small], amounts[:, large]
        if small == large or (ours[:_SAMPLE] > theirs[:_SAMPLE]).any():
            continue
        for j in {small, large} - set(ordered):
            ordered[j] = np.sort(amounts[~np.isnan(amounts[:, j]), j])
        if ordered[small][-1] <= ordered[large][0] or (ours > theirs).any():
            continue
        pair = ordered[small], ordered[large]
        if min(map(len, pair)) < len(amounts):
            both = ~np.isnan(ours + theirs)
            pair = np.sort(ours[both]), np.sort(theirs[both])
        if _log_chance_of_order(*pair) < level:
            yield Order(small, large)


def _log_chance_of_order(small: np.ndarray, large: np.ndarray) -> float:
    """That a random pairing of these sorted values keeps the order, from the greatest down."""
    greatest = small[::-1][:_SAMPLE]
    taken = np.arange(len(greatest))
    fitting = len(large) - np.searchsorted(large, greatest) - taken
    return float(np.log(fitting / (len(large) - taken)).sum())


def _implications(schema: Schema, points: np.ndarray, independence: float) -> Iterator[Implication]:
    listed = [_common_values(schema, j, column) for j, column in enumerate(points.T)]
    features = [j for j, values in enumerate(listed) if len(values)]
    if len(features) < 2:
        return
    codes = np.array([_positions(listed[j], points[:, j]) for j in features])
    # By feature and value. The last two places are those of _MISSING and _UNCOMMON.
    shares = np.ones((len(features), max(map(len, listed)) + 2))
    for i, row in enumerate(codes):
        counts = np.bincount(row[row >= 0])
        shares[i, : len(counts)] = counts / (row != _MISSING).sum()
    n_tests = sum(len(values) + 1 for values in listed) * len(features)
    level = np.log(_FALSE_ALARMS / n_tests) / independence
    for i, source in enumerate(features):
        by_target = defaultdict(list)
        for when, target, then, count in _unrefuted(codes, i, shares):
            by_target[target].append((when, then, (count - 1) * np.log(shares[target, then])))
        n_repeated = (np.bincount(codes[i, codes[i] >= 0]) > 1).sum()
        for target, found in by_target.items():
            # If each value forces one, as a town does its state, the common ones prove the rare.
            is_map = len(found) == n_repeated and sum(chance for *_, chance in found) < level
            pairs = [(when, then) for when, then, chance in found if is_map or chance < level]
            is_count = len(listed[source]) > FEW_LEVELS and not schema.categorical[source]
            if is_count and len(pairs) < _RUN:
                ends = (schema.low[source], schema.high[source], *schema.codes[source])
                pairs = [(when, then) for when, then in pairs if listed[source][when] in ends]
            j = features[target]
            thens = {then: listed[j][then] for _, then in pairs}
            others = {k: _otherwise(schema, points, source, j, thens[k]) for k in thens}
            cases = [Case(listed[source][when], thens[k], others[k]) for when, k in pairs]
            yield Implication(source, j, cases)


def _common_values(schema: Schema, j: int, column: np.ndarray) -> list[float]:
    """The values that can force another, or be forced. A constant feature has none."""
    if not schema.categorical[j]:
        sample = column[:_SAMPLE]
        values, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
        if len(values) > _FEW_VALUES:
            return values[counts >= _COMMON * counts.sum()].tolist()
    values = np.sort(pd.unique(column))
    values = values[~np.isnan(values)]
    return values.tolist() if len(values) > 1 else []


def _positions(values: list[float], column: np.ndarray) -> np.ndarray:
    positions = pd.Index(values).get_indexer(column).astype(np.min_scalar_type(-len(values) - 2))
    positions[np.isnan(column)] = _MISSING
    return positions


def _unrefuted(
    codes: np.ndarray, source: int, shares: np.ndarray
) -> Iterator[tuple[int, int, int, int]]:
    """Each value of the source and target whose rows agree, with that value and their number."""
    order = np.argsort(codes[source], kind="stable")
    starts = np.searchsorted(codes[source, order], np.arange(shares.shape[1]))
    for when in np.flatnonzero(np.diff(starts) > 1).tolist():
        rows, size = order[starts[when] : starts[when + 1]], _FIRST_ROWS
        thens = codes[:, rows[:size]].max(axis=1)
        targets = np.flatnonzero((thens >= 0) & (np.arange(len(codes)) != source))
        while len(targets):
            cells = codes[np.ix_(targets, rows[:size])]
            agree = ((cells == thens[targets, None]) | (cells == _MISSING)).all(axis=1)
            targets, cells = targets[agree], cells[agree]
            if size >= len(rows):
                for target, count in zip(targets.tolist(), (cells != _MISSING).sum(axis=1)):
                    yield when, target, int(thens[target]), int(count)
                break
            size *= _GROWTH


def _otherwise(schema: Schema, points: np.ndarray, source: int, target: int, then: float) -> float:
    for rows in (points[:_SAMPLE], points):
        values = rows[(rows[:, target] != then) & ~np.isnan(rows[:, target]), source]
        values = np.sort(values[~np.isnan(values) & ~np.isin(values, schema.codes[source])])
        if len(values) and schema.categorical[source]:
            return float(np.bincount(values.astype(int)).argmax())
        if len(values):
            return float(values[len(values) // 2])
    return float(schema.low[source])


def _without_needless_cases(schema: Schema, rule: Implication, orders: list[Order]) -> Implication:
    """Nobody enters or leaves a code, and an order already binds at the ends of the ranges."""
    source, target, low, high = rule.source, rule.target, schema.low, schema.high

    def is_needless(when: float, then: float) -> bool:
        if when in schema.codes[source] and then in schema.codes[target]:
            return True
        is_lowest = Order(target, source) in orders and when == then == low[target]
        return is_lowest or (Order(source, target) in orders and when == then == high[target])

    return rule._replace(cases=[case for case in rule.cases if not is_needless(*case[:2])])


def _without_contrapositives(schema: Schema, rules: list[Implication]) -> list[Implication]:
    """Between two features of two levels each, a rule in one direction says it all."""
    is_flag, pairs = schema.categorical & (schema.high == 1), {rule[:2] for rule in rules}
    repeats = {(j, k) for j, k in pairs if j > k and (k, j) in pairs and is_flag[[j, k]].all()}
    return [rule for rule in rules if rule[:2] not in repeats]
