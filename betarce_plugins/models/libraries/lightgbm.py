"""LightGBM: aliases that beat the usual names, and a `fit` that takes much of the recipe."""

from __future__ import annotations

import inspect
import sys

from ..._types import Model, Setting
from .base import Library, Reseed, continued, stopped_early, unknown_stopping_rule

# Each of these beats `seed` for its own part of the training.
_FURTHER_SEEDS = (
    "bagging_seed",
    "data_random_seed",
    "drop_seed",
    "extra_seed",
    "feature_fraction_seed",
    "objective_seed",
)
_OUTPUTS = {"binary": "probability", "multiclass": "probability", "multiclassova": "probability"}
_OUTPUTS["cross_entropy"] = _OUTPUTS["binary"]


class LightGBM(Library):
    has_default_seed = True
    column_arguments = ("categorical_feature",)

    def output(self, model: Model) -> str | None:
        if hasattr(model, "get_params"):
            return super().output(model)
        objective = model.dump_model(num_iteration=1).get("objective", "custom").split()[0]
        return None if objective == "custom" else _OUTPUTS.get(objective, "value")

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

    def is_local(self, estimator: Model) -> bool:
        return True

    def was_validated(self, model: Model) -> bool:
        booster = getattr(model, "_Booster", model)
        return getattr(booster, "best_iteration", 0) > 0

    def recover(self, fitted: Model, fresh: Model, fit_params: dict[str, Setting]) -> list[str]:
        self._renew_stopping_rule(fresh, fit_params)
        categorical = self.categorical_positions(fitted)
        if categorical and not _given(fresh, "categorical_feature"):
            fit_params.setdefault("categorical_feature", categorical)
        if not fitted.best_iteration_ or _will_stop_early(fresh, fit_params):
            return []
        self.set_parameter(fresh, "n_estimators", fitted.best_iteration_)
        fresh.set_params(**dict.fromkeys(_given(fresh, "early_stopping_round"), 0))
        arguments = '"eval_set": ..., "callbacks": ...'
        return [stopped_early("LightGBM", fitted.best_iteration_, arguments)]

    def lost_training(self, fitted: Model, fit_params: dict[str, Setting]) -> list[str]:
        n_trees = fitted.booster_.current_iteration()
        n_asked = max([fitted.n_estimators or 0, *_given(fitted, "num_iterations").values()])
        if n_trees > n_asked and fit_params.get("init_model") is None:
            return [continued("LightGBM", n_trees, n_asked, "init_model")]
        return []

    def restate(self, model: Model, fresh: Model, fit_params: dict[str, Setting]) -> bool:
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
        # The rounds that it tried in vain are its patience, unless it ran out of rounds first.
        curves = list([{}, *(model.evals_result_ or {}).values()][-1].values())
        most = {"n_estimators": model.n_estimators, **_given(model, "num_iterations")}
        if len(curves) != 1 or not model.best_iteration_ < len(curves[0]) < min(most.values()):
            remedy = 'Pass fit_params={"callbacks": [lightgbm.early_stopping(...)]}'
            raise unknown_stopping_rule("LightGBM", remedy)
        self.set_parameter(fresh, "early_stopping_round", len(curves[0]) - model.best_iteration_)
        return True

    def parameter_names(self, estimator: Model) -> list[str]:
        return sorted({*estimator.get_params(), *(n for names in _aliases() for n in names)})

    def set_parameter(self, estimator: Model, name: str, value: Setting) -> None:
        estimator.set_params(**dict.fromkeys([name, *_given(estimator, name)], value))

    def eased(self, estimator: Model, stretch: float) -> dict[str, Setting]:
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

    def _renew_stopping_rule(self, fresh: Model, fit_params: dict[str, Setting]) -> None:
        """In LightGBM 3 the callback remembers the deployed model's scores, and has no copy."""
        for callback in filter(inspect.isfunction, fit_params.get("callbacks") or ()):
            rule = inspect.getclosurevars(callback).nonlocals
            if "stopping_rounds" in rule:
                fit_params["callbacks"] = [c for c in fit_params["callbacks"] if c is not callback]
                self.set_parameter(fresh, "early_stopping_round", rule["stopping_rounds"])
                fresh.set_params(first_metric_only=rule.get("first_metric_only", False))


def _booster(model: Model) -> Model:
    return model.booster_ if hasattr(model, "get_params") else model


def _aliases() -> list[list[str]]:
    """The names of each parameter, its main one first. LightGBM has no public list of them."""
    table = sys.modules["lightgbm"].basic._ConfigAliases  # noqa: SLF001
    table.get("seed")  # fills the table
    return [[main, *sorted(set(names) - {main})] for main, names in table.aliases.items()]


def _given(estimator: Model, name: str) -> dict[str, Setting]:
    """The values that the estimator has for a parameter, under any of its names."""
    params = estimator.get_params()
    old = {"seed": ["seed", "random_seed", "random_state"]}  # LightGBM 3 leaves these out
    names = next((names for names in _aliases() if name in names), None)
    names = names or next((names for names in old.values() if name in names), [name])
    return {alias: params[alias] for alias in names if params.get(alias) is not None}


def _will_stop_early(estimator: Model, fit_params: dict[str, Setting]) -> bool:
    callbacks = fit_params.get("callbacks") or ()
    has_rule = (
        any(_given(estimator, "early_stopping_round").values())
        or fit_params.get("early_stopping_rounds")
        or any("early" in repr(callback).lower() for callback in callbacks)
    )
    return bool(has_rule) and any(fit_params.get(key) is not None for key in ("eval_set", "eval_X"))
