"""From the front of scored points to the fixed sequence of candidates that will be tested."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from ..optimizers.geometry import Scored, between

_SCORE_STEP = 0.07  # between rungs near the goal: about half a vote of 65. It widens above.
_LEAST_SAVING = 1.03  # in cost: every rung risks a failure, so it must save at least this factor
WIDEST_GAP = 1.3  # in cost: a failure falls back a rung, and should lose no more than this
_NARROW_GAP = 1.1  # in cost: too little to gain from a point in between
_MOST_INFILL = 24  # a small part of the budget, which these points come on top of


class Ladder(NamedTuple):
    """A row's candidates in the order of testing. Each is valid and exactly as it is returned."""

    points: np.ndarray
    scores: np.ndarray  # by the search models
    n_candidates: int  # points that the search scored
    n_predictions: int  # pairs of a point and a model that this took
    safest: np.ndarray  # the allowed point that scored best, valid or not


def upper_front(front: Scored, anchors: Scored, floor: float) -> Scored:
    """The front from just below the floor up to the safest anchor, cheapest first."""
    upper = front.joined(anchors).front()
    lowest = max(upper.reaching(floor) - 1, 0)
    if len(anchors.scores) and anchors.scores[0] == upper.scores[-1]:
        # Among ties, a point that no search has picked is the least overfitted.
        upper = upper.joined(anchors.take([0]))
    return upper.take(slice(lowest, None))


def infill(upper: Scored, categorical: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points for the wide gaps between neighbours, so that a failure loses little."""
    points = [np.empty((0, len(categorical)))]
    for low in range(len(upper.costs) - 1):
        cheap, costly = upper.costs[low : low + 2]
        if costly <= _NARROW_GAP * cheap or sum(map(len, points)) >= _MOST_INFILL:
            continue
        count = 6 if costly > 2 * cheap else 2  # which leaves gaps of about WIDEST_GAP
        # Denser at the cheap end, where a rung that passes saves most.
        shares = (np.arange(1, count + 1) / (count + 1)) ** 1.5
        points.append(between(upper.points[low], upper.points[low + 1], shares, categorical, rng))
    return np.vstack(points)


def rung_order(candidates: Scored, base: np.ndarray, goal: float, floor: float) -> np.ndarray:
    """Positions of well-spaced candidates, safest first, each cheaper than the one before."""
    costs, scores = candidates.costs, candidates.scores
    if not len(costs):
        return np.empty(0, dtype=int)
    safest = np.flatnonzero(scores == scores.max())
    top = safest[np.argmax(costs[safest])]  # among ties, the costliest is least overfitted
    rungs: list[int] = []
    for i in np.lexsort((-scores, costs)):
        if costs[i] >= costs[top]:
            break
        if not rungs:
            worthwhile = scores[i] >= floor
        else:
            gain, markup = scores[i] - scores[rungs[-1]], costs[i] / max(costs[rungs[-1]], 1e-12)
            # Far above the goal nearly every rung passes, so fewer will do.
            step = _SCORE_STEP * (1 + 2 * max(scores[rungs[-1]] - goal, 0))
            is_safer = gain >= step and markup >= _LEAST_SAVING
            worthwhile = is_safer or (gain >= 0 and markup >= WIDEST_GAP)
        if worthwhile:
            rungs.append(i)
    order = [top, *reversed(rungs)]
    is_base = (candidates.points == base).all(axis=1) & (costs < costs[order[-1]])
    return np.array([*order, *np.flatnonzero(is_base)[:1]], dtype=int)


def joint_order(scores: Sequence[np.ndarray]) -> np.ndarray:
    """Positions among several ladders' stacked rungs: safest first, and each ladder's in order."""
    falling = np.concatenate([np.minimum.accumulate(ladder) for ladder in scores])
    depths = np.concatenate([np.arange(len(ladder)) for ladder in scores])
    return np.lexsort((depths, -falling))  # so equal ladders go down side by side
