"""Ways that people train and decide, each certified several times and judged by its own code.

A set-up's `train(X, y, seed)` is the user's code. It makes the deployed model and the 100 judges,
which never pass through BetaRCE. BetaRCE gets only what `told` holds.
"""

import warnings
from dataclasses import dataclass, field, replace
from itertools import product, starmap
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import skorch
import statsmodels.api as sm
import torch
from catboost import CatBoostClassifier
from common import NARROW, arguments, monthly, one_hot_pipeline, publish, split
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import EditedNearestNeighbours
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import resample
from statsmodels.genmod.families import Binomial
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from betarce_plugins import BetaRCE, Between, Constraints
from betarce_plugins.benchmark import load_dataset

N_ROWS, N_FITS, N_JUDGES, DELTA = 40, 3, 100, 0.9
N_TABLES = 6  # on new rows, one table's people tend to fail together, so each fit has its own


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
    fresh: object = None  # gives a judge's wholly new rows for a seed, in place of a bootstrap


def sampled(X, y, n_rows, table):
    """A set-up's table and people, and `fresh` for rows that are in neither."""
    X, X_rest, y, y_rest = train_test_split(X, y, train_size=n_rows, random_state=table)
    X_test, X_rest, y_rest = X_rest[:300], X_rest[300:], y_rest[300:]

    def fresh(seed):
        return resample(X_rest, y_rest, n_samples=n_rows, replace=False, random_state=seed)

    return (X, y, X_test, Constraints(changeable="all")), fresh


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


def cleaning_pipeline(data_dir, table):
    wine = load_dataset("wine_quality", data_dir)
    data, fresh = sampled(wine.X, wine.y, 1000, table)

    def train(X, y, seed):
        steps = StandardScaler(), EditedNearestNeighbours(), LogisticRegression()
        return make_sampling_pipeline(*steps).fit(X, y)

    return SetUp(*data, train, fresh=fresh)


def glm_with_text_and_offset(data_dir, table):
    wine = load_dataset("wine_quality", data_dir)
    X = wine.X.rename(columns=lambda name: name.replace(" ", "_"))
    return with_offset(X, wine.y, 4 * (X.pop("volatile_acidity") - 0.34), 1000, table)


def glm_with_little_signal_left(data_dir, table):
    """The offset is the strongest column by far, so advice must rest on weak ones."""
    fico = load_dataset("fico", data_dir)
    return with_offset(fico.X.iloc[:, 1:], fico.y, (fico.X.iloc[:, 0] - 70) / -20, 600, table)


def with_offset(X, y, earlier, n_rows, table):
    """`earlier` is an earlier scorecard's log odds of the bad outcome, which nobody can change."""
    formula, labels = "outcome ~ " + " + ".join(X), np.where(y, "good", "bad")
    (X, y, X_test, _), fresh = sampled(X.assign(earlier=earlier), labels, n_rows, table)

    def train(X, y, seed):
        table = X.assign(outcome=y)
        return sm.GLM.from_formula(formula, table, family=Binomial(), offset=X["earlier"]).fit()

    def accepts(model, rows):  # it models the first label, "bad"
        return model.predict(rows, offset=rows["earlier"]).to_numpy() < 0.5

    limits = Constraints(immutable=["earlier"], changeable="all")
    return SetUp(X, y, X_test, limits, train, accepts, {"target": "good"}, {}, train, fresh)


def inner_validation_split(data_dir, table):
    fico = load_dataset("fico", data_dir)
    data, fresh = sampled(fico.X, fico.y, 800, table)

    def train(X, y, seed):
        return HistGradientBoostingClassifier(early_stopping=True, random_state=seed).fit(X, y)

    return SetUp(*data, train, fresh=fresh)


def svc_with_cut_off(data_dir, table):
    wine = load_dataset("wine_quality", data_dir)
    data, fresh = sampled(wine.X, wine.y, 1000, table)

    def train(X, y, seed):
        return make_pipeline(StandardScaler(), SVC(probability=True, random_state=seed)).fit(X, y)

    def accepts(model, rows):
        return model.predict_proba(rows)[:, 1] >= 0.8

    return SetUp(*data, train, accepts, {"target": 1, "threshold": 0.8}, fresh=fresh)


def monthly_rows(data_dir, table):
    wine = load_dataset("wine_quality", data_dir)
    (X, y, X_test, limits), customers = sampled(wine.X, wine.y, 300, table)

    def train(X, y, seed):
        return make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)

    def fresh(seed):
        return monthly(*customers(seed), seed)

    told = {"groups": np.repeat(np.arange(len(X)), 12)}
    return SetUp(*monthly(X, y, 0), X_test, limits, train, told=told, fresh=fresh)


def on_bootstraps(build, data_dir):
    return measure(build(data_dir), range(N_FITS), NARROW).assign(set_up=build.__name__)


def on_new_rows(build, data_dir, table):
    return measure(build(data_dir, table), [table], {}).assign(set_up=build.__name__)


def measure(user, seeds, space):
    """A line for each person and fit. Advice from their own rows is the most fragile."""
    warnings.simplefilter("ignore")
    lines = []
    with threadpool_limits(1):
        model = user.train(user.X, user.y, 0)
        people = user.test_rows[~user.accepts(model, user.test_rows)][:N_ROWS]
        table = user.fresh or (lambda seed: resample(user.X, user.y, random_state=seed))
        judges = [user.train(*table(seed), seed) for seed in range(1, N_JUDGES + 1)]
        for seed in seeds:
            with warnings.catch_warnings(record=True) as warned:
                warnings.simplefilter("always", UserWarning)
                rce = BetaRCE(model, trainer=user.trainer, delta=DELTA, random_state=seed, **space)
                rce.fit(user.X, user.y, **user.told)
                limits = replace(user.constraints or Constraints(), realistic=False)
                result = rce.robustify(people, people, constraints=limits, **user.wanted)
            report, rows = result.report.assign(warnings=len(warned)), result.counterfactuals
            if len(rows):
                votes = np.mean([user.accepts(judge, rows) for judge in judges], axis=0)
                found = {"valid": user.accepts(model, rows), "robustness": votes}
                found["hit_rate"] = votes >= DELTA
                report = report.join(pd.DataFrame(found, rows.index, dtype=float))
            lines.append(report)
    return pd.concat(lines)


ON_BOOTSTRAPS = [
    stopped_lightgbm,
    stopped_xgboost,
    stopped_catboost,
    weighted_scorecard,
    statsmodels_logit,
    smote_pipeline,
    skorch_network,
    boosted_regressor,
]
# A bootstrap's copies would mislead these judges too. BetaRCE keeps its defaults.
ON_NEW_ROWS = [
    cleaning_pipeline,
    glm_with_text_and_offset,
    glm_with_little_signal_left,
    inner_validation_split,
    svc_with_cut_off,
    monthly_rows,
]

if __name__ == "__main__":
    options = arguments(__doc__)
    jobs = [delayed(on_bootstraps)(build, options.data_dir) for build in ON_BOOTSTRAPS]
    runs = product(ON_NEW_ROWS, [options.data_dir], range(N_TABLES))
    people = pd.concat(Parallel(options.n_jobs)([*jobs, *starmap(delayed(on_new_rows), runs)]))
    means = {name: (name, "mean") for name in ("certified", "valid", "robustness", "hit_rate")}
    table = people.groupby("set_up", sort=False).agg(
        rows=("certified", "size"),
        **means,
        cost=("cost_after", "mean"),
        warnings=("warnings", "max"),
    )
    publish("model_libraries", table.reset_index())
