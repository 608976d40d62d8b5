"""Eight ways that people train and decide, each certified three times and judged by its own code.

A set-up's `train(X, y, seed)` is the user's code. It makes the deployed model and the 100 judges,
which never pass through BetaRCE. BetaRCE gets only what `told` holds.
"""

import warnings
from dataclasses import dataclass, field
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import skorch
import statsmodels.api as sm
import torch
from catboost import CatBoostClassifier
from common import NARROW, arguments, one_hot_pipeline, publish, split
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from joblib import Parallel, delayed
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import resample
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from betarce_plugins import BetaRCE, Between, Constraints

N_ROWS, N_FITS, N_JUDGES, DELTA = 40, 3, 100, 0.9


@dataclass
class SetUp:
    X: object
    y: object
    test_rows: object
    constraints: object
    train: object
    accepts: object = lambda model, rows: np.ravel(model.predict(rows)) == 1
    wanted: dict = field(default_factory=lambda: {"target": 1})
    told: dict = field(default_factory=dict)  # arguments of BetaRCE.fit
    trainer: object = None


def with_validation(name, data_dir):
    X, X_test, y, constraints = split(name, data_dir)
    X, X_val, y, y_val = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    return (X, y, X_test, constraints), (X_val, y_val)


def stopped_lightgbm(data_dir):
    data, validation = with_validation("fico", data_dir)
    params = {"eval_set": [validation], "callbacks": [lightgbm.early_stopping(10, verbose=False)]}

    def train(X, y, seed):
        model = lightgbm.LGBMClassifier(n_estimators=500, random_state=seed, n_jobs=1, verbose=-1)
        return model.fit(X, y, **params)

    return SetUp(*data, train, told={"fit_params": params})


def stopped_xgboost(data_dir):
    data, validation = with_validation("diabetes", data_dir)
    params = {"eval_set": [validation], "verbose": False}

    def train(X, y, seed):
        settings = {"max_depth": 4, "learning_rate": 0.1, "subsample": 0.8, "n_jobs": 1}
        model = XGBClassifier(n_estimators=500, early_stopping_rounds=10, seed=seed, **settings)
        return model.fit(X, y, **params)

    return SetUp(*data, train, told={"fit_params": params})


def stopped_catboost(data_dir):
    data, validation = with_validation("german", data_dir)
    params = {"eval_set": validation, "early_stopping_rounds": 10}

    def train(X, y, seed):
        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        model = CatBoostClassifier(500, learning_rate=0.15, depth=4, random_seed=seed, **quiet)
        return model.fit(X, y, cat_features=list(X.select_dtypes(exclude="number")), **params)

    return SetUp(*data, train, told={"fit_params": params})


def weighted_scorecard(data_dir):
    X, X_test, y, constraints = split("german", data_dir)

    def weights(y):
        return np.where(y == 1, 1.0, 1.3)

    def train(X, y, seed):
        model = one_hot_pipeline("logistic", X)
        return model.fit(X, y, logisticregression__sample_weight=weights(y))

    def accepts(model, rows):
        return model.predict_proba(rows)[:, 1] >= 0.8

    wanted, told = {"target": 1, "threshold": 0.8}, {"sample_weight": weights(y)}
    return SetUp(X, y, X_test, constraints, train, accepts, wanted, told)


def statsmodels_logit(data_dir):
    X, X_test, y, constraints = split("wine_quality", data_dir, 2000)

    def train(X, y, seed):
        return sm.Logit(y, sm.add_constant(X)).fit(disp=0)

    def accepts(model, rows):
        return model.predict(sm.add_constant(rows, has_constant="add")).to_numpy() > 0.5

    return SetUp(X, y, X_test, constraints, train, accepts, trainer=train)


def smote_pipeline(data_dir):
    X, X_test, y, constraints = split("adult", data_dir, 2000)

    def train(X, y, seed):
        encoder, estimator = one_hot_pipeline("logistic", X)
        return make_sampling_pipeline(encoder, SMOTE(random_state=seed), estimator).fit(X, y)

    return SetUp(X, y, X_test, constraints, train)


def skorch_network(data_dir):
    X, X_test, y, constraints = split("fico", data_dir)
    X, X_test = X.astype("float32"), X_test.astype("float32")

    def train(X, y, seed):
        torch.manual_seed(seed)
        layers = torch.nn.Linear(X.shape[1], 16), torch.nn.ReLU(), torch.nn.Linear(16, 2)
        module = torch.nn.Sequential(*layers, torch.nn.Softmax(dim=1))
        settings = {"optimizer": torch.optim.Adam, "lr": 0.01, "max_epochs": 8, "verbose": 0}
        network = skorch.NeuralNetClassifier(module, **settings)
        return make_pipeline(StandardScaler(), network).fit(X, y)

    return SetUp(X, y, X_test, constraints, train)


def boosted_regressor(data_dir):
    if data_dir is None:
        raise SystemExit("Put bike.csv (UCI 275, hourly) in a folder and name it with --data-dir.")
    table = pd.read_csv(Path(data_dir) / "bike.csv")
    calendar = ["season", "yr", "mnth", "holiday", "weekday", "workingday"]
    X = table[[*calendar, "hr", "weathersit", "temp", "hum", "windspeed"]]
    X, X_test, y, _ = train_test_split(X, table["cnt"].to_numpy(), train_size=5000, random_state=0)

    def train(X, y, seed):
        return lightgbm.LGBMRegressor(random_state=seed, n_jobs=1, verbose=-1).fit(X, y)

    def accepts(model, rows):
        return model.predict(rows) >= 200

    wanted = {"target": Between(200, None)}
    return SetUp(X, y, X_test, Constraints(immutable=calendar), train, accepts, wanted)


def measure(build, data_dir):
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        user = build(data_dir)
        model = user.train(user.X, user.y, 0)
        rejected = user.test_rows[~user.accepts(model, user.test_rows)][:N_ROWS]
        judges = [
            user.train(*resample(user.X, user.y, random_state=seed), seed)
            for seed in range(1, N_JUDGES + 1)
        ]
        fits = [certify(user, model, rejected, seed) for seed in range(N_FITS)]
        rows = pd.concat([result.counterfactuals for result in fits])
        robustness = np.mean([user.accepts(judge, rows) for judge in judges], axis=0)
    report = pd.concat([result.report for result in fits])
    return {
        "set_up": build.__name__,
        "rows": len(report),
        "certified": report["certified"].mean(),
        "valid": user.accepts(model, rows).mean(),
        "robustness": robustness.mean(),
        "hit_rate": (robustness >= DELTA).mean(),
        "cost": report["cost_after"].mean(),
    }


def certify(user, model, rejected, seed):
    """Searching from the people themselves gives the cheapest advice, which is the most fragile."""
    rce = BetaRCE(model, trainer=user.trainer, delta=DELTA, random_state=seed, **NARROW)
    rce.fit(user.X, user.y, **user.told)
    return rce.robustify(rejected, rejected, constraints=user.constraints, **user.wanted)


SET_UPS = [
    stopped_lightgbm,
    stopped_xgboost,
    stopped_catboost,
    weighted_scorecard,
    statsmodels_logit,
    smote_pipeline,
    skorch_network,
    boosted_regressor,
]

if __name__ == "__main__":
    options = arguments(__doc__)
    jobs = (delayed(measure)(build, options.data_dir) for build in SET_UPS)
    publish("model_libraries", Parallel(options.n_jobs)(jobs))
