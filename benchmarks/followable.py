"""Can a person follow the advice? Few changes, none pointless, round, and safe to miss a little."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from cells import N_BASES, cell, fitted, robustness
from common import arguments, dice_random, publish, timed
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from betarce_plugins import Constraints
from betarce_plugins.adapters.dice import RobustDice

DATASETS, KINDS = ("diabetes", "fico", "german", "adult"), ("logistic", "lightgbm", "forest")
DELTA, TOLERANCE, N_LANDINGS = 0.9, 0.02, 5  # for each judge
OTHER_FEES = (0, 0.03, 0.1)
STEPS, MAX_CHANGED = {"credit_amount": 100, "duration": 3}, 3


def landed(rows, X, rng):
    """Within the tolerance of every number, rounded as its column is."""
    rows = rows.copy()
    for name in X.select_dtypes("number"):
        miss = TOLERANCE * np.ptp(X[name].to_numpy()) * rng.uniform(-1, 1, len(rows))
        places = next((n for n in range(9) if (X[name].round(n) == X[name]).all()), 15)
        values = (rows[name] + miss).round(places).clip(0 if X[name].min() >= 0 else None)
        rows[name] = values.astype(X[name].dtype)
    return rows


def judged(result, starts, world):
    rows, numbers = result.counterfactuals, list(world.X.select_dtypes("number"))
    moves = (rows[numbers] - starts.loc[rows.index, numbers]).abs() / np.ptp(
        world.X[numbers].to_numpy(), axis=0
    )
    rng, repeated = np.random.default_rng(0), pd.concat([rows] * N_LANDINGS)
    landings = [robustness(landed(repeated, world.X, rng), [judge]) for judge in world.judges]
    near = np.mean(landings, axis=0).reshape(N_LANDINGS, -1).mean(axis=0)
    return {
        "certified": result.report["certified"].mean(),
        "cost": result.report["distance_to_base"].mean(),
        "changed": result.report["n_changed"].mean(),
        "tiny": ((moves > 0) & (moves < 0.01)).sum(axis=1).mean(),
        "hit_rate": np.mean(robustness(rows, world.judges) >= DELTA),
        "landing_robustness": near.mean(),
        "landing_hit_rate": np.mean(near >= DELTA),
    }


def runs(name, kind, world):
    """Each search starts from the person, unless its name says that it starts from DiCE's base."""
    people, owners = world.people[:N_BASES], world.people.loc[world.bases.index]
    rce, limits = fitted(world)
    yield "default", judged(rce.robustify(people, people, 1, limits), people, world)
    yield (
        "default, from DiCE",
        judged(rce.robustify(world.bases, owners, 1, limits), world.bases, world),
    )
    for fee in OTHER_FEES if name in ("diabetes", "fico") and kind != "logistic" else ():
        rce.change_cost = fee
        yield f"fee {fee}", judged(rce.robustify(people, people, 1, limits), people, world)
    rce.change_cost, rce.tolerance = None, TOLERANCE
    yield "tolerance", judged(rce.robustify(people, people, 1, limits), people, world)
    rce.tolerance = 0
    if name == "german":
        yield "steps", in_steps(rce, world, owners)
        yield from three_answers(rce, world)


def in_steps(rce, world, owners):
    limits = Constraints(
        world.immutable, steps=STEPS, max_changed=MAX_CHANGED, changeable="all", realistic=False
    )
    result = rce.robustify(world.bases, owners, 1, limits)
    rows = result.counterfactuals
    changed = rows != owners.loc[rows.index]
    broken = (changed.sum(axis=1) > MAX_CHANGED) | changed[list(world.immutable)].any(axis=1)
    for feature, step in STEPS.items():
        broken |= changed[feature] & (rows[feature] % step != 0)
    return {**judged(result, world.bases, world), "broken": broken.mean()}


def three_answers(rce, world):
    """Do three bases for one person stay three different pieces of advice?"""
    people, dice = world.people[:N_BASES], dice_random(world.model, world.X, world.y)
    free = {"features_to_vary": [name for name in people if name not in world.immutable]}
    quick = {"random_seed": 0, "posthoc_sparsity_param": None}
    earlier, _ = timed(lambda: dice.generate_counterfactuals(people, 3, **quick, **free))
    rce.cost_from = "factual"
    for only in (False, True):
        robust = RobustDice(
            dice, rce=rce, constraints=Constraints(only_base_changes=only, realistic=False)
        )
        robust.robustify(earlier, query_instances=people, **free)
        result, report = robust.result_, robust.report_
        sets = (result.counterfactuals != result.factuals).reset_index().drop_duplicates()
        yield (
            f"three answers{', only base changes' * only}",
            {
                # A duplicate was certified, and then withheld.
                "certified": (report["certified"] | (report["status"] == "duplicate")).mean(),
                "cost": report["cost_after"].mean(),
                "distinct_sets": len(sets) / len(people),
            },
        )


def measure(name, kind, options):
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        found = runs(name, kind, cell(name, kind, options))
        return [{"dataset": name, "model": kind, "run": run, **figures} for run, figures in found]


if __name__ == "__main__":
    options = arguments(__doc__)
    jobs = (delayed(measure)(*key, options) for key in product(DATASETS, KINDS))
    table = publish(
        "followable", [line for lines in Parallel(options.n_jobs)(jobs) for line in lines]
    )
    numeric_trees = table["dataset"].isin(["diabetes", "fico"]) & (table["model"] != "logistic")
    for rows in (table, table[numeric_trees]):
        print(rows.groupby("run", sort=False).mean(numeric_only=True).round(3).to_string())
