"""A mixed-integer linear programme that is built piece by piece, and solved by HiGHS."""

from __future__ import annotations

from typing import NamedTuple, Sequence, Union

import numpy as np
from scipy import optimize, sparse

Numbers = Union[float, Sequence[float], np.ndarray]
GAP = 1e-4  # a solution within this share of the lower bound counts as the optimum
SLACK = 1e-5  # above the solver's tolerance, so that the real model clears a margin too
_OPTIMAL, _INFEASIBLE = 0, 2  # statuses of `milp`


class Sum(NamedTuple):
    """`weights @ variables + constant`. The weights of several sums are a row for each."""

    variables: np.ndarray
    weights: np.ndarray
    constant: Numbers = 0.0


class Solution(NamedTuple):
    values: np.ndarray | None  # of the variables; None if none were found
    bound: float  # no solution costs less
    finished: bool  # or else the time ran out


class Programme:
    def __init__(self) -> None:
        self._upper, self._cost, self._whole = np.empty((3, 0))
        self._rows: list[tuple[np.ndarray, np.ndarray, float, float]] = []

    def variables(self, upper: Numbers, cost: Numbers = 0, whole: Numbers = False) -> np.ndarray:
        """The numbers of new variables, one between 0 and each of `upper`."""
        first, (upper, cost, whole) = len(self._upper), np.broadcast_arrays(upper, cost, whole)
        self._upper, self._cost = np.append(self._upper, upper), np.append(self._cost, cost)
        self._whole = np.append(self._whole, whole)
        return np.arange(first, len(self._upper))

    def require(self, *terms: Sum, least: float = -np.inf, most: float = np.inf) -> None:
        """Bound the total of these single sums."""
        variables, weights, constants = zip(*terms)
        row, constant = (np.hstack(variables), np.hstack(weights)), sum(constants)
        self._rows.append((*row, least - constant, most - constant))

    def solve(self, seconds: float) -> Solution:
        self.variables(0)  # HiGHS takes no empty programme
        variables, weights, least, most = zip(*self._rows)
        rows = np.repeat(np.arange(len(least)), list(map(len, variables)))
        cells = np.concatenate(weights), (rows, np.concatenate(variables).astype(int))
        matrix = sparse.csr_matrix(cells, (len(least), len(self._upper)))
        found = optimize.milp(
            self._cost,
            integrality=self._whole,
            bounds=optimize.Bounds(0, self._upper),
            constraints=optimize.LinearConstraint(matrix, least, most),
            # With its presolve, HiGHS has called a point optimal that cost 3% too much.
            options={"time_limit": seconds, "mip_rel_gap": GAP, "presolve": False},
        )
        if found.status == _INFEASIBLE:
            return Solution(None, np.inf, finished=True)
        finished = found.status == _OPTIMAL
        # Without whole variables it states no bound, since the optimum is one.
        bound = found.get("mip_dual_bound") or (found.fun if finished else 0)
        return Solution(found.x, max(bound, 0), finished)


def total(variables: np.ndarray | int, weight: float = 1) -> Sum:
    """The variables, each with this weight."""
    return Sum(np.atleast_1d(variables), np.full(np.size(variables), weight, dtype=float))
