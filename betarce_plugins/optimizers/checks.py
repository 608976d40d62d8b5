"""A conformance check that optimizer authors can run."""

from __future__ import annotations

import pickle
import random
from dataclasses import fields

import cloudpickle
import numpy as np

from .loop import MalformedProposal, run_in_lock_step
from .protocol import Optimizer, Problem

_BUDGET = 2000


def check_optimizer(optimizer: Optimizer) -> None:
    """Run an optimizer on small known problems.

    It must propose well-formed points, reach the goal, cope with categories, frozen features,
    forbidden points and no anchors, leave the problem and the global generators alone, keep rows
    apart, and survive pickling, which `n_jobs` needs.

    Args:
        optimizer: An instance.

    Raises:
        AssertionError: At its first fault.

    Examples:
        >>> from betarce_plugins.optimizers import FrontSearch, check_optimizer
        >>> check_optimizer(FrontSearch())
    """
    _expect(callable(getattr(optimizer, "start", None)), "needs a method start(problem, rng)")
    unpickled = pickle.loads(cloudpickle.dumps(optimizer))
    for name in ("numeric", "mixed", "frozen", "forbidden"):
        before = _global_state()
        (alone,) = _run(optimizer, [name])
        _expect(_global_state() == before, "draws from a global generator; draw only from rng")
        beside, _ = _run(unpickled, [name, "numeric"])
        repeats = np.array_equal(alone, beside)
        _expect(repeats, "gives other points for the same rng; keep all progress in the state")
        if name != "frozen":
            reached = len(alone) and _score(alone, name).max() >= 1
            _expect(bool(reached), f"does not reach the goal of the {name} problem")


def _run(optimizer: Optimizer, names: list[str]) -> list[np.ndarray]:
    """Advance the problems in lock step, and return all that was scored for each."""
    problems = [_problem(name) for name in names]
    states = [optimizer.start(problem, np.random.default_rng(0)) for problem in problems]
    seen = [np.empty((0, 4)) for _ in names]

    def score(running: list[int], batches: list[np.ndarray]) -> list[np.ndarray]:
        for i, points in zip(running, batches):
            seen[i] = np.vstack([seen[i], points])
        return [_score(points, names[i]) for i, points in zip(running, batches)]

    try:
        run_in_lock_step(states, problems, score)
    except MalformedProposal as error:
        raise AssertionError(str(error)) from error
    for name, problem in zip(names, problems):
        for part in fields(Problem):
            fresh = getattr(_problem(name), part.name)
            if isinstance(fresh, np.ndarray):
                same = np.array_equal(fresh, getattr(problem, part.name))
                _expect(same, f"changes problem.{part.name}; work on a copy")
    return seen


def _score(points: np.ndarray, name: str) -> np.ndarray:
    scores = points[:, 0] / 2 - points[:, 1] / 100 + (points[:, 3] == 2) / 2 - 0.5
    return np.where(points[:, 1] > 55, -np.inf, scores) if name == "forbidden" else scores


def _problem(name: str) -> Problem:
    base, scale = np.array([2.0, 50, 7, 0]), np.array([10.0, 100, 10, 1])
    lower, upper = np.array([0.0, 0, 7, 0]), np.array([10.0, 100, 7, 2 * (name == "mixed")])
    if name == "frozen":
        lower, upper = base.copy(), base.copy()
    categorical = np.array([False, False, False, True])
    n_anchors = 2 if name in ("numeric", "mixed") else 0
    anchors = np.array([[9.0, 20, 7, upper[3]], [6, 45, 7, 0]])[:n_anchors]

    def project(points: np.ndarray) -> np.ndarray:
        return np.clip(np.where(categorical, np.rint(points), points), lower, upper)

    return Problem(
        base=base.copy(),
        base_score=0.0,
        origin=base.copy(),
        lower=lower.copy(),
        upper=upper.copy(),
        scale=scale.copy(),
        categorical=categorical.copy(),
        choices={3: np.arange(int(upper[3]) + 1)},
        anchors=anchors,
        anchor_scores=_score(anchors, name),
        goal=1.0,
        budget=_BUDGET,
        cost=lambda points: np.minimum(np.abs(points - base) / scale, 1).sum(axis=1),
        project=project,
        factual=base.copy(),
    )


def _global_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002


def _expect(holds: bool, fault: str) -> None:
    if not holds:
        raise AssertionError(f"The optimizer {fault}.")
