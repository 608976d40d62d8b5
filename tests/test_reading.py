"""A file of applicants, read in the types of the training columns."""

import datetime
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from betarce_plugins import reading
from betarce_plugins.features import Schema
from betarce_plugins.reading import read_like

TRAINING = pd.DataFrame(
    {
        "Income": [7793, 36558, 1200],
        "rate": [1.5, 7.25, 3.0],
        "région": ["Zürich", "NA", "None"],
        "zip": ["01234", "10001", "94110"],
        "owner": [True, False, True],
    }
)
SCHEMA = Schema.learn(TRAINING)
EXTRA = {"id": ["=1+2", "NA", "007"], "account": [str(10**19 + i) for i in range(3)]}
TABLE = TRAINING.assign(**EXTRA)
PLAIN = "\n".join(TABLE.to_csv(index=False).splitlines()) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(content, schema=SCHEMA, **options):
        path = tmp_path / "people.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_like(path, schema, **options)

    return read


@pytest.fixture
def column(read):
    """Reads these cells as a column that held `training`."""

    def column(cells, training, sep="\t", decimal=None, **options):
        schema = Schema.learn(pd.DataFrame({"x": training, "n": 1}), **options)
        content = pd.DataFrame({"x": cells, "n": 1}).to_csv(index=False, sep=sep)
        return read(content, schema, decimal=decimal)["x"]

    return column


def values(column):
    return [None if pd.isna(cell) else cell for cell in column]


FILES = {
    "plain": PLAIN,
    "windows": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "bom": "\ufeff" + PLAIN.replace("\n", "\r"),
    "decimal commas": "Loans, as granted\n\n" + TABLE.to_csv(index=False, sep=";", decimal=","),
    "blank lines": PLAIN.replace("\n", ",\n \n,,,\n"),
    "padding": PLAIN.replace(",", " , "),
    "respelt": PLAIN.replace("Income", "INCOME").replace("é", "e\u0301").replace("Zü", "zu\u0308"),
    "through a spreadsheet": PLAIN.replace("01234", "1234").replace("True", "TRUE"),
}


@pytest.mark.parametrize("kind", FILES)
def test_files_as_people_save_them(read, kind):
    table = read(FILES[kind])
    pd.testing.assert_frame_equal(table[list(TRAINING)], TRAINING, check_column_type=False)
    assert table.drop(columns=list(TRAINING)).to_dict("list") == EXTRA
    assert isinstance(table.index, pd.RangeIndex)


@pytest.mark.parametrize(
    ("cells", "training", "expected"),
    [
        (["(35)", "35-", "\u221235", "1e2", ".5"], [0.5, 9], [-35, -35, -35, 100, 0.5]),
        (["", "-", ".", "None", "#DIV/0!", "2"], [0, 5], [None] * 5 + [2]),
        (["$1,200.50", "lots", "-$3"], [0.5, 9], [1200.5, "lots", -3]),
        (["$5", "€5", "5%", "5"], [0.5, 9], ["$5", "€5", "5%", 5]),
        (["lots"], [0, 5], ["lots"]),
        (
            ["\uff16\uff0e\uff11", "2", "10²"],
            [0.5, 9],
            [6.1, 2, "10²"],
        ),  # as a Japanese keyboard types
        (["", ""], [0, 5], [None, None]),
        (["69.9", "300"], np.array([0, 5], dtype="uint8"), [69.9, 300]),
        (["1.5", "2.25", "1,5"], [0.5, 9], [1.5, 2.25, "1,5"]),
        (["7.793", "36.558"], [0, 50_000], [7793, 36558]),
        (["7.793", "36.558"], [2000.5, 50_000], [7793, 36558]),
        (["7.793", "36.558"], [0.5, 40], [7.793, 36.558]),
        (["1,234"], [0, 5000], [1234]),
        (["1,234"], [0.5, 9], [1.234]),
        (["1 234,5", "7.793"], [0.5, 9000], [1234.5, 7793]),
        (["1.5"], [Decimal("1.25"), Decimal("2.00")], [Decimal("1.5")]),
        (["true", "FALSE", "1", "", "maybe"], [True, False], [True, False, True, None, "maybe"]),
        (["NA", "none", "n/a", "Asia"], ["NA", "None"], ["NA", "None", None, "Asia"]),
        (["1.0", "2,0", "1,000"], pd.Categorical([1, 2]), [1, 2, "1,000"]),
        (["012", "12"], ["012", "0012"], ["012", "12"]),
        (["ab", "Ab"], ["ab", "AB"], ["ab", "Ab"]),
        ([str(10**19), str(10**19 + 1)], [str(10**19)], [str(10**19), str(10**19 + 1)]),
    ],
)
def test_cells_are_read_as_the_training_column(column, cells, training, expected):
    assert values(column(cells, training)) == expected


@pytest.mark.parametrize(
    ("cells", "training", "sep"),
    [
        (["5", "7.793"], [0.5, 50_000], "\t"),
        (["5", "1,234"], [0.5, 50_000], ","),
        (["5", "7.793"], [0, 50_000], ","),  # the file says a fraction, and the training says not
        (["5", "7.000"], [0, 50_000], ","),
    ],
)
def test_an_ambiguous_number_needs_the_decimal_mark(column, cells, training, sep):
    with pytest.raises(ValueError, match=f"Line 3 has '{cells[1]}' in 'x'.*--decimal"):
        column(cells, training, sep)
    readings = {column(cells, training, sep, decimal=mark)[1] for mark in ".,"}
    assert readings in ({7.793, 7793}, {1.234, 1234}, {7, 7000})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (PLAIN.replace("rate", "rates"), "no column 'rate'.*Did you mean 'rates'"),
        (PLAIN.replace("account", "rate"), "'rate' twice"),
        (PLAIN.replace("7.25", "7,25"), "line 3 does not fit"),
        (PLAIN + "Total,11.75,,,,,\n", "line 5 does not fit.*totals"),
        (PLAIN.replace("=1+2,", '=1+2,"'), "line 2.*stray quote"),
        (TABLE.assign(rate="5%").to_csv(), "Line 2 has '5%' in 'rate', and no cell"),
        (TABLE.assign(owner="oui").to_csv(), "Line 2 has 'oui' in 'owner', and no cell"),
    ],
    ids=["empty", "lacking", "twice", "shifted", "total", "quote", "percent", "other levels"],
)
def test_unreadable_files_name_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_header_alone_is_an_empty_table(read):
    table = read(PLAIN.splitlines()[0])
    assert (len(table), list(table)) == (0, list(TABLE))


def test_an_arrays_columns_are_found_by_number(read):
    schema = Schema.learn(np.array([[0, 1], [5, 7]]))
    assert read("1,0\n1,0\n3,2\n", schema).to_dict("list") == {0: [0, 2], 1: [1, 3]}
    with pytest.raises(ValueError, match="no column 0"):
        read("5,7\n1,0\n3,2\n", schema)


def test_dummies_are_read_from_words_and_numbers(read):
    training = pd.get_dummies(pd.DataFrame({"job": ["a", "b"]}))
    table = read("job_a,job_b\nTRUE,0\nfalse,1.0\n", Schema.learn(training))
    pd.testing.assert_frame_equal(table, training, check_column_type=False)


DAYS = pd.to_datetime(["2024-01-31", None, "2024-02-01"])


@pytest.mark.parametrize(
    ("cells", "training"),
    [
        (["2024-01-31", "", "2024-02-01"], DAYS),
        (["31/01/2024", "n/a", "01/02/2024"], DAYS),
        (["1/31/2024", "", "2/1/2024"], DAYS),
        (["2024-01-31 09:30:00"], pd.to_datetime(["2024-01-31 09:30:00"])),
        (["2024-01-31 08:30:00+00:00"], pd.to_datetime(["2024-01-31 08:30:00"], utc=True)),
        (["31.01.2024"], [datetime.date(2024, 1, 31)]),
        ([str(2**60 + 1), "7"], [2**60 + 1, 7]),
        (["1,5", ""], [1.5, np.nan]),
        (["TRUE", "false"], [True, False]),
        (["B", "a"], pd.Categorical(["b", "a"])),
    ],
)
def test_carried_columns_get_their_training_dtype(column, cells, training):
    pd.testing.assert_series_equal(
        column(cells, training, carried="x"), pd.Series(training, name="x")
    )


@pytest.mark.parametrize("cell", ["01/02/2024", "soon"])
def test_an_unclear_date_is_refused(column, cell):
    with pytest.raises(ValueError, match=f"Line 2 has '{cell}'.*2024-01-31"):
        column([cell], DAYS)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(251 * 10**6)
    with pytest.raises(ValueError, match="250 MB"):
        read_like(tmp_path / "huge.csv", SCHEMA)


def test_parquet_through_arrow(tmp_path, monkeypatch):
    pytest.importorskip("pyarrow")
    path = tmp_path / "people.parquet"
    table = TABLE.assign(rate=[1.125, None, 3], case=pd.array([2**60 + 1, None, 7], "Int64"))
    table.set_index("id").to_parquet(path)
    found = read_like(path, SCHEMA, decimal=",")
    assert values(found["rate"]) == [1.125, None, 3]
    assert values(found["case"]) == [str(2**60 + 1), None, "7"]
    assert found[["id", "zip", "owner"]].to_dict("list") == TABLE[["id", "zip", "owner"]].to_dict(
        "list"
    )
    monkeypatch.setattr(reading, "_MOST_ROWS", 2)
    with pytest.raises(ValueError, match="limit of 2 rows"):
        read_like(path, SCHEMA)


def test_parquet_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    (tmp_path / "people.parquet").touch()
    with pytest.raises(ImportError, match="'parquet' extra"):
        read_like(tmp_path / "people.parquet", SCHEMA)
