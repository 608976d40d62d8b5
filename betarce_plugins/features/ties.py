"""The learnt rules, as they bind one person."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Sequence

import numpy as np

from .links import Links
from .population import Band
from .rules import Formula
from .schema import Schema


@dataclass(frozen=True, eq=False)
class Ties:
    """A link that the person already breaks, or a rule that they lack a cell for, is left out.

    Attributes:
        followers: Which features are computed, by a formula or by the user's function.
        limits: On the formulas' results, which can be checked only once they are computed.
        usual: Further limits on a result that has changed.
        checked: Formulas that must hold, but whose results are not computed.
        repairable: The links without a follower.
    """

    schema: Schema
    person: np.ndarray
    followers: np.ndarray
    limits: Band
    usual: Band
    formulas: Sequence[Formula]
    checked: Sequence[Formula]
    links: Links
    repairable: Links

    def repair(self, points: np.ndarray, confine: Callable[[np.ndarray], np.ndarray]) -> None:
        if len(self.repairable):
            self.repairable.repair(points, self.person, confine)

    def computed(self, points: np.ndarray) -> np.ndarray:
        """A result keeps the person's very value until one of its terms moves."""
        points = points.copy() if self.formulas else points
        for formula in self.formulas:
            has_moved = (points != self.person)[:, formula.terms].any(axis=1)
            values = self.schema.result_of(formula, points)
            points[:, formula.result] = np.where(has_moved, values, self.person[formula.result])
        return points

    def are_kept_by(self, point: np.ndarray) -> bool:
        """For a point from elsewhere, whose followers may be stale."""
        return bool((self.hold(point[None]) & self._agree(self.formulas, point[None]))[0])

    def hold(self, points: np.ndarray) -> np.ndarray:
        """For points whose followers are computed."""
        allowed = self.links.hold(points) & self._agree(self.checked, points)
        for j in (formula.result for formula in self.formulas):
            values = points[:, j]
            may_change = self.usual.holds(j, values) & ~np.isin(values, self.schema.codes[j])
            fits = self.limits.holds(j, values) & (may_change | (values == self.person[j]))
            allowed &= fits | (np.isnan(values) & np.isnan(self.person[j]))
        return allowed

    def _agree(self, formulas: Sequence[Formula], points: np.ndarray) -> np.ndarray:
        agree = np.ones(len(points), dtype=bool)
        for formula in formulas:
            is_same = (points == self.person) | (np.isnan(points) & np.isnan(self.person))
            is_untouched = is_same[:, [formula.result, *formula.terms]].all(axis=1)
            agree &= is_untouched | formula.holds(points)
        return agree
