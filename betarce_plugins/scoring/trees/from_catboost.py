"""CatBoost's symmetric trees, from its JSON format."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

import numpy as np

from ..._types import Json, Model
from ...models.fast_paths import Unsuitable
from ..preprocessing import Preprocessing
from .model import LEAF, Trees, cut_before_rounding, numbered_throughout, roots_of


def convert(estimator: Model, real: Preprocessing) -> Trees:
    model = _as_json(estimator)
    if "oblivious_trees" not in model:
        raise Unsuitable("CatBoost's trees are not symmetric")
    trees, info = model["oblivious_trees"], model["features_info"]
    if any(len(ctr["elements"]) > 1 for ctr in info.get("ctrs", ())):
        raise Unsuitable("CatBoost combines several categories in one split")
    numbers = {feature["feature_index"]: feature for feature in info.get("float_features", ())}
    categories = _Categories(estimator, real) if estimator.get_cat_feature_indices() else None
    scale = model["scale_and_bias"][0]

    columns, cuts, missing_left, lefts, values, sets, root = [], [], [], [], [], {}, 0
    for t, tree in enumerate(trees):
        # A tree asks one question at each depth, and answer i is bit i of the leaf's number.
        splits = list(enumerate(tree["splits"] or ()))[::-1]
        n_leaves = 2 ** len(splits)
        for depth, (bit, split) in enumerate(splits):
            nodes = range(root + 2**depth - 1, root + 2 ** (depth + 1) - 1)
            if categories is None or split["split_type"] == "FloatFeature":
                feature = numbers[split["float_feature_index"]]
                column, is_left = (
                    feature["flat_feature_index"],
                    feature["nan_value_treatment"] != "AsTrue",
                )
            else:
                (column, left_values), is_left = categories.split(t, bit), True
                sets.update(dict.fromkeys(nodes, left_values))
            columns += [column] * len(nodes)
            cuts += [split.get("border", 0)] * len(nodes)
            missing_left += [is_left] * len(nodes)
        for of_splits in (columns, cuts, missing_left):
            of_splits += [0] * n_leaves
        lefts.append(np.append(2 * np.arange(n_leaves - 1) + 1, np.full(n_leaves, LEAF)))
        of_leaves = scale * np.reshape(tree["leaf_values"], (n_leaves, -1))
        values += [np.zeros_like(of_leaves[1:]), of_leaves]
        root += 2 * n_leaves - 1

    sizes = np.array(list(map(len, lefts)))
    left = numbered_throughout(np.concatenate(lefts), sizes)
    return Trees(
        roots=roots_of(sizes),
        outputs=np.zeros(len(trees), dtype=int),
        left=left,
        right=left + 1,
        column=np.array(columns),
        cut=cut_before_rounding(np.array(cuts, dtype=np.float32)),
        missing_left=np.array(missing_left, dtype=bool),
        values=np.vstack(values),
        left_values=sets,
    )


class _Categories:
    """CatBoost hashes categories, so we watch where it sends each level instead."""

    def __init__(self, estimator: Model, real: Preprocessing) -> None:
        points = np.vstack([real.schema.low, real.expansion.basis()])
        self._leaves = estimator.calc_leaf_indexes(real.estimator_input(points))
        self._columns = estimator.get_cat_feature_indices()
        self._values = real.real(points)[:, self._columns]

    def split(self, tree: int, bit: int) -> tuple[int, np.ndarray]:
        """The column that this split reads, and its values that go left."""
        goes_left = self._leaves[:, tree] >> bit & 1 == 0
        other = np.argmax(goes_left != goes_left[0])  # a point that goes the other way, if any
        k = np.argmax(self._values[other] != self._values[0])
        return self._columns[k], np.unique(self._values[goes_left, k])


def _as_json(estimator: Model) -> Json:
    with tempfile.TemporaryDirectory() as folder:  # it writes only to files
        path = Path(folder) / "model.json"
        estimator.save_model(str(path), format="json")
        return json.loads(path.read_bytes())
