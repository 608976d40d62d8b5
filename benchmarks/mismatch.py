"""How often `fit` refuses a deployed model that was trained another way, and how often it errs."""

import warnings
from itertools import product

import lightgbm
import numpy as np
from common import arguments, one_hot_pipeline, publish, split
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from betarce_plugins import BetaRCE, Bootstrap, LabelNoise, Refusal, Seed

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


def is_refused(model, X, y, seed, **settings):
    try:
        BetaRCE(model, random_state=seed, **SIZES, **settings).fit(X, y)
    except Refusal:
        return True
    return False


def lost_early_stopping(kind, X, y, trained):
    """The trainer forgets it, so that only the scores can give it away."""
    X, X_val, y, y_val = train_test_split(X, y, test_size=0.2, random_state=0)
    encoder = one_hot_pipeline("logistic", X)[0].fit(X)
    stopping = {"n_estimators": UNSTOPPED_TREES, "early_stopping_rounds": 10}
    params = {"model__eval_set": [(encoder.transform(X_val), y_val)]}
    params.update({"model__verbose": False} if kind == "xgboost" else {})

    def trainer(X, y, seed):
        return trained(X, y, seed, {"n_estimators": UNSTOPPED_TREES})

    return is_refused(trained(X, y, 0, stopping, **params), X, y, 0, trainer=trainer)


def cases(name, kind, data_dir):
    X, _, y, _ = split(name, data_dir, N_TRAIN[name])

    def trained(X, y, seed, settings=None, **params):
        estimator = clone(ESTIMATORS[kind]).set_params(random_state=seed, **(settings or {}))
        steps = [("encode", one_hot_pipeline("logistic", X)[0]), ("model", estimator)]
        return Pipeline(steps).fit(X, y, **params)

    yield "faithful", False, is_refused(trained(X, y, 0), X, y, 0)
    wide = [Bootstrap(), LabelNoise(0.15), Seed()]
    yield "wide space", False, is_refused(trained(X, y, 1), X, y, 1, changes=wide)
    for seed, share in enumerate((0.8, 0.8, 0.75), start=2):
        X_own, _, y_own, _ = train_test_split(X, y, train_size=share, random_state=seed)
        yield (
            "table holds the test rows",
            False,
            is_refused(trained(X_own, y_own, seed), X, y, seed),
        )
    for seed, (weight, label) in enumerate([(1.3, 0), (1.3, 1), (2, 0)], start=5):
        model = trained(X, y, seed, model__sample_weight=np.where(y == label, weight, 1.0))
        yield f"lost weight of {weight}", True, is_refused(model, X, y, seed)
    if kind in ("lightgbm", "xgboost"):
        yield "lost early stopping", True, lost_early_stopping(kind, X, y, trained)


def measure(name, kind, data_dir):
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        return [
            {"dataset": name, "model": kind, "case": case, "mismatch": mismatch, "refused": refused}
            for case, mismatch, refused in cases(name, kind, data_dir)
        ]


if __name__ == "__main__":
    options = arguments(__doc__)
    jobs = (delayed(measure)(*cell, options.data_dir) for cell in product(N_TRAIN, ESTIMATORS))
    table = publish("mismatch", [line for cell in Parallel(options.n_jobs)(jobs) for line in cell])
    for by in (["mismatch", "case"], ["mismatch", "dataset"], ["mismatch", "model"], "mismatch"):
        print(table.groupby(by)["refused"].agg(["sum", "count", "mean"]).round(3))
