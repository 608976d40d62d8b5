"""The search's, the test's and the judges' models are independent draws, whatever their source."""

import copy
import random

import joblib
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from support import FEW, Cutoff, Logit, assert_disjoint, banked, blobs, global_seeds, loans

from betarce_plugins import Architecture, BetaRCE, Refusal, Seed
from betarce_plugins.certification import Voters

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X, Y = blobs()
MODEL = LogisticRegression().fit(X, Y)


def from_torch(X, y, seed):
    import torch

    return Logit(float(torch.randn(1)) / 10)


def by_trainer(trainer):
    return {"trainer": trainer, "changes": [Seed()]}


SOURCES = {
    "cloned": {},
    "seeded": by_trainer(lambda X, y, seed: Logit(np.random.default_rng(seed).normal(0, 0.1))),
    "numpy": by_trainer(lambda X, y, seed: RandomForestClassifier(5).fit(X, y)),
    "random": by_trainer(lambda X, y, seed: Logit(random.gauss(0, 0.1))),
    "torch": by_trainer(from_torch),
}


def fitted(source, **settings):
    settings = {"random_state": 0, **FEW, **SOURCES.get(source, {}), **settings}
    model = MODEL if "trainer" not in settings else Logit(0.0)
    if source == "numpy":
        model = RandomForestClassifier(5, random_state=0).fit(X, Y)
    return BetaRCE(model, **settings).fit(X, Y)


@pytest.mark.parametrize("loaded", [False, True], ids=["fitted", "loaded"])
@pytest.mark.parametrize("source", [*SOURCES, "models"])
@pytest.mark.slow
def test_search_certification_and_evaluation_models_are_disjoint(source, loaded, tmp_path):
    """CARLA's case is in its own tests, since it needs its own Python."""
    torch = pytest.importorskip("torch") if source == "torch" else None
    before = global_seeds(), torch and torch.get_rng_state().tolist()
    drawing = rce = fitted(source)
    if source == "models":
        own = drawing.sample_models(X, Y, 28, random_state=1)
        rce = BetaRCE(MODEL, models=own, random_state=0, **FEW).fit(X)
    if loaded:
        rce.save(tmp_path / "rce")
        rce = BetaRCE.load(tmp_path / "rce")
    judges = (drawing if source == "models" else rce).sample_models(X, Y, 20, random_state=0)
    assert_disjoint(rce, judges, X)
    assert (global_seeds(), torch and torch.get_rng_state().tolist()) == before


@pytest.mark.slow
def test_a_trainer_on_the_global_generators_is_repeatable_for_any_n_jobs():
    def cuts(n_jobs):
        rce = fitted("random", n_jobs=n_jobs)
        return [model.cut for model in banked(rce)["certification"]]

    first = cuts(1)
    random.seed(5)
    assert cuts(1) == cuts(2) == first


def test_models_that_train_in_threads_differ_and_the_global_seeds_come_back():
    before = global_seeds()
    with joblib.parallel_config(backend="threading"):
        rce = fitted("numpy", n_jobs=4)
        assert_disjoint(rce, rce.sample_models(X, Y, 20, random_state=0), X)
    assert global_seeds() == before


def test_the_papers_models_are_not_the_holdouts():
    paper = BetaRCE(MODEL, guarantee="paper", n_models=20, random_state=0).fit(X, Y)
    holdout = BetaRCE(MODEL, random_state=0, **FEW).fit(X, Y)
    assert_disjoint(holdout, banked(paper)["search"], X)


def test_copies_among_the_users_models_are_refused():
    rce = BetaRCE(MODEL, random_state=0, **FEW).fit(X, Y)
    three = rce.sample_models(X, Y, 3, random_state=0)
    joined = [model for _ in "12" for model in rce.sample_models(X, Y, 20, random_state=0)]
    for models in ([copy.deepcopy(model) for model in three * 33], joined):
        with pytest.raises(ValueError, match="are copies"):
            BetaRCE(MODEL, random_state=0, models=models).fit(X)


@pytest.mark.parametrize("original", ["deployed", "sampled"])
def test_a_single_copy_is_refused(original):
    models = [LogisticRegression().fit(*blobs(seed=seed)) for seed in range(1, 40)]
    models.append(copy.deepcopy(MODEL if original == "deployed" else models[0]))
    with pytest.raises(Refusal, match="1 of the 40"):
        BetaRCE(MODEL, random_state=0, models=models).fit(X)


def test_models_that_give_only_labels_are_told_apart_by_their_state():
    rows, _ = loans()
    close = [
        Cutoff(55_000 + 100 * i + 0.5) for i in range(40)
    ]  # many answer the trial points alike
    assert BetaRCE(Cutoff(57_000), random_state=0, models=close).fit(rows).is_fitted
    with pytest.raises(ValueError, match="are copies"):
        BetaRCE(
            Cutoff(57_000), random_state=0, models=[copy.copy(m) for m in close[::10] * 10]
        ).fit(rows)


def test_clones_may_repeat_in_a_discrete_space_but_a_trainers_models_are_refused():
    def trainer(X, y, seed, max_depth=2):
        return DecisionTreeClassifier(max_depth=max_depth, random_state=0).fit(X, y)

    settings = {"changes": [Architecture({"max_depth": [1, 2, 3]})], "random_state": 0, **FEW}
    assert not BetaRCE(trainer(X, Y, 0), **settings).fit(X, Y).robustify(X[:1], target=1).warnings
    with pytest.raises(Refusal, match=r'Only 3 of the 28.*accept=\["copies"\]'):
        BetaRCE(trainer(X, Y, 0), trainer=trainer, **settings).fit(X, Y)


def test_judging_on_the_banks_own_models_is_refused():
    models = [LogisticRegression().fit(*blobs(seed=seed)) for seed in range(1, 40)]
    result = BetaRCE(MODEL, random_state=0, models=models).fit(X).robustify(X[:2], target=1)
    with pytest.raises(Refusal, match="3 of these models"):
        result.survival(models[:3])
    assert len(result.survival(models[:3], accept=["own_models"])) == 2


@pytest.mark.slow
def test_tradeoff_asks_no_voter_and_foretells_the_cost(monkeypatch):
    rce = BetaRCE(MODEL, target=1, random_state=0).fit(X, Y)
    people = X[MODEL.predict(X) == 0][:20]
    with monkeypatch.context() as patch:
        patch.setattr(Voters, "_answer", lambda *_: pytest.fail("a voter was asked"))
        table = rce.tradeoff(people, people, deltas=[0.7, 0.9, 0.99])  # 65 cannot certify 0.99
    assert table["cost_after"].is_monotonic_increasing
    for delta in (0.7, 0.9):
        rce.delta = delta
        result = rce.robustify(people, people)
        assert not result.warnings
        assert result.report["cost_after"].mean() == pytest.approx(
            table["cost_after"][delta], rel=0.15
        )
