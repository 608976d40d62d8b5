"""Search, then certify: the only place where a ladder meets the voting models."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable, Mapping, NamedTuple, Sequence

import numpy as np
from joblib import effective_n_jobs

from .._process import parallel_map, single_threaded, with_progress
from ..certification import Ballot, Guarantee, Holdout, Paper, Voters
from ..features import Distance, Infeasible, Landings, People
from ..search import HoldoutStrategy, Ladder, MoveCost, PaperStrategy, Search, Strategy, Task
from ..targets import Question, Targets
from .fitted import Fitted
from .settings import Settings

# Fixed, so that the models see the same batches for any n_jobs; and memory stays bounded.
_ROWS_PER_CHUNK = 128
_CELLS_PER_CHUNK, _FEWEST_ROWS = 6400, 16  # a wide table's rounds hold more and longer points
# The search and the certification cannot import each other, so their halves are paired here.
_STRATEGIES: Mapping[type[Guarantee], type[Strategy]] = {
    Holdout: HoldoutStrategy,
    Paper: PaperStrategy,
}


class Rows(NamedTuple):
    bases: np.ndarray
    factuals: np.ndarray | None
    targets: np.ndarray  # of `Target` objects
    persons: np.ndarray  # their positions in the call's `People`

    def take(self, positions: np.ndarray) -> Rows:
        factuals = None if self.factuals is None else self.factuals[positions]
        return Rows(
            self.bases[positions], factuals, self.targets[positions], self.persons[positions]
        )


class Outcome(NamedTuple):
    point: np.ndarray | None  # None unless certified
    status: str = ""  # why there is no point
    detail: str = ""
    agreeing: float = np.nan
    n_candidates: int = 0
    n_predictions: int = 0


@dataclass(frozen=True, eq=False)
class Solver:
    """All that a worker needs to take rows from their bases to their outcomes."""

    search: Search
    voters: Voters
    guarantee: Guarantee
    votes_needed: int
    landings: Landings | None  # of the voters; the search has others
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
        search = Search(
            models=fitted.search_models,
            safety=safety.with_landings(bank.landings(guarantee.search_role, misses)),
            strategy=_STRATEGIES[type(guarantee)](test.delta, test.votes_needed, test.n_models),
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
            distance=settings.distance_for(people.schema),
            fee=settings.fee(people.schema),
            from_factual=settings.cost_from == "factual",
        )

    def solve(self, rows: Rows, n_jobs: int | None) -> list[Outcome]:
        size = min(max(_CELLS_PER_CHUNK // rows.bases.shape[1], _FEWEST_ROWS), _ROWS_PER_CHUNK)
        starts = range(0, len(rows.bases), size)
        chunks = [rows.take(np.arange(len(rows.bases))[i : i + size]) for i in starts]
        n_workers = min(effective_n_jobs(n_jobs), len(chunks))
        if n_workers <= 1:
            return self._solve_chunks(with_progress(chunks, "Searching", len(chunks), delay=2))
        # One job for each worker, so that the models travel once.
        shares = np.array_split(np.arange(len(chunks)), n_workers)
        jobs = [[chunks[i] for i in share] for share in shares]
        parts = parallel_map(self._solve_chunks, jobs, n_jobs, max_nbytes=None)
        return [outcome for part in parts for outcome in part]

    def _solve_chunks(self, chunks: Iterable[Rows]) -> list[Outcome]:
        with single_threaded():
            return [outcome for chunk in chunks for outcome in self._solve_chunk(chunk)]

    def _solve_chunk(self, rows: Rows) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        tasks: dict[int, Task] = {}
        for i in range(len(rows.bases)):
            try:
                tasks[i] = self._task(rows, i)
            except Infeasible as cause:
                outcomes[i] = Outcome(None, "infeasible", str(cause))
        if tasks:
            outcomes.update(zip(tasks, self._search_then_certify(list(tasks.values()))))
        return [outcomes[i] for i in range(len(rows.bases))]

    def _task(self, rows: Rows, i: int) -> Task:
        factual = None if rows.factuals is None else rows.factuals[i]
        person = int(rows.persons[i])
        region = self.search.people.constraints(person).region(rows.bases[i], factual)
        # From the repaired base: to one that broke a constraint, a needless change may look free.
        origin, reference = region.start, region.restore(region.start)
        if self.from_factual and factual is not None:
            origin, reference = region.home, factual
        cost = MoveCost(
            self.distance,
            region,
            self.search.people[person : person + 1],
            origin,
            reference,
            self.fee,
        )
        return Task(person, region, rows.targets[i], cost)

    def _search_then_certify(self, tasks: Sequence[Task]) -> list[Outcome]:
        ladders = self.search.ladders(tasks)
        sizes = [len(ladder.points) for ladder in ladders]
        points = np.vstack([ladder.points for ladder in ladders])
        targets = Targets.of([task.target for task in tasks], sizes)
        people = self.search.people[np.repeat([task.person for task in tasks], sizes)]
        ballot = Ballot(points, targets, people, self.landings)
        votes, n_cast = self.voters.count_ladders(ballot, sizes, self.votes_needed)
        outcomes = list(map(self._verdict, ladders, votes, n_cast))

        failed = [i for i, outcome in enumerate(outcomes) if outcome.point is None]
        if failed:  # only the words of the report depend on this
            found = self.search.obstacles([tasks[i] for i in failed], [ladders[i] for i in failed])
            for i, obstacle in zip(failed, found):
                detail = "; ".join(filter(None, [outcomes[i].detail, obstacle]))
                outcomes[i] = outcomes[i]._replace(detail=detail)
        return outcomes

    def _verdict(self, ladder: Ladder, votes: np.ndarray, n_cast: int) -> Outcome:
        effort = ladder.n_candidates, ladder.n_predictions + n_cast
        if not len(votes):
            cause = "the search met no allowed point that meets the target"
            return Outcome(None, "not_found", cause, np.nan, *effort)
        rung = self.guarantee.choose_rung(votes, self.votes_needed)
        if votes[rung] < self.votes_needed:
            cause = f"the safest point got {votes[rung]} of the {self.votes_needed} votes it needs"
            return Outcome(None, "not_certified", cause, votes[rung], *effort)
        return Outcome(ladder.points[rung], "", "", votes[rung], *effort)
