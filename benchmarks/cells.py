"""Deployed models, their retrainings and judges, trained once for several scripts."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from common import dice_random, one_hot_pipeline, split, timed
from joblib import Memory
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.utils import resample
from threadpoolctl import threadpool_limits

from betarce_plugins import BetaRCE, Constraints

N_SAMPLED, N_JUDGES, N_PEOPLE, N_BASES = 97, 100, 100, 24
N_TRAIN = {"adult": 2000, "fico": 2000, "wine_quality": 2000}  # else three quarters of the rows
N_TRAIN.update(fico_with_codes=2000, bank=4000)


def cell(name, kind, options):
    """The models have each library's default settings, and are mostly retrained on bootstraps."""
    return Memory(options.cache_dir, verbose=0).cache(_train)(name, kind, options.data_dir)


def _train(name, kind, data_dir):
    X, X_test, y, constraints = split(name, data_dir, N_TRAIN.get(name))
    recipe = _recipe(kind, X)

    def trained(seed):
        model = clone(recipe)
        model.set_params(
            **{name: seed for name in model.get_params() if name.endswith("random_state")}
        )
        if not seed:
            return model.fit(X, y)
        # The copies in a bootstrap would lie on both sides of a calibration's folds.
        draw = {"replace": False, "n_samples": len(X) * 2 // 3} if kind == "calibrated" else {}
        return model.fit(*resample(X, y, random_state=seed, **draw))

    with threadpool_limits(1):
        model, *others = map(trained, range(1 + N_SAMPLED + N_JUDGES))
        rejected = X_test[model.predict(X_test) == 0]
        people = rejected.iloc[np.arange(N_PEOPLE) % len(rejected)].reset_index(drop=True)
        bases = _dice_bases(model, X, y, people[:N_BASES], constraints.immutable)
    sampled, judges = others[:N_SAMPLED], others[N_SAMPLED:]
    data = {"X": X, "y": y, "immutable": constraints.immutable, "people": people, "bases": bases}
    return SimpleNamespace(model=model, sampled=sampled, judges=judges, **data)


def _recipe(kind, X):
    if kind == "calibrated":
        return CalibratedClassifierCV(_recipe("lightgbm", X))
    if kind == "scorecard":
        from optbinning import BinningProcess, Scorecard

        return Scorecard(BinningProcess(list(X)), LogisticRegression(max_iter=1000))
    pipeline = one_hot_pipeline(kind, X)
    needs_steps = kind == "logistic" or not X.select_dtypes(exclude="number").empty
    return pipeline if needs_steps else pipeline[-1]


def _dice_bases(model, X, y, people, immutable):
    """One for each person for whom DiCE finds any, with that person's index."""
    free = [name for name in X if name not in immutable]
    quick = {"random_seed": 0, "posthoc_sparsity_param": None, "features_to_vary": free}
    explainer = dice_random(model, X, y)
    found, _ = timed(lambda: explainer.generate_counterfactuals(people, 1, **quick))
    rows = [example.final_cfs_df for example in found.cf_examples_list]
    rows = {
        i: table[X.columns]
        for i, table in zip(people.index, rows)
        if table is not None and len(table)
    }
    return pd.concat(rows).droplevel(1).astype(X.dtypes)


def fitted(world):
    """With no tolerance, and with no limit but the table's immutable features."""
    rce = BetaRCE(world.model, models=world.sampled, tolerance=0, random_state=0)
    limits = Constraints(world.immutable, changeable="all", realistic=False)
    return rce.fit(world.X, world.y, rules=False, special={}), limits


def robustness(rows, judges):
    return np.mean([judge.predict(rows) == 1 for judge in judges], axis=0)
