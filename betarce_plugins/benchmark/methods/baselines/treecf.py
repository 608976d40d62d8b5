"""treecf's search for the cheapest point in L1 at a margin of a tree ensemble, by its package."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import expit

from ...._types import HostObject
from ..case import Case
from ..encoded_case import Query
from ..method import NotApplicable
from .baseline_case import BaselineCase


def treecf(case: Case, log_odds: float) -> pd.DataFrame:
    encoded = BaselineCase(case)
    package = encoded.package("treecf")
    ones = np.ones(encoded.encoding.width)
    try:
        trees = case.shared(treecf, lambda: package.Explainer(case.estimator, normalizers=ones).ir)
    except (package.UnsupportedModelError, package.ParserError) as error:
        raise NotApplicable("it needs a tree ensemble for two classes") from error

    def solve(query: Query) -> np.ndarray | None:
        limits = _limits(package, encoded, query, trees.feature_names)
        explainer = package.Explainer(trees, normalizers=ones, constraints=limits)
        # A booster's raw score is its log-odds, and a forest's is its probability.
        level = log_odds if query.target else -log_odds
        level = level if trees.link.name == "SIGMOID" else float(expit(level))
        target = package.Target.raw(op=">=" if query.target else "<=", value=level)
        found = explainer.explain(query.x, target, seed=int(case.rng.integers(2**31)))
        is_found = isinstance(found, package.Counterfactual)
        # It stops just past each split, where the nearest real value may lie on the wrong side.
        return encoded.encoding.outwards(found.x_cf, query.x) if is_found else None

    answer = encoded.solve_each(solve)
    encoded.meter.calls = np.nan  # the package walks its own copy of the trees
    return answer


def _limits(
    package: HostObject, encoded: BaselineCase, query: Query, names: list[str]
) -> list[HostObject]:
    ranges = [package.Range(*limits) for limits in zip(names, query.lower, query.upper)]
    groups = [tuple(names[block]) for block in encoded.encoding.blocks.values()]
    return [*ranges, *(package.OneHot(group) for group in groups if len(group) > 1)]
