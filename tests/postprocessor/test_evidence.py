import base64
import copy
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import randint
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from support import FEW, NARROW, Page, blobs, pipeline

from betarce_plugins import (
    AddData,
    Architecture,
    BetaRCE,
    Between,
    Bootstrap,
    Constraints,
    Mixture,
    ModelMismatchWarning,
    Turnover,
)
from betarce_plugins.review.records import checksum


@pytest.fixture(scope="module")
def result(lender):
    bases = lender.bases.copy()
    bases.iloc[2, bases.columns.get_loc("education")] = "PhD"
    limits = Constraints(immutable=["age"], ranges={"income": (None, 88_000)})
    return lender.rce.robustify(bases, lender.factuals, constraints=limits)


def through_text(evidence):
    return json.loads(json.dumps(evidence, allow_nan=False))


def test_the_record_states_the_claim_and_every_row(lender, result):
    evidence = result.evidence()
    assert evidence == through_text(evidence)
    assert (evidence["format"], evidence["version"]) == ("betarce-evidence", 2)
    claim = evidence["claim"]
    assert [claim[name] for name in ("delta", "confidence", "votes_needed")] == [0.8, 0.9, 19]
    assert evidence["space"]["changes"] == [{"name": "Bootstrap"}, {"name": "Seed"}]
    given = {"immutable": ["age"], "ranges": {"income": [None, 88_000]}}
    assert evidence["constraints"] == {**given, "realistic": True}
    assert evidence["data"]["n_rows"] == len(lender.X)
    rows = evidence["rows"]
    assert [row["index"] for row in rows] == list(lender.factuals.index)
    assert [row["factual"] for row in rows] == lender.factuals.to_dict("records")
    assert (rows[2]["status"], rows[2]["counterfactual"]) == ("unknown_category", None)
    del rows[2]
    assert [row["counterfactual"] for row in rows] == result.counterfactuals.to_dict("records")
    assert [row["agreeing"] for row in rows] == list(result.report["agreeing"].dropna())
    assert {row["target"] for row in rows} == {"yes"}


@pytest.mark.slow
def test_another_process_recounts_it(lender, result, tmp_path):
    lender.rce.save(tmp_path / "rce")
    # As another program might write it: keys in another order, and 1.0 as 1.
    text = json.dumps(result.evidence(), sort_keys=True)
    (tmp_path / "evidence").write_text(re.sub(r"(\d)\.0([,}])", r"\1\2", text))
    code = (
        "import json, betarce_plugins as b;"
        "b.BetaRCE.load('rce').check(json.load(open('evidence'))); print('checked')"
    )
    assert b"checked" in subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)


def put(evidence, path, value):
    *parents, last = path
    for key in parents:
        evidence = evidence[key]
    evidence[last] = value


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("rows", 1, "counterfactual", "income"), 21_000, "row 1 is not certified by the recount"),
        (("rows", 1, "counterfactual", "education"), "PhD", "row 1 .* training data lacks"),
        (("rows", 3, "agreeing"), 18, "row 3: agreeing is 18 in the evidence"),
        (("rows", 3, "lower_bound"), 0.99, "row 3: lower_bound is 0.99"),
        (("rows", 0, "target"), "no", "row 0 is not certified"),
        (("rows", 2, "certified"), True, "cannot be recounted"),
        (("claim", "delta"), 0.88, "claim: votes_needed is 19 in the evidence, but 20"),
        (("claim", "delta"), 0.99, "needs at least"),
        (("claim", "guarantee"), "paper", "claim: guarantee"),
        (("space", "changes"), [{"name": "Turnover", "share": 1}], "space .*: changes"),
    ],
)
def test_an_edit_fails_even_with_forged_checksums(lender, result, path, value, message):
    evidence = result.evidence()
    put(evidence, path, value)
    for part in [*evidence["rows"], evidence]:
        part["checksum"] = checksum(part)
    with pytest.raises(ValueError, match=message):
        lender.rce.check(evidence)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda e: put(e, ("rows", 4, "factual", "age"), 1), "row 4 was edited"),
        (lambda e: put(e, ("rows", 4, "counterfactual", "bmi"), 1), "row 4 was edited"),
        (lambda e: e["rows"].pop(2), "rows were added, removed"),
        (lambda e: e["constraints"].clear(), "constraints"),
        (lambda e: e.pop("claim"), "lacks 'claim'"),
        (lambda e: e.update(version=3), "Upgrade"),
        (lambda e: e.clear(), "does not come from"),
    ],
)
def test_an_edit_that_keeps_the_votes_fails_too(lender, result, edit, message):
    evidence = result.evidence()
    edit(evidence)
    with pytest.raises(ValueError, match=message):
        lender.rce.check(evidence)
    lender.rce.check(result.evidence())


@pytest.mark.slow
def test_another_fit_names_what_differs(lender, result):
    X, y, evidence = lender.X, lender.y, result.evidence()
    with pytest.raises(ValueError, match="the sampled models") as error:
        BetaRCE(lender.model, random_state=1, **FEW, **NARROW).fit(X, y).check(evidence)
    assert "the deployed model" not in str(error.value) and "training data" not in str(error.value)
    next_model = pipeline(LogisticRegression(), X).fit(X[1:], y[1:])
    with pytest.raises(ValueError, match="the deployed model"):
        lender.rce.with_model(next_model).check(evidence)
    X = X.assign(age=np.r_[X["age"][:-1], 44])
    with pytest.raises(ValueError, match="the training data"):
        BetaRCE(lender.model, random_state=0, **FEW).fit(X, y).check(evidence)


def test_the_claim_is_that_of_the_call(lender, result):
    rce = copy.copy(lender.rce)
    rce.delta = 0.6
    lenient = rce.robustify(lender.bases).evidence()
    assert (lenient["claim"]["delta"], result.evidence()["claim"]["delta"]) == (0.6, 0.8)
    lender.rce.check(lenient)


@pytest.mark.slow
def test_it_holds_no_training_row_and_no_address_in_memory(tmp_path):
    X, y = blobs()
    added = blobs(40, seed=1)
    changes = [
        Mixture([[Turnover(0.5)], AddData(*added)]),
        Architecture({"max_depth": randint(2, 5)}),
        lambda recipe, rng: recipe,
    ]
    model = DecisionTreeClassifier(max_depth=3).fit(X, y)
    rce = BetaRCE(model, changes=changes, random_state=0, **FEW).fit(X, y)
    limits = Constraints(immutable=[1], predicate=lambda rows: rows[:, 0] != 1.5)
    result = rce.robustify([[2.0, 2.0]], target=1, constraints=limits)
    text = json.dumps(result.evidence())
    assert not [x for x in np.r_[X.ravel(), added[0].ravel()] if f"{abs(x):.12f}"[:9] in text]
    assert '"randint(2, 5)"' in text and '"share": 0.5' in text and " at 0x" not in text
    result.write_report(tmp_path / "page.html")
    assert "In 50% of the models: 50% of the training rows" in Page(tmp_path / "page.html").text


@pytest.mark.slow
def test_intervals_thresholds_and_odd_cells_are_recounted(tmp_path):
    X, y = blobs(n_features=3)
    X = pd.DataFrame(X, columns=["a", "b", "c"]).astype({"a": "float32"})
    X = X.assign(c=(X.c > 0).astype("float32") / 10, red=y, green=1 - y).iloc[:, ::-1]
    X[["red", "green"]] = X[["red", "green"]].sample(frac=1, random_state=0).to_numpy()
    kinds = {"categorical": ["c"], "one_hot": {"colour": ["red", "green"]}}
    rows = X[:3].set_index(pd.MultiIndex.from_product([pd.to_datetime(["2024-05-01"]), [1, 2, 3]]))
    for model, labels, wanted in (
        (LinearRegression(), y * 10.0, {"target": Between(6, np.inf)}),
        (LogisticRegression(), y == 1, {"target": True, "threshold": [0.6, 0.7, 0.8]}),
    ):
        rce = BetaRCE(model.fit(X, labels), random_state=0, **FEW).fit(X, labels, **kinds)
        result = rce.robustify(rows, rows, **wanted)
        assert result.report["certified"].all()
        rce.save(tmp_path / "rce")
        BetaRCE.load(tmp_path / "rce").check(through_text(result.evidence()))
        rce.check(through_text(rce.robustify(rows[:0], target=wanted["target"]).evidence()))


def test_the_page_stands_alone_and_carries_its_evidence(lender, result, tmp_path):
    result.write_report(tmp_path / "review.html")
    page = Page(tmp_path / "review.html")
    assert [path.name for path in tmp_path.iterdir()] == ["review.html"]
    assert page.tags.count("img") == 3 and all(
        link.startswith(("data:", "#")) for link in page.links
    )
    for words in ("5 of the 5 people", "What is not claimed", "May not change: age", "'PhD'"):
        assert words in page.text
    assert ". ".join(result.advice().iloc[0]) in page.text
    assert json.loads(base64.b64decode(page.links[-1].partition(",")[2])) == result.evidence()


def test_the_users_text_stays_text_and_warnings_cannot_be_dropped(tmp_path):
    X, y = blobs(600)
    names = ["<script>alert(1)</script>", r"$\frac$ {0} & <b>"]
    X, y = pd.DataFrame(X, columns=names), np.array(["<i>no", "<u>yes"])[y]
    model = LogisticRegression().fit(X, y, sample_weight=np.where(y == "<u>yes", 3, 1))
    rce = BetaRCE(model, changes=Bootstrap(), guarantee="paper", random_state=0)
    with pytest.warns(ModelMismatchWarning):
        rce.fit(X, y, accept=["mismatch"])
    rows = pd.DataFrame([[-1.0, -1.0]] * 2, ["<svg>", "</table>"], names)
    result = rce.robustify(rows, rows, "<u>yes", Constraints(immutable=names[1]))
    result.withdraw([1], "<em>", "<iframe>").write_report(tmp_path / "review.html")
    page = Page(tmp_path / "review.html")
    assert not {"script", "svg", "i", "u", "em", "iframe"} & set(page.tags)
    for words in (
        *names,
        "<svg>",
        "</table>",
        "<u>yes",
        "<iframe>",
        "unlike its retrainings",
        'Accepted as "mismatch"',
    ):
        assert words in page.text
    assert "optimistic" in page.text

    evidence = {**result.evidence(), "warnings": []}
    with pytest.raises(ValueError, match=r"leaves out .The deployed model is unlike"):
        rce.check({**evidence, "checksum": checksum(evidence)})


def test_the_page_does_not_advise_a_derived_feature(tmp_path):
    pytest.importorskip("matplotlib")
    X = pd.DataFrame(blobs()[0], columns=["a", "b"]).round(2)
    X = X.assign(total=(X["a"] + X["b"]).round(2))
    y = X["total"] + np.random.default_rng(0).normal(size=len(X)) > 0
    rce = BetaRCE(LogisticRegression().fit(X, y), random_state=0, **FEW).fit(X, y)
    person = X[X["total"] < -1][:1]
    limits = Constraints(derived={"total": lambda rows: rows["a"] + rows["b"]})
    rce.robustify(person, person, True, limits).write_report(tmp_path / "page.html")
    text = Page(tmp_path / "page.html").text
    assert "Raise " in text and "Raise total" not in text and "other features: total" in text
