"""Nothing that today's model has learnt reaches a past origin."""

import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from support import never_trains

from betarce_plugins import BetaRCE, Refusal, Subsample, backtest

TINY = {"delta": 0.5, "n_models": 4, "n_search_models": 2, "random_state": 0}
SPANS = {"target": 1, "window": 200, "step": 200, "n_people": 2}


def rows(n_rows=400, seed=0, strength=1.5):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)).round(2), columns=["a", "b"])
    y = (strength * (X.a + X.b) + rng.logistic(size=n_rows) > 0).astype(int)
    return 100 + 10 * X, y


X, Y = rows()
TODAY, TODAYS_VALIDATION = rows(300, 1, strength=0.2), rows(100, 2, strength=0.2)


def first_origin(rce, X=X, y=Y, **options):
    """Its model, the rows that it trained on, and the backtest."""
    seen = []

    def bases(model, X, y, people):
        seen.append((model, X))
        return people

    found = backtest(rce, X, y, bases=bases, **SPANS, **options)
    return (*seen[0], found)


def booster(library):
    """An estimator, and the arguments with which it stops early on some rows."""
    module = pytest.importorskip(library)
    fast = {"n_estimators": 60, "learning_rate": 0.3, "random_state": 0}
    if library == "lightgbm":
        model = module.LGBMClassifier(num_leaves=4, min_child_samples=5, verbose=-1, **fast)
        takes_two = "eval_X" in inspect.signature(model.fit).parameters
        return model, lambda X, y: {
            **({"eval_X": X, "eval_y": y} if takes_two else {"eval_set": [(X, y)]}),
            "callbacks": [module.early_stopping(3, verbose=False)],
        }
    if library == "xgboost":
        model = module.XGBClassifier(max_depth=2, early_stopping_rounds=3, **fast)
        rule = {"verbose": False}
    else:
        model = module.CatBoostClassifier(depth=2, verbose=False, allow_writing_files=False, **fast)
        rule = {"early_stopping_rounds": 3}
    return model, lambda X, y: {"eval_set": [(X, y)], **rule}


def fitted(estimator, stopping, training, validation, in_pipeline):
    """As its user would, and the arguments that they gave."""
    estimator, (X_val, y_val) = clone(estimator), validation
    if not in_pipeline:
        given = stopping(X_val, y_val)
        return estimator.fit(*training, **given), given
    model = make_pipeline(StandardScaler(), estimator)
    given = stopping(StandardScaler().fit(training[0]).transform(X_val), y_val)
    given = {f"{model.steps[-1][0]}__{name}": value for name, value in given.items()}
    return model.fit(*training, **given), given


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
@pytest.mark.parametrize(
    ("told", "in_pipeline"),
    [("nothing", True), ("fit", False), ("backtest", True), ("function", True)],
)
def test_each_origin_stops_on_rows_of_its_own_window(library, told, in_pipeline):
    estimator, stopping = booster(library)
    today, given = fitted(estimator, stopping, TODAY, TODAYS_VALIDATION, in_pipeline)
    rce, options = BetaRCE(today, **TINY), {"accept": ["mismatch"]}
    held = Y[:200].groupby(Y[:200]).apply(lambda y: y[-(len(y) // 5) :].index.tolist()).sum()
    if told == "fit":
        rce.fit(*TODAY, fit_params=given)
    elif told == "backtest":
        options["fit_params"] = given
    elif told == "function":
        options["fit_params"], held = lambda X, y: stopping(X[-50:], y[-50:]), range(150, 200)
    model, trained_on, found = first_origin(rce, **options)

    training, validation = (X[:200].drop(held), Y[:200].drop(held)), (X.loc[held], Y[held])
    expected, _ = fitted(estimator, stopping, training, validation, in_pipeline)
    pd.testing.assert_frame_equal(trained_on, training[0])
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), rtol=1e-5)
    assert "validated on some rows of its window" in found.summary()


@pytest.mark.slow
def test_a_stopping_rule_that_the_model_does_not_show_is_asked_for():
    estimator, stopping = booster("lightgbm")
    today, given = fitted(
        estimator.set_params(n_estimators=4), stopping, (X, Y), rows(99, 5), False
    )
    rce = BetaRCE(today, **TINY)
    with pytest.raises(ValueError, match=r"learnt from later rows.*lightgbm.early_stopping"):
        backtest(rce, X, Y, accept=["mismatch"], **SPANS)
    _, trained_on, _ = first_origin(rce, fit_params={"callbacks": given["callbacks"]})
    assert len(trained_on) == pytest.approx(160, abs=2)


@pytest.mark.parametrize("source", ["elsewhere", "the next rows"])
def test_a_function_cannot_bring_in_later_validation_rows(source):
    estimator, stopping = booster("lightgbm")

    def ahead(window, y):
        later = slice(window.index[-1] + 1, window.index[-1] + 41)
        return stopping(*(TODAYS_VALIDATION if source == "elsewhere" else (X[later], Y[later])))

    with pytest.raises(Refusal, match="could not have known yet"):
        backtest(BetaRCE(estimator, **TINY), X, Y, fit_params=ahead, **SPANS)


def test_a_function_gives_each_window_its_own_weights():
    def recent(X, y):
        return {"sample_weight": pd.Series(np.linspace(0.01, 2, len(X)), X.index)}

    model, *_ = first_origin(BetaRCE(LogisticRegression(), **TINY), X - 100, fit_params=recent)
    expected = LogisticRegression().fit(X[:200] - 100, Y[:200], **recent(X[:200], Y[:200]))
    np.testing.assert_allclose(model.coef_, expected.coef_)


def histogram_booster(**params):
    if not hasattr(ensemble, "HistGradientBoostingClassifier"):
        pytest.skip("it is experimental in this scikit-learn")
    return ensemble.HistGradientBoostingClassifier(**params)


def test_validation_rows_pass_through_a_pipelines_steps_once():
    estimator = histogram_booster(max_iter=5, early_stopping=True)
    if "X_val" not in inspect.signature(estimator.fit).parameters:
        pytest.skip("it takes no validation rows in this scikit-learn")
    rce = BetaRCE(make_pipeline(StandardScaler(), estimator), changes=Subsample(0.5), **TINY)
    given = dict(zip(["X_val", "y_val"], TODAYS_VALIDATION))
    model, trained_on, _ = first_origin(rce, fit_params=given, accept=["mismatch"])
    held = X[:200].drop(trained_on.index)
    loss = log_loss(Y[held.index], model.predict_proba(held))
    assert model[-1].validation_score_[-1] == pytest.approx(-loss)


def test_a_setting_that_today_resolved_is_resolved_again():
    today = histogram_booster(max_iter=5).fit(*rows(10_001))
    model, *_ = first_origin(BetaRCE(today, changes=Subsample(0.5), **TINY), accept=["mismatch"])
    assert today.do_early_stopping_ and not model.do_early_stopping_


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "catboost"])
def test_the_categorical_columns_that_its_fit_was_given_stay(library):
    estimator, _ = booster(library)
    coded = X.assign(b=(X.b // 10).astype(int))
    name = {"lightgbm": "categorical_feature", "catboost": "cat_features"}[library]
    today = estimator.set_params(n_estimators=5).fit(coded, Y, **{name: [1]})
    model, *_ = first_origin(BetaRCE(today, **TINY), coded, categorical=["b"], accept=["mismatch"])
    expected = clone(estimator).fit(coded[:200], Y[:200], **{name: [1]})
    np.testing.assert_allclose(model.predict_proba(coded), expected.predict_proba(coded))


@pytest.mark.slow
def test_an_origin_knows_no_category_of_later_rows():
    estimator = booster("lightgbm")[0].set_params(n_estimators=5)
    town = np.where(X.b > 100, "north", "south")
    towns = X.assign(b=pd.Categorical(np.where((X.index > 200) & (X.a < 90), "east", town)))
    _, trained_on, found = first_origin(BetaRCE(estimator, **TINY), towns, accept=["mismatch"])
    assert list(trained_on["b"].cat.categories) == ["north", "south"]
    assert found.advice["b"].dtype == towns["b"].dtype
    later = estimator.fit(towns[200:], Y[200:])
    assert found.table["survival"][0] == later.predict(found.advice).mean()


@pytest.mark.slow
def test_a_scaler_given_as_transform_is_fitted_again():
    def run(scaler):
        rce = BetaRCE(LogisticRegression(), transform=scaler.transform, **TINY)
        return backtest(rce, X, Y, **SPANS)

    found = run(StandardScaler().fit(100 * X))
    pd.testing.assert_frame_equal(found.advice, run(StandardScaler().fit(X[:200])).advice)
    assert len(found.advice) and "fitted transform= again" in found.summary()


def test_what_has_learnt_and_cannot_be_fitted_again_is_refused():
    scaler = StandardScaler().fit(X)

    def scaled(rows):
        return scaler.transform(rows)

    rce = BetaRCE(LogisticRegression(), transform=scaled, **TINY)
    frozen = BetaRCE(make_pipeline(FunctionTransformer(scaled), LogisticRegression()), **TINY)
    for each in (rce, frozen):
        with pytest.raises(Refusal, match="StandardScaler that is already fitted"):
            backtest(each, X, Y, **SPANS)
    warned = backtest(rce, X, Y, accept=["hindsight"], **SPANS).warnings
    assert 'Accepted as "hindsight"' in warned[200][0]
    warm = {"init_model": LogisticRegression().fit(X, Y)}
    with pytest.raises(Refusal, match="starts every past model"):
        backtest(
            BetaRCE(LogisticRegression(), trainer=never_trains), X, Y, fit_params=warm, **SPANS
        )
