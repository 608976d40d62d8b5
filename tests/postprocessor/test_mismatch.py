"""`fit` notices a deployed model that was trained another way, and only that."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import resample
from support import blobs, data_dir, never_trains

from betarce_plugins import (
    AddData,
    Architecture,
    BetaRCE,
    Bootstrap,
    LabelNoise,
    ModelMismatchWarning,
    Refusal,
    Seed,
    Subsample,
    Turnover,
)
from betarce_plugins.benchmark import load_dataset
from betarce_plugins.diagnostics.refusals import ModelsRepeat

pytestmark = pytest.mark.filterwarnings("error::betarce_plugins.ModelMismatchWarning")
X, Y = blobs(1500, n_features=3)
WEIGHTS = np.where(Y, 1.0, 1.3)
WEIGHTED = LogisticRegression().fit(X, Y, sample_weight=WEIGHTS)
SIZES = {"delta": 0.5, "n_models": 4, "n_search_models": 20, "random_state": 0, "target": 1}


def logistic(X, y, seed):
    return LogisticRegression().fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["cloned", "trainer", "models"])
def test_a_lost_weight_is_refused_and_if_accepted_remembered(source, tmp_path):
    settings = {
        "cloned": {},
        "trainer": {"trainer": logistic},
        "models": {"models": [logistic(*resample(X, Y, random_state=i), 0) for i in range(24)]},
    }[source]
    rce = BetaRCE(WEIGHTED, **SIZES, **settings)
    with pytest.raises(
        Refusal, match=r'is 0\.4\d+, against.*weights.*accept=\["mismatch"\]'
    ) as caught:
        rce.fit(X, Y)
    figures = caught.value.figures
    assert not rce.is_fitted and figures["deployed"] < figures["retrained"] - 0.02
    with pytest.warns(ModelMismatchWarning):
        rce.fit(X, Y, accept=[caught.value.name])
    rce.save(tmp_path / "rce")
    for remembering in (rce, BetaRCE.load(tmp_path / "rce")):
        result = remembering.robustify(X[:1])
        assert "unlike its retrainings" in result.warnings[0]
        assert "unlike its retrainings" in result.summary()
        assert result.evidence()["accepted"] == ["mismatch"]


@pytest.mark.parametrize(
    "given", [{"sample_weight": WEIGHTS}, {"fit_params": {"sample_weight": WEIGHTS}}]
)
def test_a_weight_that_was_passed_on_is_no_mismatch(given):
    assert BetaRCE(WEIGHTED, **SIZES).fit(X, Y, **given).robustify(X[:1]).warnings == []


@pytest.mark.slow
def test_lost_early_stopping_is_noticed():
    def trainer(X, y, seed, n_trees=30):
        return GradientBoostingClassifier(n_estimators=n_trees, max_depth=1).fit(X, y)

    with pytest.raises(Refusal, match="early stopping"):
        BetaRCE(trainer(X[:400], Y[:400], 0, 8), trainer=trainer, **SIZES).fit(X[:400], Y[:400])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The argument 'eval_set'")
def test_a_trainer_that_never_stops_early_is_noticed_though_its_few_rows_hide_that():
    lightgbm, data = pytest.importorskip("lightgbm"), load_dataset("german", data_dir())
    rows, labels = pd.get_dummies(data.X).to_numpy(dtype=float), data.y

    def trainer(X, y, seed, **stopping):
        model = lightgbm.LGBMClassifier(n_estimators=200, num_leaves=15, n_jobs=1, verbose=-1)
        return model.fit(X, y, **stopping)

    stop = lightgbm.early_stopping(10, verbose=False)
    model = trainer(
        rows[:600], labels[:600], 0, eval_set=[(rows[600:], labels[600:])], callbacks=[stop]
    )
    with pytest.raises(Refusal, match="early stopping"):
        BetaRCE(model, trainer=trainer, **SIZES).fit(rows[:600], labels[:600])


def test_models_of_another_task_with_the_same_mean_and_spread_are_noticed():
    with pytest.raises(Refusal, match="distance from the average"):
        BetaRCE(logistic(X[:, ::-1], Y, 0), **SIZES).fit(X, Y)


def test_a_regressor_of_other_labels_is_noticed():
    y = X[:, 0] + blobs(1500, seed=1)[0][:, 0]
    with pytest.raises(Refusal, match="mean output"):
        BetaRCE(LinearRegression().fit(X, y + 0.2), **{**SIZES, "target": None}).fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        None,
        [Seed()],
        [Subsample(0.95), Seed()],
        [LabelNoise(0.25)],
        [AddData(X[:600] + 1, np.zeros(600, dtype=int), fraction=0.9)],
        [Bootstrap(), Architecture({"max_depth": [1, 2]})],
    ],
    ids=["default", "seed", "narrow", "noisy", "shifted", "shallower"],
)
def test_a_table_that_holds_the_test_rows_is_no_mismatch_in_any_space(changes):
    model = RandomForestClassifier(8, max_depth=5, random_state=0).fit(X[:450], Y[:450])
    rce = BetaRCE(model, changes=changes, **SIZES).fit(X[:600], Y[:600])
    assert rce.robustify(X[:1]).warnings == []


def test_a_trainer_that_needs_its_architecture_is_no_mismatch():
    def trainer(X, y, seed, C):
        return LogisticRegression(C=C).fit(X, y)

    changes = [Bootstrap(), Architecture({"C": [1e-3, 2e-3]})]
    rce = BetaRCE(logistic(X, Y, 0), trainer=trainer, changes=changes, **SIZES).fit(X, Y)
    assert rce.robustify(X[:1]).warnings == []


class Counting:
    def __init__(self):
        self.n_trained = 0

    def __call__(self, X, y, seed):
        self.n_trained += 1
        return logistic(X, y, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize(("rows", "n_again"), [(slice(None), 0), (slice(1, None), 50)])
def test_accepting_trains_nothing_again_unless_the_rows_differ(seed, rows, n_again):
    trainer = Counting()
    heavy = LogisticRegression().fit(X, Y, sample_weight=WEIGHTS**3)
    settings = {**SIZES, "changes": [Turnover(1), Seed()], "random_state": seed}
    rce = BetaRCE(heavy, trainer=trainer, **settings)
    with pytest.raises(Refusal):
        rce.fit(X, Y)
    # Search models, trials without copies and plain retrainings, but no voter yet.
    assert trainer.n_trained == 20 + 6 + 24
    with pytest.warns(ModelMismatchWarning):
        rce.fit(X[rows], Y[rows], accept="mismatch")
    assert trainer.n_trained == 50 + n_again + 4


def test_a_table_far_longer_than_the_models_own_is_refused_before_any_training():
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[:500], Y[:500])
    with pytest.raises(Refusal, match="fitted on 500 rows, but X has 1,500"):
        BetaRCE(model, changes=lambda *_: pytest.fail("it drew a model")).fit(X, Y)


def test_a_refusal_travels_between_processes_and_its_name_is_checked():
    refusal = pickle.loads(pickle.dumps(ModelsRepeat("Cause.", {"copies": 2})))
    assert (refusal.name, refusal.figures) == ("copies", {"copies": 2})
    with pytest.raises(ValueError, match="Did you mean 'mismatch'"):
        BetaRCE(WEIGHTED).fit(X, Y, accept=["mismatched"])


def test_a_recipe_that_was_edited_after_a_refusal_is_trained_anew():
    model = LogisticRegression().fit(X, Y, sample_weight=WEIGHTS**3)
    rce = BetaRCE(model, **SIZES)
    with pytest.raises(Refusal):
        rce.fit(X, Y)
    model.set_params(class_weight={0: 1.3**3, 1: 1})
    assert not rce.fit(X, Y, accept=["mismatch"]).robustify(X[:1]).warnings


class Overconfident(LogisticRegression):
    """Its probabilities do not follow from the scores that decide."""

    def predict_proba(self, X):
        return super().predict_proba(X * self.tol * 1e4)


def test_probabilities_are_compared_where_the_decisions_do_not_show_them():
    deployed = Overconfident(tol=2e-4).fit(X, Y)
    with pytest.raises(Refusal, match="spread in probability"):
        BetaRCE(deployed, trainer=lambda X, y, seed: Overconfident().fit(X, y), **SIZES).fit(X, Y)


@pytest.mark.parametrize("with_models", [False, True])
def test_a_model_that_is_worse_than_its_mirror_image_is_refused(with_models):
    def first_class(X, y, seed):
        model = logistic(X, y, seed)
        return lambda rows: model.predict_proba(rows)[:, 0]

    models = [first_class(*resample(X, Y, random_state=i), 0) for i in range(24)]
    source = {"models": models} if with_models else {"trainer": never_trains}
    with pytest.raises(Refusal, match="when 0 and 1 are swapped") as caught:
        BetaRCE(first_class(X, Y, 0), **source, **SIZES).fit(X, Y)
    assert caught.value.name == "labels"


def test_two_of_three_classes_that_are_swapped_are_named():
    y = np.array(["low", "middle", "top"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    model = logistic(X, y, 0)
    rce = BetaRCE(lambda rows: model.predict_proba(rows)[:, [0, 2, 1]], trainer=never_trains)
    with pytest.raises(Refusal, match="when 'middle' and 'top' are swapped"):
        rce.fit(X, y)


@pytest.mark.parametrize("kind", [LogisticRegression, LinearRegression])
def test_labels_of_other_rows_are_refused_before_any_training(kind):
    with pytest.raises(Refusal, match=r"no better than chance.*same order"):
        BetaRCE(kind().fit(X, Y), trainer=never_trains).fit(X, Y[::-1])


def test_a_model_that_never_decides_for_a_rare_class_still_beats_chance():
    y = Y * (np.arange(len(Y)) % 20 == 0)
    model = logistic(X, y, 0)
    assert not model.predict(X).any()
    assert BetaRCE(model, **SIZES).fit(X, y).is_fitted
