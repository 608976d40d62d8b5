"""LightGBM's trees, from its text format."""

from __future__ import annotations

import re

import numpy as np

from ..._types import Model
from ..preprocessing import Preprocessing
from .model import LEAF, Trees, roots_of, set_bits

# The bits of a split's `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_KIND = 0b1, 0b10, 0b1100
_AS_ZERO, _ZERO_TOO = 0b0000, 0b0100  # a missing value counts as zero; or a zero as missing


def convert(estimator: Model, real: Preprocessing) -> Trees:
    booster: Model = getattr(estimator, "booster_", estimator)
    text = booster.model_to_string().partition("end of trees")[0]  # up to its best iteration

    def each_tree(key: str) -> list[str]:
        return re.findall(rf"\n{key}=(.*)", text)

    def joined(key: str, kind: type = int) -> np.ndarray:
        return np.array(" ".join(each_tree(key)).split(), dtype=kind)

    # All splits come first, then all leaves. A tree names its leaf i as the child ~i.
    n_leaves, cut, kind = joined("num_leaves"), joined("threshold", float), joined("decision_type")
    n_splits = n_leaves - 1
    first_split, first_leaf = roots_of(n_splits), len(cut) + roots_of(n_leaves)
    tree = np.repeat(np.arange(len(n_leaves)), n_splits)

    def children(key: str) -> np.ndarray:
        own = joined(key)
        return with_leaves(
            np.where(own < 0, first_leaf[tree] + ~own, first_split[tree] + own), LEAF
        )

    def with_leaves(of_splits: np.ndarray, filler: int = 0) -> np.ndarray:
        return np.concatenate([of_splits, np.full(n_leaves.sum(), filler, of_splits.dtype)])

    is_set = kind & _CATEGORICAL > 0
    missing_left = np.where(kind & _MISSING_KIND == _AS_ZERO, cut >= 0, kind & _DEFAULT_LEFT > 0)
    sets = [
        words
        for ends, all_words in zip(each_tree("cat_boundaries"), each_tree("cat_threshold"))
        for words in np.split(
            np.array(all_words.split(), np.uint32), list(map(int, ends.split()))[1:-1]
        )
    ]
    first_set = roots_of(joined("num_cat"))
    return Trees(
        roots=np.where(n_splits > 0, first_split, first_leaf),
        outputs=np.arange(len(n_leaves)) % booster.num_model_per_iteration(),
        left=children("left_child"),
        right=children("right_child"),
        column=with_leaves(joined("split_feature")),
        cut=with_leaves(cut),
        missing_left=with_leaves(missing_left & ~is_set),
        values=np.concatenate([np.zeros(len(cut)), joined("leaf_value", float)])[:, None],
        left_values={
            node: set_bits(sets[first_set[tree[node]] + int(cut[node])])
            for node in np.flatnonzero(is_set).tolist()
        },
        zero_is_missing=with_leaves((kind & _MISSING_KIND == _ZERO_TOO) & ~is_set),
    )
