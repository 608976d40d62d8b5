"""Restating an estimator's splits as splits on the points, so that no preprocessing has to run."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...features.grid import Grid
from ...models.fast_paths import Unsuitable
from ...models.libraries.trees import LEAF, Trees
from ..preprocessing import Preprocessing
from .ensemble import Ensemble, distinct_cuts, distinct_sets, starts_of

# A value within this share of a range from a cut is too close to place by our own arithmetic.
_CLOSE = 1e-6
_ROUNDING = 1e-14  # what a scaler's few operations can add up to
_ZERO = 1e-35  # LightGBM's bound for a zero


class Sources:
    """For each of the estimator's columns, the one feature that it is made from.

    Attributes:
        when_missing: What the column holds if that feature is missing.
        takes_missing: For each feature, whether the transformers accept a missing value in it.
    """

    def __init__(self, real: Preprocessing) -> None:
        self.takes_missing, without = _without_each_feature(real)
        moves = real.weights.tocoo()
        depends = (without != real.corner) & self.takes_missing[:, None]
        depends[real.expansion.features[moves.row], moves.col] = True
        if (depends.sum(axis=0) > 1).any():
            raise Unsuitable("the preprocessing mixes several features into one column")
        self.feature = depends.argmax(axis=0)
        self.when_missing = without[self.feature, np.arange(len(self.feature))]
        self.slope = np.zeros(len(self.feature))
        self.slope[moves.col] = moves.data
        self.is_number = ~real.schema.categorical[self.feature]


def _without_each_feature(real: Preprocessing) -> tuple[np.ndarray, np.ndarray]:
    """Which features may be missing, and the columns when each is: (features, columns)."""
    low, categorical = real.schema.low, real.schema.categorical
    for allowed in (np.ones_like(categorical), ~categorical):
        try:
            return allowed, real.real(np.where(np.diag(allowed), np.nan, low))
        except (TypeError, ValueError):  # as from an encoder that never saw a missing value
            continue
    return np.zeros_like(categorical), np.tile(real.corner, (len(low), 1))


def place(trees: Trees, real: Preprocessing, sources: Sources) -> Ensemble:
    trees = _with_zeros_as_splits(_with_a_split_in_each(trees), sources)
    splits = np.flatnonzero(trees.left != LEAF)
    on_number = sources.is_number[trees.column[splits]]
    numeric, levelled = splits[on_number], splits[~on_number]
    if np.isin(numeric, list(trees.left_values)).any():
        raise Unsuitable("the trees take a number for a category; name it in categorical=")
    groups, node_cuts, numeric_mirrored = _on_numbers(trees, numeric, real, sources)
    sets, levelled_mirrored = _on_levels(trees, levelled, real, sources)
    cuts, cut_groups, of_cuts = distinct_cuts(groups, node_cuts, len(real.schema.names))
    levels, level_sets, of_sets = distinct_sets(sets)

    questions, mirrored = np.empty(len(splits), dtype=int), np.empty(len(splits), dtype=bool)
    questions[on_number], questions[~on_number] = of_cuts, len(cuts) + of_sets
    mirrored[on_number], mirrored[~on_number] = numeric_mirrored, levelled_mirrored
    is_leaf = trees.left == LEAF
    renumbered = np.where(is_leaf, ~(np.cumsum(is_leaf) - 1), np.cumsum(~is_leaf) - 1)
    children = renumbered[np.column_stack([trees.left[splits], trees.right[splits]])]
    children = np.where(mirrored[:, None], children[:, ::-1], children)
    return Ensemble(
        cuts,
        cut_groups,
        levels,
        level_sets,
        nodes=np.column_stack([questions, children]).astype(np.int32),
        values=_exactly_summable(trees.values[is_leaf], len(trees.roots)),
        roots=renumbered[trees.roots[np.argsort(trees.outputs, kind="stable")]].astype(np.int32),
        sums=starts_of(np.bincount(trees.outputs)),
    )


def _exactly_summable(values: np.ndarray, n_trees: int) -> np.ndarray:
    """The values without their last few bits, so that a sum of one leaf a tree never rounds.

    The order in which the kernel adds a point's leaves depends on the points beside it.
    """
    values = np.ascontiguousarray(values, dtype=float)
    _, exponent = np.frexp(n_trees * np.abs(values).max())
    unit = np.ldexp(1.0, exponent - np.finfo(float).nmant)
    return np.rint(values / unit) * unit


def _on_numbers(
    trees: Trees, nodes: np.ndarray, real: Preprocessing, sources: Sources
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's group and cut, and whether its children change places."""
    column, cut = trees.column[nodes], trees.cut[nodes]
    feature, slope, offset = sources.feature[column], sources.slope[column], real.offset[column]
    constant = np.where(offset <= cut, np.inf, -np.inf)  # as with an indicator of missing values
    placed = np.where(slope == 0, constant, (cut - offset) / np.where(slope == 0, 1, slope))
    mirrored = slope < 0

    # A split often lies exactly on a value, whose side then depends on its last bit once scaled.
    schema, near = real.schema, np.full(len(nodes), np.nan)
    is_scaled = ((slope != 1) | (offset != 0)) & np.isfinite(placed)
    for j in np.unique(feature[is_scaled]):
        some = is_scaled & (feature == j)
        grid = Grid.of_columns([schema.features[j]])
        if grid.rounds:
            near[some] = grid.snap(placed[some, None])[:, 0]
        else:  # any float may lie on it, and "at most" includes it
            placed[some] += (
                np.sign(slope[some]) * _ROUNDING * (schema.scale[j] + np.abs(placed[some]))
            )
    close = np.abs(near - placed) < _CLOSE * schema.scale[feature]
    values = _real_values(real, feature[close], near[close], column[close])
    is_low = (values <= cut[close]) ^ mirrored[close]
    placed[close] = np.where(
        is_low,
        np.maximum(placed[close], near[close]),
        np.minimum(placed[close], np.nextafter(near[close], -np.inf)),
    )
    filled = sources.when_missing[column]
    missing_left = np.where(np.isnan(filled), trees.missing_left[nodes], filled <= cut)
    return 2 * feature + (missing_left ^ mirrored), placed, mirrored


def _real_values(
    real: Preprocessing, features: np.ndarray, values: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """What each value of its feature becomes in its column. A point carries one of each feature."""
    distinct, starts, positions = distinct_cuts(features, values, len(real.schema.names))
    rows = positions - starts[features]
    points = np.tile(real.schema.low, (rows.max(initial=-1) + 1, 1))
    points[rows, features] = distinct[positions]
    return real.real_cells(points, rows, columns)


def _on_levels(
    trees: Trees, nodes: np.ndarray, real: Preprocessing, sources: Sources
) -> tuple[list[tuple[int, ...]], np.ndarray]:
    """For each node, the slots on its smaller side, and whether that is the right one."""
    by_column, expansion = real.weights.tocsc(), real.expansion
    zero_is_missing = np.broadcast_to(trees.zero_is_missing, trees.cut.shape)

    def sides(node: int) -> tuple[tuple[int, ...], bool]:
        column = trees.column[node]
        feature = sources.feature[column]
        first, n_levels = expansion.first_slots[feature], int(real.schema.high[feature]) + 1
        values = np.append(np.full(n_levels, real.corner[column]), sources.when_missing[column])
        stored = slice(*by_column.indptr[column : column + 2])
        values[by_column.indices[stored] - first] += by_column.data[stored]
        given = trees.left_values.get(node)
        left = values <= trees.cut[node] if given is None else np.isin(values, given)
        left[np.isnan(values) | (zero_is_missing[node] & (values == 0))] = trees.missing_left[node]
        mirrored = left.mean() > 0.5
        slots = np.append(first + np.arange(n_levels), -1 - feature)
        return tuple(slots[left ^ mirrored].tolist()), bool(mirrored)

    known: dict[tuple[object, ...], tuple[tuple[int, ...], bool]] = {}
    placed = []
    parts = (trees.column, trees.cut, trees.missing_left, zero_is_missing)
    for node, *question in zip(nodes.tolist(), *(part[nodes].tolist() for part in parts)):
        key = (*question, id(trees.left_values.get(node)))
        placed.append(known[key] if key in known else known.setdefault(key, sides(node)))
    return [slots for slots, _ in placed], np.array([flag for _, flag in placed], dtype=bool)


def _with_a_split_in_each(trees: Trees) -> Trees:
    """A tree that is a single leaf gets a split that leads there either way."""
    bare = np.flatnonzero(trees.left[trees.roots] == LEAF)
    roots, leaves = trees.roots.copy(), trees.roots[bare]
    roots[bare] = len(trees.left) + np.arange(len(bare))
    return _extended(replace(trees, roots=roots), leaves, leaves, np.zeros_like(bare), 0)


def _with_zeros_as_splits(trees: Trees, sources: Sources) -> Trees:
    """Where zero counts as missing and so goes against a cut, two more splits pick it out."""
    zero_left = trees.cut >= 0
    odd = (trees.left != LEAF) & trees.zero_is_missing & (zero_left != trees.missing_left)
    odd = np.flatnonzero(odd & sources.is_number[np.maximum(trees.column, 0)])
    sides = trees.left[odd], trees.right[odd]
    usual, of_missing = np.where(zero_left[odd], sides, sides[::-1])
    first = len(trees.left) + np.arange(len(odd))
    left, right = trees.left.copy(), trees.right.copy()
    left[odd], right[odd] = np.where(zero_left[odd], (first, of_missing), (of_missing, first))
    trees = replace(trees, left=left, right=right)
    trees = _extended(trees, usual, first + len(odd), trees.column[odd], -_ZERO)
    return _extended(trees, of_missing, usual, trees.column[odd], _ZERO)


def _extended(
    trees: Trees, left: np.ndarray, right: np.ndarray, column: np.ndarray, cut: float
) -> Trees:
    """The trees with further splits appended, which no missing value reaches."""
    never = np.zeros(len(left), dtype=bool)
    return replace(
        trees,
        left=np.append(trees.left, left),
        right=np.append(trees.right, right),
        column=np.append(trees.column, column),
        cut=np.append(trees.cut, np.full(len(left), cut)),
        missing_left=np.append(trees.missing_left, never),
        values=np.vstack([trees.values, np.zeros((len(left), trees.values.shape[1]))]),
        zero_is_missing=np.append(np.broadcast_to(trees.zero_is_missing, trees.cut.shape), never),
    )
