"""`with_model`: the next deployed model takes over the sampled ones."""

import copy
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from support import FEW, banked, blobs

from betarce_plugins import (
    Architecture,
    BetaRCE,
    Bootstrap,
    LabelNoise,
    ModelMismatchWarning,
    Refusal,
)

POINTS, y = blobs(1000)
X = pd.DataFrame(POINTS, columns=["a", "b"])
REJECTED = X[X.a + X.b < -0.5][:8]


def trained(rows=slice(None), weight=1.0, **settings):
    weights = np.where(y[rows] == 1, 1.0, weight)
    return LogisticRegression(**settings).fit(X[rows], y[rows], sample_weight=weights)


@pytest.fixture(scope="module")
def rce():
    return BetaRCE(trained(), random_state=0, **FEW).fit(X, y)


@pytest.fixture(autouse=True)
def strict():
    with warnings.catch_warnings():
        warnings.simplefilter("error", ModelMismatchWarning)
        yield


def test_it_trains_nothing_and_leaves_the_first_as_it_was(rce, monkeypatch):
    before, next_model = rce.robustify(REJECTED, target=1), trained(slice(100, None))
    monkeypatch.setattr(LogisticRegression, "fit", lambda *_, **__: pytest.fail("it trained"))
    successor = rce.with_model(next_model)
    assert successor.model is next_model and banked(successor) == banked(rce)
    result = successor.robustify(REJECTED, target=1)
    assert result.report["certified"].all() and not result.warnings
    assert result.evidence()["space"]["sampled_for_an_earlier_model"]
    assert rce.robustify(REJECTED, target=1).evidence() == before.evidence()


def test_an_unlike_model_is_refused_and_if_accepted_still_binds_the_advice(rce, tmp_path):
    stricter = trained(weight=4)
    with pytest.raises(Refusal, match=r"The new model is unlike .* mean score"):
        rce.with_model(stricter)
    with pytest.warns(ModelMismatchWarning):
        successor = rce.with_model(stricter, accept=["mismatch"])
    successor.save(tmp_path / "rce")
    loaded = BetaRCE.load(tmp_path / "rce")
    result = loaded.robustify(REJECTED, target=1)
    assert len(result.warnings) == 1 and stricter.predict(result.counterfactuals).all()
    assert not stricter.predict(rce.robustify(REJECTED, target=1).counterfactuals).any()
    successor.check(result.evidence())
    assert not loaded.with_model(trained(slice(50, None))).robustify(REJECTED, target=1).warnings


@pytest.mark.slow
def test_a_chain_of_small_steps_cannot_creep_past_the_check(rce):
    with pytest.raises(Refusal):
        for weight in np.arange(1.05, 3, 0.05):
            rce = rce.with_model(trained(weight=weight))


def test_a_space_that_is_off_centre_on_purpose_is_no_mismatch():
    rce = BetaRCE(trained(), changes=[Bootstrap(), LabelNoise(0.2)], random_state=0, **FEW)
    assert (
        not rce.fit(X, y)
        .with_model(trained(slice(100, None)))
        .robustify(REJECTED, target=1)
        .warnings
    )


def test_fresh_models_still_come_from_the_first_space(rce, tmp_path):
    rce.with_model(trained(C=2.0)).save(tmp_path / "rce")
    assert BetaRCE.load(tmp_path / "rce").sample_models(X, y, 1)[0].C == 1.0


@pytest.mark.parametrize("use", ["search", "certification"])
@pytest.mark.parametrize("disguise", [lambda model: model, copy.deepcopy])
def test_a_model_of_the_bank_is_refused(rce, use, disguise):
    with pytest.raises(ValueError, match="one of the sampled ones"):
        rce.with_model(disguise(banked(rce)[use][3]))


def test_in_a_space_with_few_models_an_equal_one_is_no_copy():
    def tree():
        return DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, y)

    rce = BetaRCE(tree(), changes=Architecture({"max_depth": [1, 2, 3]}), random_state=0, **FEW)
    assert not rce.fit(X, y).with_model(tree()).robustify(REJECTED, target=1).warnings


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression(), "cannot predict"),
        (LinearRegression().fit(X, y), "it is a regressor"),
        (LogisticRegression().fit(X, y + 1), "classes"),
        (LogisticRegression().fit(X, np.r_[2, y[1:]]), "classes"),
    ],
)
def test_a_model_for_another_task_is_refused(rce, model, message):
    with pytest.raises(ValueError, match=message):
        rce.with_model(model)


def test_a_model_that_takes_the_columns_in_another_order_is_refused(rce):
    swapped = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=3, verbose=-1)
    with pytest.raises(ValueError, match="another column order"):
        rce.with_model(swapped.fit(X[["b", "a"]], y))
