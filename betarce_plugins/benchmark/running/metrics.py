"""How counterfactuals are measured. Distances are in the min-max scaled, one-hot space."""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

import numpy as np
import pandas as pd
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

from ..._process import global_seeds
from ..._types import Column, Model
from ...features import Distance, Infeasible, Landings, Misses
from ...features.distances import changed
from ..methods.case import Case
from ..methods.encoded_case import EncodedCase
from ..vocabulary import ROW_METRICS, AnswerStatus

Metric = Callable[[Case, pd.DataFrame], Column]
_PLAUSIBILITY_NEIGHBOURS = 15  # as in the BetaRCE paper
_YNN_NEIGHBOURS = 5  # as in CARLA
_LOF_NEIGHBOURS = 20  # scikit-learn's default
_LANDING_TOLERANCE = 0.02  # of each number's range
_BAD_CASE = 0.95  # one retraining in twenty is worse; the very worst would grow with their number


class Measured(NamedTuple):
    """Every array starts with the axes (answers, factuals)."""

    points: np.ndarray
    status: np.ndarray
    values: dict[str, np.ndarray]  # by metric
    holds: np.ndarray  # whether each judge gives the target

    @property
    def is_valid(self) -> np.ndarray:
        return self.status == AnswerStatus.VALID.value

    def part(self, answers: slice) -> Measured:
        """A view, which shares its memory."""
        values = {name: cells[answers] for name, cells in self.values.items()}
        return Measured(self.points[answers], self.status[answers], values, self.holds[answers])


def measure(case: Case, answers: np.ndarray, judges: Sequence[Model]) -> Measured:
    """All the answers of a cell come at once, since a call to a judge has a large fixed cost."""
    encoded = EncodedCase(case)
    shape, points = answers.shape[:2], answers.reshape(-1, answers.shape[2])
    whose = np.tile(np.arange(shape[1]), shape[0])
    status = _status(encoded, points, whose)
    valid = status == AnswerStatus.VALID.value
    values = {name: np.full(len(points), np.nan) for name in ROW_METRICS}
    holds = np.zeros((len(points), len(judges)), dtype=bool)
    if valid.any():
        points, whose = points[valid], whose[valid]
        holds[valid], where_landed = _votes(case, points, case.targets[whose], judges)
        measured = {
            "robustness": holds[valid].mean(axis=1),
            "landing_robustness": where_landed.mean(axis=1),
            **_costs(case, points, whose),
            **_among_neighbours(encoded, case.encoding.vectors(points), case.targets[whose]),
        }
        for name, column in measured.items():
            values[name][valid] = column
    shaped = {name: flat.reshape(shape) for name, flat in values.items()}
    return Measured(answers, status.reshape(shape), shaped, holds.reshape(*shape, -1))


def users_metric(
    name: str, metric: Metric, case: Case, points: np.ndarray, valid: np.ndarray
) -> np.ndarray:
    """The metric gets the factual in place of a failure, so that it need not handle NaN."""
    rows = case.encoding.schema.decode(np.where(valid[:, None], points, case.factual_points()))
    seed = case.seed_for("metrics")
    with global_seeds(seed):
        values = np.asarray(metric(case.for_one_run(f"the metric {name}", seed), rows), dtype=float)
    if values.shape != valid.shape:
        raise ValueError(f"it must give {len(valid)} numbers, one a row; got shape {values.shape}.")
    return np.where(valid, values, np.nan)


def means(case: Case, run: Measured, delta: object) -> dict[str, float]:
    """One run's figures. Costs are over its valid rows, so giving up cannot look cheap."""
    status, values = run.status[0], {name: cells[0] for name, cells in run.values.items()}
    answered, valid = status != AnswerStatus.NOT_FOUND.value, status == AnswerStatus.VALID.value
    found, robustness = valid | (status == AnswerStatus.INVALID.value), values["robustness"][valid]
    return {
        "found": _mean(found),
        "validity": _mean(valid[found]),
        "end_to_end": float(robustness.sum() / len(status)),
        "hit_rate": _mean(robustness >= delta - 1e-12) if isinstance(delta, float) else np.nan,
        "violations": _mean(~found[answered]),
        **{name: _mean(column[~np.isnan(column)]) for name, column in values.items()},
        **_of_all_answers(case, run),
    }


def _of_all_answers(case: Case, run: Measured) -> dict[str, float]:
    """The choice that the factuals with a valid answer get, and the risk that they run."""
    is_valid, distance = run.is_valid, case.encoding.distance(1)
    advised, factuals = np.flatnonzero(is_valid.any(axis=0)), case.factual_points()
    if not len(advised):
        return {}
    counts, sets, gaps = [], [], []
    for i in advised:
        points = np.unique(run.points[is_valid[:, i], i], axis=0)  # a copy is no further choice
        counts.append(len(points))
        sets.append(len(np.unique(changed(points, factuals[i]), axis=0)))
        first, second = np.triu_indices(len(points), 1)
        if len(first):
            gaps.append(distance(points[first], points[second]).mean())
    fails = ~run.holds & is_valid[..., None]
    broken = fails.sum(axis=(0, 1)) / is_valid.sum()
    return {
        "n_answers": _mean(np.array(counts)),
        "n_feature_sets": _mean(np.array(sets)),
        "l1_between_answers": _mean(np.array(gaps)),
        "l1_of_cheapest": _mean(np.nanmin(run.values["l1_to_factual"][:, advised], axis=0)),
        "any_answer_fails": _mean(fails.any(axis=0)[advised]),
        "broken_in_bad_case": float(np.quantile(broken, _BAD_CASE)),
    }


def _status(encoded: EncodedCase, points: np.ndarray, whose: np.ndarray) -> np.ndarray:
    status = np.full(len(points), AnswerStatus.NOT_FOUND.value, dtype=object)
    answered = np.flatnonzero(~np.isnan(points).any(axis=1))
    if len(answered):
        case, points, whose = encoded.case, points[answered], whose[answered]
        valid = case.estimator.predict(case.encoding.vectors(points)) == case.targets[whose]
        status[answered] = np.where(valid, AnswerStatus.VALID.value, AnswerStatus.INVALID.value)
        broken = ~encoded.constraints.permits(encoded.schema.decode(points))
        for i, (point, factual) in enumerate(zip(points, case.factual_points()[whose])):
            try:  # the search would start from the point itself, if that meets the constraints
                broken[i] |= (encoded.constraints.region(point, factual).start != point).any()
            except Infeasible:
                broken[i] = True
        status[answered[broken]] = AnswerStatus.BREAKS_CONSTRAINTS.value
    return status


def _votes(
    case: Case, points: np.ndarray, targets: np.ndarray, judges: Sequence[Model]
) -> np.ndarray:
    """Whether each judge gives the target at each point, and near it: (2, points, judges)."""
    schema, vectors_of = case.encoding.schema, case.encoding.vectors
    rng, widths = np.random.default_rng(case.seed_for("landings")), _LANDING_TOLERANCE
    offsets = rng.uniform(-1, 1, (len(judges), points.shape[1])) * Misses.of(schema, widths).widths
    landings, exact = Landings(schema, offsets, zero_is_exact=False), vectors_of(points)
    votes = [
        judge.predict(np.vstack([exact, vectors_of(landed)])).reshape(2, -1)
        for judge, landed in zip(judges, landings.of(range(len(judges)), points))
    ]
    return np.moveaxis(np.array(votes) == targets, 0, -1)


def _costs(case: Case, points: np.ndarray, whose: np.ndarray) -> dict[str, np.ndarray]:
    factuals, bases = case.factual_points()[whose], case.base_points()[whose]
    schema = case.encoding.schema
    is_beyond = (points < np.fmin(schema.low, factuals)) | (points > np.fmax(schema.high, factuals))
    costs = {
        "out_of_range": is_beyond.any(axis=1),
        "n_changed": changed(points, factuals).sum(axis=1),
        "mad_to_factual": Distance(schema, "mad")(points, factuals),
    }
    for norm in (1, 2):
        distance = case.encoding.distance(norm)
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
