"""Search time against DiCE-random and against a plain reading of the paper's algorithm."""

import numpy as np
import pandas as pd
from common import arguments, dice_random, one_hot_pipeline, publish, split, timed
from scipy.stats import beta

from betarce_plugins import BetaRCE
from betarce_plugins.adapters.dice import RobustDice

N_ROWS, N_ALONE, N_PLAIN = 100, 5, 10


def shell(base, number, X, frozen, rng):
    """100 candidates between 0.1 * number and 0.1 further from the base."""
    free = [name for name in X if name not in frozen]
    directions = rng.normal(size=(100, len(free)))
    radii = rng.uniform(number, number + 1, (100, 1)) / 10
    offsets = directions / np.linalg.norm(directions, axis=1, keepdims=True) * radii
    rows = pd.DataFrame([dict(base[X.columns])] * 100)
    for name, offset in zip(free, offsets.T):
        if X[name].dtype.kind in "if":
            rows[name] = rows[name] + offset * (X[name].max() - X[name].min())
        else:
            redrawn = rng.random(100) < offset**2
            rows[name] = np.where(redrawn, rng.choice(list(X[name].unique()), 100), rows[name])
    return rows


def plain_calls(base, model, models, X, frozen, rng):
    """The paper's search asks the model about each candidate, and all 32 about each valid one."""
    calls = 0
    for number in range(100):
        rows = shell(base, number, X, frozen, rng)
        valid = model.predict(rows) == base["y"]
        votes = sum(other.predict(rows) == base["y"] for other in models)
        calls += len(rows) + len(models) * valid.sum()
        if (valid & (beta.ppf(0.1, 0.5 + votes, 0.5 + len(models) - votes) >= 0.9)).any():
            break
    return calls


def plain_seconds(bases, model, models, X, frozen):
    """For one row. Running it whole takes minutes, so its calls are counted and a sample timed."""
    rng = np.random.default_rng(0)
    calls = np.mean([plain_calls(base, model, models, X, frozen, rng) for base in bases])
    singles = [shell(base, 0, X, frozen, rng)[:1] for base in bases]
    _, seconds = timed(lambda: [other.predict(row) for row in singles for other in models])
    return calls * seconds / (len(singles) * len(models))


def measure(kind, options):
    X, X_test, y, constraints = split("german", options.data_dir)
    model = one_hot_pipeline(kind, X).fit(X, y)
    dice = dice_random(model, X, y)
    rce = BetaRCE(model, n_jobs=options.n_jobs, random_state=0).fit(X, y)
    rce.n_jobs = None
    robust = RobustDice(dice, rce=rce)
    varied = {"features_to_vary": [name for name in X if name not in constraints.immutable]}

    def both(queries):
        advice, theirs = timed(
            lambda: dice.generate_counterfactuals(queries, 1, random_seed=0, **varied)
        )
        _, ours = timed(lambda: robust.robustify(advice, query_instances=queries, **varied))
        return advice, theirs, ours

    alone = np.array([both(X_test.iloc[[i]])[1:] for i in range(N_ALONE)])
    advice, theirs, ours = both(X_test.iloc[:N_ROWS])

    models = rce.sample_models(X, y, 32, random_state=0)
    bases = [example.final_cfs_df.iloc[0] for example in advice.cf_examples_list[:N_PLAIN]]
    plain = plain_seconds(bases, model, models, X, constraints.immutable)
    return {
        "model": kind,
        "dice_seconds": theirs,
        "betarce_seconds": ours,
        "over_dice": ours / theirs,
        "one_row_seconds": np.median(alone[:, 1]),
        "one_row_over_dice": np.median(alone[:, 1] / alone[:, 0]),
        "plain_seconds_a_row": plain,
        "faster_than_plain": plain / (ours / N_ROWS),
    }


if __name__ == "__main__":
    options = arguments(__doc__)
    publish("speed", [measure(kind, options) for kind in ("logistic", "lightgbm", "forest")])
