"""The models whose votes make a certificate."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ..features import Landings, People
from ..features.distances import changed
from ..models.bank import ModelBank
from ..models.deployed import alike
from ..models.direct_votes import Shortcut
from ..models.fast_paths import try_path
from ..models.inputs import blocks
from ..models.rows import Rows
from ..models.watch import Watch
from ..targets import Question, Targets
from .guarantees import Guarantee

_STAGES = 2  # of voting, between which hopeless rungs leave. Each encodes the rows anew.


class Ballot(NamedTuple):
    """Points to vote on. With `landings`, each model votes on its own landing point."""

    points: np.ndarray
    targets: Targets
    people: People
    landings: Landings | None

    def take(self, some: np.ndarray | slice) -> Ballot:
        return Ballot(self.points[some], self.targets[some], self.people[some], self.landings)


class Voters:
    """The bank's voting models. Each votes with its own arithmetic, and nothing else.

    Attributes:
        shortcuts: For each model, a quicker way to the same arithmetic, or why there is none.
    """

    def __init__(
        self,
        bank: ModelBank,
        guarantee: Guarantee,
        passed: Sequence[bool] = (),
        are_users: bool = False,
    ) -> None:
        """`passed` is as the property. `are_users` if the user holds them, and may change them."""
        self._guarantee, self._predictors = guarantee, bank[guarantee.voting_role]
        self._inputs = bank.deployed.inputs
        self._trial_rows = self._inputs.from_points(bank.deployed.trial_points[::4])  # of each kind
        self._build_shortcuts(passed)
        self._at_fit = self._decisions() if are_users else []
        self._watch = Watch(bank.models(guarantee.voting_role) if are_users else [])

    @property
    def passed(self) -> list[bool]:
        """For each model, whether this very code has tried its shortcut with no failure."""
        return [trial.path is not None and trial.path.passed_all for trial in self.shortcuts]

    def check_unchanged(self) -> None:
        if not self._watch.saw_change():
            return
        self._build_shortcuts()  # the old ones hold the old parts
        if not all(map(alike, self._decisions(), self._at_fit)):
            raise ValueError(
                "One of models= no longer predicts as it did at fit: it was retrained or changed "
                "in place. Call fit again, and change only copies of those models."
            )
        self._watch = Watch([predictor.model for predictor in self._predictors])

    def __len__(self) -> int:
        return len(self._predictors)

    def answers(self, question: Question, points: np.ndarray) -> np.ndarray:
        """Each model's own answer for each of a few points: (models, points, ...)."""
        rows = Rows(self._inputs.from_points(points))
        return np.array([self._answer(i, question, rows) for i in range(len(self))])

    def count(self, ballot: Ballot, models: range | None = None) -> np.ndarray:
        """How many of the models give each point its target. By default all are asked."""
        models = range(len(self)) if models is None else models
        judges = [self._predictors[i] for i in models]
        votes, width = np.zeros(len(ballot.points), dtype=int), len(self._inputs.schema.columns)
        for block in blocks(len(votes), width if ballot.landings is None else width * len(models)):
            part = ballot.take(block)
            answers = [
                self._answer(i, part.targets.question, rows)
                for i, rows in zip(models, self._rows_for(models, part))
            ]
            votes[block] = part.targets.hold(np.array(answers), judges).sum(axis=0)
        return votes

    def count_ladders(
        self, ballot: Ballot, sizes: Sequence[int], needed: int
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Each rung's votes, and how many were cast. Voting on a rung stops once an earlier one
        has surely failed, so the count of such a rung is too low.
        """
        ends = np.cumsum(sizes)
        rungs = np.arange(ends[-1]) - np.repeat(ends - sizes, sizes)
        votes, cast = np.zeros((2, ends[-1]), dtype=int)
        depths = list(sizes)
        for stage in np.array_split(np.arange(len(self)), min(_STAGES, len(self))):
            asked = np.flatnonzero(rungs < np.repeat(depths, sizes))
            votes[asked] += self.count(ballot.take(asked), range(stage[0], stage[-1] + 1))
            cast[asked] += len(stage)
            possible = np.split(votes + len(self) - 1 - stage[-1], ends[:-1])
            depths = [self._guarantee.rungs_that_matter(most, needed) for most in possible]
        return np.split(votes, ends[:-1]), np.split(cast, ends[:-1])

    def _rows_for(self, models: range, ballot: Ballot) -> Iterator[Rows]:
        points, _, people, landings = ballot
        schema, inputs, count = self._inputs.schema, self._inputs, len(ballot.points)
        if landings is None:
            yield from repeat(Rows.of_points(inputs, points, people))
            return
        landed = landings.of(models, points, people)
        if inputs.transform is not None:  # we may not know how to cut up what it returns
            yield from (Rows.of_points(inputs, each, people) for each in landed)
            return
        is_same = ~changed(landed, points).any(axis=(0, 1)) & (not schema.from_array)
        unmoved = frozenset(c for j in np.flatnonzero(is_same) for c in schema.features[j].columns)
        # All in one, since building a table costs far more than its rows do.
        everybody = people[np.tile(np.arange(count), len(models))]
        whole = Rows.of_points(inputs, landed.reshape(-1, points.shape[1]), everybody, unmoved)
        yield from (whole.part(start, count) for start in range(0, whole.shape[0], count))

    def _build_shortcuts(self, passed: Sequence[bool] = ()) -> None:
        rows = Rows(self._trial_rows)
        self.shortcuts = [
            try_path(partial(Shortcut, predictor.model, rows, has_passed))
            for predictor, has_passed in zip(self._predictors, passed or repeat(False))
        ]

    def _decisions(self) -> list[np.ndarray]:
        rows = Rows(self._trial_rows)
        return [self._answer(i, Question.DECISION, rows) for i in range(len(self))]

    def _answer(self, i: int, question: Question, rows: Rows) -> np.ndarray:
        predictor, shortcut = self._predictors[i], self.shortcuts[i].path
        if shortcut is None:
            return predictor.answer(question, rows.table())
        return replace(predictor, model=shortcut).answer(question, rows)
