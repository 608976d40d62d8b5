import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from dice_support import MAY_LOSE_ROWS, QUICK, dice_for, dice_ml, rows_of
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from support import FEW, global_seeds, never_trains, pipeline

from betarce_plugins.adapters.dice import RobustDice
from betarce_plugins.adapters.toolkit import RowsLeftOutWarning
from betarce_plugins.cli import main

pytestmark = MAY_LOSE_ROWS
Explanations = dice_ml.counterfactual_explanations.CounterfactualExplanations


@pytest.fixture(scope="module")
def german():
    """A synthetic table with some columns of the German credit data."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "checking_status": rng.choice(["<0", "0<=X<200", "no checking"], 500),
            "duration": rng.integers(4, 61, 500),
            "credit_amount": rng.integers(250, 15_000, 500),
            "savings_status": rng.choice(["<100", ">=1000", "no known savings"], 500),
            "age": rng.integers(19, 75, 500),
            "housing": rng.choice(["own", "rent", "for free"], 500),
        }
    )
    risk = (
        table["duration"] / 15 + table["credit_amount"] / 6000 + (table["checking_status"] == "<0")
    )
    table["class"] = np.where(risk + rng.logistic(size=500) > 4.2, "bad", "good")
    X = table[["checking_status", "duration", "credit_amount", "savings_status", "age", "housing"]]
    model = pipeline(LogisticRegression(), X).fit(X, table["class"])
    robust = RobustDice(dice_for(model, X, table["class"]), random_state=0, **FEW)
    predicted = model.predict(X)
    queries = pd.concat([X[predicted == "bad"][:2], X[predicted == "good"][:1]])
    earlier = robust.explainer.generate_counterfactuals(queries, 2, random_seed=0)
    robust.audit(earlier)
    return SimpleNamespace(
        X=X, y=table["class"], model=model, robust=robust, queries=queries, earlier=earlier
    )


@pytest.mark.parametrize("method", ["random", "genetic", "kdtree"])
def test_each_method_gives_dices_own_type_with_certified_rows(german, method, capsys):
    X, queries = german.X, german.queries
    robust = RobustDice(dice_for(german.model, X, german.y, method), rce=german.robust.rce)
    varied = "all" if method == "kdtree" else [name for name in X if name != "age"]
    explanations = robust.generate_counterfactuals(
        queries, 2, features_to_vary=varied, permitted_range={"duration": [6, 60]}, **QUICK
    )
    assert type(explanations) is Explanations
    assert list(robust.report_.index.unique()) == list(queries.index)
    assert len(rows_of(explanations)) == robust.report_["certified"].sum()
    for example, (_, query), target in zip(
        explanations.cf_examples_list, queries.iterrows(), ["good", "good", "bad"]
    ):
        rows = example.final_cfs_df
        assert rows.equals(example.final_cfs_df_sparse)
        assert (rows.dtypes[X.columns] == X.dtypes).all()
        assert set(german.model.predict(rows[X.columns])) == set(rows["y"]) == {target}
        assert rows["duration"].between(6, 60).all()
        assert varied == "all" or set(rows["age"]) == {query["age"]}
    explanations.visualize_as_dataframe(show_only_changes=True)
    assert "new outcome: good" in capsys.readouterr().out
    loaded = Explanations.from_json(explanations.to_json())
    assert rows_of(loaded).to_numpy().tolist() == rows_of(explanations).to_numpy().tolist()


def test_earlier_results_are_left_alone_and_json_keeps_each_querys_target(german):
    before = german.earlier.to_json()
    direct = rows_of(german.robust.robustify(german.earlier))
    assert german.earlier.to_json() == before
    assert rows_of(german.robust.robustify(Explanations.from_json(before))).equals(direct)
    assert list(german.robust.report_["target"]) == ["good"] * 4 + ["bad"] * 2


def test_it_starts_from_the_frame_that_dice_shows(german):
    earlier = Explanations.from_json(german.earlier.to_json())
    shown = rows_of(german.robust.robustify(earlier))
    for example in earlier.cf_examples_list:
        example.final_cfs_df = example.test_instance_df
    assert rows_of(german.robust.robustify(earlier)).equals(shown)


def test_the_warning_points_to_the_best_efforts(german):
    hardly_met = RobustDice(german.robust.explainer, rce=german.robust.rce.with_params())
    hardly_met.tolerance = 0.9
    limits = {"features_to_vary": ["duration", "credit_amount"]}
    with pytest.warns(RowsLeftOutWarning, match=r"result_.people\(\) has a best effort for \d"):
        hardly_met.robustify(german.earlier, **limits)


def test_duplicates_and_empty_queries_are_reported(german):
    earlier = Explanations.from_json(german.earlier.to_json())
    first, second, third = earlier.cf_examples_list
    first.final_cfs_df_sparse = first.final_cfs_df.iloc[[0, 0]]
    second.final_cfs_df = second.final_cfs_df_sparse = None
    third.final_cfs_df_sparse = third.final_cfs_df[["y"]][:0]
    with pytest.warns(
        RowsLeftOutWarning, match="1 of 3 people have certified advice. 2 of 4 rows"
    ) as caught:
        explanations = german.robust.robustify(earlier, features_to_vary="all")
    warning = caught.pop(RowsLeftOutWarning)
    assert warning.message.figures == {"no_counterfactual": 2}
    assert warning.filename == __file__
    report = german.robust.report_
    assert list(report["query"]) == [0, 0, 1, 2]
    assert list(report["status"])[1:] == ["duplicate", "no_counterfactual", "no_counterfactual"]
    loaded = Explanations.from_json(explanations.to_json())
    assert [len(example.final_cfs_df) for example in loaded.cf_examples_list] == [1, 0, 0]


def test_a_bad_query_leaves_the_others_alone(german):
    queries = german.queries.assign(housing=["boat", "own", "own"], duration=[40, np.nan, 6])
    with pytest.warns(RowsLeftOutWarning, match="2 of 3"):
        german.robust.generate_counterfactuals(queries, 1, **QUICK)
    assert list(german.robust.report_["status"])[:2] == ["unknown_category", "missing_values"]
    assert list(german.robust.report_["target"].isna()) == [True, True, False]


def test_audit_and_tradeoff(german):
    audit = german.robust.audit(german.earlier)
    expected = german.robust.rce.verify(
        rows_of(german.earlier).drop(columns="y"), audit["target"].tolist()
    )
    assert list(audit["agreeing"]) == list(expected["agreeing"])
    assert list(
        german.robust.tradeoff(german.earlier, deltas=[0.6, 0.8], features_to_vary="all")[
            "certified"
        ]
    ) == [1, 1]


def test_feature_importance(german):
    options = {"total_CFs": 12, "features_to_vary": ["duration", "credit_amount"], **QUICK}
    (importance,) = german.robust.local_feature_importance(
        german.queries[:1], **options
    ).local_importance
    assert importance["age"] == 0 < importance["duration"]
    given = german.robust.robustify(german.earlier).cf_examples_list
    summary = german.robust.explainer.feature_importance(german.queries, given).summary_importance
    assert 0 < max(summary.values()) <= 1


def test_ranges_given_to_data_survive_a_per_call_range(german):
    dice = dice_for(german.model, german.X, german.y, permitted_range={"housing": ["own"]})
    robust, seeds = RobustDice(dice, rce=german.robust.rce), global_seeds()
    options = {"permitted_range": {"age": [20, 60]}, "random_seed": 1, **QUICK}
    queries = german.queries.assign(housing="rent")
    assert set(rows_of(robust.generate_counterfactuals(queries, 2, **options)).housing) == {"own"}
    assert global_seeds() == seeds


@pytest.mark.slow
def test_desired_class_is_an_index():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = LogisticRegression(max_iter=500).fit(X, y + 1)
    robust = RobustDice(dice_for(model, X, y + 1), random_state=0, **FEW)
    rows = rows_of(robust.generate_counterfactuals(X[:1], 2, desired_class=1, **QUICK))
    assert set(model.predict(rows[X.columns])) == {2}


@pytest.mark.slow
def test_retrained_models_get_dices_transform(german):
    X, y = german.X, (german.y == "good").astype(int)
    data = dice_for(german.model, X, y).data_interface
    encoded = data.get_ohe_min_max_normalized_data
    model = LogisticRegression().fit(encoded(X), y)
    dice = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn", func="ohe-min-max"))
    rows = rows_of(
        RobustDice(dice, random_state=0, **FEW).generate_counterfactuals(X[:1], 2, **QUICK)
    )
    assert set(model.predict(encoded(rows[X.columns]))) == {1 - model.predict(encoded(X[:1]))[0]}


@pytest.mark.slow
def test_private_data_needs_rows_to_retrain_on(german):
    X = german.X[["duration", "credit_amount"]]
    model = clone(pipeline(LogisticRegression(), X)).fit(X, (german.y == "good").astype(int))
    data = dice_ml.Data(
        features={"duration": [4, 60], "credit_amount": [250, 15000]}, outcome_name="y"
    )
    robust = RobustDice(
        dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn")), random_state=0, **FEW
    )
    with pytest.raises(ValueError, match="nothing to retrain on"):
        robust.generate_counterfactuals(X[1:2], 1)
    robust.fit(X, (german.y == "good").astype(int)).generate_counterfactuals(
        X[1:2], 1, desired_class=1
    )
    assert robust.report_["certified"].all()


def test_bad_calls_fail_before_training(german):
    robust = RobustDice(german.robust.explainer, trainer=never_trains)
    for options, message in [
        ({"features_to_vary": ["duraton"]}, "Did you mean 'duration'"),
        ({"permitted_range": {"housing": ["boat"]}}, "never has"),
        ({"desired_class": "good"}, "index"),
        ({"query_instances": german.queries.assign(y=1)}, "the outcome column"),
    ]:
        with pytest.raises(ValueError, match=message):
            robust.generate_counterfactuals(
                **{"query_instances": german.queries, "total_CFs": 1, **options}
            )
    with pytest.raises(ValueError, match="already has its settings"):
        RobustDice(german.robust.explainer, rce=german.robust.rce, delta=0.5)


@pytest.mark.slow
def test_the_demo_measures_a_gain(capsys):
    assert main(["demo"]) == 0
    told = capsys.readouterr().out
    dice, ours = map(int, re.findall(r"fails after (\d+)%", told))
    assert ours < 10 and 2 * ours < dice and "synthetic" in told
    advised = re.findall(r"to\s+\$([\d,]+)", told)
    assert advised and all(value.endswith(("000", "500")) for value in advised)
    honoured, issued = map(int, re.search(r"honours (\d+) of the (\d+)", told).groups())
    assert honoured > 0.8 * issued > 0
