import copy

import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LinearRegression, LogisticRegression
from support import FEW, blobs, never_trains

from betarce_plugins import Architecture, BetaRCE, Bootstrap, Seed

X, Y = blobs()
MODEL = LogisticRegression().fit(X, Y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"delta": 90}, "delta must lie strictly between"),
        ({"confidence": 1}, "confidence must lie strictly between"),
        ({"n_models": 10}, "at least 22 models"),
        ({"delta": 0.9999999}, "limit is 10,000"),
        ({"n_search_models": 10**6}, "limit is 10,000"),
        ({"guarantee": "holdot"}, "Did you mean 'holdout'"),
        ({"guarantee": "paper", "n_search_models": 8}, "Drop n_search_models"),
        ({"optimizer": "growing_sphere"}, "Did you mean"),
        ({"optimizer": object()}, "start"),
        ({"distance": "l3"}, "Unknown distance"),
        ({"changes": [Bootstrap]}, "instance"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"models": [copy.copy(MODEL) for _ in range(5)]}, "at least 24"),
        ({"models": [copy.copy(MODEL)] * 40}, "twice"),
        ({"models": [], "changes": [Seed()]}, "already trained"),
    ],
)
def test_bad_settings_fail_in_the_constructor(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        BetaRCE(MODEL, **settings)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (LogisticRegression(), (X, Y), "not fitted"),
        (LinearRegression().fit(X, X), (X, Y), "several outputs"),
        ("model.pkl", (X, Y), "fitted classifier"),
        (MODEL, (X[:, :1], Y), "columns"),
        (MODEL, (X, Y[:9]), "one label for each"),
        (MODEL, (X, Y + 1), "model's classes"),
        (MODEL, (X,), "needs the labels"),
    ],
)
def test_bad_models_and_data_fail_before_training(model, data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        BetaRCE(model, trainer=never_trains).fit(*data)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"changes": []}, "does not vary"),
        ({"changes": [Seed()]}, "ignores the seed"),
        ({"changes": [Architecture({"C": [1.0]})]}, "predict alike"),
        ({"trainer": lambda X, y, seed: MODEL}, "predict alike"),
        ({"changes": [Architecture({"depth": [1]})]}, "no parameter"),
        ({"trainer": lambda X, y: MODEL}, r"trainer\(X, y, seed\)"),
        ({"trainer": lambda X, y, seed: None}, "return the fitted model"),
    ],
)
def test_bad_spaces(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        BetaRCE(MODEL, **FEW, **settings).fit(X, Y)


def test_a_frozen_model_is_refused():
    try:
        from sklearn.frozen import FrozenEstimator
    except ImportError:
        frozen = CalibratedClassifierCV(MODEL, cv="prefit").fit(X, Y)
    else:
        frozen = CalibratedClassifierCV(FrozenEstimator(MODEL)).fit(X, Y)
    with pytest.raises(ValueError, match="frozen"):
        BetaRCE(frozen).fit(X, Y)


def test_bad_calls(lender):
    rce, bases = lender.rce, lender.bases
    for call, message in [
        (lambda: BetaRCE(MODEL).robustify(X), "Call fit"),
        (lambda: rce.robustify(bases.drop(columns="age")), r"lacks the columns \['age'\]"),
        (lambda: rce.robustify(bases.rename(columns={"age": "Age"})), r"\['age'\].*\['Age'\]"),
        (lambda: rce.robustify(bases, lender.factuals[:2]), "pair by position"),
        (lambda: rce.robustify(bases, target=1), "not a class"),
        (lambda: rce.robustify(bases, target=["yes"]), "one for each"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_setting_that_needs_other_models_is_not_ignored_after_fit(lender):
    rce = copy.copy(lender.rce)
    rce.n_models = 99
    with pytest.raises(ValueError, match="Call fit again"):
        rce.verify(lender.bases)


@pytest.mark.parametrize(
    ("raised", "seen"), [(KeyboardInterrupt, KeyboardInterrupt), (MemoryError, RuntimeError)]
)
def test_a_failed_or_interrupted_fit_leaves_the_object_as_it_was(raised, seen):
    fuel = [1000]

    def trainer(X, y, seed):
        fuel[0] -= 1
        if fuel[0] < 0:
            raise raised
        return LogisticRegression().fit(X, y)

    rce = BetaRCE(MODEL, trainer=trainer, random_state=0, **FEW).fit(X, Y)
    before = rce.robustify(X[:3], X[:3], 1).counterfactuals
    fuel[0] = 5
    with pytest.raises(seen):
        rce.fit(X * 2, Y)
    assert rce.robustify(X[:3], X[:3], 1).counterfactuals.equals(before)
