"""A setting may be any kind of number, and a count has a limit."""

import copy
import json
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from support import ANYWHERE, blobs

from betarce_plugins import (
    BetaRCE,
    Between,
    Constraints,
    LabelNoise,
    Subsample,
    Turnover,
    max_confidence,
    max_delta,
    min_models,
)
from betarce_plugins.benchmark import Suite
from betarce_plugins.datasets import synthetic_loans
from betarce_plugins.optimizers import GrowingSpheres

ROWS, Y = blobs()
X = pd.DataFrame(ROWS, columns=["a", "b"]).round(2)
MODEL = LogisticRegression().fit(X, Y)
PEOPLE = X[MODEL.predict(X) == 0][:4]
SMALL = {"delta": 0.6, "n_models": 8, "n_search_models": 6, "random_state": 0}
KINDS = [(Decimal, Decimal), (Fraction, Fraction), (np.float32, np.uint8)]


def advised(amount, count):
    rce = BetaRCE(
        MODEL,
        changes=[Turnover(amount("0.3")), Subsample(amount("0.9")), LabelNoise(amount("0.01"))],
        delta=amount("0.6"),
        confidence=amount("0.8"),
        n_models=count("10"),
        n_search_models=count("6"),
        optimizer=GrowingSpheres(amount("0.1"), count("20")),
        budget=count("250"),
        tolerance=amount("0.01"),
        weights={"a": amount("1.1")},
        change_cost=amount("0.01"),
        n_jobs=count("1"),
        random_state=count("3"),
    ).fit(X, Y, accept=["mismatch"])
    limits = Constraints(
        ranges={"b": (None, amount("1.7"))}, steps={"a": amount("0.1")}, max_changed=count("2")
    )
    return rce, rce.robustify(PEOPLE, PEOPLE, 1, limits, threshold=amount("0.55"))


@pytest.fixture(scope="module")
def plain():
    return advised(float, int)


@pytest.mark.slow
@pytest.mark.parametrize(("amount", "count"), KINDS)
def test_any_kind_of_number_gives_the_same_result(plain, amount, count, tmp_path):
    rce, result = advised(amount, count)
    assert result.report["certified"].any()
    pd.testing.assert_frame_equal(result.table(), plain[1].table())
    assert result.summary() == plain[1].summary()
    assert result.evidence()["constraints"]["steps"] == {"a": 0.1}
    assert result.evidence()["constraints"]["ranges"]["b"][1] == pytest.approx(1.7)
    rce.save(tmp_path / "fit")
    BetaRCE.load(tmp_path / "fit").check(json.loads(json.dumps(result.evidence())))
    assert list(rce.tradeoff(PEOPLE, PEOPLE, 1, deltas=[amount("0.7")]).index) == [0.7]
    assert list(rce.tradeoff(PEOPLE[:1], PEOPLE[:1], 1).index) == [0.6, 0.7, 0.8]
    assert len(rce.sample_models(X, Y, count("2"), count("0"))) == 2


@pytest.mark.parametrize(("amount", "count"), KINDS)
def test_the_planning_functions_and_intervals_take_them_too(amount, count):
    assert min_models(amount("0.9"), amount("0.9"), bound="exact") == 22
    for function in (max_delta, max_confidence):
        given = function(count("255"), amount("0.99"), bound="exact")
        assert given == function(255, 0.99, bound="exact")
    assert Between(amount("0.1"), amount("0.7")) == Between(0.1, 0.7)


def test_a_regressor_reaches_an_interval_of_decimals():
    values = ROWS.sum(axis=1) + Y
    model = LinearRegression().fit(X, values)
    rce = BetaRCE(model, target=Between(Decimal("1.5"), None), **SMALL).fit(X, values)
    rows = rce.robustify(PEOPLE, PEOPLE, constraints=ANYWHERE).counterfactuals
    assert len(rows) == 4 and (model.predict(rows) >= 1.5).all()


def test_a_persons_own_money_can_limit_their_advice():
    money = X.assign(a=[Decimal(f"{cell:.2f}") for cell in X["a"]])
    rce = BetaRCE(LogisticRegression().fit(money, Y), target=1, **SMALL).fit(money, Y)
    people = money.loc[PEOPLE.index]

    def limits(person):
        return Constraints(
            ranges={"a": (person["a"], person["a"] + Decimal("0.25"))}, realistic=False
        )

    rows = rce.robustify(people.assign(a=Decimal(3)), people, constraints=limits).counterfactuals
    assert list(rows["a"] - people["a"]) == [Decimal("0.25")] * 4


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("end", "reached"), [(0.3, 0.3), (0.7, 0.7), (0.29999999, 0.2)])
def test_a_float32_column_stops_on_a_step_at_the_end_of_its_range(sign, end, reached):
    table = (sign * X).astype("float32")
    rce = BetaRCE(LogisticRegression().fit(table, Y), target=1, **SMALL).fit(table, Y)
    person = pd.DataFrame({"a": [-2 * sign], "b": [2.5 * sign]}, dtype="float32")
    limits = Constraints(ranges={"a": (None, end) if sign > 0 else (-end, None)}, steps={"a": 0.1})
    (advice,) = rce.robustify(person.assign(a=2 * sign), person, constraints=limits).advice()
    assert f"to {sign * reached} " in advice[0]


def test_a_float32_on_the_end_of_its_range_is_within_it():
    table = X.astype("float32")
    rce = BetaRCE(LogisticRegression().fit(table, Y), target=1, **SMALL).fit(table, Y)
    person = pd.DataFrame({"a": [0.3], "b": [-1]}, dtype="float32")
    limits = Constraints(immutable=["a"], ranges={"a": (None, 0.3)})
    assert rce.robustify(person, person, constraints=limits).report["certified"].all()


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("budget", lambda n: BetaRCE(MODEL, budget=n)),
        ("n_models", lambda n: BetaRCE(MODEL, n_models=n)),
        ("n_search_models", lambda n: BetaRCE(MODEL, n_search_models=n)),
        ("n_jobs", lambda n: BetaRCE(MODEL, n_jobs=n)),
        ("n_samples", lambda n: GrowingSpheres(n_samples=n)),
        ("n_rows", synthetic_loans),
        ("repeats", lambda n: Suite("own", ["german"], ["betarce"], repeats=n)),
    ],
)
def test_a_count_beyond_its_limit_is_refused_by_name(name, build):
    with pytest.raises(ValueError, match=f"^{name} is 1,000,000,000,000, but the limit is"):
        build(10**12)


def test_the_limits_hold_after_the_fit_too(plain):
    rce = copy.copy(plain[0])
    with pytest.raises(ValueError, match="n_models is 10,001, but the limit is 10,000"):
        rce.sample_models(X, Y[:1], 10_001)
    rce.budget = 10**12
    with pytest.raises(ValueError, match=r"budget is .* the limit is 1,000,000"):
        rce.robustify(PEOPLE, PEOPLE, 1)
