"""Scoring the points of many rows at once, with one call to each model."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Generator, Mapping, NamedTuple, Sequence, Tuple, TypeVar

import numpy as np

from ..features import People, Region
from ..targets import Target, Targets
from .costs import MoveCost
from .realism import Oddness
from .safety import Assessment, Candidates, SafetyScore
from .strategies import Strategy

T = TypeVar("T")
Answers = Tuple[np.ndarray, np.ndarray]  # scores, and which points are valid and allowed
# An odd point is no candidate. It scores below the goal, and the lower the odder it is, so that the
# optimizer finds its way back: by one standard deviation for each third of a changed category.
_ODD_CAP, _ODD_FINE = 0.5, 3


class Task(NamedTuple):
    """One search."""

    person: int  # its position in the search's `people`
    region: Region
    target: Target
    cost: MoveCost
    oddness: Oddness | None = None  # if its advice must be realistic

    def within(self, region: Region) -> Task:
        return self._replace(region=region, cost=replace(self.cost, region=region))


class Heed(enum.IntEnum):
    """Which limits on whole rows count. Each takes in those before it."""

    NONE = 0
    RULES = 1  # the predicate and the learnt rules
    ODDNESS = 2


@dataclass(frozen=True, eq=False)
class Evaluator:
    safety: SafetyScore
    strategy: Strategy
    people: People
    _typical: dict[Target, float] = field(default_factory=dict)  # every round needs these spreads

    def __call__(
        self, tasks: Sequence[Task], batches: Sequence[np.ndarray], heed: Heed = Heed.ODDNESS
    ) -> list[Assessment]:
        """For each task's batch of points. One that is forbidden scores -inf, and is not valid."""
        stacked, cuts = self.stack(tasks, batches)
        is_allowed = stacked.people.permit(stacked.points, heed >= Heed.RULES)
        for task, cut in zip(tasks, cuts) if heed >= Heed.RULES else ():
            is_allowed[cut] &= task.region.allows(stacked.points[cut])
        allowed, count = np.flatnonzero(is_allowed), len(is_allowed)
        scores, valid = np.full(count, -np.inf), np.zeros(count, dtype=bool)
        n_asked = np.zeros(count, dtype=int)
        typical = np.repeat(self._spreads([task.target for task in tasks]), list(map(len, batches)))
        scores[allowed], valid[allowed], n_asked[allowed] = self.safety.assess(
            stacked.take(allowed), typical[allowed], self.strategy
        )
        for task, cut in zip(tasks, cuts) if heed >= Heed.ODDNESS else ():
            asked = cut.start + np.flatnonzero(valid[cut])
            if len(asked) and task.oddness is not None:
                excess = task.oddness(stacked.points[asked])
                odd, capped = asked[excess > 0], self.strategy.goal - _ODD_CAP
                scores[odd] = np.minimum(scores[odd], capped) - _ODD_FINE * excess[excess > 0]
                valid[odd] = False
        return [Assessment(scores[cut], valid[cut], n_asked[cut]) for cut in cuts]

    def as_they_are(self, candidates: Candidates, targets: Sequence[Target]) -> np.ndarray:
        """How safe some points look, each for its target, whatever their limits."""
        return self.safety.assess(candidates, self._spreads(targets), self.strategy).scores

    def answer(
        self,
        tasks: Sequence[Task],
        askers: Mapping[int, Generator[np.ndarray, Answers, T]],
        heed: Heed,
    ) -> dict[int, T]:
        """What some generators return. Each yields points of the task at its position."""
        returned: dict[int, T] = {}
        answers: Mapping[int, Answers | None] = dict.fromkeys(askers)
        while True:
            asked = {}
            for i, answer in answers.items():
                try:
                    asked[i] = next(askers[i]) if answer is None else askers[i].send(answer)
                except StopIteration as end:
                    returned[i] = end.value
            if not asked:
                return returned
            found = self([tasks[i] for i in asked], list(asked.values()), heed)
            answers = {i: (each.scores, each.valid) for i, each in zip(asked, found)}

    def stack(
        self, tasks: Sequence[Task], batches: Sequence[np.ndarray]
    ) -> tuple[Candidates, list[slice]]:
        """All tasks' points as the models must see them, and where each task's stand."""
        sizes = [len(batch) for batch in batches]
        points = np.vstack([task.region.completed(batch) for task, batch in zip(tasks, batches)])
        people = self.people[np.repeat([task.person for task in tasks], sizes)]
        targets = Targets.of([task.target for task in tasks], sizes)
        cuts = [slice(end - size, end) for end, size in zip(accumulate(sizes), sizes)]
        return Candidates(people.derive(points), targets, people), cuts

    def _spreads(self, targets: Sequence[Target]) -> np.ndarray:
        for target in set(targets) - self._typical.keys():
            self._typical[target] = self.safety.typical_spread(target)
        return np.array([self._typical[target] for target in targets])
