"""Taking back the changes that the search models like a row no less without."""

from __future__ import annotations

from typing import Generator

import numpy as np

from ..features import Region
from .evaluation import Answers

# In standard deviations, and under half a vote of 65. A useless feature helps a little half of the
# time, by chance.
_NO_LOSS = 0.05


def without_idle_changes(
    region: Region, points: np.ndarray, is_ladder: bool
) -> Generator[np.ndarray, Answers, tuple[np.ndarray, np.ndarray]]:
    """The points without their idle changes, and their scores. A valid point stays valid."""
    points, scores = points.copy(), np.full(len(points), -np.inf)
    valid, fallbacks = np.zeros(len(points), dtype=bool), points.copy()
    open_points, may_lose = np.arange(len(points)), np.full(len(points), _NO_LOSS)
    if is_ladder:  # if its top fails, the person gets nothing, so that keeps every small help
        may_lose[0] = 0
    while len(open_points):
        trials, owners = _with_one_undone(region, points[open_points])
        asked = np.vstack([points[open_points], trials])
        found, is_valid = yield asked
        n_open, still_open = len(open_points), []
        for place, i in enumerate(open_points.tolist()):
            if _loses(found[place], is_valid[place], scores[i] - may_lose[i], valid[i]):
                # Each of several changes was idle alone, but together they were not.
                points[i], scores[i], valid[i] = fallbacks[i], -np.inf, False
                still_open.append(i)
                continue
            scores[i], valid[i] = found[place], is_valid[place]
            ours = n_open + np.flatnonzero(owners == place)
            idle = ours[
                ~_loses(found[ours], is_valid[ours], scores[i] - may_lose[i], valid[i])
                & np.isfinite(found[ours])
            ]
            if len(idle):
                fallbacks[i] = asked[idle[found[idle].argmax()]]
                undone = (asked[idle] != points[i]).any(axis=0)
                fewer = region.project(np.where(undone, region.home, points[i]))
                is_fewer = (fewer != region.home).sum() < (points[i] != region.home).sum()
                points[i] = fewer if is_fewer else fallbacks[i]
                still_open.append(i)
        open_points = np.array(still_open, dtype=int)
    return points, scores


def _loses(
    scores: np.ndarray, valid: np.ndarray, least: float, was_valid: np.ndarray
) -> np.ndarray:
    return (scores < least) | (was_valid & ~valid)


def _with_one_undone(region: Region, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point with each of its changes taken back in turn, and whose trial each is."""
    moved = points != region.home
    owners, features = np.nonzero(moved)
    undone = np.eye(points.shape[1], dtype=bool)[features]
    if region.ties is not None and len(region.ties.repairable):  # linked ones may go only together
        linked = region.ties.repairable.neighbours(points.shape[1])[features] & moved[owners]
        has_links = linked.any(axis=1)
        undone = np.vstack([undone, (undone | linked)[has_links]])
        owners = np.append(owners, owners[has_links])
    trials = region.project(np.where(undone, region.home, points[owners]))
    is_fewer = (trials != region.home).sum(axis=1) < moved[owners].sum(axis=1)
    return trials[is_fewer], owners[is_fewer]
