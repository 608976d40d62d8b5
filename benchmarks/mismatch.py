"""How often `fit` refuses a fault in the model or the table, how often it errs, and at what price.

The price is the share of a fit's time that the checks of labels, groups and copies take.
"""

import time
import warnings
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from unittest.mock import patch

import lightgbm
import numpy as np
import pandas as pd
from common import arguments, monthly, one_hot_pipeline, publish, split
from imblearn.over_sampling import SMOTE, SMOTENC, RandomOverSampler
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from betarce_plugins import BetaRCE, Bootstrap, LabelNoise, Refusal, Seed
from betarce_plugins.postprocessor import fitting, grouping

N_TRAIN = {"german": 750, "fico": 1800, "wine_quality": 1800, "rice": 1800}
ESTIMATORS = {
    "logistic": LogisticRegression(max_iter=1000),
    "forest": RandomForestClassifier(30, min_samples_leaf=2),
    "mlp": MLPClassifier((16,), learning_rate_init=0.01, max_iter=30),
    "lightgbm": lightgbm.LGBMClassifier(n_estimators=60, num_leaves=15, n_jobs=1, verbose=-1),
    "xgboost": XGBClassifier(n_estimators=60, max_depth=4, learning_rate=0.1, n_jobs=1),
}
# The check uses the 32 search models, so few others need to train.
SIZES = {"delta": 0.5, "n_models": 4}
UNSTOPPED_TREES = 200
N_CUSTOMERS = 120
# Each file's label, and the columns that would give it away.
FILES = {
    "adult": ["income"],
    "bank": ["y"],
    "bike": ["cnt", "casual", "registered"],
    "breast_cancer": ["diagnosis"],
    "car_eval": ["acceptability"],
    "diabetes": ["Outcome"],
    "fico": ["RiskPerformance"],
    "german": ["class"],
    "rice": ["class"],
    "student-por": ["G3"],
    "wine_quality": ["quality"],
}
CHECKS = [
    (grouping, "with_found_groups"),
    (fitting, "_before_training"),
    (fitting.copy_trial, "copies_mislead"),
    (fitting.mismatch, "_has_probabilities_apart"),
]


def refusal(model, X, y, seed, **settings):
    """Its name, or "" if there is none."""
    try:
        BetaRCE(model, random_state=seed, **{**SIZES, **settings}).fit(X, y)
    except Refusal as error:
        return error.name
    return ""


def oversampled(X, y, how):
    """The table with a class made rare, and then blown up again."""
    kept = (y == 0) | (np.random.default_rng(0).random(len(y)) < 0.2 * np.mean(y == 0) / y.mean())
    is_text = [X[name].dtype.kind not in "if" for name in X]
    smote = SMOTENC(is_text, random_state=0) if any(is_text) else SMOTE(random_state=0)
    sampler = smote if how == "SMOTE" else RandomOverSampler(random_state=0)
    return sampler.fit_resample(X[kept], y[kept])


def lost_early_stopping(kind, X, y, trained):
    """The trainer forgets it, so that only the scores can give it away."""
    X, X_val, y, y_val = train_test_split(X, y, test_size=0.2, random_state=0)
    encoder = one_hot_pipeline("logistic", X)[0].fit(X)
    stopping = {"n_estimators": UNSTOPPED_TREES, "early_stopping_rounds": 10}
    params = {"model__eval_set": [(encoder.transform(X_val), y_val)]}
    params.update({"model__verbose": False} if kind == "xgboost" else {})

    def trainer(X, y, seed):
        return trained(X, y, seed, {"n_estimators": UNSTOPPED_TREES})

    return refusal(trained(X, y, 0, stopping, **params), X, y, 0, trainer=trainer)


def cases(name, kind, data_dir):
    X, _, y, _ = split(name, data_dir, N_TRAIN[name])

    def trained(X, y, seed, settings=None, **params):
        estimator = clone(ESTIMATORS[kind]).set_params(random_state=seed, **(settings or {}))
        steps = [("encode", one_hot_pipeline("logistic", X)[0]), ("model", estimator)]
        return Pipeline(steps).fit(X, y, **params)

    yield "faithful", False, refusal(trained(X, y, 0), X, y, 0)
    wide = [Bootstrap(), LabelNoise(0.15), Seed()]
    yield "wide space", False, refusal(trained(X, y, 1), X, y, 1, changes=wide)
    for seed, share in enumerate((0.8, 0.8, 0.75), start=2):
        X_own, _, y_own, _ = train_test_split(X, y, train_size=share, random_state=seed)
        yield (
            "table holds the test rows",
            False,
            refusal(trained(X_own, y_own, seed), X, y, seed),
        )
    for seed, (weight, label) in enumerate([(1.3, 0), (1.3, 1), (2, 0)], start=5):
        model = trained(X, y, seed, model__sample_weight=np.where(y == label, weight, 1.0))
        yield f"lost weight of {weight}", True, refusal(model, X, y, seed)
    if kind in ("lightgbm", "xgboost"):
        yield "lost early stopping", True, lost_early_stopping(kind, X, y, trained)
    model, shuffled = trained(X, y, 0), np.random.default_rng(0).permutation(y)
    yield "swapped classes", True, refusal(model, X, 1 - y, 0)
    yield "labels of other rows", True, refusal(model, X, shuffled, 0)
    tables = {f"{how} before fit": oversampled(X, y, how) for how in ("SMOTE", "copying")}
    tables["monthly rows without groups"] = monthly(X[:N_CUSTOMERS], y[:N_CUSTOMERS], 0)
    for case, table in tables.items():
        yield case, True, refusal(trained(*table, 0), *table, 0)


def measure(name, kind, data_dir):
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        return [
            {"dataset": name, "model": kind, "case": case, "fault": fault, "refusal": found}
            for case, fault, found in cases(name, kind, data_dir)
        ]


def whole_file(name, data_dir):
    """A default fit of a linear model, which trains so fast that the checks weigh most."""
    warnings.simplefilter("ignore")
    table = pd.read_csv(Path(data_dir) / f"{name}.csv", sep=";" if "student" in name else ",")
    X, y = table.drop(columns=FILES[name]), table[FILES[name][0]]
    model, spent = one_hot_pipeline("logistic", X), []
    if y.nunique() > 10:
        model.steps[-1] = ("ridge", Ridge())

    def timed(check):
        def run(*given):
            start = time.perf_counter()
            found = check(*given)
            found = list(found) if hasattr(found, "__next__") else found
            spent.append(time.perf_counter() - start)
            return found

        return run

    with threadpool_limits(1), ExitStack() as stack:
        model.fit(X, y)
        for module, check in CHECKS:
            stack.enter_context(patch.object(module, check, timed(getattr(module, check))))
        start = time.perf_counter()
        found = refusal(model, X, y, 0, delta=0.9, n_models=None)
        seconds = time.perf_counter() - start - sum(spent)
    return {"dataset": name, "refusal": found, "seconds": seconds, "added": sum(spent) / seconds}


if __name__ == "__main__":
    options = arguments(__doc__)
    run = Parallel(options.n_jobs)
    if options.data_dir is not None:
        publish("checks", run(delayed(whole_file)(name, options.data_dir) for name in FILES))
    cells = run(delayed(measure)(*cell, options.data_dir) for cell in product(N_TRAIN, ESTIMATORS))
    table = publish("mismatch", [line for cell in cells for line in cell])
    table["refused"] = table["refusal"] != ""
    for by in (["fault", "case"], ["fault", "dataset"], ["fault", "model"], "fault"):
        print(table.groupby(by)["refused"].agg(["sum", "count", "mean"]).round(3))
