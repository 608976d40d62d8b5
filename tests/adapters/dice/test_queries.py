"""One query's columns, limits or failure concern that query alone."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from dice_support import QUICK, dice_for, rows_of
from sklearn.linear_model import LogisticRegression
from support import ANYWHERE, blobs, never_trains

from betarce_plugins import BetaRCE, Constraints
from betarce_plugins.adapters.dice import RobustDice
from betarce_plugins.adapters.toolkit import NoEffectWarning, RowsLeftOutWarning

ROWS, Y = blobs(300)
X = pd.DataFrame(ROWS, columns=["a", "b"]).round(2)
MODEL = LogisticRegression().fit(X, Y)
QUERIES = X[MODEL.predict(X) == 0][:3]
SMALL = {"delta": 0.6, "n_models": 8, "n_search_models": 6, "random_state": 0}


@pytest.fixture(scope="module")
def rce():
    return BetaRCE(MODEL, **SMALL).fit(X, Y)


def table_of(robust, queries, total=1, **options):
    robust.generate_counterfactuals(queries, total, **QUICK, **options)
    return robust.result_.table()


@pytest.mark.slow
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_an_identifier_reaches_our_tables_but_not_dices(library):
    queries = QUERIES.assign(case=["x", "y", "z"], note=[None, "late", None])
    given = queries if library == "pandas" else pytest.importorskip("polars").from_pandas(queries)
    robust = RobustDice(dice_for(MODEL, X, Y), **SMALL)
    found = robust.generate_counterfactuals(given, 2, **QUICK)
    assert list(robust.result_.table()["case"]) == list("xxyyzz")
    assert set(robust.result_.counterfactuals["case"]) == set("xyz")
    assert list(rows_of(type(found).from_json(found.to_json()))) == ["a", "b", "y"]
    assert robust.result_.evidence()["left_out"] == ["case", "note"]
    robust.robustify(found, query_instances=given)
    assert set(robust.result_.table()["case"]) == set("xyz")
    with pytest.raises(ValueError, match=r"lacks the columns \['a'\].*'A'"):
        robust.generate_counterfactuals(queries.rename(columns={"a": "A"}), 1)


@pytest.mark.slow
def test_a_query_gets_the_same_advice_alone_and_among_others(rce):
    def limits(query):
        return Constraints(["a"] if query.name == QUERIES.index[1] else [], realistic=False)

    robust = RobustDice(dice_for(MODEL, X, Y), rce=rce, constraints=limits)
    alone = pd.concat([table_of(robust, QUERIES[i : i + 1]) for i in range(3)])
    assert alone["certified"].all()
    assert list(table_of(robust, QUERIES)["advice"]) == list(alone["advice"])


def test_a_missing_limit_costs_only_its_own_query(rce):
    def limits(query):
        return Constraints(ranges={"a": (None, query["cap"])})

    robust = RobustDice(dice_for(MODEL, X, Y), rce=rce, constraints=limits)
    queries = QUERIES.assign(cap=[np.nan, 2, 2])
    with pytest.warns(RowsLeftOutWarning, match="1 missing_values"):
        table = table_of(robust, queries, permitted_range={"a": [-3, 3]})
    assert list(table["certified"]) == [False, True, True]
    with pytest.raises(ValueError, match="an end is missing"):
        table_of(robust, queries[1:], permitted_range={"a": [np.nan, 3]})


def test_a_crash_of_the_genetic_method_is_called_one():
    table = X.assign(b=np.arange(len(X)) % 3)
    y = ((table["b"] == 2) & (table["a"] > -1.5)).astype(int)
    model = LogisticRegression().fit(table, y)
    robust = RobustDice(dice_for(model, table, y, "genetic"), **SMALL)
    queries = table[(table["b"] == 0) & (table["a"] > 0)][:2]
    with pytest.warns(
        RowsLeftOutWarning, match="no_counterfactual"
    ):  # one valid value is no population
        details = table_of(robust, queries, features_to_vary=["b"])["detail"]
    assert details.str.startswith("DiCE's genetic method failed on this query (ValueError").all()


def test_any_other_error_stops_the_call_only_if_it_stops_every_query(rce):
    dice = dice_for(MODEL, X, Y)

    class Fussy(type(dice)):
        def _generate_counterfactuals(self, query, total, **options):
            if query.index[0] == QUERIES.index[1]:
                raise IndexError("not this one")
            return super()._generate_counterfactuals(query, total, **options)

    robust = RobustDice(Fussy(dice.data_interface, dice.model), rce=rce)
    with pytest.warns(RowsLeftOutWarning, match="1 no_counterfactual"):
        table = table_of(robust, QUERIES)
    assert list(table["certified"]) == [True, False, True]
    assert "IndexError: not this one" in table["detail"].iloc[1]
    with pytest.raises(IndexError):
        table_of(robust, QUERIES[1:2])


@pytest.mark.slow
def test_among_three_classes_the_prediction_decides_whatever_the_threshold():
    y = np.digitize(ROWS.sum(axis=1) + np.random.default_rng(1).normal(size=300), [-1, 1])
    model = LogisticRegression().fit(X, y)
    robust, queries = RobustDice(dice_for(model, X, y), **SMALL), X[model.predict(X) == 0][:3]
    with pytest.warns(NoEffectWarning, match="stopping_threshold has no effect"):
        table = table_of(robust, queries, desired_class=1, stopping_threshold=0.9)
    assert table["certified"].all() and "threshold" not in table
    assert list(table["advice"]) == list(table_of(robust, queries, desired_class=1)["advice"])


@pytest.mark.parametrize("settings", [{}, {"target": 1}])
@pytest.mark.parametrize("rows", [[0], np.flatnonzero(Y == 0)])
def test_data_that_is_too_little_to_retrain_on_says_so(settings, rows):
    robust = RobustDice(dice_for(MODEL, X.iloc[rows], Y[rows]), trainer=never_trains, **settings)
    with pytest.raises(ValueError, match=r"too little to retrain on. Call explainer.fit\("):
        robust.generate_counterfactuals(QUERIES, 1, desired_class=1)


@pytest.mark.parametrize("kind", [Decimal, Fraction, np.float32])
def test_dices_arguments_take_any_kind_of_number(rce, kind):
    def advice(number):
        options = {
            "stopping_threshold": number("0.6"),
            "permitted_range": {"a": [number("-2.5"), number("2.5")]},
            "feature_weights": {"a": number("1.1")},
            "sample_size": number("200"),
        }
        robust = RobustDice(dice_for(MODEL, X, Y), rce=rce)
        return table_of(robust, QUERIES, number("1"), **options)

    assert advice(float)["certified"].all()
    pd.testing.assert_frame_equal(advice(kind), advice(float))


@pytest.mark.parametrize("name", ["total_CFs", "sample_size"])
def test_a_huge_count_is_refused_before_training(name):
    robust = RobustDice(dice_for(MODEL, X, Y), trainer=never_trains)
    with pytest.raises(ValueError, match=f"{name} is .* the limit is"):
        robust.generate_counterfactuals(QUERIES, **{"total_CFs": 1, name: 10**12})


def test_no_queries_give_an_empty_result(rce):
    robust = RobustDice(dice_for(MODEL, X, Y), rce=rce)
    found = robust.generate_counterfactuals(QUERIES[:0], 1)
    assert found.cf_examples_list == [] and robust.result_.table().empty
    assert robust.robustify(found).cf_examples_list == [] and robust.audit(found).empty


def options_through_dice(rce, queries, total, **options):
    robust = RobustDice(
        dice_for(MODEL, X, Y), rce=rce.with_params(cost_from="factual"), constraints=ANYWHERE
    )
    return robust, robust.generate_counterfactuals(queries, total, **QUICK, **options)


def test_from_the_factual_dices_answers_become_distinct_options(rce):
    queries = pd.DataFrame({"a": [-0.3, -0.1], "b": [-0.1, -0.4]})
    robust, found = options_through_dice(rce, queries, 3)
    for example, (_, query) in zip(found.cf_examples_list, queries.iterrows()):
        steps = (example.final_cfs_df[["a", "b"]] - query).abs() / (X.max() - X.min())
        assert sorted(steps.idxmax(axis=1)) == ["a", "b"]
        assert steps.sum(axis=1).is_monotonic_increasing
    assert robust.report_["status"].value_counts().to_dict() == {"moved": 4, "no_further_option": 2}
    assert set(robust.report_["started_from"]) == {"dice"}


def test_where_dice_finds_nothing_the_search_starts_from_the_query(rce):
    query = pd.DataFrame({"a": [-1.2], "b": [-1.2]})
    robust, found = options_through_dice(rce, query, 2, sample_size=1, random_seed=0)
    assert len(rows_of(found)) and "own row" in set(robust.report_["started_from"])
    robust.rce.check(robust.result_.evidence())


def test_feature_importance_does_not_count_options(rce):
    robust = RobustDice(
        dice_for(MODEL, X, Y), rce=rce.with_params(cost_from="factual"), constraints=ANYWHERE
    )
    robust.local_feature_importance(QUERIES[:1], total_CFs=10, **QUICK)
    assert "option" not in robust.report_
