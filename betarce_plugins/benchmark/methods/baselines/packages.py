"""ElliCE and treecf, which run through their authors' packages."""

from __future__ import annotations

from types import ModuleType

import numpy as np
import pandas as pd
from scipy.special import expit

from ...._process import global_seeds
from ...._support import require
from ...vocabulary import NotApplicable
from ..case import Case
from ..encoded_case import Query
from .shared import BaselineCase, silenced

# At this rate 100 of ElliCE's steps cross a feature's range twice. Its sparse mode spends them all
# on each set of features that is too small.
_RATE, _MOST_STEPS, _MOST_SPARSE_STEPS = 0.02, 300, 100


def ellice(case: Case, epsilon: float, *, sparsity: bool = False) -> pd.DataFrame:
    """Turbal et al. (2025). The models of its Rashomon set may have `epsilon` more loss."""
    encoded = BaselineCase(case)
    network, package = encoded.network(1), _package(case, "ellice")
    if case.y_train.max() > 1:
        raise NotApplicable("it needs two classes")
    steps = _MOST_SPARSE_STEPS if sparsity else _MOST_STEPS
    names, blocks = [f"v{j}" for j in range(case.encoding.width)], case.encoding.blocks.values()
    table = pd.DataFrame(encoded.train, columns=names).assign(label=case.y_train)

    def solve(query: Query) -> np.ndarray | None:
        is_free = query.lower < query.upper
        found = explainer.generate_counterfactuals(
            pd.Series(query.x, names),
            target_class=query.target,
            robustness_epsilon=epsilon,
            sparsity=sparsity,
            features_to_vary=[name for name, free in zip(names, is_free) if free],
            permitted_range={name: ends for name, *ends in zip(names, query.lower, query.upper)},
            one_hot_groups=[names[block] for block in blocks if is_free[block].any()] or None,
            optimization_params={"learning_rate": _RATE, "max_iterations": steps},
            progress_bar=False,
        )
        return found[names].to_numpy(dtype=float)[0] if len(found) else None

    with global_seeds(int(case.rng.integers(2**31))), silenced():
        module, data = network.as_torch(), package.Data(table, "label")
        explainer = package.Explainer(module, data, device="cpu")
        return encoded.solve_each(solve)


def treecf(case: Case, log_odds: float) -> pd.DataFrame:
    """The cheapest point in L1 at which a tree ensemble reaches these log-odds."""
    encoded, package = BaselineCase(case), _package(case, "treecf")
    ones = np.ones(case.encoding.width)
    try:
        trees = case.shared(treecf, lambda: package.Explainer(case.estimator, normalizers=ones).ir)
    except (package.UnsupportedModelError, package.ParserError) as error:
        raise NotApplicable("it needs a tree ensemble for two classes") from error
    groups = [tuple(trees.feature_names[block]) for block in case.encoding.blocks.values()]
    one_hots = [package.OneHot(group) for group in groups if len(group) > 1]

    def solve(query: Query) -> np.ndarray | None:
        ranges = map(package.Range, trees.feature_names, query.lower, query.upper)
        explainer = package.Explainer(trees, normalizers=ones, constraints=[*ranges, *one_hots])
        # A booster's raw score is its log-odds, and a forest's is its probability.
        level = log_odds if query.target else -log_odds
        level = level if trees.link.name == "SIGMOID" else float(expit(level))
        target = package.Target.raw(op=">=" if query.target else "<=", value=level)
        found = explainer.explain(query.x, target, seed=int(case.rng.integers(2**31)))
        is_found = isinstance(found, package.Counterfactual)
        # It stops just past each split, where the nearest real value may lie on the wrong side.
        return case.encoding.outwards(found.x_cf, query.x) if is_found else None

    return encoded.solve_each(solve)


def _package(case: Case, name: str) -> ModuleType:
    """Import a method's package, which has an extra of the same name, without timing that."""
    case.meter.calls = np.nan  # the package works on a copy of the model, whose calls we cannot see
    try:
        return case.shared(("package", name), lambda: require(name, name))
    except ImportError as error:
        raise NotApplicable(str(error)) from error
