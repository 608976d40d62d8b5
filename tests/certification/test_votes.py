"""A vote is the model's own decision, read in the model's own terms."""

import copy
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import FEW, Logit, blobs, loans, pipeline
from threadpoolctl import threadpool_info, threadpool_limits

from betarce_plugins import BetaRCE, Constraints, empirical_robustness
from betarce_plugins.certification import Holdout, Voters
from betarce_plugins.features import Schema
from betarce_plugins.models.bank import ModelBank, Role
from betarce_plugins.models.deployed import DeployedModel
from betarce_plugins.models.inputs import InputFormat
from betarce_plugins.models.predictor import Predictor
from betarce_plugins.targets import Question

X, Y = blobs()
CUTS = np.linspace(-0.5, 0.5, 28)
NEAR = np.column_stack([np.linspace(0.01, 0.12, 6), np.zeros(6)])  # logits of 0.04 to 0.48


class Probability(Logit):
    def predict(self, rows):
        return expit(super().predict(rows))


@pytest.mark.parametrize(("deployed", "sampled"), [(Logit, Probability), (Probability, Logit)])
def test_each_models_output_is_read_on_its_own(deployed, sampled):
    def votes(deployed, sampled):
        rce = BetaRCE(deployed(0.0), models=list(map(sampled, CUTS)), random_state=0, **FEW)
        return list(rce.fit(X, Y).verify(NEAR, 1)["agreeing"])

    assert votes(deployed, sampled) == votes(sampled, sampled) == votes(deployed, deployed)
    assert max(votes(deployed, sampled)) < 16


def test_survival_reads_a_later_model_on_its_own():
    rce = BetaRCE(Logit(0.0), models=list(map(Logit, CUTS)), random_state=0, **FEW).fit(X, Y)
    assert list(rce.robustify(NEAR, target=1).survival(Probability(5.0))["robust"]) == [0] * 6


@pytest.mark.parametrize("kind", [Logit, Probability])
def test_empirical_robustness_is_the_same_in_any_batch(kind):
    wider = np.vstack([NEAR, X[:5] * 5])
    assert list(empirical_robustness(NEAR, [kind(0.0)], 1)) == [1] * 6
    assert list(empirical_robustness(wider, [kind(0.0)], 1))[:6] == [1] * 6


class Flat:
    def predict(self, rows):
        return np.full((len(rows), 1), 0.3)


def test_an_output_that_could_be_either_needs_saying():
    with pytest.raises(ValueError, match="output="):
        empirical_robustness(NEAR, [Flat()], 1)
    assert list(empirical_robustness(NEAR, [Flat()], 1, output="logit")) == [1] * 6
    assert list(empirical_robustness(NEAR, [Flat()], 1, output="probability")) == [0] * 6


def test_output_settles_logits_that_look_like_probabilities(tmp_path):
    inside = np.column_stack([np.linspace(0.01, 0.24, 200), X[:, 1]])  # logits of 0.04 to 0.96
    models = [Logit(cut / 100) for cut in CUTS]
    rce = BetaRCE(Logit(0.0), random_state=0, models=models, output="logit", **FEW).fit(inside)
    rce.save(tmp_path / "rce")
    for told in (rce, BetaRCE.load(tmp_path / "rce")):
        assert list(told.verify(NEAR, 1)["agreeing"]) == [20] * 6
    guessing = BetaRCE(Logit(0.0), random_state=0, models=models, **FEW).fit(inside)
    with pytest.raises(ValueError, match='output="logit"'):
        guessing.verify(NEAR - 1, 1)


@pytest.mark.parametrize(
    ("model", "sampled", "output", "message"),
    [
        (Logit(0.0), Logit, "probability", "outside 0 to 1"),
        (Logit(0.0), Probability, "logit", "look like probabilities"),
        (Logit(0.0), Logit, "label", "the classes are"),
        (LogisticRegression().fit(X, Y), Logit, "logit", "returns labels"),
        (Logit(0.0), Logit, "logits", "Did you mean 'logit'"),
    ],
)
def test_an_output_that_the_models_contradict_is_refused(model, sampled, output, message):
    with pytest.raises(ValueError, match=message):
        BetaRCE(model, random_state=0, models=list(map(sampled, CUTS)), output=output, **FEW).fit(
            X, Y
        )


class LabelColumn(LogisticRegression):
    def predict(self, X):
        return super().predict(X)[:, None]


@pytest.mark.parametrize("labels", [(0.0, 1.0, 2.0), (1.0, 2.0, 2.0)])
def test_float_labels_in_a_column(labels):
    y = np.array(labels)[np.digitize(X[:, 0], [-0.5, 0.5])]
    model = LabelColumn().fit(X, y)
    rows = BetaRCE(model, random_state=0, **FEW).fit(X, y).robustify(X[:4], target=2.0)
    assert list(model.predict(rows.counterfactuals.to_numpy()).ravel()) == [2.0] * 4
    assert list(empirical_robustness(rows.counterfactuals.to_numpy(), [model], 2.0)) == [1] * 4


class StrictPredict:
    def __init__(self, part):
        self.part = part

    def __call__(self, rows):
        return self.part.classes_[(self.part.predict_proba(rows)[:, 1] > 0.8).astype(int)]


def patch_predict(model):
    model[-1].predict = StrictPredict(model[-1])


def patch_rarely(model):
    """No probe row would show this one."""
    forest, plain = model[-1], copy.copy(model[-1])
    forest.predict = lambda rows: np.where(rows[:, -1] > 5, "no", plain.predict(rows))


def patch_transform_rarely(model):
    plain = copy.copy(model[0])
    model[0].transform = lambda rows: plain.transform(
        rows.assign(income=np.where(rows["age"] > 150, 0, rows["income"]))
    )


@pytest.mark.slow
@pytest.mark.parametrize("patch", [patch_predict, patch_rarely, patch_transform_rarely])
def test_a_shortcut_is_taken_only_where_it_is_the_models_own_predict(patch):
    rows, y = loans()
    template = pipeline(RandomForestClassifier(10, random_state=0), rows)
    model, *models = (clone(template).fit(*loans(seed=seed)) for seed in range(15))
    for each in (model, *models):
        patch(each)
    rce = BetaRCE(model, random_state=0, models=models, guarantee="paper", tolerance=0).fit(rows, y)
    asked = rows[:30].assign(age=[30, 200] * 15)
    own = sum(each.predict(asked) == "yes" for each in models)
    assert list(rce.verify(asked, "yes")["agreeing"]) == list(own)


@pytest.mark.slow
def test_a_patched_class_keeps_its_own_predict(monkeypatch):
    rows, y = loans()
    monkeypatch.setattr(RandomForestClassifier, "predict", lambda f, X: StrictPredict(f)(X))
    template = pipeline(RandomForestClassifier(10, random_state=0), rows)
    model, *models = (clone(template).fit(*loans(seed=seed)) for seed in range(15))
    rce = BetaRCE(model, random_state=0, models=models, guarantee="paper", tolerance=0).fit(rows, y)
    own = sum(each.predict(rows[:30]) == "yes" for each in models)
    assert list(rce.verify(rows[:30], "yes")["agreeing"]) == list(own)


def test_a_patched_model_is_not_retrained_without_its_patch():
    rows, y = loans()
    model = pipeline(RandomForestClassifier(5), rows).fit(rows, y)
    patch_predict(model)
    with pytest.raises(ValueError, match=r"predict was replaced.*trainer="):
        BetaRCE(model, random_state=0, **FEW).fit(rows, y)


class Vetoing(Logit):
    """Its scores know nothing of a rule in its predict, which few training rows meet."""

    classes_ = np.array([0, 1])

    def __init__(self, cut, veto=(0.0, 0.0)):
        super().__init__(cut)
        self.veto = veto

    def decision_function(self, rows):
        return super().predict(rows).ravel()

    def predict(self, rows):
        vetoed = (self.veto[0] < rows[:, 0]) & (rows[:, 0] < self.veto[1])
        return ((self.decision_function(rows) > 0) & ~vetoed).astype(int)


def test_the_deployed_models_predict_has_the_last_word_over_its_scores():
    model = Vetoing(0.0, veto=(0.30, 0.305))
    models = [Vetoing(cut / 2) for cut in CUTS]  # all accept the bases
    rce = BetaRCE(model, models=models, random_state=0, **FEW).fit(X, Y)
    result = rce.robustify([[0.301, 0.0], [0.304, 0.0]], target=1)
    assert list(model.predict(result.counterfactuals.to_numpy())) == [1, 1]


@pytest.mark.slow
def test_calls_that_overlap_leave_the_thread_pools_as_they_were(lender):
    first_inside, second_inside, first_done = Event(), Event(), Event()

    def call(announce, wait_for):
        def pause(rows):
            announce.set()
            return np.full(len(rows), wait_for.wait(60))

        return lender.rce.robustify(lender.bases[:1], constraints=Constraints(predicate=pause))

    with threadpool_limits(2), ThreadPoolExecutor(2) as threads:
        before = threadpool_info()
        first = threads.submit(call, first_inside, second_inside)
        first_inside.wait(60)
        second = threads.submit(call, second_inside, first_done)
        first.add_done_callback(lambda _: first_done.set())
        assert first.result().counterfactuals.equals(second.result().counterfactuals)
        assert threadpool_info() == before


def test_a_fit_says_which_fast_paths_it_uses_and_why_not(lender):
    paths = lender.rce.fast_paths()
    assert list(paths["n_models"]) == [1, 8, 20]
    assert list(paths["path"]) == ["matrix products", "matrix products", "shared preprocessing"]
    assert paths["fast"].all()

    def mixed(rows):
        return rows * np.abs(rows[:, ::-1])

    model = LogisticRegression().fit(mixed(X), Y)
    slow = BetaRCE(model, random_state=0, transform=mixed, **FEW).fit(X, Y).fast_paths()
    assert list(slow["fast"]) == [False, False, True]
    assert "transform=" in slow["reason"].iloc[0]
    own = (
        BetaRCE(Logit(0.0), random_state=0, models=list(map(Logit, CUTS)), **FEW)
        .fit(X, Y)
        .fast_paths()
    )
    assert "advise many people in one" in own["reason"].iloc[2]


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "forest"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_votes_on_a_plain_matrix_are_the_models_own(library, n_classes):
    rows, labels = loans()
    rows = rows[["income", "bmi", "age"]].astype({"bmi": "float32"})
    y = (labels == "yes") * (1 + (rows["age"].to_numpy() > 45) * (n_classes - 2))
    kind = {
        "lightgbm": lambda: pytest.importorskip("lightgbm").LGBMClassifier(verbose=-1),
        "xgboost": lambda: pytest.importorskip("xgboost").XGBClassifier(),
        "forest": RandomForestClassifier,
    }[library]().set_params(n_estimators=6, random_state=0)
    model, *models = (clone(kind).fit(rows[i::2], y[i::2]) for i in range(15))
    rce = BetaRCE(model, random_state=0, models=models, guarantee="paper", tolerance=0).fit(rows, y)
    assert rce.fast_paths()["path"].iloc[-1] == "one array for all"
    own = sum(each.predict(rows) == 1 for each in models)
    assert list(rce.verify(rows, 1)["agreeing"]) == list(own)
    own = sum(each.predict_proba(rows)[:, 1] >= 0.4 for each in models)
    assert list(rce.verify(rows, 1, threshold=0.4)["agreeing"]) == list(own)


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("form", ["int64", "int32", "beside_float32", "passed_through"])
def test_large_integers_get_the_librarys_own_rounding(library, form):
    rng = np.random.default_rng(0)
    # Float32 holds these exactly, but not the odd numbers between them, where the splits lie.
    level = rng.integers(0, 12, 400)
    rows = pd.DataFrame({"cents": 2**24 + 2 * level, "cards": rng.integers(0, 3, 400)})
    y = (level + rng.logistic(size=400) > 5).astype(int)
    dtypes = {"int32": "int32", "beside_float32": {"cards": "float32"}}.get(form, "int64")
    rows = rows.astype(dtypes)
    module = pytest.importorskip(library)
    kind = module.LGBMClassifier(verbose=-1) if library == "lightgbm" else module.XGBClassifier()
    kind.set_params(n_estimators=6, n_jobs=1)
    if form == "passed_through":
        kind = make_pipeline(make_column_transformer(("passthrough", list(rows))), kind)
    halves = (rng.permutation(400)[:200] for _ in range(15))
    model, *models = (clone(kind).fit(rows.iloc[own], y[own]) for own in halves)
    predictor = Predictor(model, [0, 1], "label")
    schema = Schema.learn(rows)
    between = schema.encode(rows).points + np.array([1, 0])
    # The second trial_points are small, so that no trial can see a difference.
    for trial_points in (schema.encode(rows).points, between % 100):
        deployed = DeployedModel(predictor, InputFormat(model, schema), None, trial_points, None)
        voters = Voters(ModelBank(deployed, 0).with_models(Role.CERTIFICATION, models), Holdout())
        own = [each.predict_proba(schema.decode(between))[:, 1] for each in models]
        assert np.array_equal(voters.answers(Question.PROBABILITY, between)[..., 1], own)
