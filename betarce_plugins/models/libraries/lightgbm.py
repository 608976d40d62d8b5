"""LightGBM: aliases that override the usual names, and a `fit` that takes many of the settings."""

from __future__ import annotations

import inspect
import re
import sys

import numpy as np

from ..._types import Model, ModelInput
from ..pipelines import flattened
from .base import ArrayEstimator, Boosting, Params, Reseed
from .trees import (
    LEAF,
    TreeInputs,
    Trees,
    roots_of,
    set_bits,
)

# Each of these overrides `seed` for one part of the training.
_FURTHER_SEEDS = (
    "bagging_seed",
    "data_random_seed",
    "drop_seed",
    "extra_seed",
    "feature_fraction_seed",
    "objective_seed",
)
_GIVE_PROBABILITIES = ("binary", "cross_entropy", "multiclass", "multiclassova")
_OUTPUTS = {**dict.fromkeys(_GIVE_PROBABILITIES, "probability"), "custom": None}
# The bits of a split's `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_KIND = 0b1, 0b10, 0b1100
_AS_ZERO, _ZERO_TOO = 0b0000, 0b0100  # a missing value counts as zero; or a zero as missing


class LightGBM(Boosting):
    column_arguments = ("categorical_feature",)
    booster_name = "LightGBM's booster"

    def output(self, model: Model) -> str | None:
        if hasattr(model, "get_params"):
            return super().output(model)
        objective = model.dump_model(num_iteration=1).get("objective", "custom").split()[0]
        return _OUTPUTS.get(objective, "value")

    def on_arrays(self, estimator: Model) -> Model | None:
        if type(estimator).__name__ not in ("LGBMClassifier", "LGBMRegressor"):
            return None
        # Its predict treats a custom objective, and parameters about predicting, specially.
        params = estimator.get_params()
        is_usual = not callable(params["objective"]) and not any("pred" in key for key in params)
        return _OnArrays(estimator) if is_usual else None

    def booster_scores(self, estimator: Model, is_sparse: bool, inputs: np.ndarray) -> np.ndarray:
        return estimator.booster_.predict(inputs, raw_score=True, num_threads=1)

    def column_names(self, model: Model) -> list[str] | None:
        names = _booster(model).feature_name()
        return None if names == [f"Column_{i}" for i in range(len(names))] else names

    def categorical_positions(self, model: Model) -> list[int]:
        booster = _booster(model)
        features = booster.dump_model(num_iteration=1)["feature_infos"]
        names = booster.feature_name()
        return [j for j, name in enumerate(names) if features.get(name, {}).get("values")]

    def n_training_rows(self, model: Model) -> int | None:
        booster = _booster(model)
        if any("goss" in str(value) for value in booster.params.values()) or any(
            booster.params.get(name) for name in ("bagging_freq", "subsample_freq")
        ):
            return None  # each tree saw a part of them
        root = booster.dump_model(num_iteration=1)["tree_info"][0]["tree_structure"]
        return root.get("internal_count")

    def was_validated(self, model: Model) -> bool:
        booster = getattr(model, "_Booster", model)
        return getattr(booster, "best_iteration", 0) > 0

    def recover(self, fitted: Model, fresh: Model, fit_params: Params) -> list[str]:
        self._renew_stopping_rule(fresh, fit_params)
        categorical = self.categorical_positions(fitted)
        if categorical and not _given(fresh, "categorical_feature"):
            fit_params.setdefault("categorical_feature", categorical)
        if not fitted.best_iteration_ or _will_stop_early(fresh, fit_params):
            return []
        self.set_parameter(fresh, "n_estimators", fitted.best_iteration_)
        fresh.set_params(**dict.fromkeys(_given(fresh, "early_stopping_round"), 0))
        arguments = '"eval_set": ..., "callbacks": ...'
        return self._stopped_early(fitted.best_iteration_, arguments)

    def lost_training(self, fitted: Model, fit_params: Params) -> list[str]:
        n_trees = fitted.booster_.current_iteration()
        n_asked = max([fitted.n_estimators or 0, *_given(fitted, "num_iterations").values()])
        return self._continued(n_trees, n_asked, "init_model", fit_params)

    def restate(self, model: Model, fresh: Model, fit_params: Params) -> bool:
        self._renew_stopping_rule(fresh, fit_params)
        has_rule = _will_stop_early(fresh, {**fit_params, "eval_set": []})
        if not getattr(model, "fitted_", False):
            return has_rule
        categorical = self.categorical_positions(model)
        # It finds the columns of the dtype category by itself, wherever they stand.
        is_stated = len(categorical) > len(model.booster_.pandas_categorical or ())
        if is_stated and not _given(fresh, "categorical_feature"):
            fit_params.setdefault("categorical_feature", categorical)
        if has_rule or not model.best_iteration_:
            return has_rule
        # The rounds after its best one show its patience, unless it ran out of rounds first.
        curves = list([{}, *(model.evals_result_ or {}).values()][-1].values())
        most = {"n_estimators": model.n_estimators, **_given(model, "num_iterations")}
        if len(curves) != 1 or not model.best_iteration_ < len(curves[0]) < min(most.values()):
            remedy = 'Pass fit_params={"callbacks": [lightgbm.early_stopping(...)]}'
            raise self._unknown_stopping_rule(remedy)
        self.set_parameter(fresh, "early_stopping_round", len(curves[0]) - model.best_iteration_)
        return True

    def parameter_names(self, estimator: Model) -> list[str]:
        return sorted({*estimator.get_params(), *(n for names in _aliases() for n in names)})

    def set_parameter(self, estimator: Model, name: str, value: object) -> None:
        estimator.set_params(**dict.fromkeys([name, *_given(estimator, name)], value))

    def eased(self, estimator: Model, stretch: float) -> Params:
        sizes = _given(estimator, "min_child_samples")
        return {alias: max(1, round(size / stretch)) for alias, size in sizes.items()}

    def set_seeds(self, estimator: Model, reseed: Reseed) -> None:
        given = _given(estimator, "seed")
        self.set_parameter(estimator, "random_state", reseed(next(iter(given.values()), None)))
        for name in _FURTHER_SEEDS:
            for alias, seed in _given(estimator, name).items():
                estimator.set_params(**{alias: reseed(seed)})

    def confine(self, estimator: Model) -> None:
        self.set_parameter(estimator, "n_jobs", 1)
        self.set_parameter(estimator, "verbose", -1)

    def _renew_stopping_rule(self, fresh: Model, fit_params: Params) -> None:
        """In LightGBM 3 the callback remembers the deployed model's scores, and can't be copied."""
        for callback in filter(inspect.isfunction, flattened(fit_params.get("callbacks"))):
            rule = inspect.getclosurevars(callback).nonlocals
            if "stopping_rounds" in rule:
                fit_params["callbacks"] = [
                    c for c in flattened(fit_params["callbacks"]) if c is not callback
                ]
                self.set_parameter(fresh, "early_stopping_round", rule["stopping_rounds"])
                fresh.set_params(first_metric_only=rule.get("first_metric_only", False))

    def trees(self, estimator: Model, inputs: TreeInputs) -> Trees:
        booster = _booster(estimator)
        text = booster.model_to_string().partition("end of trees")[0]  # up to its best iteration

        def each_tree(key: str) -> list[str]:
            return re.findall(rf"\n{key}=(.*)", text)

        def joined(key: str, kind: type = int) -> np.ndarray:
            return np.array(" ".join(each_tree(key)).split(), dtype=kind)

        # All splits come first, then all leaves. A tree names its leaf i as the child ~i.
        n_leaves, kind = joined("num_leaves"), joined("decision_type")
        cut = joined("threshold", float)
        n_splits = n_leaves - 1
        first_split, first_leaf = roots_of(n_splits), len(cut) + roots_of(n_leaves)
        tree = np.repeat(np.arange(len(n_leaves)), n_splits)

        def children(key: str) -> np.ndarray:
            child = joined(key)
            numbered = np.where(child < 0, first_leaf[tree] + ~child, first_split[tree] + child)
            return with_leaves(numbered, LEAF)

        def with_leaves(of_splits: np.ndarray, filler: int = 0) -> np.ndarray:
            return np.concatenate([of_splits, np.full(n_leaves.sum(), filler, of_splits.dtype)])

        is_set = kind & _CATEGORICAL > 0
        missing_kind = kind & _MISSING_KIND
        missing_left = np.where(missing_kind == _AS_ZERO, cut >= 0, kind & _DEFAULT_LEFT > 0)
        sets = []
        for ends, words in zip(each_tree("cat_boundaries"), each_tree("cat_threshold")):
            sets += np.split(np.array(words.split(), np.uint32), list(map(int, ends.split()))[1:-1])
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
            zero_is_missing=with_leaves((missing_kind == _ZERO_TOO) & ~is_set),
        )


class _OnArrays(ArrayEstimator):
    def decision_function(self, rows: ModelInput) -> np.ndarray:
        return self.estimator.booster_.predict(rows, raw_score=True, num_threads=1)

    def predict_proba(self, rows: ModelInput) -> np.ndarray:
        output = self.estimator.booster_.predict(rows, num_threads=1)
        return output if output.ndim == 2 else np.column_stack([1 - output, output])

    def predict(self, rows: ModelInput) -> np.ndarray:
        if self.classes_ is None:
            return self.estimator.booster_.predict(rows, num_threads=1)
        return super().predict(rows)


def _booster(model: Model) -> Model:
    return model.booster_ if hasattr(model, "get_params") else model


def _aliases() -> list[list[str]]:
    """The names of each parameter, its main one first. LightGBM has no public list of them."""
    table = sys.modules["lightgbm"].basic._ConfigAliases  # noqa: SLF001
    table.get("seed")  # fills the table
    return [[main, *sorted(set(names) - {main})] for main, names in table.aliases.items()]


def _given(estimator: Model, name: str) -> dict[str, Model]:
    """The values that the estimator has for a parameter, under any of its names."""
    params = estimator.get_params()
    seeds = ["seed", "random_seed", "random_state"]  # LightGBM 3 leaves these out of its table
    names = next((names for names in [*_aliases(), seeds] if name in names), [name])
    return {alias: params[alias] for alias in names if params.get(alias) is not None}


def _will_stop_early(estimator: Model, fit_params: Params) -> bool:
    callbacks = flattened(fit_params.get("callbacks"))
    has_rule = (
        any(_given(estimator, "early_stopping_round").values())
        or fit_params.get("early_stopping_rounds")
        or any("early" in repr(callback).lower() for callback in callbacks)
    )
    return bool(has_rule) and any(fit_params.get(key) is not None for key in ("eval_set", "eval_X"))
