"""Rows that are not independent: the months of one customer, and the output of SMOTE."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from support import ANYWHERE, TINY, blobs, data_dir, loans, never_trains, robustness

from betarce_plugins import (
    AddData,
    BetaRCE,
    Bootstrap,
    Recipe,
    Refusal,
    Subsample,
    Turnover,
    backtest,
)
from betarce_plugins.benchmark import load_dataset
from betarce_plugins.diagnostics import clusters, oversampling
from betarce_plugins.features import Schema
from betarce_plugins.models.recipe import without_copies
from betarce_plugins.postprocessor.grouping import with_found_groups
from betarce_plugins.postprocessor.training_data import TrainingData


def monthly(seed, n_months=12, noise=0.04):
    numbers, y = blobs(80, seed, n_features=4)
    customer = np.repeat(np.arange(80), n_months)
    drift = np.random.default_rng([seed, 1]).normal(0, noise, (len(customer), 4))
    return pd.DataFrame(numbers[customer] + drift, columns=list("abcd")), y[customer], customer


X, Y, CUSTOMER = monthly(0)
MODEL = LogisticRegression().fit(X, Y)


@pytest.mark.slow
def test_advice_holds_on_other_customers():
    rce = BetaRCE(MODEL, random_state=0).fit(X, Y, groups=CUSTOMER)
    result = rce.robustify(X[MODEL.predict(X) == 0][::40], None, 1, ANYWHERE)
    judges = [LogisticRegression().fit(*monthly(seed)[:2]) for seed in range(1, 41)]
    assert result.report["certified"].all()
    assert np.mean(robustness(result.counterfactuals, judges) >= 0.9) >= 0.9
    assert "80 whole groups" in result.summary()


@pytest.mark.parametrize("change", [Bootstrap(), Subsample(0.5), Turnover(1)], ids=str)
def test_a_group_is_drawn_whole_with_or_without_copies(change):
    rng = np.random.default_rng(0)
    drawn = change(Recipe(X.assign(who=CUSTOMER), Y, groups=CUSTOMER), rng)
    for recipe in (drawn, without_copies(drawn, rng)):
        assert set(recipe.X.groupby("who").a.nunique()) == {12}
        assert recipe.X.who.nunique() < 60
        assert list(recipe.groups) == list(recipe.X.who)


def test_added_rows_are_groups_of_their_own():
    added = AddData(X[:3], Y[:3], 1)(Recipe(X, Y, groups=CUSTOMER), np.random.default_rng(0))
    assert list(added.groups[-4:]) == [79, 80, 81, 82]


def reading_only_numbers(rows):
    columns = make_column_transformer(("passthrough", list(X)))
    return make_pipeline(columns, LogisticRegression()).fit(rows, Y)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["named", "beside the model's", "id", "names", "index"])
def test_every_way_to_say_whose_a_row_is_gives_the_same_models(form, tmp_path):
    with_id = X.assign(customerId=CUSTOMER + 500)
    with_names = X.assign(who=[f"person {i}" for i in CUSTOMER])
    rows, model, groups = {
        "named": (with_id, reading_only_numbers(with_id), "customerId"),
        "beside the model's": (with_id, MODEL, "customerId"),
        "id": (with_id, reading_only_numbers(with_id), None),
        "names": (with_names, reading_only_numbers(with_names), None),
        "index": (X.set_axis(CUSTOMER, axis=0), MODEL, None),
    }[form]
    BetaRCE(model, **TINY).fit(rows, Y, groups=groups).save(tmp_path / "rce")
    usual = BetaRCE(MODEL, **TINY).fit(X, Y, groups=CUSTOMER).sample_models(X, Y, 1, 0)[0]
    own = BetaRCE.load(tmp_path / "rce").sample_models(rows, Y, 1, 0)[0]
    assert (own if model is MODEL else own[-1]).coef_ == pytest.approx(usual.coef_, rel=1e-3)


def test_groups_that_a_saved_file_omits_are_asked_for(tmp_path):
    BetaRCE(MODEL, **TINY).fit(X, Y, groups=CUSTOMER).save(tmp_path / "rce")
    with pytest.raises(ValueError, match="groups, which a saved file omits"):
        BetaRCE.load(tmp_path / "rce").sample_models(X, Y, 1)


class Spy(LogisticRegression):
    """Fails if it is validated on a customer whom it was trained on."""

    def fit(self, X, y):
        self.seen_ = set(X["nr"])
        return super().fit(X, y)

    def score(self, X, y):
        assert Spy.is_deployed or not self.seen_ & set(X["nr"])
        return super().score(X, y)


@pytest.mark.parametrize("cv", [3, GroupKFold(3)], ids=["plain", "grouped"])
def test_a_group_stays_in_one_inner_fold(cv):
    rows, Spy.is_deployed = X.assign(nr=CUSTOMER / 1000), True
    model = GridSearchCV(Spy(), {}, cv=cv, error_score="raise")
    model.fit(rows, Y, **({} if cv == 3 else {"groups": CUSTOMER}))
    Spy.is_deployed = False
    assert BetaRCE(model, **TINY).fit(rows, Y, groups=CUSTOMER).is_fitted


def found_groups(rows):
    data = TrainingData(rows, Y, None, {})
    return with_found_groups(data, Schema.learn(rows, carried=set(rows) - set(X))).groups


AGENT = np.random.default_rng(0).integers(40, size=len(Y))


def test_the_id_whose_rows_are_alike_is_found_among_others():
    assert list(found_groups(X.assign(agent_id=AGENT, customer_id=CUSTOMER))) == list(CUSTOMER)
    assert list(found_groups(X.set_index([CUSTOMER, X.index % 12]))) == list(CUSTOMER)


def test_an_id_that_cuts_across_the_clusters_does_not_excuse_them():
    rows = X.assign(agent_id=AGENT)
    with pytest.raises(Refusal, match="near twins"):
        BetaRCE(reading_only_numbers(rows), trainer=never_trains).fit(rows, Y)


def test_an_id_that_stands_for_none_makes_no_group():
    assert found_groups(X.assign(referrer_id=np.where(X.index % 10, 0, X.index))) is None


def test_no_advice_changes_an_id_that_the_model_reads():
    rows = X.assign(customer_id=CUSTOMER)
    rce = BetaRCE(LogisticRegression().fit(rows, Y), **TINY).fit(rows, Y)
    assert rce.schema_.carried == ["customer_id"]


@pytest.mark.parametrize("cv", [GroupKFold(5), 5], ids=["grouped", "stratified"])
def test_a_resample_of_few_groups_gets_fewer_inner_folds(cv):
    branch = CUSTOMER % 20
    given = {} if cv == 5 else {"groups": branch}
    model = GridSearchCV(LogisticRegression(), {}, cv=cv).fit(X, Y, **given)
    rce = BetaRCE(model, **TINY).fit(X, Y, groups=branch, fit_params=given)
    assert 2 <= rce.sample_models(X, Y, 1)[0].n_splits_ <= 4


@pytest.mark.parametrize(("n_months", "noise"), [(3, 0.04), (12, 0.04), (12, 0.12)])
def test_rows_that_cluster_are_refused_before_any_training(n_months, noise):
    rows, y, _ = monthly(0, n_months, noise)
    rng = np.random.default_rng(0)
    rows = rows.assign(balance=rng.normal(size=len(y)), month=np.arange(len(y)) % n_months)
    order = rng.permutation(len(y))
    rce = BetaRCE(LogisticRegression().fit(rows, y), trainer=never_trains)
    with pytest.raises(Refusal, match=r"near twins.*groups="):
        rce.fit(rows.iloc[order], y[order])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("custmer", "not a column of X"),
        (CUSTOMER[1:], "one value for each of the 960 rows"),
        (CUSTOMER % 3, "only 3 different values"),
        (pd.Series(CUSTOMER)[::-1], "in another order"),
    ],
)
def test_bad_groups(groups, message):
    with pytest.raises(ValueError, match=message):
        BetaRCE(MODEL, trainer=never_trains).fit(X, Y, groups=groups)


@pytest.mark.parametrize("sampler", ["SMOTE", "ADASYN", "RandomOverSampler"])
@pytest.mark.parametrize("dtype", [float, int])
def test_a_table_that_was_oversampled_is_refused_with_the_pipeline_to_use(sampler, dtype):
    kind = getattr(pytest.importorskip("imblearn.over_sampling"), sampler)
    numbers, y = blobs(600, n_features=4)
    y = y * (np.arange(600) % 4 == 0)
    rows, y = kind(random_state=0).fit_resample((100 * numbers).astype(dtype), y)
    with pytest.raises(Refusal, match=r"oversampled.*class 1 .*imblearn.pipeline.make_pipeline"):
        BetaRCE(LogisticRegression().fit(rows, y), trainer=never_trains).fit(rows, y)


def doubts_about(rows, y):
    schema = Schema.learn(rows)
    table, points = Recipe(rows, np.asarray(y)), schema.encode(rows).points
    found = [*oversampling.check(table, points, schema), *clusters.check(table, points, schema)]
    groups = with_found_groups(TrainingData(rows, y, None, {}), schema).groups
    return found + ([] if groups is None else [groups])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["german", "adult", "car_eval", "wine_quality", "rice", "fico"])
def test_real_tables_raise_no_doubt(name):
    data = load_dataset(name, data_dir())
    assert doubts_about(data.X, data.y) == []


def test_oversampled_whole_numbers_are_found_after_scaling_too():
    smote = pytest.importorskip("imblearn.over_sampling").SMOTE(random_state=0)
    numbers, y = blobs(600, n_features=4)
    rows, y = smote.fit_resample(
        (numbers * [9, 30, 90, 900]).astype(int), y * (np.arange(600) < 150)
    )
    (doubt,) = doubts_about(pd.DataFrame(rows / rows.std(axis=0)), y)
    assert doubt.name == "oversampled"


def test_dormant_accounts_and_one_odd_class_of_many_are_no_oversampling():
    numbers, y = blobs(600, n_features=4)
    numbers[(y == 0) & (np.arange(600) < 240)] = 0
    assert doubts_about(pd.DataFrame(numbers), y) == []
    adult = pd.read_csv(data_dir() / "adult.csv").sample(3000, random_state=0)
    assert doubts_about(adult.select_dtypes("number"), adult["occupation"]) == []


@pytest.mark.parametrize("n_rows", [60, 600, 6000])
def test_coarse_numbers_raise_no_doubt(n_rows):
    numbers, y = blobs(n_rows, n_features=3)
    assert doubts_about(pd.DataFrame(numbers.round(1)), y) == []
    assert doubts_about(*loans(n_rows)) == []


def test_categories_and_classes_are_no_customers():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(4, size=(400, 2))).assign(amount=rng.random(400))
    assert doubts_about(rows, (rows[0] + rows[1]) % 2) == []
    numbers, segment = make_blobs(1000, 5, centers=15, random_state=0)
    assert doubts_about(pd.DataFrame(numbers), segment) == []


def test_a_backtest_takes_groups_too():
    rce, spans = BetaRCE(LogisticRegression(), **TINY), {"window": 480, "step": 480, "n_people": 2}
    with pytest.raises(Refusal, match="groups="):
        backtest(rce, X, Y, target=1, **spans)
    history = backtest(rce, X, Y, target=1, groups=CUSTOMER, **spans)
    assert list(history.table["status"]) == ["ok"]
    history = backtest(rce, X.assign(who=CUSTOMER), Y, target=1, groups="who", **spans)
    assert list(history.advice) == list(X)
