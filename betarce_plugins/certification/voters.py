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
from ..models.fast_paths import try_path
from ..models.inputs import blocks
from ..models.shared_steps import StepOutputs, shortcut_for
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
    """The bank's voting models. Each votes with its own methods, and nothing else.

    Attributes:
        shortcuts: For each model, whether it shares preprocessing with the others.
    """

    def __init__(self, bank: ModelBank, guarantee: Guarantee) -> None:
        self._guarantee, self._predictors = guarantee, bank[guarantee.voting_role]
        self._inputs = bank.deployed.inputs
        rows = self._inputs.from_points(bank.deployed.trial_points[::4])  # some of each kind
        shared = StepOutputs()
        self.shortcuts = [
            try_path(partial(shortcut_for, predictor.model, rows, shared))
            for predictor in self._predictors
        ]

    def __len__(self) -> int:
        return len(self._predictors)

    def answers(self, question: Question, points: np.ndarray) -> np.ndarray:
        """Each model's own answer for each of a few points: (models, points, ...)."""
        rows = self._inputs.from_points(points)
        shared = StepOutputs()
        return np.array([self._answer(i, question, rows, shared) for i in range(len(self))])

    def count(self, ballot: Ballot, models: range | None = None) -> np.ndarray:
        """How many of the models give each point its target. By default all are asked."""
        models = range(len(self)) if models is None else models
        judges = [self._predictors[i] for i in models]
        votes, width = np.zeros(len(ballot.points), dtype=int), len(self._inputs.schema.columns)
        for block in blocks(len(votes), width if ballot.landings is None else width * len(models)):
            part = ballot.take(block)
            answers = [
                self._answer(i, part.targets.question, rows, shared)
                for i, (rows, shared) in zip(models, self._rows_for(models, part))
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

    def _rows_for(self, models: range, ballot: Ballot) -> Iterator[tuple[ModelInput, StepOutputs]]:
        """Each model's rows, with the work of earlier models that still applies to them."""
        points, _, people, landings = ballot
        schema, shared = self._inputs.schema, StepOutputs()
        if landings is None:
            yield from repeat((self._inputs.from_points(points, people), shared))
            return
        # Decoded together, since building a table costs far more than its rows do.
        landed = np.vstack(list(landings.of(models, points, people)))
        table = schema.decode(landed, people[np.tile(np.arange(len(points)), len(models))].carried)
        alike = ~changed(landed, np.tile(points, (len(models), 1))).any(axis=0)
        keeps_names = self._inputs.transform is None and not schema.from_array
        unmoved = {
            c for j in np.flatnonzero(alike & keeps_names) for c in schema.features[j].columns
        }
        for start in range(0, len(table), len(points)):
            rows = table.iloc[start : start + len(points)].reset_index(drop=True)
            yield self._inputs.from_frame(rows), shared
            shared = shared.on_columns(unmoved)

    def _answer(
        self, i: int, question: Question, rows: ModelInput, shared: StepOutputs
    ) -> np.ndarray:
        predictor, path = self._predictors[i], self.shortcuts[i].path
        if path is None or not path.takes(rows, shared):
            return predictor.answer(question, rows)
        return replace(predictor, model=path.rest).answer(question, path.first_step(rows, shared))
