"""CatBoost's symmetric trees, from its JSON format."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._types import Json, Model
from ...models.fast_paths import Unsuitable
from ..preprocessing import Preprocessing
from .model import LEAF, Trees, cut_before_rounding, numbered_throughout, roots_of


class _Question(NamedTuple):
    column: int
    cut: float = 0.0
    missing_left: bool = True
    left_values: np.ndarray | None = None


def convert(estimator: Model, real: Preprocessing) -> Trees:
    model = _as_json(estimator)
    if "oblivious_trees" not in model:
        raise Unsuitable("CatBoost's trees are not symmetric")
    trees, info = model["oblivious_trees"], model["features_info"]
    if any(len(ctr["elements"]) > 1 for ctr in info.get("ctrs", ())):
        raise Unsuitable("CatBoost combines several categories in one split")
    numbers = {feature["feature_index"]: feature for feature in info.get("float_features", ())}
    categories = _Categories(estimator, real) if estimator.get_cat_feature_indices() else None

    def question(tree: int, bit: int, split: Json) -> _Question:
        if categories is not None and split["split_type"] != "FloatFeature":
            return categories.question(tree, bit)
        feature = numbers[split["float_feature_index"]]
        missing_left = feature["nan_value_treatment"] != "AsTrue"
        return _Question(feature["flat_feature_index"], split["border"], missing_left)

    # A tree asks one question at each depth, and its answer i is bit i of the leaf's number.
    asked = [
        [question(t, bit, split) for bit, split in enumerate(tree["splits"] or ())][::-1]
        for t, tree in enumerate(trees)
    ]
    scale = model["scale_and_bias"][0]
    return _unfolded(asked, [scale * np.array(tree["leaf_values"]) for tree in trees])


def _unfolded(asked: list[list[_Question]], leaf_values: list[np.ndarray]) -> Trees:
    """As ordinary trees, level by level: the children of node i are 2 i + 1 and 2 i + 2."""
    questions: list[_Question] = []
    lefts, values = [], []
    for own, of_leaves in zip(asked, leaf_values):
        n_leaves = 2 ** len(own)
        for depth, question in enumerate([*own, _Question(0)]):
            questions += [question] * 2**depth
        lefts.append(np.append(2 * np.arange(n_leaves - 1) + 1, np.full(n_leaves, LEAF)))
        of_leaves = of_leaves.reshape(n_leaves, -1)
        values += [np.zeros_like(of_leaves[1:]), of_leaves]
    sizes = np.array(list(map(len, lefts)))
    left = numbered_throughout(np.concatenate(lefts), sizes)
    columns, cuts, missing_left, sets = zip(*questions)
    return Trees(
        roots=roots_of(sizes),
        outputs=np.zeros(len(sizes), dtype=int),
        left=left,
        right=left + 1,
        column=np.array(columns),
        cut=cut_before_rounding(np.array(cuts, dtype=np.float32)),
        missing_left=np.array(missing_left),
        values=np.vstack(values),
        left_values={node: own for node, own in enumerate(sets) if own is not None},
    )


class _Categories:
    """CatBoost hashes categories, so we watch where it sends each level instead."""

    def __init__(self, estimator: Model, real: Preprocessing) -> None:
        points = np.vstack([real.schema.low, real.expansion.basis()])
        self._leaves = estimator.calc_leaf_indexes(real.estimator_input(points))
        self._columns = estimator.get_cat_feature_indices()
        self._values = real.real(points)[:, self._columns]

    def question(self, tree: int, bit: int) -> _Question:
        goes_left = self._leaves[:, tree] >> bit & 1 == 0
        other = np.argmax(goes_left != goes_left[0])  # a point that goes the other way, if any
        k = np.argmax(self._values[other] != self._values[0])
        return _Question(self._columns[k], left_values=np.unique(self._values[goes_left, k]))


def _as_json(estimator: Model) -> Json:
    with tempfile.TemporaryDirectory() as folder:  # it writes only to files
        path = Path(folder) / "model.json"
        estimator.save_model(str(path), format="json")
        return json.loads(path.read_bytes())
