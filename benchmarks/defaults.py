"""Does the certificate hold for a user who sets nothing but the seed?

The judges are trained on wholly new rows, and the person overshoots each changed number by up to
2% of its training range. `Turnover` was calibrated without bank and bike.
"""

import warnings
from itertools import product
from pathlib import Path

import common
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from turnover import N_JUDGES, N_TRAIN, Population, judged, publish_cells

SIZES = {**N_TRAIN, "bank": 1000, "bike": 1000}
MODELS = ("logistic", "lightgbm")
N_SAMPLES = 8  # a sample's people get similar advice, so they tend to fail together
OVERSHOOT = 0.02


def load(name, data_dir):
    if name == "bike":
        X = pd.read_csv(Path(data_dir) / "bike.csv")
        y = (X["cnt"] > X["cnt"].median()).to_numpy(int)
        return X.drop(columns=["instant", "dteday", "casual", "registered", "cnt"]), y
    data = common.load(name, data_dir)
    return data.X, data.y


def overshooting(world):
    """From advice to where the people land. Each call draws anew."""
    dummies = [column for group in world.groups.values() for column in group]
    numbers = world.train.drop(columns=dummies)
    widths = (OVERSHOOT * (numbers.max() - numbers.min())).reindex(world.X.columns, fill_value=0)
    widths = widths.to_numpy(float)
    least = np.where(world.train.min() >= 0, 0, -np.inf)  # an amount does not turn negative

    def landing(advice):
        points = advice.to_numpy(float)
        directions = np.sign(points - world.people.loc[advice.index].to_numpy(float))
        landed = points + directions * widths * world.rng.random(points.shape)
        landed = np.maximum(landed, np.minimum(least, points))
        return pd.DataFrame(landed, columns=advice.columns)

    return landing


def measure(name, kind, sample, data_dir):
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        world = Population(*load(name, data_dir), kind, SIZES[name], sample)
        results = {"default": world.advise(None), "earlier": world.advise(**common.NARROW)}
        judges, landing = list(world.retrained(1, N_JUDGES)), overshooting(world)
        costs = {"earlier_cost": results["earlier"].report["cost_after"]}
        return pd.concat(
            judged(result, judges, landing).assign(space=space, dataset=name, model=kind, **costs)
            for space, result in results.items()
        )


if __name__ == "__main__":
    options = common.arguments(__doc__, needs_folder=True)
    runs = product(SIZES, MODELS, range(N_SAMPLES))
    jobs = (delayed(measure)(*run, options.data_dir) for run in runs)
    people = pd.concat(Parallel(options.n_jobs, verbose=10)(jobs))
    publish_cells("defaults", people, ["space"], "earlier")
