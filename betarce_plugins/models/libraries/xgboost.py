"""XGBoost: aliases, early stopping that needs its validation set, and boosters' own matrices."""

from __future__ import annotations

import json
import sys

from ..._types import ArrayLike, Model, ModelInput, Setting
from .base import Library, Reseed, continued, stopped_early, unknown_stopping_rule

# The estimator's name for a parameter, then the booster's, which beats it.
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


class XGBoost(Library):
    has_default_seed = True

    def predict(self, model: Model, rows: ModelInput) -> ArrayLike:
        if hasattr(model, "get_params"):
            return model.predict(rows)
        return model.predict(sys.modules["xgboost"].DMatrix(rows, enable_categorical=True))

    def output(self, model: Model) -> str | None:
        if hasattr(model, "get_params"):
            return super().output(model)
        # Any other objective may be a regression's, or stand in for a custom one.
        return _OUTPUTS.get(json.loads(model.save_config())["learner"]["objective"]["name"])

    def column_names(self, model: Model) -> list[str] | None:
        names = _booster(model).feature_names
        return None if not names or names == [f"f{i}" for i in range(len(names))] else list(names)

    def categorical_positions(self, model: Model) -> list[int]:
        return [j for j, kind in enumerate(_booster(model).feature_types or ()) if kind == "c"]

    def is_local(self, estimator: Model) -> bool:
        return True

    def was_validated(self, model: Model) -> bool:
        booster: Model = getattr(model, "_Booster", model)
        return hasattr(booster, "attr") and booster.attr("best_score") is not None

    def recover(self, fitted: Model, fresh: Model, fit_params: dict[str, Setting]) -> list[str]:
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
        return [stopped_early("XGBoost", int(best) + 1, '"eval_set": ...')]

    def lost_training(self, fitted: Model, fit_params: dict[str, Setting]) -> list[str]:
        n_trees = fitted.get_booster().num_boosted_rounds()
        n_asked = fitted.get_num_boosting_rounds()
        if _was_loaded_bare(fitted.get_params()):
            return [_LOADED]
        if n_trees > n_asked and fit_params.get("xgb_model") is None:
            return [continued("XGBoost", n_trees, n_asked, "xgb_model")]
        return []

    def restate(self, model: Model, fresh: Model, fit_params: dict[str, Setting]) -> bool:
        params = {**fresh.get_params(), **fit_params}
        rules = [own for own in params.get("callbacks") or () if hasattr(own, "stopping_history")]
        has_rule = bool(rules or params.get("early_stopping_rounds"))
        if has_rule or fit_params.get("eval_set"):
            fit_params.setdefault("verbose", False)
        if not has_rule and self.was_validated(model):
            raise unknown_stopping_rule("XGBoost", "Set the model's early_stopping_rounds")
        return has_rule

    def parameter_names(self, estimator: Model) -> list[str]:
        return [*estimator.get_params(), *(alias for _, alias in _ALIASES)]

    def set_parameter(self, estimator: Model, name: str, value: Setting) -> None:
        usual, alias = next((pair for pair in _ALIASES if name in pair), (name, name))
        names = [usual, alias] if alias in estimator.get_params() else [usual]
        estimator.set_params(**dict.fromkeys(names, value))

    def eased(self, estimator: Model, stretch: float) -> dict[str, Setting]:
        params = {name: own for name, own in estimator.get_params().items() if own is not None}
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


def _was_loaded_bare(params: dict[str, Setting]) -> bool:
    """`load_model` fills in these two, which `fit` leaves unset, but none of the usual settings."""
    was_loaded = all(params.get(name) is not None for name in ("base_score", "booster"))
    was_loaded &= params["base_score"] != 0.5 or bool(params.get("feature_types"))  # as users write
    usual = ("n_estimators", "max_depth", "learning_rate", "eta", "min_child_weight", "subsample")
    return was_loaded and all(params.get(name) is None for name in usual)


def _booster(model: Model) -> Model:
    return model.get_booster() if hasattr(model, "get_params") else model
