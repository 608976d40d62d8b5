"""Ways to get a certificate for the wrong thing, and what stops each."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import FEW, blobs, loans, pipeline

from betarce_plugins import AddData, BetaRCE, Bootstrap, Refusal, Turnover

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_sample_weights_are_resampled_and_their_absence_is_noticed():
    X, y = blobs()
    weights = np.where(y, 1.0, 12.0)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    model.fit(X, y, logisticregression__sample_weight=weights)
    with pytest.raises(Refusal, match="sample_weight"):
        BetaRCE(model, random_state=0, **FEW).fit(X, y)
    changes = [AddData(*blobs(seed=1)), Bootstrap()]
    rce = BetaRCE(model, changes=changes, random_state=0, **FEW).fit(X, y, sample_weight=weights)
    assert rce.verify(X, model.predict(X))["agreeing"].mean() > 18


def test_a_search_over_pipelines_keeps_its_categories():
    X, y = loans()
    X = X[["bmi"]].assign(job=X["job"] * 10)
    model = GridSearchCV(pipeline(LogisticRegression(), X), {}, cv=2).fit(X, y)
    rce = BetaRCE(model, delta=0.5, n_models=4, n_search_models=3, random_state=0).fit(X, y)
    assert list(rce.verify(X[:1].assign(job=4), "yes")["status"]) == ["unknown_category"]


def test_codes_as_text_are_refused(lender):
    with pytest.raises(ValueError, match="encoder knows 'job'"):
        BetaRCE(lender.model).fit(lender.X.astype({"job": str}), lender.y)


def test_a_model_that_was_refitted_in_place_is_refused():
    X, y = blobs()
    model = LogisticRegression().fit(X, y)
    rce = BetaRCE(model, random_state=0, **FEW).fit(pd.DataFrame(X, columns=["a", "b"]), y)
    assert len(rce.verify(X, 1)) == len(X)  # and it is given arrays, or scikit-learn would warn
    model.fit(*blobs(40, seed=1))
    with pytest.raises(ValueError, match="retrained in place"):
        rce.verify(X, 1)


def test_a_cell_that_only_the_base_lacks_comes_from_the_factual(lender):
    result = lender.rce.robustify(lender.bases.assign(bmi=np.nan), lender.factuals)
    assert result.counterfactuals.equals(
        lender.rce.robustify(lender.bases, lender.factuals).counterfactuals
    )


def test_a_list_of_changes_that_is_edited_after_fit_is_noticed():
    X, y = blobs()
    rce = BetaRCE(LogisticRegression().fit(X, y), random_state=0, changes=[Bootstrap()], **FEW).fit(
        X, y
    )
    rce.changes.append(Turnover(1))
    with pytest.raises(ValueError, match="changes has changed since fit"):
        rce.robustify(X[:2])


def test_weights_in_a_tuple_follow_their_rows():
    X, y = blobs()

    def trainer(X, y, seed, importance):
        assert list(importance) == list(1 + y)
        return LogisticRegression().fit(X, y)

    rce = BetaRCE(LogisticRegression().fit(X, y), random_state=0, trainer=trainer, **FEW)
    assert rce.fit(X, y, fit_params={"importance": tuple(1 + y)}).is_fitted


def test_withdraw_takes_a_mask_for_what_it_is(lender):
    result = lender.rce.robustify(lender.bases[:3], lender.factuals[:3])
    for rows in ([2], [False, False, True]):
        assert list(result.withdraw(rows, "invalid", "").report["certified"]) == [True, True, False]
