"""The moves that a factual may make, as variables of a programme whose cost is their L1 length."""

from __future__ import annotations

import numpy as np

from ...data.encoding import Encoding
from ..encoded_case import Query
from .programme import Programme, Sum, total


class Moves:
    """The vector is `start`, plus each variable times its size along its coordinate.

    Attributes:
        radius: A cost that the optimum is known not to exceed. It prunes the programme.
        lower: The least value of each coordinate, within the constraints and the radius.
        upper: The greatest.
    """

    def __init__(self, encoding: Encoding, query: Query, radius: float) -> None:
        self.programme, self.encoding, self.region = Programme(), encoding, query.region
        self.start, self.radius = encoding.vectors(query.region.home), radius
        reach = np.full(encoding.width, radius)
        reach[len(encoding.numbers) :] = radius >= 2  # a new category moves two coordinates by 1
        self.lower = np.clip(query.lower, self.start - reach, self.start)
        self.upper = np.clip(query.upper, self.start, self.start + reach)
        self._variables, self._coordinates = np.empty((2, 0), dtype=int)
        self._sizes = np.empty(0)

    def add(self, coordinate: int, sizes: np.ndarray, most: float, whole: bool) -> np.ndarray:
        """A variable for each size, which counts how often that move is made."""
        variables = self.programme.variables(most, np.abs(sizes), whole)
        self._variables = np.append(self._variables, variables)
        self._coordinates = np.append(self._coordinates, np.full(len(sizes), coordinate))
        self._sizes = np.append(self._sizes, sizes)
        return variables

    def as_sums(self) -> Sum:
        """Each coordinate of the vector."""
        is_along = np.arange(len(self.start))[:, None] == self._coordinates
        return Sum(self._variables, is_along * self._sizes, self.start)

    def solve(self, seconds: float) -> tuple[np.ndarray | None, float, bool]:
        """The best vector that was found, a lower bound on the cost, and whether it finished."""
        self._keep_to_the_constraints()
        values, bound, finished = self.programme.solve(seconds)
        if values is not None:
            values = self.start + self.as_sums().weights @ values[self._variables]
        return values, bound, finished

    def _keep_to_the_constraints(self) -> None:
        programme, encoding, limit = self.programme, self.encoding, self.region.change_limit
        programme.require(Sum(self._variables, np.abs(self._sizes)), most=self.radius)
        numbers = {int(j): slice(i, i + 1) for i, j in enumerate(encoding.numbers)}
        changed = []
        for feature, block in {**numbers, **encoding.blocks}.items():
            own = (block.start <= self._coordinates) & (self._coordinates < block.stop)
            variables, sizes = self._variables[own], self._sizes[own]
            if feature in encoding.blocks:  # a category is left for each that is entered
                programme.require(Sum(variables, sizes), least=0, most=0)
            if limit is not None and limit.counted[feature]:
                changed += [programme.variables(1, whole=True)[0]]
                widest = (self.upper - self.lower)[block].sum()
                programme.require(Sum(variables, abs(sizes)), total(changed[-1], -widest), most=0)
        if limit is not None:
            programme.require(total(np.array(changed, dtype=int)), most=limit.n_free)
