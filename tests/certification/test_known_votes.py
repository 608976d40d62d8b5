"""The solver and the bank, on models whose votes are known in advance."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from support import ANYWHERE

from betarce_plugins import BetaRCE, Constraints
from betarce_plugins.certification import Ballot, Paper, Voters
from betarce_plugins.features import Misses, People
from betarce_plugins.models.bank import Role, share_out
from betarce_plugins.search import HoldoutStrategy
from betarce_plugins.targets import HasClass, Targets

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


class Picky(Step):
    """Refuses some values of the second column, which no advice changes."""

    def __init__(self, refused):
        self.start, self.refused = 0, refused

    def predict(self, points):
        return super().predict(points) * ~np.isin(points[:, 1], self.refused)


class Holed(Step):
    """Refuses an interval."""

    def __init__(self, hole):
        self.start, self.hole = 0, hole

    def predict(self, points):
        return super().predict(points) * (
            (points[:, 0] < self.hole[0]) | (points[:, 0] > self.hole[1])
        )


def test_an_audit_certifies_nothing_after_a_row_that_is_one_vote_short(stepped):
    rows, factuals = [[1, 0], [2, 0], [3, 0]], [[-1, 0]] * 3
    rce = voted_by(stepped, [(1.5, 2.5)] * 2 + [(0, 0)] * 18, Holed)
    for some, expected in ((rows, [False, False, True]), (rows[:2], [False, False])):
        report = rce.verify(some, factuals=factuals[: len(some)])
        assert list(report["certified"]) == expected and "test stopped" in report["detail"][0]


@pytest.mark.parametrize("seed", range(8))
def test_voting_stops_only_after_a_rung_that_has_surely_failed(stepped, seed):
    rng, sizes = np.random.default_rng(seed), [4, 1, 6, 5]
    refuses = rng.random((N_VOTERS, sum(sizes))) < 0.1
    fitted = voted_by(stepped, list(map(np.flatnonzero, refuses)), Picky)._fit.fitted
    rungs = pd.DataFrame({1: np.arange(sum(sizes), dtype=float)})
    people = People.of(fitted.deployed.schema, [None] * len(rungs), rungs)
    ballot = Ballot(
        np.ones((len(rungs), 1)), Targets.of([HasClass(1, (1,))], len(rungs)), people, None
    )
    ladders = np.split(~refuses, np.cumsum(sizes)[:-1], axis=1)
    for agrees, votes, cast in zip(ladders, *fitted.voters.count_ladders(ballot, sizes, NEEDED)):
        has_failed = (~agrees[:10]).sum(axis=0) > N_VOTERS - NEEDED
        is_skipped = np.cumsum(has_failed) - has_failed > 0
        assert list(cast) == list(np.where(is_skipped, 10, 20))
        assert list(votes) == [agrees[:n, rung].sum() for rung, n in enumerate(cast)]


def test_the_papers_procedure_takes_the_first_point_with_enough_votes():
    assert list(Paper().judge(np.array([18, 19, 20]), 19).certified) == [1]
    assert Paper().judge(np.array([3, 18, 7]), 19).failure == 1


def test_the_search_has_landing_points_of_its_own_and_aims_at_the_votes_needed(stepped):
    rce = stepped.with_params(tolerance={0: 1})
    call = rce._call([[1, 0]], None, 1, None, None)
    solver = call._solver(call._bases())
    assert not set(solver.landings.offsets.ravel()) & set(
        solver.search.evaluator.safety._landings.offsets.ravel()
    )
    assert solver.search.strategy.passing == HoldoutStrategy(0.8, NEEDED, N_VOTERS, 1).passing


@pytest.mark.parametrize(("cost_from", "moves"), [("base", False), ("factual", True)])
def test_cost_is_counted_from_where_the_user_says(stepped, cost_from, moves):
    result = voted_by(stepped, [0] * 20, cost_from=cost_from).robustify([[2.5, 0]], [[-1, 0]])
    assert (result.counterfactuals[0][0] < 1) == moves
    assert result.report["n_predictions"][0] > result.report["n_candidates"][0] + N_VOTERS


def test_merely_valid_advice_needs_no_vote_and_an_estimate_is_not_blind(stepped):
    hostile = voted_by(stepped, [99] * 20, budget=None)
    answer = hostile._call([[-1, 0]], [[-1, 0]], 1, None, ANYWHERE).cheapest_valid()
    assert list(answer.certified) == [0] and 0 < answer.points[0, 0] < 0.01
    too_near = Constraints(ranges={0: (None, 0.05)})
    assert list(stepped.tradeoff([[-1, 0]], constraints=too_near, deltas=[0.8])["certified"]) == [0]
    assert "in the way" in hostile.robustify([[-1, 0]], constraints=too_near).report["detail"][0]
