"""XGBoost's trees, from its JSON format."""

from __future__ import annotations

import json

import numpy as np

from ..._types import Model
from ..preprocessing import Preprocessing
from .model import Trees, cut_before_rounding, numbered_throughout, roots_of


def convert(estimator: Model, real: Preprocessing) -> Trees:
    is_wrapper = hasattr(estimator, "get_booster")
    booster = estimator.get_booster() if is_wrapper else estimator
    if is_wrapper and hasattr(estimator, "best_iteration"):  # a bare booster uses all its trees
        booster = booster[: estimator.best_iteration + 1]
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    trees = model["trees"]
    sizes = np.array([len(tree["left_children"]) for tree in trees])
    roots = roots_of(sizes)

    def joined(key: str) -> np.ndarray:
        return np.concatenate([tree[key] for tree in trees])

    left, right = (numbered_throughout(joined(f"{s}_children"), sizes) for s in ("left", "right"))
    missing_left = joined("default_left").astype(bool)
    numbers = joined("split_conditions").astype(np.float32)  # a split's bound, or a leaf's value
    sets = {
        root + node: np.array(tree["categories"][start : start + size])
        for root, tree in zip(roots.tolist(), trees)
        for node, start, size in zip(
            tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"]
        )
    }
    # XGBoost lists the categories that go right, so those nodes are mirrored.
    mirrored = np.isin(np.arange(len(left)), list(sets))
    return Trees(
        roots=roots,
        outputs=np.array(model["tree_info"]),
        left=np.where(mirrored, right, left),
        right=np.where(mirrored, left, right),
        column=joined("split_indices"),
        cut=cut_before_rounding(np.nextafter(numbers, np.float32(-np.inf))),  # it asks "below?"
        missing_left=missing_left ^ mirrored,
        values=numbers.astype(float)[:, None],
        left_values=sets,
        zero_is_missing=real.is_sparse,  # what a sparse matrix leaves out is missing to XGBoost
    )
