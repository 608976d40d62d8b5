"""A backtest with DiCE's own bases."""

import numpy as np
import pandas as pd
import pytest
from dice_support import QUICK, dice_for, dice_ml
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from support import ANYWHERE, NARROW, loans, never_trains, pipeline

from betarce_plugins import Constraints, backtest
from betarce_plugins.adapters.dice import RobustDice
from betarce_plugins.adapters.dice.limits import constraints_for
from betarce_plugins.adapters.dice.request import Request
from betarce_plugins.adapters.toolkit import Schema

X, LABELS = loans(450)
X = X[["income", "bmi", "education"]]
Y = (LABELS == "yes").astype(int)
MODEL = pipeline(LogisticRegression(), X).fit(X, Y)
TINY = {"delta": 0.5, "n_models": 6, "n_search_models": 4, "random_state": 0, **NARROW}
SPANS = {"window": 150, "step": 150, "horizon": 1, "n_people": 2}


@pytest.mark.slow
@pytest.mark.parametrize("method", ["random", "kdtree"])
def test_dice_knows_only_the_window_and_its_limits_bind_the_advice(method):
    def run(X):
        return RobustDice(dice_for(MODEL, X, Y, method), constraints=ANYWHERE, **TINY).backtest(
            X[:300],
            Y[:300],
            desired_class=1,
            total_CFs=2,
            features_to_vary=["income", "bmi"],
            permitted_range={"bmi": [20, 40]},
            stopping_threshold=0.7,
            dice_options=QUICK,
            **SPANS,
        )

    found = run(X)
    advice = found.advice.loc[150]
    assert found.table["certified"][0] == 1 and len(advice) >= 2 and advice["bmi"].min() >= 20
    assert list(advice["education"]) == list(X.loc[advice.index, "education"])
    then = pipeline(LogisticRegression(), X).fit(X[:150], Y[:150])
    assert then.predict_proba(advice)[:, 1].min() >= 0.7
    richer_later = X.assign(income=X["income"].where(X.index < 150, 3 * X["income"]))
    pd.testing.assert_frame_equal(run(richer_later).advice, found.advice)


def test_what_cannot_be_replayed_is_refused():
    robust = RobustDice(dice_for(MODEL, X, Y), trainer=never_trains)
    with pytest.raises(ValueError, match="Pass desired_class="):
        robust.backtest(X, Y, **SPANS)
    with pytest.raises(TypeError, match="call its backtest method"):
        backtest(robust, X, Y, target=1, **SPANS)
    scaled = dice_ml.Model(MODEL, backend="sklearn", func="ohe-min-max")
    robust = RobustDice(dice_ml.Dice(robust.data_interface, scaled), trainer=never_trains)
    with pytest.raises(ValueError, match="later rows would reach"):
        robust.backtest(X, Y, desired_class=1, **SPANS)


@pytest.mark.slow
def test_a_func_may_read_the_names_in_data_but_not_its_rows():
    numbers = X[["income", "bmi"]] / [10_000, 5]
    model = LogisticRegression().fit(numbers, Y)
    data = dice_for(model, numbers, Y).data_interface

    def run(func):
        dice_model = dice_ml.Model(model, backend="sklearn", func=func)
        robust = RobustDice(dice_ml.Dice(data, dice_model), **TINY)
        found = robust.backtest(numbers, Y, desired_class=1, dice_options=QUICK, **SPANS)
        assert dice_model.transformer.kw_args["data_interface"] is data
        return found

    assert len(run(lambda rows, data_interface: rows[data_interface.feature_names]).advice)
    with pytest.raises(ValueError, match="later rows would reach"):
        run(lambda rows, data_interface: rows - data_interface.data_df[list(rows)].mean())


@pytest.mark.slow
@pytest.mark.parametrize("for_each_person", [False, True])
def test_derived_features_follow_in_dices_search_and_in_the_bases(for_each_person):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 9, (300, 2)).round(1), columns=["debt", "income"])
    table["ratio"] = table["debt"] / table["income"]
    y = (table["ratio"] + 0.1 * rng.logistic(size=300) < 1).astype(int)
    model = DecisionTreeClassifier(max_depth=1, random_state=0).fit(table, y)  # of the ratio alone
    limits = Constraints(derived={"ratio": lambda rows: rows["debt"] / rows["income"]})
    given = (lambda person: limits) if for_each_person else limits
    robust = RobustDice(dice_for(model, table, y), constraints=given, **TINY)
    options = {"features_to_vary": ["debt", "income"], "dice_options": QUICK, **SPANS}
    found = robust.backtest(table, y, desired_class=1, **options)
    assert found.table["n_bases"][0] == found.table["n_advice"][0] == 2
    assert np.allclose(found.advice["ratio"], found.advice["debt"] / found.advice["income"])


@pytest.mark.slow
def test_a_delay_and_fit_params_of_the_window_reach_it():
    seen = []

    def weights(X, y):
        seen.append((X.index[0], X.index[-1]))
        return {"sample_weight": np.linspace(0.5, 1.5, len(X))}

    robust = RobustDice(dice_for(MODEL, X, Y), **TINY)
    options = {"delay": 50, "fit_params": weights, "dice_options": QUICK, **SPANS}
    found = robust.backtest(X, np.where(X.index < 300, Y, np.nan), desired_class=1, **options)
    assert seen[:2] == [(0, 149), (150, 299)]
    assert list(found.table[["origin", "checked_at", "status"]].iloc[0]) == [200, 350, "ok"]


@pytest.mark.slow
def test_a_window_that_lacks_a_class_still_aims_at_the_desired_one():
    y = np.where((X.index < 300) | (X["bmi"] < 35), Y + 1, 0)
    robust = RobustDice(dice_for(pipeline(LogisticRegression(), X).fit(X, y), X, y), **TINY)
    table = robust.backtest(X, y, desired_class=2, dice_options=QUICK, **SPANS).table
    assert list(table["status"]) == ["ok", "ok"] and list(table["n_bases"]) == [2, 2]


@pytest.mark.slow
def test_later_rows_do_not_bound_a_column_of_huge_integers():
    table, y = X.assign(income=X["income"] * np.where(X.index < 150, 10**5, 10**3))[:300], Y[:300]
    dice = dice_for(pipeline(LogisticRegression(), table).fit(table, y), table, y)
    given, request = (
        Constraints(ranges={"income": (0, None)}),
        Request(1, None, 0.5, {"bmi": [20, 40]}),
    )
    limits = constraints_for(
        dice.data_interface, Schema.learn(table), request, given, is_backtest=True
    )
    assert limits.ranges == {"income": (0, None), "bmi": (20, 40)}
    found = RobustDice(dice, **TINY).backtest(
        table, y, desired_class=1, dice_options=QUICK, **SPANS
    )
    incomes = table["income"][:150]
    assert len(found.advice) and found.advice["income"].between(incomes.min(), incomes.max()).all()
