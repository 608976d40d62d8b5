"""Advice that a person can follow: few, round changes, in plain words."""

import copy
import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support import ANYWHERE, FEW, NARROW, blobs, never_trains, pipeline

from betarce_plugins import BetaRCE, Constraints


def varied(lender, **settings):
    rce = copy.copy(lender.rce)
    vars(rce).update(settings)
    return rce


def moved(result):
    return result.counterfactuals != result.factuals


@pytest.fixture(scope="module")
def borrowers():
    """The model reads the ratio of two columns that it is also given."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"debt": rng.integers(5, 50, 300), "income": rng.integers(20, 90, 300)})
    X["ratio"] = RATIO["ratio"](X)
    y = (X["ratio"] + rng.logistic(0, 0.1, 300) < 0.5).astype(int)
    model = pipeline(LogisticRegression(), X).fit(X, y)
    return BetaRCE(model, random_state=0, **FEW, **NARROW).fit(X, y), X[model.predict(X) == 0][:4]


RATIO = {"ratio": lambda rows: rows["debt"] / rows["income"]}


def test_a_fee_buys_fewer_changes_but_is_no_part_of_the_reported_distance(lender):
    free, dear = (
        varied(lender, change_cost=fee, distance="l2", constraints=ANYWHERE).robustify(
            lender.factuals, lender.factuals
        )
        for fee in (0, 0.3)
    )
    assert dear.report["n_changed"].mean() < free.report["n_changed"].mean() - 0.5
    spans = np.ptp(lender.X[["income", "bmi", "age"]].to_numpy(), axis=0)
    steps = (dear.counterfactuals[["income", "bmi", "age"]] - dear.factuals).dropna(axis=1)
    numeric = (steps[["income", "bmi", "age"]].astype(float) / spans).pow(2).sum(axis=1)
    switches = moved(dear)[["education", "job", "owner"]].sum(axis=1)
    assert np.allclose(dear.report["cost_after"], np.sqrt(numeric + switches))


def test_a_feature_that_the_base_changed_is_cheaper_than_a_new_one():
    X, y = blobs(400)
    rce = BetaRCE(LogisticRegression().fit(X, y), change_cost=0.2, random_state=0, **FEW).fit(X, y)
    result = rce.robustify([[0.5, -0.5], [-0.5, 0.5]], [[-0.5, -0.5]] * 2, 1, ANYWHERE)
    assert moved(result).to_numpy().tolist() == [[True, False], [False, True]]
    assert list(result.report["added"]) == [(), ()]


def test_weights_steer_the_move_and_count_in_the_distance(lender):
    people = lender.factuals.assign(bmi=38.0, income=45_000)
    limits = Constraints(immutable=["age", "education", "job", "owner"])
    result = varied(lender, weights={"income": 50}).robustify(people, people, "yes", limits)
    plain = lender.rce.robustify(people, people, "yes", limits)
    assert result.counterfactuals["income"].mean() < plain.counterfactuals["income"].mean() - 5000
    steps = (result.counterfactuals[["income", "bmi"]] - people[["income", "bmi"]]).abs()
    spans = np.ptp(lender.X[["income", "bmi"]].to_numpy(), axis=0)
    assert np.allclose(result.report["cost_after"], steps / spans @ [50, 1])


def test_a_base_off_its_step_is_repaired_and_an_untouched_value_is_left_alone(lender):
    limits = Constraints(steps={"income": 2500, "bmi": 0.5}, immutable=["bmi"], realistic=False)
    result = lender.rce.robustify(lender.bases, lender.factuals, constraints=limits)
    assert list(result.report["status"]) == ["moved"] * 6
    assert (result.counterfactuals["income"] % 2500 == 0).all()
    assert result.counterfactuals["bmi"].equals(lender.factuals["bmi"])


def test_one_step_within_the_range_is_enough(lender):
    person = lender.factuals[:1].assign(income=30_123, bmi=22.0)
    frozen = [name for name in person if name != "income"]
    limits = Constraints(
        frozen, increase_only=["income"], steps={"income": 80_000}, realistic=False
    )
    assert list(lender.rce.robustify(person, person, "yes", limits).counterfactuals.income) == [
        80_000
    ]


def test_limits_that_force_too_many_changes_are_reported(lender):
    limits = Constraints(
        ranges={"age": (75, 80), "bmi": (18, 18.5)}, max_changed=1, changeable="all"
    )
    person = lender.factuals[:1].assign(age=30, bmi=30.0)
    report = lender.rce.robustify(person.assign(age=78), person, "yes", limits).report
    assert list(report["status"]) == ["infeasible"]
    assert "['bmi', 'age'] must all change" in report["detail"].iloc[0]


def test_a_derived_feature_follows_and_is_neither_costed_nor_counted(borrowers):
    rce, people = borrowers
    limits = Constraints(
        derived=RATIO, max_changed=1, ranges={"ratio": (0.2, None)}, realistic=False
    )
    result = rce.robustify(people.assign(ratio=0.0), people, 1, limits)
    rows = result.counterfactuals
    assert len(rows) == 4 and rows["ratio"].equals(rows["debt"] / rows["income"])
    assert rows["ratio"].min() >= 0.2
    assert list(result.report["n_changed"]) == [1] * 4
    steps = (rows - people).abs()
    assert np.allclose(result.report["cost_after"], steps["debt"] / 44 + steps["income"] / 69)


def test_a_derived_feature_follows_the_landing_point_and_the_evidence_says_so(borrowers):
    rce, people = copy.copy(borrowers[0]), borrowers[1]
    rce.tolerance = {"debt": 4}
    result = rce.robustify(people, people, 1, Constraints(derived=RATIO))
    misses = [result.counterfactuals.eval(f"debt = debt + {miss}") for miss in range(-4, 5)]
    assert np.mean([rce.model.predict(rows.assign(**RATIO)) for rows in misses]) > 0.85
    evidence = json.loads(json.dumps(result.evidence()))
    assert evidence["claim"]["tolerance"] == {"debt": 4}
    borrowers[0].check(evidence, derived=RATIO)
    with pytest.raises(ValueError, match="Pass derived="):
        rce.check(evidence)


def test_constraints_for_each_person_as_a_list_or_a_function(lender):
    def own(factual):
        assert isinstance(factual["age"], int)
        ranges = {"income": (None, 1.2 * factual["income"])}
        return Constraints(ranges=ranges, changeable="all", realistic=False)

    factuals = lender.factuals.copy()
    factuals.iloc[2, factuals.columns.get_loc("education")] = "unheard of"
    by_function = lender.rce.robustify(lender.bases, factuals, constraints=own)
    listed = [own(row) for _, row in lender.factuals.iterrows()]
    by_list = lender.rce.robustify(lender.bases, factuals, constraints=listed)
    assert by_function.report.equals(by_list.report) and by_list.report["certified"].sum() > 3
    assert (by_list.counterfactuals["income"] <= 1.2 * by_list.factuals["income"]).all()
    first = by_list.evidence()["rows"][0]["constraints"]
    assert first == {"ranges": {"income": [None, 1.2 * factuals["income"].iloc[0]]}}


def test_advice_is_plain_sentences_with_every_digit(lender):
    person = lender.factuals[:1].assign(income=52_000, bmi=33.6, education="School", owner=False)
    base = person.assign(income=88_000, bmi=19.0, education="Bachelor")
    result = varied(lender, tolerance={"income": 500}).robustify(base, person, "yes", ANYWHERE)
    assert result.advice().tolist() == [
        [
            "Raise income from 52,000 to 88,000 (within 500)",
            "Lower bmi from 33.6 to 19",
            "Change education from School to Bachelor",
        ]
    ]
    assert "Lower bmi from 33.6 to 19<br>" in result._repr_html_()
    assert lender.rce.robustify(base, base, "yes").advice().tolist() == [[]]


def test_no_leeway_is_stated_that_would_cover_changing_nothing(lender):
    person = lender.factuals[:1].assign(income=87_600, bmi=19.0, education="Bachelor")
    rce = varied(lender, tolerance={"income": 500})
    result = rce.robustify(person.assign(income=88_000), person, "yes", ANYWHERE)
    assert result.advice().tolist() == [["Raise income from 87,600 to 88,000"]]


def test_a_column_without_a_precision_still_gets_readable_advice():
    X, y = blobs()
    rce = BetaRCE(LogisticRegression().fit(X, y), random_state=0, **FEW).fit(X, y)
    result = rce.robustify(
        [[-0.123456789, -0.5]], target=1, constraints=Constraints([1], realistic=False)
    )
    advised = result.counterfactuals.iloc[0, 0]
    assert advised == round(advised, 4)
    assert result.advice().tolist() == [[f"Raise column 0 from -0.1235 to {advised} (within 0.12)"]]


def test_the_table_keeps_every_row_and_every_name():
    X, y = blobs()
    X = pd.DataFrame({"status": (X[:, 0] * 100).astype(int), "debt": X[:, 1].round(1)})
    rce = BetaRCE(LogisticRegression().fit(X, y), random_state=0, **FEW).fit(X, y)
    rows = pd.DataFrame({"status": [-50, np.nan], "debt": [0.1, np.nan]}, index=["a", "b"])
    result = rce.robustify(rows, target=1, constraints=Constraints(["debt"]))
    written = pd.read_csv(io.StringIO(result.table().to_csv()), index_col=0, dtype=str).fillna("")
    assert list(written["status"]) == [str(result.counterfactuals["status"].iloc[0]), ""]
    assert list(written["certificate_status"]) == ["moved", "no_counterfactual"]
    assert list(written["advice"]) == [result.advice()["a"][0], ""]
    assert list(written["added"]) == ["status", ""]


ALL_BUT_INCOME = ["bmi", "age", "education", "job", "owner"]


@pytest.mark.parametrize(
    ("limits", "obstacle"),
    [
        (Constraints(ALL_BUT_INCOME, {"income": (None, 30_000)}), "'income' (ranges)"),
        (Constraints(ALL_BUT_INCOME, decrease_only=["income"]), "'income' (decrease_only)"),
        (Constraints(only_base_changes=True), "'income' (only_base_changes)"),
        (Constraints(predicate=lambda rows: rows["age"] < 0), "the predicate"),
    ],
)
def test_detail_names_what_is_in_the_way(lender, limits, obstacle):
    person = lender.factuals[:1].assign(income=22_000, bmi=30.0)
    report = lender.rce.robustify(person, person, "yes", limits).report
    assert not report["certified"].any()
    assert f"in the way is {obstacle}" in report["detail"].iloc[0]


def test_a_tolerance_that_nothing_can_meet_is_named(lender):
    rce = varied(lender, tolerance={"income": 500_000})
    report = rce.robustify(lender.bases[:1], lender.factuals[:1]).report
    assert "no training row is safe enough" in report["detail"].iloc[0]


def test_the_new_settings_survive_saving(lender, tmp_path):
    rce = varied(lender, tolerance=0.02, weights={"bmi": 2}, change_cost=0.1)
    rce.save(tmp_path / "rce")
    reports = [r.robustify(lender.bases).report for r in (rce, BetaRCE.load(tmp_path / "rce"))]
    assert reports[0].equals(reports[1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tolerance": 500}, "share of each number's range"),
        ({"tolerance": {"incme": 5}}, "Did you mean 'income'"),
        ({"tolerance": {"education": 1}}, "only a number"),
        ({"tolerance": {"income": -1}}, "0 or more"),
        ({"weights": {"incme": 5}}, "Did you mean 'income'"),
        ({"weights": {"income": 2}, "distance": lambda a, b: 0}, "distance function"),
        ({"change_cost": -0.1}, "change_cost"),
    ],
)
def test_bad_settings_fail_before_any_training(lender, settings, message):
    with pytest.raises(ValueError, match=message):
        BetaRCE(lender.model, trainer=never_trains, **settings).fit(lender.X, lender.y)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Constraints(steps={"incme": 5}), "Did you mean 'income'"),
        (lambda: Constraints(steps={"income": 0}), "more than 0"),
        (lambda: Constraints(steps={"income": 2.5}), "only multiples of 1"),
        (lambda: Constraints(steps={"education": 1}), "no number"),
        (lambda: Constraints(max_changed=0), "at least 1"),
        (lambda: Constraints(only_base_changes=True), "original rows as factuals="),
        (lambda: Constraints(["bmi"], derived={"bmi": len}), "immutable names it too"),
        (lambda: Constraints(derived={"bmi": len}), "one value for each"),
        (lambda: [Constraints()], "1 constraints for 6 rows"),
        (lambda: lambda factual: {"immutable": ["age"]}, "must return a Constraints"),
    ],
)
def test_bad_constraints(lender, build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lender.rce.robustify(lender.bases, constraints=build())
