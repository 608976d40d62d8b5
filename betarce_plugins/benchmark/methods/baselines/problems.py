"""A query as a problem for one of our optimizers."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable

import numpy as np

from ...._types import Setting
from ....optimizers import Problem
from ..encoded_case import Query


def problem_for(
    query: Query, cost: Callable[[np.ndarray], np.ndarray], budget: int, **fields: Setting
) -> Problem:
    """A search from the factual. Unless `fields` say otherwise, its goal is a score of 0."""
    region, limit = query.region, query.region.change_limit
    lower, upper = region.outer_bounds
    problem = Problem(
        base=region.home,
        base_score=0.0,
        origin=region.home,
        lower=lower,
        upper=upper,
        scale=region.schema.scale,
        categorical=region.schema.categorical,
        choices=region.choices,
        anchors=np.empty((0, len(region.home))),
        anchor_scores=np.empty(0),
        goal=0.0,
        budget=budget,
        cost=cost,
        project=region.project,
        factual=region.home,
        max_changed=None if limit is None else limit.n_free,
    )
    return replace(problem, **fields)
