"""Does the certificate hold at a strict cut-off, for a user who sets nothing else?

The tables, the judges and the person's overshoot are those of defaults.py. Each cut-off is also
tried without realism, where the search can go far from the data.
"""

import warnings
from itertools import product
from typing import NamedTuple

import pandas as pd
from common import arguments
from defaults import SIZES, load, overshooting
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from turnover import N_JUDGES, Population, judged, publish_cells

from betarce_plugins import BetaRCE, Constraints

MODELS = ("logistic", "lightgbm", "overfitted")
CUTOFFS, N_SAMPLES = (0.7, 0.8), 4


class Judge(NamedTuple):
    model: object
    cutoff: float

    def predict(self, rows):
        return self.model.predict_proba(rows)[:, 1] >= self.cutoff


def measure(name, kind, sample, data_dir):
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        world = Population(*load(name, data_dir), kind, SIZES[name], sample)
        rce = BetaRCE(world.model, target=1, random_state=sample)
        rce.fit(world.train, world.y[world.own], one_hot=world.groups)
        models, landing = list(world.retrained(1, N_JUDGES)), overshooting(world)
        lines = []
        for realistic in (True, False):
            rce.constraints = Constraints(realistic=realistic)
            cell = {"realistic": realistic, "dataset": name, "model": kind}
            cell["plain_cost"] = rce.robustify(world.people, world.people).report["cost_after"]
            for cutoff in CUTOFFS:
                result = rce.robustify(world.people, world.people, threshold=cutoff)
                people = judged(result, [Judge(model, cutoff) for model in models], landing)
                lines.append(people.assign(cutoff=cutoff, **cell))
    return pd.concat(lines)


if __name__ == "__main__":
    options = arguments(__doc__, needs_folder=True)
    runs = product(SIZES, MODELS, range(N_SAMPLES))
    jobs = (delayed(measure)(*run, options.data_dir) for run in runs)
    people = pd.concat(Parallel(options.n_jobs, verbose=10)(jobs))
    publish_cells("cutoffs", people, ["realistic", "cutoff"], "plain")
