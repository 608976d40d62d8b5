"""Questions about all the advice at once: its exposure, its groups, and what became of it."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import FIXTURES, TINY, Cutoff, Page, banked, blobs, loans, pipeline

from betarce_plugins import BetaRCE, Between, Constraints, Exposure, Refusal, TopShare, follow_up

LIMITS = Constraints(changeable=["income", "bmi"], reach={"income": "15%", "bmi": 2})


@pytest.fixture(scope="module")
def people(lender):
    rows = lender.X[100:140]
    return rows.assign(
        branch=["north", "south", "north", None] * 10, case=[f"={i}+1" for i in rows.index]
    )


@pytest.fixture(scope="module")
def result(lender, people):
    return lender.rce.advise(people, constraints=LIMITS, n_options=2)


@pytest.fixture(scope="module")
def later():
    tables = [loans(100, seed) for seed in range(1, 9)]
    return [pipeline(LogisticRegression(), X).fit(X, y) for X, y in tables]


def stored(evidence):
    return json.loads(json.dumps(evidence))


def test_exposure_is_the_share_that_each_model_refuses(lender, result, later):
    advice, exposure = result.counterfactuals[lender.X.columns], result.exposure(later)
    expected = [(model.predict(advice) == "no").mean() for model in later]
    assert exposure.broken.tolist() == expected and 0 < exposure.mean < exposure.worst
    assert f"worst of 8 breaks {max(expected):.1%}" in exposure.summary()
    assert "at most 1 in 9" in exposure.summary()
    pytest.importorskip("matplotlib")
    assert sum(bar.get_height() for bar in exposure.plot().patches) == 8


@pytest.mark.parametrize(("count", "chance"), [(19, 0.05), (39, 0.05), (25, 0.2), (10, 0.05)])
def test_the_bound_is_exceeded_at_most_that_often(count, chance):
    """The next retraining takes each rank with the same chance, so all ranks are tried."""
    shares = np.linspace(0, 0.9, count + 1)
    exceeded = [x > Exposure(np.delete(shares, i), 1).bound(chance) for i, x in enumerate(shares)]
    assert chance - 1 / (count + 1) < np.mean(exceeded) <= chance


def test_exposure_refuses_models_that_would_flatter_it(lender, result, later):
    voter = banked(lender.rce)["certification"][0]
    for model in (voter, copy.deepcopy(voter), lender.model):
        with pytest.raises(Refusal, match="1 of these models searched for or certified"):
            result.exposure([*later[:2], model])
    with pytest.raises(Refusal, match="1 of these 2 models are copies"):
        result.exposure([later[0], copy.deepcopy(later[0])])
    assert result.exposure([lender.model], accept=["own_models"]).worst == 0


def test_groups_count_people_and_lose_none(result, people):
    table, answers = result.by_group("branch"), result.people()["answer"]
    assert table.index[:2].tolist() == ["north", "south"] and pd.isna(table.index[2])
    assert table["people"].tolist() == [20, 10, 10]
    north, line = answers[people["branch"] == "north"], table.loc["north"]
    n, k = (north != "accepted").sum(), (north == "certified").sum()
    assert 1 < k < n and (line["in_need"], line["advised"]) == (n, k / n)
    assert stats.binom.cdf(k, n, line["advised_high"]) == pytest.approx(0.025)
    assert stats.binom.sf(k - 1, n, line["advised_low"]) == pytest.approx(0.025)
    costs = result.report.query("option == 1")["cost_after"].reindex(north.index).dropna()
    interval = stats.t.interval(0.95, k - 1, costs.mean(), costs.sem())
    assert line[["cost_low", "cost_high"]].tolist() == pytest.approx(np.maximum(interval, 0))
    for values in (people["branch"], list(people["branch"]), people["branch"].to_numpy()):
        assert np.array_equal(result.by_group(values), table, equal_nan=True)
    by_feature = result.by_group("education")["people"]
    assert by_feature.to_dict() == people["education"].value_counts().to_dict()


def test_groups_that_cannot_be_paired_are_refused(result, people):
    with pytest.raises(ValueError, match="Did you mean 'branch'"):
        result.by_group("branche")
    with pytest.raises(ValueError, match="each of the 40 people; got 39"):
        result.by_group(people["branch"][1:])
    with pytest.raises(ValueError, match="another order"):
        result.by_group(people["branch"][::-1])


def test_follow_up_needs_only_the_record(lender, result, later):
    advice, evidence = result.counterfactuals, stored(result.evidence(include=["case"]))
    worst = later[result.exposure(later).broken.argmax()]
    table = follow_up(evidence, worst)
    assert table["holds"].tolist() == (worst.predict(advice[lender.X.columns]) == "yes").tolist()
    assert 0 < table["holds"].mean() < 1 and table.index.equals(advice.index)
    assert table["case"].tolist() == advice["case"].tolist()
    strict = follow_up(evidence, worst, threshold={"no": 0.1})["holds"]
    assert strict.tolist() == (worst.predict_proba(advice[lender.X.columns])[:, 0] < 0.1).tolist()
    assert follow_up(evidence, Cutoff(60_000))["holds"].tolist() == [
        label == "yes" for label in Cutoff(60_000).predict(advice)
    ]
    evidence["rows"][0]["certified"] = not evidence["rows"][0]["certified"]
    with pytest.raises(ValueError, match="row 0 was edited"):
        follow_up(evidence, worst)


def test_follow_up_never_reuses_the_old_cut_off_of_a_top_share(lender, later):
    result = lender.rce.robustify(lender.factuals, lender.factuals, threshold=TopShare(0.4))
    evidence, model, (X, _) = stored(result.evidence()), later[0], loans(100, 1)
    with pytest.raises(ValueError, match="as X=, or the cut-off itself as threshold="):
        follow_up(evidence, model)
    cutoff = np.quantile(model.predict_proba(X)[:, 1], 0.6)
    expected = model.predict_proba(result.counterfactuals)[:, 1] >= cutoff
    assert follow_up(evidence, model, X=X)["holds"].tolist() == expected.tolist()


def test_follow_up_on_a_model_of_other_columns_or_categories(lender, result):
    X, y, evidence, advice = lender.X, lender.y, stored(result.evidence()), result.counterfactuals
    fewer = LogisticRegression().fit(X[["bmi", "age"]], y)
    if hasattr(fewer, "feature_names_in_"):
        expected = fewer.predict(advice[["bmi", "age"]]) == "yes"
        assert follow_up(evidence, fewer)["holds"].tolist() == expected.tolist()
        with pytest.raises(ValueError, match=r"takes the columns \['new'\]"):
            follow_up(evidence, LogisticRegression().fit(X[["bmi"]].assign(new=1), y))
    known = X["education"] != advice["education"].iloc[0]
    table = follow_up(evidence, pipeline(LogisticRegression(), X).fit(X[known], y[known]))
    is_unknown = advice["education"] == advice["education"].iloc[0]
    assert table["detail"].str.contains("unknown categor").tolist() == is_unknown.tolist()
    assert not table["holds"][is_unknown.to_numpy()].any()


def test_follow_up_does_not_blank_a_column_that_the_later_model_reads():
    X, y = blobs(n_features=3)
    X = pd.DataFrame(X, columns=["a", "b", "c"])

    def reading(names):
        step = ColumnTransformer([("numbers", StandardScaler(), names)])
        return make_pipeline(step, LogisticRegression()).fit(X, y)

    result = BetaRCE(reading(["a", "b"]), target=1, **TINY).fit(X, y).robustify(X[:4], X[:4])
    assert follow_up(result.evidence(), reading(["b", "a"]))["holds"].all()
    with pytest.raises(ValueError, match=r"reads \['c'\], which the evidence leaves out"):
        follow_up(result.evidence(), reading(["a", "b", "c"]))
    assert len(follow_up(result.evidence(include=["c"]), reading(["a", "b", "c"]))) == 4


@pytest.mark.parametrize("n_levels", [3, 30])
def test_follow_up_keeps_the_order_of_categories_or_asks_for_it(n_levels):
    X, y = blobs(300)
    levels = [f"firm {i}" for i in range(n_levels)][::-1]
    firms = pd.Categorical.from_codes(np.arange(300) % n_levels, levels)
    X = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "firm": firms})
    encoder = ColumnTransformer([("firm", OneHotEncoder(), ["firm"])], remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(X, y)
    result = BetaRCE(model, target=1, **TINY).fit(X, y).robustify(X[1:6], X[1:6])
    evidence, advice = stored(result.evidence()), result.counterfactuals
    assert "firm 20" not in json.dumps(evidence) and follow_up(evidence, model)["holds"].all()

    def by_place(rows):
        return (rows["firm"].cat.codes % 2).to_numpy(dtype=int)

    if n_levels > 3:
        with pytest.raises(ValueError, match="by its place in the list of categories"):
            follow_up(evidence, by_place)
    holds = follow_up(evidence, by_place, X=X if n_levels > 3 else None)["holds"]
    assert holds.tolist() == (by_place(advice) == 1).tolist()


def test_follow_up_on_arrays_behind_a_transform_for_a_regressor():
    X, y = blobs()
    model = LinearRegression().fit(2 * X, y)
    rce = BetaRCE(model, target=Between(0.7, None), transform=lambda rows: 2 * rows, **TINY)
    result = rce.fit(X, y).robustify(X[:5], X[:5])
    other = LinearRegression().fit(2 * X, 0.9 * y)
    with pytest.raises(ValueError, match="transform="):
        follow_up(result.evidence(), other)
    holds = follow_up(result.evidence(), other, transform=rce.transform)["holds"]
    assert holds.tolist() == (other.predict(2 * result.counterfactuals.to_numpy()) >= 0.7).tolist()


def test_follow_up_reads_the_first_format():
    evidence = json.loads((FIXTURES / "evidence_1.json").read_text(encoding="utf-8"))
    advice = pd.DataFrame([row["counterfactual"] for row in evidence["rows"] if row["certified"]])
    model = Cutoff(advice["income"].median())
    assert follow_up(evidence, model)["holds"].tolist() == list(model.predict(advice) == "yes")


def test_the_brief_table_is_what_a_letter_needs(result, people, tmp_path):
    table = result.table(brief=True)
    assert list(table) == [
        *["person", "branch", "case", "answer", "option", "advice", "holds_on"],
        *["probability_before", "probability_after", "cost", "detail"],
    ]
    is_certified = table["answer"] == "certified"
    assert ((table["advice"] != "") == is_certified).all() and set(table["person"]) == {*range(40)}
    assert (table["holds_on"][is_certified] >= 0.8).all() and table["detail"][~is_certified].all()
    result.write_table(tmp_path / "advice.csv")
    written = pd.read_csv(tmp_path / "advice.csv", index_col="index", keep_default_na=False)
    assert written["case"].tolist() == [f"'{case}" for case in table["case"]]
    assert written["advice"].equals(table["advice"].astype(written["advice"].dtype))
    with pytest.raises(ValueError, match=r"\.csv or \.parquet"):
        result.write_table(tmp_path / "advice.xlsx")


def test_the_page_has_everybody_the_exposure_and_the_groups(result, later, tmp_path):
    pytest.importorskip("matplotlib")
    options = {"include": ["case"], "by": "branch", "models": later, "title": "May's book"}
    result.write_report(tmp_path / "page.html", **options)
    page, north = Page(tmp_path / "page.html"), result.by_group("branch").loc["north"]
    assert all(f"={i}+1" in page.text for i in range(100, 140))
    share = "{advised:.0%} ({advised_low:.0%} to {advised_high:.0%})".format(**north)
    raising = result.table().query("advice.str.contains('Raise income')", engine="python")
    in_cheapest, asked = (raising["option"] == 1).sum(), raising["person"].nunique()
    for words in ("May's book", result.exposure(later).summary().splitlines()[1], share):
        assert words in page.text
    assert f"Raise income{in_cheapest}{asked}\n" in page.text
    assert "What robustness costs" not in page.text  # nothing was proposed to compare with


def test_the_page_gives_a_limit_in_its_columns_precision(lender, tmp_path):
    pytest.importorskip("matplotlib")
    people = lender.factuals[:2].assign(income=[46_700, 46_701])

    def limits(person):
        return Constraints(ranges={"income": (None, 1.15 * person["income"])})

    lender.rce.robustify(people, people, constraints=limits).write_report(tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert "income (up to 53,705)" in page.text and "income (up to 53,706)" in page.text
    assert page.tags.count("details") == 2


def test_an_unreadable_row_does_not_count_against_its_group(lender, people):
    rows = people[:8].astype({"income": object})
    rows.iloc[0, rows.columns.get_loc("income")] = 49_700.5
    result = lender.rce.advise(rows, constraints=LIMITS, n_options=1)
    assert "'income' is 49700.5, which does not fit" in result.people()["detail"].iloc[0]
    others = lender.rce.advise(rows[1:], constraints=LIMITS, n_options=1).by_group("branch")
    table, shown = result.by_group("branch"), ["in_need", "advised"]
    assert table["unreadable"].tolist() == [1, 0, 0] and table[shown].equals(others[shown])


def test_follow_up_aligns_the_rows_of_a_top_share():
    X, y = blobs()
    X = pd.DataFrame(X * [1, 100], columns=["b", "a"])
    model = LogisticRegression().fit(X.to_numpy(), y)
    result = BetaRCE(model, **TINY).fit(X, y).robustify(X[:5], X[:5], 1, threshold=TopShare(0.3))
    assert follow_up(result.evidence(), model, X=X[["a", "b"]])["holds"].tolist() == [True] * 5
