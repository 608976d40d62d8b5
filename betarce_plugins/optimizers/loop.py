"""The ask-and-tell loop."""

from __future__ import annotations

from typing import Callable, List, Sequence

import numpy as np

from .protocol import Problem, ProjectingState, State

# Takes the positions of the running problems and a batch of points for each; gives their scores.
ScoreBatches = Callable[[List[int], List[np.ndarray]], Sequence[np.ndarray]]


class MalformedProposal(ValueError):
    """An optimizer asked for something other than finite points."""


def run_in_lock_step(
    states: Sequence[State], problems: Sequence[Problem], score: ScoreBatches
) -> None:
    """Advance all searches a round at a time, until each has ended or spent its budget."""
    budgets = {i: problem.budget for i, problem in enumerate(problems)}
    while budgets:
        running = list(budgets)
        batches = [_allowed(states[i], problems[i], budgets[i]) for i in running]
        for i, points, scores in zip(running, batches, score(running, batches)):
            if 0 < len(points) < budgets[i]:
                budgets[i] -= len(points)
                states[i].tell(points, scores)
            else:
                del budgets[i]


def _allowed(state: State, problem: Problem, budget: int) -> np.ndarray:
    points = _proposal(state, len(problem.base))[:budget]
    return points if isinstance(state, ProjectingState) else problem.project(points)


def _proposal(state: State, n_features: int) -> np.ndarray:
    """What a state asks for, as a matrix; with no rows if it has finished."""
    asked = state.ask()
    if asked is None or not len(asked):
        return np.empty((0, n_features))
    points = np.asarray(asked, dtype=float)
    if points.ndim != 2 or points.shape[1] != n_features or not np.isfinite(points).all():
        raise MalformedProposal(
            f"An optimizer's ask() must return finite points of shape (n, {n_features}), or None; "
            f"{type(state).__name__} returned an array of shape {points.shape}."
        )
    return points
