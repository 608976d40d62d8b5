"""ROAR (Upadhyay et al., 2021): recourse against the worst nearby linear model."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from ..case import Case
from ..encoded_case import EncodedCase, Query

_LIME_SAMPLES, _USUAL_DELTA = 5000, 0.1
_WEIGHTS = [tenths / 10 for tenths in range(10, 0, -1)] + [0.05, 0.01]


def roar(case: Case, delta: float) -> pd.DataFrame:
    """As the authors do, take the largest cost weight at which the result is still valid."""
    return _roar(case, delta, _WEIGHTS)


def roar_by_weight(case: Case, weight: float) -> pd.DataFrame:
    """The authors' delta with this cost weight, or a lower one where that gives no valid point."""
    return _roar(case, _USUAL_DELTA, [weight, *(lower for lower in _WEIGHTS if lower < weight)])


def _roar(case: Case, delta: float, weights: list[float]) -> pd.DataFrame:
    encoded = EncodedCase(case)
    # `delta` refers to standardised features, as in the authors' code.
    mean, spread = encoded.train.mean(axis=0), encoded.train.std(axis=0)
    spread = np.where(spread > 0, spread, 1)

    def solve(query: Query) -> np.ndarray | None:
        x = (query.x - mean) / spread
        linear = _linear_model(encoded, query, mean, spread)
        if linear is None:
            return None
        lower, upper = ((bound - mean) / spread for bound in encoded.encoding.box(query.region))
        for weight in weights:
            z = mean + spread * minimise(x, *linear, delta, weight, lower, upper)
            if encoded.accepts(encoded.project(z[None], query), query)[0]:
                return z
        return None

    return encoded.solve_each(solve)


def minimise(
    x: np.ndarray,
    w: np.ndarray,
    b: float,
    delta: float,
    weight: float,
    lower: np.ndarray,
    upper: np.ndarray,
) -> np.ndarray:
    """Minimise `log(1 + exp(-m(z))) + weight * |z - x|_1`, with `m` the worst logit.

    Along each coordinate `m` is concave and piecewise linear, so the exact optimum follows from
    taking the pieces in order of gain for as long as they pay.
    """
    z = np.clip(x, lower, upper)
    logit = w @ z + b - delta * (np.abs(z).sum() + 1)
    pieces = []
    for j in range(len(z)):
        for sign, bound in ((1, upper[j]), (-1, lower[j])):
            room = abs(bound - z[j])
            towards_zero = min(max(-sign * z[j], 0), room)
            pieces.append((sign * w[j] + delta, towards_zero, j, sign))
            pieces.append((sign * w[j] - delta, room - towards_zero, j, sign))
    for gain, length, j, sign in sorted(pieces, reverse=True):
        if gain * expit(-logit) <= weight:
            break
        step = min(length, (np.log(gain / weight - 1) - logit) / gain)
        z[j] += sign * step
        logit += gain * step
    return z


def _linear_model(
    encoded: EncodedCase, query: Query, mean: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """The target's logit on standardised features: the model's own, or a LIME surrogate's."""
    if hasattr(encoded.estimator, "coef_"):
        sign = 1 if query.target else -1
        w, b = sign * encoded.estimator.coef_[0], sign * encoded.estimator.intercept_[0]
        return w * spread, b + w @ mean
    samples = encoded.rng.normal(size=(_LIME_SAMPLES, len(mean)))
    labels = encoded.probability(mean + spread * samples, query.target) > 0.5
    if labels.all() or not labels.any():
        return None
    squares = ((samples - (query.x - mean) / spread) ** 2).sum(axis=1)
    closeness = np.exp(-squares / (2 * 0.75**2 * len(mean)))
    surrogate = LogisticRegression().fit(samples, labels, sample_weight=closeness)
    return surrogate.coef_[0], surrogate.intercept_[0]
