"""Search time against DiCE-random and against a plain reading of the paper's algorithm."""

import numpy as np
import pandas as pd
from common import arguments, dice_random, one_hot_pipeline, publish, split, timed
from scipy.stats import beta

from betarce_plugins import BetaRCE
from betarce_plugins.adapters.dice import RobustDice

N_ROWS, N_ALONE, N_PLAIN = 100, 7, 2


def plain_paper_search(base, target, model, models, X, frozen, rng):
    """Shells of 100 candidates; each goes to the model, and if valid to each of 32 singly."""
    for shell in range(100):
        accepted = []
        for _ in range(100):
            free = [name for name in X if name not in frozen]
            direction = rng.normal(size=len(free))
            offsets = direction / np.linalg.norm(direction) * rng.uniform(shell, shell + 1) / 10
            row = dict(base)
            for name, offset in zip(free, offsets):
                if X[name].dtype.kind in "if":
                    row[name] += offset * (X[name].max() - X[name].min())
                elif rng.random() < offset**2:
                    row[name] = rng.choice(X[name].unique())
            row = pd.DataFrame([row])
            if model.predict(row)[0] == target:
                votes = sum(other.predict(row)[0] == target for other in models)
                if beta.ppf(0.1, 0.5 + votes, 0.5 + len(models) - votes) >= 0.9:
                    accepted.append(row)
        if accepted:
            return accepted
    return []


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

    models, rng = rce.sample_models(X, y, 32, random_state=0), np.random.default_rng(0)
    bases = [example.final_cfs_df.iloc[0] for example in advice.cf_examples_list[:N_PLAIN]]
    _, plain = timed(
        lambda: [
            plain_paper_search(b[X.columns], b["y"], model, models, X, constraints.immutable, rng)
            for b in bases
        ]
    )
    return {
        "model": kind,
        "dice_seconds": theirs,
        "betarce_seconds": ours,
        "over_dice": ours / theirs,
        "one_row_seconds": np.median(alone[:, 1]),
        "one_row_over_dice": np.median(alone[:, 1] / alone[:, 0]),
        "plain_seconds_a_row": plain / N_PLAIN,
        "faster_than_plain": (plain / N_PLAIN) / (ours / N_ROWS),
    }


if __name__ == "__main__":
    options = arguments(__doc__)
    publish("speed", [measure(kind, options) for kind in ("logistic", "lightgbm", "forest")])
