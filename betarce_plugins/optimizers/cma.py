"""CMA-ES (Hansen and Ostermeier, 2001), through the `cmaes` package."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._support import check_amount, check_count, require
from .protocol import GeneratorState, Problem, Rounds, State

_LARGE = 1e6  # the shortfall of a forbidden point, which must be finite to be ranked
_LARGEST_POPULATION = 10_000  # one generation would spend more than any default budget


@dataclass(frozen=True)
class CMA:
    """Minimise the cost plus a penalty for scoring below the goal. Needs the `cma` extra.

    Attributes:
        sigma: The first step size, in units of the training range.
        population: Points in each generation.

    Raises:
        ValueError: For a setting that is out of range.
        ImportError: Without the extra.
    """

    sigma: float = 0.1
    population: int = 24

    def __post_init__(self) -> None:
        require("cmaes", "cma")
        population = check_count("population", self.population, 4, _LARGEST_POPULATION)
        object.__setattr__(self, "population", population)
        object.__setattr__(self, "sigma", check_amount("sigma", self.sigma, may_be_zero=False))

    def start(self, problem: Problem, rng: np.random.Generator) -> State:
        """Begin a search, as `Optimizer.start` does."""
        return GeneratorState(self._rounds(problem, rng))

    def _rounds(self, problem: Problem, rng: np.random.Generator) -> Rounds:
        free = np.flatnonzero(problem.lower < problem.upper)
        if not len(free):
            return
        mean = np.where(problem.categorical, 0, (problem.base - problem.origin) / problem.scale)
        strategy = require("cmaes", "cma").CMA(
            mean=np.append(mean[free], 0),  # cmaes wants at least two dimensions
            sigma=self.sigma,
            population_size=self.population,
            seed=int(rng.integers(2**31)),
        )
        # A point as far away as the training rows is always worth one unit of missing score.
        penalty = problem.cost(np.vstack([problem.base, problem.anchors])).mean() or 1.0
        while not strategy.should_stop():
            offsets = np.array([strategy.ask() for _ in range(self.population)])
            points, scores = yield self._as_points(problem, free, offsets[:, :-1])
            shortfall = np.clip(problem.goal - scores, 0, _LARGE)
            # The last term pulls back offsets that drift so far that projection cuts them off.
            losses = problem.cost(points) + penalty * (shortfall + 1e-3 * (offsets**2).sum(axis=1))
            strategy.tell(list(zip(offsets, losses)))

    def _as_points(self, problem: Problem, free: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        points = np.tile(problem.origin, (len(offsets), 1))
        points[:, free] += offsets * problem.scale[free]
        for j, offset in zip(free, offsets.T):
            if problem.categorical[j]:  # every two sigmas lead to the next allowed category
                codes = problem.choices[j]
                steps = np.rint(offset / (2 * self.sigma)).astype(int)
                points[:, j] = codes[(np.searchsorted(codes, problem.base[j]) + steps) % len(codes)]
        return points
