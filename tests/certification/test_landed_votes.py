"""Under a tolerance, pipelines share only the steps on columns that no landing point moves."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import FEW, loans, pipeline

from betarce_plugins import BetaRCE
from betarce_plugins.models.bank import Role


def with_owner_from_income(rows):
    """It makes a column that no landing point moves depend on one that they do."""
    return rows.assign(owner=rows["owner"] ^ (rows["income"] % 2000 < 1000))


@pytest.mark.parametrize("transform", [None, with_owner_from_income])
def test_each_vote_is_the_models_own_at_its_landing_point(transform):
    X, y = loans()
    seen = transform or (lambda rows: rows)
    model = pipeline(LogisticRegression(), X).fit(seen(X), np.where(seen(X)["owner"], "yes", y))
    rce = BetaRCE(model, transform=transform, tolerance=0.1, random_state=0, **FEW)
    rce.fit(X, np.where(seen(X)["owner"], "yes", y))
    bank, schema = rce._fit.fitted.bank, rce.schema_
    landings = bank.landings(Role.CERTIFICATION, rce._settings().misses(schema))
    points = schema.encode(X[:60]).points
    votes = [
        voter.predict(seen(schema.decode(landings.of([i], points)[0]))) == "yes"
        for i, voter in enumerate(bank.models(Role.CERTIFICATION))
    ]
    assert list(rce.verify(X[:60], "yes")["agreeing"]) == list(np.sum(votes, axis=0))
