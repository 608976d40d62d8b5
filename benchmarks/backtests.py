"""Backtests of two tables with real drift: a bank's calls in 2008 to 2010, and bicycle hire."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from common import RESULTS, arguments, publish
from lightgbm import LGBMRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from betarce_plugins import BetaRCE, Between, Constraints, Seed, Turnover, backtest

N_PEOPLE = 30


def bank(data_dir, n_jobs):
    """What would make a customer subscribe? The date of the call is left out of the model."""
    table = pd.read_csv(Path(data_dir) / "bank.csv")
    y, X = table["y"], table.drop(columns=["y", "day", "month"])
    text = X.select_dtypes(exclude="number")
    groups = {name: [f"{name}={level}" for level in sorted(set(text[name]))] for name in text}
    X = pd.get_dummies(X, prefix_sep="=", dtype=int)
    past = ["Age", "Job", "Marital", "education", "pdays", "previous", "poutcome"]
    model = make_pipeline(StandardScaler(), LogisticRegression())
    # Four steps of a quarter of the window replace all of it.
    rce = BetaRCE(model, changes=[Turnover(1), Seed()], tolerance=0, n_jobs=n_jobs, random_state=0)
    spans = {"window": 6000, "step": 1500, "horizon": 4, "n_people": N_PEOPLE}
    limits = Constraints(immutable=past, changeable="all", realistic=False)
    return backtest(rce, X, y, target="yes", constraints=limits, one_hot=groups, **spans)


def bike(data_dir, n_jobs):
    """At what hour, or in what weather, would this day reach 200 hires an hour?"""
    table = pd.read_csv(Path(data_dir) / "bike.csv")
    calendar = ["holiday", "weekday", "workingday"]
    X = table[[*calendar, "hr", "weathersit", "temp", "hum", "windspeed"]]
    days = pd.to_datetime(table["dteday"].astype(str), format="%Y%m%d")
    model = LGBMRegressor(n_estimators=60, num_leaves=15, random_state=0, n_jobs=1, verbose=-1)
    rce = BetaRCE(model, changes=[Turnover(1), Seed()], tolerance=0, n_jobs=n_jobs, random_state=0)
    spans = {"time": days, "window": "3MS", "step": "MS", "horizon": 3, "n_people": N_PEOPLE}
    wanted = {
        "target": Between(200, None),
        "constraints": Constraints(immutable=calendar, realistic=False),
    }
    return backtest(rce, X, table["cnt"], **wanted, **spans)


if __name__ == "__main__":
    options = arguments(__doc__, needs_folder=True)
    figure, axes = plt.subplots(2, figsize=(9, 7), constrained_layout=True)
    pooled = []
    for replay, ax in zip((bank, bike), axes):
        history = replay(options.data_dir, options.n_jobs)
        publish(f"backtest_{replay.__name__}", history.table)
        pooled.append(
            history.pooled.reset_index().assign(data=replay.__name__, drift=history.drift)
        )
        print(history)
        history.plot(ax).set_title(f"{replay.__name__}.csv")
    publish("backtests", pd.concat(pooled))
    figure.savefig(RESULTS / "backtests.png", dpi=100)
