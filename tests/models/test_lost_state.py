"""A retraining starts from nothing, loses nothing, and leaves the user's files alone."""

import signal

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import TINY, banked, blobs

from betarce_plugins import BetaRCE, Refusal, backtest
from betarce_plugins.models.cloning import lost_training

X, Y = blobs(400)
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def retrainings(model, **options):
    return banked(BetaRCE(model, **TINY).fit(X, Y, **options))["certification"]


class Scorecard(ClassifierMixin, BaseEstimator):
    def __init__(self):
        self.cut_off, self.is_trained = 0.5, False

    def fit(self, X, y):
        if not self.is_trained:
            self.inner, self.is_trained = LogisticRegression().fit(X, y), True
        self.classes_ = self.inner.classes_
        return self

    def predict_proba(self, X):
        return self.inner.predict_proba(X)

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > self.cut_off).astype(int)


def test_a_value_that_was_set_after_fit_is_carried_over_but_nothing_that_was_learnt():
    model = make_pipeline(StandardScaler(), Scorecard()).fit(X, Y)
    model[-1].cut_off = 0.8
    drawn = [each[-1] for each in retrainings(model)]
    assert {each.cut_off for each in drawn} == {0.8}
    assert len({each.inner.intercept_[0] for each in drawn}) == 4


def test_a_fitted_object_that_was_set_after_fit_is_refused_by_its_name():
    model = Scorecard().fit(X, Y)
    model.calibrator = LogisticRegression().fit(model.predict_proba(X), Y)
    with pytest.raises(ValueError, match="'calibrator' of Scorecard was set outside its fit"):
        retrainings(model)


@pytest.mark.slow
def test_catboosts_cut_off_is_carried_over():
    model = pytest.importorskip("catboost").CatBoostClassifier(20, depth=2, **QUIET).fit(X, Y)
    model.set_probability_threshold(0.8)
    for each in retrainings(model):
        assert list(each.predict(X)) == list(each.predict_proba(X)[:, 1] > 0.8)


def booster(library):
    module = pytest.importorskip(library)
    if library == "catboost":
        return module.CatBoostClassifier(6, depth=2, **QUIET), "init_model"
    if library == "xgboost":
        return module.XGBClassifier(n_estimators=6, max_depth=2), "xgb_model"
    return module.LGBMClassifier(n_estimators=6, num_leaves=4, n_jobs=1, verbose=-1), "init_model"


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_a_continued_booster_is_refused_until_fit_is_told_from_what(library):
    earlier = booster(library)[0].fit(*blobs(400, seed=1))
    model, argument = booster(library)
    model.fit(X, Y, **{argument: earlier})
    with pytest.raises(Refusal, match=f"has 12 trees, but its parameters ask for 6.*{argument}"):
        retrainings(model)
    before = earlier.predict_proba(X)
    assert len(retrainings(model, fit_params={argument: earlier})) == 4
    assert np.array_equal(earlier.predict_proba(X), before)


def test_a_loaded_xgboost_model_is_refused_until_it_has_its_parameters(tmp_path):
    kind = pytest.importorskip("xgboost").XGBClassifier
    booster("xgboost")[0].fit(X, Y).save_model(tmp_path / "model.json")
    model = kind()
    model.load_model(tmp_path / "model.json")
    with pytest.raises(Refusal, match=r"load_model.*set_params"):
        retrainings(model)
    drawn = retrainings(model.set_params(n_estimators=6, max_depth=2))
    assert {each.get_booster().num_boosted_rounds() for each in drawn} == {6}


def test_xgboosts_checkpoints_are_left_alone(tmp_path):
    checkpoint = pytest.importorskip("xgboost").callback.TrainingCheckPoint(tmp_path, interval=2)
    model = booster("xgboost")[0].set_params(callbacks=[checkpoint]).fit(X, Y)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    retrainings(model)
    assert files and {path: path.read_bytes() for path in tmp_path.iterdir()} == files


class Shell(ClassifierMixin, BaseEstimator):
    def __init__(self, inner):
        self.inner = inner

    def fit(self, X, y):
        return self

    def predict(self, X):
        return self.inner.predict(X) if hasattr(self.inner, "predict") else self.inner(X)


@pytest.mark.parametrize("holds", ["estimator", "method"])
def test_a_wrapper_whose_fit_does_nothing_is_told_so(holds):
    inner = LogisticRegression().fit(X, Y)
    with pytest.raises(ValueError, match="Retraining changes nothing"):
        retrainings(Shell(inner if holds == "estimator" else inner.predict))


class Uncopied(LogisticRegression):
    def __sklearn_clone__(self):
        return self


@pytest.mark.skipif(not hasattr(BaseEstimator, "__sklearn_clone__"), reason="from 1.3 on")
def test_a_model_that_is_its_own_clone_is_never_refitted():
    model = Uncopied().fit(X, Y)
    weights = model.coef_.copy()
    with pytest.raises(ValueError, match="very same object"):
        retrainings(model)
    assert np.array_equal(model.coef_, weights)


class Interrupted(MLPClassifier):
    presses = ()

    def _backprop(self, *arguments):
        for press in self.presses:
            press()
        return super()._backprop(*arguments)


def press_ctrl_c():
    signal.getsignal(signal.SIGINT)(signal.SIGINT, None)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_ctrl_c_stops_the_fit_though_scikit_learn_catches_it(monkeypatch):
    model = Interrupted((3,), learning_rate_init=0.1, max_iter=10, random_state=0).fit(X, Y)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(Interrupted, "presses", [press_ctrl_c])
    try:
        with pytest.raises(KeyboardInterrupt):
            retrainings(model)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, usual)


@pytest.mark.slow
def test_a_backtest_keeps_a_cut_off_and_refuses_what_it_cannot_repeat():
    model, seen = Scorecard().fit(X, Y), []
    model.cut_off = 0.8

    def bases(model, X, y, people):
        seen.append(model.cut_off)
        return people

    spans = {"target": 1, "window": 200, "step": 200, "n_people": 2}
    backtest(BetaRCE(model, **TINY), X, Y, bases=bases, **spans)
    assert seen == [0.8]
    continued = booster("lightgbm")[0].fit(X, Y, init_model=booster("lightgbm")[0].fit(X, Y))
    with pytest.raises(Refusal, match="continued from an earlier model"):
        backtest(BetaRCE(continued, **TINY), X, Y, **spans)


def test_boosters_with_unusual_settings_have_lost_nothing():
    lightgbm, xgboost = map(pytest.importorskip, ("lightgbm", "xgboost"))
    models = [
        xgboost.XGBClassifier(base_score=0.5, booster="gbtree"),
        lightgbm.LGBMClassifier(n_estimators=None, num_iterations=10, verbose=-1),
    ]
    assert [lost_training(model.fit(X, Y), {}) for model in models] == [[], []]
