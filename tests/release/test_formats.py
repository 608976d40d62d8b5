"""What users stored with a release opens whole."""

import csv
import hashlib
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, unpacked

from betarce_plugins import (
    BetaRCE,
    Bootstrap,
    Constraints,
    Mixture,
    Refusal,
    Seed,
    Subsample,
    TopShare,
    Turnover,
    follow_up,
)
from betarce_plugins.benchmark import Results
from betarce_plugins.models.bank import ModelBank
from betarce_plugins.optimizers import GrowingSpheres

pytestmark = pytest.mark.filterwarnings("ignore:.*was saved with")
DIGESTS = {
    "evidence_1.json": "442e7cbaf4ad8c70",
    "evidence_1_defaults.json": "e1aecdb561057d09",
    "evidence_1_pipeline.json": "4a0212de24ea91cd",
    "evidence_2.json": "2f4c793266bfd0e0",
    "evidence_2_pipeline.json": "515eaa4078f8061e",
    "format_1.betarce": "9fd3e5d876fe4198",
    "format_1_multiindex.betarce": "e07dfe5e532217f2",
    "format_1_paper_logits.betarce": "9d22613847931891",
    "format_2.betarce": "fc99281980bf3291",
    "format_2_defaults.betarce": "251b20652bb44cb0",
    "format_2_pipeline.betarce": "08e1122e099c6e4c",
    "format_2_statsmodels.betarce": "68a9b7f0969d527f",
    "format_3.betarce": "1a857f8a7fa31f28",
    "format_3_pipeline.betarce": "a0ee8a6c37ddfcd6",
    "results_0.2.0/counterfactuals.csv": "7e51e2f3d6164a38",
    "results_0.2.0/results.csv": "2701acbafd7659a8",
    "results_0.2.0/run.json": "8896bf5a8775683e",
    "results_format_1/results.csv": "e062982a6a8fa82d",
    "results_format_1/run.json": "29e6d0efd231bff2",
    "results_format_2/counterfactuals.csv": "d13f5e2dd7144c77",
    "results_format_2/results.csv": "834aa889646d272b",
    "results_format_2/run.json": "039cabacbbcf76cc",
    "results_format_3/counterfactuals.csv": "48d4e4384fa37008",
    "results_format_3/results.csv": "e6eaf0336155e8ca",
    "results_format_3/run.json": "42aa1f546cb6b4f9",
}


def test_the_fixtures_never_change():
    files = [path for path in FIXTURES.rglob("*") if path.is_file()]
    digests = {
        path.relative_to(FIXTURES).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        for path in files
    }
    assert digests == DIGESTS


def test_a_post_processor_of_format_1():
    rce = BetaRCE.load(FIXTURES / "format_1.betarce")
    assert (rce.delta, rce.changes) == (0.8, [Mixture([Bootstrap(), Subsample(0.5)]), Seed()])
    row = {"bmi": 25.0, "age": 30, "education": "Master", "job": 1, "owner": False, "r": 1, "g": 0}
    rows = pd.DataFrame([{"income": income, **row} for income in (40_000, 56_000, 80_000)])
    assert list(rce.verify(rows, "yes")["agreeing"]) == [0, 8, 20]
    robust = rce.robustify(rows, target="yes").counterfactuals
    assert list(rce.model.predict(robust)) == ["yes"] * 3
    assert [robust[name].dtype.name for name in ("bmi", "education")] == ["float32", "category"]


def test_format_1_with_the_papers_guarantee_logits_and_arrays(tmp_path):
    old = BetaRCE.load(FIXTURES / "format_1_paper_logits.betarce")
    old.save(tmp_path / "again")
    for rce in (old, BetaRCE.load(tmp_path / "again")):
        settings = rce.guarantee, rce.optimizer, rce.distance, rce.budget, len(rce.models)
        assert settings == ("paper", GrowingSpheres(0.05), "l2", 500, 14)
        assert list(rce.verify([[-1, 0], [0.1, 0], [1, 0]], 1)["agreeing"]) == [0, 9, 14]
        assert 0.3 < rce.robustify([[0.05, 0.0]], target=1).counterfactuals.iloc[0, 0] < 0.4


def test_a_post_processor_of_format_2_and_its_evidence_of_format_1():
    rce = BetaRCE.load(FIXTURES / "format_2.betarce")
    assert (rce.changes, rce.tolerance, rce.weights) == (
        [Turnover(0.25), Seed()],
        {"income": 500},
        {"bmi": 2},
    )
    assert (rce.schema_.carried, list(rce.schema_.one_hot_groups)) == (["id", "day"], ["education"])
    evidence = json.loads((FIXTURES / "evidence_1.json").read_text(encoding="utf-8"))
    rce.check(evidence)
    people = pd.DataFrame([row["factual"] for row in evidence["rows"]])
    rows = rce.robustify(people, people, "yes").counterfactuals
    assert list(rce.model.predict(rows)) == ["yes"] * 3
    assert list(rows["id"]) == list(people["id"]) and isinstance(rows["bmi"][0], Decimal)


def test_benchmark_results_of_format_1():
    folder = FIXTURES / "results_format_1"
    results = Results.load(folder)
    stored = list(csv.DictReader((folder / "results.csv").read_text().splitlines()))
    for name in set(stored[0]) - {"format_version"}:
        cells = results.table[name].replace(np.nan, "").astype(str)
        assert list(cells) == [row[name] for row in stored]
    run = json.loads((folder / "run.json").read_text())
    assert {part: results.configuration[part] for part in ("suite", "libraries")} == {
        part: run[part] for part in ("suite", "libraries")
    }
    assert list(results.summary()["method"]) == ["growing_spheres", "betarce"]
    assert results.counterfactuals.empty and results.table["ynn"].isna().all()


def test_benchmark_results_of_format_2():
    results = Results.load(FIXTURES / "results_format_2")
    assert list(results.table["knob"]) == ["{'depth': 2}", 0.5, 0.6]
    assert results.summary()["raise"][2] == -14077.5
    rows = results.counterfactuals[:4]
    assert set(rows["method"]) == {"=mine"}
    assert list(rows["status"]) == ["not_found", "valid", "valid", "valid"]
    assert list(rows["factual_education"]) == ["02134", "=1+1", "02134", "NA"]
    assert list(rows["owner"][1:]) == [False, True, False]
    assert list(rows["raise"][1:]) == list((rows["income"] - rows["factual_income"])[1:])


def test_format_1_with_tuples_as_column_names():
    rce = BetaRCE.load(FIXTURES / "format_1_multiindex.betarce")
    rows = rce.robustify([[0.05, 0.0]], target=1).counterfactuals
    assert list(rows.columns) == [("a", "x"), ("a", "y")]
    assert rows.iloc[0, 0] > 0.1


def test_format_1_with_copies_opens_but_certifies_only_if_that_is_accepted(tmp_path, monkeypatch):
    monkeypatch.setattr(ModelBank, "count_copies", lambda bank: len(bank.predictors) - 1)
    path = FIXTURES / "format_1_multiindex.betarce"
    opened = BetaRCE.load(path)
    with pytest.raises(Refusal, match=r"Only 1 of the .*BetaRCE.load"):
        opened.robustify([[0.05, 0.0]], target=1)
    BetaRCE.load(path, accept=["copies"]).save(tmp_path / "again")
    evidence = BetaRCE.load(tmp_path / "again").robustify([[0.05, 0.0]], target=1).evidence()
    assert evidence["accepted"] == ["copies"]


def stored(name):
    """A fit of 0.2.0, its evidence, and the people and the advice in that."""
    evidence = json.loads((FIXTURES / f"evidence_1_{name}.json").read_text(encoding="utf-8"))
    tables = ([row[part] for row in evidence["rows"]] for part in ("factual", "counterfactual"))
    people, advice = map(pd.DataFrame, tables)
    return BetaRCE.load(FIXTURES / f"format_2_{name}.betarce"), evidence, people, advice


def assert_as_good(result, people, advice):
    """A better search may give other advice, but no dearer, as today's defaults would make it."""
    rows = result.counterfactuals
    assert rows.dtypes.equals(advice.dtypes) and rows.index.equals(advice.index)
    moves = [(each["income"] - people["income"]).abs().sum() for each in (rows, advice)]
    assert moves[0] == pytest.approx(moves[1], rel=0.1)
    assert (rows != people).any().equals((advice != people).any())


def test_a_fit_with_nothing_set_keeps_the_defaults_of_its_release(tmp_path):
    old, evidence, people, advice = stored("defaults")
    old.save(tmp_path / "again")
    for rce in (old, BetaRCE.load(tmp_path / "again")):
        assert (rce.changes, rce.tolerance, rce.schema_.protected) == ([Bootstrap(), Seed()], 0, [])
        rce.check(evidence)
        assert_as_good(rce.robustify(people, people, 1), people, advice)


def test_a_pipeline_keeps_its_settings_and_warning_but_is_saved_again_without_names(tmp_path):
    """It needs the scikit-learn that it was saved with, or one near it."""
    old, evidence, people, advice = stored("pipeline")
    old.save(tmp_path / "again")
    for rce in (old, BetaRCE.load(tmp_path / "again")):
        assert (rce.changes, rce.tolerance) == ([Turnover(1), Seed()], 0.02)
        rce.check(evidence)
        result = rce.robustify(people, people, "yes", Constraints(immutable=["age"]))
        assert_as_good(result, people, advice)
        assert result.warnings == evidence["warnings"]
    assert b"Quenby" in unpacked(FIXTURES / "format_2_pipeline.betarce")
    assert b"Quenby" not in unpacked(tmp_path / "again")


def test_benchmark_results_of_0_2_0():
    results = Results.load(FIXTURES / "results_0.2.0")
    written = pd.read_csv(FIXTURES / "results_0.2.0" / "results.csv")
    assert results.table["robustness"].tolist() == pytest.approx(written["robustness"].tolist())
    assert len(results.counterfactuals) == 6


def test_a_post_processor_of_format_3_and_its_evidence_of_format_2():
    rce = BetaRCE.load(FIXTURES / "format_3.betarce")
    evidence = json.loads((FIXTURES / "evidence_2.json").read_text(encoding="utf-8"))
    rce.check(evidence)
    assert (rce.distance, rce.constraints_.reach["debt"]) == ("effort", ("-60%", 0))
    assert [rule.kind for rule in rce.rules_] == ["formula", "order"]
    assert list(rce.schema_.special) == ["months_since_late"]
    honoured = follow_up(evidence, rce.model)
    assert len(honoured) == 2 and honoured["holds"].all() and "case" in honoured
    people = pd.DataFrame([row["factual"] for row in evidence["rows"] if row["certified"]])
    assert "your debt from €" in str(rce.advise(people).advice().tolist())


def test_a_pipeline_keeps_its_cut_offs_and_its_stricter_votes_in_format_3():
    rce = BetaRCE.load(FIXTURES / "format_3_pipeline.betarce")
    rce.check(json.loads((FIXTURES / "evidence_2_pipeline.json").read_text(encoding="utf-8")))
    assert rce.policy.threshold == TopShare(0.6)
    assert rce.cutoff_ == {1: pytest.approx(0.54238, abs=1e-5)}


def test_benchmark_results_of_format_3():
    rows = Results.load(FIXTURES / "results_format_3").counterfactuals
    assert list(rows["option"]) == [1, 1, 2, 2, 1, 1]
    assert rows["detail"][3] == "the method found no answer" and rows["noted_finished"][4:].all()
