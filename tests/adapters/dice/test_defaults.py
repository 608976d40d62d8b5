"""What a DiCE user who sets nothing gets."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from dice_support import MAY_LOSE_ROWS, QUICK, dice_for, rows_of
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import FEW

from betarce_plugins import BetaRCE, Constraints, ModelMismatchWarning, Refusal
from betarce_plugins.adapters.dice import RobustDice
from betarce_plugins.adapters.toolkit import other_row_count
from betarce_plugins.datasets import synthetic_loans

pytestmark = MAY_LOSE_ROWS
X, _ = synthetic_loans(400)
MERIT = X["age"] / 10 + X["income"] / 15_000 - X["debt"] / 8000
Y = (MERIT + np.random.default_rng(0).logistic(size=400) > 6).astype(int)
MODEL = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, Y)
REJECTED = X[MODEL.predict(X) == 0][:5]
DICE = dice_for(MODEL, X, Y)


@pytest.fixture(scope="module")
def rce():
    return BetaRCE(MODEL, random_state=0, **FEW).fit(X, Y)


def moved(explainer):
    return set(explainer.result_.changes().query("robust != factual")["feature"])


def test_age_changes_only_if_features_to_vary_names_it(rce):
    explainer = RobustDice(DICE, rce=rce)
    explainer.generate_counterfactuals(REJECTED, 3, **QUICK)
    assert "age" not in set(explainer.result_.changes()["feature"])  # nor in DiCE's own advice
    assert list(explainer.report_["person"]) == list(3 * explainer.report_["query"])
    explainer.generate_counterfactuals(REJECTED, 1, features_to_vary=["age"], **QUICK)
    assert moved(explainer) == {"age"}


@pytest.mark.slow
def test_a_saved_fit_keeps_the_constraints_and_a_shared_one_is_left_alone(rce, tmp_path):
    limits = Constraints(immutable=["income"])
    for given in (limits, lambda person: Constraints(immutable=["income"])):
        RobustDice(DICE, rce=rce, constraints=given).rce.save(tmp_path / "rce")
        later = RobustDice(DICE, rce=BetaRCE.load(tmp_path / "rce"))
        later.generate_counterfactuals(REJECTED, 2, **QUICK)
        assert "debt" in moved(later) and "income" not in moved(later)
    assert rce.constraints is None
    with pytest.raises(ValueError, match="applied to other people by position"):
        RobustDice(DICE, rce=rce, constraints=[limits] * 5).rce.save(tmp_path / "rce")


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_of_a_fitted_wrapper_gives_the_same_advice(rce, copied):
    explainer = RobustDice(DICE, rce=rce, constraints=Constraints(immutable=["income"]))
    rows = rows_of(explainer.generate_counterfactuals(REJECTED[:2], 1, **QUICK))
    other = copied(explainer)
    assert other.report_.equals(explainer.report_) and other.rce is not explainer.rce
    assert other.result_.table().equals(explainer.result_.table())
    assert rows_of(other.generate_counterfactuals(REJECTED[:2], 1, **QUICK)).equals(rows)


@pytest.mark.slow
def test_wrappers_that_share_an_unfitted_post_processor_keep_their_own_constraints():
    shared = BetaRCE(MODEL, random_state=0, **FEW)
    names = ["income", "debt"]
    wrappers = [RobustDice(DICE, rce=shared, constraints=Constraints(changeable=n)) for n in names]
    for name, explainer in zip(names, wrappers):
        explainer.generate_counterfactuals(REJECTED, 1, **QUICK)
        assert moved(explainer) == {name} and explainer.rce.constraints.changeable == (name,)
    assert shared.is_fitted


def test_of_earlier_results_only_what_dice_changed_moves_unless_the_limits_are_stated(rce):
    explainer = RobustDice(DICE, rce=rce)
    earlier = DICE.generate_counterfactuals(
        REJECTED, 2, features_to_vary=["debt"], random_seed=0, **QUICK
    )
    explainer.robustify(earlier)
    assert moved(explainer) == {"debt"}
    for words in ("only the features that the base changed", "cut-off of the model's own predict"):
        assert words in explainer.result_.summary()
    explainer.robustify(earlier, features_to_vary="all", stopping_threshold=0.8)
    assert "income" in moved(explainer) and "at least 0.8" in explainer.result_.summary()
    with pytest.raises(ValueError, match="in the order in which DiCE was given them"):
        explainer.robustify(earlier, query_instances=REJECTED[::-1])


@pytest.mark.slow
def test_a_target_that_was_named_once_is_the_default_for_desired_class():
    explainer = RobustDice(DICE, target=1, random_state=0, **FEW)
    rows = rows_of(explainer.generate_counterfactuals(X[:8], 1, **QUICK))
    assert set(MODEL.predict(X[:8])) == {0, 1} and MODEL.predict(rows[list(X)]).all()
    explainer.generate_counterfactuals(X[:8], 1, desired_class="opposite", **QUICK)
    assert list(explainer.report_["target"]) == list(1 - MODEL.predict(X[:8]))


@pytest.mark.slow
def test_data_that_holds_the_test_rows_too_is_refused_until_fit_is_called():
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[:300], Y[:300])
    explainer = RobustDice(dice_for(model, X, Y), random_state=0, **FEW)
    with pytest.raises(ValueError, match=r"400 rows, but .* 300.*explainer.fit\(X_train"):
        explainer.generate_counterfactuals(REJECTED, 1, **QUICK)
    assert len(
        rows_of(explainer.fit(X[:300], Y[:300]).generate_counterfactuals(REJECTED, 1, **QUICK))
    )


def test_many_kinds_of_model_show_their_number_of_rows():
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import HistGradientBoostingClassifier as Histogram
    from sklearn.impute import SimpleImputer

    few = {"n_estimators": 3}
    showing = [
        RandomForestClassifier(**few),
        GradientBoostingClassifier(**few),
        Histogram(max_iter=3),
    ]
    for model in (*showing, KNeighborsClassifier(), LGBMClassifier(verbose=-1, **few)):
        model.fit(X[:300], Y[:300])
        assert (other_row_count(model, X), other_row_count(model, X[:300])) == (300, None)
    gaps = X.mask(np.random.default_rng(0).random(X.shape) < 0.2)
    seeing_a_part = [
        (GradientBoostingClassifier(subsample=0.5, **few), X),
        (GradientBoostingClassifier(n_iter_no_change=1, **few), X),
        (LGBMClassifier(subsample=0.5, subsample_freq=1, verbose=-1, **few), X),
        (make_pipeline(StandardScaler(), SimpleImputer(), LogisticRegression()), gaps),
    ]
    assert all(other_row_count(model.fit(rows, Y), rows) is None for model, rows in seeing_a_part)


@pytest.mark.slow
def test_a_refusal_can_be_accepted_through_the_wrapper():
    weights = {"logisticregression__sample_weight": np.where(Y, 1, 5)}
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, Y, **weights)
    dice = dice_for(model, X, Y)
    with pytest.raises(Refusal):
        RobustDice(dice, random_state=0, **FEW).generate_counterfactuals(REJECTED, 1, **QUICK)
    explainer = RobustDice(dice, accept=["mismatch"], random_state=0, **FEW)
    with pytest.warns(ModelMismatchWarning):
        explainer.generate_counterfactuals(REJECTED, 1, **QUICK)
    assert 'Accepted as "mismatch"' in explainer.result_.summary()


@pytest.mark.slow
def test_a_base_that_is_another_persons_row_stays_out_of_the_evidence(rce):
    kdtree = dice_for(MODEL, X, Y, method="kdtree")
    earlier = kdtree.generate_counterfactuals(REJECTED, 2, **QUICK)
    for dice in (kdtree, DICE):
        explainer = RobustDice(dice, rce=rce)
        explainer.robustify(earlier)
        evidence = json.loads(json.dumps(explainer.result_.evidence()))
        assert {row["base"] is None for row in evidence["rows"]} == {True}
        advice = pd.DataFrame(
            [row["counterfactual"] for row in evidence["rows"] if row["certified"]]
        )
        assert len(advice) and advice.merge(X).empty
        rce.check(evidence)
    explainer.generate_counterfactuals(REJECTED, 1, **QUICK)
    assert all(row["base"] for row in explainer.result_.evidence()["rows"])
