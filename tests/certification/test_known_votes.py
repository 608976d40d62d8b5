"""The solver and the bank, on models whose votes are known in advance."""

import dataclasses

import numpy as np
import pytest

from betarce_plugins import BetaRCE, Constraints
from betarce_plugins.certification import Voters
from betarce_plugins.features import Misses
from betarce_plugins.models.bank import Role, share_out

N_VOTERS, NEEDED = 20, 19  # at delta = 0.8


class Step:
    """Accepts from `start` on."""

    classes_ = np.array([0, 1])

    def __init__(self, start):
        self.start = start

    def decision_function(self, points):
        return points[:, 0] - self.start

    def predict(self, points):
        return (self.decision_function(points) > 0).astype(int)


@pytest.fixture(scope="module")
def stepped():
    rows = np.column_stack([np.linspace(-3, 3, 61) + np.pi / 1000, np.arange(61) % 5])
    models = [Step((-1) ** i * i / 100) for i in range(1, 29)]
    sizes = {"delta": 0.8, "n_models": N_VOTERS, "budget": 100, "random_state": 0}
    return BetaRCE(Step(0), target=1, models=models, tolerance=0, **sizes).fit(rows)


def voted_by(rce, starts, kind=Step, **settings):
    """The same search, with a voter for each of these starts."""
    rce, old = rce.with_params(**settings), rce._fit.fitted
    bank = old.bank.with_models(Role.CERTIFICATION, list(map(kind, starts)))
    fitted = dataclasses.replace(old, bank=bank, voters=Voters(bank, old.guarantee))
    rce._fit = rce._fit._replace(fitted=fitted)
    return rce


@pytest.mark.parametrize("n_willing", [0, NEEDED - 1, NEEDED, N_VOTERS])
def test_a_row_is_certified_with_the_votes_that_it_needs_and_never_with_fewer(stepped, n_willing):
    rce = voted_by(stepped, [99] * (N_VOTERS - n_willing) + [-9] * n_willing)
    result = rce.robustify([[-1, 0], [2, 1]])
    assert result.test.votes_needed == NEEDED
    for report in (result.report, rce.verify([[1, 0], [2, 1]])):
        assert list(report["agreeing"]) == [n_willing] * 2
        assert list(report["certified"]) == [n_willing >= NEEDED] * 2
        assert list(report["lower_bound"] >= 0.8) == list(report["certified"])
    assert len(result.counterfactuals) == 2 * (n_willing >= NEEDED)


def test_the_cheapest_rung_before_the_first_failure_is_returned(stepped):
    result = voted_by(stepped, [0.4] * 2 + [0] * 18).robustify([[0.01, 0]])
    assert 0.4 < result.counterfactuals[0][0] < 0.7
    assert result.report["status"].tolist() == ["moved"]
    assert voted_by(stepped, [0] * 20).robustify([[1, 0]]).report["status"][0] == "unchanged"


def test_an_outcome_keeps_the_rung_that_was_not_certified(stepped):
    result = voted_by(stepped, [99] * 5 + [0] * 15).robustify([[-1, 0]])
    (outcome,) = result._answer.outcomes
    assert outcome.agreeing == 15 and outcome.point[0] > 0
    assert f"got 15 of the {NEEDED} votes" in outcome.detail
    assert result.counterfactuals.empty and result.evidence()["rows"][0]["counterfactual"] is None


def test_a_persons_test_stops_at_its_first_failure_and_nobody_elses_does(stepped):
    rce = voted_by(stepped, [0.5] * 20)
    rows, factuals = [[0.2, 1], [2, 0], [0.4, 2], [1, 3]], [[-1, 0]] * 3 + [[-2, 0]]
    frozen = [Constraints(ranges={0: (row[0], row[0])}) for row in rows]
    for report in (
        rce.verify(rows, factuals=factuals),
        rce.robustify(rows, factuals, 1, frozen).report,
    ):
        assert list(report["certified"]) == [False, True, False, True]
    assert np.isnan(report["agreeing"][0]) and "test stopped" in report["detail"][0]


def test_an_estimate_asks_no_voter(stepped):
    hostile, willing = (voted_by(stepped, [start] * 20) for start in (99, -9))
    table = hostile.tradeoff([[-1, 0]], deltas=[0.6, 0.8])
    assert table.equals(willing.tradeoff([[-1, 0]], deltas=[0.6, 0.8]))
    assert list(table["certified"]) == [1, 1] and table["distance_to_base"].is_monotonic_increasing


def test_each_voter_judges_a_landing_point_of_its_own(stepped):
    rce = voted_by(stepped, [0] * 20, tolerance={0: 1})
    offsets = rce._fit.fitted.bank.landings(Role.CERTIFICATION, Misses(np.ones(1))).offsets
    heights = np.linspace(0.01, 1.01, 9)
    report = rce.verify(np.column_stack([heights, np.zeros(9)]))
    assert list(report["agreeing"]) == list((heights[:, None] + offsets[:, 0] > 0).sum(axis=1))
    assert report["agreeing"].nunique() > 4


def test_the_voters_landing_points_are_independent_and_even(stepped):
    bank, misses = stepped._fit.fitted.bank, Misses(np.array([1.0, 2.0]))
    banks = [dataclasses.replace(bank, seed=seed) for seed in range(300)]
    voters, searchers = (
        np.array([each.landings(role, misses).offsets for each in banks]) / misses.widths
        for role in (Role.CERTIFICATION, Role.SEARCH)
    )
    for shares in (voters, searchers):
        assert np.quantile(shares, [0, 0.25, 0.5, 1]) == pytest.approx([-1, -0.5, 0, 1], abs=0.04)
    # Shared draws would make the mean vary more than this, and evenly spread ones less.
    assert voters.mean(axis=1).var() == pytest.approx(1 / 3 / N_VOTERS, rel=0.2)
    assert searchers.mean(axis=1).var() < 0.1 / 3 / 8
    assert np.abs(np.corrcoef(voters[:, :8, 0].ravel(), searchers[..., 0].ravel())[0, 1]) < 0.07


def test_given_models_are_shared_out_at_random_and_none_twice():
    counts = {Role.SEARCH: 10, Role.CERTIFICATION: 20}
    first, second = (share_out(range(30), counts, seed) for seed in (0, 1))
    assert {role: len(models) for role, models in first.items()} == counts
    assert sorted([*first[Role.SEARCH], *first[Role.CERTIFICATION]]) == list(range(30))
    assert set(first[Role.SEARCH]) != set(second[Role.SEARCH])


class Coin(Step):
    """Accepts each row, wherever it moves, with the chance 0.79: just too little."""

    def __init__(self, seed):
        self.start, self.agrees = 0, np.random.default_rng(seed).random(600) < 0.79

    def predict(self, points):
        return super().predict(points) * self.agrees[points[:, 1].astype(int) % 600]


def test_where_no_advice_is_robust_nearly_every_row_is_refused(stepped):
    rce = voted_by(stepped, range(N_VOTERS), Coin, budget=16)
    counts = (
        rce.robustify(np.column_stack([np.ones(600), range(600)])).report["status"].value_counts()
    )
    assert 540 <= counts["not_certified"] < 590  # 5.7% pass by luck, and 17.7% with one vote less
