import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support import TINY, pipeline

from betarce_plugins import BetaRCE, Constraints, Policy, follow_up
from betarce_plugins.cli import main


@pytest.mark.parametrize(
    ("arguments", "holdout", "paper"),
    [
        ("--delta 0.9 --confidence 0.9", "at least 22 models; by default 65", "at least 13"),
        ("-k 12 --confidence 0.9", "delta up to 0.8254", "delta up to 0.895"),
        ("-k 22 --delta 0.9", "confidence up to 0.9015", "confidence up to 0.96"),
    ],
)
def test_plan_prints_the_third_for_both_guarantees(capsys, arguments, holdout, paper):
    assert main(["plan", *arguments.split()]) == 0
    first, second = capsys.readouterr().out.splitlines()
    assert holdout in first
    assert paper in second


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("--delta 0.9", "exactly two"), ("--delta 90 --confidence 0.9", "between 0 and 1")],
)
def test_plan_explains_bad_input(capsys, arguments, message):
    assert main(["plan", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


LIMITS = Constraints(changeable=["income", "bmi"])
POLICY = Policy("yes", {"no": 0.3}, LIMITS, formats={"income": "€{:,.0f}"})
FILES = ["advice.csv", "advice.json", "review.html"]
EVERYTHING = "advise fit people.csv --options 2 --evidence advice.json --report review.html"


@pytest.fixture(scope="module")
def saved(lender, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit"
    lender.rce.with_params(target=None, policy=POLICY).save(path)
    return path


@pytest.fixture
def people(lender, saved, tmp_path, monkeypatch):
    """In a folder of their own, which has the saved fit too."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(saved, "fit")
    rows = lender.X[:5].assign(case=["01234", "=1+2", "NA", "12345678901234567890", "7"])
    rows.to_csv("people.csv", index=False)
    return rows


def written():
    return sorted(set(os.listdir()) - {"fit", "people.csv"})


def test_advise_gives_the_librarys_advice_with_no_further_settings(lender, people, capsys):
    assert main([*EVERYTHING.split(), "--include", "case"]) == 0
    assert written() == FILES and "Read 5 applicants" in capsys.readouterr().err
    rce = lender.rce.with_params(target=None, policy=POLICY)
    expected = rce.advise(people, n_options=2).table(brief=True)
    table = pd.read_csv("advice.csv", dtype=str, keep_default_na=False)
    assert table["advice"].tolist() == expected["advice"].tolist() and "€" in table["advice"].sum()
    assert table["case"].tolist() == expected["case"].replace("=1+2", "'=1+2").tolist()
    evidence = json.loads(Path("advice.json").read_text())
    rce.check(evidence)
    assert {row["factual"]["case"] for row in evidence["rows"]} == set(people["case"])


def test_advise_reads_and_writes_parquet(people):
    pytest.importorskip("pyarrow")
    people.to_parquet("people.parquet")
    assert main(["advise", "fit", "people.parquet", "--out", "a.parquet", "--all-columns"]) == 0
    assert pd.read_parquet("a.parquet")["case"].unique().tolist() == people["case"].tolist()


@pytest.mark.parametrize(("n_bad", "n_rows", "code"), [(1, 3, 0), (2, 3, 3), (0, 0, 0)])
def test_advise_tells_a_scheduler_of_a_broken_feed(people, capsys, n_bad, n_rows, code):
    rows = people[:n_rows].copy()
    rows.iloc[:n_bad, rows.columns.get_loc("education")] = "PhD"
    rows.to_csv("people.csv", index=False)
    assert main([*EVERYTHING.split(), "--quiet"]) == code and written() == FILES
    answers = pd.read_csv("advice.csv").groupby("person")["answer"].first()
    assert (len(answers), (answers == "unreadable").sum()) == (n_rows, n_bad)
    said = capsys.readouterr().err
    assert ("'education' is 'PhD'" in said) == ("person 0 in the output" in said) == (n_bad > 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit people.csv --out people.csv", "named twice"),
        ("fit people.csv --evidence nowhere/a.json", "Cannot write"),
        ("fit people.csv --out advice.xlsx", ".csv or .parquet"),
        ("fit people.csv --options 99", "the limit is 20"),
        ("fit people.csv --include case", "need --evidence or --report"),
        ("fit people.csv --evidence a.json --by cas", "Did you mean 'case'"),
        ("fit nobody.csv", "nobody.csv"),
        ("people.csv fit", "not a saved BetaRCE"),
    ],
)
def test_advise_explains_bad_input_and_writes_nothing(people, capsys, arguments, message):
    assert main(["advise", *arguments.split()]) == 2
    assert message in capsys.readouterr().err and written() == []


def test_advise_needs_a_fit_that_says_what_can_change(lender, people, capsys):
    lender.rce.save("fit")
    assert main(["advise", "fit", "people.csv"]) == 2
    assert "saved without constraints" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["advise", "--help"])
    assert "runs code" in capsys.readouterr().out


@pytest.mark.slow
def test_a_stopped_command_leaves_the_earlier_files(people):
    pd.concat([people] * 200).to_csv("people.csv", index=False)
    Path("advice.csv").write_text("last night")
    command = [sys.executable, "-m", "betarce_plugins", *EVERYTHING.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "Read 1,000 applicants" in process.stderr.readline()
        process.terminate()
    assert process.returncode == 143
    assert written() == ["advice.csv"] and Path("advice.csv").read_text() == "last night"


def test_advise_gives_back_an_identifier_that_the_training_rows_had(lender, people):
    X = lender.X.assign(case=range(300), day=pd.date_range("2024-01-01", periods=300))
    model = pipeline(LogisticRegression(), lender.X).fit(X, lender.y)
    BetaRCE(model, policy=POLICY, **TINY).fit(X, lender.y).save("fit")
    given = {"case": ["00123", "0123", "", "12E3", "7"], "day": ["unknown", *["9999-12-31"] * 4]}
    people.assign(**given).to_csv("people.csv", index=False)
    assert (
        main(
            [
                "advise",
                "fit",
                "people.csv",
                "--options",
                "1",
                "--evidence",
                "e.json",
                "--include",
                "case",
            ]
        )
        == 0
    )
    table = pd.read_csv("advice.csv", dtype=str, keep_default_na=False)
    assert table[list(given)].to_dict("list") == given and "unreadable" not in set(table["answer"])
    evidence = json.loads(Path("e.json").read_text())
    BetaRCE.load("fit").check(evidence)
    assert follow_up(evidence, model)["holds"].all()


@pytest.mark.parametrize("name", ["people.csv", "people.parquet"])
def test_advise_does_not_take_thousands_for_a_fraction(people, name):
    rows = people[:2].assign(income=["35.000", "24.000"], bmi=25)
    if name.endswith("parquet"):
        pytest.importorskip("pyarrow")
    rows.to_csv(name, index=False) if name.endswith("csv") else rows.to_parquet(name)
    assert main(["advise", "fit", name, "--evidence", "e.json", "--decimal", ","]) == 0
    recorded = json.loads(Path("e.json").read_text())["rows"]
    assert {row["factual"]["income"] for row in recorded} == {35_000, 24_000}


def test_advise_takes_a_bare_amount_beside_money_but_no_line_of_totals(people, capsys):
    rows = people[:3].assign(income=["€49,700", "€45,000", "0"]).set_index("case")
    rows.to_csv("people.csv")
    assert main(["advise", "fit", "people.csv", "--max-unreadable", "0"]) == 0
    rows.rename({"NA": "Total"}).to_csv("people.csv")
    assert main(["advise", "fit", "people.csv"]) == 2
    assert "Remove notes and totals" in capsys.readouterr().err
