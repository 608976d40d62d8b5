"""The models whose votes make a certificate."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from .._types import ModelInput
from ..features import Landings, People
from ..features.distances import changed
from ..models.bank import ModelBank
from ..models.calling import model_output
from ..models.direct_votes import Shortcut
from ..models.fast_paths import try_path
from ..models.inputs import blocks
from ..models.rows import Rows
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

    def __init__(self, bank: ModelBank, guarantee: Guarantee, passed: Sequence[bool] = ()) -> None:
        """`passed` says whose shortcuts this very code has tried before, with no failure."""
        self._guarantee, self._predictors = guarantee, bank[guarantee.voting_role]
        self._inputs = bank.deployed.inputs
        rows = Rows(self._inputs.from_points(bank.deployed.trial_points[::4]))  # some of each kind
        self.shortcuts = [
            try_path(partial(Shortcut, predictor.model, rows, has_passed))
            for predictor, has_passed in zip(self._predictors, passed or repeat(False))
        ]
        self._quick = [
            None if trial.path is None else replace(predictor, model=trial.path)
            for predictor, trial in zip(self._predictors, self.shortcuts)
        ]

    def __len__(self) -> int:
        return len(self._predictors)

    def answers(self, question: Question, points: np.ndarray) -> np.ndarray:
        """Each model's own answer for each of a few points: (models, points, ...)."""
        rows = Rows(self._inputs.from_points(points))
        return np.array([self._answer(i, question, rows) for i in range(len(self))])

    def outputs(self, table: ModelInput) -> Iterator[np.ndarray]:
        """What each model returns for these rows, however it is to be read."""
        rows = Rows(table)
        for predictor, trial in zip(self._predictors, self.shortcuts):
            path = trial.path
            yield model_output(predictor.model, table) if path is None else path.predict(rows)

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
        alike = ~changed(landed, points).any(axis=(0, 1)) & (not schema.from_array)
        unmoved = frozenset(c for j in np.flatnonzero(alike) for c in schema.features[j].columns)
        # All in one, since building a table costs far more than its rows do.
        everybody = people[np.tile(np.arange(count), len(models))]
        whole = Rows.of_points(inputs, landed.reshape(-1, points.shape[1]), everybody, unmoved)
        yield from (whole.part(start, count) for start in range(0, whole.shape[0], count))

    def _answer(self, i: int, question: Question, rows: Rows) -> np.ndarray:
        quick = self._quick[i]
        if quick is None:
            return self._predictors[i].answer(question, rows.table())
        return quick.answer(question, rows)
