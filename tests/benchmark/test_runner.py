import copy
import dataclasses
import json
import os
import signal
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from support import loans

from betarce_plugins import Constraints
from betarce_plugins.benchmark import (
    Dataset,
    Method,
    Results,
    Suite,
    betarce_method,
    run_suite,
)
from betarce_plugins.benchmark.cache import Cache, digest
from betarce_plugins.benchmark.cell import Cell, CellKey, Plan
from betarce_plugins.benchmark.summary import cost_at
from betarce_plugins.cli import main
from betarce_plugins.postprocessor import solving

X, Y = loans()
DATA = Dataset("loans", X, Y == "yes", Constraints(immutable=["age"]), later=np.arange(300) >= 240)
OURS = betarce_method(deltas=[0.6], n_models=6, n_search_models=4)
SMALL = {"models": ["logistic"], "repeats": 2, "n_rows": 4, "n_evaluation_models": 10}
SUITE = Suite("small", [DATA], ["growing_spheres", "rnce", OURS], **SMALL)


def without_time(results):
    return results.table.drop(columns="seconds")


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return run_suite(SUITE, tmp_path_factory.mktemp("serial"))


def test_the_table_is_tidy_and_summarised_over_repeats(serial):
    table = serial.table
    assert len(table) == 2 * (1 + 5 + 1)
    assert set(table["status"]) == {"ok"}
    assert table["violations"].max() == 0
    ours = table[table["method"] == "betarce"]
    line = serial.summary().set_index("method").loc["betarce"]
    assert line["l1_to_factual_se"] == pytest.approx(ours["l1_to_factual"].sem())
    assert list(table["hit_rate"].notna()) == list(table["method"] == "betarce")
    assert "scikit-learn" in serial.configuration["libraries"]


def test_metrics_of_a_known_answer(tmp_path):
    def blunt(case, knob):
        rows = case.factuals.astype({"income": float})
        case.model.predict(rows)
        rows.loc[0, "income"] = np.nan  # a failure; and row 1 stays the factual, which is invalid
        for i in (2, 3):
            rows.loc[i, ["income", "bmi"]] = [89_000, 18.5] if case.targets[i] else [21_000, 39.5]
        rows.loc[3, "age"] += 1
        return rows

    suite = dataclasses.replace(SUITE, methods=[Method("blunt", blunt)], repeats=1)
    line = run_suite(suite, tmp_path).table.iloc[0]
    names = [
        "found",
        "validity",
        "robustness",
        "end_to_end",
        "n_changed",
        "violations",
        "model_calls",
    ]
    assert list(line[names]) == pytest.approx([3 / 4, 2 / 3, 1, 1 / 2, 5 / 3, 1 / 3, 1])


@pytest.mark.parametrize("change", ["bootstrap", "shift"])
def test_evaluation_models_are_never_given_to_methods(tmp_path, change):
    cell = Cell(
        Plan(CellKey("loans", "logistic", change, 0), DATA, 4, None, 0, ""), Cache(tmp_path)
    )
    models = [m for use in ("methods", "evaluation") for m in cell.estimators(use, change, 20)]
    assert len({model.coef_.tobytes() for model in [cell.estimator, *models]}) == 41


def test_failures_and_inapplicable_methods_are_recorded_and_the_rest_runs(tmp_path):
    methods = [Method("short", lambda case, knob: case.factuals[:1]), "rnce", "face"]
    suite = dataclasses.replace(SUITE, methods=methods, models=["forest"], repeats=1)
    table = run_suite(suite, tmp_path).table.drop_duplicates("method")
    assert list(table["status"]) == ["failed", "not_applicable", "ok"]
    assert "1 rows for 4 factuals" in table["detail"].iloc[0]


KILLED_SUITE = """
import os, signal
from betarce_plugins.benchmark import Method, Suite, run_suite

def logged(case, knob):
    if knob == 2 and not os.path.exists("killed"):
        open("killed", "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    with open("log", "a") as log:
        log.write(f"{knob:g}")
    return case.bases

methods = [Method("logged", logged, [1, 2, 3])]
sizes = {"repeats": 1, "n_rows": 2, "n_evaluation_models": 9}
run_suite(Suite("s", ["breast_cancer"], methods, ["logistic"], **sizes), ".")
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_run_resumes_without_recomputing(tmp_path):
    def run():
        return subprocess.run([sys.executable, "-c", KILLED_SUITE], cwd=tmp_path).returncode

    assert run() == -signal.SIGKILL
    done = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").iterdir()}
    assert run() == 0
    assert (tmp_path / "log").read_text() == "123"
    assert done == {path: path.stat().st_mtime_ns for path in done}
    assert list(Results.load(tmp_path).table["status"]) == ["ok"] * 3


def test_an_edited_method_is_not_served_from_the_cache(tmp_path):
    def validity(function):
        suite = dataclasses.replace(SUITE, methods=[Method("mine", function)], repeats=1)
        return run_suite(suite, tmp_path).table["validity"][0]

    assert validity(lambda case, knob: case.factuals) == 0
    assert validity(lambda case, knob: case.bases) == 1


def test_the_cache_tells_a_users_settings_apart():
    class Tuned:
        def __init__(self, step):
            self.step = step

        def start(self, problem, rng):
            raise NotImplementedError

    methods = [betarce_method(optimizer=Tuned(step)).run for step in (1, 2, 1)]
    methods += [lambda case, knob, step=step: step for step in (1, 2)]
    assert len(set(map(digest, methods))) == 4


def test_joblib_gives_the_serial_results(serial, tmp_path):
    pd.testing.assert_frame_equal(
        without_time(run_suite(SUITE, tmp_path, n_jobs=2)), without_time(serial)
    )


def test_a_dask_cluster_gives_the_serial_results(serial, tmp_path, lender, monkeypatch):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **local) as cluster:
        remote = run_suite(SUITE, tmp_path, dask=cluster.scheduler_address)
        pd.testing.assert_frame_equal(without_time(remote), without_time(serial))

        monkeypatch.setattr(solving, "_ROWS_PER_CHUNK", 2)
        rce = copy.copy(lender.rce)
        rce.n_jobs = 2
        with distributed.Client(cluster), joblib.parallel_config(backend="dask"):
            spread = rce.robustify(lender.bases).counterfactuals
        assert spread.equals(lender.rce.robustify(lender.bases).counterfactuals)


def test_dice_plugs_in_as_a_method_and_as_the_base(tmp_path):
    if sys.version_info < (3, 9):
        pytest.skip("DiCE 0.12 needs Python 3.9")
    pytest.importorskip("dice_ml")
    suite = dataclasses.replace(SUITE, methods=["dice", OURS], base="dice", repeats=1)
    table = run_suite(suite, tmp_path).table
    assert list(table["found"]) == [1, 1]
    assert table["l1_to_base"][0] == 0


def test_users_text_stays_text(serial, tmp_path):
    pytest.importorskip("matplotlib")
    names = {"growing_spheres": "=1+1", "rnce": "<script>$\\x$", "betarce": "'NA"}
    table = serial.table.replace({"method": names}).assign(dataset="NA")
    results = Results(table, {**serial.configuration, "suite": {"name": "<script>"}})
    results.save(tmp_path)
    assert '"\'=1+1"' in (tmp_path / "results.csv").read_text()
    pd.testing.assert_frame_equal(
        Results.load(tmp_path).table, results.table, check_dtype=False, check_exact=True
    )
    page = results.write_report(tmp_path).read_text(encoding="utf-8")
    assert "<script>" not in page
    assert page.count('src="data:image/png') == page.count("src=") == 2


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": "betarce-benchmark", "version": 2}))
    with pytest.raises(ValueError, match="Upgrade"):
        Results.load(tmp_path)


def test_cost_at_equal_robustness_interpolates_and_never_extrapolates():
    curve = np.array([0.6, 0.8, 1.0]), np.array([1.0, 2, 4])
    assert [cost_at(*curve, level) for level in (0.5, 0.9, 1.1)] == pytest.approx([1, 3, np.inf])


def test_the_command_runs_on_a_users_file(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    X.assign(granted=Y).to_csv(tmp_path / "mine.csv", sep=";", decimal=",", index=False)
    options = "--methods face --models logistic --repeats 1 --n-rows 3 --n-evaluation-models 5"
    arguments = [
        "benchmark",
        "--csv",
        str(tmp_path / "mine.csv"),
        "--out",
        str(tmp_path),
        *options.split(),
    ]
    assert main([*arguments, "--target", "grantd"]) == 2
    assert "Did you mean 'granted'" in capsys.readouterr().err
    assert main([*arguments, "--target", "granted", "--immutable", "age"]) == 0
    assert list(Results.load(tmp_path).table["dataset"]) == ["mine"]
    assert (tmp_path / "report.html").exists()
