"""What a user who sets nothing gets."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import ANYWHERE, FEW, blobs, loans, never_trains, pipeline

from betarce_plugins import BetaRCE, Constraints, backtest
from betarce_plugins.adapters.toolkit import Schema
from betarce_plugins.datasets import synthetic_loans

X, Y = synthetic_loans()


def trained(X, y):
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)


MODEL = trained(X, Y)
REJECTED = X[MODEL.predict(X) == 0][:30]


@pytest.fixture(scope="module")
def rce():
    return BetaRCE(MODEL, random_state=0).fit(X, Y)


@pytest.mark.slow
def test_advice_holds_on_all_new_rows_for_a_person_who_misses_it_a_little(rce):
    result = rce.robustify(REJECTED, REJECTED, 1)
    rows, rng, held = result.counterfactuals, np.random.default_rng(0), []
    for seed in range(1, 101):
        miss = rng.uniform(-0.02, 0.02, rows.shape) * np.ptp(X.to_numpy(), axis=0)
        held.append(trained(*synthetic_loans(random_state=seed)).predict(rows + miss))
    assert len(rows) == 30 and np.mean(np.mean(held, axis=0) >= 0.9) >= 0.9
    for words in ("the class 1", "all new rows", "Turnover(share)", "tolerance=0", "['age']"):
        assert words in result.summary()


def test_a_long_tail_does_not_widen_the_tolerance_and_zero_is_met_exactly():
    rng = np.random.default_rng(0)
    arrears = rng.lognormal(6, 2, 400).round() * (rng.random(400) < 0.4)
    table = pd.DataFrame({"income": rng.normal(5, 1, 400).round(2), "arrears": arrears})
    models = [
        lambda rows, i=i: (rows["arrears"] == 0) * (rows["income"] > i / 9) for i in range(29)
    ]
    rce = BetaRCE(models.pop(14), random_state=0, models=models, target=True, **FEW).fit(table)
    person = table[(table["arrears"] > 0) & (table["income"] > 5)][:1]
    result = rce.robustify(person, person)
    assert result.advice().tolist() == [
        [f"Lower arrears from {person['arrears'].iloc[0]:,.0f} to 0"]
    ]
    assert 0 < result.evidence()["claim"]["tolerance"]["arrears"] < np.median(arrears[arrears > 0])
    rce.check(result.evidence())


@pytest.mark.parametrize("call", ["robustify", "verify", "tradeoff"])
def test_the_target_is_never_guessed(rce, call):
    with pytest.raises(ValueError, match=r"which of the classes \[0, 1\] people want"):
        getattr(rce, call)(REJECTED)


@pytest.mark.slow
def test_a_target_and_constraints_named_once_hold_everywhere(tmp_path):
    limits = Constraints(changeable=["debt"], realistic=False)
    rce = BetaRCE(MODEL, target=1, constraints=limits, random_state=0, **FEW).fit(X, Y)
    rce.with_model(trained(X[50:], Y[50:])).save(tmp_path / "rce")
    for each in (rce, BetaRCE.load(tmp_path / "rce")):
        result = each.robustify(X[:10], X[:10])
        assert each.model.predict(result.counterfactuals).all()
        assert set(result.changes()["feature"]) == {"debt"}
    assert set(rce.verify(REJECTED)["status"]) == {"invalid"}
    assert not MODEL.predict(rce.robustify(X[:3], target=0).counterfactuals).any()
    advice = backtest(rce, X, Y, step=500, n_people=3).advice.droplevel("origin")
    assert (advice != X.loc[advice.index]).any().pipe(lambda moved: list(X.columns[moved])) == [
        "debt"
    ]


def test_verify_does_not_certify_what_the_constraints_forbid(rce):
    people = REJECTED[:3]
    rows = people.assign(debt=0, income=90_000, age=people["age"] + [0, 0, 1])
    each = [Constraints(), Constraints(changeable="debt"), Constraints()]
    report = rce.verify(rows, 1, factuals=people, constraints=each)
    assert list(report["status"]) == ["unchanged", "forbidden", "forbidden"]
    assert [detail.split(" on ")[-1] for detail in report["detail"][1:]] == [
        "['income']",
        "['age']",
    ]


def test_a_wrong_target_or_limit_is_refused_before_any_training():
    for wrong in ({"target": 2}, {"constraints": Constraints(changeable="dept")}):
        with pytest.raises(ValueError, match=r"not a class|Did you mean 'debt'"):
            BetaRCE(MODEL, trainer=never_trains, **wrong).fit(X, Y)


def test_the_same_labels_in_another_order_are_refused(rce):
    people = REJECTED[:4]
    turned = {
        "factuals": people[::-1],
        "target": pd.Series(1, people.index[::-1]),
        "threshold": pd.Series(0.6, people.index[::-1]),
        "constraints": pd.Series([Constraints()] * 4, people.index[::-1]),
    }
    for name, given in turned.items():
        with pytest.raises(ValueError, match=f"and {name} have the same index labels in another"):
            rce.robustify(people, **{"target": 1, name: given})
    with pytest.raises(ValueError, match="in another order"):  # or shifted by a row
        rce.robustify(people, REJECTED[1:5], 1)
    assert len(rce.robustify(people.reset_index(drop=True), people, 1).counterfactuals) == 4


def test_rows_with_one_factual_are_one_person_and_equal_rows_count_once(rce):
    people = REJECTED.iloc[[0, 1, *[0] * 7]]
    together, alone = rce.robustify(people, people, 1), rce.robustify(people[:1], people[:1], 1)
    assert list(together.report["person"]) == [0, 1, *[0] * 7]
    assert together.summary().startswith("2 of 2 people have certified advice")
    assert together.counterfactuals.loc[[0]].drop_duplicates().equals(alone.counterfactuals)
    evidence = together.evidence()
    assert evidence["claim"]["scope"] == "person" and evidence["rows"][5]["person"] == 0


def test_sample_models_keeps_the_weights_or_asks_for_them(tmp_path):
    X, y = blobs()
    weights = np.where(y, 1.0, 12.0)
    rce = BetaRCE(LogisticRegression().fit(X, y, sample_weight=weights), random_state=0, **FEW)
    rce.fit(X, y, sample_weight=weights).save(tmp_path / "rce")
    assert np.mean([model.predict(X) for model in rce.sample_models(X, y, 10, 0)]) < 0.3
    for each, rows in ((rce, slice(1, None)), (BetaRCE.load(tmp_path / "rce"), slice(None))):
        with pytest.raises(ValueError, match="Pass sample_weight="):
            each.sample_models(X[rows], y[rows], 1)


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        *((name, [3, 4]) for name in ("Age", "applicantAge", "DAYS_BIRTH", "CODE_GENDER", "sex")),
        *((name, [3, 4]) for name in ("native-country", "foreign_worker", "has_disability")),
        ("personal_status", ["female div/dep/mar", "male single"]),
        ("relationship", ["Husband", "Wife", "Own-child", "Not-in-family"]),
        ("v1", ["M", "F"]),
        ("v2", ["White", "Black", "Other"]),
        ("v3", ["Catholic", "Muslim", "None"]),
    ],
)
def test_a_column_is_protected_by_its_name_or_its_levels(name, levels):
    table = pd.DataFrame({"income": range(40), name: (levels * 20)[:40]})
    assert Schema.learn(table).protected == [name]
    if isinstance(levels[0], str):
        dummies = Schema.learn(pd.get_dummies(table))
        assert dummies.protected == dummies.names[1:] != []


def test_words_that_only_look_alike_protect_nothing():
    names = ["mortgage", "wage", "average_balance", "origination_fee", "grace_days", "Essex"]
    table = pd.DataFrame({name: range(12) for name in names})
    table["colour"] = ["white", "black", "red"] * 4
    table["size"] = ["S", "M", "L"] * 4
    table["employer"] = ["Christian Aid", *"abcdefghijk"]
    assert Schema.learn(table).protected == []


@pytest.mark.slow
def test_a_protected_column_changes_only_if_it_is_named():
    X, _ = loans()
    X = X[["income", "age"]].assign(status=np.where(X["owner"], "male", "female"))
    y = (
        X["income"] / 40_000
        + X["age"] / 8
        + 3 * (X["status"] == "male")
        + np.random.default_rng(0).logistic(size=len(X))
        > 8
    )
    model = pipeline(LogisticRegression(), X).fit(X, y)
    rce = BetaRCE(
        model, target=True, distance="l2", weights={"status": 0.05}, random_state=0, **FEW
    ).fit(X, y)
    people = X[~model.predict(X)][:15]

    def changed(**limits):
        result = rce.robustify(people, people, None, Constraints(**limits, realistic=False))
        return set(result.changes()["feature"])

    assert changed() == changed(increase_only="age") == {"income"}
    assert changed(changeable="age") == {"age"}
    assert changed(changeable="all") >= {"age", "status"}
    assert "status" not in changed(changeable="all", immutable="status")
    result = rce.robustify(people, people, constraints=ANYWHERE)
    assert result.evidence()["constraints"] == {"protected": ["age", "status"]}
    assert result.report["detail"].str.contains("(protected)", regex=False).any()
