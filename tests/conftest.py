import os
import random
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import FEW, NARROW, loans, pipeline

from betarce_plugins import BetaRCE

os.environ.setdefault("MPLBACKEND", "Agg")


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="fail if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--forbid-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True, scope="session")
def scratch_cache(tmp_path_factory):
    """Keeps the benchmark's cache out of the real one, in child processes too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def seeded_hosts():
    """DiCE and CARLA draw from the global generators."""
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture(autouse=True)
def closed_figures():
    """matplotlib warns once 20 are open, in whichever test opens the next."""
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture(scope="session")
def lender():
    """A fitted post-processor on mixed data, with rejected rows and barely valid advice."""
    X, y = loans()
    model = pipeline(LogisticRegression(), X).fit(X, y)
    rce = BetaRCE(model, target="yes", random_state=0, **FEW, **NARROW).fit(X, y)
    factuals = X[model.predict_proba(X)[:, 1] < 0.35].iloc[:6]
    bases = factuals.copy()
    while (model.predict(bases) == "no").any():
        bases.loc[model.predict(bases) == "no", "income"] += 500
    return Lender(X, y, model, rce, factuals, bases)


@dataclass
class Lender:
    X: object
    y: object
    model: object
    rce: BetaRCE
    factuals: object
    bases: object
