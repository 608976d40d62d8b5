"""Do the rows come in groups, such as the months of one customer?

A resample of single rows keeps nearly every group, so our models would differ far less than
retrainings on new customers do.
"""

from __future__ import annotations

import re
from typing import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import ndtri
from scipy.stats import rankdata

from .._types import Name
from ..features import Schema
from ..models.recipe import Recipe
from .refusals import Refusal, RowsCluster

_FEWEST_IDS = 30  # a column with fewer values is a category, such as a branch
_LEAST_REPEATED = 0.05  # of the rows; fewer change a model's variance by less than that
_ALIKE = 0.5  # the correlation between two rows of a group, from which they are one person's
_NAMES_AN_ID = re.compile(
    r"(^|[^a-z])(id|uuid|key|ssn|customer|client|account|patient|user|member|person|subject)$"
)
_N_TRIED, _MOST_ROWS = 100, 20_000  # tell a share to within 0.05, in little time
_LARGEST_GROUP = 128
_FINE = 20  # values, from which a column is a measurement and no category
_FEW_EQUAL = 0.2  # the share of rows that may have an equal by chance
# A group ends where twice as many neighbours reach this many times as far. Among independent rows
# in two dimensions or more, they reach at most 1.4 times as far on average.
# A smaller leap will do if the labels change far more across it. Each pair is a leap, and how
# often the labels may differ before it, against after it.
_SIGNS = ((2.5, 0.7), (1.5, 0.2))
_FEWEST_DIFFERENCES = 8  # fewer pairs with different labels are chance
_MOST_ROWS_CLUSTER = 0.5  # real tables have up to a third of their rows twice


def best_identifier(
    candidates: Mapping[Name, np.ndarray], points: np.ndarray, schema: Schema
) -> Name | None:
    """Of some columns, given as codes: the one that says whose each row is, and repeats."""
    ranks = {}
    for name, codes in candidates.items():
        n_groups = codes.max() + 1
        if n_groups < _FEWEST_IDS or n_groups > (1 - _LEAST_REPEATED) * len(codes):
            continue
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()
        is_named = bool(_NAMES_AN_ID.search(re.sub(r"[_ ]?(no|nr|num|number)$", "", words)))
        if name not in schema.names:
            are_alike = _are_alike(points, codes)
            if is_named or are_alike:  # a customer's goes before an agent's that cuts across it
                ranks[name] = (not are_alike, n_groups)
        # The model reads it, so it may be a product's or a shop's, which the next table has too.
        elif is_named and _are_alike(np.delete(points, schema.position(name), axis=1), codes):
            ranks[name] = (False, n_groups)
    return min(ranks, key=ranks.__getitem__, default=None)


def _are_alike(points: np.ndarray, codes: np.ndarray) -> bool:
    """Whether, in at least half of the columns, a row resembles the next one of its group."""
    order = np.argsort(codes, kind="stable")
    follows = np.diff(codes[order]) == 0
    ranks = pd.DataFrame(points).rank()
    ranks = ranks.loc[:, ranks.std() > 0]
    unexplained = ((ranks.iloc[order].diff()[1:][follows]) ** 2).mean() / (2 * ranks.var())
    return bool(1 - unexplained.median() > _ALIKE)


def check(table: Recipe, points: np.ndarray, schema: Schema) -> Iterator[Refusal]:
    """Do most rows have near twins outside their group, which share their label too?"""
    if table.y.ndim > 1 or table.y.dtype.names:
        return
    order = np.random.default_rng(0).permutation(len(points))[:_MOST_ROWS]
    labels = pd.factorize(table.y[order])[0] if table.has_classes else rankdata(table.y[order])
    # As normal scores, so that neither a unit nor a long tail counts.
    ranks = pd.DataFrame(points[order]).rank().fillna(0.5).to_numpy()
    rows, columns = ndtri(ranks / (len(ranks) + 1)), np.arange(points.shape[1])
    is_fine = pd.DataFrame(ranks).nunique().to_numpy() >= _FINE
    # A cluster that is most of a class is that class, and no customer.
    class_sizes = np.bincount(labels)[labels] if table.has_classes else np.full(len(order), np.inf)
    while len(columns) > 1 and tells_people_apart(rows[:, columns]):
        kept = rows[:, columns]
        nearest, distances = _neighbours(kept)
        # Along a single fine column, leaps are usual: they come where a category has no more rows.
        can_be_twins = (distances == 0) | (is_fine[columns].sum() > 1)
        can_be_twins &= 4 * 2 ** np.arange(nearest.shape[1]) <= class_sizes[: len(nearest), None]
        differences = np.abs(labels[nearest] - labels[: len(nearest), None])
        differences = differences > 0 if table.has_classes else differences
        share = max(_clustering(distances, can_be_twins, differences, *sign) for sign in _SIGNS)
        if table.groups is not None:
            groups = table.groups[order]
            share *= np.mean(groups[nearest[:, 0]] != groups[: len(nearest)])
        if share > _MOST_ROWS_CLUSTER:
            yield RowsCluster(
                f"The rows seem to come in groups, such as the months of one customer: {share:.0%} "
                "of them have near twins, mostly with the same label. Resampled one by one, they "
                "would make retrainings look far more alike than they are. Pass fit(..., groups=), "
                "with a column's name or a customer for each row.",
                {"share": share},
            )
            return
        # Some columns, such as a balance, change within a group. Try again without the likeliest.
        gaps = np.abs(kept[: len(nearest)] - kept[nearest[:, 0]]).mean(axis=0)
        unexplained = gaps / np.abs(kept - np.roll(kept, 1, axis=0)).mean(axis=0).clip(min=1e-9)
        columns = columns[np.argsort(unexplained, kind="stable")[: 2 * len(columns) // 3]]


def tells_people_apart(rows: np.ndarray) -> bool:
    """Whether a row would hardly ever have an equal, if the columns were independent."""
    counts = (np.unique(column, return_counts=True)[1] for column in np.nan_to_num(rows.T))
    return bool(
        np.prod([((count / len(rows)) ** 2).sum() for count in counts]) * len(rows) < _FEW_EQUAL
    )


def _neighbours(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions and distances of the first rows' nearest, second, fourth and so on."""
    distances = cdist(rows[:_N_TRIED], rows)
    np.fill_diagonal(distances, np.inf)
    reach = min(_LARGEST_GROUP, max(1, 2 * len(rows) // _FEWEST_IDS))
    places = 2 ** np.arange(int(np.log2(reach)) + 1) - 1
    nearest = np.argpartition(distances, places, axis=1)[:, places]
    return nearest, np.take_along_axis(distances, nearest, axis=1)


def _clustering(
    distances: np.ndarray,
    can_be_twins: np.ndarray,
    differences: np.ndarray,
    leap: float,
    closer: float,
) -> float:
    """The share of rows in tight groups; 0 if a group's labels are no closer than strangers'."""
    leaps = (distances[:, 1:] > leap * distances[:, :-1]) & can_be_twins[:, :-1]
    twinned = np.flatnonzero(leaps.any(axis=1))
    if not len(twinned):
        return 0.0
    last = leaps.shape[1] - 1 - leaps[twinned, ::-1].argmax(axis=1)
    within, beyond = (differences[twinned, place].sum() for place in (last, last + 1))
    is_telling = within < closer * beyond and beyond >= _FEWEST_DIFFERENCES
    return len(twinned) / len(leaps) if is_telling else 0.0
