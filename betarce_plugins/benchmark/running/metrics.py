"""How counterfactuals are measured. Distances are in the min-max scaled, one-hot space."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

from ..._types import Model
from ...features import Distance, Infeasible, Landings, Misses
from ...features.distances import changed
from ..methods.case import Case
from ..methods.encoded_case import EncodedCase

_PLAUSIBILITY_NEIGHBOURS = 15  # as in the BetaRCE paper
_YNN_NEIGHBOURS = 5  # as in CARLA
_LOF_NEIGHBOURS = 20  # scikit-learn's default
_LANDING_TOLERANCE = 0.02  # of each number's range
VALID, INVALID, FORBIDDEN, NOT_FOUND = "valid", "invalid", "breaks_constraints", "not_found"
# Each valid counterfactual has these.
ROW_METRICS = (
    "robustness",
    "landing_robustness",
    "l1_to_factual",
    "l2_to_factual",
    "mad_to_factual",
    "l1_to_base",
    "l2_to_base",
    "n_changed",
    "plausibility",
    "ynn",
    "lof",
    "out_of_range",
)
METRICS = (
    "found",
    "validity",
    "end_to_end",
    "hit_rate",
    *ROW_METRICS,
    "violations",
    "seconds",
    "model_calls",
)


def measure(
    case: Case, answers: np.ndarray, judges: Sequence[Model]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The status and the metrics of every counterfactual, each as (answers, factuals).

    All the answers of a cell come at once, since a call to a judge has a large fixed cost.
    """
    encoded = EncodedCase(case)
    shape, points = answers.shape[:2], answers.reshape(-1, answers.shape[2])
    whose = np.tile(np.arange(shape[1]), shape[0])
    status = _status(encoded, points, whose)
    valid = status == VALID
    values = {name: np.full(len(points), np.nan) for name in ROW_METRICS}
    if valid.any():
        points, whose = points[valid], whose[valid]
        measured = {
            **_robustness(case, points, case.targets[whose], judges),
            **_costs(case, points, whose),
            **_among_neighbours(encoded, case.encoding.vectors(points), case.targets[whose]),
        }
        for name, own in measured.items():
            values[name][valid] = own
    return status.reshape(shape), {name: own.reshape(shape) for name, own in values.items()}


def means(
    status: np.ndarray, values: Mapping[str, np.ndarray], delta: float | None
) -> dict[str, float]:
    """One answer's figures. Costs are over its valid rows, so giving up cannot look cheap."""
    answered, valid = status != NOT_FOUND, status == VALID
    found, robustness = answered & (status != FORBIDDEN), values["robustness"][valid]
    return {
        "found": _mean(found),
        "validity": _mean(valid[found]),
        "end_to_end": float(robustness.sum() / len(status)),
        "hit_rate": np.nan if delta is None else _mean(robustness >= delta - 1e-12),
        "violations": _mean(status[answered] == FORBIDDEN),
        **{name: _mean(own[~np.isnan(own)]) for name, own in values.items()},
    }


def _status(encoded: EncodedCase, points: np.ndarray, whose: np.ndarray) -> np.ndarray:
    status = np.full(len(points), NOT_FOUND, dtype=object)
    answered = ~np.isnan(points).any(axis=1)
    if answered.any():
        case, points, whose = encoded.case, points[answered], whose[answered]
        valid = case.estimator.predict(case.encoding.vectors(points)) == case.targets[whose]
        factuals = encoded.schema.encode(case.factuals).points[whose]
        broken = _break_constraints(encoded, points, factuals)
        status[answered] = np.where(broken, FORBIDDEN, np.where(valid, VALID, INVALID))
    return status


def _break_constraints(
    encoded: EncodedCase, points: np.ndarray, factuals: np.ndarray
) -> np.ndarray:
    broken = ~encoded.constraints.permits(encoded.schema.decode(points))
    for i, (point, factual) in enumerate(zip(points, factuals)):
        try:  # a base that meets the constraints needs no repair
            broken[i] |= not np.array_equal(encoded.constraints.region(point, factual).start, point)
        except Infeasible:
            broken[i] = True
    return broken


def _robustness(
    case: Case, points: np.ndarray, targets: np.ndarray, judges: Sequence[Model]
) -> dict[str, np.ndarray]:
    schema, vectors_of = case.encoding.schema, case.encoding.vectors
    rng, widths = np.random.default_rng(case.seed_for("landings")), _LANDING_TOLERANCE
    offsets = rng.uniform(-1, 1, (len(judges), points.shape[1])) * Misses.of(schema, widths).widths
    landings, exact = Landings(schema, offsets, zero_is_exact=False), vectors_of(points)
    votes = [
        judge.predict(np.vstack([exact, vectors_of(landings.of(i, points))])).reshape(2, -1)
        for i, judge in enumerate(judges)
    ]
    return dict(zip(("robustness", "landing_robustness"), np.mean(votes == targets, axis=0)))


def _costs(case: Case, points: np.ndarray, whose: np.ndarray) -> dict[str, np.ndarray]:
    encoding = case.encoding
    factuals, bases = encoding.schema.encode(case.factuals).points[whose], case.base_points()[whose]
    schema = encoding.schema
    is_beyond = (points < np.fmin(schema.low, factuals)) | (points > np.fmax(schema.high, factuals))
    costs = {
        "out_of_range": is_beyond.any(axis=1),
        "n_changed": changed(points, factuals).sum(axis=1),
        "mad_to_factual": Distance(schema, "mad")(points, factuals),
    }
    for norm in (1, 2):
        distance = encoding.distance(norm)
        costs[f"l{norm}_to_factual"] = distance(points, factuals)
        costs[f"l{norm}_to_base"] = np.where(np.isnan(bases[:, 0]), np.nan, distance(points, bases))
    return costs


def _among_neighbours(
    encoded: EncodedCase, vectors: np.ndarray, targets: np.ndarray
) -> dict[str, np.ndarray]:
    count = min(_PLAUSIBILITY_NEIGHBOURS, len(encoded.train))
    gaps, nearest = NearestNeighbors(n_neighbors=count).fit(encoded.train).kneighbors(vectors)
    classes = encoded.train_classes[nearest[:, :_YNN_NEIGHBOURS]]
    distinct = np.unique(encoded.train, axis=0)  # copies of a row have an infinite density
    outliers = LocalOutlierFactor(min(_LOF_NEIGHBOURS, len(distinct) - 1), novelty=True)
    return {
        "plausibility": gaps.mean(axis=1),
        "ynn": (classes == targets[:, None]).mean(axis=1),
        "lof": -outliers.fit(distinct).score_samples(vectors),
    }


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else np.nan
