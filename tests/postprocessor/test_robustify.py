import copy
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import resample
from support import ANYWHERE, FEW, NARROW, TINY, banked, blobs, global_seeds, loans, pipeline

from betarce_plugins import BetaRCE, Constraints, _process, empirical_robustness
from betarce_plugins.optimizers import GrowingSpheres
from betarce_plugins.postprocessor import solving


def with_settings(rce, **settings):
    varied = copy.copy(rce)
    vars(varied).update(settings)
    return varied


@pytest.mark.slow
@pytest.mark.parametrize("guarantee", ["holdout", "paper"])
@pytest.mark.parametrize("optimizer", ["auto", "growing_spheres", "cma"])
def test_every_optimizer_makes_advice_robust_under_both_guarantees(optimizer, guarantee):
    if optimizer == "cma":
        pytest.importorskip("cmaes")
    X, y = blobs()
    model = LogisticRegression().fit(X, y)
    bases = X[np.argsort(np.abs(model.decision_function(X)))[:8]]
    fresh = [LogisticRegression().fit(*resample(X, y, random_state=i)) for i in range(100)]
    targets, robustness = model.predict(bases), []
    for seed in range(4):  # rows share a fit's models, so one fit's luck is every row's
        rce = BetaRCE(model, optimizer=optimizer, guarantee=guarantee, random_state=seed, **NARROW)
        rce.fit(X, y)
        result = rce.robustify(bases, target=targets)
        assert result.report["certified"].all()
        assert set(result.report["n_models"]) == {65 if guarantee == "holdout" else 13}
        assert result.report["distance_to_base"].mean() < 0.12
        robustness.append(empirical_robustness(result.counterfactuals.to_numpy(), fresh, targets))
    assert empirical_robustness(bases, fresh, targets).mean() < 0.7
    assert np.mean(robustness) > 0.85


def test_the_report_accounts_for_each_row_even_with_a_repeated_index(lender):
    bases = lender.bases.astype({"age": float, "bmi": object})
    bases.index = ["a", "a", "b", "b", "c", "c"]
    bases.iloc[1, bases.columns.get_loc("education")] = "Wizard"
    bases.iloc[2, bases.columns.get_loc("bmi")] = "heavy"
    bases.iloc[3, bases.columns.get_loc("age")] += 0.4
    factuals = lender.factuals.copy()
    factuals.iloc[4, factuals.columns.get_loc("bmi")] = np.nan
    result = lender.rce.robustify(bases, factuals)
    report = result.report
    statuses = ["moved", "unknown_category", "invalid_value", "moved", "missing_values", "moved"]
    assert list(report["status"]) == statuses
    assert "Wizard" in report["detail"].iloc[1]
    assert list(report.index) == list(bases.index)
    assert list(report["position"]) == list(range(6))
    assert list(result.counterfactuals.index) == ["a", "b", "c"]
    assert (result.counterfactuals.dtypes == lender.X.dtypes).all()


def test_the_certificate_is_the_models_own_vote_on_the_returned_rows(lender):
    result = lender.rce.robustify(lender.bases, lender.factuals)
    models = banked(lender.rce)["certification"]
    votes = sum(model.predict(result.counterfactuals) == "yes" for model in models)
    assert list(result.report["agreeing"]) == list(votes)
    assert (result.report["lower_bound"] >= 0.8).all()
    assert list(lender.rce.verify(result.counterfactuals)["agreeing"]) == list(votes)


def test_a_robust_base_is_returned_bit_for_bit(lender):
    base = lender.X.iloc[:1].assign(income=89_000, bmi=18.123456)
    result = lender.rce.robustify(base)
    assert list(result.report["status"]) == ["unchanged"]
    pd.testing.assert_frame_equal(result.counterfactuals, base, check_exact=True)


def test_an_invalid_base_is_repaired_towards_the_other_class(lender):
    result = lender.rce.robustify(lender.factuals, lender.factuals)
    assert list(lender.model.predict(result.counterfactuals)) == ["yes"] * 6


def test_a_repair_does_not_make_a_further_change_free(lender):
    factual = lender.X[:1].assign(income=89_000, bmi=18.5, education="Master")
    no_school = Constraints(categories={"education": ["Bachelor", "Master"]})
    result = lender.rce.robustify(factual.assign(education="School"), factual, "yes", no_school)
    assert list(result.counterfactuals["education"]) == ["Master"]


def test_verify_moves_nothing_and_tells_fragile_from_invalid(lender):
    rows = pd.concat([lender.bases.iloc[:1], lender.factuals.iloc[:1]])
    assert list(lender.rce.verify(rows, "yes")["status"]) == ["not_certified", "invalid"]


def test_a_predicate_binds_and_an_impossible_one_gives_a_status(lender):
    rule = Constraints(predicate=lambda rows: rows["income"] <= 2500 * rows["bmi"])
    rows = lender.rce.robustify(lender.bases, lender.factuals, constraints=rule).counterfactuals
    assert len(rows) == 6
    assert rule.predicate(rows).all()
    never = Constraints(predicate=lambda rows: rows["income"] < 0)
    result = lender.rce.robustify(lender.bases, constraints=never)
    assert set(result.report["status"]) == {"not_found"}
    assert list(result.counterfactuals.columns) == list(lender.X.columns)


def test_nothing_may_move(lender):
    frozen = Constraints(immutable=list(lender.X))
    assert set(lender.rce.robustify(lender.bases, constraints=frozen).report["status"]) == {
        "not_certified"
    }


def test_no_rows(lender):
    result = lender.rce.robustify(lender.bases.iloc[:0], lender.factuals.iloc[:0])
    assert (len(result.report), len(result.counterfactuals), len(result.changes())) == (0, 0, 0)


def test_cost_from_the_factual_undoes_needless_changes(lender):
    wasteful = lender.bases.assign(age=69, income=90_000)
    asked = wasteful, lender.factuals, None, Constraints(changeable="all", realistic=False)
    near_base = lender.rce.robustify(*asked).report
    rce = with_settings(lender.rce, cost_from="factual")
    assert (rce.robustify(*asked).report.cost_after < near_base.cost_after).all()
    with pytest.raises(ValueError, match="factuals"):
        rce.robustify(wasteful)


def test_a_users_distance_steers_the_move(lender):
    def income_is_dear(rows, others):
        steps = (rows[["income", "bmi", "age"]] - others[["income", "bmi", "age"]]).abs()
        return steps.sum(axis=1) + 1e3 * (rows != others)[["education", "job", "owner"]].sum(axis=1)

    bases = lender.bases[lender.bases.bmi > 26]
    rows = with_settings(lender.rce, distance=income_is_dear).robustify(bases).counterfactuals
    assert (rows.income - bases.income).abs().max() < 20
    assert (rows.bmi < bases.bmi).all()


def test_the_budget_bounds_an_endless_search(lender):
    crawling = GrowingSpheres(radius=1e-9)
    report = (
        with_settings(lender.rce, optimizer=crawling, budget=250, constraints=ANYWHERE)
        .robustify(lender.bases)
        .report
    )
    assert report["certified"].all()
    assert report["n_candidates"].between(250, 300).all()


@pytest.mark.slow
def test_the_same_seed_gives_the_same_result_for_any_n_jobs(monkeypatch):
    monkeypatch.setattr(solving, "_ROWS_PER_CHUNK", 3)
    X, y = loans()
    model = pipeline(RandomForestClassifier(5, random_state=0), X).fit(X, y)
    before, seeds = pickle.dumps(model), global_seeds()
    one, two = (
        BetaRCE(model, n_jobs=n_jobs, random_state=1, **FEW)
        .fit(X, y)
        .robustify(X[:8], target="yes")
        for n_jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(one.report, two.report, check_exact=True)
    pd.testing.assert_frame_equal(one.counterfactuals, two.counterfactuals, check_exact=True)
    assert (pickle.dumps(model), global_seeds()) == (before, seeds)


def test_higher_delta_costs_more(lender):
    table = lender.rce.tradeoff(lender.bases, lender.factuals)
    assert list(table.index) == [0.6, 0.7, 0.8]
    assert table["distance_to_base"].is_monotonic_increasing
    with pytest.raises(ValueError, match="between 0 and 1"):
        lender.rce.tradeoff(lender.bases, deltas=[95])


def test_changes_are_shown_in_the_users_units(lender):
    result = lender.rce.robustify(lender.bases, lender.factuals)
    income = result.changes().query("feature == 'income'")
    assert list(income["factual"]) == list(lender.factuals.income)
    assert list(income["base"]) == list(lender.bases.income)
    assert list(income["robust"]) == list(result.counterfactuals.income)
    assert "6 of 6" in repr(result)


def test_users_text_is_escaped_in_html(lender):
    bases = lender.bases.rename(index=lambda i: f"<script>{i}")
    html = lender.rce.robustify(bases)._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html


def test_survival_on_a_model_that_was_retrained_later(lender):
    later = pipeline(LogisticRegression(), lender.X).fit(*loans(seed=5))
    result = lender.rce.robustify(lender.bases)
    survival = result.survival(later)
    assert list(survival["base"]) == list(later.predict(lender.bases) == "yes")
    assert list(survival["robust"]) == list(later.predict(result.counterfactuals) == "yes")


def test_a_slow_first_step_does_not_count_towards_the_time_to_go(monkeypatch, caplog):
    clock = SimpleNamespace(monotonic=iter([0, 15, 16, 27]).__next__)
    monkeypatch.setattr(_process, "time", clock)
    with caplog.at_level("INFO", "betarce_plugins"):
        list(_process.with_progress(range(4), "Compiling", 4, delay=2))
    assert caplog.messages == ["Compiling: 75% done, about 00:06 to go"]


def test_a_fit_shows_signs_of_life_in_a_pipe(monkeypatch, caplog, capsys):
    monkeypatch.setattr(_process, "_SECONDS_BETWEEN_LINES", -1)
    X, y = blobs()
    rce = BetaRCE(LogisticRegression().fit(X, y), **TINY)
    with caplog.at_level("INFO", "betarce_plugins"):
        rce.fit(X, y)
    assert "Training certification models: 50% done" in caplog.text and not capsys.readouterr().err
    monkeypatch.setattr(_process._log, "propagate", False)  # as if no logging were set up
    rce.fit(X, y)
    assert "Training search models: 75% done" in capsys.readouterr().err
