"""A backtest with DiCE's own bases."""

import pandas as pd
import pytest
from dice_support import QUICK, dice_for, dice_ml
from sklearn.linear_model import LogisticRegression
from support import NARROW, loans, never_trains, pipeline

from betarce_plugins import backtest
from betarce_plugins.adapters.dice import RobustDice

X, LABELS = loans(450)
X = X[["income", "bmi", "education"]]
Y = (LABELS == "yes").astype(int)
MODEL = pipeline(LogisticRegression(), X).fit(X, Y)
TINY = {"delta": 0.5, "n_models": 6, "n_search_models": 4, "random_state": 0, **NARROW}
SPANS = {"window": 150, "step": 150, "horizon": 1, "n_people": 2}


@pytest.mark.parametrize("method", ["random", "kdtree"])
def test_dice_knows_only_the_window_and_its_limits_bind_the_advice(method):
    def run(X):
        return RobustDice(dice_for(MODEL, X, Y, method), **TINY).backtest(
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
    with pytest.raises(TypeError, match="backtest method of its own"):
        backtest(robust, X, Y, target=1, **SPANS)
    scaled = dice_ml.Model(MODEL, backend="sklearn", func="ohe-min-max")
    robust = RobustDice(dice_ml.Dice(robust.data_interface, scaled), trainer=never_trains)
    with pytest.raises(ValueError, match="later rows would reach"):
        robust.backtest(X, Y, desired_class=1, **SPANS)
