"""Several answers, reasons, judges for metrics, and what the standings say of a rival."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from small_suite import CURVES, assert_ran, far, results_of, run

from betarce_plugins import Bootstrap, LabelNoise
from betarce_plugins.benchmark import METHODS, Results, betarce_method, dice_method
from betarce_plugins.benchmark.analysis import text

TEN_JUDGES = 10


def held(case, rows):
    return np.mean([m.predict(rows) == case.targets for m in case.retrained(TEN_JUDGES)], axis=0)


def test_a_metric_gets_the_judges(tmp_path):
    noisy = [("noisy", [Bootstrap(), LabelNoise(0.2)])]
    results = run(tmp_path, "nearest", metrics=[("held", held)], evaluate_on=noisy)
    rows = results.counterfactuals
    assert list(rows["held"]) == list(rows["robustness"]) and rows["held"].min() < 0.9


def test_each_row_has_its_reason_and_the_methods_own_figures(tmp_path):
    def partly(case, knob):
        rows = far(case).astype({"income": float})
        rows.loc[[0, 1], "income"] = np.nan
        rows.loc[2] = case.factuals.loc[2]
        case.note(0, "=diverged", steps=30)
        case.note(3, steps=10)
        return rows

    run(tmp_path, partly)
    results = Results.load(tmp_path)
    assert list(results.counterfactuals["detail"]) == [
        "=diverged",
        "the method found no answer",
        "the deployed model does not give it the target",
        "",
    ]
    assert list(results.counterfactuals["noted_steps"].fillna(0)) == [30, 0, 0, 10]
    assert results.summary()["noted_steps"][0] == 20


def test_several_answers_are_judged_together(tmp_path):
    def three(case, knob):
        return [far(case), METHODS["nearest"].run(case, None), case.factuals]

    results = run(tmp_path, three)
    line, rows = results.table.iloc[0], results.counterfactuals
    safe, near, invalid = (rows[rows["option"] == option] for option in (1, 2, 3))
    assert set(invalid["status"]) == {"invalid"} and line["n_answers"] == 2
    assert line["end_to_end"] == safe["robustness"].mean() == 1
    assert line["l1_of_cheapest"] == pytest.approx(near["l1_to_factual"].mean())
    assert line["any_answer_fails"] == pytest.approx(1 - near["robustness"].mean())
    assert line["any_answer_fails"] / 2 < line["broken_in_bad_case"] <= 0.5
    gaps = safe["l1_to_factual"].to_numpy() - near["l1_to_factual"].to_numpy()
    assert line["l1_between_answers"] >= gaps.mean() - 1e-9 > 0


def test_advise_and_dice_give_several_answers(tmp_path):
    advise = betarce_method("advise", [0.6], n_options=2, n_models=6, n_search_models=4)
    results = run(tmp_path, advise, dice_method(total_CFs=2), n_rows=12)
    assert_ran(results)
    ours, theirs = results.table.to_dict("records")
    assert ours["n_feature_sets"] == ours["n_answers"] > 1 and theirs["n_answers"] > 1
    assert ours["l1_of_cheapest"] == pytest.approx(ours["l1_to_factual"])


def test_a_miss_says_how_near_it_came_and_which_knobs_to_add():
    curves = {
        **CURVES,
        "too_safe": {1: (0.95, 3), 2: (0.99, 4)},
        "falling": {1: (0.89, 3), 2: (0.5, 1)},
        "past_its_peak": {1: (0.5, 1), 2: (0.85, 2), 3: (0.6, 3)},
    }
    standings = results_of(curves).standings("ours")
    assert standings["short_by"].dropna().to_dict() == pytest.approx(
        {"weak": 0.1, "falling": 0.01, "past_its_peak": 0.05}
    )
    assert standings["widen"][standings["widen"] != ""].to_dict() == {
        "weak": "knob above 2",
        "too_safe": "knob below 1",
        "falling": "knob below 1",
    }


def test_datasets_that_disagree_widen_their_interval_and_not_that_of_the_repeats():
    ratios = {"a": 0.9, "b": 1.5, "c": 2.0}
    tables = [
        results_of({"ours": {0.9: (0.9, 1)}, "rival": {1: (0.9, ratio), 2: (1 / ratio, 9)}}, name)
        for name, ratio in ratios.items()
    ]
    results = Results(pd.concat([each.table for each in tables]), {})
    line, logs = results.standings("ours").iloc[0], np.log(list(ratios.values()))
    expected = np.exp(stats.t.interval(0.95, 2, logs.mean(), stats.sem(logs)))
    assert [line["datasets_low"], line["datasets_high"]] == pytest.approx(expected)
    assert line["low"] == pytest.approx(line["high"]) and line["lowest"] == pytest.approx(0.9)
    assert list(text.overview(results.table)["lowest_cell"]) == ["0.900", "0.900", "0.500"]
    short = results.to_latex(text.in_one_column(results.standings("ours")))
    assert r"rival & 3/3 & 1.39 & 1.39--1.39 & 0.51--3.80 \\" in short
