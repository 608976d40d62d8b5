"""scikit-learn's trees, forests and both gradient boostings."""

from __future__ import annotations

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from ..._types import Model
from ..preprocessing import Preprocessing
from .model import Trees, cut_before_rounding, numbered_throughout, roots_of, set_bits

KINDS = {
    f"{kind}{task}"
    for kind in (
        "DecisionTree",
        "ExtraTrees",
        "GradientBoosting",
        "HistGradientBoosting",
        "RandomForest",
    )
    for task in ("Classifier", "Regressor")
}


def convert(estimator: Model, real: Preprocessing) -> Trees:
    if type(estimator).__name__.startswith("Hist"):
        return _of_histogram_boosting(estimator)
    members: Model = getattr(estimator, "estimators_", [estimator])
    is_boosting = isinstance(estimator, (GradientBoostingClassifier, GradientBoostingRegressor))
    trees = [member.tree_ for member in (members.ravel() if is_boosting else members)]
    sizes = np.array([tree.node_count for tree in trees])

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees])

    values, are_shares = joined("value")[:, 0], hasattr(estimator, "classes_") and not is_boosting
    if are_shares:  # the first class gets what the others leave
        values = (values / values.sum(axis=1, keepdims=True))[:, 1:]
    knows_missing = hasattr(trees[0], "missing_go_to_left")
    return Trees(
        roots=roots_of(sizes),
        outputs=np.arange(len(trees)) % (members.shape[1] if is_boosting else 1),
        left=numbered_throughout(joined("children_left"), sizes),
        right=numbered_throughout(joined("children_right"), sizes),
        column=joined("feature"),
        cut=cut_before_rounding(joined("threshold")),
        missing_left=joined("missing_go_to_left") > 0
        if knows_missing
        else np.zeros(sizes.sum(), bool),
        values=values * (estimator.learning_rate if is_boosting else 1 / len(trees)),
        are_shares=are_shares,
    )


def _of_histogram_boosting(estimator: Model) -> Trees:
    rounds = estimator._predictors  # noqa: SLF001  (it has no public way to its trees)
    trees = [tree for of_round in rounds for tree in of_round]
    nodes = np.concatenate([tree.nodes for tree in trees])
    sizes = np.array([len(tree.nodes) for tree in trees])
    roots, is_leaf = roots_of(sizes), nodes["is_leaf"] > 0

    def children(side: str) -> np.ndarray:
        return numbered_throughout(np.where(is_leaf, -1, nodes[side].astype(int)), sizes)

    return Trees(
        roots=roots,
        outputs=np.arange(len(trees)) % len(rounds[0]),
        left=children("left"),
        right=children("right"),
        column=nodes["feature_idx"].astype(int),
        cut=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"] > 0,
        values=nodes["value"][:, None],
        left_values={
            root + node: set_bits(tree.raw_left_cat_bitsets[tree.nodes["bitset_idx"][node]])
            for root, tree in zip(roots.tolist(), trees)
            for node in np.flatnonzero(tree.nodes["is_categorical"]).tolist()
        },
    )
