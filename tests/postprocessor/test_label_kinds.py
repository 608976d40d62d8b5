"""Models that train on no label, or on several for each row."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.multioutput import MultiOutputClassifier
from sklearn.svm import OneClassSVM
from support import ANYWHERE, TINY, blobs

from betarce_plugins import BetaRCE, Between

X, Y = blobs(300)
TWO = pd.DataFrame({"repaid": Y, "stayed": X[:, 0] > 0})
TIMES = np.exp(X[:, 0] + blobs(300, seed=1)[0][:, 0] / 2)
SURVIVAL = np.array(list(zip(Y, TIMES)), dtype=[("event", bool), ("time", float)])


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [IsolationForest(n_estimators=20, random_state=0), OneClassSVM(nu=0.1)], ids=str
)
def test_an_outlier_detector_needs_no_labels(model):
    rows = blobs(600)[0]
    rce = BetaRCE(model.fit(rows), delta=0.7, n_models=10, n_search_models=8, random_state=0)
    outliers = rows[model.predict(rows) == -1][:3]
    advice = rce.fit(rows).robustify(outliers, target=1).counterfactuals
    assert list(model.predict(advice.to_numpy())) == [1] * 3
    assert len(rce.sample_models(rows, None, 2)) == 2


def first_of_two(X, y, seed):
    assert y.dtypes.equals(TWO.dtypes)
    model = MultiOutputClassifier(LogisticRegression()).fit(X, y.astype(int))
    return lambda rows: model.predict_proba(rows)[0]


def log_time(X, y, seed):
    return LinearRegression().fit(X[y["event"]], np.log(y["time"][y["event"]])).predict


@pytest.mark.parametrize(
    ("y", "trainer", "settings"),
    [
        (TWO, first_of_two, {"target": 1}),
        (SURVIVAL, log_time, {"target": Between(0.5, None), "output": "value"}),
    ],
    ids=["two labels", "survival"],
)
def test_several_values_for_each_row_work_with_a_trainer(y, trainer, settings):
    with pytest.raises(ValueError, match=r"several values for each row.*trainer="):
        BetaRCE(LinearRegression().fit(X, TWO)).fit(X, y)
    rce = BetaRCE(trainer(X, y, 0), trainer=trainer, **TINY, **settings).fit(X, y)
    result = rce.robustify(X[X.sum(axis=1) < -1][:3], constraints=ANYWHERE)
    assert result.report["certified"].all()
    rce.check(result.evidence())


def test_a_model_of_several_outcomes_is_told_to_choose_one():
    model = MultiOutputClassifier(LogisticRegression()).fit(X, TWO.astype(int))
    with pytest.raises(ValueError, match="a function that gives that outcome"):
        BetaRCE(model, trainer=first_of_two).fit(X, TWO)
