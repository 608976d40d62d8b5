"""Over random tables and constraints: what is returned is valid, allowed and well typed."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from support import global_seeds, pipeline

from betarce_plugins import BetaRCE, Constraints

N = 120
COLUMNS = {
    "float": lambda rng: rng.normal(size=N) * 10.0 ** rng.integers(-3, 6),
    "rounded": lambda rng: rng.uniform(-5, 5, N).round(rng.integers(0, 3)),
    "float32": lambda rng: rng.uniform(0, 9, N).round(2).astype("float32"),
    "integer": lambda rng: rng.integers(0, rng.integers(2, 100), N).astype("int16"),
    "constant": lambda rng: np.full(N, 2.5),
    "boolean": lambda rng: rng.random(N) < 0.5,
    "text": lambda rng: rng.choice(list("abcd"), N).astype(object),
    "category": lambda rng: pd.Categorical(rng.choice(list("xyz"), N), list("zyxw")),
}


def random_constraints(X, rng):
    settings = {"immutable": [], "increase_only": [], "decrease_only": []}
    settings.update(ranges={}, categories={})
    for name in X:
        numeric, draw = X[name].dtype.kind in "if", rng.random()
        if draw < 0.15:
            settings["immutable"].append(name)
        elif numeric and draw < 0.45:
            settings["increase_only" if draw < 0.3 else "decrease_only"].append(name)
        if rng.random() < 0.3 and numeric:
            settings["ranges"][name] = np.quantile(X[name].astype(float), [0.1, 0.9]) + np.array(
                [
                    -3e-4,
                    3e-4,
                ]
            )
        elif rng.random() < 0.3 and not numeric:
            settings["categories"][name] = list(X[name].unique())[:2]
    return Constraints(**settings)


@pytest.mark.parametrize("seed", range(16))
def test_returned_rows_keep_every_promise(seed):
    rng = np.random.default_rng(seed)
    kinds = ["float", *rng.choice(list(COLUMNS), rng.integers(2, 6))]
    X = pd.DataFrame({f"{kind} {i}": COLUMNS[kind](rng) for i, kind in enumerate(kinds)})
    ranks = np.column_stack([pd.factorize(X[name], sort=True)[0] / X[name].nunique() for name in X])
    merit = ranks @ rng.normal(size=X.shape[1]) + rng.normal(0, 0.1, N)
    y = merit > np.median(merit)
    estimator = RandomForestClassifier(8, random_state=0) if seed % 2 else LogisticRegression()
    model = pipeline(estimator, X).fit(X, y)
    constraints = random_constraints(X, rng)
    factuals, bases = X[:12], X[12:24].reset_index(drop=True)
    inputs, seeds = [table.copy() for table in (X, factuals, bases)], global_seeds()

    result = (
        BetaRCE(
            model,
            delta=0.6,
            n_models=8,
            optimizer="growing_spheres" if seed % 3 == 0 else "auto",
            distance=rng.choice(["l1", "l2", "mad"]),
            cost_from=rng.choice(["base", "factual"]),
            budget=300,
            random_state=seed,
            **({"guarantee": "paper"} if seed % 4 == 0 else {"n_search_models": 4}),
        )
        .fit(X, y)
        .robustify(bases, factuals, constraints=constraints)
    )

    rows, own = result.counterfactuals, factuals[result.report["certified"]]
    assert len(result.report) == 12
    assert len(rows) > 0
    assert (rows.dtypes == X.dtypes).all()
    assert (model.predict(rows) != model.predict(own)).all()
    for name in X.select_dtypes("number"):
        assert rows[name].between(X[name].min(), X[name].max()).all()
    assert all((rows[name] == own[name]).all() for name in constraints.immutable)
    assert all((rows[name] >= own[name]).all() for name in constraints.increase_only)
    assert all((rows[name] <= own[name]).all() for name in constraints.decrease_only)
    assert all(rows[n].astype(float).between(*r).all() for n, r in constraints.ranges.items())
    assert all(rows[name].isin(levels).all() for name, levels in constraints.categories.items())
    assert all(a.equals(b) for a, b in zip(inputs, (X, factuals, bases)))
    assert global_seeds() == seeds
