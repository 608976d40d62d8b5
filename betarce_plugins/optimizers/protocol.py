"""What an optimizer is told, and what it must answer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Generator, Mapping, Tuple

import numpy as np

from .._compat import Protocol

MAX_BUDGET = 1_000_000  # a hundred times the largest default; one row's rounds still fit in memory


@dataclass(frozen=True, eq=False)
class Problem:
    """One row's search. A point has a coordinate for each feature: a number or a category's code.

    Find cheap points whose score is near `goal`, and some that are safer. Every scored point is
    remembered for you, so an optimizer only proposes.

    Attributes:
        base: The counterfactual to start from, within the constraints.
        base_score: Its score. A higher score is safer; a forbidden point scores `-inf`.
        origin: The allowed point that costs least: the base, or the factual.
        lower: Each coordinate's least value.
        upper: Its greatest value. It equals `lower` if the feature cannot move.
        scale: Each number's training range; 1 for a category.
        categorical: Which coordinates are category codes.
        choices: The allowed codes, by the position of a categorical feature.
        anchors: Training rows of the target class, moved within the constraints, safest first.
        anchor_scores: Their scores.
        goal: The score at which a point is likely to be certified.
        budget: How many points may be scored in all.
        cost: Maps points, shape (n, features), to their costs.
        project: Maps any points to allowed ones. It is applied to all that you ask for.
        factual: The person's own point, within the constraints; the base if that is not known.
        max_changed: If not None, `project` undoes changes until at most this many coordinates
            differ from `factual`.
    """

    base: np.ndarray
    base_score: float
    origin: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    scale: np.ndarray
    categorical: np.ndarray
    choices: Mapping[int, np.ndarray]
    anchors: np.ndarray
    anchor_scores: np.ndarray
    goal: float
    budget: int
    cost: Callable[[np.ndarray], np.ndarray]
    project: Callable[[np.ndarray], np.ndarray]
    factual: np.ndarray
    max_changed: int | None = None


class State(Protocol):
    """The progress of one row's search."""

    def ask(self) -> np.ndarray | None:
        """The next points to score, shape (n, features). None, or no points, ends the search."""

    def tell(self, points: np.ndarray, scores: np.ndarray) -> None:
        """Receive the answer to the last `ask`.

        Args:
            points: Those points, projected.
            scores: A score for each.
        """


class Optimizer(Protocol):
    """Starts a search for each row. It may set `default_budget`, a number of points."""

    def start(self, problem: Problem, rng: np.random.Generator) -> State:
        """Begin a search.

        Args:
            problem: One row's search.
            rng: The only source of randomness.

        Returns:
            A state that holds all the progress.
        """


Rounds = Generator[np.ndarray, Tuple[np.ndarray, np.ndarray], None]


class GeneratorState:
    """A state for an algorithm that is written as `points, scores = yield candidates`."""

    def __init__(self, rounds: Rounds) -> None:
        self._rounds = rounds
        self._told: tuple[np.ndarray, np.ndarray] | None = None

    def ask(self) -> np.ndarray | None:
        try:
            return next(self._rounds) if self._told is None else self._rounds.send(self._told)
        except StopIteration:
            return None

    def tell(self, points: np.ndarray, scores: np.ndarray) -> None:
        self._told = points, scores


class ProjectingState(GeneratorState):
    """For rounds that ask only for points which `Problem.project` has returned."""
