"""Search time against treecf and DiCE: one thread, training and compiling excluded."""

from itertools import product

import numpy as np
import pandas as pd
import treecf
from cells import cell, fitted, robustness
from common import arguments, dice_random, publish, timed
from threadpoolctl import threadpool_limits

from betarce_plugins import Constraints
from betarce_plugins.adapters.dice import RobustDice

DATASETS, KINDS = ("diabetes", "wine_quality", "fico"), ("lightgbm", "xgboost", "forest")
DELTA, N_ALONE, N_FOR_TREECF = 0.9, 7, 30
PROBABILITIES = (0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995, 0.999)


def quality(result, world):
    held = robustness(result.counterfactuals, world.judges)
    return {"cost": result.report["cost_after"].mean(), "hit_rate": np.mean(held >= DELTA)}


def our_times(world):
    """Every search starts from the person, which is the most work."""
    (rce, limits), people = fitted(world), world.people

    def advise(rows):
        return timed(lambda: rce.robustify(rows, rows, 1, limits))

    def measured(label):
        alone = np.median([advise(people[i : i + 1])[1] for i in range(N_ALONE)])
        result, seconds = advise(people)
        figures = {"ms_a_row": 1000 * seconds / len(people), "ms_alone": 1000 * alone}
        figures.update(quality(result, world))
        return {f"{label}_{name}": value for name, value in figures.items()}, result

    without_tolerance, result = measured("now")
    rce.tolerance = None
    return {**without_tolerance, **measured("default")[0]}, result


def against_treecf(world, ours):
    """treecf's time and cost where its robustness reaches ours, between two of its targets."""
    X, people = world.X.astype(float), world.people[:N_FOR_TREECF].astype(float)
    spans = np.ptp(X.to_numpy(), axis=0)
    names = treecf.Explainer(world.model, normalizers=spans).ir.feature_names
    limits = [
        treecf.Freeze(name) if column in world.immutable else treecf.Range(name, *ends)
        for name, column, *ends in zip(
            names, X, world.people.min().clip(upper=X.min()), world.people.max().clip(lower=X.max())
        )
    ]
    explainer = treecf.Explainer(world.model, normalizers=spans, constraints=limits)
    rows = ours.counterfactuals.loc[: N_FOR_TREECF - 1]
    goal, curve = robustness(rows, world.judges).mean(), []
    for probability in PROBABILITIES:
        target = treecf.Target.probability(op=">=", value=probability)
        answers, seconds = timed(
            lambda target=target: [explainer.explain(x, target, seed=0) for x in people.to_numpy()]
        )
        found = {i: a.x_cf for i, a in enumerate(answers) if isinstance(a, treecf.Counterfactual)}
        found = pd.DataFrame.from_dict(found, "index", columns=X.columns)
        if len(found) < len(people) / 2:
            break
        cost = ((found - people.loc[found.index]).abs() / spans).sum(axis=1).mean()
        curve.append((robustness(found, world.judges).mean(), cost, 1000 * seconds / len(people)))
        if curve[-1][0] >= goal:
            break
    held, costs, times = np.array(curve).T
    reached = np.maximum.accumulate(held)
    return {
        "treecf_reaches_us": reached[-1] >= goal,
        "treecf_ms_a_row": np.interp(goal, reached, times),
        "cost_over_treecf": ours.report["cost_after"][:N_FOR_TREECF].mean()
        / np.interp(goal, reached, costs),
    }


def on_trees(name, kind, options):
    world = cell(name, kind, options)
    figures, result = our_times(world)
    rival = {} if kind == "forest" else against_treecf(world, result)
    return {"dataset": name, "model": kind, **figures, **rival}


def against_dice(kind, options):
    """One row of german, with one-hot pipelines and DiCE's default settings."""
    world = cell("german", kind, options)
    dice = dice_random(world.model, world.X, world.y)
    robust = RobustDice(dice, rce=fitted(world)[0], constraints=Constraints(realistic=False))
    free = {"features_to_vary": [name for name in world.X if name not in world.immutable]}

    def both(query):
        advice, theirs = timed(
            lambda: dice.generate_counterfactuals(query, 1, random_seed=0, **free)
        )
        return theirs, timed(lambda: robust.robustify(advice, query_instances=query, **free))[1]

    theirs, ours = 1000 * np.median([both(world.people[i : i + 1]) for i in range(N_ALONE)], axis=0)
    return {"model": kind, "dice_ms": theirs, "ms": ours, "over_dice": ours / theirs}


if __name__ == "__main__":
    options = arguments(__doc__)
    with threadpool_limits(1):
        publish(
            "speed_dice", [against_dice(k, options) for k in ("logistic", "lightgbm", "forest")]
        )
        publish("speed", [on_trees(*key, options) for key in product(DATASETS, KINDS)])
