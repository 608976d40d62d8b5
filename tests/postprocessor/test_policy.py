"""A policy is stated once, and every method, file and sentence keeps to it."""

import json
import pickle
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier
from support import TINY, Page, banked, blobs, never_trains, pipeline

from betarce_plugins import BetaRCE, Constraints, Policy, TopShare, backtest, empirical_robustness
from betarce_plugins.features.words import Words
from betarce_plugins.review.records import checksum

LIMITS = Constraints(changeable=["income", "bmi"], realistic=False)
LABELS = {"income": "yearly income", "education": "schooling", "yes": "approved"}
POLICY = Policy("yes", TopShare(0.3), LIMITS, LABELS, {"income": "€{:,.0f}"})


def under(lender, **fields):
    return lender.rce.with_params(target=None, policy=replace(POLICY, **fields))


def chances(model, rows):
    return model.predict_proba(rows)[:, 1]


def in_top(model, rows, X, share=0.3):
    return chances(model, rows) >= np.quantile(chances(model, X), 1 - share)


@pytest.fixture(scope="module")
def people(lender):
    """Two whom `predict` accepts and the policy rejects, one that both reject, and one accepted."""
    p = chances(lender.model, lender.X)
    return lender.X.iloc[[np.abs(p - each).argmin() for each in (0.55, 0.65, 0.35, 0.99)]]


@pytest.fixture(scope="module")
def result(lender, people):
    return under(lender).advise(people, n_options=2)


def test_each_model_votes_at_a_cut_off_of_its_own(lender, result):
    advice, voters = result.counterfactuals, banked(lender.rce)["certification"]
    assert result.people()["answer"].tolist() == ["certified"] * 3 + ["accepted"]
    assert in_top(lender.model, advice, lender.X).all()
    votes = np.sum([in_top(model, advice, lender.X) for model in voters], axis=0)
    assert result.report.query("certified")["agreeing"].tolist() == votes.tolist()
    assert votes.min() < len(voters)  # or else the advice would be needlessly far
    cutoff = np.quantile(chances(lender.model, lender.X), 0.7)
    assert under(lender).cutoff_ == {"yes": cutoff} and set(result.report["threshold"]) == {cutoff}
    assert "'approved', at the cut-off that accepts 30% of" in result.summary()


def test_every_method_keeps_to_the_policy(lender, people):
    rce, as_arguments = under(lender), ("yes", LIMITS)
    stated = {"threshold": TopShare(0.3)}
    assert rce.screen(people)["prediction"].tolist() == ["no", "no", "no", "yes"]
    assert rce.verify(people)["status"].tolist() == ["invalid"] * 3 + ["unchanged"]
    expected = lender.rce.robustify(people, people, *as_arguments, **stated).counterfactuals
    assert rce.robustify(people, people).counterfactuals.equals(expected)
    expected = lender.rce.tradeoff(people, people, *as_arguments, deltas=[0.8], **stated)
    assert rce.tradeoff(people, people, deltas=[0.8]).equals(expected)


def test_a_calls_arguments_come_first(lender, people):
    rce = under(lender)
    lenient = rce.advise(people, threshold=0.5, constraints=Constraints(changeable=["bmi"]))
    assert lenient.people()["answer"].tolist()[:2] == ["accepted"] * 2
    assert set(lenient.changes()["feature"]) == {"bmi"}
    with pytest.raises(ValueError, match="is for its target 'yes', but this call asks for 'no'"):
        under(lender, threshold=0.3).advise(people, "no")


def test_a_saved_fit_keeps_the_policy_and_its_cut_offs(lender, people, result, tmp_path):
    rce = under(lender)
    rce.save(tmp_path / "rce")
    for loaded in (BetaRCE.load(tmp_path / "rce"), pickle.loads(pickle.dumps(rce))):
        assert loaded.policy == POLICY
        assert loaded.advise(people, n_options=2).table().equals(result.table())
    evidence = json.loads(json.dumps(result.evidence()))
    loaded.check(evidence)
    assert evidence["policy"] == {
        "target": "yes",
        "threshold": {"name": "TopShare", "share": 0.3},
        "labels": LABELS,
        "formats": {"income": "€{:,.0f}"},
    }
    evidence["rows"][0]["threshold"] = 0.1
    for part in (evidence["rows"][0], evidence):
        part["checksum"] = checksum(part)
    with pytest.raises(ValueError, match=r"row 0: threshold is 0\.1"):
        loaded.check(evidence)


def test_a_loaded_fit_needs_its_rows_for_a_new_share_or_model(lender, people, tmp_path):
    X, y, path = lender.X, lender.y, tmp_path / "rce"
    under(lender).save(path)
    loaded, later = BetaRCE.load(path), pipeline(LogisticRegression(), X).fit(X[20:], y[20:])
    with pytest.raises(ValueError, match=r"load\(path, X=X_train\)"):
        loaded.verify(people, threshold=TopShare(0.456))
    with pytest.raises(ValueError, match=r"load\(path, X=X_train\)"):
        loaded.with_model(later)
    with pytest.raises(ValueError, match="not the table of 300 rows"):
        BetaRCE.load(path, X=X.assign(income=X["income"] + 1))
    succeeded = BetaRCE.load(path, X=X).with_model(later)
    assert succeeded.cutoff_ == {"yes": np.quantile(chances(later, X), 0.7)}


def test_other_models_are_cut_too(lender, result):
    X, advice = lender.X, result.counterfactuals
    judges = [pipeline(LogisticRegression(), X).fit(X[i::4], lender.y[i::4]) for i in range(4)]
    expected = np.mean([in_top(judge, advice, X) for judge in judges], axis=0).tolist()
    assert min(expected) < 1 and result.survival(judges)["robust"].tolist() == expected
    measured = empirical_robustness(advice, judges, "yes", threshold=TopShare(0.3), X=X)
    assert measured.tolist() == expected
    with pytest.raises(ValueError, match="Pass the rows on which it is set as X="):
        empirical_robustness(advice, judges, "yes", threshold=TopShare(0.3))


def test_a_cut_off_that_names_the_other_class(lender, people):
    """As for churn: "no" is predicted from 0.3 up, so somebody at 45% is not done."""
    rce = under(lender, threshold={"no": 0.3})
    result = rce.advise(people, n_options=1)
    assert result.people()["answer"].tolist() == ["certified"] * 3 + ["accepted"]
    assert (lender.model.predict_proba(result.counterfactuals)[:, 0] < 0.3).all()
    assert "target: 'approved', with a probability below 0.3 for the class 'no'" in result.summary()
    rce.check(json.loads(json.dumps(result.evidence())))
    assert rce.verify(people, "no")["status"].eq("invalid").tolist() == [False] * 3 + [True]
    bare = lender.rce.robustify(people, threshold=0.3).summary()
    assert "at least 0.3 for the class 'yes', which leaves up to 0.7 for the class 'no'" in bare


def test_a_tie_goes_to_the_class_that_is_named():
    rows = np.zeros((1, 1))
    always = DummyClassifier(strategy="prior").fit(np.zeros((4, 1)), ["a", "b", "b", "b"])
    shares = [empirical_robustness(rows, [always], each, threshold={"a": 0.25}) for each in "ab"]
    assert np.ravel(shares).tolist() == [1, 0]


def test_a_share_that_no_cut_off_gives_is_refused():
    X, y = blobs()
    tree = DecisionTreeClassifier().fit(X, y)
    with pytest.raises(ValueError, match="would accept everybody"):
        empirical_robustness(X, [tree], 1, threshold=TopShare(0.9), X=X)


@pytest.mark.slow
def test_the_backtest_cuts_each_origins_model_on_its_window():
    X, y = blobs(600)
    policy = Policy(1, TopShare(0.2), Constraints(realistic=False))
    rce = BetaRCE(LogisticRegression(), policy=policy, **TINY)
    history = backtest(rce, X, y, window=200, step=200, horizon=1, n_people=15)
    first, second = (LogisticRegression().fit(X[i : i + 200], y[i : i + 200]) for i in (0, 200))
    advice = history.advice.loc[200]
    assert not in_top(first, X[advice.index], X[:200], 0.2).any()
    assert first.predict(X[advice.index]).any()
    assert in_top(first, advice.to_numpy(), X[:200], 0.2).all()
    survival = in_top(second, advice.to_numpy(), X[200:400], 0.2).mean()
    assert history.table["survival"].iloc[0] == survival


def test_labels_and_formats_reach_sentences_plots_and_the_page(lender, people, result, tmp_path):
    income = people["income"].iloc[0]
    said = " ".join(result.table()["advice"])
    assert f"Raise yearly income from €{income:,} to €" in said and "Raise income" not in said
    assert "free to change: ['yearly income', 'bmi']" in result.summary()
    tight = Constraints(changeable=["income"], reach={"income": 100}, realistic=False)
    odd = pd.concat([people[:1], people[:1].assign(education="PhD")])
    details = under(lender).advise(odd, constraints=tight).people()["detail"].tolist()
    assert "'yearly income' (reach), which would have to rise to about €" in details[0]
    assert "'schooling' is 'PhD'" in details[1]

    pytest.importorskip("matplotlib")
    from betarce_plugins.plotting import plot_boundaries

    ax = plot_boundaries(result, features=["income", "bmi"])
    assert (ax.get_xlabel(), ax.xaxis.get_major_formatter()(5e4, 0)) == ("yearly income", "€50,000")
    result.write_report(tmp_path / "page.html")
    text = Page(tmp_path / "page.html").text
    for words in ("The goal is 'approved'", "Free to change: yearly income", f"from €{income:,}"):
        assert words in text


@pytest.mark.parametrize(
    ("template", "value", "expected"),
    [
        ("€{:,.0f}", 52_000, "€52,000"),
        ("€{:,.0f}", 52_340.57, "€52,340.57"),
        ("{:.0%}", 0.355, "35.5%"),
        ("{:.1%}", 0.07, "7.0%"),
        ("{} months", 24.0, "24 months"),
        ("{:d} {{m}}", -3.0, "-3 {m}"),
        ("{0:.2g}", 0.123, "0.123"),
    ],
)
def test_a_format_never_rounds_a_certified_value(template, value, expected):
    assert Words({}, {"x": template}).number("x", value) == expected


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"threshold": 70}, "between 0 and 1"),
        ({"threshold": {"yes": 0.3, "no": 0.7}}, "one class and a probability"),
        ({"threshold": {"Yes": 0.3}}, "not a class of the model. Did you mean 'yes'"),
        ({"target": ["yes", "no"]}, "one target for everybody"),
        ({"constraints": [LIMITS]}, "cannot be a list"),
        ({"constraints": Constraints(immutable=["wage"])}, "no feature 'wage'"),
        ({"labels": {"incom": "pay"}}, "Did you mean 'income'"),
        ({"labels": {"income": None}}, "must be some text"),
        ({"formats": {"education": "{}"}}, "no numeric feature"),
        ({"formats": {"income": "%d"}}, "one field for the number"),
        ({"formats": {"income": "{:s}"}}, "one field for the number"),
    ],
)
def test_a_bad_policy_fails_before_any_training(lender, fields, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rce = BetaRCE(lender.model, policy=replace(POLICY, **fields), trainer=never_trains)
        rce.fit(lender.X, lender.y)


def test_a_policy_that_cannot_apply_is_refused(lender):
    X, y = blobs()
    with pytest.raises(ValueError, match="Both target= and the policy"):
        BetaRCE(lender.model, target="no", policy=POLICY)
    with pytest.raises(FrozenInstanceError):
        POLICY.target = "no"
    policies = {"both a column and a class": Policy(labels={1: "approved"})}
    policies["gives only labels"] = Policy(1, TopShare(0.5))
    for message, policy in policies.items():
        with pytest.raises(ValueError, match=message):
            BetaRCE(RidgeClassifier().fit(X, y), policy=policy, trainer=never_trains).fit(X, y)
