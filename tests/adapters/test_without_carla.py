from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support import FEW

from betarce_plugins.adapters.carla import RobustRecourse


def test_something_that_is_no_mlmodel_gets_installation_advice():
    with pytest.raises(TypeError, match=r"Python 3\.7.*one_hot"):
        RobustRecourse(None, LogisticRegression())


@pytest.mark.parametrize("listed", ["by column", "by feature"])
def test_thermometer_codes_and_listed_dummies_stay_well_formed(listed):
    """The data object of charmlab/recourse_benchmarks lists each 0/1 column as a category."""
    rng = np.random.default_rng(0)
    degree, job = rng.integers(4, size=400), rng.integers(3, size=400)
    steps = {f"x1_ord_{i}": degree >= i for i in range(4)}
    dummies = {f"x2_cat_{i}": job == i for i in range(3)}
    X = pd.DataFrame({"x0": rng.random(400), **steps, **dummies}).astype(float)
    y = X["x0"] + 2 * (degree == 3) + (job == 1) + rng.normal(0, 0.5, 400) > 2

    def trainer(X, y, seed):
        return LogisticRegression().fit(X, y)

    model, table = trainer(X, y.astype(int), 0), X.assign(y=y.astype(int))
    categorical = [*steps, *dummies] if listed == "by column" else ["x1_ord", "x2_cat"]
    kinds = {"categorical": categorical, "continuous": ["x0"], "immutables": [], "target": "y"}
    mlmodel = SimpleNamespace(
        data=SimpleNamespace(df=table, df_train=table, **kinds),
        feature_input_order=list(X),
        predict=model.predict,
        predict_proba=model.predict_proba,
    )
    broken = SimpleNamespace(get_counterfactuals=lambda rows: rows.assign(x1_ord_3=1, x2_cat_1=1))
    method = RobustRecourse(broken, mlmodel, trainer=trainer, random_state=0, **FEW)
    rows = method.get_counterfactuals(X[degree < 2][:20])
    assert len(rows.dropna()) == 20
    assert (np.diff(rows[list(steps)], axis=1) <= 0).all()
    assert (rows[list(dummies)].sum(axis=1) == 1).all()
