"""How a method's answer is measured. Distances are in the min-max scaled, one-hot space."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from ..features import Infeasible
from ..features.distances import changed
from .baselines.bench import Bench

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
    bench: Bench, points: np.ndarray, judges: Sequence[Any], delta: float | None
) -> dict[str, float]:
    """Means over the counterfactuals that were found; robustness is over the valid ones."""
    case, vectors_of = bench.case, bench.encoding.vectors
    found = ~np.isnan(points).any(axis=1)
    if not found.any():
        return {"found": 0.0, "end_to_end": 0.0}
    factuals = bench.schema.encode(case.factuals).points[found]
    points, bases, targets = points[found], case._base_points()[found], case.targets[found]
    vectors = vectors_of(points)
    valid = bench.estimator.predict(vectors) == targets
    robustness = np.mean([judge.predict(vectors) == targets for judge in judges], axis=0)[valid]
    has_base = ~np.isnan(bases).any(axis=1)
    moves = {
        "factual": vectors - vectors_of(factuals),
        "base": (vectors - vectors_of(bases))[has_base],
    }
    neighbours = np.sort(cdist(vectors, bench.train), axis=1)[:, :_PLAUSIBILITY_NEIGHBOURS]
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
        "violations": _mean(_violations(bench, points, factuals)),
    }


def _violations(bench: Bench, points: np.ndarray, factuals: np.ndarray) -> np.ndarray:
    broken = ~bench.rules.permits(bench.schema.decode(points))
    for i, (point, factual) in enumerate(zip(points, factuals)):
        try:  # a base that meets the constraints needs no repair
            broken[i] |= not np.array_equal(bench.rules.region(point, factual).start, point)
        except Infeasible:
            broken[i] = True
    return broken


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else np.nan
