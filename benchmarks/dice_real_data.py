"""DiCE-random alone and with RobustDice, on german and adult, judged on 200 fresh models."""

import numpy as np
import pandas as pd
from common import NARROW, arguments, dice_random, one_hot_pipeline, publish, split, timed

from betarce_plugins import empirical_robustness
from betarce_plugins.adapters.dice import RobustDice
from betarce_plugins.adapters.dice.tables import shown

N_QUERIES, PER_QUERY, N_FRESH, DELTA = 30, 2, 200, 0.9
N_TRAIN = {"german": 750, "adult": 4000}
CERTIFIED = ["unchanged", "moved", "duplicate"]


def measure(name, kind, options):
    X, X_test, y, constraints = split(name, options.data_dir, N_TRAIN[name])
    model = one_hot_pipeline(kind, X).fit(X, y)
    queries = X_test[model.predict(X_test) == 0][:N_QUERIES]
    frozen = list(constraints.immutable)
    varied = {"features_to_vary": [column for column in X if column not in frozen]}
    dice = dice_random(model, X, y)
    advice, _ = timed(
        lambda: dice.generate_counterfactuals(queries, PER_QUERY, random_seed=0, **varied)
    )
    robust = RobustDice(dice, delta=DELTA, n_jobs=options.n_jobs, random_state=0, **NARROW)
    robust.fit(X, y)
    repaired = robust.robustify(advice, query_instances=queries, **varied)
    fresh = robust.rce.sample_models(X, y, N_FRESH, random_state=0)
    report = robust.report_[robust.report_["status"] != "no_counterfactual"]

    for label, explanations in (("DiCE", advice), ("RobustDice", repaired)):
        tables = [shown(example) for example in explanations.cf_examples_list]
        rows = pd.concat(tables)[X.columns].astype(X.dtypes.to_dict()).reset_index(drop=True)
        people = queries.iloc[np.repeat(np.arange(len(queries)), list(map(len, tables)))]
        people = people.reset_index(drop=True)
        robustness = empirical_robustness(rows, fresh, 1)
        ours = label == "RobustDice"
        yield {
            "dataset": name,
            "model": kind,
            "method": label,
            "rows": len(rows),
            # A duplicate was certified too, but is returned only once.
            "certified": report["status"].isin(CERTIFIED).mean() if ours else np.nan,
            "valid": model.predict(rows).mean(),
            "robustness": robustness.mean(),
            "hit_rate": (robustness >= DELTA).mean(),
            "cost": report["cost_after" if ours else "cost_before"].mean(),
            "features_changed": (rows != people).sum(axis=1).mean(),
            "constraints_broken": (rows[frozen] != people[frozen]).any(axis=1).sum(),
        }


if __name__ == "__main__":
    options = arguments(__doc__)
    cells = [(name, kind) for name in N_TRAIN for kind in ("forest", "lightgbm")]
    publish("dice_real_data", [record for cell in cells for record in measure(*cell, options)])
