"""A probability or an interval binds the deployed and the retrained models alike."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.svm import SVC
from support import ANYWHERE, FEW, NARROW, Cutoff, banked, blobs, loans, pipeline, train_cutoff

from betarce_plugins import (
    AddData,
    BetaRCE,
    Between,
    Bootstrap,
    LabelNoise,
    Subsample,
    empirical_robustness,
)
from betarce_plugins.plotting import plot_boundaries, plot_posterior, plot_tradeoff

X, LABELS = loans()
PRICE = (X["income"] / 100 - 5 * X["bmi"] + np.random.default_rng(0).normal(0, 60, 300)).to_numpy()
CLASSIFIERS = {
    "logistic": LogisticRegression(),
    "forest": RandomForestClassifier(20, min_samples_leaf=3, random_state=0),
    "svm": SVC(probability=True, random_state=0),  # its probability is no function of its class
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_threshold_is_met_by_the_models_own_probabilities(kind):
    model = pipeline(CLASSIFIERS[kind], X).fit(X, LABELS)
    rce = BetaRCE(model, random_state=0, **FEW, **NARROW).fit(X, LABELS)
    labels, thresholds = ["yes", "no"] * 4, [0.8, 0.8, 0.3, 0.3] * 2
    result = rce.robustify(X[:8], X[:8], labels, threshold=thresholds)
    assert list(result.report["threshold"]) == thresholds
    rows, report = result.counterfactuals, result.report[result.report["certified"]]
    labels, thresholds = list(report["target"]), list(report["threshold"])

    def holds(each):
        return each.predict_proba(rows)[np.arange(len(rows)), 1 - rows.index % 2] >= thresholds

    assert len(rows) >= 7 and holds(model).all()
    votes = list(sum(map(holds, banked(rce)["certification"])))
    assert list(report["agreeing"]) == votes
    assert list(rce.verify(rows, labels, threshold=thresholds)["agreeing"]) == votes
    fresh = rce.sample_models(X, LABELS, 20, random_state=0)
    shares = list(np.mean(list(map(holds, fresh)), axis=0))
    assert list(result.survival(fresh)["robust"]) == shares
    assert list(empirical_robustness(rows, fresh, labels, threshold=thresholds)) == shares
    assert np.mean(shares) > 0.8


def test_a_threshold_moves_no_further_than_it_must(lender):
    rows = lender.rce.robustify(lender.factuals, target="yes", threshold=0.3).counterfactuals
    assert lender.model.predict_proba(rows)[:, 1].max() < 0.5


def test_a_threshold_among_three_classes():
    rows, y = load_iris(return_X_y=True, as_frame=True)
    model = LogisticRegression(max_iter=500).fit(rows, y)
    result = (
        BetaRCE(model, random_state=0, **FEW, **NARROW)
        .fit(rows, y)
        .robustify(rows[::50], target=1, threshold=0.9)
    )
    chances = model.predict_proba(result.counterfactuals)[:, 1]
    assert ((chances >= 0.9) & (chances < 0.98)).sum() == 3


def test_a_row_that_has_the_class_may_still_fall_short_of_the_threshold(lender):
    chance = lender.model.predict_proba(lender.X)[:, 1]
    lukewarm = lender.X.iloc[[np.argmin(np.abs(chance - 0.65))]]
    assert list(lender.rce.verify(lukewarm, "yes", threshold=0.8)["status"]) == ["invalid"]


@pytest.fixture(scope="module", params=["linear", "boosted"])
def pricing(request):
    boosted = GradientBoostingRegressor(n_estimators=30, random_state=0)
    model = pipeline(Ridge(0.01) if request.param == "linear" else boosted, X).fit(X, PRICE)
    return BetaRCE(model, random_state=0, **FEW, **NARROW).fit(X, PRICE)


@pytest.mark.slow
def test_an_interval_is_met_by_the_regressors_own_output(pricing, tmp_path):
    targets = [Between(550, None), Between(None, 250), Between(300, 450)] * 2
    low, high = np.array([550, -np.inf, 300] * 2), np.array([np.inf, 250, 450] * 2)
    result = pricing.robustify(X[:6], X[:6], targets)
    rows = result.counterfactuals

    def holds(each):
        return (low <= each.predict(rows)) & (each.predict(rows) <= high)

    assert holds(pricing.model).all()
    assert list(result.report["target"]) == targets
    votes = list(sum(map(holds, banked(pricing)["certification"])))
    assert (
        list(result.report["agreeing"]) == list(pricing.verify(rows, targets)["agreeing"]) == votes
    )
    fresh = pricing.sample_models(X, PRICE, 20, random_state=0)
    shares = list(np.mean(list(map(holds, fresh)), axis=0))
    assert (
        list(result.survival(fresh)["robust"])
        == list(empirical_robustness(rows, fresh, targets))
        == shares
    )
    assert np.mean(shares) > 0.8
    assert pricing.fast_paths()["fast"].all()
    pricing.save(tmp_path / "rce")
    assert (
        BetaRCE.load(tmp_path / "rce").robustify(X[:6], X[:6], targets).report.equals(result.report)
    )


def test_an_interval_narrower_than_retraining_moves_the_output_is_not_certified(pricing):
    assert not pricing.robustify(X[:3], target=Between(400, 400.5)).report["certified"].any()


def test_a_regressors_resample_is_not_filled_up_with_every_value():
    def trainer(rows, y, seed):
        sizes.append(len(y))
        return LinearRegression().fit(rows, y)

    rows, sizes = blobs()[0], []
    y = rows[:, 0] + blobs(seed=1)[0][:, 0]
    changes = [AddData(rows[:20] + 1, y[:20] + 1, fraction=1), Subsample(0.5)]
    BetaRCE(
        LinearRegression().fit(rows, y), trainer=trainer, changes=changes, random_state=0, **FEW
    ).fit(rows, y)
    assert set(sizes) == {110}


@pytest.mark.slow
def test_the_tradeoff_and_the_plots_follow_the_target(lender, pricing):
    pytest.importorskip("matplotlib")
    for rce, wanted, own in [
        (
            lender.rce,
            {"target": "yes", "threshold": 0.8},
            lambda m, r: m.predict_proba(r)[:, 1] >= 0.8,
        ),
        (pricing, {"target": Between(550, None)}, lambda m, r: m.predict(r) >= 550),
    ]:
        wanted["constraints"] = ANYWHERE  # so that both means are over everybody
        result = rce.robustify(lender.factuals, lender.factuals, **wanted)
        table = rce.tradeoff(lender.factuals, lender.factuals, deltas=[0.6, 0.8], **wanted)
        assert table["cost_after"].iloc[1] == pytest.approx(
            result.report["cost_after"].mean(), rel=0.2
        )
        assert list(result.acceptance(X, 0)[0]) == list(own(rce.model, X))
        assert all(
            ax.has_data()
            for ax in (plot_boundaries(result), plot_posterior(result), plot_tradeoff(table))
        )


def test_targets_that_do_not_fit_the_model(lender, pricing):
    labels_only = BetaRCE(
        Cutoff(59_000), trainer=train_cutoff, random_state=0, **FEW, **NARROW
    ).fit(X, LABELS)
    for call, message in [
        (lambda: labels_only.robustify(X[:1], target="yes", threshold=0.8), "only labels"),
        (lambda: labels_only.verify(X[:1], "yes", threshold=0.8), "only labels"),
        (lambda: lender.rce.robustify(X[:1], target="yes", threshold=80), "between 0 and 1"),
        (lambda: lender.rce.robustify(X[:1], target=Between(0.8, 1)), "is for regressors"),
        (lambda: pricing.robustify(X[:1]), r"target=Between\(low, high\)"),
        (lambda: pricing.robustify(X[:1], target=500), r"target=Between\(low, high\)"),
        (lambda: pricing.verify(X[:1], Between(1, 2), threshold=0.5), "no threshold"),
        (lambda: Between(2, 1), "no interval"),
        (lambda: Between(None, None), "no interval"),
        (lambda: Between("1", None), "numbers or None"),
        (
            lambda: BetaRCE(pricing.model, changes=[Bootstrap(), LabelNoise()]).fit(X, PRICE),
            "regressor lacks",
        ),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
