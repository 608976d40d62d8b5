"""A benchmark suite that runs in a second."""

import dataclasses
from itertools import product

import numpy as np
import pandas as pd
from support import loans

from betarce_plugins import Constraints
from betarce_plugins.benchmark import Dataset, Method, Results, Suite, betarce_method, run_suite

X, Y = loans()
DATA = Dataset("loans", X, Y == "yes", Constraints(immutable=["age"]), later=np.arange(300) >= 240)
OURS = betarce_method(deltas=[0.6], n_models=6, n_search_models=4)
SIZES = {"models": ["logistic"], "repeats": 1, "n_rows": 4, "n_evaluation_models": 10}
SUITE = Suite("small", [DATA], ["growing_spheres", OURS], base="growing_spheres", **SIZES)
CURVES = {  # for each knob, robustness and cost
    "ours": {0.9: (0.9, 1)},
    "bracketing": {1: (0.8, 1), 2: (1.0, 3)},
    "weak": {1: (0.5, 0.1), 2: (0.8, 0.2)},
    "overshooting": {1: (0.99, 5)},
    "better": {1: (0.95, 0.5)},
}


def run(folder, *methods, **fields):
    """The small suite with other fields. A bare function becomes a method called "mine"."""
    if methods:
        fields["methods"] = [Method("mine", m) if callable(m) else m for m in methods]
    return run_suite(dataclasses.replace(SUITE, **fields), folder)


def assert_ran(results):
    assert set(results.table["status"]) == {"ok"}, set(results.table["detail"])


def far(case, knob=None):
    """Valid advice for every row, whatever the model."""
    rows = case.factuals.copy()
    rows["income"] = np.where(case.targets == 1, 89_000, 21_000)
    rows["bmi"] = np.where(case.targets == 1, 18.5, 39.5)
    return rows


def results_of(curves, datasets="a", repeats=2, noise=lambda: 1):
    lines = [
        (dataset, repeat, method, knob, robustness, cost * noise())
        for dataset, repeat, (method, curve) in product(datasets, range(repeats), curves.items())
        for knob, (robustness, cost) in curve.items()
    ]
    names = ["dataset", "repeat", "method", "knob", "end_to_end", "l1_to_factual"]
    same = {"model": "m", "change": "c", "evaluated_on": "c", "status": "ok", "knob_name": ""}
    return Results(pd.DataFrame(lines, columns=names).assign(**same), {})
