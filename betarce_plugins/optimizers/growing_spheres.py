"""Growing Spheres (Laugel et al., 2018), as the BetaRCE paper uses it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._support import check_amount, check_count
from .geometry import from_offsets
from .protocol import MAX_BUDGET, GeneratorState, Problem, Rounds, State

_MOST_HALVINGS = 20  # by then the ball is a millionth of its size


@dataclass(frozen=True)
class GrowingSpheres:
    """Halve a ball while it holds an accepted point, then sample shells outwards until one does.

    Attributes:
        radius: Of the first ball, in units of the training range. Shells are this wide.
        n_samples: Points in each ball or shell.

    Raises:
        ValueError: For a setting that is out of range.
    """

    radius: float = 0.1
    n_samples: int = 100
    default_budget: ClassVar[int] = 10_000

    def __post_init__(self) -> None:
        n_samples = check_count("n_samples", self.n_samples, maximum=MAX_BUDGET)
        object.__setattr__(self, "n_samples", n_samples)
        object.__setattr__(self, "radius", check_amount("radius", self.radius, may_be_zero=False))

    def start(self, problem: Problem, rng: np.random.Generator) -> State:
        """Begin a search, as `Optimizer.start` does."""
        return GeneratorState(self._rounds(problem, rng))

    def _rounds(self, problem: Problem, rng: np.random.Generator) -> Rounds:
        free = problem.lower < problem.upper
        base_is_cheapest = np.array_equal(problem.base, problem.origin)
        if not free.any() or (base_is_cheapest and problem.base_score >= problem.goal):
            return

        def shell(inner: float, outer: float) -> np.ndarray:
            directions = rng.normal(size=(self.n_samples, len(free))) * free
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
            radii = rng.uniform(inner, outer, size=(self.n_samples, 1))
            return from_offsets(problem, radii * directions, rng)

        radius = self.radius
        for _ in range(_MOST_HALVINGS):
            _, scores = yield shell(0, radius)
            if scores.max() < problem.goal:
                break
            radius /= 2
        # If the ball was halved, the next shell reaches back to where an accepted point was.
        width = radius
        while True:
            _, scores = yield shell(radius, radius + width)
            if scores.max() >= problem.goal:
                return
            radius += width
