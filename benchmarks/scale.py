"""Time and peak memory as rows, features and levels grow. Each size runs in a new process."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from common import NARROW, arguments, one_hot_pipeline, publish, split, timed
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from betarce_plugins import BetaRCE


def searched(rce, rows, constraints=None):
    """The factual as its own base is the most work: every row needs a full search."""
    opposite = 1 - rce.model.predict(rows)
    result, seconds = timed(lambda: rce.robustify(rows, rows, opposite, constraints))
    return {"seconds": seconds, "certified": result.report["certified"].mean()}


def rows_of_adult(n_rows, data_dir):
    X, rows, y, constraints = split("adult", data_dir, n_train=2000)
    rce = BetaRCE(one_hot_pipeline("logistic", X).fit(X, y), random_state=0, **NARROW).fit(X, y)
    return searched(rce, rows[:n_rows], constraints)


def features_for_100_rows(n_features, data_dir):
    X, y = make_classification(3000, n_features, n_informative=n_features // 2, random_state=0)
    rce = BetaRCE(LogisticRegression(max_iter=2000).fit(X, y), random_state=0, **NARROW).fit(X, y)
    return searched(rce, X[:100])


def levels_for_one_row(n_levels, data_dir):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(10_000, 3)).round(2), columns=["a", "b", "c"])
    y = (X["a"] + X["b"] + rng.logistic(size=len(X)) > 0).astype(int)
    X["postcode"] = [f"P{i % n_levels}" for i in X.index]
    rce = BetaRCE(one_hot_pipeline("logistic", X).fit(X, y), random_state=0, **NARROW).fit(X, y)
    return pd.DataFrame([searched(rce, X[i : i + 1]) for i in range(7)]).median().to_dict()


def fit_with_an_id_and_a_date(n_rows, data_dir):
    """german, drawn to this size. The pipeline drops the two further columns."""
    X, people, y, _ = split("german", data_dir)
    chosen = np.random.default_rng(0).permutation(n_rows) % len(X)
    X, y, people = X.iloc[chosen].reset_index(drop=True), y[chosen], people[:20]
    recipe, seconds, advice = one_hot_pipeline("logistic", X), [], []
    copies = {"accept": ["groups", "oversampled"]}  # the rows repeat on purpose

    def wider(rows):
        return rows.assign(
            id=rows.index.map("c{}".format), day=pd.to_datetime(rows.index, unit="D")
        )

    for table, rows in ((X, people), (wider(X), wider(people))):
        rce = BetaRCE(clone(recipe).fit(table, y), random_state=0, **NARROW)
        seconds.append(timed(lambda rce=rce, table=table: rce.fit(table, y, **copies))[1])
        advice.append(rce.robustify(rows, rows, 1).counterfactuals[X.columns])
    return {
        "seconds": seconds[1],
        "over_plain": seconds[1] / seconds[0],
        "same_advice": advice[0].equals(advice[1]),
    }


SIZES = {
    rows_of_adult: (1000, 10_000),
    features_for_100_rows: (10, 100, 300),
    levels_for_one_row: (500, 5000),
    fit_with_an_id_and_a_date: (1000, 10_000),
}


def measure(work, size, data_dir):
    figures = work(size, data_dir)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"what": work.__name__, "size": size, **figures, "peak_megabytes": peak}


if __name__ == "__main__":
    data_dir, records = arguments(__doc__).data_dir, []
    for work, sizes in SIZES.items():
        for size in sizes:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                records.append(process.submit(measure, work, size, data_dir).result())
    publish("scale", records)
