"""Search, then certify: the only place where a ladder meets the certification models."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from tqdm.auto import tqdm

from .._process import single_threaded
from ..certification import rungs_passed
from ..features import Infeasible
from ..models.ensemble import Jury
from ..search import Ladder, Search, Task

# Fixed, so that the models see the same batches for any n_jobs; and memory stays bounded.
_ROWS_PER_CHUNK = 128


class Rows(NamedTuple):
    bases: np.ndarray
    factuals: np.ndarray | None
    targets: np.ndarray

    def take(self, positions: np.ndarray) -> Rows:
        factuals = None if self.factuals is None else self.factuals[positions]
        return Rows(self.bases[positions], factuals, self.targets[positions])


class Outcome(NamedTuple):
    point: np.ndarray | None  # None unless certified
    status: str = ""  # why there is no point
    detail: str = ""
    agreeing: float = np.nan
    n_candidates: int = 0
    n_predictions: int = 0


class Solver(NamedTuple):
    search: Search
    jury: Jury
    votes_needed: int
    from_factual: bool

    def solve(self, rows: Rows, n_jobs: int | None) -> list[Outcome]:
        starts = range(0, len(rows.bases), _ROWS_PER_CHUNK)
        chunks = [rows.take(np.arange(len(rows.bases))[i : i + _ROWS_PER_CHUNK]) for i in starts]
        n_workers = min(effective_n_jobs(n_jobs), len(chunks))
        if n_workers <= 1:
            return self._solve_chunks(tqdm(chunks, "Searching", disable=None, leave=False, delay=2))
        # One job for each worker, so that the models travel once.
        shares = np.array_split(np.arange(len(chunks)), n_workers)
        parts = Parallel(n_jobs=n_jobs, max_nbytes=None)(
            delayed(self._solve_chunks)([chunks[i] for i in share]) for share in shares
        )
        return [outcome for part in parts for outcome in part]

    def _solve_chunks(self, chunks: Sequence[Rows]) -> list[Outcome]:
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
            ladders = self.search.ladders(list(tasks.values()))
            outcomes.update(zip(tasks, self._certify(ladders, rows.targets[list(tasks)])))
        return [outcomes[i] for i in range(len(rows.bases))]

    def _task(self, rows: Rows, i: int) -> Task:
        factual = None if rows.factuals is None else rows.factuals[i]
        region = self.search.rules.region(rows.bases[i], factual)
        if self.from_factual and factual is not None:
            return Task(region, rows.targets[i], region.home, factual)
        # From the repaired base: to one that broke a constraint, a needless change may look free.
        return Task(region, rows.targets[i], region.start, region.restore(region.start))

    def _certify(self, ladders: Sequence[Ladder], targets: np.ndarray) -> list[Outcome]:
        sizes = [len(ladder.points) for ladder in ladders]
        points = np.vstack([ladder.points for ladder in ladders])
        votes = self.jury.agreeing(points, np.repeat(targets, sizes))
        return list(map(self._verdict, ladders, np.split(votes, np.cumsum(sizes)[:-1])))

    def _verdict(self, ladder: Ladder, votes: np.ndarray) -> Outcome:
        effort = ladder.n_candidates, ladder.n_predictions + len(votes) * len(self.jury.classifiers)
        if not len(votes):
            cause = "the search met no allowed point of the target class; relax the constraints"
            return Outcome(None, "not_found", cause, np.nan, *effort)
        if self.search.aim.votes is None:
            rung = max(rungs_passed(votes, self.votes_needed) - 1, 0)
        else:  # the paper's procedure: the cheapest point that passes
            rung = int(np.argmax(np.minimum(votes, self.votes_needed)))
        if votes[rung] < self.votes_needed:
            cause = f"the safest point got {votes[rung]} of the {self.votes_needed} votes it needs"
            return Outcome(None, "not_certified", cause, votes[rung], *effort)
        return Outcome(ladder.points[rung], "", "", votes[rung], *effort)
