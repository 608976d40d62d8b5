"""One guarantee covers a person's options and their best effort, on models whose truth is known."""

import dataclasses

import numpy as np
import pytest

from betarce_plugins import BetaRCE, Constraints
from betarce_plugins.certification import Voters
from betarce_plugins.models.bank import Role
from betarce_plugins.optimizers.protocol import GeneratorState

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::betarce_plugins.ModelMismatchWarning"),
]
N_PEOPLE, N_ROUTES, TOP = 600, 4, 3
NOISE = 2 * np.sqrt(0.09 / 3 / N_PEOPLE)


class Lottery:
    """A person goes up one of four equal routes. A model accepts a height with a known chance."""

    classes_ = np.array([0, 1])

    def __init__(self, seed, chances):
        draws = np.random.default_rng(seed).random((N_PEOPLE, N_ROUTES, TOP + 1))
        self.agrees = draws < [0, *chances]

    def predict(self, points):
        points = np.rint(points).astype(int)
        heights = points[:, 1:]
        return self.agrees[points[:, 0], heights.argmax(axis=1), heights.max(axis=1)].astype(int)

    def decision_function(self, points):
        return np.where(self.predict(points), 1 + points[:, 1:].max(axis=1), -1e-3)


class EveryRoute:
    def start(self, problem, rng):
        steps = np.vstack([height * np.eye(N_ROUTES + 1)[1:] for height in range(1, TOP + 1)])
        return GeneratorState(batch for batch in [problem.origin + steps])


def results(chances, n_options=3):
    """The search models find every route tempting. The voters have the true chances."""
    heights = np.eye(N_ROUTES)[np.arange(N_PEOPLE) % N_ROUTES] * (
        np.arange(N_PEOPLE)[:, None] // 4 % 4
    )
    X = np.column_stack([np.arange(N_PEOPLE), heights]).astype(int)
    models = [Lottery(seed, [0.98] * TOP) for seed in range(1, 98)]
    settings = {"optimizer": EveryRoute(), "tolerance": 0, "random_state": 0}
    rce = BetaRCE(Lottery(0, [1] * TOP), target=1, models=models, **settings)
    old = rce.fit(X, accept=["mismatch"], rules=False)._fit.fitted
    for seed in (1, 2, 3):
        bank = old.bank.with_models(
            Role.CERTIFICATION, [Lottery([seed, i], chances) for i in range(65)]
        )
        fitted = dataclasses.replace(old, bank=bank, voters=Voters(bank, old.guarantee))
        rce._fit = rce._fit._replace(fitted=fitted)
        yield rce.advise(
            X * [1, 0, 0, 0, 0], None, Constraints([0], realistic=False), n_options=n_options
        )


def test_at_most_a_tenth_of_the_people_get_any_false_option():
    shares = []
    for result in results([0.899, 0.899, 1]):
        assert result.people()["n_options"].mean() > 1.3
        rows = result.counterfactuals
        shares.append(rows.index[rows.iloc[:, 1:].max(axis=1) < TOP].nunique() / N_PEOPLE)
    print("any false option:", np.mean(shares))
    assert 0.04 < np.mean(shares) < 0.1 + NOISE


def test_at_most_a_tenth_get_a_best_effort_whose_bound_is_too_high():
    shares = []
    for result in results([0.7] * TOP):
        report = result.report
        assert report["best_effort"].sum() == N_PEOPLE
        shares.append((report["lower_bound"] > 0.7).mean())
    print("too high:", np.mean(shares))
    assert 0.04 < np.mean(shares) < 0.1 + NOISE
