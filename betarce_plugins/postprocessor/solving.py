"""Search, then certify: the only place where a ladder meets the voting models."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np
from joblib import effective_n_jobs

from .._process import parallel_map, single_threaded, with_progress
from ..certification import Ballot, Guarantee, Holdout, Paper, Voters
from ..features import Distance, Infeasible, Landings
from ..features.distances import changed
from ..search import (
    Candidates,
    Evaluator,
    HoldoutStrategy,
    Ladder,
    MoveCost,
    Oddness,
    PaperStrategy,
    Search,
    SearchModels,
    Strategy,
    Task,
    joint_order,
)
from ..statuses import Status
from ..targets import Question, Targets
from .batch import Batch
from .explaining import in_the_way
from .fitted import Fitted
from .options import routes, sifted
from .outcomes import Outcome, with_one_best_effort
from .settings import Settings

# Fixed, so that the models see the same batches for any n_jobs; and memory stays bounded.
_ROWS_PER_CHUNK = 128
_CELLS_PER_CHUNK, _FEWEST_ROWS = 6400, 16  # a wide table's rounds hold more and longer points
_BUDGET_PER_CHUNK = 10_000 * _ROWS_PER_CHUNK  # so do those of a budget far above the usual
_CHUNKS_PER_JOB = 4  # the models travel with each job, but only a finished job shows as progress
_TIE = 1e-6  # under the paper's procedure, a point that just passes scores a hair below the goal
NOT_REACHED = (
    "all the advice of one person is tested in turn, safest first, and the test stopped at a "
    "failure before it came to this row"
)
# The search and the certification cannot import each other, so their halves are paired here.
_STRATEGIES: Mapping[type[Guarantee], type[Strategy]] = {
    Holdout: HoldoutStrategy,
    Paper: PaperStrategy,
}


class _Sequence(NamedTuple):
    """The rungs of all of one person's ladders, in an order that is fixed before any vote."""

    rows: list[int]
    owners: np.ndarray  # which of those each rung belongs to
    points: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, rows: list[int], ladders: Mapping[int, Ladder]) -> _Sequence:
        scores = [ladders[i].scores for i in rows]
        order = joint_order(scores)
        owners = np.repeat(rows, list(map(len, scores)))
        points = np.vstack([ladders[i].points for i in rows])
        return cls(rows, owners[order], points[order], np.concatenate(scores)[order])


@dataclass(frozen=True, eq=False)
class Solver:
    """All that a worker needs to take the rows of a batch to their outcomes."""

    batch: Batch
    search: Search
    guarantee: Guarantee
    votes_needed: int
    distance: Distance
    fee: float
    from_factual: bool
    voters: Voters | None = None  # without them, the search models estimate the votes
    landings: Landings | None = None  # of the voters; the search has others
    overconfidence: float = 1.0

    @classmethod
    def certifying(
        cls, batch: Batch, fitted: Fitted, settings: Settings, question: Question
    ) -> Solver:
        test, guarantee, bank = settings.test, fitted.guarantee, fitted.bank
        misses, models = settings.misses(batch.schema), fitted.search_models
        landings = bank.landings(guarantee.search_role, misses)
        safety = models.safety(question).as_voted(landings, fitted.overconfidence)
        kind = _STRATEGIES[type(guarantee)]
        strategy = kind(test.delta, test.votes_needed, test.n_models, fitted.caution)
        evaluator = Evaluator(safety, strategy, batch.people)
        return cls(
            batch,
            Search(models, evaluator, settings.optimizer, settings.given.budget, bank.seed),
            guarantee,
            test.votes_needed,
            *_costs(batch, settings),
            fitted.voters,
            bank.landings(guarantee.voting_role, misses),
            fitted.overconfidence,
        )

    @classmethod
    def merely_valid(
        cls, batch: Batch, fitted: Fitted, settings: Settings, question: Question
    ) -> Solver:
        """For the cheapest points that the deployed model accepts. It needs no votes."""
        deployed, rows = fitted.deployed, fitted.search_models.training_rows
        models = SearchModels(deployed, [deployed.predictor], rows)
        strategy = PaperStrategy(delta=0.5, votes_needed=1, n_voters=1, caution=1)
        evaluator = Evaluator(models.safety(question), strategy, batch.people)
        search = Search(
            models, evaluator, settings.optimizer, settings.given.budget, fitted.bank.seed
        )
        distance, _, from_factual = _costs(batch, settings)
        return cls(
            batch, search, Paper(), 0, distance, settings.given.change_cost or 0, from_factual
        )

    def solve(self, n_jobs: int | None) -> list[Outcome]:
        """The outcome of each row of the batch."""
        chunks: list[list[list[int]]] = []
        for group in self._by_person(self.batch.served):  # one test covers it, so it is never split
            if not chunks or self._n_at_once(chunks[-1]) >= self._rows_per_chunk:
                chunks.append([])
            chunks[-1].append(group)
        n_workers = min(effective_n_jobs(n_jobs), len(chunks))
        if n_workers <= 1:
            found = self._solve_chunks(with_progress(chunks, "Searching", len(chunks), delay=2))
        else:
            n_rounds = max(1, len(chunks) // (_CHUNKS_PER_JOB * n_workers))
            shares = np.array_split(np.arange(len(chunks)), n_rounds * n_workers)
            jobs = [[chunks[i] for i in share] for share in shares]
            parts = parallel_map(self._solve_chunks, jobs, n_jobs, max_nbytes=None)
            parts = with_progress(parts, "Searching", len(jobs), delay=2)
            found = {i: outcome for part in parts for i, outcome in part.items()}
        found.update({i: Outcome(*failure) for i, failure in self.batch.failures.items()})
        return [found[i] for i in range(len(self.batch))]

    def ballot(self, points: np.ndarray, rows: np.ndarray) -> Ballot:
        """For points that belong to these rows of the batch."""
        targets = Targets.of([self.batch.targets[i] for i in rows]).tightened(self.overconfidence)
        return Ballot(points, targets, self.batch.people[rows], self.landings)

    def not_reached(self, rows: Sequence[int], votes: np.ndarray) -> Iterator[int]:
        """Of rows that are tested as they stand: those after a failure of the same person's."""
        for group in (np.array(group) for group in self._tested_together(rows) if len(group) > 1):
            targets, people = [self.batch.targets[i] for i in group], self.batch.people[group]
            candidates = Candidates(self.batch.bases[group], Targets.of(targets), people)
            order = group[
                np.argsort(-self.search.evaluator.as_they_are(candidates, targets), kind="stable")
            ]
            yield from order[self.guarantee.judge(votes[order], self.votes_needed).failure + 1 :]

    @property
    def _rows_per_chunk(self) -> int:
        by_width = max(_CELLS_PER_CHUNK // len(self.batch.schema.names), _FEWEST_ROWS)
        return min(by_width, _ROWS_PER_CHUNK, _BUDGET_PER_CHUNK // (self.search.budget or 1))

    def _n_at_once(self, groups: list[list[int]]) -> int:
        """How many searches run side by side. A person's options are sought one after another."""
        return len(groups) if self.batch.has_options else sum(map(len, groups))

    def _by_person(self, rows: Iterable[int]) -> list[list[int]]:
        groups = defaultdict(list)
        for i in rows:
            groups[int(self.batch.persons[i])].append(i)
        return list(groups.values())

    def _tested_together(self, rows: Iterable[int]) -> list[list[int]]:
        """The rows that one guarantee covers."""
        return self._by_person(rows) if self.guarantee.scope == "person" else [[i] for i in rows]

    def _solve_chunks(self, chunks: Iterable[list[list[int]]]) -> dict[int, Outcome]:
        with single_threaded():
            return {i: found for groups in chunks for i, found in self._solve_chunk(groups).items()}

    def _solve_chunk(self, groups: list[list[int]]) -> dict[int, Outcome]:
        outcomes: dict[int, Outcome] = {}
        tasks: dict[int, Task] = {}
        for i in chain.from_iterable(groups):
            try:
                tasks[i] = self._task(i)
            except Infeasible as cause:
                outcomes[i] = Outcome(Status.INFEASIBLE, str(cause))
        if not tasks:
            return outcomes

        by_person = [[tasks[i] for i in rows] for rows in self._by_person(tasks)]
        ladders = routes(self.search, by_person) if self.batch.has_options else self._ladders(tasks)
        sequences = [_Sequence.of(rows, ladders) for rows in self._tested_together(ladders)]
        for sequence, votes, cast in zip(sequences, *self._count(sequences)):
            outcomes.update(self._outcomes(sequence, ladders, votes, cast))
        for theirs in by_person:
            tested = [task.person for task in theirs if task.person in outcomes]
            outcomes.update(with_one_best_effort({i: outcomes[i] for i in tested}))
            outcomes.update(sifted(theirs, outcomes) if self.batch.has_options else {})

        failed = [
            i for i in tasks if outcomes[i].status in (Status.NOT_FOUND, Status.NOT_CERTIFIED)
        ]
        if failed and self.voters is not None:  # only what the report says depends on this
            # Among options, the first search was the only one with every feature free.
            first = {task.person: theirs[0].person for theirs in by_person for task in theirs}
            asked = [first[i] if self.batch.has_options else i for i in failed]
            people = self.batch.starts[asked]
            found = self.search.obstacles(
                [tasks[i] for i in asked], [ladders[i] for i in asked], people
            )
            for i, obstacles in zip(failed, found):
                said = outcomes[i].detail, in_the_way(self.batch.schema, obstacles)
                detail = "; ".join(filter(None, said))
                outcomes[i] = outcomes[i]._replace(detail=detail, obstacles=obstacles)
        return outcomes

    def _ladders(self, tasks: Mapping[int, Task]) -> dict[int, Ladder]:
        listed, size = list(tasks.values()), self._rows_per_chunk
        found = (self.search.ladders(listed[i : i + size]) for i in range(0, len(listed), size))
        return dict(zip(tasks, chain.from_iterable(found)))

    def _task(self, i: int) -> Task:
        batch, base = self.batch, self.batch.bases[i]
        limits, target = batch.people.constraints(i), batch.targets[i]
        factual = None if batch.factuals is None else batch.factuals[i]
        base = limits.made_possible(base) if factual is None else base
        accepted = self.search.models.accepted(target) if limits.is_realistic else None
        region = limits.region(base, factual, None if accepted is None else accepted.usual)
        measured_from = factual if self.from_factual else None
        cost = MoveCost(self.distance, region, batch.people[i : i + 1], measured_from, self.fee)
        if accepted is None:
            return Task(i, region, target, cost)
        return Task(i, region, target, cost, Oddness(accepted, region.restore(region.home)))

    def _count(self, sequences: Sequence[_Sequence]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For the rungs of each sequence: the votes in favour, and how many were cast."""
        if self.voters is None:  # a rung with such a score passes more often than not
            passes = [each.scores >= self.search.strategy.passing - _TIE for each in sequences]
            return [each * self.votes_needed for each in passes], [each * 0 for each in passes]
        owners = [sequence.owners for sequence in sequences]
        ballot = self.ballot(np.vstack([each.points for each in sequences]), np.concatenate(owners))
        return self.voters.count_ladders(ballot, list(map(len, owners)), self.votes_needed)

    def _outcomes(
        self,
        sequence: _Sequence,
        ladders: Mapping[int, Ladder],
        votes: np.ndarray,
        cast: np.ndarray,
    ) -> Iterator[tuple[int, Outcome]]:
        certified, failure = self.guarantee.judge(votes, self.votes_needed)
        for i in sequence.rows:
            of_row, ladder = sequence.owners == i, ladders[i]
            passed, rung = certified[of_row[certified]], None
            if len(passed):
                rung, detail = passed[-1], ""
                moved = changed(sequence.points[rung], self.batch.bases[i]).any()
                status = Status.MOVED if moved or self.batch.repaired[i] else Status.UNCHANGED
            elif not of_row.any():
                status = Status.NOT_FOUND
                detail = "the search found no allowed change that reaches the target"
            elif of_row[failure] or np.array_equal(ladder.points[0], sequence.points[failure]):
                status, rung, needed = Status.NOT_CERTIFIED, failure, self.votes_needed
                detail = f"the safest point got {votes[rung]} of the {needed} votes it needs"
            else:
                status, detail = Status.NOT_CERTIFIED, NOT_REACHED
            point, agreeing = (
                (None, np.nan) if rung is None else (sequence.points[rung], votes[rung])
            )
            n_predictions = ladder.n_predictions + int(cast[of_row].sum())
            effort, is_first = (
                (ladder.n_candidates, n_predictions),
                rung == failure and not len(certified),
            )
            yield i, Outcome(status, detail, point, agreeing, *effort, is_first)


def _costs(batch: Batch, settings: Settings) -> tuple[Distance, float, bool]:
    from_factual = settings.given.cost_from == "factual"
    return settings.distance_for(batch.schema), settings.fee(batch.schema), from_factual
