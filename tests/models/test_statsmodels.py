"""statsmodels orders its classes in its own way, and forgets an offset."""

import numpy as np
import pandas as pd
import pytest
from support import ANYWHERE, FEW, FIXTURES, blobs, never_trains

from betarce_plugins import BetaRCE

sm, smf = pytest.importorskip("statsmodels.api"), pytest.importorskip("statsmodels.formula.api")
pytestmark = pytest.mark.slow
NUMBERS, Y = blobs(400, n_features=3)
X = pd.DataFrame(NUMBERS, columns=["a", "b", "prior"])
SIZES = {"delta": 0.7, "n_models": 10, "n_search_models": 8, "random_state": 0}


def glm(X, y, seed=0, **further):
    table = X.assign(repaid=np.asarray(y))
    return smf.glm("repaid ~ a + b", table, family=sm.families.Binomial(), **further).fit()


@pytest.mark.parametrize(
    ("bad", "good"), [("no", "yes"), ("refused", "granted"), (False, True), (0, 1)]
)
def test_a_glm_is_read_in_its_own_order_of_classes(bad, good, tmp_path):
    y = np.where(Y, good, bad)
    BetaRCE(glm(X, y), trainer=glm, **SIZES).fit(X, y).save(tmp_path / "rce")
    people = X[X.a + X.b < -1][:3]
    advice = BetaRCE.load(tmp_path / "rce").robustify(people, target=good).counterfactuals
    assert (advice.a + advice.b > 0).sum() == 3


@pytest.mark.parametrize("kind", ["OrderedModel", "MNLogit", "formula"])
def test_ordered_levels_keep_their_order(kind):
    ordinal = pytest.importorskip("statsmodels.miscmodels.ordinal_model")
    score = X.a + X.b + np.random.default_rng(1).normal(size=len(X))
    y = pd.cut(score, [-np.inf, -0.7, 0.7, np.inf], labels=["low", "medium", "high"])

    def train(X, y, seed):
        if kind == "formula":
            model = ordinal.OrderedModel.from_formula("y ~ 0 + a + b", X.assign(y=y))
        else:
            model = (sm.MNLogit if kind == "MNLogit" else ordinal.OrderedModel)(y, X)
        return model.fit(method="bfgs", disp=0)

    rce = BetaRCE(train(X, y, 0), trainer=train, **SIZES).fit(X, y)
    advice = rce.robustify(X[y == "low"][:3], None, "high", ANYWHERE).counterfactuals
    assert list(np.argmax(np.asarray(train(X, y, 0).predict(advice)), axis=1)) == [2] * 3


@pytest.mark.parametrize(
    "offset", [lambda X: X.prior, lambda X: np.full(len(X), -0.5)], ids=["column", "constant"]
)
def test_an_offset_counts(offset):
    def train(X, y, seed):
        return glm(X, y, offset=offset(X))

    model = train(X, Y, 0)
    rce = BetaRCE(model, trainer=train, **SIZES).fit(X, Y)
    assert list(rce.screen(X)["prediction"]) == list(model.predict(X, offset=offset(X)) > 0.5)


def test_an_exposure_counts():
    rows = X.assign(prior=np.exp(X.prior))
    y = np.random.default_rng(0).poisson(rows.prior * np.exp(0.5 * rows.a))

    def train(X, y, seed):
        return smf.poisson("y ~ a + b", X.assign(y=y), exposure=X.prior).fit(disp=0)

    rce = BetaRCE(train(rows, y, 0), trainer=train, random_state=0, **FEW).fit(rows, y)
    assert list(rce.screen(rows)["prediction"]) == pytest.approx(list(train(rows, y, 0).predict()))


def test_an_offset_that_no_column_holds_is_refused_by_name():
    with pytest.raises(ValueError, match=r"fitted with offset=.*lambda rows"):
        BetaRCE(glm(X, Y, offset=2 * X.prior), trainer=never_trains).fit(X, Y)


@pytest.mark.filterwarnings("ignore:.*was saved with")
def test_a_fit_that_0_2_0_misread_opens_and_is_read_rightly():
    with pytest.warns(UserWarning, match="budget of 2,000,000, which is lowered"):
        rce = BetaRCE.load(FIXTURES / "format_2_statsmodels.betarce")
    people = pd.DataFrame({"a": [-2.0, 2.0]})
    assert list(rce.screen(people)["prediction"]) == ["no", "yes"]
    assert rce.robustify(people[:1], target="yes").counterfactuals["a"][0] > -0.5
