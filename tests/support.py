"""Tables and models that several test modules use."""

import base64
import pickle
import random
import re
import zipfile
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from betarce_plugins import Bootstrap, Constraints, Seed
from betarce_plugins.models.calling import model_output

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
FEW = {"delta": 0.8, "n_models": 20, "n_search_models": 8}
# For tests that only look at how the models were trained.
TINY = {"delta": 0.5, "n_models": 4, "n_search_models": 4, "random_state": 0}
# For tests that judge the very advice, on bootstraps.
NARROW = {"changes": [Bootstrap(), Seed()], "tolerance": 0}
# For tests whose made-up people must go far, or whose bases must stay as they are.
ANYWHERE = Constraints(realistic=False)
EDUCATION = ["School", "Bachelor", "Master"]


def data_dir():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real datasets in ../shared/data")
    return folder


def loans(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.integers(20_000, 90_000, n_rows),
            "bmi": rng.uniform(18, 40, n_rows).round(1),
            "age": rng.integers(20, 70, n_rows),
            "education": rng.choice(EDUCATION, n_rows).astype(object),
            "job": rng.integers(0, 3, n_rows),
            "owner": rng.random(n_rows) < 0.5,
        }
    )
    merit = (X.income - 55_000) / 12_000 - (X.bmi - 29) / 6 + (X.education == "Bachelor")
    merit += 0.5 * (X.job == 2) - 0.7 * X.owner + rng.logistic(size=n_rows)
    return X, np.where(merit > 0, "yes", "no")


def pipeline(estimator, X, numbers=None):
    coded = [c for c in X if X[c].dtype.kind not in "if" or c == "job"]
    rest = [c for c in X if c not in coded]
    steps = [("coded", OneHotEncoder(), coded), ("rest", numbers or StandardScaler(), rest)]
    return make_pipeline(ColumnTransformer(steps), estimator)


def blobs(n_rows=200, seed=0, n_features=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    return X, (X[:, 0] + X[:, 1] + rng.normal(size=n_rows) > 0).astype(int)


def global_seeds():
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002


def never_trains(X, y, seed):
    pytest.fail("the error should come before any training")


class Cutoff:
    """A model that needs no library, so that a stored copy loads in every environment."""

    def __init__(self, income):
        self.income = income

    def predict(self, rows):
        return np.where(rows["income"] + 9000 * rows["owner"] > self.income, "yes", "no")


def train_cutoff(X, y, seed):
    return Cutoff(float(X["income"].mean()) + seed % 4000)


class Logit:
    """Like a network, it answers with a column of logits. Stored copies need only numpy."""

    def __init__(self, cut, slope=4.0):
        self.cut, self.slope = cut, slope

    def predict(self, rows):
        return self.slope * (np.asarray(rows, dtype=float)[:, :1] - self.cut)


class LeastSquares:
    """An estimator that can be cloned, and whose stored copies need no library."""

    def get_params(self, deep=True):
        return {}

    def fit(self, X, y):
        design = np.column_stack([np.ones(len(X)), X])
        self.weights_ = np.linalg.lstsq(design, 2.0 * np.asarray(y) - 1, rcond=None)[0].tolist()
        self.classes_ = [0, 1]
        return self

    def decision_function(self, X):
        return np.column_stack([np.ones(len(X)), X]) @ self.weights_

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


def banked(rce):
    """A fit's own models, by what they do."""
    fitted = rce._fit.fitted
    roles = {"search": fitted.guarantee.search_role, "certification": fitted.guarantee.voting_role}
    return {use: fitted.bank.models(role) for use, role in roles.items()}


def assert_disjoint(rce, judges, rows):
    """No two of the search models, the voters and the judges are the same function."""
    models = [*banked(rce)["search"], *banked(rce)["certification"], *judges]
    outputs = [
        model_output(m, rows) if not hasattr(m, "predict_proba") else m.predict_proba(rows)
        for m in models
    ]
    assert len({output.tobytes() for output in outputs}) == len(models)


def other_class(model, rows):
    """For each row, the one of two classes that the model does not give it."""
    first, second = getattr(model, "classes_", (0, 1))
    return np.where(model.predict(rows) == first, second, first)


def unpacked(path):
    """All the bytes of a file, and of whatever is zipped or encoded in it."""
    content = path.read_bytes()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as file:
            return b"".join(map(file.read, file.namelist()))
    return b"".join([content, *map(base64.b64decode, re.findall(rb'base64,([^"]+)', content))])


def robustness(rows, judges, target=1):
    """For each row, the share of the judges that give it the target."""
    return np.mean([judge.predict(rows) == target for judge in judges], axis=0)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data
