import numpy as np
import pytest
from scipy.stats import binom

from betarce_plugins import max_confidence, max_delta, min_models
from betarce_plugins.certification import BetaTest, Holdout, Paper
from betarce_plugins.certification.bounds import lower_bound
from betarce_plugins.certification.guarantees import rungs_passed

BOUNDS = ["jeffreys", "exact"]


@pytest.mark.parametrize(
    ("bound", "k", "delta"),
    [
        ("jeffreys", 12, 0.8955),
        ("jeffreys", 28, 0.9532),
        ("exact", 12, 0.8254),
        ("exact", 28, 0.9211),
    ],
)
def test_largest_delta(bound, k, delta):
    assert max_delta(k, 0.9, bound=bound) == pytest.approx(delta, abs=5e-5)


def test_fewest_models():
    assert [min_models(0.9, 0.9, bound=bound) for bound in BOUNDS] == [13, 22]


@pytest.mark.parametrize(("bound", "votes"), [("jeffreys", [31, 37, 62]), ("exact", [32, 37, 62])])
def test_votes_needed(bound, votes):
    assert [BetaTest(0.9, 0.9, k, bound).votes_needed for k in (32, 38, 65)] == votes


@pytest.mark.parametrize(
    ("bound", "k", "chance"),
    [("jeffreys", 13, 0.254), ("jeffreys", 32, 0.156), ("exact", 32, 0.034)],
)
def test_chance_that_a_borderline_point_passes(bound, k, chance):
    needed = BetaTest(0.9, 0.9, k, bound).votes_needed
    assert binom.sf(needed - 1, k, 0.9) == pytest.approx(chance, abs=5e-4)


def test_thirteen_models_cannot_pass_the_exact_bound():
    with pytest.raises(ValueError, match="at least 22 models"):
        BetaTest(0.9, 0.9, 13, "exact")


def test_default_sizes():
    assert [Holdout().default_voters(d, 0.9) for d in (0.9, 0.97, 0.99)] == [65, 221, 667]
    assert Paper().default_voters(0.9, 0.9) == 13


@pytest.mark.parametrize("bound", BOUNDS)
def test_any_two_give_the_third(bound):
    for k in (1, 5, 40, 900):
        delta = max_delta(k, 0.8, bound=bound)
        assert max_confidence(k, delta, bound=bound) == pytest.approx(0.8)
        assert min_models(delta - 1e-9, 0.8, bound=bound) == k


def test_the_exact_bound_is_the_stricter():
    votes = np.arange(66)
    assert (lower_bound(votes, 65, 0.9, "exact") <= lower_bound(votes, 65, 0.9, "jeffreys")).all()


def test_the_bound_must_be_named():
    with pytest.raises(TypeError, match="bound"):
        max_delta(12, 0.9)
    with pytest.raises(ValueError, match="jeffreys"):
        max_delta(12, 0.9, bound="jefreys")


def test_testing_stops_at_the_first_failure():
    assert [rungs_passed(v, 62) for v in ([65, 62, 61, 65], [61, 65], [65, 64], [])] == [2, 0, 2, 0]


def test_a_bound_that_equals_delta_is_enough_and_so_is_the_largest_number_of_models():
    delta = max_delta(22, 0.9, bound="exact")
    assert min_models(delta, 0.9, bound="exact") == 22
    assert BetaTest(delta, 0.9, 22, "exact").votes_needed == 22
    assert BetaTest(0.9, 0.9, 10_000, "exact").votes_needed > 9000
