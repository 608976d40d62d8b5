"""Was a class blown up before we saw the table?

Its made-up rows all stem from a few real ones. A resample keeps a trace of nearly each of those,
so our models would differ far less than retrainings on new people do.
"""

from __future__ import annotations

from itertools import product
from typing import Iterator

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from ..features import Schema
from ..models.recipe import Recipe
from .clusters import tells_people_apart
from .refusals import Oversampled, Refusal

_N_TRIED, _MOST_ROWS = 100, 20_000  # of each class: a share to within 0.05, and in little time
_MOST_CLASSES = 10
_N_NEIGHBOURS = 24  # SMOTE joins a row to one of its five nearest; made-up rows lie between
_FEWEST_ROWS = 30  # of a class whose shares mean something
# Chance puts rows of every class between others, or on top of them, where numbers are coarse. So
# a class must stand out by this share, and by this factor.
_LEAST_EXCESS, _LEAST_FACTOR = 0.25, 3
_AS_LARGE = 0.8  # chance grows with the number of rows, so a smaller class is no comparison
_ROUNDING = 1e-5  # of a column's range; what float32 or a text file takes off
_REMEDY = (
    "Retrainings on new people would differ far more than resamples of this table. Put the sampler "
    "inside the model: model = imblearn.pipeline.make_pipeline({}(), estimator).fit(X, y), with "
    "the rows from before oversampling, and give BetaRCE that model and those rows."
)


def check(table: Recipe, points: np.ndarray, schema: Schema) -> Iterator[Refusal]:
    if not table.has_classes:
        return
    codes, classes = pd.factorize(table.y)
    sizes = np.bincount(codes)
    large = [code for code in np.argsort(-sizes)[:_MOST_CLASSES] if sizes[code] >= _FEWEST_ROWS]
    members = {classes.tolist()[code]: points[codes == code] for code in large}
    units = np.array([_unit(column) for column in points.T])
    shares = pd.DataFrame([_shares_between(rows, units, schema) for rows in members.values()])
    signs = [(shares[way], "lie on a line between two others", "SMOTE") for way in shares]
    # Without fine numbers, the people of one class may well be all alike.
    if table.groups is None and tells_people_apart(points[:, ~schema.categorical]):
        copies = pd.Series(list(map(_share_of_copies, members.values())))
        signs.append((copies, "are copies of others", "RandomOverSampler"))
    excess = _LEAST_EXCESS * (2 if len(members) > 2 else 1)  # of many, one stands out by chance
    for (by_class, what, sampler), (i, label) in product(signs, enumerate(members)):
        usual = by_class[sizes[large] >= _AS_LARGE * sizes[large[i]]].min()
        if by_class[i] > max(usual + excess, usual * _LEAST_FACTOR):
            yield Oversampled(
                f"The table looks oversampled: {by_class[i]:.0%} of the rows of class {label!r} "
                f"{what}, against {usual:.0%} in another class. {_REMEDY.format(sampler)}",
                {"share": float(by_class[i]), "usual_share": float(usual)},
            )
            return


def _share_of_copies(rows: np.ndarray) -> float:
    """The commonest row does not count, since it may be that of all dormant accounts."""
    counts = pd.util.hash_pandas_object(pd.DataFrame(rows), index=False).value_counts()
    return float((counts.to_numpy()[1:] - 1).sum() / len(rows))


def _unit(column: np.ndarray) -> float:
    """What 1 has become, if these were whole numbers before they were scaled; and else 0."""
    gaps = np.diff(np.unique(column[np.isfinite(column)]))
    multiples = gaps / gaps.min(initial=np.inf)
    return float(gaps.min()) if len(gaps) and np.allclose(multiples, multiples.round()) else 0.0


def _shares_between(points: np.ndarray, units: np.ndarray, schema: Schema) -> np.ndarray:
    """The share of rows that lie between two near ones: in all columns, and in the numbers alone.

    The first is rarer by chance. The second finds SMOTENC, which takes categories by a vote.
    """
    is_number = ~schema.categorical
    rows = pd.DataFrame(points).fillna(0).drop_duplicates().to_numpy()
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]]
    precisions = np.array([getattr(feature, "precision", None) or 0 for feature in schema.features])
    steps = np.where(precisions, precisions, units)
    numbers = (rows / np.maximum(steps, _ROUNDING * schema.scale))[:, is_number]  # in steps
    # In the units before any scaling, as SMOTE finds its neighbours.
    raw = (rows / np.where((precisions == 0) & (units > 0), units, 1))[:, is_number]
    distances = cdist(raw[:_N_TRIED], raw)
    count = min(_N_NEIGHBOURS, len(rows) - 1)
    nearest = np.argpartition(distances, count, axis=1)[:, : count + 1]
    pairs = np.triu_indices(count + 1, 1)
    first, second = (nearest[:, ends].ravel() for ends in pairs)
    middle = np.repeat(np.arange(len(nearest)), len(pairs[0]))

    # The row lies within its ends in every number. That leaves few pairs for the finer test.
    for column in numbers.T:
        inside = (column[first] - column[middle]) * (column[second] - column[middle]) <= 0
        first, second, middle = first[inside], second[inside], middle[inside]
    on_line = _is_on_line(numbers[first] - numbers[middle], numbers[second] - numbers[middle])
    keeps_shared = ((rows[first] != rows[second]) | (rows[first] == rows[middle])).all(axis=1)
    found = [set(middle[on_line & keeps_shared]), set(middle[on_line])]
    return np.array([len(rows_found) for rows_found in found]) / len(nearest)


def _is_on_line(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether one share of the way from each first to its second comes within a step of 0."""
    span = np.where(first == second, 1e-9, first - second)
    low, high = np.sort([(first - 1) / span, (first + 1) / span], axis=0)
    # Unless the ends differ by more than rounding in two columns, any row between them would do.
    is_a_line = (np.abs(span) > 2).sum(axis=1) >= 2
    is_no_end = first.any(axis=1) & second.any(axis=1)
    return is_a_line & is_no_end & (low.max(axis=1, initial=0) <= high.min(axis=1, initial=1))
