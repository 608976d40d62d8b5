"""How a method's answer is measured. Distances are in the min-max scaled, one-hot space."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from .._types import Model
from ..features import Infeasible
from ..features.distances import changed
from .encoded_case import EncodedCase

_PLAUSIBILITY_NEIGHBOURS = 15
METRICS = (
    "found",
    "validity",
    "robustness",
    "end_to_end",
    "hit_rate",
    "l1_to_factual",
    "l2_to_factual",
    "l1_to_base",
    "l2_to_base",
    "n_changed",
    "plausibility",
    "violations",
    "seconds",
    "model_calls",
)


def measure(
    encoded: EncodedCase, points: np.ndarray, judges: Sequence[Model], delta: float | None
) -> dict[str, float]:
    """Means over the counterfactuals that were found; robustness is over the valid ones."""
    case, vectors_of = encoded.case, encoded.encoding.vectors
    found = ~np.isnan(points).any(axis=1)
    if not found.any():
        return {"found": 0.0, "end_to_end": 0.0}
    factuals = encoded.schema.encode(case.factuals).points[found]
    points, bases, targets = points[found], case.base_points()[found], case.targets[found]
    vectors = vectors_of(points)
    valid = encoded.estimator.predict(vectors) == targets
    robustness = np.mean([judge.predict(vectors) == targets for judge in judges], axis=0)[valid]
    has_base = ~np.isnan(bases).any(axis=1)
    moves = {
        "factual": vectors - vectors_of(factuals),
        "base": (vectors - vectors_of(bases))[has_base],
    }
    neighbours = np.sort(cdist(vectors, encoded.train), axis=1)[:, :_PLAUSIBILITY_NEIGHBOURS]
    return {
        "found": _mean(found),
        "validity": _mean(valid),
        "robustness": _mean(robustness),
        "end_to_end": float(robustness.sum() / len(found)),
        "hit_rate": np.nan if delta is None else _mean(robustness >= delta - 1e-12),
        **{
            f"l{norm}_to_{origin}": _mean(np.linalg.norm(move, ord=norm, axis=1))
            for origin, move in moves.items()
            for norm in (1, 2)
        },
        "n_changed": _mean(changed(points, factuals).sum(axis=1)),
        "plausibility": _mean(neighbours),
        "violations": _mean(_violations(encoded, points, factuals)),
    }


def _violations(encoded: EncodedCase, points: np.ndarray, factuals: np.ndarray) -> np.ndarray:
    broken = ~encoded.constraints.permits(encoded.schema.decode(points))
    for i, (point, factual) in enumerate(zip(points, factuals)):
        try:  # a base that meets the constraints needs no repair
            broken[i] |= not np.array_equal(encoded.constraints.region(point, factual).start, point)
        except Infeasible:
            broken[i] = True
    return broken


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else np.nan
