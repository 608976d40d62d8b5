"""A folder holds one run, and nobody else's file is replaced."""

import dataclasses
import shutil

import pandas as pd
import pytest
from small_suite import DATA, X, Y, assert_ran, far, run
from support import FIXTURES

from betarce_plugins.benchmark import Results
from betarce_plugins.benchmark.running.configuration import data_digest
from betarce_plugins.cli import main

OTHER_ROWS = dataclasses.replace(DATA, X=X.assign(bmi=X["bmi"] + 1))
SMALL = "--target granted --methods nearest --models logistic --repeats 1 --n-rows 2"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def never(case, knob):
    pytest.fail("it ran")


def command(csv, out):
    pytest.importorskip("matplotlib")
    return main(["benchmark", "--csv", str(csv), "--out", str(out), *SMALL.split()])


def write_csv(path):
    X.assign(granted=Y).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"datasets": [dataclasses.replace(DATA, name="b")]}, "the dataset 'loans'"),
        ({"datasets": [OTHER_ROWS]}, "other data under the name 'loans'"),
        ({"name": "second"}, "the suite 'small'"),
    ],
)
def test_another_run_is_refused_before_any_work(tmp_path, fields, cause):
    run(tmp_path, far)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=f"{cause}.*--out"):
        run(tmp_path, never, **fields)
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_run_may_grow(tmp_path):
    run(tmp_path, far)
    more = [dataclasses.replace(OTHER_ROWS, name="more"), DATA]
    assert len(run(tmp_path, far, "nearest", datasets=more).table) == 4


@pytest.mark.parametrize("name", ["results.csv", "counterfactuals.csv", "run.json"])
@pytest.mark.parametrize("beside_a_run", [False, True])
def test_the_command_never_replaces_its_input(tmp_path, capsys, name, beside_a_run):
    if beside_a_run:
        shutil.copytree(FIXTURES / "results_format_2", tmp_path / "paper")
    (tmp_path / "paper").mkdir(exist_ok=True)
    csv, before = write_csv(tmp_path / "paper" / name), contents(tmp_path)
    assert command(csv, tmp_path / "paper") == 2
    assert f"{name}, which" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "name", ["report.html", "report.tex", "spread.pdf", "cost_bootstrap_l2.png"]
)
def test_the_command_refuses_at_once_where_its_report_would_replace_a_file(tmp_path, capsys, name):
    (tmp_path / name).write_text("the user's own")
    csv, before = write_csv(tmp_path / "a.csv"), contents(tmp_path)
    assert command(csv, tmp_path) == 2
    assert name in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_saving_and_reporting_respect_other_work(tmp_path):
    pytest.importorskip("matplotlib")
    first, second = run(tmp_path / "a", far), run(tmp_path / "b", far, datasets=[OTHER_ROWS])
    first.write_report(tmp_path / "page")
    before = contents(tmp_path)
    for folder in ("a", "page"):
        for write in (second.save, second.write_report):
            with pytest.raises(ValueError, match="other data"):
                write(tmp_path / folder)
    assert contents(tmp_path) == before

    (tmp_path / "page" / "report.tex").write_text("the user's paper")
    with pytest.raises(ValueError, match=r"report\.tex"):
        first.write_report(tmp_path / "page")
    run(tmp_path / "page", far)
    assert (tmp_path / "page" / "report.tex").read_text() == "the user's paper"


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_versions_folder_takes_its_own_run_again_and_no_other(tmp_path, version):
    folder = shutil.copytree(FIXTURES / f"results_format_{version}", tmp_path / "old")
    with pytest.raises(ValueError, match="'loans'"):
        run(folder, never, datasets=["breast_cancer"])
    Results.load(folder).save(folder)
    levels = {"School": "02134", "Bachelor": "NA", "Master": "=1+1"} if version == 2 else {}
    data = dataclasses.replace(DATA, X=X.replace({"education": levels}))
    if pd.__version__.startswith("1."):  # it hashes booleans unlike the pandas of the fixture
        manifest = (folder / "run.json").read_text()
        (folder / "run.json").write_text(
            manifest.replace("ecbfc8f3f5a7a0193e98", data_digest(data))
        )
    assert_ran(run(folder, far, datasets=[data]))
