"""Copies of a resampled row must not change what a recipe does."""

import warnings

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from support import FEW, TINY, banked, blobs, loans, robustness

from betarce_plugins import Architecture, BetaRCE, Bootstrap

TEXT, LABELS = loans(400)
Y = (LABELS == "yes").astype(int)


def retrainings(model, X, y, **settings):
    return banked(BetaRCE(model.fit(X, y), **{**TINY, **settings}).fit(X, y))["certification"]


class Counter(FunctionTransformer):
    """A first step that notes how many rows repeat."""

    def fit(self, X, y=None):
        self.n_copies_ = len(X) - len(np.unique(np.asarray(X, dtype=str), axis=0))
        return super().fit(X, y)


def n_copies(steps, X, y, **settings):
    drawn = retrainings(make_pipeline(Counter(), *steps), X, y, **settings)
    return {each[0].n_copies_ for each in drawn}


def lopsided(seed):
    """The classes overlap, so that a cleaner has much to remove from the larger one."""
    X, _ = blobs(1000, seed)
    noise = np.random.default_rng([seed, 1]).logistic(size=len(X))
    return X, (0.8 * X.sum(axis=1) + 1.2 + noise > 0).astype(int)


def cleaning(name):
    imblearn = pytest.importorskip("imblearn")
    cleaner = getattr(imblearn.under_sampling, name)()
    return imblearn.pipeline.make_pipeline(cleaner, LogisticRegression())


class Wrapped(ClassifierMixin, BaseEstimator):
    """It shows nothing of what it does inside."""

    def fit(self, X, y):
        self.inner_ = cleaning("EditedNearestNeighbours").fit(X, y)
        self.classes_, self.n_rows_ = self.inner_.classes_, len(X)
        return self

    def predict(self, X):
        return self.inner_.predict(X)

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)


@pytest.mark.parametrize("kind", ["TomekLinks", "EditedNearestNeighbours", "wrapped", "trainer"])
@pytest.mark.slow
def test_advice_holds_for_a_recipe_that_cleans_its_rows(kind):
    def train(X, y, seed=0):
        return (cleaning(kind) if kind[0].isupper() else Wrapped()).fit(X, y)

    X, y = lopsided(21)
    model, trainer = train(X, y), train if kind == "trainer" else None
    rce = BetaRCE(model, trainer=trainer, random_state=0, **FEW).fit(X, y)
    advice = rce.robustify(X[model.predict(X) == 0][:8], target=1).counterfactuals.to_numpy()
    judges = [train(*lopsided(seed)) for seed in range(1, 21)]
    assert len(advice) == 8
    assert robustness(advice, judges).mean() >= 0.9


@pytest.mark.slow
def test_a_saved_fit_remembers_that_copies_mislead(tmp_path):
    X, y = lopsided(0)
    BetaRCE(Wrapped().fit(X, y), random_state=0, **FEW).fit(X, y).save(tmp_path / "rce")
    assert BetaRCE.load(tmp_path / "rce").sample_models(X, y, 1)[0].n_rows_ == 200


def test_a_plain_trainer_keeps_the_full_length_that_its_penalty_needs():
    def train(X, y, seed):
        return make_pipeline(Counter(), LogisticRegression(C=0.01)).fit(X, y)

    drawn = retrainings(train(*blobs(600), 0), *blobs(600), trainer=train)
    assert {each[0].n_copies_ for each in drawn} == {480}


def test_a_trainer_that_stops_on_a_split_of_its_own_gets_no_copies():
    lightgbm = pytest.importorskip("lightgbm")
    repeats = []

    def train(X, y, seed):
        repeats.append(len(X) - len(np.unique(X, axis=0)))
        held = np.random.default_rng(seed).random(len(X)) < 0.25
        rows, others = lightgbm.Dataset(X[~held], y[~held]), lightgbm.Dataset(X[held], y[held])
        params = {"objective": "binary", "early_stopping_round": 3, "verbose": -1}
        return lightgbm.train(params, rows, valid_sets=[others])

    X, y = blobs(800)
    BetaRCE(train(X, y, 0), trainer=train, **TINY).fit(X, y)
    assert set(repeats) == {0}


@pytest.mark.filterwarnings("ignore:The .probability. parameter")
def test_the_probabilities_of_an_svm_are_not_inflated():
    X, y = blobs(500, n_features=6)
    model = SVC(probability=True, random_state=0)
    drawn = retrainings(model, X, y, **FEW)
    chances = [each.predict_proba(X)[:, 1].std() for each in drawn]
    assert np.mean(chances) < 1.02 * model.predict_proba(X)[:, 1].std()
    assert {each.C for each in drawn} == {1}


def test_a_booster_inside_an_ensemble_stops_as_it_does_on_the_whole_table():
    X, y = blobs(10_500)
    booster = HistGradientBoostingClassifier(learning_rate=0.5, max_leaf_nodes=8)
    model = VotingClassifier([("trees", booster), ("line", LogisticRegression())], voting="soft")
    drawn = retrainings(model, X, y)
    assert max(each.estimators_[0].n_iter_ for each in drawn) < 2 * model.estimators_[0].n_iter_


def test_a_split_that_architecture_turns_on_gets_no_copies():
    name = "histgradientboostingclassifier__early_stopping"
    changes = [Bootstrap(), Architecture({name: [True]})]
    steps = [HistGradientBoostingClassifier(max_iter=10)]
    assert n_copies(steps, *blobs(400), changes=changes) == {0}


@pytest.mark.slow
def test_an_explainable_booster_gets_no_copies():
    kind = pytest.importorskip("interpret.glassbox").ExplainableBoostingClassifier
    quick = {"outer_bags": 1, "interactions": 0, "max_rounds": 30, "smoothing_rounds": 0}
    assert n_copies([kind(n_jobs=1, **quick)], *blobs(400)) == {0}


@pytest.mark.parametrize("kind", ["LeaveOneOutEncoder", "NestedCVWrapper"])
@pytest.mark.parametrize("with_trainer", [False, True])
@pytest.mark.slow
def test_an_encoder_that_holds_rows_out_gets_no_copies(kind, with_trainer):
    encoders = pytest.importorskip("category_encoders")
    nested = pytest.importorskip("category_encoders.wrapper").NestedCVWrapper
    encoder = encoders.LeaveOneOutEncoder() if kind[0] == "L" else nested(encoders.TargetEncoder())
    steps = [encoder, StandardScaler(), LogisticRegression()]

    def train(X, y, seed):
        return clone(make_pipeline(Counter(), *steps)).fit(X, y)

    assert n_copies(steps, TEXT, Y, trainer=train if with_trainer else None) == {0}


def test_a_target_encoder_never_encodes_a_row_by_its_own_copy():
    encoder = pytest.importorskip("sklearn.preprocessing").TargetEncoder
    # Each code occurs about once, so only a row's own label could make it telling.
    rows = TEXT[["bmi", "income"]].assign(code=np.arange(400) % 300)
    steps = (encoder(), ["code"]), (StandardScaler(), ["income", "bmi"])
    model = make_pipeline(make_column_transformer(*steps), LogisticRegression())
    with warnings.catch_warnings():
        warnings.simplefilter("error", FutureWarning)
        drawn = retrainings(model, rows, Y, changes=[Bootstrap()])
    assert max(each[-1].coef_[0, 0] for each in drawn) < 1.5


class Spy(LogisticRegression):
    """Fails if it is asked about a row that it was trained on, while it is being validated."""

    def fit(self, X, y):
        self.seen_ = set(X[:, 0])
        return super().fit(X, y)

    def score(self, X, y):
        assert not self.seen_ & set(X[:, 0])
        return super().score(X, y)


@pytest.mark.parametrize("cv", [3, PredefinedSplit(np.arange(400) % 2)], ids=["number", "listed"])
@pytest.mark.slow
def test_copies_of_a_row_stay_in_one_fold(cv):
    model = GridSearchCV(Spy(), {"C": [1.0]}, cv=cv, error_score="raise")
    drawn = retrainings(model, *blobs(400))
    assert all(len(each.best_estimator_.seen_) < 300 for each in drawn)
    assert {repr(each.cv) for each in drawn} == {repr(cv)}


@pytest.mark.slow
def test_a_split_behind_a_sampler_gets_no_copies():
    imblearn = pytest.importorskip("imblearn")
    search = GridSearchCV(Spy(), {}, cv=2, error_score="raise")
    sampler = imblearn.under_sampling.RandomUnderSampler(random_state=0)
    drawn = retrainings(imblearn.pipeline.make_pipeline(sampler, search), *blobs(400))
    assert len({each[0].random_state for each in drawn}) == 4
