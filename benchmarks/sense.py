"""Does advice make sense with the defaults, and what does that cost?

Each cell is advised twice on the same retrained models: "plain" turns off the learnt rules, the
special codes and realism, and "default" sets nothing. Leaps, extremes and odd rows are measured
here, on the real training rows. The judges are trained on bootstraps, as the sampled models are.
"""

from itertools import product

import numpy as np
import pandas as pd
from cells import cell, robustness
from common import arguments, publish, timed
from scipy.spatial.distance import cdist
from scipy.special import logit
from threadpoolctl import threadpool_limits

from betarce_plugins import BetaRCE, Constraints

TABLES, MODELS = ("german", "fico_with_codes", "adult", "bank"), ("logistic", "lightgbm")
CODES = {"fico_with_codes": [-9, -8, -7], "bank": [-1]}  # from the tables' own descriptions
N_PEOPLE, N_TIMINGS, N_READ = 60, 3, 20


class Sense:
    """The measures, from the training rows and those that the deployed model accepts."""

    def __init__(self, world, codes):
        self.codes = {name: codes for name in world.X.select_dtypes("number") if name != "balance"}
        self.texts = list(world.X.select_dtypes(exclude="number"))
        self.everybody = self.amounts(world.X)
        self.accepted = world.X[world.model.predict(world.X) == 1]
        self.usual = self.amounts(self.accepted).quantile([0.01, 0.99])
        self.odd_from = np.percentile(self.gaps(self.accepted, skip=1), 95)

    def amounts(self, rows):
        numbers = rows.drop(columns=self.texts).astype(float)
        return numbers.mask(numbers.isin(self.codes))

    def gaps(self, rows, skip=0):
        """The mean distance to the five nearest accepted rows."""
        gaps = cdist(self.efforts(rows), self.efforts(self.accepted), "cityblock")
        for name in self.texts:
            gaps += rows[name].to_numpy()[:, None] != self.accepted[name].to_numpy()
        return np.sort(gaps)[:, skip : skip + 5].mean(axis=1)

    def efforts(self, rows):
        efforts = self.amounts(rows)
        for name in efforts:
            known = np.sort(self.everybody[name].dropna())
            ranks = sum(known.searchsorted(efforts[name], side) for side in ("left", "right"))
            shares = np.clip(ranks, 1, 2 * len(known) - 1) / (2 * len(known))
            efforts[name] = np.where(efforts[name].isna(), 0, logit(shares) / 4)
        return efforts

    def of(self, rows, people):
        before, after = (table.drop(columns=self.texts).astype(float) for table in (people, rows))
        moved = before != after
        low, high = np.minimum(before, after), np.maximum(before, after)
        passed = {
            name: [
                known.dropna().between(*ends, "neither").mean()
                for ends in zip(low[name], high[name])
            ]
            for name, known in self.everybody.items()
        }
        is_extreme = (after < self.usual.iloc[0]) | (after > self.usual.iloc[1])
        is_no_amount = (
            after.isin(self.codes) | before.isin(self.codes) | (after < self.everybody.min())
        )
        return {
            "code": (moved & is_no_amount).any(axis=1).mean(),
            "leap": (pd.DataFrame(passed) > 0.5).any(axis=1).mean(),
            "extreme": (moved & is_extreme).any(axis=1).mean(),
            "odd": (self.gaps(rows) > np.maximum(self.gaps(people), self.odd_from) + 1e-9).mean(),
        }


def breaks_a_rule(rules, X, rows, people):
    """Read off the training rows again, given only which features each rule is about."""

    def broken(table):
        found = []
        for kind, (first, second, *_), _ in rules:
            if kind == "order":
                are_amounts = (table[[first, second]] >= 0).all(axis=1)
                found.append(are_amounts & (table[first] > table[second]))
            elif kind == "implication":
                groups = X.groupby(first)[second].agg(["first", "nunique", "size"])
                forced = groups["first"][(groups["nunique"] == 1) & (groups["size"] >= 30)]
                found.append(
                    table[first].isin(forced.index) & (table[first].map(forced) != table[second])
                )
        return np.array(found, dtype=bool).reshape(-1, len(table))

    return (broken(rows) & ~broken(people)).any(axis=0).mean()


def l1(rows, people, X):
    """Over each training range, codes included, so that both runs are measured alike."""
    numbers = X.select_dtypes("number")
    steps = (rows[list(numbers)] - people[list(numbers)]).abs() / (numbers.max() - numbers.min())
    return steps.sum(axis=1) + (rows != people).drop(columns=list(numbers)).sum(axis=1)


def measure(name, kind, options):
    world = cell(name, kind, options)
    sense = Sense(world, CODES.get(name, []))
    new = lambda: BetaRCE(world.model, models=world.sampled, target=1, random_state=0)  # noqa: E731
    fits = {
        "plain": (
            new().fit(world.X, world.y, rules=False, special={}),
            Constraints(realistic=False),
        ),
        "default": (new().fit(world.X, world.y), None),
    }
    own = world.people[:N_PEOPLE]
    for start, bases in {"dice": world.bases, "own row": own}.items():
        people, results, seconds = world.people.loc[bases.index], {}, {}
        for _, (setting, (rce, limits)) in product(range(N_TIMINGS), fits.items()):
            results[setting], took = timed(lambda: rce.robustify(bases, people, None, limits))  # noqa: B023
            seconds[setting] = min(took, seconds.get(setting, np.inf))
        plain, default = (result.to_pandas() for result in results.values())
        both = plain.index.intersection(default.index)
        for setting, result in results.items():
            rows = result.to_pandas()
            theirs = people.loc[rows.index]
            figures = {
                "people": len(people),
                "certified": len(rows),
                "still_certified": plain.index.isin(rows.index).mean(),
                "broken_rule": breaks_a_rule(fits["default"][0].rules_, world.X, rows, theirs),
                **sense.of(rows, theirs),
                "hit_rate": (robustness(rows, world.judges) >= 0.9).mean(),
                "l1": l1(rows, theirs, world.X)[both].mean(),
                "n_changed": (rows != theirs).sum(axis=1)[both].mean(),
                "ms": 1000 * seconds[setting] / len(people),
            }
            where = {"table": name, "model": kind, "start": start, "setting": setting}
            yield {**where, **figures}, result.advice()[plain.index].map("; ".join)


if __name__ == "__main__":
    options = arguments(__doc__)
    with threadpool_limits(1):
        runs = [run for pair in product(TABLES, MODELS) for run in measure(*pair, options)]
    publish("sense", [figures for figures, _ in runs])
    pairs = [
        pd.DataFrame(
            {"cell": " ".join(list(figures.values())[:3]), "plain": plain, "default": default}
        )
        for (figures, plain), (_, default) in zip(runs[::2], runs[1::2])
    ]
    for where, plain, default in pd.concat(pairs).sample(N_READ, random_state=0).to_numpy():
        print(f"\n{where}\n  plain:   {plain}\n  default: {default or 'none'}")
