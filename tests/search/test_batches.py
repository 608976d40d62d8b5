"""A person's advice does not depend on who else is in the call."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from betarce_plugins import BetaRCE
from betarce_plugins.datasets import synthetic_loans

X, Y = synthetic_loans(300)
SMALL = {"target": 1, "delta": 0.6, "n_models": 8, "n_search_models": 18, "random_state": 0}
MODELS = {
    "boosting": GradientBoostingClassifier(n_estimators=25, random_state=0),
    "forest": RandomForestClassifier(10, random_state=0),
    "linear": make_pipeline(StandardScaler(), LogisticRegression()),
    "network": make_pipeline(StandardScaler(), MLPClassifier([9], solver="lbfgs", max_iter=9)),
    # It has no fast scorer, and many points tie where the numbers are cut off.
    "unusual": make_pipeline(StandardScaler(), FunctionTransformer(np.rint), LogisticRegression()),
}


@pytest.mark.filterwarnings("ignore::betarce_plugins.ModelMismatchWarning")
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.filterwarnings("ignore:lbfgs failed to converge")
@pytest.mark.slow
def test_advice_is_the_same_alone_and_in_any_batch(kind):
    model = MODELS[kind].fit(X, Y)
    rce = BetaRCE(model, budget=300, **SMALL).fit(X, Y, accept=["mismatch"])
    people = X[model.predict(X) == 0][:8]

    def table(rows):
        return rce.robustify(rows, rows).table()[["advice", "agreeing", "n_candidates"]]

    alone = pd.concat([table(people[i : i + 1]) for i in range(len(people))])
    assert (alone["advice"] != "").sum() > 1
    pd.testing.assert_frame_equal(table(people), alone)
    crowd = np.arange(30)[::-1] % len(people)
    pd.testing.assert_frame_equal(table(people.iloc[crowd]), alone.iloc[crowd])
