"""XGBoost: aliases, early stopping that needs its validation set, and native boosters' DMatrix."""

from __future__ import annotations

import json
import sys

import numpy as np

from ..._types import Model, ModelInput
from .base import ArrayEstimator, Boosting, Params, Reseed
from .trees import TreeInputs, Trees, cut_before_rounding, numbered_throughout, roots_of

# The estimator's name for a parameter, then the booster's, which overrides it.
_ALIASES = (
    ("gamma", "min_split_loss"),
    ("learning_rate", "eta"),
    ("n_jobs", "nthread"),
    ("random_state", "seed"),
    ("reg_alpha", "alpha"),
    ("reg_lambda", "lambda"),
)
_OUTPUTS = {
    "binary:hinge": "label",
    "binary:logistic": "probability",
    "binary:logitraw": "logit",
    "multi:softmax": "label",
    "multi:softprob": "probability",
}

_LOADED = (
    "The XGBoost model came from load_model, and its file holds the trees but not the parameters "
    "that trained them, so retrainings would use the default parameters. Give it those first, as "
    "in model.set_params(n_estimators=..., max_depth=..., learning_rate=...)."
)


class XGBoost(Boosting):
    booster_name = "XGBoost's booster"

    def predict(self, model: Model, rows: ModelInput) -> np.ndarray:
        if hasattr(model, "get_params"):
            return model.predict(rows)
        return model.predict(sys.modules["xgboost"].DMatrix(rows, enable_categorical=True))

    def output(self, model: Model) -> str | None:
        if hasattr(model, "get_params"):
            return super().output(model)
        # Any other objective may be a regression's, or a placeholder for a custom one.
        return _OUTPUTS.get(json.loads(model.save_config())["learner"]["objective"]["name"])

    def on_arrays(self, estimator: Model) -> Model | None:
        is_usual = type(estimator).__name__ in ("XGBClassifier", "XGBRegressor")
        return _OnArrays(estimator) if is_usual else None

    def booster_scores(self, estimator: Model, is_sparse: bool, inputs: np.ndarray) -> np.ndarray:
        if is_sparse:  # XGBoost reads what a sparse matrix leaves out as missing
            inputs = np.where(np.abs(inputs) < 1e-12, np.nan, inputs)
        rounds = (0, getattr(estimator, "best_iteration", -1) + 1)
        return estimator.get_booster().inplace_predict(
            inputs, iteration_range=rounds, predict_type="margin", validate_features=False
        )

    def column_names(self, model: Model) -> list[str] | None:
        names = _booster(model).feature_names
        return None if not names or names == [f"f{i}" for i in range(len(names))] else list(names)

    def categorical_positions(self, model: Model) -> list[int]:
        return [j for j, kind in enumerate(_booster(model).feature_types or ()) if kind == "c"]

    def was_validated(self, model: Model) -> bool:
        booster: Model = getattr(model, "_Booster", model)
        return hasattr(booster, "attr") and booster.attr("best_score") is not None

    def recover(self, fitted: Model, fresh: Model, fit_params: Params) -> list[str]:
        params = fresh.get_params()
        callbacks = params.get("callbacks") or []
        rules = [callback for callback in callbacks if hasattr(callback, "stopping_history")]
        for rule in rules:  # it remembers the deployed model's scores, and would stop by those
            rule.stopping_history, rule.best_scores, rule.current_rounds = {}, {}, 0
        rounds = params.get("early_stopping_rounds") or fit_params.get("early_stopping_rounds")
        if fit_params.get("eval_set"):
            fit_params.setdefault("verbose", False)
            if rules or rounds:
                return []
        best = fitted.get_booster().attr("best_iteration")
        if best is None or not (rules or rounds or int(best) + 1 < (fitted.n_estimators or 0)):
            return []
        fresh.set_params(n_estimators=int(best) + 1)
        if "early_stopping_rounds" in params:
            others = [callback for callback in callbacks if callback not in rules]
            fresh.set_params(early_stopping_rounds=None, callbacks=others or None)
        return self._stopped_early(int(best) + 1, '"eval_set": ...')

    def lost_training(self, fitted: Model, fit_params: Params) -> list[str]:
        n_trees = fitted.get_booster().num_boosted_rounds()
        if _was_loaded_bare(fitted.get_params()):
            return [_LOADED]
        n_asked = fitted.get_num_boosting_rounds()
        return self._continued(n_trees, n_asked, "xgb_model", fit_params)

    def restate(self, model: Model, fresh: Model, fit_params: Params) -> bool:
        params = {**fresh.get_params(), **fit_params}
        has_callback = any(hasattr(c, "stopping_history") for c in params.get("callbacks") or ())
        has_rule = has_callback or bool(params.get("early_stopping_rounds"))
        if has_rule or fit_params.get("eval_set"):
            fit_params.setdefault("verbose", False)
        if not has_rule and self.was_validated(model):
            raise self._unknown_stopping_rule("Set the model's early_stopping_rounds")
        return has_rule

    def parameter_names(self, estimator: Model) -> list[str]:
        return [*estimator.get_params(), *(alias for _, alias in _ALIASES)]

    def set_parameter(self, estimator: Model, name: str, value: object) -> None:
        usual, alias = next((pair for pair in _ALIASES if name in pair), (name, name))
        names = [usual, alias] if alias in estimator.get_params() else [usual]
        estimator.set_params(**dict.fromkeys(names, value))

    def eased(self, estimator: Model, stretch: float) -> Params:
        params = {
            name: value for name, value in estimator.get_params().items() if value is not None
        }
        if params.get("booster") == "gblinear":
            return {}  # its penalty is on the mean loss
        penalty = "lambda" if "lambda" in params else "reg_lambda"
        return {name: params.get(name, 1.0) / stretch for name in ("min_child_weight", penalty)}

    def set_seeds(self, estimator: Model, reseed: Reseed) -> None:
        params = estimator.get_params()
        seed = params.get("seed", params["random_state"])
        self.set_parameter(estimator, "random_state", reseed(seed))

    def confine(self, estimator: Model) -> None:
        self.set_parameter(estimator, "n_jobs", 1)
        callbacks = estimator.get_params().get("callbacks")
        if callbacks:  # a checkpoint would overwrite the user's
            writing = sys.modules["xgboost"].callback.TrainingCheckPoint
            estimator.set_params(callbacks=[c for c in callbacks if not isinstance(c, writing)])

    def trees(self, estimator: Model, inputs: TreeInputs) -> Trees:
        booster = _booster(estimator)
        # A bare booster uses all its trees.
        if booster is not estimator and hasattr(estimator, "best_iteration"):
            booster = booster[: estimator.best_iteration + 1]
        model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        trees = model["trees"]
        sizes = np.array([len(tree["left_children"]) for tree in trees])
        roots = roots_of(sizes)

        def joined(key: str) -> np.ndarray:
            return np.concatenate([tree[key] for tree in trees])

        left = numbered_throughout(joined("left_children"), sizes)
        right = numbered_throughout(joined("right_children"), sizes)
        missing_left = joined("default_left").astype(bool)
        numbers = joined("split_conditions").astype(np.float32)  # a split's bound or leaf's value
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
            cut=cut_before_rounding(np.nextafter(numbers, np.float32(-np.inf))),  # it tests <
            missing_left=missing_left ^ mirrored,
            values=numbers.astype(float)[:, None],
            left_values=sets,
            zero_is_missing=inputs.is_sparse,  # as in `booster_scores`
        )


class _OnArrays(ArrayEstimator):
    def __init__(self, estimator: Model) -> None:
        super().__init__(estimator)
        is_binary = estimator.objective == "binary:logistic" and estimator.booster != "gblinear"
        self._rounds = (0, getattr(estimator, "best_iteration", -1) + 1) if is_binary else None

    def predict_proba(self, rows: ModelInput) -> np.ndarray:
        if self._rounds is None:
            return self.estimator.predict_proba(rows, validate_features=False)
        second = self.estimator.get_booster().inplace_predict(
            rows,
            iteration_range=self._rounds,
            missing=self.estimator.missing,
            validate_features=False,
        )
        return np.column_stack([1.0 - second, second])

    def predict(self, rows: ModelInput) -> np.ndarray:
        if self._rounds is None or self.classes_ is None:
            return self.estimator.predict(rows, validate_features=False)
        return (self.predict_proba(rows)[:, 1] > 0.5).astype(int)


def _was_loaded_bare(params: Params) -> bool:
    """`load_model` fills in these two, which `fit` leaves unset, but none of the usual settings."""
    was_loaded = all(params.get(name) is not None for name in ("base_score", "booster"))
    was_loaded &= params["base_score"] != 0.5 or bool(params.get("feature_types"))  # as users write
    usual = ("n_estimators", "max_depth", "learning_rate", "eta", "min_child_weight", "subsample")
    return was_loaded and all(params.get(name) is None for name in usual)


def _booster(model: Model) -> Model:
    return model.get_booster() if hasattr(model, "get_params") else model
