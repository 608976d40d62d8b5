"""Tables as people really hold them give the same advice as a clean one, in their own form."""

import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from support import FEW, NARROW, blobs, loans, never_trains

from betarce_plugins import BetaRCE, Constraints, Subsample, backtest, empirical_robustness
from betarce_plugins.adapters.toolkit import Schema

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:pandas.DataFrame with sparse")
X, LABELS = loans()
X, Y = X[["income", "bmi", "education"]], (LABELS == "yes").astype(int)
SMALL = {"delta": 0.7, "n_models": 12, "n_search_models": 6, "random_state": 0, "target": 1}


def scorecard(*further):
    steps = (StandardScaler(), ["income", "bmi"]), (OneHotEncoder(), ["education"]), *further
    return make_pipeline(make_column_transformer(*steps), LogisticRegression())


def advise(table, model=None, rows=slice(0, 6), **settings):
    model = (model or scorecard()).fit(table, Y)
    rce = BetaRCE(model, **SMALL, **settings).fit(table, Y)
    return rce, rce.robustify(table[rows], table[rows])


@pytest.fixture(scope="module")
def clean():
    return advise(X, changes=Subsample(0.5))[1]


def with_extras(table):
    days = pd.date_range("2024-01-01", periods=len(table))
    return table.assign(
        id=[f"customer {i}" for i in range(len(table))],
        applied=days,
        born=[datetime.date(1980, 1, 1 + i % 28) for i in range(len(table))],
        tags=[["a"] * (i % 3) for i in range(len(table))],
        serial=np.arange(len(table)) + 2**60,
        branch=np.arange(len(table)) % 7,
    )[["id", "income", "applied", "born", "bmi", "tags", "serial", "education", "branch"]]


@pytest.mark.slow
def test_dropped_columns_change_nothing_and_come_back_untouched(clean, tmp_path):
    table = with_extras(X)
    rce, result = advise(table, changes=Subsample(0.5))
    assert result.report.equals(clean.report)
    assert result.counterfactuals[X.columns].equals(clean.counterfactuals)
    kinds = rce.schema_.describe()["kind"]
    carried = list(kinds.index[kinds == "carried"])
    assert carried == ["id", "applied", "born", "tags", "serial", "branch"]
    assert result.counterfactuals[carried].equals(table[:6][carried])

    rce.save(tmp_path / "rce")
    loaded, newcomers = BetaRCE.load(tmp_path / "rce"), table[:6].assign(id="new", branch=99)
    again = loaded.robustify(newcomers.assign(id="edited"), newcomers, None, Constraints(["id"]))
    assert again.counterfactuals.equals(result.counterfactuals.assign(id="new", branch=99))
    loaded.check(json.loads(json.dumps(result.evidence())))


def season(rows):
    return (pd.to_datetime(rows["applied"]).dt.month > 6).to_frame().astype(float)


@pytest.mark.slow
def test_a_carried_column_that_the_model_reads_reaches_every_vote():
    table = X.assign(applied=pd.date_range("2024-01-01", periods=len(X)))
    table["note"] = np.where(np.arange(len(X)) % 2, "late payer", "regular saver")
    y = (X["income"] / 9000 - 3 * season(table)["applied"] - 2 * (table.index % 2) > 3).astype(int)
    model = scorecard((FunctionTransformer(season), ["applied"]), (CountVectorizer(), "note"))
    rce = BetaRCE(model.fit(table, y), **SMALL).fit(table, y)
    people = table.iloc[[0, 1, -2, -1]].assign(income=21_000, bmi=30.0, education="School")
    seen = []
    rule = Constraints(
        ["bmi", "education"],
        predicate=lambda r: seen.extend(r["note"]) or r.bmi > 0,
        realistic=False,
    )
    result = rce.robustify(people, people, 1, rule)
    rows = result.counterfactuals
    assert rows[["applied", "note"]].equals(people[["applied", "note"]])
    assert list(rows["income"]) == sorted(set(rows["income"])) and all(model.predict(rows))
    judges = rce.sample_models(table, y, 20, random_state=1)
    assert list(result.survival(judges)["robust"]) == list(empirical_robustness(rows, judges, 1))
    assert result.survival(judges)["robust"].min() >= 0.7
    assert set(seen) == set(table["note"])
    rce.check(json.loads(json.dumps(result.evidence())))


@pytest.mark.slow
def test_a_named_column_is_carried_though_the_model_reads_it():
    rce = BetaRCE(scorecard().fit(X, Y), **SMALL).fit(X, Y, carried="bmi")
    result = rce.robustify(X[:6].assign(bmi=99.0), X[:6])
    assert result.counterfactuals["bmi"].equals(result.factuals["bmi"])
    assert "reads some of ['bmi']" in rce.fast_paths()["reason"][0]
    with pytest.raises(ValueError, match="'bmi' is carried"):
        BetaRCE(rce.model, tolerance={"bmi": 1}, trainer=never_trains).fit(X, Y, carried="bmi")
    with pytest.raises(ValueError, match="Did you mean 'bmi'"):
        BetaRCE(rce.model, trainer=never_trains).fit(X, Y, carried=["bmj"])


def money(values):
    return [Decimal(f"{value:.1f}") for value in values]


def arrow(table):
    pa = pytest.importorskip("pyarrow")
    kinds = {"income": pa.int32(), "bmi": pa.decimal128(5, 1), "education": pa.string()}
    dtypes = {name: pd.ArrowDtype(kind) for name, kind in kinds.items()}
    return table.assign(bmi=money(table["bmi"])).astype(dtypes)


FORMS = {
    "Decimal": lambda table: table.assign(bmi=money(table["bmi"])),
    "nullable": lambda table: table.astype({"income": "Int64", "education": "string"}),
    "sparse": lambda table: table.astype({"income": pd.SparseDtype(int, 0)}),
    "arrow": arrow,
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_other_dtypes_give_the_same_advice_in_those_dtypes(clean, form, tmp_path):
    table = FORMS[form](X)
    rce, result = advise(table, changes=Subsample(0.5))
    assert result.counterfactuals.equals(FORMS[form](clean.counterfactuals))
    assert result.advice().equals(clean.advice())
    rce.save(tmp_path / "rce")
    again = BetaRCE.load(tmp_path / "rce").robustify(table[:6], table[:6])
    assert again.counterfactuals.equals(result.counterfactuals)
    rce.check(json.loads(json.dumps(result.evidence())))


@pytest.mark.slow
def test_polars_is_matched_by_name_and_comes_back_as_polars(clean, tmp_path):
    pl = pytest.importorskip("polars")
    table = pl.from_pandas(X).cast({"income": pl.Int32, "education": pl.Categorical})
    table = table.with_columns(day=pl.lit(datetime.date(2024, 5, 1)))
    rce, result = advise(table, changes=Subsample(0.5))
    assert result.counterfactuals.drop("position").schema == table.schema
    assert result.counterfactuals["income"].to_list() == list(result.to_pandas()["income"])
    assert rce.model.predict(result.counterfactuals.drop("position")).all()

    rce.save(tmp_path / "rce")
    shuffled, kinds = table[:6].select(table.columns[::-1]), set()
    rule = Constraints(predicate=lambda rows: kinds.add(type(rows)) or rows["bmi"] > 0)
    again = BetaRCE.load(tmp_path / "rce").robustify(shuffled, shuffled, None, rule)
    assert again.counterfactuals.equals(result.counterfactuals) and kinds == {pl.DataFrame}
    on_pandas = advise(X, changes=Subsample(0.5))[0].robustify(*[shuffled.drop("day")] * 2)
    assert on_pandas.counterfactuals.equals(clean.counterfactuals)
    found = backtest(rce, table, Y, target=1, step=150, n_people=2)
    assert found.table["certified"][0] == 1


def test_polars_rows_say_whose_they_are_when_some_are_not_certified():
    pl = pytest.importorskip("polars")
    table = pl.from_pandas(X)
    people = table[:4].with_columns(education=pl.Series(["Master", "?", "School", "School"]))
    rce = advise(table)[0]
    rows = rce.robustify(people, people).counterfactuals
    assert rows.columns == ["position", *X] and rows["position"].to_list() == [0, 2, 3]
    assert rce.verify(rows)["certified"].all()


def test_a_container_that_we_do_not_know_is_refused_and_records_go_by_name(clean):
    class Stranger:
        columns = ("bmi", "income", "education")

        def __array__(self, *arguments, **options):
            return X[list(self.columns)].to_numpy()

    rce = advise(X, changes=Subsample(0.5))[0]
    with pytest.raises(TypeError, match="Stranger, whose columns we cannot match"):
        rce.robustify(Stranger())
    records = [row for _, row in X[:6][list(Stranger.columns)].iterrows()]
    assert rce.robustify(records, records).counterfactuals.equals(clean.counterfactuals)


@pytest.fixture(scope="module")
def regions():
    rng = np.random.default_rng(1)
    region = rng.choice(["east", "north_west", "south"], len(X))
    flags = {"has_car": rng.random(len(X)) < 0.5, "has_boat": rng.random(len(X)) < 0.3}
    y = (X["income"] - 60_000) / 30_000 + 2 * (region != "east") + rng.normal(size=len(X)) > 2
    return X[["income"]].assign(region=region, **flags), y.astype(int)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [bool, int, float])
@pytest.mark.parametrize("drop_first", [False, True])
def test_dummies_that_the_rows_prove_are_kept_whole(regions, dtype, drop_first):
    table = pd.get_dummies(regions[0], dtype=dtype, drop_first=drop_first)
    dummies = [name for name in table if name.startswith("region")]
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(table, regions[1])
    rce = BetaRCE(model, **SMALL, **NARROW).fit(table, regions[1])
    assert rce.schema_.one_hot_groups == {"region": tuple(dummies)}
    people = table[(regions[0]["region"] == "east") & (table["income"] > 75_000)][:12]
    result = rce.robustify(people, people, 1, Constraints(["income"]))
    assert set(result.counterfactuals[dummies].sum(axis=1)) == {1}
    assert any(said[0].startswith("Change region from") for said in result.advice() if said)


def test_groups_are_found_without_names_and_can_be_overridden(regions):
    table = pd.get_dummies(regions[0], prefix="", prefix_sep="", dtype=int)
    whole = {"east|north_west|south": ("east", "north_west", "south")}
    assert Schema.learn(table).one_hot_groups == whole
    assert list(Schema.learn(table.drop(columns="east")).one_hot_groups) == ["north_west|south"]
    assert list(Schema.learn(table.to_numpy(dtype=float)).one_hot_groups.values()) == [(3, 4, 5)]
    assert Schema.learn(table, one_hot={}).one_hot_groups == {}
    seldom = pd.DataFrame({"had_fire": X.index < 6, "had_flood": X.index > 292})
    assert Schema.learn(seldom).one_hot_groups == {}


@pytest.mark.parametrize(
    "limits",
    [
        Constraints(ranges={"region_south": (0, 0)}),
        Constraints(categories={"region_south": ["False"]}),
        Constraints(decrease_only=["region_south"]),
    ],
)
def test_a_limit_on_one_column_of_a_group(regions, limits):
    table, y = (
        pd.get_dummies(regions[0], dtype=bool)[
            ["region_east", "region_north_west", "region_south"]
        ],
        regions[1],
    )
    y = (y | table["region_south"]) & ~table["region_east"] | table["region_north_west"]
    rce = BetaRCE(LogisticRegression().fit(table, y), **SMALL).fit(table, y)
    person = table[table["region_east"]][:1]
    base = person.assign(region_east=False, region_south=True)
    assert rce.robustify(base, person, True, limits).advice().tolist() == [
        ["Change region from east to north_west"]
    ]


@pytest.mark.slow
def test_a_huge_constant_column_has_no_effect():
    def report(value):
        rows, y = blobs()
        table = pd.DataFrame(rows).assign(**{"2": value}).rename(columns=str)
        model = make_pipeline(FunctionTransformer(lambda r: r[["0", "1"]]), LogisticRegression())
        rce = BetaRCE(model.fit(table, y), random_state=0, **FEW).fit(table, y)
        return (
            rce.robustify(table[:20], table[:20], 1).report[["n_candidates", "cost_after"]].mean()
        )

    assert np.allclose(report(1.7e18), report(1.0), rtol=0.15)
