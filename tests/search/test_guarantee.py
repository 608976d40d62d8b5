"""The holdout guarantee against a known truth.

A point is (row, height). Every rung but the lowest and highest is robust with a probability just
below delta, independently for each (row, rung), so any certificate there is false.
"""

import dataclasses

import numpy as np
import pytest

from betarce_plugins import BetaRCE, Constraints
from betarce_plugins.certification import Voters, guarantees
from betarce_plugins.certification.guarantees import rungs_passed
from betarce_plugins.features import Misses
from betarce_plugins.models.bank import Role
from betarce_plugins.optimizers.protocol import GeneratorState
from betarce_plugins.search import Search

pytestmark = pytest.mark.filterwarnings("ignore::betarce_plugins.ModelMismatchWarning")
N_ROWS, TOP, DELTA, TRUTH = 1200, 7, 0.9, 0.899
COST_OF_HEIGHT = 2.0 ** np.arange(TOP + 1)


class Lottery:
    """`predict(x) = U[cell(x)] < p(x)`. The scores rise with height, which shapes the ladder."""

    classes_ = np.array([0, 1])

    def __init__(self, seed, p=TRUTH):
        self.agrees = np.random.default_rng(seed).random((N_ROWS, TOP + 1)) < p
        self.agrees[:, TOP] = True

    def predict(self, points):
        row, height = np.rint(points).astype(int).T
        return (self.agrees[row, height] & (height >= 0)).astype(int)

    def decision_function(self, points):
        return np.where(self.predict(points), 1 + points[:, 1], -1e-3)


class EveryHeight:
    def start(self, problem, rng):
        points = np.column_stack([np.full(TOP + 1, problem.base[0]), np.arange(TOP + 1)])
        return GeneratorState(batch for batch in [points])


def fitted(certification_seed):
    X = np.column_stack([np.arange(N_ROWS), np.arange(N_ROWS) % (TOP + 1)])
    rce = BetaRCE(
        Lottery(0, p=1),
        models=[Lottery(seed) for seed in range(1, 98)],
        delta=DELTA,
        optimizer=EveryHeight(),
        tolerance=0,
        distance=lambda a, b: np.abs(COST_OF_HEIGHT[a[:, 1]] - COST_OF_HEIGHT[b[:, 1]]),
        random_state=0,
    ).fit(X, accept=["mismatch"])  # the deployed model accepts everything
    models = [Lottery([certification_seed, i]) for i in range(65)]
    old = rce._fit.fitted
    bank = old.bank.with_models(Role.CERTIFICATION, models)
    swapped = dataclasses.replace(old, bank=bank, voters=Voters(bank, old.guarantee))
    rce._fit = rce._fit._replace(fitted=swapped)
    return rce


def robustify(rce, n_rows=N_ROWS):
    bases = np.column_stack([np.arange(n_rows), np.zeros(n_rows, dtype=int)])
    return rce.robustify(bases, target=1, constraints=Constraints(immutable=[0], realistic=False))


def false_certificates(rce):
    return (robustify(rce).counterfactuals[1] < TOP).sum() / N_ROWS


def cheapest_passing_rung(votes, needed):
    return max(np.flatnonzero(votes >= needed), default=-1) + 1


def base_first(votes, needed):
    return len(votes) if votes[-1] >= needed else rungs_passed(votes, needed)


# Three standard errors above the promised 1 - confidence.
LIMIT = 0.1 + 3 * np.sqrt(0.1 * 0.9 / N_ROWS)


@pytest.mark.slow
def test_false_certificates_stay_within_one_minus_confidence():
    assert 0.06 < false_certificates(fitted(1)) < LIMIT


@pytest.mark.parametrize("broken", [cheapest_passing_rung, base_first])
@pytest.mark.slow
def test_the_same_check_catches_procedures_that_peek(monkeypatch, broken):
    monkeypatch.setattr(guarantees, "rungs_passed", broken)
    assert false_certificates(fitted(1)) > LIMIT


N_ANSWERS = 8
N_PEOPLE = N_ROWS // N_ANSWERS


def eight_answers_each():
    """A person's answers differ in their row, which the search may not change, and nothing else."""
    bases = np.column_stack([np.arange(N_ROWS), np.zeros(N_ROWS, dtype=int)])
    factuals = np.column_stack([np.arange(N_ROWS) % N_PEOPLE, np.full(N_ROWS, TOP)])
    return (
        bases,
        factuals,
        [Constraints(ranges={0: (row, row)}, realistic=False) for row in range(N_ROWS)],
    )


@pytest.mark.parametrize("scope", ["person", "row"])
@pytest.mark.slow
def test_a_person_with_eight_answers_gets_any_false_one_at_most_that_often(monkeypatch, scope):
    monkeypatch.setattr(guarantees.Holdout, "scope", scope)  # "row" tests each at the full level
    bases, factuals, limits = eight_answers_each()
    moved, audited = [], []
    for rce in map(fitted, (1, 2, 3)):
        result = rce.robustify(bases, factuals, 1, limits)
        assert result.report["certified"].mean() > 0.9
        is_false = result.counterfactuals[1] < TOP
        moved.append(result.report["person"][is_false.index[is_false]].nunique() / N_PEOPLE)
        audited.append(
            rce.verify(bases, 1, factuals=factuals).query("certified")["person"].nunique()
            / N_PEOPLE
        )
    for share in (np.mean(moved), np.mean(audited)):
        assert (
            0.05 < share < 0.1 + 2 * np.sqrt(0.09 / 3 / N_PEOPLE)
            if scope == "person"
            else share > 0.4
        )


def test_other_certification_models_leave_the_ladders_identical(monkeypatch):
    seen, build = [], Search.ladders

    def recording(self, tasks):
        ladders = build(self, tasks)
        seen.append([ladder.points.tolist() for ladder in ladders])
        return ladders

    monkeypatch.setattr(Search, "ladders", recording)
    first, second = (robustify(fitted(seed), 100).counterfactuals for seed in (1, 2))
    assert seen[0] == seen[1]
    assert not first.equals(second)
    assert all(np.diff(np.array(ladder)[:, 1]).max() < 0 for ladder in seen[0])


class Ramp:
    """Every model accepts from 0 on, so only the landing point decides: p = (x + 1) / 2."""

    classes_ = np.array([0, 1])

    def __init__(self, slope):
        self.slope = slope

    def decision_function(self, points):
        return self.slope * points[:, 0] + 1e-4 * self.slope**2

    def predict(self, points):
        return (self.decision_function(points) > 0).astype(int)


def ramps():
    models = [Ramp(1 + (-1) ** i * i / 200) for i in range(1, 70)]
    rce = BetaRCE(
        Ramp(1), models=models, n_search_models=4, tolerance={0: 1}, budget=24, random_state=0
    )
    return rce.fit(np.linspace(-3, 3, 61)[:, None] + np.pi / 1000)


@pytest.mark.slow
def test_the_claim_under_a_tolerance_is_about_the_average_landing_point():
    rce = ramps()
    old, truths = rce._fit.fitted, []
    for seed in range(100):  # another seed gives the models other landing points
        bank = dataclasses.replace(old.bank, seed=seed)
        rce._fit = rce._fit._replace(fitted=dataclasses.replace(old, bank=bank))
        advice = rce.robustify([[0.01]], target=1).counterfactuals
        truths += list(np.minimum((advice[0] + 1) / 2, 1))
    assert len(truths) == 100
    assert np.mean(np.array(truths) < DELTA) <= 0.1 + 2 * np.sqrt(0.1 * 0.9 / 100)
    assert np.mean(truths) < 0.99  # it does not simply take the worst point of the box
    assert 20 < rce.verify([[0.01]], 1)["agreeing"][0] < 45


def test_the_search_never_sees_the_voters_landing_points(monkeypatch):
    rce = ramps()
    seen, build = [], Search.ladders
    monkeypatch.setattr(
        Search, "ladders", lambda s, t: seen.append(s.evaluator.safety) or build(s, t)
    )
    rce.robustify([[0.1]], target=1)
    of_voters = rce._fit.fitted.bank.landings(Role.CERTIFICATION, Misses(np.ones(1))).offsets
    assert len(set(of_voters.ravel()) | set(seen[0]._landings.offsets.ravel())) == 69


@pytest.mark.slow
def test_skipping_hopeless_rungs_changes_nothing_but_the_work(monkeypatch):
    rce = fitted(1)
    skipping = robustify(rce, 200).report
    monkeypatch.setattr(guarantees.Holdout, "rungs_that_matter", lambda self, votes, _: len(votes))
    whole = robustify(rce, 200).report
    assert skipping.drop(columns="n_predictions").equals(whole.drop(columns="n_predictions"))
    assert skipping["n_predictions"].sum() < whole["n_predictions"].sum()
