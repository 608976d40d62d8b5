"""Wachter et al. (2017): minimise `weight * (score - goal)^2 + distance`, with a rising weight."""

from __future__ import annotations

import numpy as np

from ..encoded_case import Query
from .shared import BaselineCase, for_each_factual

_OVERSHOOT = 0.1  # in log-odds. The squared loss only approaches its goal, so it aims further.
_GROWTH, _MOST_STEPS = 1.04, 400  # slow enough for each weight's optimum to be tracked
_DAMPING = 0.5  # of a Newton step, since a network is only piecewise linear


@for_each_factual
def wachter(encoded: BaselineCase, query: Query, log_odds: float) -> np.ndarray | None:
    """Proximal gradient steps, which in L1 leave most coordinates exactly as they were.

    The score is the log-odds, which unlike the probability has a gradient far from the goal.
    """
    z, goal, price = np.clip(query.x, query.lower, query.upper), log_odds + _OVERSHOOT, None
    for _ in range(_MOST_STEPS):
        (score,), (gradient,) = encoded.gradients(z[None], query.target)
        if score > log_odds:
            if encoded.allowed_log_odds(encoded.project(z[None], query), query)[0] > log_odds:
                return z
            goal += _OVERSHOOT  # rounding moved the point back below the margin
        is_blocked = np.where(gradient > 0, z >= query.upper, z <= query.lower)
        open_slope = np.where(is_blocked, 0, gradient)
        if not open_slope.any():
            return None
        # The price of distance is 1 / (2 weight). At first it is so high that no move pays.
        steepest = np.linalg.norm(open_slope, np.inf if encoded.case.norm == 1 else 2)
        price = (price or (goal - score) * steepest) / _GROWTH
        rate = _DAMPING / (open_slope @ open_slope)
        move = z + rate * (goal - score) * gradient - query.x
        sizes = np.abs(move) if encoded.case.norm == 1 else np.linalg.norm(move)
        shrunk = move * np.maximum(1 - rate * price / np.maximum(sizes, 1e-300), 0)
        z = np.clip(query.x + shrunk, query.lower, query.upper)
    return None
