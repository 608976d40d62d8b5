"""Small inputs that DiCE's users have had trouble with."""

import numpy as np
import pandas as pd
import pytest
from dice_support import QUICK, dice_for, rows_of
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from support import EDUCATION, FEW, data_dir, loans, pipeline

from betarce_plugins import Constraints
from betarce_plugins.adapters.dice import RobustDice

X, Y = loans()


def wrapped(model, X=X, y=Y, method="random", **settings):
    return RobustDice(
        dice_for(model, X, y, method, coded=["job"]), random_state=0, **FEW, **settings
    )


def advice(robust, queries, total=3, **options):
    return rows_of(robust.generate_counterfactuals(queries, total, **QUICK, **options)).drop(
        columns="y"
    )


@pytest.fixture(scope="module")
def shared(lender):
    return lambda method="random", **settings: RobustDice(
        dice_for(lender.model, X, Y, method, coded=["job"]), rce=lender.rce, **settings
    )


def test_a_query_outside_the_permitted_range_is_brought_inside(lender, shared):
    rows = advice(shared(), lender.factuals[:3].assign(bmi=33.6), permitted_range={"bmi": [20, 28]})
    assert len(rows) > 3
    assert rows["bmi"].between(20, 28).all()


@pytest.mark.parametrize("method", ["random", "genetic"])
def test_a_frozen_feature_keeps_every_digit(lender, shared, method):
    varied = [name for name in X if name != "bmi"]
    rows = advice(
        shared(method), lender.factuals[:1].assign(bmi=33.123456), features_to_vary=varied
    )
    assert set(rows["bmi"]) == {33.123456}


def test_a_forests_tie_is_judged_by_predict():
    model = pipeline(RandomForestClassifier(2, random_state=0), X).fit(X, Y)
    robust, queries = wrapped(model), X[model.predict_proba(X)[:, 1] == 0][:4]
    rows = advice(robust, queries, random_seed=0)
    assert 0.5 in model.predict_proba(robust.result_.bases)
    assert set(model.predict(rows)) == {"yes"}


def test_a_tuned_threshold_counts_point_six_as_against():
    from sklearn.model_selection import FixedThresholdClassifier

    model = FixedThresholdClassifier(pipeline(LogisticRegression(), X), threshold=0.7).fit(X, Y)
    robust, chance = wrapped(model), model.predict_proba(X)[:, 1]
    lukewarm = X.iloc[[np.argmin(np.abs(chance - 0.6))]]
    rows = advice(robust, pd.concat([X[chance < 0.3][:2], lukewarm]))
    assert model.predict_proba(rows)[:, 1].min() > 0.7
    assert set(robust.report_["target"]) == {"yes"}
    assert robust.rce.verify(lukewarm, "yes")["agreeing"].iloc[0] < 10


class Picky:
    """Refuses the dtypes that DiCE would hand it."""

    classes_ = np.array(["no", "yes"])

    def __init__(self, X, y, seed=None):
        self._inner = pipeline(LogisticRegression(), X).fit(X, y)

    def predict_proba(self, rows):
        assert (rows["job"].dtype, rows["owner"].dtype) == (X["job"].dtype, bool)
        return self._inner.predict_proba(rows)

    def predict(self, rows):
        return self.classes_[self.predict_proba(rows).argmax(axis=1)]


@pytest.mark.parametrize("method", ["random", "genetic"])  # DiCE cannot build its kdtree here
def test_integer_codes_and_booleans_keep_their_dtypes(lender, method):
    robust = wrapped(Picky(X, Y), method=method, trainer=Picky, constraints=Constraints("owner"))
    rows = advice(robust, lender.factuals[:2].assign(owner=False))
    assert (rows.dtypes == X.dtypes).all()
    assert set(rows["owner"]) == {False}


@pytest.mark.parametrize("method", ["random", "kdtree"])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_boosters_with_native_categories(lender, library, method):
    import lightgbm
    import xgboost

    native = X.astype({"education": pd.CategoricalDtype(EDUCATION), "job": "category"})
    if method == "kdtree":  # DiCE builds its tree on text categories, before we can step in
        native = native.drop(columns=["job", "owner"])
    y = (Y == "yes").astype(int)
    model = {
        "lightgbm": lightgbm.LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1),
        "xgboost": xgboost.XGBClassifier(n_estimators=15, enable_categorical=True, n_jobs=1),
    }[library].fit(native, y)
    rows = advice(wrapped(model, native, y, method), native[model.predict(native) == 0][:2])
    assert (rows.dtypes == native.dtypes).all()
    assert set(model.predict(rows)) == {1}


def test_nan_in_the_training_data_gives_finite_advice(lender):
    import lightgbm

    holed = X[["income", "bmi", "age"]].assign(bmi=X["bmi"].where(X.index % 9 > 0))
    model = lightgbm.LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1).fit(holed, Y)
    robust, rejected = wrapped(model, holed), holed[model.predict(holed) == "no"]
    assert advice(robust, rejected.dropna()[:2])["bmi"].between(18, 40).all()
    query = rejected[rejected["bmi"].isna()][:1]  # DiCE takes no such query, so ask the core
    assert list(robust.rce.robustify(query, query).counterfactuals["bmi"].isna()) == [True]


def test_a_query_that_went_through_a_series_does_not_set_the_dtypes(lender):
    rows = advice(wrapped(lender.model), lender.factuals.iloc[0].to_frame().T)
    assert (rows.dtypes[["job", "owner", "income"]] == X.dtypes[["job", "owner", "income"]]).all()
    assert set(lender.model.predict(rows)) == {"yes"}


def test_earlier_results_with_booleans_need_their_queries(lender, shared):
    earlier = shared().generate_counterfactuals(lender.factuals[:1], 1, **QUICK)
    with pytest.raises(ValueError, match="Pass query_instances"):
        shared().audit(earlier)


def test_a_post_processor_for_another_model_is_refused(lender):
    retrained = pipeline(LogisticRegression(), X).fit(*loans(seed=1))
    robust = RobustDice(dice_for(retrained, X, Y, coded=["job"]), rce=lender.rce)
    with pytest.raises(ValueError, match="predicts differently"):
        advice(robust, X[:1])


def test_master_never_becomes_bachelor(lender, shared):
    upwards = Constraints(order={"education": EDUCATION}, increase_only=["education"])
    queries = lender.factuals.assign(education="Master")
    assert "Bachelor" in set(advice(shared(), queries, 5, random_seed=0)["education"])
    assert set(advice(shared(constraints=upwards), queries, 5, random_seed=0)["education"]) == {
        "Master"
    }


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"features_to_vary": ["income"], "permitted_range": {"bmi": [18, 19]}}, "infeasible"),
        ({"features_to_vary": ["age"]}, "no_counterfactual"),
    ],
)
def test_constraints_that_cannot_be_met_give_a_status(lender, shared, options, status):
    robust = shared()
    with pytest.warns(UserWarning, match=status):
        assert advice(robust, lender.factuals[:1].assign(bmi=33.6, income=25_000), **options).empty
    assert set(robust.report_["n_candidates"]) == {0}


def test_no_continuous_feature():
    table = pd.read_csv(data_dir() / "car_eval.csv")
    y = table.pop("acceptability")
    model = pipeline(LogisticRegression(max_iter=300), table).fit(table, y)
    rows = advice(
        wrapped(model, table, y),
        table[[False] * 100 + [True] * 2 + [False] * 1626],
        desired_class=0,
    )
    assert set(model.predict(rows)) == {"acc"}


def test_queries_of_both_classes_keep_their_own_targets(lender, shared):
    robust, queries = shared(), X[:6]
    advice(robust, queries, 1)
    own = lender.model.predict(queries)
    assert set(own) == {"no", "yes"}
    assert (lender.model.predict(robust.result_.counterfactuals) != own).all()
