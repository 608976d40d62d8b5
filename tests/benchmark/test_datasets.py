from types import SimpleNamespace

import pandas as pd
import pytest
from sklearn import datasets
from small_suite import far, run
from support import data_dir, loans

from betarce_plugins.benchmark import Results, load_dataset, read_dataset
from betarce_plugins.benchmark.data.classifiers import MODEL_KINDS, architectures, make_model
from betarce_plugins.diagnostics.refusals import BetaRCEWarning, RowsLeftOutWarning

X, Y = loans(60)
TABLE = X.assign(granted=Y)
PLAIN = "\n".join(TABLE.to_csv(index=False).splitlines()) + "\n"


def read(folder, content, **options):
    (folder / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_dataset(folder / "t.csv", "granted", **options)


@pytest.mark.parametrize(
    ("name", "shape", "positives"),
    [
        ("fico", (2502, 23), None),
        ("wine_quality", (6497, 11), 4113),
        ("diabetes", (768, 8), 268),
        ("breast_cancer", (569, 30), 212),
        ("car_eval", (1728, 6), 518),
        ("rice", (3810, 7), 2180),
        ("german", (1000, 20), 700),
        ("adult", (30162, 14), 7508),
        ("student_shift", (649, 31), 549),
    ],
)
@pytest.mark.slow
def test_named_datasets_match_the_protocol(name, shape, positives):
    data = load_dataset(name, data_dir())
    assert data.X.shape == shape
    assert positives in (None, data.y.sum())
    assert sum(data.left_out.values()) == {"fico": 7957, "adult": 2399}.get(name, 0)


def test_car_levels_are_coded_in_increasing_order():
    assert list(load_dataset("car_eval", data_dir()).X.iloc[0]) == [3, 3, 0, 0, 0, 0]


def test_openml_frames_are_prepared_like_the_files(monkeypatch):
    table = pd.read_csv(data_dir() / "german.csv")
    served = table.astype({c: "category" if table[c].dtype.kind == "O" else float for c in table})
    bunch = SimpleNamespace(target=served.pop("class"), data=served)
    monkeypatch.setattr(datasets, "fetch_openml", lambda **_: bunch)
    assert load_dataset("german").X.equals(load_dataset("german", data_dir()).X)


@pytest.mark.parametrize(
    "content",
    [
        TABLE.to_csv(index=False, sep=";", decimal=","),
        TABLE.to_csv(index=False, decimal=","),
        TABLE.to_csv(sep="\t"),
        TABLE.assign(income=X.income.map("{:,}".format)).to_csv(index=False),
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        "Loans, as granted in May\n\n" + PLAIN.replace("\n", "\n,,,,,,\n"),
        PLAIN.replace("granted", "GRANTED").replace(",", " , ").replace("\n", ",\n"),
        TABLE.assign(bmi=X.bmi.map("{}%".format), income=X.income.map("${:,}".format)).to_csv(),
        TABLE.assign(bmi=X.bmi.map("{} %".format).str.replace(".", ",", regex=False)).to_csv(
            sep=";"
        ),
        TABLE.set_index(X.income).to_csv(index_label="Unnamed: 0"),
        TABLE.set_index(X.income.rename(None)).to_csv(),
        PLAIN.replace("Master", "master", 1).replace("yes", "Yes", 1),
    ],
    ids=[
        "semicolons",
        "quoted commas",
        "tabs and index",
        "thousands",
        "bom",
        "title",
        "padding",
        "units",
        "units and commas",
        "unnamed",
        "shuffled index",
        "letter case",
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    data = read(tmp_path, content)
    assert data.X.to_numpy().tolist() == X.astype({"owner": str}).to_numpy().tolist()
    assert list(data.y) == list(Y == "yes")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bytes(range(256)), "UTF-8"),
        (PLAIN + "Total,5\n", "line 62 does not fit"),
        (
            PLAIN.replace(str(X.income[3]), "lots"),
            "Line 5 has 'lots' in 'income', which is not a number",
        ),
        (TABLE.assign(bmi="1,234").to_csv(index=False), "--decimal"),
        (TABLE.assign(bmi=X.bmi.map("{} kg".format)).to_csv(index=False), "plain numbers"),
        (TABLE.assign(granted=X.income).to_csv(index=False), "--positive"),
        ("", "no header"),
        (PLAIN.splitlines()[0], "no rows"),
        (
            TABLE.assign(bmi=["7.793", "36.558"] * 30).to_csv(sep="\t"),
            "Line 2 has '7.793'.*--decimal",
        ),
    ],
    ids=[
        "binary",
        "total",
        "typo",
        "ambiguous",
        "units",
        "rare labels",
        "empty",
        "header alone",
        "thousands or not",
    ],
)
def test_unreadable_files_name_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("word", ["NA", "Na", "N/A", "Nan", "null"])
def test_a_word_for_missing_is_a_category_among_text_and_a_hole_among_numbers(tmp_path, word):
    table = TABLE.assign(region=["EU", word, "APAC"] * 20, bmi=[word, *X.bmi[1:]])
    place = f"1 of 60 rows.*'bmi' is '{word}' in 1, first on line 2$"
    with pytest.warns(RowsLeftOutWarning, match=place) as caught:
        data = read(tmp_path, table.to_csv(index=False))
    assert caught[0].message.figures == {"no value in 'bmi'": 1}
    assert list(data.X["region"]) == list(table["region"][1:])
    assert list(data.X["bmi"]) == list(X.bmi[1:])


@pytest.mark.slow
def test_rows_that_are_left_out_are_counted_in_the_stored_run_and_its_report(tmp_path):
    table = TABLE.astype(object)
    table.loc[:2, "bmi"], table.loc[2:3, "education"], table.loc[4, "granted"] = "", "?", "NA"
    with pytest.warns(RowsLeftOutWarning):
        data = read(tmp_path, table.to_csv(index=False))
    run(tmp_path / "out", far, datasets=[data])
    results = Results.load(tmp_path / "out")
    reasons = {"no value in 'bmi'": 3, "no value in 'education'": 1, "no value in 'granted'": 1}
    assert results.configuration["rows"] == {"t": {"kept": 55, "left_out": reasons}}
    pytest.importorskip("matplotlib")
    page = results.write_report(tmp_path / "out").read_text(encoding="utf-8")
    assert "t: 5 of 60 rows (3 with no value in" in page


def test_a_label_that_is_said_to_be_a_class_is_never_missing(tmp_path):
    content = TABLE.assign(granted=["EU", "NA", "APAC"] * 20).to_csv(index=False)
    assert read(tmp_path, content, categorical=["granted"]).labels == ("APAC", "EU", "NA")
    assert list(read(tmp_path, content, positive="NA").y) == [0, 1, 0] * 20


@pytest.mark.slow
def test_wines_in_another_order_are_refused_for_the_shift(tmp_path):
    wines = pd.read_csv(data_dir() / "wine_quality.csv")
    wines[::-1].to_csv(tmp_path / "wine_quality.csv", index=False)
    with pytest.raises(ValueError, match="red wines first"):
        load_dataset("wine_shift", tmp_path)


def test_an_unknown_categorical_column_is_refused(tmp_path):
    content = TABLE.assign(region="EU").to_csv(index=False)
    with pytest.raises(ValueError, match="Did you mean 'region'"):
        read(tmp_path, content, categorical=["regio"])


@pytest.mark.parametrize(
    ("codes", "options"),
    [
        (["02134", "10001", "94110"], {}),
        (["1.1", "1.10", "2.3"], {"categorical": ["code"]}),
        (["1", "2", "30"], {"categorical": ["code"]}),
    ],
)
def test_codes_stay_apart_as_categories(tmp_path, codes, options):
    data = read(tmp_path, TABLE.assign(code=codes * 20).to_csv(index=False), **options)
    assert list(data.X["code"]) == codes * 20


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_excels_encodings(tmp_path, encoding):
    cities = ["Zürich", "Besançon", "Málaga"] * 20
    data = read(tmp_path, TABLE.assign(city=cities).to_csv(index=False).encode(encoding))
    assert list(data.X["city"]) == cities


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [(["(35)", "35-", "7"], [-35, -35, 7]), (["1.5", "1.50", "2"], [1.5, 1.5, 2])],
)
def test_other_spellings_of_a_number(tmp_path, cells, numbers):
    assert list(read(tmp_path, TABLE.assign(n=cells * 20).to_csv()).X["n"]) == numbers * 20


@pytest.mark.parametrize("word", ["-", ".", "None", "#DIV/0!"])
def test_a_count_with_gaps_is_still_a_number(tmp_path, word):
    with pytest.warns(RowsLeftOutWarning, match="15 of 60"):
        data = read(tmp_path, TABLE.assign(n=[0, 1, 5, word] * 15).to_csv())
    assert list(data.X["n"]) == [0, 1, 5] * 15


def test_identifiers_dates_and_empty_columns_are_no_features(tmp_path):
    others = {
        "case": [None, *(f"A-{i}" for i in range(59))],
        "row": range(101, 161),
        "CustomerId": range(5000, 65_000, 1000),
        "account": [str(10**19 + 7919 * i) for i in range(60)],
        "applied": ["2024-01-31", "2024-02-01"] * 30,
        "paid": ["31.01.2024", "01.02.2024"] * 30,
        "note": "",
    }
    with pytest.warns(BetaRCEWarning, match=".*".join(others)):
        data = read(tmp_path, TABLE.assign(**others).to_csv(), immutable=["case", "age"])
    assert data.X.equals(read(tmp_path, PLAIN).X)
    assert list(data.constraints.immutable) == ["age"]


def test_the_states_of_a_country_are_a_category(tmp_path):
    states = [a + b for a in "ABC" for b in "ABCDEFGHIJKLMNOPQ"]
    table = pd.concat([TABLE, TABLE])[:102].assign(state=states * 2)
    assert list(read(tmp_path, table.to_csv(index=False)).X["state"]) == states * 2


@pytest.mark.parametrize("positive", ["1.0", "1", 1])
def test_a_label_is_found_by_its_number(tmp_path, positive):
    content = TABLE.assign(granted=[0.0, 1.0, 2.0] * 20).to_csv()
    assert list(read(tmp_path, content, positive=positive).y) == [0, 1, 0] * 20


def test_two_unicode_forms_of_a_word_are_one(tmp_path):
    table = TABLE.assign(région=["Z\xfcrich", "Zu\u0308rich", "Bern"] * 20)
    data = read(tmp_path, table.to_csv(index=False), immutable=["re\u0301gion"])
    assert set(data.X["r\xe9gion"]) == {"Z\xfcrich", "Bern"}


def test_several_labels_are_classes_unless_one_is_named(tmp_path):
    content = TABLE.assign(granted=X.education).to_csv(index=False)
    codes = X.education.map({"Bachelor": 0, "Master": 1, "School": 2})
    assert list(read(tmp_path, content).y) == list(codes)
    assert list(read(tmp_path, content, positive="Master").y) == list(codes == 1)


@pytest.mark.parametrize("kind", MODEL_KINDS)
def test_each_architecture_space_names_its_models_parameters(kind):
    if kind == "lightgbm":
        pytest.importorskip("lightgbm")
    assert set(architectures(kind).space) <= set(make_model(kind).get_params())
