"""APΔS, whose advice holds on randomly perturbed copies of the deployed model."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..case import Case
from ..network import Network
from .margin import cheapest
from .shared import BaselineCase

# If this many copies all accept a point, 99.5% of copies do, with a confidence of 99.9%.
N_COPIES = int(np.ceil(np.log(1 - 0.999) / np.log(0.995)))
_AT_ONCE = 100  # copies; all those of a wide network would take hundreds of megabytes
# The next point needs a little more than this one lacks. Without the excess, it would creep up.
_EXCESS = 1.01
_MOST_ROUNDS = 12  # a row usually passes in its third or fourth


def apas(case: Case, delta: float) -> pd.DataFrame:
    """Marzari et al. (2024): raise the margin until every copy accepts the cheapest point."""
    encoded, seed = BaselineCase(case), int(case.rng.integers(2**31))
    queries, passed = encoded.queries(), {}
    for target in sorted({query.target for query in queries}):
        network = encoded.network(target)
        margins = {query: 0.0 for query in queries if query.target == target}
        for _ in range(_MOST_ROUNDS):
            found = cheapest(encoded, list(margins), margins.values(), case.norm)
            points = {query: z for query, z in zip(margins, found) if z is not None}
            for query in margins.keys() - points.keys():
                case.note(query.position, f"no point has the log-odds of {margins[query]:.3g}")
            margins = {}
            if points:
                vectors = np.array(list(points.values()))
                lowest = _lowest_logits(network, vectors, delta, seed)
                case.meter.calls += N_COPIES * len(vectors)
                needed = _EXCESS * (encoded.log_odds(vectors, target) - lowest)
                passed.update({q: points[q] for q, logit in zip(points, lowest) if logit > 0})
                margins = {q: margin for q, margin in zip(points, needed) if q not in passed}
            if not margins:
                break
        for query in margins:
            case.note(query.position, f"a copy still rejects it after {_MOST_ROUNDS} margins")
    return encoded.answer(queries, [passed.get(query) for query in queries])


def _lowest_logits(network: Network, vectors: np.ndarray, delta: float, seed: int) -> np.ndarray:
    """The seed gives the same copies in every round, so a point cannot pass by trying often."""
    rng = np.random.default_rng(seed)
    counts = np.diff([*range(0, N_COPIES, _AT_ONCE), N_COPIES])
    return np.vstack([network.logits_of_copies(vectors, delta, n, rng) for n in counts]).min(axis=0)
