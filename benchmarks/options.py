"""Does everybody get an answer, and what does a choice of options cost?

The cells are those of sense.py, with the default settings. "Tight" frees as few categories as
leave most people a way, and lets each number move by a share of its deviation that leaves about a
third of the people without an option.
"""

from itertools import product

import pandas as pd
from cells import cell, robustness
from common import arguments, dice_random, publish, timed
from sense import MODELS, TABLES
from threadpoolctl import threadpool_limits

from betarce_plugins import BetaRCE, Constraints
from betarce_plugins.adapters.dice import RobustDice

N_PEOPLE, N_QUERIES = 48, 8
SHARES = (0.25, 0.5, 0.7, 1, 1.4, 2, 3, 5)


def first_costs(result):
    return result.report.query("option == 1").set_index("person")["cost_after"]


def choice(world, rce, people, limits):
    one, three = (
        min(
            (timed(lambda n=n: rce.advise(people, None, limits, n_options=n)) for _ in range(2)),
            key=lambda run: run[1],
        )
        for n in (1, 3)
    )
    counts, single = three[0].people()["n_options"], first_costs(one[0])
    # The other way to one guarantee: each of three ladders is tested alone, at a third of the risk.
    split = rce.with_params(confidence=1 - 0.1 / 3).advise(people, None, limits, n_options=1)

    def over_single(result):
        costs = pd.concat([first_costs(result), single], axis=1).dropna().mean()
        return costs.iloc[0] / costs.iloc[1]

    return {
        "advised_with_one": len(single),
        "advised": (counts > 0).sum(),
        "with_two": (counts > 1).sum(),
        "with_three": (counts > 2).sum(),
        "first_cost": over_single(three[0]),
        "advised_if_split": len(first_costs(split)),
        "first_cost_if_split": over_single(split),
        "time": three[1] / one[1],
        "hit_rate": (robustness(three[0].to_pandas(), world.judges) >= 0.9).mean(),
    }


def through_dice(world, rce, people, free):
    dice = dice_random(world.model, world.X, world.y)
    explainer = RobustDice(dice, rce=rce.with_params(cost_from="factual"))
    asked = {"features_to_vary": free, "posthoc_sparsity_param": None, "sample_size": 300}
    timed(lambda: explainer.generate_counterfactuals(people, 3, **asked))
    result = explainer.result_
    moved = (result.to_pandas() != result.factuals).apply(tuple, axis=1)
    return {"dice_sets": moved.groupby(level=0).nunique().mean()}


def tight(world, rce, people, free):
    deviations = world.X[free].select_dtypes("number").std()
    categories = [name for name in free if name not in deviations]

    def within(share, n_categories):
        changeable = [*deviations.index, *categories[:n_categories]]
        return Constraints(changeable=changeable, reach=dict(share * deviations))

    def lost(limits):  # estimated without a vote, as a user would
        return (
            1
            - rce.tradeoff(people[:24], people[:24], None, limits, deltas=[0.9])["certified"].iloc[
                0
            ]
        )

    counts = range(len(categories) + 1)
    count = next((n for n in counts if lost(within(SHARES[-1], n)) < 0.2), len(categories))
    limits = min((within(share, count) for share in SHARES), key=lambda each: abs(lost(each) - 0.3))
    result = rce.advise(people, None, limits)
    answers, lines = result.people()["answer"], result.obstacles().dropna(subset="needed")
    lines = lines[~lines["enough_alone"] | ~lines["person"].duplicated()]

    def widened(person):
        reach = {name: (-amount, amount) for name, amount in limits.reach.items()}
        for name, needed in lines.loc[[person.name], ["feature", "needed"]].to_numpy():
            step = needed - person[name]
            reach[name] = (min(step, reach[name][0]), max(step, reach[name][1]))
        return Constraints(changeable=limits.changeable, reach=reach)

    # The judges are bootstraps that the first fit never saw, so they make a new fit.
    anew = BetaRCE(world.model, models=world.judges[:97], target=1, random_state=1)
    asked = people.loc[lines.index.unique()]
    again = anew.fit(world.X, world.y).advise(asked, None, widened, n_options=1)
    bounds = result.report.query("best_effort")["lower_bound"]
    return {
        "tight_certified": (answers == "certified").sum(),
        "best_effort": (answers == "best_effort").sum(),
        "out_of_reach": (answers == "out_of_reach").sum(),
        "best_effort_bound": bounds.median(),
        "bound_too_high": (robustness(result.best_effort, world.judges) < bounds).sum()
        if len(bounds)
        else 0,
        "with_an_obstacle": result.obstacles()["person"].nunique(),
        "with_needed": len(asked),
        "certified_after": len(first_costs(again)),
    }


def measure(name, kind, options):
    world = cell(name, kind, options)
    rce = BetaRCE(world.model, models=world.sampled, target=1, random_state=0).fit(world.X, world.y)
    people = world.people[:N_PEOPLE]
    free = [name for name in world.X if name not in rce.schema_.protected]
    return {
        "table": name,
        "model": kind,
        **choice(world, rce, people, Constraints(changeable=free)),
        **through_dice(world, rce, people[:N_QUERIES], free),
        **tight(world, rce, people, free),
    }


if __name__ == "__main__":
    options = arguments(__doc__)
    with threadpool_limits(1):
        publish("options", [measure(*pair, options) for pair in product(TABLES, MODELS)])
