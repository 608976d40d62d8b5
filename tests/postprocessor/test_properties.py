"""Over random tables and constraints: what is returned is valid, allowed and well typed."""

import dataclasses
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import NARROW, global_seeds, other_class, pipeline

from betarce_plugins import BetaRCE, Constraints
from betarce_plugins.adapters.toolkit import as_frame

N = 120
SLACK = np.array([-3e-4, 3e-4])  # so that a range's ends fall between a column's values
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


def random_table(rng):
    kinds = ["float", *rng.choice(list(COLUMNS), rng.integers(2, 6))]
    X = pd.DataFrame({f"{kind} {i}": COLUMNS[kind](rng) for i, kind in enumerate(kinds)})
    ranks = np.column_stack([pd.factorize(X[name], sort=True)[0] / X[name].nunique() for name in X])
    merit = ranks @ rng.normal(size=X.shape[1]) + rng.normal(0, 0.1, N)
    return X, merit > np.median(merit)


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
            settings["ranges"][name] = tuple(np.quantile(X[name].astype(float), [0.1, 0.9]) + SLACK)
        elif rng.random() < 0.3 and not numeric:
            settings["categories"][name] = list(X[name].unique())[:2]
    return Constraints(**settings)


def with_limits_on_changes(constraints, X, rng):
    """Steps for the numbers without a range, and at times a limit on what may change."""
    free = [name for name in X.select_dtypes("number") if name not in constraints.ranges]
    steps = {name: 3 if X[name].dtype.kind == "i" else 0.25 for name in free if rng.random() < 0.5}
    steps.pop("float 0", None)  # its range may be far below any step
    limited = {
        "max_changed": [None, 2, 3][rng.integers(3)],
        "only_base_changes": rng.random() < 0.3,
    }
    derived = {"total": total_of}
    return dataclasses.replace(constraints, steps=steps, derived=derived, **limited)


def total_of(rows):
    return rows.drop(columns="total", errors="ignore").select_dtypes("number").sum(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(18))
def test_returned_rows_keep_the_limits_on_changes(seed):
    rng = np.random.default_rng([12, seed])
    X, y = random_table(rng)
    limits = [with_limits_on_changes(random_constraints(X, rng), X, rng) for _ in range(3)] * 4
    X = X.assign(total=total_of(X))
    model = pipeline(LogisticRegression(), X).fit(X, y)
    factuals = X[:12]
    bases = X[12:24].reset_index(drop=True).mask(rng.random(factuals.shape) < 0.4, factuals)
    bases = bases.astype(X.dtypes)
    settings = {
        "optimizer": ["auto", "growing_spheres", "cma"][seed % 3],
        "cost_from": rng.choice(["base", "factual"]),
        "tolerance": [None, 0.02][seed % 2],
        "weights": {"float 0": rng.uniform(0.1, 5)},
    }
    if settings["optimizer"] == "cma":
        pytest.importorskip("cmaes")
    rce = BetaRCE(model, delta=0.6, n_models=8, n_search_models=4, budget=150, **settings)
    rce.random_state = seed

    result = rce.fit(X, y).robustify(bases, factuals, other_class(model, factuals), limits)

    rows = result.counterfactuals
    assert len(rows) > 0
    assert (model.predict(rows) != model.predict(factuals.loc[rows.index])).all()
    assert np.allclose(rows["total"], total_of(rows), rtol=1e-6, atol=0)
    recount = rce.verify(rows, model.predict(rows), derived={"total": total_of})
    assert list(recount["agreeing"]) == list(result.report["agreeing"][rows.index])
    for i, said in result.advice()[rows.index].items():
        limit, own = limits[i], factuals.loc[i]
        moved = [name for name in X if name != "total" and rows.loc[i, name] != own[name]]
        assert len(said) == len(moved) <= (limit.max_changed or len(moved))
        assert not set(moved) & set(limit.immutable)
        assert all(rows.loc[i, n] % limit.steps[n] == 0 for n in moved if n in limit.steps)
        assert all(rows.loc[i, n] >= own[n] for n in limit.increase_only)
        assert all(low <= float(rows.loc[i, n]) <= high for n, (low, high) in limit.ranges.items())
        added = tuple(name for name in moved if bases.loc[i, name] == own[name])
        assert result.report.loc[i, "added"] == added
        assert not (limit.only_base_changes and added)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_returned_rows_keep_every_promise(seed):
    rng = np.random.default_rng(seed)
    X, y = random_table(rng)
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
            changes=NARROW["changes"],
            random_state=seed,
            **({"guarantee": "paper"} if seed % 4 == 0 else {"n_search_models": 4}),
        )
        .fit(X, y)
        .robustify(bases, factuals, other_class(model, factuals), constraints)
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


def arrow_backed(table):
    pa = pytest.importorskip("pyarrow")
    return pa.Table.from_pandas(table.drop(columns="tags")).to_pandas(types_mapper=pd.ArrowDtype)


CONTAINERS = {
    "numpy dtypes": lambda table: table,
    "nullable dtypes": lambda table: table.convert_dtypes(),
    "arrow dtypes": arrow_backed,
    "polars": lambda table: pytest.importorskip("polars").from_pandas(table),
    "array": lambda table: table.select_dtypes("number").to_numpy(dtype=float),
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container_with_any_kinds_of_column(container, seed, tmp_path):
    rng = np.random.default_rng([13, seed, list(CONTAINERS).index(container)])
    plain, y = random_table(rng)
    plain = plain.astype(dict.fromkeys(plain.select_dtypes("category"), object))
    dummies = pd.get_dummies(rng.choice(list("pqr"), N), "group", drop_first=seed == 1, dtype=int)
    money = [Decimal(cents) / 100 for cents in rng.integers(100, 900, N).tolist()]
    used = pd.concat([plain, dummies], axis=1).assign(money=money)
    carried = {"id": [f"c{i}" for i in range(N)], "day": pd.date_range("2024", periods=N)}
    full = used.assign(**carried, tags=[["a"] * (1 + i % 2) for i in range(N)])
    X = CONTAINERS[container](full[list(rng.permutation(full.columns))])
    frame, limits = as_frame(X, "X"), random_constraints(plain, rng)
    limits = dataclasses.replace(limits, immutable=[n for n in limits.immutable if n != "float 0"])
    if container == "array":
        model, limits = pipeline(LogisticRegression(), frame), Constraints([0])
    else:
        text = list(plain.select_dtypes(exclude="number"))
        steps = (OneHotEncoder(), text), (StandardScaler(), [n for n in used if n not in text])
        model = make_pipeline(make_column_transformer(*steps), LogisticRegression())
    settings = {"delta": 0.6, "n_models": 8, "n_search_models": 4, "budget": 200}
    rce = BetaRCE(model.fit(X, y), random_state=seed, **settings).fit(X, y)

    targets = other_class(model, X[:10])
    result = rce.robustify(X[10:20], X[:10], targets, limits)

    rows, certified = result.to_pandas(), result.report["certified"].to_numpy()
    own = frame[:10][certified].set_index(rows.index)
    assert len(rows) > 0 and (rows.dtypes == frame.dtypes).all()
    returned = rows.to_numpy() if container == "array" else result.counterfactuals
    if container == "polars":
        returned = returned.drop("position")
    assert type(returned) is type(X) and getattr(returned, "schema", 0) == getattr(X, "schema", 0)
    assert (model.predict(returned) != model.predict(X[:10])[certified]).all()
    kept = [*limits.immutable, *rce.schema_.carried]
    assert rows[kept].astype(str).equals(own[kept].astype(str))
    assert all((rows[name] >= own[name]).all() for name in limits.increase_only)
    if container != "array":
        assert set(carried) <= set(kept) and rows[list(dummies)].sum(axis=1).max() <= 1
    rce.save(tmp_path / "rce")
    again = BetaRCE.load(tmp_path / "rce").robustify(X[10:20], X[:10], targets, limits)
    assert again.table().astype(str).equals(result.table().astype(str))
