"""Each baseline against an answer that can be worked out."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit

from betarce_plugins import Constraints
from betarce_plugins.benchmark import METHODS, Case, Dataset, NotApplicable
from betarce_plugins.benchmark.data.cache import Cache
from betarce_plugins.benchmark.data.cell import Cell, Entry, Plan
from betarce_plugins.benchmark.methods.baselines import rbr, stability, weight_changes
from betarce_plugins.benchmark.methods.baselines.face import DensityGraph
from betarce_plugins.benchmark.methods.network import Network

SLOPE = 10


def make_case(folder, kind="logistic", constraints=None, norm=1, weights=(SLOPE, 0)):
    """On the unit square, the logistic model is set to `expit(10 * (a - 0.5))`; x is (0.2, 0.5)."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-0.05, 1.05, (900, 2)).clip(0, 1), columns=["a", "b"])
    data = Dataset("square", X, rng.random(900) < expit(SLOPE * (X.a - 0.5)), constraints)
    cell = Cell(Plan(Entry("square", data), Entry(kind, None), 0, 1, None, 0), Cache(folder))
    if kind == "logistic":
        cell.estimator.coef_[:], cell.estimator.intercept_[:] = [weights], -sum(weights) / 2
    cell.factuals = pd.DataFrame({"a": [0.2], "b": [0.5]})
    return Case(cell, Entry("bootstrap", None), norm, np.array([[0.51, 0.5]]))


@pytest.fixture
def answer(tmp_path):
    case = make_case(tmp_path)
    return lambda name, knob=None: METHODS[name].run(case, knob).iloc[0]


def stable_from(measure, tau):
    """The least `a` whose stability exceeds tau, by quadrature."""
    a, noise = np.linspace(0.5, 1, 501)[:, None], np.linspace(-0.5, 0.5, 401)
    weights = np.exp(-(noise**2) / 0.02) / np.exp(-(noise**2) / 0.02).sum()
    centre, around = expit(SLOPE * (a - 0.5)), expit(SLOPE * (a + noise - 0.5))
    mean = around @ weights
    spread = (
        np.sqrt(around**2 @ weights - mean**2)
        if measure == "robx"
        else abs(around - centre) @ weights
    )
    return a[np.argmax(mean - spread > tau), 0]


@pytest.mark.parametrize(("name", "margin"), [("growing_spheres", None), ("margin", 0.9)])
def test_spheres_stop_at_the_level_set(answer, name, margin):
    assert 0 < answer(name, margin).a - (0.5 + logit(margin or 0.5) / SLOPE) < 0.06


@pytest.mark.parametrize("name", ["robx", "trex"])
def test_stability_methods_stop_where_stability_reaches_tau(answer, name):
    assert answer(name, 0.7).a == pytest.approx(stable_from(name, 0.7), abs=0.02)


def test_robx_keeps_a_stable_base_and_fails_without_anchors(answer):
    assert list(answer("robx", 0.1)) == pytest.approx([0.51, 0.5])
    assert answer("robx", 0.999).isna().all()


def test_trex_has_the_gradient_of_its_measure():
    rng = np.random.default_rng(0)
    network = Network(
        [(rng.normal(size=shape), rng.normal(size=shape[1])) for shape in [(2, 5), (5, 4), (4, 1)]]
    )
    network, z, noise = network.logits_and_gradients, rng.random(2), rng.normal(0, 0.1, (200, 2))
    value, gradient = stability.stability_and_gradient(network, z, noise)
    nudged = [
        stability.stability_and_gradient(network, z + step, noise)[0] for step in 1e-7 * np.eye(2)
    ]
    assert gradient == pytest.approx((np.array(nudged) - value) / 1e-7, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("norm", "minimise"), [(1, weight_changes.minimise_l1), (2, weight_changes.minimise_l2)]
)
def test_roar_finds_the_minimum_of_its_objective(seed, norm, minimise):
    prices = np.array([0.05, 0.1, 0.2])
    x, w = np.random.default_rng(seed).normal(size=(2, 3))

    def objective(z):
        worst = w @ z - 1 - 0.2 * (np.abs(z).sum() + 1)
        return np.logaddexp(0, -worst) + np.linalg.norm(prices * (z - x), norm)

    ours = minimise(x, w, -1, 0.2, prices, np.repeat([[-4.0], [4.0]], 3, axis=1))
    rival = minimize(lambda z: objective(z.clip(-4, 4)), x, method="Powell", tol=1e-10)
    assert objective(ours) <= rival.fun + 1e-4


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_roar_moves_only_the_feature_that_matters(answer, tmp_path):
    assert answer("roar", 0.1).b == 0.5 < answer("roar", 0.1).a
    through_lime = METHODS["roar"].run(make_case(tmp_path, "mlp"), 0.1).iloc[0]
    assert through_lime.b == 0.5 < through_lime.a


def test_rbr_spends_its_budget_across_the_boundary(answer):
    assert answer("rbr", 0).a == pytest.approx(0.5, abs=0.01)
    assert answer("rbr", 0.2).a == pytest.approx(0.7, abs=0.04)


def test_rbr_bounds():
    c = np.array([0.0, 1, 2])
    assert np.allclose(rbr.log_density_bounds(c, 3, 0, 0), -(c**2) / 2, atol=2e-3)
    up, low = rbr.log_density_bounds(c, 3, 0.5, 0.5)
    assert (low < -(c**2) / 2).all()
    assert (up >= -(np.maximum(c - 0.5, 0) ** 2) / 2 - 0.01).all()
    assert list(rbr.onto_ball(np.array([3.0, -2, 0.1]), 2, 1)) == [1.5, -0.5, 0]
    assert list(rbr.onto_ball(np.array([6.0, -8]), 5, 2)) == [3, -4]


def test_rnce_intervals_are_exact_for_one_hidden_layer():
    rng = np.random.default_rng(1)
    weights, z = rng.normal(size=7), np.array([[0.7]])

    def network(p):
        return Network([(p[None, :2], p[2:4]), (p[4:6, None], p[6:])])

    corners = (weights + 0.3 * np.array(signs) for signs in product((-1, 1), repeat=7))
    worst = min(network(corner).logits_and_gradients(z)[0][0] for corner in corners)
    assert network(weights).lowest_logits(z, 0.3)[0] == pytest.approx(worst)


def test_rnce_returns_the_first_robust_point_on_its_line(answer):
    a, b = answer("rnce", 1.0)
    assert 0 < SLOPE * (a - 0.5) - (a + b + 1) < 0.3


def test_face_follows_the_data_round_a_gap(answer):
    angles = np.linspace(0, 1.8 * np.pi, 100)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    lengths = DensityGraph(ring, n_neighbours=3).path_lengths(ring[0])
    assert lengths[-1] > 1.5 * lengths[50]
    assert 0.5 < answer("face").a < 0.6


@pytest.mark.slow
def test_ellice_goes_further_for_a_larger_rashomon_set(answer):
    pytest.importorskip("ellice")
    assert 0.5 < answer("ellice", 0.001).a < answer("ellice", 0.05).a


@pytest.mark.slow
def test_sparse_ellice_moves_one_feature_where_one_is_enough(tmp_path):
    pytest.importorskip("ellice")
    case = make_case(tmp_path, weights=(SLOPE, 3))
    dense, sparse = (METHODS[name].run(case, 0.001).iloc[0] for name in ("ellice", "ellice_sparse"))
    assert sparse.b == pytest.approx(0.5, abs=1e-6) and dense.b > 0.55


@pytest.mark.parametrize(
    ("name", "norm", "log_odds"),
    [
        ("nearest", 1, None),
        ("nearest", 2, None),
        ("margin_l1", 1, 1.0),
        ("margin_l2", 2, 1.0),
        ("wachter", 1, 1.0),
        ("wachter", 2, 1.0),
    ],
)
def test_the_minimisers_come_near_the_exact_minimum(tmp_path, name, norm, log_odds):
    case = make_case(tmp_path, norm=norm, weights=(8, 6))
    move = METHODS[name].run(case, log_odds).iloc[0] - case.factuals.iloc[0]
    # The logit is -2.4 at the factual, and the dual norm of the weights is 8 or 10.
    least = (2.4 + (log_odds or 0)) / (8 if norm == 1 else 10)
    assert least <= np.linalg.norm(move, norm) < 1.03 * least


@pytest.mark.parametrize("kind", ["lightgbm", "forest"])
@pytest.mark.slow
def test_treecf_reaches_its_margin_on_trees_and_declines_other_models(tmp_path, kind):
    pytest.importorskip("treecf")
    case = make_case(tmp_path, kind, Constraints(immutable=["b"]))
    theirs, ours = (METHODS[name].run(case, 1.0) for name in ("treecf", "margin_l1"))
    assert case.model.predict_proba(theirs)[0, 1] > expit(1)
    assert (theirs.b[0], theirs.a[0]) == (0.5, pytest.approx(ours.a[0], abs=0.03))
    with pytest.raises(NotApplicable):
        METHODS["treecf"].run(make_case(tmp_path), 1.0)


def test_trees_get_trexs_nearest_neighbour_form_and_no_rnce(tmp_path):
    case = make_case(tmp_path, "forest")
    case.X_train = case.X_train[:150]
    found = METHODS["trex"].run(case, 0.6).iloc[0]
    assert np.isclose(case.X_train, found).all(axis=1).any()
    assert found.a > 0.55
    with pytest.raises(NotApplicable):
        METHODS["rnce"].run(case, 0.01)


@pytest.mark.parametrize(
    "name", ["growing_spheres", "nearest", "wachter", "face", "robx", "roar", "rbr", "trex", "rnce"]
)
def test_failure_is_reported_and_never_the_factual(tmp_path, name):
    case = make_case(tmp_path, constraints=Constraints(immutable=["a"]))
    assert METHODS[name].run(case, METHODS[name].knobs[0]).isna().all().all()
