"""Does the certificate hold under `TopShare`, and does the bound of `exposure`?

The tables, the judges and the person's overshoot are those of defaults.py. The script cuts each
judge itself: on the rows that `fit` was given, and on the rows that the judge was trained on.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from common import arguments, publish
from cutoffs import MODELS, Judge
from defaults import SIZES, load, overshooting
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from turnover import DELTA, N_JUDGES, N_PEOPLE, Population, judged

from betarce_plugins import BetaRCE, TopShare

SHARES, N_SAMPLES = (0.3, 0.7), 3
N_KNOWN, N_FURTHER, CHANCES = 39, 200, (0.025, 0.05, 0.1)  # for the exposure, in the first sample


def cut(model, rows):
    """A judge for each share."""
    cutoffs = np.quantile(model.predict_proba(rows)[:, 1], [1 - share for share in SHARES])
    return {share: Judge(model, cutoff) for share, cutoff in zip(SHARES, cutoffs)}


def measure(name, kind, sample, data_dir):
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        world = Population(*load(name, data_dir), kind, SIZES[name], sample)
        rce = BetaRCE(world.model, target=1, random_state=sample)
        rce.fit(world.train, world.y[world.own], one_hot=world.groups)
        tables = [world.next_rows(1) for _ in range(N_JUDGES if sample else N_KNOWN + N_FURTHER)]
        models = list(map(world.trained, tables))
        judges = {
            "rows of fit": [cut(model, world.train) for model in models],
            "its training rows": [
                cut(model, world.X.iloc[rows]) for model, rows in zip(models, tables[:N_JUDGES])
            ],
        }
        people, bounds = [], []
        for share, deployed in cut(world.model, world.train).items():
            world.people = world.applicants[~deployed.predict(world.applicants)][:N_PEOPLE]
            result = rce.robustify(world.people, world.people, threshold=TopShare(share))
            cell = {"share": share, "dataset": name, "model": kind}
            for cut_on, each in judges.items():
                voters = [judge[share] for judge in each[:N_JUDGES]]
                lines = judged(result, voters, overshooting(world))
                people.append(lines.assign(cut_on=cut_on, **cell))
            if not sample and len(result.counterfactuals):
                further = [judge[share] for judge in judges["rows of fit"][N_KNOWN:]]
                bounds += [{**cell, **line} for line in tried(result, models[:N_KNOWN], further)]
    return pd.concat(people), pd.DataFrame(bounds)


def tried(result, known, further):
    """How often the further retrainings exceed the bound that the known ones give."""
    exposure, advice = result.exposure(known), result.counterfactuals
    broken = np.array([(~judge.predict(advice)).mean() for judge in further])
    for chance in CHANCES:
        bound = exposure.bound(chance)
        figures = {"mean": exposure.mean, "bound": bound, "exceeded": (broken > bound).mean()}
        yield {"chance": chance, "promises": len(advice), **figures}


if __name__ == "__main__":
    options = arguments(__doc__, needs_folder=True)
    runs = product(SIZES, MODELS, range(N_SAMPLES))
    jobs = (delayed(measure)(*run, options.data_dir) for run in runs)
    people, bounds = map(pd.concat, zip(*Parallel(options.n_jobs, verbose=10)(jobs)))
    people["hit_rate"] = (people["robustness"] >= DELTA).where(people["certified"]).astype(float)
    measures = ["certified", "robustness", "hit_rate"]
    cells = people.groupby(["cut_on", "share", "dataset", "model"])[measures].mean()
    publish("top_share", cells.reset_index())
    print(people.groupby(["cut_on", "share", "model"])[measures].mean().round(3))
    print(people.groupby(["cut_on", "share"])[measures].mean().round(3))
    print(publish("exposure", bounds).groupby("chance")["exceeded"].agg(["mean", "max"]))
