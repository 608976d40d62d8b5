"""An answer for everybody: distinct options, a best effort, and what is in the way."""

import json
import pickle
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from support import ANYWHERE, FEW, NARROW, TINY

from betarce_plugins import BetaRCE, Between, Constraints, backtest, empirical_robustness

NAMES = ["income", "savings", "tenure", "score"]
FREE = Constraints(changeable=NAMES, realistic=False)


def table(n_rows=500, seed=0):
    """Any of four numbers can make up for the others. The past weighs too, but is fixed."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 5)).round(2), columns=[*NAMES, "past"])
    merit = X @ [1.2, 1.1, 1, 0.9, 1.5]
    return X, (merit + rng.logistic(size=n_rows) > 0).astype(int), merit


@pytest.fixture(scope="module")
def world():
    X, y, merit = table()
    model = LogisticRegression().fit(X, y)
    rce = BetaRCE(model, target=1, constraints=FREE, random_state=0, **FEW, **NARROW).fit(X, y)
    people = X[merit.between(-1.5, -0.7) & (model.predict(X) == 0)][:6]
    return SimpleNamespace(X=X, y=y, model=model, rce=rce, people=people, result=rce.advise(people))


def tight(amount, changeable=("income",)):
    return Constraints(
        changeable=changeable, reach=dict.fromkeys(changeable, amount), realistic=False
    )


def test_options_are_distinct_and_the_cheapest_comes_first(world):
    report, rows = world.result.report, world.result.counterfactuals
    assert report["person"].tolist() == np.repeat(range(6), 3).tolist()
    assert report["option"].tolist() == [1, 2, 3] * 6 and report["certified"].all()
    assert rows.index.equals(world.people.index.repeat(3))
    for label, person in world.people.iterrows():
        steps = (rows.loc[label] - person).abs() / (world.X.max() - world.X.min())
        assert steps.idxmax(axis=1).nunique() == 3
        assert report.loc[label, "cost_after"].is_monotonic_increasing
        assert np.allclose(report.loc[label, "cost_after"], steps.sum(axis=1))
        sets = [set(steps.columns[moved]) for moved in steps.to_numpy() > 0]
        assert not any(one <= other for one, other in permutations(sets, 2))


def test_each_option_shows_the_probability_before_and_after(world):
    report, result = world.result.report, world.result
    for name, rows in {"before": result.factuals, "after": result.counterfactuals}.items():
        assert np.allclose(report[f"probability_{name}"], world.model.predict_proba(rows)[:, 1])


def test_fewer_options_beat_a_padded_list(world):
    result = world.rce.advise(
        world.people, constraints=tight(9, ["income", "savings"]), n_options=5
    )
    assert set(result.people()["n_options"]) <= {1, 2} and result.report["certified"].all()


def test_a_person_gets_the_same_options_alone_and_twice(world):
    twice = world.rce.advise(world.people.iloc[[2, 2]])
    expected = world.result.counterfactuals.loc[world.people.index[2]]
    assert twice.counterfactuals.equals(pd.concat([expected] * 2))
    assert twice.people()["person"].tolist() == [0, 1]


@pytest.fixture(scope="module")
def mixed(world):
    """One person for each answer."""
    start = {"income": 0.0, "savings": 0.0, "tenure": 0.0, "score": 0.0}
    weights = world.model.coef_[0]
    edge = -world.model.intercept_[0] / weights[4]
    pasts = [1, edge - 0.05, edge - 0.68 * weights[0] / weights[4], -1.4, "much", np.nan]
    people = pd.DataFrame([{**start, "past": past} for past in pasts], index=list("abcdef"))
    people["case"] = range(100, 106)
    return people, world.rce.advise(people, constraints=tight(0.7))


def test_everybody_gets_an_answer_with_a_sentence(mixed):
    lines = mixed[1].people()
    answers = ["accepted", "certified", "best_effort", "out_of_reach", "unreadable", "unreadable"]
    assert lines["answer"].tolist() == answers and lines.index.tolist() == list("abcdef")
    assert lines["n_options"].tolist() == [0, 1, 0, 0, 0, 0]
    assert lines["detail"].str.match(r"[A-Z].*\.$").all() and "'much'" in lines["detail"]["e"]
    assert (
        mixed[1].summary().startswith("1 of 5 people who need it have certified advice; 1 option ")
    )


def test_a_best_effort_is_never_taken_for_certified_advice(world, mixed, tmp_path):
    result = mixed[1]
    line, effort = result.report.loc["c"], result.best_effort
    assert effort.index.tolist() == ["c"] and effort["case"].tolist() == [102]
    assert world.model.predict(effort.drop(columns="case")).all() and effort["income"]["c"] <= 0.7
    assert line["best_effort"] and not line["certified"] and 0 < line["lower_bound"] < 0.8
    assert result.counterfactuals.index.tolist() == ["b"] and result.advice()["c"] == []
    assert pd.isna(result.table().loc["c", "income"])
    assert (
        f"not certified, can claim only {int(100 * line['lower_bound'])}%"
        in result.people()["detail"]["c"]
    )
    recorded = result.evidence()["rows"][2]
    assert recorded["counterfactual"] is None and recorded["uncertified"]["income"] > 0
    pytest.importorskip("matplotlib")
    result.write_report(tmp_path / "page.html")
    assert "<b>Not certified.</b> It can claim" in (tmp_path / "page.html").read_text("utf-8")


def test_check_recounts_options_and_best_efforts(world, mixed):
    from betarce_plugins.review.records import checksum

    world.rce.check(json.loads(json.dumps(world.result.evidence())))
    evidence = json.loads(json.dumps(mixed[1].evidence()))
    world.rce.check(evidence)
    evidence["rows"][2]["lower_bound"] = 0.79
    for part in (evidence["rows"][2], evidence):
        part["checksum"] = checksum(part)
    with pytest.raises(ValueError, match=r"row 2: lower_bound is 0\.79"):
        world.rce.check(evidence)


def test_the_needed_value_is_enough(world, mixed):
    people, result = mixed
    lines = result.obstacles()
    assert lines[["person", "feature", "limit", "setting"]].to_numpy().tolist() == [
        [2, "income", 0.7, "reach"],
        [3, "income", 0.7, "reach"],
    ]
    assert (
        f"rise to about {lines['needed']['c']:g} where the limit is 0.7"
        in result.report["detail"]["c"]
    )
    wider = [tight(needed) for needed in lines["needed"]]
    assert world.rce.advise(people[2:4], constraints=wider).report["certified"].all()


def test_limits_that_are_in_the_way_together_or_a_fixed_feature_are_named(world):
    person = world.people[:1].assign(income=0.0, savings=0.0, tenure=0.0, score=0.0, past=-2.7)
    lines = world.rce.advise(person, constraints=tight(0.1, NAMES[:2])).obstacles()
    assert set(lines["feature"]) == set(NAMES[:2]) and not lines["enough_alone"].any()
    assert world.model.predict(person.assign(**dict(zip(lines["feature"], lines["needed"])))).all()
    result = world.rce.advise(person, constraints=tight(9, ["score"]))
    first = result.obstacles().iloc[0]
    assert (first["feature"], first["setting"]) == ("past", "not in changeable")
    assert (
        np.isnan(first["needed"]) and "weighs most is 'past'" in result.people()["detail"].iloc[0]
    )


def test_robustify_has_one_best_effort_for_a_person_with_several_rows(world, mixed):
    people = mixed[0].loc[["c", "c", "b", "d"]]
    result = world.rce.robustify(people, people, constraints=tight(0.7))
    assert result.best_effort.index.tolist() == ["c"] and result.report["best_effort"].sum() == 1
    assert result.people()["answer"].tolist() == ["best_effort", "certified", "out_of_reach"]
    assert result.obstacles()["person"].tolist() == [0, 3]


def test_contradictory_limits_and_an_empty_table_still_give_a_line_each(world):
    limits = Constraints(changeable=NAMES, ranges={"income": (50, 60)})
    assert (
        world.rce.advise(world.people[:2], constraints=limits).report["status"].tolist()
        == ["infeasible"] * 2
    )
    nobody = world.rce.advise(world.people[:0])
    assert len(nobody.people()) == len(nobody.obstacles()) == len(nobody.best_effort) == 0


def test_a_row_on_which_the_model_fails_does_not_stop_the_others(world):
    def picky(rows):
        if (rows["past"] == 7).any():
            raise KeyError("no such band")
        return world.model.predict(rows)

    models = [LogisticRegression().fit(*table(200, seed)[:2]) for seed in range(1, 9)]
    rce = BetaRCE(picky, target=1, models=models, **TINY).fit(world.X)
    lines = rce.advise(world.people.assign(past=[0, 0, 7, 0, 0, 0]), constraints=FREE).people()
    assert (lines["answer"] == "unreadable").tolist() == [False, False, True, False, False, False]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"constraints": ANYWHERE}, r"changeable=.*The features are \['income', 'savings'"),
        ({"n_options": 0}, "n_options"),
        ({"n_options": 21}, "n_options"),
        ({"target": {0, 1}}, "but not all"),
        ({"target": [0, 1]}, "pass a set"),
    ],
)
def test_bad_input_is_refused(world, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        world.rce.advise(world.people, **arguments)


def test_options_of_needs_one_factual_for_each_label(world):
    with pytest.raises(ValueError, match="their factuals differ"):
        world.rce.robustify(world.people, world.people, options_of=[0] * 6)
    with pytest.raises(ValueError, match="options_of needs the factuals"):
        world.rce.robustify(world.people, options_of=range(6))


@pytest.mark.parametrize("threshold", [None, 0.7])
def test_a_set_of_classes_is_one_target(threshold):
    X, _, merit = table()
    y = pd.cut(
        merit + np.random.default_rng(1).normal(size=len(X)), [-99, -1, 1, 99], labels=list("CBA")
    ).astype(str)
    model = LogisticRegression().fit(X, y)
    rce = BetaRCE(model, target={"A", "B"}, random_state=0, **FEW, **NARROW).fit(X, y)
    people = pd.concat([X[merit.between(-2.5, -1.8)][:2], X[merit > 3][:1]])
    result = rce.advise(people, constraints=FREE, threshold=threshold)
    rows = result.counterfactuals
    assert result.people()["answer"].tolist() == ["certified", "certified", "accepted"]
    assert set(model.predict(rows)) == {"B"} and "the class 'A' or 'B'" in result.summary()
    either = model.predict_proba(rows)[:, :2].sum(axis=1)
    assert np.allclose(result.report["probability_after"].dropna(), either) and min(either) > (
        threshold or 0
    )
    assert set(result.table()["target"]) == {"A or B"}
    assert empirical_robustness(rows, [model], {"A", "B"}, threshold=threshold).all()
    rce.check(json.loads(json.dumps(result.evidence())))


@pytest.mark.parametrize("model", [LinearRegression(), RidgeClassifier()], ids=["value", "label"])
def test_a_model_without_probabilities_gets_options_too(world, model):
    target = 1 if isinstance(model, RidgeClassifier) else Between(0.6, None)
    rce = BetaRCE(model.fit(world.X, world.y), target=target, **TINY).fit(world.X, world.y)
    report = rce.advise(world.people[:1], constraints=FREE).report
    assert report["certified"].all() and len(report) > 1
    assert (
        report["probability_after"].isna().all()
        if target == 1
        else report["prediction_after"].min() >= 0.6
    )


def test_options_survive_saving_pickling_and_new_models(world, mixed, tmp_path):
    world.rce.save(tmp_path / "rce")
    assert BetaRCE.load(tmp_path / "rce").advise(world.people).table().equals(world.result.table())
    again = pickle.loads(pickle.dumps(mixed[1]))
    assert again.people().equals(mixed[1].people()) and again.best_effort.equals(
        mixed[1].best_effort
    )
    held = world.result.survival(world.rce.sample_models(world.X, world.y, 20, 0))
    assert held["position"].tolist() == list(range(18)) and held["robust"].mean() > 0.85


def test_polars_rows_say_whose_they_are(world):
    pl = pytest.importorskip("polars")
    X = pl.from_pandas(world.X)
    rce = BetaRCE(LogisticRegression().fit(X, world.y), target=1, **TINY).fit(X, world.y)
    result = rce.advise(pl.from_pandas(world.people[:2]), constraints=FREE, n_options=2)
    assert result.counterfactuals["person"].to_list() == result.report["person"].tolist() != [0, 1]
    assert result.best_effort.columns == ["position", "person", *X.columns]


@pytest.mark.slow
def test_a_backtest_judges_every_option(world):
    spans = {"step": 250, "horizon": 1, "n_people": 4}
    single, several = (
        backtest(world.rce, world.X, world.y, n_options=n, **spans) for n in (None, 3)
    )
    assert several.table["n_advice"][0] > 2 * single.table["n_advice"][0] > 0
    assert several.table[["n_bases", "base_cost"]].equals(single.table[["n_bases", "base_cost"]])


def test_a_weak_first_base_does_not_cost_the_person_their_other_options(world):
    person = world.people.iloc[[0, 0, 0]]
    limits = [tight(0.01), tight(9, ["savings"]), tight(9, ["tenure"])]
    report = world.rce.robustify(person, person, None, limits, options_of=[0, 0, 0]).report
    assert report["status"].tolist() == ["no_further_option", "moved", "moved"]


def test_somebody_who_is_accepted_gets_no_best_effort_and_no_obstacle(world):
    chances = world.model.predict_proba(world.X)[:, 1]
    barely = world.X.iloc[[np.where(chances > 0.5, chances, 1).argmin()]]
    result = world.rce.robustify(barely, barely, constraints=tight(0))
    assert result.report["status"].tolist() == ["not_certified"]
    assert result.people()["answer"].tolist() == ["accepted"]
    assert len(result.best_effort) == len(result.obstacles()) == 0
