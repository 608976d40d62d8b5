"""Small inputs that DiCE's users have had trouble with."""

import ast
import copy
import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dice_support import MAY_LOSE_ROWS, QUICK, dice_for, dice_ml, rows_of
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from support import (
    ANYWHERE,
    EDUCATION,
    FEW,
    NARROW,
    ROOT,
    global_seeds,
    loans,
    never_trains,
    pipeline,
)

from betarce_plugins import Constraints
from betarce_plugins.adapters.dice import RobustDice
from betarce_plugins.adapters.toolkit import RowsLeftOutWarning

pytestmark = MAY_LOSE_ROWS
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
    brief = {"initialization": "random"} if method == "genetic" else {}
    query = lender.factuals[:1].assign(bmi=33.123456)
    rows = advice(shared(method), query, 1, features_to_vary=varied, **brief)
    assert set(rows["bmi"]) == {33.123456}


@pytest.mark.slow
def test_a_forests_tie_is_judged_by_predict():
    model = pipeline(RandomForestClassifier(2, random_state=0), X).fit(X, Y)
    robust, queries = wrapped(model, **NARROW), X[model.predict_proba(X)[:, 1] == 0][:4]
    robust.constraints = Constraints(changeable="all", realistic=False)
    earlier = robust.generate_counterfactuals(queries, 2, **QUICK)
    assert set(model.predict(robust.result_.bases)) == {"yes"}
    tie = X[model.predict_proba(X)[:, 1] == 0.5][:1].assign(y="yes")  # which plain DiCE accepts
    earlier.cf_examples_list[0].final_cfs_df_sparse = tie
    rows = rows_of(robust.robustify(earlier, query_instances=queries, features_to_vary="all"))
    assert robust.report_["status"].iloc[0] == "moved"
    assert set(model.predict(rows[X.columns])) == {"yes"}


@pytest.mark.slow
def test_a_tuned_threshold_counts_point_six_as_against():
    from sklearn.model_selection import FixedThresholdClassifier

    model = FixedThresholdClassifier(pipeline(LogisticRegression(), X), threshold=0.7).fit(X, Y)
    robust, chance = wrapped(model, **NARROW), model.predict_proba(X)[:, 1]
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


@pytest.mark.slow
@pytest.mark.parametrize("method", ["random", "genetic"])  # DiCE cannot build its kdtree here
def test_integer_codes_and_booleans_keep_their_dtypes(lender, method):
    robust = wrapped(Picky(X, Y), method=method, trainer=Picky, constraints=Constraints("owner"))
    rows = advice(robust, lender.factuals[:2].assign(owner=False))
    assert (rows.dtypes == X.dtypes).all()
    assert set(rows["owner"]) == {False}


@pytest.mark.slow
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


@pytest.mark.slow
def test_nan_in_the_training_data_gives_finite_advice(lender):
    import lightgbm

    holed = X[["income", "bmi", "age"]].assign(bmi=X["bmi"].where(X.index % 9 > 0))
    model = lightgbm.LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1).fit(holed, Y)
    robust, rejected = (
        wrapped(model, holed, constraints=ANYWHERE),
        holed[model.predict(holed) == "no"],
    )
    assert advice(robust, rejected.dropna()[:2])["bmi"].between(18, 40).all()
    query = rejected[rejected["bmi"].isna()][:1]  # DiCE takes no such query, so ask the core
    assert list(robust.rce.robustify(query, query, "yes").counterfactuals["bmi"].isna()) == [True]


@pytest.mark.slow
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


@pytest.mark.slow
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
    with pytest.warns(RowsLeftOutWarning, match=status):
        assert advice(robust, lender.factuals[:1].assign(bmi=33.6, income=25_000), **options).empty
    assert set(robust.report_["n_candidates"]) == {0}


@pytest.mark.slow
@pytest.mark.parametrize("method", ["random", "genetic", "kdtree"])
def test_no_continuous_feature(method):
    table = X[["education"]].assign(
        wage=pd.cut(X["income"], 4, labels=list("abcd")).astype(str), home=X["owner"].map(str)
    )
    model = pipeline(LogisticRegression(), table).fit(table, Y)
    rows = advice(wrapped(model, table, Y, method), table[model.predict(table) == "no"][:2], 1)
    assert list(model.predict(rows)) == ["yes"] * 2


def test_queries_of_both_classes_keep_their_own_targets(lender, shared):
    robust, queries = shared(), X[:6]
    advice(robust, queries, 1, desired_class="opposite")
    predicted = lender.model.predict(queries)
    assert set(predicted) == {"no", "yes"}
    assert (lender.model.predict(robust.result_.counterfactuals) != predicted).all()


@pytest.mark.slow
def test_a_tuned_threshold_does_not_send_dice_the_wrong_way():
    from sklearn.model_selection import FixedThresholdClassifier

    model = FixedThresholdClassifier(pipeline(LogisticRegression(), X), threshold=0.8).fit(X, Y)
    chance = model.predict_proba(X)[:, 1]
    robust = wrapped(model)
    advice(robust, X[(chance > 0.55) & (chance < 0.75)][:3])
    assert set(model.predict(robust.result_.bases)) == {"yes"}


@pytest.mark.slow
def test_feature_weights_steer_the_move(lender, shared):
    rce = copy.copy(lender.rce)
    rce.cost_from = "factual"
    robust = RobustDice(shared().explainer, rce=rce)
    people = lender.factuals[:3].assign(income=60_000, bmi=36.0, education="Bachelor")
    varied = {"features_to_vary": ["income", "bmi"], "desired_class": 1}
    plain = advice(robust, people, 1, feature_weights={"bmi": 1000}, **varied)
    weighted = advice(robust, people, 1, feature_weights={"income": 1000}, **varied)
    assert set(plain["bmi"]) == {36} and set(weighted["income"]) == {60_000}
    assert robust.rce.weights is None


def test_datas_precision_binds_the_move(lender):
    dice = dice_for(lender.model, X, Y, coded=["job"], continuous_features_precision={"bmi": 0})
    people = lender.factuals[:3].assign(income=60_000, bmi=39.3)
    rows = advice(
        RobustDice(dice, rce=lender.rce), people, features_to_vary=["bmi"], desired_class=1
    )
    assert len(rows) > 2 and (rows["bmi"] % 1 == 0).all()


def test_integers_that_dice_cannot_hold_ask_for_the_real_table():
    table = X.assign(income=X["income"] * 50_000)
    model = pipeline(LogisticRegression(), table).fit(table, Y)
    with pytest.raises(ValueError, match=r"'income' in 32 bits.*fit\(X_train, y_train\)"):
        advice(wrapped(model, table, trainer=never_trains), table.nsmallest(1, "income"))


@pytest.mark.slow
@pytest.mark.parametrize("gap", [None, np.nan, "None"])
def test_none_among_categories_is_missing_unless_it_is_a_category(gap):
    gaps = (X.index % 4 == 0) & (Y == "yes")  # so that it would be good advice
    cells = [gap if is_gap else level for is_gap, level in zip(gaps, X["education"])]
    table = X.assign(education=pd.Series(cells, dtype=object))
    model = pipeline(LogisticRegression(), table).fit(table, Y)
    robust = wrapped(model, table)
    rows = advice(robust, table[(model.predict(table) == "no") & ~gaps][:3], 4)
    assert rows["education"].notna().all() and set(model.predict(rows)) == {"yes"}
    assert ("None" in robust.rce.schema_.describe()["levels"]["education"]) == (gap == "None")
    assert robust.result_.warnings == []


@pytest.mark.slow
def test_a_flag_in_an_object_column():
    table = X.assign(owner=X["owner"].astype(int).astype(object))
    model = pipeline(LogisticRegression(), table).fit(table, Y)
    rows = advice(wrapped(model, table), table[model.predict(table) == "no"][:2])
    assert rows["owner"].dtype == object and set(model.predict(rows)) == {"yes"}


def test_a_frozen_feature_outside_datas_range_is_served(lender):
    dice = dice_for(lender.model, X, Y, coded=["job"], permitted_range={"age": [20, 25]})
    people = lender.factuals[:2].assign(age=50)
    rows = advice(RobustDice(dice, rce=lender.rce), people, features_to_vary=["income", "bmi"])
    assert set(rows["age"]) == {50}


@pytest.mark.slow
def test_the_genetic_method_gives_up_on_a_hopeless_query_alone(lender, shared, monkeypatch):
    monkeypatch.setattr("betarce_plugins.adapters.dice.asking._PATIENCE", 60)
    people = lender.factuals[:2].assign(income=[20_000, 60_000], bmi=39.0, job=0, owner=True)
    people = people.assign(education=["School", "Bachelor"])
    robust = shared("genetic")
    with pytest.warns(RowsLeftOutWarning, match="no_counterfactual"):
        advice(robust, people, 1, features_to_vary=["bmi"], permitted_range={"bmi": [22, 40]})
    assert list(robust.report_["certified"]) == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["genetic", "kdtree"])
def test_missing_numbers_in_the_training_table(method):
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    table = X[["income", "bmi", "education"]].assign(bmi=X["bmi"].mask(X.index % 9 == 1))
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    model = pipeline(LogisticRegression(), table, numbers).fit(table, Y)
    rows = advice(wrapped(model, table, Y, method), table.dropna().nsmallest(1, "income"), 1)
    assert list(model.predict(rows)) == ["yes"]


def test_what_a_method_cannot_do_is_refused_before_any_training(lender):
    features = {"income": [20_000, 90_000], "bmi": [18, 40]}
    dice_model = dice_ml.Model(lender.model, backend="sklearn")
    private = dice_ml.Dice(dice_ml.Data(features=features, outcome_name="y"), dice_model, "genetic")
    with pytest.raises(ValueError, match=r'only metadata\. Use method="random"'):
        advice(RobustDice(private, trainer=never_trains), X[list(features)][:1])
    with pytest.raises(
        TypeError, match=r"random method has no argument 'sample_sise'.*'sample_size'"
    ):
        advice(wrapped(lender.model, trainer=never_trains), X[:1], sample_sise=10)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["random", "genetic"])
def test_the_same_random_state_gives_the_same_rows(lender, shared, method):
    seeds = global_seeds()
    first = advice(shared(method), lender.factuals[:2], 2)
    assert global_seeds() == seeds
    np.random.seed(5)  # noqa: NPY002
    assert advice(shared(method), lender.factuals[:2], 2).equals(first)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [bool, int])
@pytest.mark.parametrize("declared", [False, True])
def test_dummies_stay_whole_and_one_of_them_can_be_limited(dtype, declared):
    table = pd.get_dummies(X[["income", "bmi", "education"]], dtype=dtype)
    dummies = list(table)[2:]
    model = pipeline(LogisticRegression(), table).fit(table, Y)
    robust = wrapped(model, table)
    if declared:
        robust.fit(table, Y, one_hot={"schooling": dummies})
    never = {"education_Master": ["False"] if dtype is bool else [0, 0]}
    people = table[(model.predict(table) == "no") & (X["education"] == "School")][:3]
    rows = advice(robust, people, 4, permitted_range=never)
    assert set(rows[dummies].sum(axis=1)) == {1} and not rows["education_Master"].any()
    assert (rows.dtypes == table.dtypes).all()


@pytest.mark.slow
def test_identifiers_and_dates_pass_through_dice_and_may_be_new():
    table = X.assign(id=[f"c{i}" for i in X.index], day=pd.date_range("2024-01-01", periods=len(X)))
    model = pipeline(LogisticRegression(), X).fit(table, Y)
    people = table[model.predict(table) == "no"][:2].assign(id=["new", "newer"])
    robust = wrapped(model, table, constraints=ANYWHERE)
    rows = advice(robust, people, 2)
    assert (
        rows[["id", "day"]].drop_duplicates().to_numpy().tolist()
        == people[["id", "day"]].to_numpy().tolist()
    )
    assert (
        list(robust.result_.table()["query"]) == [0, 0, 1, 1]
        and robust.result_.table()["advice"].str.len().min() > 0
    )


@pytest.mark.slow
def test_constraints_for_each_query(lender, shared):
    def limits(query):
        return Constraints(
            ranges={"income": (None, query["income"] + 30_000)}, steps={"income": 1000}
        )

    people = lender.factuals[3:]
    rows = advice(shared(constraints=limits), people)
    robust = shared(constraints=[limits(query) for _, query in people.iterrows()])
    assert advice(robust, people).equals(rows)
    raised = rows["income"].to_numpy() - robust.result_.factuals["income"].to_numpy()
    assert raised.max() <= 30_000 and (rows["income"][raised != 0] % 1000 == 0).all()


@pytest.mark.slow
def test_importances_of_earlier_results_are_computed_again(lender):
    table = X[["income", "bmi"]]
    model = pipeline(LogisticRegression(), table).fit(table, Y)
    robust = wrapped(model, table)
    earlier = robust.explainer.feature_importance(table[:2], total_CFs=3, **QUICK)
    again = robust.robustify(earlier)
    changed = robust.result_.counterfactuals != robust.result_.factuals
    assert again.summary_importance == pytest.approx(changed.mean().to_dict())
    assert len(again.local_importance) == 2


def test_the_manual_lists_every_argument_of_dice():
    from dice_ml.data_interfaces import (
        base_data_interface,
        private_data_interface,
        public_data_interface,
    )

    names = {"method"}
    for module in (base_data_interface, private_data_interface, public_data_interface):
        names |= set(re.findall(r"params\[['\"](\w+)", inspect.getsource(module)))
    names |= set(inspect.signature(dice_ml.Model.__init__).parameters)
    for path in (Path(dice_ml.__file__).parent / "explainer_interfaces").glob("dice_*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.FunctionDef) and node.name == "_generate_counterfactuals":
                names |= {argument.arg for argument in node.args.args}
    manual = (ROOT / "docs" / "dice.md").read_text(encoding="utf-8")
    first_cells = " ".join(
        re.findall(r"^\| (.*?) \|", manual.partition("## Every argument")[2], re.M)
    )
    assert len(names) > 45
    assert names - set(re.findall(r"`(\w+)`", first_cells)) == {"self", "query_instance"}


@pytest.mark.slow
@pytest.mark.parametrize(("limits", "n_rows"), [(ANYWHERE, 3), (None, 1)])
def test_integers_beyond_32_bits_stay_in_their_range_after_fit(limits, n_rows):
    table = X[["income", "bmi"]].assign(income=X["income"] * 50_000)
    model = pipeline(LogisticRegression(), table).fit(table, Y)
    rows = advice(
        wrapped(model, table, constraints=limits).fit(table, Y), table.nlargest(3, "income")
    )
    assert len(rows) >= n_rows and rows["income"].min() >= table["income"].min()


def test_the_genetic_method_takes_weights_for_some_features_only(lender, shared):
    options = {"feature_weights": {"income": 1000}, "initialization": "random"}
    assert len(advice(shared("genetic"), lender.factuals[:1], 1, **options)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("is_declared", [True, False])
def test_dice_sees_the_derived_features_follow(is_declared):
    derived = {"ratio": lambda rows: rows["income"] / rows["bmi"]}
    table = X[["income", "bmi"]].assign(**derived)
    model = pipeline(LogisticRegression(), table).fit(table, table["ratio"] > 2000)
    limits = Constraints(derived=derived if is_declared else {}, realistic=False)
    robust = wrapped(model, table, table["ratio"] > 2000, constraints=limits)
    rows = advice(robust, table.nsmallest(2, "ratio"), 1, features_to_vary=["income"])
    assert list(model.predict(rows)) == [True] * 2
    assert np.allclose(rows["ratio"], derived["ratio"](rows), rtol=1e-6)


@pytest.mark.slow
def test_audit_heeds_derived_features_and_a_weighted_tradeoff_leaves_the_weights():
    derived = {"ratio": lambda rows: rows["income"] / rows["bmi"]}
    table = X[["income", "bmi"]].assign(**derived)
    model = pipeline(LogisticRegression(), table).fit(table, Y)
    robust = wrapped(model, table, constraints=Constraints(derived=derived), tolerance=0.02)
    asked = {"features_to_vary": ["income"], "random_seed": 0, **QUICK}
    stale = robust.explainer.generate_counterfactuals(table.nsmallest(1, "bmi"), 1, **asked)
    assert "derived cell" in robust.audit(stale)["detail"].iloc[0]

    robust.tradeoff(stale, deltas=[0.7], feature_weights={"income": 2})
    assert robust.rce.weights is None


@pytest.mark.slow
def test_a_setting_made_on_the_wrapper_reaches_the_post_processor(lender):
    robust = wrapped(lender.model)
    robust.delta = 0.7
    advice(robust, lender.factuals[:1], 1)
    assert robust.result_.test.delta == robust.delta == 0.7
    assert copy.copy(robust).delta == 0.7


@pytest.mark.parametrize(
    ("mistake", "fix"),
    [
        (lambda make, rows: make().result_, "first call"),
        (lambda make, rows: make().save("file"), r"rce\.save"),
        (lambda make, rows: make(delta=0.8), r"Drop \['delta'\]"),
        (lambda make, rows: RobustDice(make().explainer, rce="file"), r"BetaRCE\.load"),
        (lambda make, rows: RobustDice(make().explainer, immutable=[]), r"Constraints\(immutable"),
        (lambda make, rows: RobustDice(make().explainer, constraint=None), "mean 'constraints'"),
        (lambda make, rows: advice(make(), rows, constraints=None), "Pass it to RobustDice"),
        (lambda make, rows: advice(make(), rows.assign(y=0)), "query_instances has the outcome"),
    ],
)
def test_a_newcomers_mistake_is_answered_with_the_fix(lender, shared, mistake, fix):
    with pytest.raises((AttributeError, TypeError, ValueError), match=fix):
        mistake(shared, lender.factuals[:1])
