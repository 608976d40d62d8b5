"""Data, models and base counterfactuals that the scripts share."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import io
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from betarce_plugins import Bootstrap, Constraints, Seed
from betarce_plugins._support import atomic_path
from betarce_plugins.benchmark import Dataset, load_dataset
from betarce_plugins.benchmark.running.configuration import checkout_commit

RESULTS = Path(__file__).resolve().parent / "results"
# For the scripts whose judges are trained on bootstraps, and judge the very advice.
NARROW = {
    "changes": [Bootstrap(), Seed()],
    "tolerance": 0,
    "constraints": Constraints(realistic=False),
}
AS_THEY_COME = {
    "bank": ("bank.csv", "y", "yes"),
    "fico_with_codes": ("fico.csv", "RiskPerformance", "Good"),
}


def arguments(description, needs_folder=False):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data-dir", required=needs_folder, help="a folder with the CSV files, instead of OpenML"
    )
    parser.add_argument("--cache-dir", default=".betarce-cache", help="for trained models")
    parser.add_argument("--n-jobs", type=int, default=2)
    warnings.simplefilter("ignore")
    return parser.parse_args()


def load(name, data_dir):
    """A dataset of the harness, or one of two that only a folder has."""
    if name not in AS_THEY_COME:
        return load_dataset(name, data_dir)
    if data_dir is None:
        raise SystemExit(f"Name a folder with {AS_THEY_COME[name][0]} in --data-dir.")
    file, label, wanted = AS_THEY_COME[name]
    X = pd.read_csv(Path(data_dir) / file)
    return Dataset(name, X.drop(columns=label), X[label] == wanted, Constraints())


def split(name, data_dir, n_train=None):
    data = load(name, data_dir)
    parts = train_test_split(data.X, data.y, train_size=n_train, stratify=data.y, random_state=0)
    X_train, X_test, y_train, _ = parts
    text = X_train.select_dtypes(exclude="number")
    for name in text:
        X_test = X_test[X_test[name].isin(text[name])]
    return (
        X_train,
        X_test,
        y_train,
        dataclasses.replace(data.constraints or Constraints(), changeable="all", realistic=False),
    )


def monthly(X, y, seed, n_months=12):
    """A row for each month of each customer, whose numbers move by 5% of a standard deviation."""
    rows = X.iloc[np.repeat(np.arange(len(X)), n_months)].reset_index(drop=True)
    numbers = rows.select_dtypes("number")
    noise = np.random.default_rng(seed).normal(0, 0.05 * numbers.std(), numbers.shape)
    return rows.assign(**numbers + noise), np.repeat(y, n_months)


def one_hot_pipeline(kind, X):
    """The pipeline of DiCE's tutorials, with each library's default settings."""
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    estimator = {
        "logistic": LogisticRegression(max_iter=1000),
        "lightgbm": LGBMClassifier(random_state=0, verbose=-1),
        "xgboost": XGBClassifier(random_state=0),
        "forest": RandomForestClassifier(random_state=0),
    }[kind]
    numbers = list(X.select_dtypes("number"))
    categories = [name for name in X if name not in numbers]
    steps = [
        ("numbers", StandardScaler(), numbers),
        ("categories", OneHotEncoder(handle_unknown="ignore"), categories),
    ]
    return make_pipeline(ColumnTransformer(steps), estimator)


def dice_random(model, X, y):
    import dice_ml

    numbers = list(X.select_dtypes("number"))
    data = dice_ml.Data(dataframe=X.assign(y=y), continuous_features=numbers, outcome_name="y")
    return dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"), method="random")


def timed(work):
    """The work's result and its seconds, with other libraries' progress bars hidden."""
    with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        start = time.perf_counter()
        return work(), time.perf_counter() - start


def geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def publish(name, records):
    table = pd.DataFrame(records)
    RESULTS.mkdir(exist_ok=True)
    with atomic_path(RESULTS / f"{name}.csv") as scratch:
        table.assign(commit=checkout_commit()).to_csv(scratch, index=False, float_format="%.4g")
    print(table.round(3).to_string(index=False))
    return table
