"""Does `Turnover` hold on models that really got unseen rows?

A whole table plays the population, and a small sample of it the training data. A real retraining
swaps a share of that sample for rows from the rest, with the script's own code.
"""

import warnings
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from common import arguments, geometric_mean, publish
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from threadpoolctl import threadpool_limits

from betarce_plugins import BetaRCE, Bootstrap, Seed, Turnover
from betarce_plugins.benchmark import load_dataset

N_TRAIN = {"fico": 600, "wine_quality": 800, "adult": 1000, "rice": 800}
SHARES = (0.25, 0.5, 1)
N_SAMPLES, N_PEOPLE, N_JUDGES, N_DIRECT, DELTA = 4, 20, 100, 97, 0.9
N_APPLICANTS = 150  # kept out of all training; the people are the first of them to be rejected
ESTIMATORS = {
    "logistic": lambda seed: make_pipeline(StandardScaler(), LogisticRegression()),
    # On so narrow a scale, the default penalty is strong.
    "penalised": lambda seed: make_pipeline(MinMaxScaler(), LogisticRegression()),
    "lightgbm": lambda seed: LGBMClassifier(
        n_estimators=50, num_leaves=15, random_state=seed, n_jobs=1, verbose=-1
    ),
    "forest": lambda seed: RandomForestClassifier(25, min_samples_leaf=2, random_state=seed),
    # LightGBM as it comes, which learns so small a table by heart.
    "overfitted": lambda seed: LGBMClassifier(random_state=seed, n_jobs=1, verbose=-1),
}
MODELS = ("logistic", "penalised", "lightgbm", "forest")


class Population:
    """One training sample of a table, and the models that its future may bring."""

    def __init__(self, X, y, kind, n_train, seed):
        # Categories enter the models as 0/1 columns, which spares thousands of encoders.
        text = X.select_dtypes(exclude="number")
        self.groups = {name: [f"{name}={v}" for v in sorted(set(text[name]))] for name in text}
        self.X, self.y = pd.get_dummies(X, prefix_sep="=", dtype=int), y
        self.kind, self.rng = kind, np.random.default_rng(seed)
        order = self.rng.permutation(len(y))
        self.own, applicants, self.unseen = np.split(order, [n_train, n_train + N_APPLICANTS])
        self.model = self.trained(self.own)
        applicants = self.X.iloc[applicants]
        # A person of a category that the sample lacks would be refused for that alone.
        unknown = [c for group in self.groups.values() for c in group if not self.train[c].any()]
        applicants = applicants[~applicants[unknown].any(axis=1)]
        self.applicants = applicants
        self.people = applicants[self.model.predict(applicants) == 0][:N_PEOPLE]

    @property
    def train(self):
        return self.X.iloc[self.own]

    def trained(self, rows):
        seed = int(self.rng.integers(2**31))
        return ESTIMATORS[self.kind](seed).fit(self.X.iloc[rows], self.y[rows])

    def retrained(self, share, count):
        return (self.trained(self.next_rows(share)) for _ in range(count))

    def next_rows(self, share):
        n_new = round(share * len(self.own))
        kept = self.rng.permutation(self.own)[n_new:]
        return np.r_[kept, self.rng.choice(self.unseen, n_new, replace=False)]

    def advise(self, constraints, **settings):
        """Searching from the people themselves gives the cheapest advice, and the most fragile."""
        rce = BetaRCE(self.model, random_state=int(self.rng.integers(2**31)), **settings)
        # An unlucky training sample is unlike the models that really get new rows.
        accept = ["mismatch"] if "models" in settings else []
        rce.fit(self.train, self.y[self.own], one_hot=self.groups, accept=accept)
        return rce.robustify(self.people, self.people, 1, constraints)


def judged(result, judges, landing=lambda advice: advice):
    """A line for each person, with NaN where there is no certified advice.

    `landing` gives the rows that one judge is asked about.
    """
    report, advice = result.report, result.counterfactuals
    robustness = pd.Series(np.nan, report.index)
    if len(advice):
        votes = [judge.predict(landing(advice)) for judge in judges]
        robustness[advice.index] = np.mean(votes, axis=0)
    return pd.DataFrame(
        {"certified": report["certified"], "robustness": robustness, "cost": report["cost_after"]}
    )


def measure(name, kind, sample, data_dir):
    warnings.simplefilter("ignore")
    data = load_dataset(name, data_dir)
    with threadpool_limits(1):
        world = Population(data.X, data.y, kind, N_TRAIN[name], sample)
        advise = partial(
            world.advise, replace(data.constraints, realistic=False), delta=DELTA, tolerance=0
        )
        by_bootstrap = advise(changes=[Bootstrap(), Seed()])
        lines = []
        for share in SHARES:
            judges = list(world.retrained(share, N_JUDGES))
            direct = advise(models=list(world.retrained(share, N_DIRECT)))
            by_turnover = advise(changes=[Turnover(share), Seed()])
            results = {"turnover": by_turnover, "bootstrap": by_bootstrap, "direct": direct}
            for space, result in results.items():
                cell = {"share": share, "space": space, "dataset": name, "model": kind}
                costs = {"direct_cost": direct.report["cost_after"]}
                lines.append(judged(result, judges).assign(**cell, **costs))
    return pd.concat(lines)


def summarise(people, rival):
    """A cell's figures. Costs are compared on the people whom the rival certified too."""
    both = people.dropna(subset=["cost", f"{rival}_cost"])
    robustness = people["robustness"].dropna()
    return {
        "rows": len(people),
        "certified": people["certified"].mean(),
        "robustness": robustness.mean(),
        "hit_rate": (robustness >= DELTA).mean(),
        f"cost_over_{rival}": both["cost"].sum() / both[f"{rival}_cost"].sum(),
    }


def publish_cells(name, people, groups, rival):
    """Writes a line for each table and model in each of the groups, and prints the groups'."""
    keys, cost = [*groups, "dataset", "model"], f"cost_over_{rival}"
    cells = [
        {**dict(zip(keys, key)), **summarise(rows, rival)} for key, rows in people.groupby(keys)
    ]
    overall = (
        publish(name, cells)
        .groupby(groups)
        .agg(
            certified=("certified", "mean"),
            least_certified=("certified", "min"),
            hit_rate=("hit_rate", "mean"),
            lowest_hit_rate=("hit_rate", "min"),
            **{cost: (cost, geometric_mean)},
        )
    )
    print(overall.round(3).to_string())


if __name__ == "__main__":
    options = arguments(__doc__)
    runs = product(N_TRAIN, MODELS, range(N_SAMPLES))
    jobs = (delayed(measure)(*run, options.data_dir) for run in runs)
    people = pd.concat(Parallel(options.n_jobs, verbose=10)(jobs))
    publish_cells("turnover", people, ["share", "space"], "direct")
