import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from support import ANYWHERE, FEW, blobs, loans, other_class, pipeline

from betarce_plugins import BetaRCE, Constraints


class LabelsOnly:
    def __init__(self, X, y, seed=None):
        self._inner = LogisticRegression().fit(X, y)

    def predict(self, X):
        return self._inner.predict(X)


class Strict(LogisticRegression):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.7).astype(int)


def flipped(model, X, y, **settings):
    """Robust rows of the other class, with their survival on fresh models."""
    rce = BetaRCE(model, random_state=0, **settings).fit(X, y)
    result = rce.robustify(X[:10], X[:10], other_class(model, X[:10]), ANYWHERE)
    assert result.report["certified"].all()
    return result, result.survival(rce.sample_models(X, y, 50, random_state=0))["robust"].mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [SVC(), KNeighborsClassifier(), DecisionTreeClassifier(max_depth=4), Strict()], ids=str
)
def test_other_classifiers(model):
    X, y = blobs()
    result, survival = flipped(model.fit(X, y), X, y)
    assert (model.predict(result.counterfactuals.to_numpy()) != model.predict(X[:10])).all()
    assert survival > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("delta", [0.9, 0.97])
def test_a_model_that_gives_only_labels(delta):
    X, y = blobs()
    result, survival = flipped(LabelsOnly(X, y), X, y, trainer=LabelsOnly, delta=delta)
    graded, _ = flipped(LogisticRegression().fit(X, y), X, y, delta=delta)
    assert survival > delta
    assert result.report["cost_after"].mean() < 1.5 * graded.report["cost_after"].mean()


@pytest.mark.slow
def test_models_whose_logits_differ_in_size_do_not_inflate_the_move():
    X, y = blobs()

    def overconfident_at_times(X, y, seed):
        model = LogisticRegression().fit(X, y)
        model.coef_ *= 100 ** (seed % 2)
        model.intercept_ *= 100 ** (seed % 2)
        return model

    model = LogisticRegression().fit(X, y)
    alike, mixed = (flipped(model, X, y, trainer=t)[0] for t in (None, overconfident_at_times))
    assert mixed.report["cost_after"].mean() < 1.1 * alike.report["cost_after"].mean()


@pytest.mark.slow
def test_multiclass_targets():
    X, y = load_iris(return_X_y=True, as_frame=True)
    y = y.map({0: "setosa", 1: "versicolor", 2: "virginica"})
    model = RandomForestClassifier(15, random_state=0).fit(X, y)
    rce = BetaRCE(model, random_state=0, **FEW).fit(X, y)
    rows, targets = X.iloc[[0, 60, 120]], ["virginica", "setosa", "versicolor"]
    assert (
        list(model.predict(rce.robustify(rows, None, targets, ANYWHERE).counterfactuals)) == targets
    )


@pytest.mark.slow
def test_a_missing_cell_stays_missing_if_the_model_takes_it():
    X, y = loans()
    X.loc[::7, "bmi"] = np.nan
    imputing = make_pipeline(SimpleImputer(), StandardScaler())
    result, survival = flipped(pipeline(LogisticRegression(), X, imputing).fit(X, y), X, y, **FEW)
    assert list(result.counterfactuals.bmi.isna()) == list(X.bmi[:10].isna())
    assert np.isfinite(result.report["cost_after"]).all()
    assert survival > 0.8


def test_models_that_the_user_already_has_are_all_used():
    X, _ = blobs()
    model, *models = (LogisticRegression().fit(*blobs(seed=seed)) for seed in range(46))
    report = BetaRCE(model, models=models, random_state=0).fit(X).robustify(X[:5], X[:5], 1).report
    assert set(report["n_models"]) == {30}
    assert report["certified"].all()


def test_columns_reach_the_model_in_its_own_order():
    X, y = loans()
    X = X[["bmi", "age", "job"]]
    model = LogisticRegression().fit(X, y)
    model.feature_names_in_ = np.array(X.columns, dtype=object)  # old scikit-learn lacks it
    reversed_ = X[X.columns[::-1]]
    result = BetaRCE(model, random_state=0, **FEW).fit(reversed_, y).robustify(X[:5], target="yes")
    assert list(result.counterfactuals.columns) == list(reversed_.columns)
    assert list(model.predict(result.counterfactuals[X.columns])) == ["yes"] * 5


def test_encoded_frames_keep_their_one_hot_groups():
    raw, y = loans()
    X = pd.get_dummies(raw, columns=["education", "job"]).astype(float)
    X["income"] /= 10_000
    groups = {name: [c for c in X if c.startswith(name)] for name in ("education", "job", "owner")}
    model = LogisticRegression(solver="newton-cg").fit(X, y)
    rce = BetaRCE(model, random_state=0, **FEW).fit(X, y, one_hot=groups)
    broken = X[:5] * 0.9 + 0.07
    rows = rce.robustify(broken, X[:5], "yes", Constraints(immutable=["job"])).counterfactuals
    assert rows[groups["job"]].equals(X[:5][groups["job"]])
    assert np.sort(rows[groups["education"]].to_numpy()).tolist() == [[0, 0, 1]] * 5
