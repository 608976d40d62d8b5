"""ROAR and RNCE, whose advice survives a bounded change of each of the model's weights."""

from __future__ import annotations

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from ..encoded_case import Query
from .shared import BaselineCase, for_each_factual

_LIME_SAMPLES, _USUAL_DELTA = 5000, 0.1
_WEIGHTS = [tenths / 10 for tenths in range(10, 0, -1)] + [0.05, 0.01]
_PATH = np.geomspace(1e-4, 1e4, 1500)[:, None]  # steps of 1.2%, over any scale of weights


@for_each_factual
def rnce(encoded: BaselineCase, query: Query, delta: float) -> np.ndarray | None:
    """Jiang et al. (2024): move towards the nearest training row that survives the change."""
    network = encoded.network(query.target)

    def robust(vectors: np.ndarray) -> np.ndarray:
        is_stable = network.lowest_logits(vectors, delta) > 0
        return vectors[is_stable & encoded.accepts(vectors, query)]

    anchors = robust(encoded.nearest_rows(query, query.x))
    if not len(anchors):
        return None
    shares = np.arange(1, 20)[:, None] / 20
    line = encoded.project(query.x + shares * (anchors[0] - query.x), query)
    return next(iter(robust(line)), anchors[0])


@for_each_factual
def roar(encoded: BaselineCase, query: Query, delta: float) -> np.ndarray | None:
    """Upadhyay et al. (2021), at the largest cost weight whose result is valid, as they do."""
    return _roar(encoded, query, delta, _WEIGHTS)


@for_each_factual
def roar_by_weight(encoded: BaselineCase, query: Query, weight: float) -> np.ndarray | None:
    """The authors' delta with this cost weight, or a lower one where that gives no valid point."""
    return _roar(encoded, query, _USUAL_DELTA, [weight, *(w for w in _WEIGHTS if w < weight)])


def _roar(
    encoded: BaselineCase, query: Query, delta: float, weights: list[float]
) -> np.ndarray | None:
    # `delta` refers to standardised features, as in the authors' code.
    train, norm = encoded.train, encoded.case.norm
    mean, spread = encoded.case.shared("roar", lambda: (train.mean(axis=0), train.std(axis=0)))
    spread = np.where(spread > 0, spread, 1)
    linear = _linear_model(encoded, query, mean, spread)
    if linear is None:
        return None
    # The cost is in the suite's norm, on a scale at which the authors' weights keep their meaning.
    prices, minimise = spread / spread.mean(), minimise_l1 if norm == 1 else minimise_l2
    x, box = (query.x - mean) / spread, (np.array([query.lower, query.upper]) - mean) / spread
    for weight in weights:
        z = mean + spread * minimise(x, *linear, delta, weight * prices, box)
        if encoded.accepts(encoded.project(z[None], query), query)[0]:
            return z
    return None


def minimise_l1(
    x: np.ndarray, w: np.ndarray, b: float, delta: float, prices: np.ndarray, box: np.ndarray
) -> np.ndarray:
    """Minimise `log(1 + exp(-m(z))) + |prices * (z - x)|_1` in `box`; `m` is the worst logit.

    Along each coordinate `m` is concave and piecewise linear, so the exact optimum follows from
    taking the pieces in order of gain for their price, for as long as they pay.
    """
    z = np.clip(x, *box)
    logit = w @ z + b - delta * (np.abs(z).sum() + 1)
    pieces = []
    for j in range(len(z)):
        for sign, bound in ((1, box[1, j]), (-1, box[0, j])):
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
    x: np.ndarray, w: np.ndarray, b: float, delta: float, prices: np.ndarray, box: np.ndarray
) -> np.ndarray:
    """The same in L2. The points of highest `m` for their cost form a path, which we scan."""
    reach = _PATH / prices**2
    pushed = x + reach * w
    path = np.clip(np.sign(pushed) * np.maximum(np.abs(pushed) - reach * delta, 0), *box)
    logits = path @ w + b - delta * (np.abs(path).sum(axis=1) + 1)
    return path[np.argmin(np.logaddexp(0, -logits) + np.linalg.norm(prices * (path - x), axis=1))]


def _linear_model(
    encoded: BaselineCase, query: Query, mean: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """The target's logit on standardised features: exact, or else from a LIME surrogate."""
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
