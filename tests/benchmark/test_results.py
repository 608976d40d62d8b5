"""Comparisons on tables whose answers are known, and what is written to disk."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from small_suite import CURVES, DATA, OURS, X, far, results_of, run

from betarce_plugins.benchmark import Method, Results
from betarce_plugins.benchmark.analysis.comparison import cost_at


def test_cost_at_equal_robustness_interpolates_and_never_extrapolates():
    curve = np.array([0.6, 0.8, 1.0]), np.array([1.0, 2, 4])
    assert [cost_at(*curve, level) for level in (0.5, 0.9, 1.1)] == pytest.approx([1, 3, np.inf])


def test_a_rival_that_does_not_bracket_us_is_no_win_but_may_be_a_loss():
    results = results_of(CURVES)
    costs = results.at_equal_robustness("ours").iloc[0]
    assert list(costs[list(CURVES)]) == pytest.approx([1, 2, np.inf, np.nan, 0.5], nan_ok=True)
    standings = results.standings()
    assert list(standings["comparable"]) == [1, 0, 0, 1]
    assert list(standings["cheaper"]) == [0, 0, 0, 1]
    assert list(standings["ratio"]) == pytest.approx([2, np.nan, np.nan, 0.5], nan_ok=True)


@pytest.mark.slow
def test_the_interval_is_students_for_one_cell_and_covers_the_truth_for_several():
    rng, curves = np.random.default_rng(0), {name: CURVES[name] for name in ("ours", "bracketing")}

    def noise():
        return rng.lognormal(0, 0.02)

    one = results_of(curves, repeats=5, noise=noise)
    costs = one.table.pivot_table("l1_to_factual", "repeat", "method")
    logs = np.log(costs["bracketing"] / costs["ours"])
    line = one.standings().iloc[0]
    expected = stats.t.ppf(0.975, 4) * logs.sem()
    assert np.log(line["high"] / line["ratio"]) == pytest.approx(expected, rel=0.03)
    trials = pd.concat([results_of(curves, "abc", 3, noise).standings() for _ in range(40)])
    assert ((trials["low"] < 2) & (trials["high"] > 2)).sum() >= 35
    assert (trials["high"] / trials["low"]).median() < 1.05
    assert results_of(curves, repeats=1).standings()["low"].isna().all()


def test_one_knob_must_serve_every_cell():
    easy = {"ours": {0.9: (0.9, 1)}, "rival": {1: (1.0, 1), 2: (1.0, 2), 3: (1.0, 4)}}
    hard = {"ours": {0.9: (0.9, 1)}, "rival": {1: (0.5, 1), 2: (0.82, 2), 3: (0.9, 4)}}
    results = Results(pd.concat([results_of(easy).table, results_of(hard, "b").table]), {})
    shown = ["knob", "mean", "lowest", "ratio", "low", "high"]
    # At 1 the mean is 0.75 and at 2 it is 0.91, so 15/16 of the way matches 0.9.
    expected = [31 / 16, 0.9, 0.8, 31 / 16, 31 / 16, 31 / 16]
    assert list(results.at_one_knob().loc["rival", shown]) == pytest.approx(expected)
    lowest = results.at_one_knob(match="lowest").loc["rival", shown]
    assert list(lowest) == pytest.approx([3, 0.95, 0.9, 4, 4, 4])
    assert not results_of(CURVES).at_one_knob().loc["weak", "as_robust"]


def test_in_one_cell_one_knob_is_as_good_as_hindsight():
    results = results_of({"ours": {0.9: (0.9, 1)}, "rival": {1: (0.899, 1), 2: (0.95, 1.4)}})
    hindsight = results.standings().loc["rival", "ratio"]
    assert results.at_one_knob().loc["rival", "ratio"] == pytest.approx(hindsight)


def test_a_knob_that_failed_in_a_repeat_is_not_compared():
    table = results_of({"ours": {0.9: (0.9, 1)}, "same": {1: (0.9, 1)}}, repeats=3).table
    table.loc[table["repeat"] == 2, "l1_to_factual"] = 4
    table.loc[len(table) - 1, "status"] = "failed"
    results = Results(table, {})
    assert not results.standings()["comparable"].any()
    assert list(results.at_one_knob().index) == ["ours"]


def test_a_method_without_a_knob_is_compared():
    table = results_of({"ours": CURVES["ours"]}).table
    rival = table.assign(method="plain", knob=np.nan, l1_to_factual=table["l1_to_factual"] / 2)
    results = Results(pd.concat([table, rival], ignore_index=True), {})
    assert results.standings("ours").loc["plain", "ratio"] == pytest.approx(0.5)
    assert results.at_one_knob("ours").loc["plain", "ratio"] == pytest.approx(0.5)


def test_the_defaults_choose_the_reference_and_the_suites_norm():
    table = results_of(CURVES).table.rename(columns={"l1_to_factual": "spare"})
    results = Results(table.assign(l2_to_factual=table["spare"]), {"suite": {"norm": 2}})
    assert results.at_equal_robustness()["bracketing"].iloc[0] == pytest.approx(2)


def test_a_method_for_one_kind_of_model_is_ranked_there():
    common = {name: CURVES[name] for name in ("ours", "bracketing")}
    trees = results_of({**common, "better": CURVES["better"]}, "abc").table.assign(model="trees")
    results = Results(pd.concat([results_of(common, "abc").table, trees]), {})
    assert results.ranks().left_out == ["better"]
    assert results.ranks(model="trees").mean_ranks.index[0] == "better"


def test_ranks_match_scipy_and_the_published_critical_values():
    table = pd.DataFrame(np.random.default_rng(0).integers(4, size=(12, 4)) + np.arange(4))
    ranking = results_of(CURVES).ranks(table.assign(rare=[0] * 6 + [np.inf] * 6))
    expected = stats.friedmanchisquare(*table.T.to_numpy())
    assert (ranking.statistic, ranking.p_value) == pytest.approx(tuple(expected))
    assert ranking.critical_difference == pytest.approx(2.569 * np.sqrt(4 * 5 / 6 / 12), rel=1e-3)
    assert (ranking.n_blocks, ranking.left_out) == (12, ["rare"])
    default = results_of(CURVES, "abc").ranks()
    assert default.mean_ranks.to_dict() == {"better": 1, "ours": 2, "bracketing": 3}
    with pytest.raises(ValueError, match="Add datasets"):
        results_of(CURVES).ranks()


def test_latex_escapes_text_and_sets_the_authors_methods_in_bold(tmp_path):
    metrics = [("50% & δ", lambda case, rows: np.full(4, 0.5))]
    text = run(tmp_path, Method("my_#1", far), "growing_spheres", metrics=metrics).to_latex()
    head, mine, other = (line.split(" & ") for line in text.splitlines() if line.endswith("\\\\"))
    assert (head[-1], mine[-1]) == (r"50\% \& $\delta$ \\", r"0.500 \\")
    assert (mine[0], other[0]) == (r"\textbf{my\_\#1}", r"growing\_spheres")
    assert text.startswith(rf"\begin{{tabular}}{{l{'r' * (len(head) - 1)}}}")


def with_gaps_named(table):
    return {name: ["missing" if pd.isna(c) else c for c in cells] for name, cells in table.items()}


@pytest.mark.slow
def test_users_text_stays_text(tmp_path):
    levels = {"School": "02134", "Bachelor": "NA", "Master": "=1+1"}
    table = X.assign(education=X["education"].map(levels))
    table = table.rename(columns={"job": "status", "owner": "@home"})
    data = dataclasses.replace(DATA, name="NA", X=table)
    methods = [Method(name, far) for name in ("=1+1", "<script>$\\x$", "'NA")]
    change = ("../up", [lambda recipe, rng: recipe])
    fields = {"datasets": [data], "changes": [change], "name": "<script>", "n_rows": 12}
    results = run(tmp_path / "out", *methods, **fields)
    for file in ("results.csv", "counterfactuals.csv"):
        text = (tmp_path / "out" / file).read_text(encoding="utf-8")
        assert '"\'=1+1"' in text and '"=' not in text and '"@' not in text
    loaded = Results.load(tmp_path / "out")
    for name in ("table", "counterfactuals"):
        stored, made = (getattr(each, name).astype(object) for each in (loaded, results))
        assert with_gaps_named(stored) == with_gaps_named(made)
    assert set(loaded.counterfactuals["education"]) == set(levels.values())
    assert set(loaded.counterfactuals["status_"]) == {0, 1, 2}
    pytest.importorskip("matplotlib")
    page = results.write_report(tmp_path / "out").read_text(encoding="utf-8")
    assert "<script>" not in page and page.count('src="data:image/png') == page.count("src=") > 0
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.slow
def test_the_report_compares_without_betarce_and_leaves_only_its_own_files(tmp_path):
    pytest.importorskip("matplotlib")
    (tmp_path / "cost_of_mine.png").write_text("the user's own")
    run(tmp_path, OURS, changes=["architecture"]).write_report(tmp_path)
    assert (tmp_path / "calibration.pdf").read_bytes().startswith(b"%PDF")

    results = run(tmp_path, far, "margin_l1", "face", models=["logistic", "mlp"])
    assert {path.name for path in tmp_path.glob("*.p*")} == {"cost_of_mine.png"}
    page = results.write_report(tmp_path).read_text(encoding="utf-8")
    assert "l1_to_factual at equal robustness" in page and "Against mine" in page
    assert "not comparable</td>" in page
    figures = "cost_bootstrap cost_bootstrap_column cost_bootstrap_l2 ranks_l1 ranks_l2 ratios_l1"
    figures += " ratios_l2 spread"
    assert sorted(path.stem for path in tmp_path.glob("*.pdf")) == figures.split()


def test_a_run_in_which_nothing_finished_has_a_report_of_its_failures(tmp_path):
    page = run(tmp_path, lambda case, knob: 1 / 0).write_report(tmp_path)
    assert "ZeroDivisionError" in page.read_text(encoding="utf-8")


def test_numbers_come_back_exactly(tmp_path):
    rng = np.random.default_rng(0)
    results = results_of(CURVES, repeats=50, noise=lambda: rng.lognormal(0, 9))
    results.save(tmp_path)
    assert Results.load(tmp_path).table["l1_to_factual"].equals(results.table["l1_to_factual"])


def test_results_load_without_their_counterfactuals_but_not_from_a_newer_format(tmp_path):
    run(tmp_path, far)
    (tmp_path / "counterfactuals.csv").unlink()
    assert Results.load(tmp_path).counterfactuals.empty
    (tmp_path / "run.json").write_text(json.dumps({"format": "betarce-benchmark", "version": 4}))
    with pytest.raises(ValueError, match="Upgrade"):
        Results.load(tmp_path)
