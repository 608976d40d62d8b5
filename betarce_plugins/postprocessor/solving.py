"""Search, then certify: the only place where a ladder meets the voting models."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np
from joblib import effective_n_jobs

from .._process import parallel_map, single_threaded, with_progress
from ..certification import Ballot, Guarantee, Holdout, Paper, Voters
from ..features import Distance, Infeasible, Landings, People
from ..search import (
    Candidates,
    HoldoutStrategy,
    Ladder,
    MoveCost,
    PaperStrategy,
    Search,
    Strategy,
    Task,
    joint_order,
)
from ..targets import Question, Targets
from .fitted import Fitted
from .settings import Settings

# Fixed, so that the models see the same batches for any n_jobs; and memory stays bounded.
_ROWS_PER_CHUNK = 128
_CELLS_PER_CHUNK, _FEWEST_ROWS = 6400, 16  # a wide table's rounds hold more and longer points
_BUDGET_PER_CHUNK = 10_000 * _ROWS_PER_CHUNK  # so do those of a budget far above the usual
_TIE = 1e-6  # under the paper's procedure, a point that just passes scores a hair below the goal
NOT_REACHED = "a person's advice is tested safest first, and the test stopped before this row's"
# The search and the certification cannot import each other, so their halves are paired here.
_STRATEGIES: Mapping[type[Guarantee], type[Strategy]] = {
    Holdout: HoldoutStrategy,
    Paper: PaperStrategy,
}


class Rows(NamedTuple):
    bases: np.ndarray
    factuals: np.ndarray | None
    targets: np.ndarray  # of `Target` objects
    persons: np.ndarray  # equal for the rows of one person


class Outcome(NamedTuple):
    point: np.ndarray | None  # None unless certified
    status: str = ""  # why there is no point
    detail: str = ""
    agreeing: float = np.nan
    n_candidates: int = 0
    n_predictions: int = 0


class _Sequence(NamedTuple):
    """The rungs of all of one person's ladders, in an order that no vote has a say in."""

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
    """All that a worker needs to take rows from their bases to their outcomes."""

    search: Search
    voters: Voters | None  # None for an estimate, which the search models make alone
    guarantee: Guarantee
    votes_needed: int
    landings: Landings | None  # of the voters; the search has others
    overconfidence: float
    distance: Distance
    fee: float
    from_factual: bool

    @classmethod
    def build(
        cls,
        fitted: Fitted,
        settings: Settings,
        people: People,
        question: Question,
    ) -> Solver:
        test, guarantee, bank = settings.test, fitted.guarantee, fitted.bank
        misses, safety = settings.misses(people.schema), fitted.search_models.safety(question)
        landings = bank.landings(guarantee.search_role, misses)
        search = Search(
            models=fitted.search_models,
            safety=safety.as_voted(landings, fitted.overconfidence),
            strategy=_STRATEGIES[type(guarantee)](
                test.delta, test.votes_needed, test.n_models, fitted.caution
            ),
            optimizer=settings.optimizer,
            people=people,
            budget=settings.budget,
            seed=bank.seed,
        )
        return cls(
            search,
            fitted.voters,
            guarantee,
            test.votes_needed,
            landings=bank.landings(guarantee.voting_role, misses),
            overconfidence=fitted.overconfidence,
            distance=settings.distance_for(people.schema),
            fee=settings.fee(people.schema),
            from_factual=settings.cost_from == "factual",
        )

    def solve(self, rows: Rows, served: np.ndarray, n_jobs: int | None) -> dict[int, Outcome]:
        """The outcome of each row at the positions `served`."""
        chunks: list[list[list[int]]] = []
        n_rows = size = self._rows_per_chunk
        for group in self._groups(rows, served):  # a group is tested as one, so it is never split
            if n_rows >= size:
                chunks.append([])
                n_rows = 0
            chunks[-1].append(group)
            n_rows += len(group)
        solve = partial(self._solve_chunks, rows)
        n_workers = min(effective_n_jobs(n_jobs), len(chunks))
        if n_workers <= 1:
            return solve(with_progress(chunks, "Searching", len(chunks), delay=2))
        # One job for each worker, so that the models travel once.
        shares = np.array_split(np.arange(len(chunks)), n_workers)
        jobs = [[chunks[i] for i in share] for share in shares]
        parts = parallel_map(solve, jobs, n_jobs, max_nbytes=None)
        return {i: outcome for part in parts for i, outcome in part.items()}

    def ballot(self, points: np.ndarray, targets: Targets, people: People) -> Ballot:
        return Ballot(points, targets.tightened(self.overconfidence), people, self.landings)

    def not_reached(self, rows: Rows, served: np.ndarray, votes: np.ndarray) -> list[int]:
        """Of rows that are tested as they stand: those after a failure of the same person's."""
        found = []
        for group in (own for own in self._groups(rows, served) if len(own) > 1):
            targets, people = rows.targets[group].tolist(), self.search.people[np.array(group)]
            candidates = Candidates(rows.bases[group], Targets.of(targets), people)
            order = np.array(group)[
                np.argsort(-self.search.scores(candidates, targets), kind="stable")
            ]
            found += order[
                self.guarantee.judge(votes[order], self.votes_needed).failure + 1 :
            ].tolist()
        return found

    @property
    def _rows_per_chunk(self) -> int:
        width = len(self.search.people.schema.names)
        affordable = _BUDGET_PER_CHUNK // (self.search.budget or 1)
        return min(max(_CELLS_PER_CHUNK // width, _FEWEST_ROWS), _ROWS_PER_CHUNK, affordable)

    def _groups(self, rows: Rows, served: np.ndarray) -> list[list[int]]:
        """The rows that one guarantee covers together."""
        groups: dict[int, list[int]] = {}
        for i in served.tolist():
            key = int(rows.persons[i]) if self.guarantee.scope == "person" else i
            groups.setdefault(key, []).append(i)
        return list(groups.values())

    def _solve_chunks(self, rows: Rows, chunks: Iterable[list[list[int]]]) -> dict[int, Outcome]:
        outcomes: dict[int, Outcome] = {}
        with single_threaded():
            for groups in chunks:
                outcomes.update(self._solve_chunk(rows, groups))
        return outcomes

    def _solve_chunk(self, rows: Rows, groups: list[list[int]]) -> dict[int, Outcome]:
        outcomes: dict[int, Outcome] = {}
        tasks: dict[int, Task] = {}
        for i in chain.from_iterable(groups):
            try:
                tasks[i] = self._task(rows, i)
            except Infeasible as cause:
                outcomes[i] = Outcome(None, "infeasible", str(cause))
        if not tasks:
            return outcomes

        listed, size = list(tasks.values()), self._rows_per_chunk
        found = (self.search.ladders(listed[i : i + size]) for i in range(0, len(listed), size))
        ladders = dict(zip(tasks, chain.from_iterable(found)))
        feasible = ([i for i in group if i in tasks] for group in groups)
        sequences = [_Sequence.of(group, ladders) for group in feasible if group]
        for sequence, votes, cast in zip(sequences, *self._count(rows, sequences)):
            outcomes.update(self._outcomes(sequence, ladders, votes, cast))

        failed = [i for i in tasks if outcomes[i].point is None]
        if failed:  # only the words of the report depend on this
            obstacles = self.search.obstacles(
                [tasks[i] for i in failed], [ladders[i] for i in failed]
            )
            for i, obstacle in zip(failed, obstacles):
                detail = "; ".join(filter(None, [outcomes[i].detail, obstacle]))
                outcomes[i] = outcomes[i]._replace(detail=detail)
        return outcomes

    def _task(self, rows: Rows, i: int) -> Task:
        factual = None if rows.factuals is None else rows.factuals[i]
        region = self.search.people.constraints(i).region(rows.bases[i], factual)
        # From the repaired base: to one that broke a constraint, a needless change may look free.
        origin, reference = region.start, region.restore(region.start)
        if self.from_factual and factual is not None:
            origin, reference = region.home, factual
        cost = MoveCost(
            self.distance,
            region,
            self.search.people[i : i + 1],
            origin,
            reference,
            self.fee,
        )
        return Task(i, region, rows.targets[i], cost)

    def _count(
        self, rows: Rows, sequences: Sequence[_Sequence]
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For each sequence's rungs: the votes in favour, and how many were cast."""
        if self.voters is None:  # a rung with such a score passes more often than not
            passing = [own.scores >= self.search.strategy.passing - _TIE for own in sequences]
            return [own * self.votes_needed for own in passing], [own * 0 for own in passing]
        owners = np.concatenate([own.owners for own in sequences])
        points = np.vstack([own.points for own in sequences])
        targets, people = Targets.of(rows.targets[owners].tolist()), self.search.people[owners]
        ballot = self.ballot(points, targets, people)
        sizes = [len(own.owners) for own in sequences]
        return self.voters.count_ladders(ballot, sizes, self.votes_needed)

    def _outcomes(
        self,
        sequence: _Sequence,
        ladders: Mapping[int, Ladder],
        votes: np.ndarray,
        cast: np.ndarray,
    ) -> Iterator[tuple[int, Outcome]]:
        certified, failure = self.guarantee.judge(votes, self.votes_needed)
        for i in sequence.rows:
            is_own, ladder = sequence.owners == i, ladders[i]
            effort = ladder.n_candidates, ladder.n_predictions + int(cast[is_own].sum())
            passed = certified[is_own[certified]]
            if len(passed):
                yield i, Outcome(sequence.points[passed[-1]], "", "", votes[passed[-1]], *effort)
            elif not is_own.any():
                cause = "the search met no allowed point that meets the target"
                yield i, Outcome(None, "not_found", cause, np.nan, *effort)
            elif is_own[failure] or np.array_equal(ladder.points[0], sequence.points[failure]):
                needed = self.votes_needed
                cause = f"the safest point got {votes[failure]} of the {needed} votes it needs"
                yield i, Outcome(None, "not_certified", cause, votes[failure], *effort)
            else:
                yield i, Outcome(None, "not_certified", NOT_REACHED, np.nan, *effort)
