"""`fit` notices a deployed model that was trained another way, and only that."""

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.utils import resample
from support import blobs

from betarce_plugins import (
    AddData,
    Architecture,
    BetaRCE,
    Bootstrap,
    LabelNoise,
    ModelMismatchWarning,
    Seed,
    Subsample,
)

pytestmark = pytest.mark.filterwarnings("error::betarce_plugins.ModelMismatchWarning")
X, Y = blobs(1500, n_features=3)
WEIGHTS = np.where(Y, 1.0, 1.3)
WEIGHTED = LogisticRegression().fit(X, Y, sample_weight=WEIGHTS)
SIZES = {"delta": 0.5, "n_models": 4, "n_search_models": 20, "random_state": 0}


def logistic(X, y, seed):
    return LogisticRegression().fit(X, y)


@pytest.mark.parametrize("source", ["cloned", "trainer", "models"])
def test_a_lost_weight_is_noticed_and_remembered(source, tmp_path):
    settings = {
        "cloned": {},
        "trainer": {"trainer": logistic},
        "models": {"models": [logistic(*resample(X, Y, random_state=i), 0) for i in range(24)]},
    }[source]
    with pytest.warns(ModelMismatchWarning, match=r"is 0\.4\d+, against.*deviations.*weights"):
        rce = BetaRCE(WEIGHTED, **SIZES, **settings).fit(X, Y)
    rce.save(tmp_path / "rce")
    for remembering in (rce, BetaRCE.load(tmp_path / "rce")):
        result = remembering.robustify(X[:1])
        assert "unlike its retrainings" in result.warnings[0]
        assert "unlike its retrainings" in result.summary()


@pytest.mark.parametrize(
    "given", [{"sample_weight": WEIGHTS}, {"fit_params": {"sample_weight": WEIGHTS}}]
)
def test_a_weight_that_was_passed_on_is_no_mismatch(given):
    assert BetaRCE(WEIGHTED, **SIZES).fit(X, Y, **given).robustify(X[:1]).warnings == []


def test_lost_early_stopping_is_noticed():
    def trainer(X, y, seed, n_trees=30):
        return GradientBoostingClassifier(n_estimators=n_trees, max_depth=1).fit(X, y)

    with pytest.warns(ModelMismatchWarning, match="early stopping"):
        BetaRCE(trainer(X[:400], Y[:400], 0, 8), trainer=trainer, **SIZES).fit(X[:400], Y[:400])


def test_models_of_another_task_with_the_same_mean_and_spread_are_noticed():
    with pytest.warns(ModelMismatchWarning, match="distance from the average"):
        BetaRCE(logistic(X[:, ::-1], Y, 0), **SIZES).fit(X, Y)


def test_a_regressor_of_other_labels_is_noticed():
    y = X[:, 0] + blobs(1500, seed=1)[0][:, 0]
    with pytest.warns(ModelMismatchWarning, match="mean output"):
        BetaRCE(LinearRegression().fit(X, y + 0.2), **SIZES).fit(X, y)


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
