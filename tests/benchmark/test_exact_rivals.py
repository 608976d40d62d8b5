"""The solver against every point of a small grid, and APΔS against fresh copies."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier

from betarce_plugins import Constraints
from betarce_plugins.benchmark import METHODS, Case, Dataset, EncodedCase, NotApplicable
from betarce_plugins.benchmark.data.cache import Cache
from betarce_plugins.benchmark.data.cell import Cell, Entry, Plan
from betarce_plugins.benchmark.methods.baselines import apas, exact

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
GRID = pd.DataFrame(
    product(range(12), np.arange(9) / 10, range(7), "xyz"), columns=["a", "b", "c", "kind"]
)
MODELS = {
    "linear": LogisticRegression(),
    "relu": MLPClassifier((5, 4), max_iter=60, learning_rate_init=0.03, random_state=0),
    "lightgbm": LGBMClassifier(n_estimators=8, num_leaves=5, learning_rate=0.4, verbose=-1),
    "xgboost": XGBClassifier(n_estimators=6, max_depth=3),
    "forest": RandomForestClassifier(4, max_depth=4, random_state=0),
}


def case_on_the_grid(folder, model, constraints=None, n_classes=2):
    rng = np.random.default_rng(0)
    X = GRID.sample(600, random_state=0).reset_index(drop=True)
    merit = X.a / 4 + 3 * X.b - abs(X.c - 3) / 2 + 2 * (X.kind == "z") + rng.normal(0, 0.5, 600)
    data = Dataset("grid", X, pd.qcut(merit, n_classes, labels=False), constraints)
    cell = Cell(Plan(Entry("grid", data), Entry("mine", model), 0, 4, None, 0), Cache(folder))
    return Case(cell, Entry("bootstrap", None), 1, None)


def by_brute_force(case, margin, is_allowed):
    encoded, costs = EncodedCase(case), []
    vectors = case.encoding.encode(GRID)
    for query in encoded.queries():
        moved = case.factuals.iloc[query.position] != GRID
        fit = (encoded.log_odds(vectors, query.target) > margin) & is_allowed(moved)
        costs.append(np.abs(vectors[fit] - query.x).sum(axis=1).min(initial=np.inf))
    return costs


def costs_of(case, answer):
    points = case.read(answer)[0]
    costs = case.encoding.distance(1)(points, case.factual_points())
    return np.where(np.isnan(points[:, 0]), np.inf, costs)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(
    ("n_classes", "constraints", "is_allowed"),
    [
        (2, None, lambda moved: True),
        (
            3,
            Constraints(immutable=["b"], max_changed=2),
            lambda moved: ~moved["b"] & (moved.sum(axis=1) <= 2),
        ),
    ],
)
def test_the_solver_matches_brute_force(
    tmp_path, monkeypatch, kind, n_classes, constraints, is_allowed
):
    case = case_on_the_grid(tmp_path, MODELS[kind], constraints, n_classes)
    least = by_brute_force(case, 0.7, is_allowed)
    assert np.isfinite(least).any()
    assert costs_of(case, exact.margin_exact(case, 0.7)) == pytest.approx(least)
    # On so small a grid, the search that it starts from often has the optimum already.
    monkeypatch.setattr(exact, "cheapest", lambda _, queries, *__, **___: [None] * len(queries))
    assert costs_of(case, exact.margin_exact(case, 0.7)) == pytest.approx(least)
    assert set(case.figures["noted_finished"].values()) == {1}
    assert max(case.figures["noted_gap"].values()) < 1e-3


def least_on_a_line(case, step):
    """The cost of moving the first column alone, to its first multiple of `step` that will do."""
    encoded, scale = EncodedCase(case), case.encoding.schema.scale[0]
    for query, value in zip(encoded.queries(), case.factuals["a"]):
        (odds,), (slopes,) = encoded.gradients(query.x[None], query.target)
        sign = np.sign(slopes[0])
        end = sign * value + (0.7 - odds) / abs(slopes[0]) * scale
        yield (np.ceil(end / step) * step - sign * value) / scale


@pytest.mark.parametrize(("decimals", "shift"), [(8, 0), (0, 0.3), (0, -0.3)])
def test_the_solver_is_exact_on_a_fine_grid_and_from_between_its_points(
    tmp_path, monkeypatch, decimals, shift
):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(100, 150, (600, 2)).round(decimals), columns=["a", "b"])
    data = Dataset("line", X, X["a"] + rng.normal(0, 4, 600) > 125, Constraints(immutable=["b"]))
    plan = Plan(Entry("line", data), Entry("mine", LogisticRegression()), 0, 8, None, 0)
    case = Case(Cell(plan, Cache(tmp_path)), Entry("bootstrap", None), 1, None)
    case.factuals["a"] = case.factuals["a"].clip(105, 145) + shift
    monkeypatch.setattr(exact, "cheapest", lambda _, queries, *__, **___: [None] * len(queries))
    least = list(least_on_a_line(case, 10.0**-decimals))
    assert costs_of(case, exact.margin_exact(case, 0.7)) == pytest.approx(least, rel=1e-3)


def test_a_solver_out_of_time_says_so_and_keeps_the_searchs_point(tmp_path):
    case = case_on_the_grid(tmp_path, MODELS["relu"])
    hurried, searched = (case.for_one_run("", seed=0) for _ in range(2))
    answer = exact.margin_exact(hurried, 0.7, seconds=0)
    pd.testing.assert_frame_equal(answer, METHODS["margin_l1"].run(searched, 0.7))
    assert set(hurried.details.values()) == {"not proved the cheapest: the 0 s ran out"}
    assert min(hurried.figures["noted_gap"].values()) > 0


@pytest.mark.parametrize(
    ("model", "constraints", "reason"),
    [
        (KNeighborsClassifier(), None, "a tree ensemble"),
        (MLPClassifier((3,), activation="tanh", max_iter=5), None, "a ReLU network"),
        (LogisticRegression(), Constraints(predicate=lambda rows: rows["a"] > 1), "predicate"),
    ],
)
def test_the_solver_declines_what_it_cannot_prove(tmp_path, model, constraints, reason):
    with pytest.raises(NotApplicable, match=reason):
        exact.margin_exact(case_on_the_grid(tmp_path, model, constraints), 1.0)


def test_apas_holds_on_fresh_copies_and_the_plain_point_does_not(tmp_path):
    case = case_on_the_grid(tmp_path, MODELS["linear"])
    rng, signs = np.random.default_rng(1), 2 * case.targets - 1
    weights = case.estimator.coef_ + rng.uniform(-0.5, 0.5, (5000, case.encoding.width))
    biases = case.estimator.intercept_ + rng.uniform(-0.5, 0.5, (5000, 1))

    def share_of_copies(answer):
        return np.mean(signs * (weights @ case.encoding.encode(answer).T + biases) > 0, axis=0)

    assert apas.N_COPIES == 1379
    near, far = (apas.apas(case, delta) for delta in (0.1, 0.5))
    assert share_of_copies(far).min() >= 0.995 > share_of_copies(near).min()
    assert costs_of(case, near).sum() < costs_of(case, far).sum()
    assert apas.apas(case, 50).isna().all().all()
    assert all(detail.startswith("no point has the log-odds") for detail in case.details.values())
