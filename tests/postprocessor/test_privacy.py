"""What we write holds no more about people than its purpose needs."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from support import loans, pipeline, unpacked

from betarce_plugins import AddData, BetaRCE, Constraints, Seed, Turnover
from betarce_plugins.datasets import synthetic_loans

PLAIN, Y = synthetic_loans(300)
X = PLAIN.assign(  # invented people
    name=[f"Quenby {i}" for i in PLAIN.index],
    surname=pd.Categorical([f"Tarrowfield {i % 9}" for i in PLAIN.index]),
    ssn=987_654_000 + PLAIN.index,
)
SECRETS = (
    b"Quenby",
    b"Tarrowfield",
    b"987654",
    np.int64(987_654_000).tobytes(),
    b"J" + np.int32(987_654_000).tobytes(),
)
SMALL = {"target": 1, "delta": 0.7, "n_models": 10, "n_search_models": 6, "random_state": 0}


def features(rows):
    return rows[list(PLAIN)]


def by_column_transformer():
    first = make_column_transformer((StandardScaler(), list(PLAIN)))
    changes = [Turnover(1), AddData(X[:50], Y[:50]), Seed()]
    return make_pipeline(first, LogisticRegression()).fit(X, Y), {"changes": changes}, X


def by_function(table=X):
    model = make_pipeline(FunctionTransformer(features), StandardScaler(), LogisticRegression())
    return model.fit(table, Y), {}, table


def by_function_in_polars():
    polars = pytest.importorskip("polars")
    surnames = polars.Enum(X["surname"].cat.categories.tolist())
    return by_function(
        polars.from_pandas(X).cast({"surname": polars.String}).cast({"surname": surnames})
    )


def after_a_cleaning_step():
    clean = FunctionTransformer(lambda rows: rows.replace([np.inf, -np.inf], np.nan))
    return make_pipeline(clean, clone(by_column_transformer()[0])).fit(X, Y), {}, X


def by_transform():
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(PLAIN, Y)
    return model, {"transform": features}, X


def by_formula():
    """statsmodels keeps the whole table in every model."""
    formulas = pytest.importorskip("statsmodels.formula.api")

    def trainer(rows, y, seed):
        return formulas.logit("y ~ income + debt + amount", rows.assign(y=y)).fit(disp=0)

    return trainer(X, Y, 0), {"trainer": trainer}, X


@pytest.mark.slow
@pytest.mark.parametrize(
    "build",
    [
        by_column_transformer,
        by_function,
        by_function_in_polars,
        after_a_cleaning_step,
        by_transform,
        by_formula,
    ],
)
def test_columns_that_no_model_reads_are_in_nothing_that_we_write(build, tmp_path):
    pytest.importorskip("matplotlib")
    model, settings, table = build()
    rce = BetaRCE(model, **SMALL, **settings).fit(table, Y)
    result = rce.robustify(table[:4], table[:4])
    assert list(result.to_pandas()["name"]) == list(X["name"][:4])

    rce.save(tmp_path / "fit")
    result.write_report(tmp_path / "page")
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    (tmp_path / "record").write_text(json.dumps(result.evidence()))
    for path in tmp_path.iterdir():
        assert [secret for secret in SECRETS if secret in unpacked(path)] == [], path.name

    loaded = BetaRCE.load(tmp_path / "fit")
    loaded.check(result.evidence())
    assert loaded.robustify(table[:4], table[:4]).to_pandas().equals(result.to_pandas())


@pytest.mark.slow
def test_a_column_of_which_a_model_reads_only_the_gaps_is_kept(tmp_path):
    table = PLAIN.assign(email=X["name"].where(Y.eq(1) | (X.index % 2 == 0)))
    table["fee"] = np.where(table.index.isin([1, 3, 5]) & (Y == 0), np.nan, 1.0 + X.index % 4)

    def flags(rows):
        return features(rows).assign(email=rows["email"].isna(), fee=rows["fee"].isna())

    model = make_pipeline(FunctionTransformer(flags), StandardScaler(), LogisticRegression())
    rce = BetaRCE(model.fit(table, Y), **SMALL).fit(table, Y)
    evidence = rce.robustify(table[:6], table[:6]).evidence()
    assert rce.schema_.carried == ["email"] and evidence["left_out"] == []
    rce.save(tmp_path / "fit")
    BetaRCE.load(tmp_path / "fit").check(evidence)


def test_a_column_of_an_array_that_the_model_cuts_off_is_left_out():
    table = X[[*PLAIN, "ssn"]].to_numpy(dtype=float)
    cut = FunctionTransformer(lambda rows: rows[:, :-1])
    model = make_pipeline(cut, StandardScaler(), LogisticRegression()).fit(table, Y)
    result = BetaRCE(model, **SMALL).fit(table, Y).robustify(table[:2], table[:2])
    assert "987654" not in json.dumps(result.evidence())


@pytest.fixture(scope="module")
def rce():
    return BetaRCE(by_column_transformer()[0], **SMALL).fit(X, Y)


@pytest.mark.slow
def test_a_column_that_is_asked_for_stands_on_the_page_itself(rce, tmp_path):
    pytest.importorskip("matplotlib")
    result = rce.robustify(X[:2], X[:2])
    result.write_report(tmp_path / "page", include=["name"])
    page = (tmp_path / "page").read_text("utf-8")
    assert "<td>Quenby 0</td>" in page and "<li>1, Quenby 1</li>" in page  # who is accepted already
    assert b"987654" not in unpacked(tmp_path / "page")
    rce.check(result.evidence(include="name"))
    with pytest.raises(ValueError, match="Did you mean 'name'"):
        result.evidence(include=["nme"])


def test_a_saved_fit_holds_no_training_row_and_is_not_left_open_to_everybody(rce, tmp_path):
    for before, after in ((0o644, 0o600), (0o640, 0o640)):
        (tmp_path / "fit").touch()
        (tmp_path / "fit").chmod(before)
        rce.save(tmp_path / "fit")
        assert (tmp_path / "fit").stat().st_mode & 0o777 == after
    rows = np.load(tmp_path / "fit")["anchors"]
    assert len(rows) == 300 and not set(map(tuple, rows)) & set(map(tuple, PLAIN.to_numpy()))


@pytest.mark.slow
def test_retrainings_leave_nothing_in_a_pipelines_cache(tmp_path):
    inner = make_pipeline(StandardScaler(), StandardScaler(), memory=str(tmp_path))
    model = make_pipeline(inner, LogisticRegression(), memory=str(tmp_path)).fit(PLAIN, Y)
    before = set(tmp_path.rglob("*"))
    BetaRCE(model, **SMALL).fit(PLAIN, Y)
    assert set(tmp_path.rglob("*")) == before and model.memory == str(tmp_path)


@pytest.mark.slow
def test_many_levels_are_listed_in_no_message_and_no_manifest(tmp_path):
    table, y = loans()
    table["employer"] = [f"Tarrowfield {i % 15}" for i in table.index]
    rce = BetaRCE(pipeline(LogisticRegression(), table).fit(table, y), **{**SMALL, "target": "yes"})
    rce.fit(table, y).save(tmp_path / "fit")
    manifest = zipfile.ZipFile(tmp_path / "fit").read("manifest.json")
    assert b"Bachelor" in manifest and b"Tarrowfield" not in manifest
    assert BetaRCE.load(tmp_path / "fit").schema_.features == rce.schema_.features
    for field in ("categories", "order"):
        with pytest.raises(ValueError, match="15 levels") as caught:
            rce.robustify(table[:1], constraints=Constraints(**{field: {"employer": ["Tarrow"]}}))
        assert "Tarrowfield" not in str(caught.value)
    with pytest.raises(ValueError, match="Did you mean 'Master'"):
        rce.robustify(table[:1], constraints=Constraints(categories={"education": ["Mastr"]}))
