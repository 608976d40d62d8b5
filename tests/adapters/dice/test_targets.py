"""DiCE's `stopping_threshold` and `desired_range` bind the result."""

import numpy as np
import pytest
from dice_support import MAY_LOSE_ROWS, QUICK, dice_for, dice_ml, rows_of
from sklearn.linear_model import LinearRegression, LogisticRegression
from support import FEW, NARROW, banked, loans, never_trains, pipeline

from betarce_plugins import Between, Constraints, Policy, TopShare
from betarce_plugins.adapters.dice import RobustDice
from betarce_plugins.adapters.toolkit import RowsLeftOutWarning

X, LABELS = loans()
X = X[["income", "bmi", "age", "education"]]
Y = (LABELS == "yes").astype(int)
MODEL = pipeline(LogisticRegression(), X).fit(X, Y)
QUERIES = X.iloc[[np.argmin(np.abs(MODEL.predict_proba(X)[:, 1] - p)) for p in (0.4, 0.6)]]
PRICE = (X["income"] / 100 - 5 * X["bmi"] + np.random.default_rng(0).normal(0, 60, 300)).to_numpy()


@pytest.fixture(scope="module")
def robust():
    return RobustDice(
        dice_for(MODEL, X, Y), cost_from="factual", random_state=0, **FEW, **NARROW
    ).fit(X, Y)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["random", "kdtree"])
@pytest.mark.parametrize(("given", "up", "down"), [(0.8, 0.8, 0.25), (0.1, 0.75, 0.1)])
def test_the_threshold_is_dices_own_towards_either_class(robust, method, given, up, down):
    robust = RobustDice(dice_for(MODEL, X, Y, method), rce=robust.rce)
    found = robust.generate_counterfactuals(QUERIES, 1, stopping_threshold=given, **QUICK)
    rows = rows_of(found)[X.columns]
    chances = np.array([m.predict_proba(rows)[:, 1] for m in banked(robust.rce)["certification"]])
    assert list(robust.report_["threshold"]) == [up, 1 - down]
    assert list(robust.report_["agreeing"]) == [
        (chances[:, 0] >= up).sum(),
        (chances[:, 1] <= down).sum(),
    ]
    assert list(MODEL.predict_proba(rows)[:, 1]) == pytest.approx(
        [up + 0.06, down - 0.06], abs=0.06
    )


@pytest.mark.slow
def test_earlier_results_take_the_threshold_again(robust):
    options = {"desired_class": 1, "stopping_threshold": 0.8, "random_seed": 0, **QUICK}
    earlier = robust.explainer.generate_counterfactuals(QUERIES, 1, **options)
    stated = {"stopping_threshold": 0.8, "features_to_vary": "all"}
    rows = rows_of(robust.robustify(earlier, **stated))[X.columns]
    assert (MODEL.predict_proba(rows)[:, 1] >= 0.8).sum() == 2  # one query was in class 1 already
    assert set(robust.audit(earlier, stopping_threshold=0.999)["status"]) == {"invalid"}
    table = robust.tradeoff(earlier, deltas=[0.8], **stated)
    assert table["cost_after"].iloc[0] == pytest.approx(
        robust.report_["cost_after"].mean(), rel=0.2
    )


@pytest.mark.slow
def test_a_row_that_a_stricter_predict_rejects_is_not_returned():
    from sklearn.model_selection import FixedThresholdClassifier

    model = FixedThresholdClassifier(pipeline(LogisticRegression(), X), threshold=0.95).fit(X, Y)
    robust = RobustDice(dice_for(model, X, Y), cost_from="factual", random_state=0, **FEW)
    with pytest.warns(RowsLeftOutWarning, match="1 invalid"):
        found = robust.generate_counterfactuals(QUERIES[:1], 1, stopping_threshold=0.6, **QUICK)
    assert rows_of(found).empty


def regression(method="random", **settings):
    model = pipeline(LinearRegression(), X).fit(X, PRICE)
    data = dice_for(model, X, PRICE).data_interface
    wrapped = dice_ml.Model(model, backend="sklearn", model_type="regressor")
    return RobustDice(dice_ml.Dice(data, wrapped, method), random_state=0, **FEW, **settings)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["random", "genetic", "kdtree"])
def test_a_regressor_is_certified_for_the_desired_range(method, capsys):
    robust = regression(method)
    found = robust.generate_counterfactuals(QUERIES, 2, desired_range=[550, 650], **QUICK)
    rows = rows_of(found)
    values = robust.rce.model.predict(rows[X.columns])
    assert len(rows) > 1
    assert ((values > 550) & (values < 650)).all()
    assert list(rows["y"]) == pytest.approx(values)
    assert set(robust.report_["target"]) == {Between(550, 650)}
    found.visualize_as_dataframe()
    assert "new outcome: [550, 650]" in capsys.readouterr().out
    loaded = type(found).from_json(found.to_json())
    assert robust.audit(loaded)["certified"].all()
    again = rows_of(robust.robustify(loaded, desired_range=[None, 300]))
    assert (again["y"] < 300).sum() > 1


def test_desires_that_do_not_fit_fail_before_training():
    robust = regression(trainer=never_trains)
    for options in ({"stopping_threshold": 0.8}, {"desired_class": 1}):
        with pytest.raises(ValueError, match="takes desired_range"):
            robust.generate_counterfactuals(QUERIES, 1, desired_range=[1, 2], **options)


@MAY_LOSE_ROWS
@pytest.mark.slow
@pytest.mark.parametrize("share", [0.2, 0.8])
def test_a_policy_steers_dice_and_binds_the_result(robust, share):
    policy = Policy(1, TopShare(share), Constraints(changeable=["income", "bmi"], realistic=False))
    rce = robust.rce.with_params(policy=policy, cost_from="base")
    explainer, chances = RobustDice(robust.explainer, rce=rce), MODEL.predict_proba(X)[:, 1]
    cutoff, query = np.quantile(chances, 1 - share), X.iloc[[np.argsort(chances)[40]]]
    found = explainer.generate_counterfactuals(query, 8, **QUICK)
    assert list(found.cf_examples_list[0].test_instance_df["y"]) == [0]
    assert {"income"} <= set(explainer.result_.changes()["feature"]) <= {"income", "bmi"}
    assert MODEL.predict_proba(rows_of(found)[X.columns])[:, 1].min() >= cutoff
    of_bases = MODEL.predict_proba(explainer.result_.bases)[:, 1]
    assert cutoff <= of_bases.min() < (0.5 if share > 0.5 else 1)
    explainer.local_feature_importance(query, **QUICK)
    assert set(explainer.report_["top_share"]) == {share}
    explainer.generate_counterfactuals(query, 1, stopping_threshold=0.5, **QUICK)
    assert "threshold" not in explainer.report_ and explainer.rce.policy == policy
