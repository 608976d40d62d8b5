"""CatBoost: `get_params` shows only what was set, synonyms clash, and training writes files."""

from __future__ import annotations

import copy
import inspect
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._types import Model
from ..fast_paths import Unsuitable
from .base import Boosting, Params, Reseed
from .trees import LEAF, TreeInputs, Trees, cut_before_rounding, numbered_throughout, roots_of

_SYNONYMS = (
    ("border_count", "max_bin"),
    ("depth", "max_depth"),
    ("iterations", "n_estimators", "num_boost_round", "num_trees"),
    ("l2_leaf_reg", "reg_lambda"),
    ("learning_rate", "eta"),
    ("loss_function", "objective"),
    ("max_leaves", "num_leaves"),
    ("min_data_in_leaf", "min_child_samples"),
    ("random_seed", "random_state"),
    ("rsm", "colsample_bylevel"),
    ("verbose", "logging_level", "silent", "verbose_eval"),
)
_STOPPING = ("early_stopping_rounds", "od_pval", "od_type", "od_wait", "use_best_model")
# Left alone, CatBoost chooses these by the number of trees or of rows.
_CHOSEN_BY_LENGTH = (
    "boosting_type",
    "leaf_estimation_iterations",
    "learning_rate",
    "max_ctr_complexity",
    "subsample",
)
_RESCALED = (
    "The CatBoost model's scores were changed with set_scale_and_bias, which retrainings would "
    "lack. Pass a trainer= that repeats that step."
)


class _Question(NamedTuple):
    """The split that a symmetric tree makes at one depth."""

    column: int
    cut: float = 0.0
    missing_left: bool = True
    left_values: np.ndarray | None = None


class CatBoost(Boosting):
    column_arguments = ("cat_features", "text_features")

    def output(self, model: Model) -> str | None:
        if hasattr(model, "predict_proba"):
            return None
        return "value" if not len(model.classes_) else "logit"  # the plain CatBoost class

    def column_names(self, model: Model) -> list[str] | None:
        names = model.feature_names_
        return None if not names or names == [str(i) for i in range(len(names))] else list(names)

    def categorical_positions(self, model: Model) -> list[int]:
        return list(model.get_cat_feature_indices()) if model.is_fitted() else []

    def clone(self, estimator: Model) -> Model:
        # scikit-learn's clone refuses it as soon as a parameter is a list, such as cat_features.
        fresh = type(estimator)()
        return fresh.set_params(**copy.deepcopy(estimator.get_params()))

    def was_validated(self, model: Model) -> bool:
        return model.is_fitted() and model.get_best_iteration() is not None

    def minds_copies(self, estimator: Model) -> bool:
        # It encodes a row's category by the labels of the rows before it.
        return bool(self.categorical_positions(estimator))

    def recover(self, fitted: Model, fresh: Model, fit_params: Params) -> list[str]:
        self.restate(fitted, fresh, fit_params)
        if fit_params.get("eval_set") is not None or not self.was_validated(fitted):
            return []
        used = fitted.get_all_params()
        for name in set(_CHOSEN_BY_LENGTH) & set(used):
            self.set_parameter(fresh, name, used[name])
        self.set_parameter(fresh, "iterations", fitted.tree_count_)
        _unset(fresh, _STOPPING)
        if fitted.tree_count_ == used["iterations"]:
            return []
        return self._stopped_early(fitted.tree_count_, '"eval_set": ...')

    def restate(self, model: Model, fresh: Model, fit_params: Params) -> bool:
        given = {**fresh.get_params(), **fit_params}
        has_rule = any(given.get(name) for name in _STOPPING)
        if not model.is_fitted():
            return has_rule
        columns = {
            "cat_features": model.get_cat_feature_indices(),
            "text_features": model.get_text_feature_indices(),
        }
        fit_params.update({k: list(v) for k, v in columns.items() if v and k not in given})
        if not self.was_validated(model):
            return has_rule
        if not set(_STOPPING) & set(given):  # the rule was given to its fit, but not to us
            used = model.get_all_params()
            fresh.set_params(**{name: used[name] for name in _STOPPING if name in used})
        return True

    def lost_training(self, fitted: Model, fit_params: Params) -> list[str]:
        if not fitted.is_fitted():
            return []
        n_asked = fitted.get_all_params()["iterations"]
        lost = self._continued(fitted.tree_count_, n_asked, "init_model", fit_params)
        return lost or ([] if fitted.get_scale_and_bias()[0] == 1 else [_RESCALED])

    def carry(self, fitted: Model, retrained: Model) -> None:
        if fitted.is_fitted() and "binclass_probability_threshold" in fitted.get_metadata():
            retrained.set_probability_threshold(fitted.get_probability_threshold())

    def parameter_names(self, estimator: Model) -> list[str]:
        return [*inspect.signature(type(estimator)).parameters, *estimator.get_params()]

    def set_parameter(self, estimator: Model, name: str, value: object) -> None:
        _unset(estimator, next((names for names in _SYNONYMS if name in names), ()))
        estimator.set_params(**{name: value})

    def set_seeds(self, estimator: Model, reseed: Reseed) -> None:
        params = estimator.get_params()
        seed = reseed(params.get("random_seed", params.get("random_state")))
        if seed is not None:
            self.set_parameter(estimator, "random_seed", seed)

    def confine(self, estimator: Model) -> None:
        self.set_parameter(estimator, "verbose", False)
        # A snapshot would also let each model start from the one before.
        _unset(estimator, ("save_snapshot", "snapshot_file", "snapshot_interval"))
        estimator.set_params(thread_count=1, allow_writing_files=False)

    def trees(self, estimator: Model, inputs: TreeInputs) -> Trees:
        with tempfile.TemporaryDirectory() as folder:  # it writes only to files
            path = Path(folder) / "model.json"
            estimator.save_model(str(path), format="json")
            model = json.loads(path.read_bytes())
        if "oblivious_trees" not in model:
            raise Unsuitable("CatBoost's trees are not symmetric")
        trees, info = model["oblivious_trees"], model["features_info"]
        if any(len(ctr["elements"]) > 1 for ctr in info.get("ctrs", ())):
            raise Unsuitable("CatBoost combines several categories in one split")
        numbers = {part["feature_index"]: part for part in info.get("float_features", ())}
        categories = estimator.get_cat_feature_indices()
        if categories:  # CatBoost hashes categories, so we watch where it sends each level instead
            rows, as_numbers = inputs.each_level()
            leaves, levels = estimator.calc_leaf_indexes(rows), as_numbers[:, categories]

        def question(tree: int, bit: int, split: Model) -> _Question:
            if not categories or split["split_type"] == "FloatFeature":
                feature = numbers[split["float_feature_index"]]
                missing_left = feature["nan_value_treatment"] != "AsTrue"
                return _Question(feature["flat_feature_index"], split["border"], missing_left)
            goes_left = leaves[:, tree] >> bit & 1 == 0
            other = np.argmax(goes_left != goes_left[0])  # a row that goes the other way, if any
            k = np.argmax(levels[other] != levels[0])
            return _Question(categories[k], left_values=np.unique(levels[goes_left, k]))

        # A tree asks one question at each depth, and its answer i is bit i of the leaf's number.
        asked = [
            [question(t, bit, split) for bit, split in enumerate(tree["splits"] or ())][::-1]
            for t, tree in enumerate(trees)
        ]
        scale = model["scale_and_bias"][0]
        return _unfolded(asked, [scale * np.array(tree["leaf_values"]) for tree in trees])


def _unset(estimator: Model, names: tuple[str, ...]) -> None:
    for name in names:
        estimator._init_params.pop(name, None)  # noqa: SLF001  (set_params can only add)


def _unfolded(asked: list[list[_Question]], leaf_values: list[np.ndarray]) -> Trees:
    """As ordinary trees, level by level: the children of node i are 2 i + 1 and 2 i + 2."""
    questions: list[_Question] = []
    lefts, values = [], []
    for of_tree, of_leaves in zip(asked, leaf_values):
        n_leaves = 2 ** len(of_tree)
        for depth, question in enumerate([*of_tree, _Question(0)]):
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
        left_values={node: levels for node, levels in enumerate(sets) if levels is not None},
    )
