"""ROAR (Upadhyay et al., 2021): recourse against the worst nearby linear model."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from ..case import Case
from ..encoded_case import Query
from .baseline_case import BaselineCase

_LIME_SAMPLES, _USUAL_DELTA = 5000, 0.1
_WEIGHTS = [tenths / 10 for tenths in range(10, 0, -1)] + [0.05, 0.01]
_PATH = np.geomspace(1e-4, 1e4, 1500)[:, None]  # steps of 1.2%, over any scale of weights


def roar(case: Case, delta: float) -> pd.DataFrame:
    """As the authors do, take the largest cost weight at which the result is still valid."""
    return _roar(case, delta, _WEIGHTS)


def roar_by_weight(case: Case, weight: float) -> pd.DataFrame:
    """The authors' delta with this cost weight, or a lower one where that gives no valid point."""
    return _roar(case, _USUAL_DELTA, [weight, *(lower for lower in _WEIGHTS if lower < weight)])


def _roar(case: Case, delta: float, weights: list[float]) -> pd.DataFrame:
    encoded = BaselineCase(case)
    # `delta` refers to standardised features, as in the authors' code.
    mean, spread = encoded.train.mean(axis=0), encoded.train.std(axis=0)
    spread = np.where(spread > 0, spread, 1)
    # Its cost is the suite's, on a scale at which the authors' weights keep their meaning.
    prices, minimise = spread / spread.mean(), minimise_l1 if case.norm == 1 else minimise_l2

    def solve(query: Query) -> np.ndarray | None:
        x = (query.x - mean) / spread
        linear = _linear_model(encoded, query, mean, spread)
        if linear is None:
            return None
        lower, upper = ((bound - mean) / spread for bound in (query.lower, query.upper))
        for weight in weights:
            z = mean + spread * minimise(x, *linear, delta, weight * prices, lower, upper)
            if encoded.accepts(encoded.project(z[None], query), query)[0]:
                return z
        return None

    return encoded.solve_each(solve)


def minimise_l1(
    x: np.ndarray,
    w: np.ndarray,
    b: float,
    delta: float,
    prices: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
) -> np.ndarray:
    """Minimise `log(1 + exp(-m(z))) + |prices * (z - x)|_1`, with `m` the worst logit.

    Along each coordinate `m` is concave and piecewise linear, so the exact optimum follows from
    taking the pieces in order of gain for their price, for as long as they pay.
    """
    z = np.clip(x, lower, upper)
    logit = w @ z + b - delta * (np.abs(z).sum() + 1)
    pieces = []
    for j in range(len(z)):
        for sign, bound in ((1, upper[j]), (-1, lower[j])):
            room = abs(bound - z[j])
            towards_zero = min(max(-sign * z[j], 0), room)
            pieces.append(((sign * w[j] + delta) / prices[j], towards_zero, j, sign))
            pieces.append(((sign * w[j] - delta) / prices[j], room - towards_zero, j, sign))
    for value, length, j, sign in sorted(pieces, reverse=True):
        if value * expit(-logit) <= 1:
            break
        gain = value * prices[j]
        step = min(length, (np.log(value - 1) - logit) / gain)
        z[j] += sign * step
        logit += gain * step
    return z


def minimise_l2(
    x: np.ndarray,
    w: np.ndarray,
    b: float,
    delta: float,
    prices: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
) -> np.ndarray:
    """The same in L2. The points of highest `m` for their cost form a path, which we scan."""
    reach = _PATH / prices**2
    pushed = x + reach * w
    path = np.clip(np.sign(pushed) * np.maximum(np.abs(pushed) - reach * delta, 0), lower, upper)
    logits = path @ w + b - delta * (np.abs(path).sum(axis=1) + 1)
    return path[np.argmin(np.logaddexp(0, -logits) + np.linalg.norm(prices * (path - x), axis=1))]


def _linear_model(
    encoded: BaselineCase, query: Query, mean: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """The target's logit on standardised features: the model's own, or a LIME surrogate's."""
    network = encoded.find_network(query.target)
    if network is not None and [w.shape[1] for w, _ in network.layers] == [1]:
        ((weights, bias),) = network.layers
        return weights[:, 0] * spread, bias[0] + weights[:, 0] @ mean
    samples = encoded.rng.normal(size=(_LIME_SAMPLES, len(mean)))
    labels = encoded.probability(mean + spread * samples, query.target) > 0.5
    if labels.all() or not labels.any():
        return None
    squares = ((samples - (query.x - mean) / spread) ** 2).sum(axis=1)
    closeness = np.exp(-squares / (2 * 0.75**2 * len(mean)))
    surrogate = LogisticRegression().fit(samples, labels, sample_weight=closeness)
    return surrogate.coef_[0], surrogate.intercept_[0]
