"""From the rows of a call to their outcomes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._types import Column, Table
from ..features import AnyConstraints, Infeasible, People, ResolvedConstraints
from ..features.distances import changed
from ..statuses import Failure, Status
from ..targets import Question, Targets
from .batch import Batch
from .fitted import Fitted
from .outcomes import Answer, Outcome
from .policy import words_of
from .settings import Settings
from .solving import NOT_REACHED, Solver
from .targeting import Wanted


@dataclass(frozen=True, eq=False)
class Call:
    """What the user asks of a fit, and the ways to answer it."""

    fitted: Fitted
    settings: Settings
    rows: Table
    factuals: Table | None
    wanted: Wanted
    constraints: AnyConstraints
    options_of: Column | None = None

    def as_options_of(self, people: Column) -> Call:
        """Options are there to be compared, so each is the cheapest of its kind for the person."""
        given = replace(self.settings.given, cost_from="factual")
        return replace(self, settings=replace(self.settings, given=given), options_of=people)

    def robustify(self) -> Answer:
        return self._solved(self._solver(self._bases()))

    def advise(self, n_options: int) -> Answer:
        """For rows that are people, with a line for each option, and at least one for each."""
        batch = self._read("people")
        for i in batch.served:
            _check_changeable(batch.people.constraints(i))
        is_accepted = self._is_accepted(batch)
        for i in np.flatnonzero(is_accepted).tolist():
            batch.failures[i] = Failure(Status.ACCEPTED, "the model already gives it the target")
        is_served = np.isin(np.arange(len(batch)), batch.served)
        searches = np.repeat(np.arange(len(batch)), np.where(is_served, n_options, 1))
        answer = self._solved(self._solver(batch.take(searches)), is_accepted[searches])
        order = np.lexsort((answer.options(), searches))
        # A person who gets no search, as when their limits contradict each other, needs one line.
        is_first = np.append(True, np.diff(searches) > 0)
        statuses = [outcome.status for outcome in answer.outcomes]
        kept = [
            i
            for i in order
            if not statuses[i].is_spare and (is_first[i] or statuses[i] is not Status.INFEASIBLE)
        ]
        return answer.take(np.array(kept, dtype=int))

    def estimate(self) -> Answer:
        """What `robustify` would probably find. No voter is asked, so nothing is certified."""
        return self._solved(replace(self._solver(self._bases()), voters=None))

    def cheapest_valid(self) -> Answer:
        """Advice that only the deployed model must accept, to compare certified advice with."""
        given = self._bases(), self.fitted, self.settings, self.wanted.question
        return self._solved(Solver.merely_valid(*given))

    def verify(self) -> Answer:
        """The votes for the rows as they stand."""
        batch, fitted, needed = self._read("rows"), self.fitted, self.settings.test.votes_needed
        failures, solver = {**_malformed(batch), **batch.failures}, self._solver(batch)
        asked = np.array([i for i in batch.served if i not in failures], dtype=int)
        votes = np.full(len(batch), np.nan)
        votes[asked] = fitted.voters.count(solver.ballot(batch.bases[asked], asked))
        targets = Targets.of([batch.targets[i] for i in asked])
        valid = fitted.deployed.accepts(batch.bases[asked], targets, batch.people[asked])
        for i in asked[~valid]:
            failures[i] = Failure(Status.INVALID, "the deployed model does not give it the target")

        allowed = []
        for i in asked[valid]:
            breach = _breach(batch.people[i : i + 1], batch.bases[i], batch.starts[i])
            if votes[i] < needed:
                failures[i] = Failure(Status.NOT_CERTIFIED, f"it needs {needed} votes")
            elif breach:
                failures[i] = Failure(Status.FORBIDDEN, f"it breaks the constraints{breach}")
            allowed += [] if breach else [i]
        for i in solver.not_reached(allowed, votes):
            failures.setdefault(i, Failure(Status.NOT_CERTIFIED, NOT_REACHED))
        n_predictions = np.where(np.isnan(votes), 0, len(fitted.voters) + 1)
        outcomes = [
            Outcome(*failures.get(i, (Status.UNCHANGED, "")), point, votes[i], 0, n_predictions[i])
            for i, point in enumerate(batch.bases)
        ]
        return self._answer(batch, outcomes, np.zeros(len(batch), dtype=bool))

    def _read(self, name: str) -> Batch:
        deployed = self.fitted.deployed
        words = words_of(self.settings.given.policy, deployed.schema, deployed.predictor.classes)
        asked = self.rows, self.factuals, self.wanted, self.constraints
        batch = Batch(deployed, *asked, name, self.options_of, words)
        if self.wanted.question is Question.PROBABILITY:
            for predictor in self.fitted.predictors:
                predictor.check_probabilities()
            self.fitted.cut(batch.targets)
        return batch

    def _bases(self) -> Batch:
        """The rows, as the starting points of a search."""
        if self.settings.given.cost_from == "factual" and self.factuals is None:
            name = 'cost_from="factual"' if self.options_of is None else "options_of"
            raise ValueError(f"{name} needs the factuals. Pass factuals=.")
        batch = self._read("counterfactuals")
        limits = (batch.people.constraints(i).given for i in range(len(batch)))
        if self.factuals is None and any(each.only_base_changes for each in limits):
            raise ValueError(
                "only_base_changes lets only those features move in which a counterfactual "
                "differs from the original row of its person. Pass those original rows as "
                "factuals=."
            )
        return batch

    def _solver(self, batch: Batch) -> Solver:
        return Solver.certifying(batch, self.fitted, self.settings, self.wanted.question)

    def _solved(self, solver: Solver, is_accepted: np.ndarray | None = None) -> Answer:
        outcomes = solver.solve(self.settings.given.n_jobs)
        batch = solver.batch
        is_accepted = self._is_accepted(batch) if is_accepted is None else is_accepted
        for i in np.flatnonzero(is_accepted).tolist():  # who needs no advice needs no second best
            outcomes[i] = outcomes[i]._replace(is_best_effort=False, obstacles=())
        answer = self._answer(batch, outcomes, is_accepted)
        return replace(answer, readings=answer.read()) if batch.has_options else answer

    def _answer(self, batch: Batch, outcomes: list[Outcome], is_accepted: np.ndarray) -> Answer:
        misses = self.settings.misses(batch.schema)
        return Answer(batch, outcomes, self.fitted, self.settings, misses, is_accepted)

    def _is_accepted(self, batch: Batch) -> np.ndarray:
        """Without factuals, nobody's own row is known."""
        is_accepted = np.zeros(len(batch), dtype=bool)
        if batch.factuals is not None:
            rows = np.flatnonzero(~np.isnan(batch.factual_decisions))
            targets = Targets.of([batch.targets[i] for i in rows])
            deployed, decided = self.fitted.deployed, batch.factual_decisions[None, rows]
            if targets.question is Question.DECISION:
                is_accepted[rows] = targets.hold(decided, [deployed.predictor])[0]
            else:
                is_accepted[rows] = deployed.accepts(
                    batch.factuals[rows], targets, batch.people[rows]
                )
        return is_accepted


def _check_changeable(limits: ResolvedConstraints) -> None:
    if limits.given.changeable is None and not limits.given.immutable:
        raise ValueError(
            "advise needs to know what a person can change, or it might ask for another past. Pass "
            "constraints=Constraints(changeable=[...]), or name what is fixed in immutable=[...]. "
            f"The features are {limits.schema.names}."
        )


def _malformed(batch: Batch) -> dict[int, Failure]:
    """The rows that a search would have to repair first."""
    stale = changed(batch.people.derive(batch.bases), batch.bases).any(axis=1)
    causes = {
        "a cell does not fit its column or one-hot group": batch.repaired,
        "a derived cell is not what its function gives": stale,
    }
    return {
        i: Failure(Status.INVALID_VALUE, cause)
        for cause, rows in causes.items()
        for i in np.flatnonzero(rows).tolist()
    }


def _breach(person: People, point: np.ndarray, factual: np.ndarray) -> str:
    """Where a row breaks its constraints, in words; "" if it does not."""
    limits = person.constraints(0)
    try:
        region = limits.region(point, factual)
    except Infeasible as cause:
        return f": {cause}"
    repaired = changed(region.restore(region.start), point) & ~limits.is_derived
    if repaired.any():
        return f" on {person.schema.labels(repaired)}"
    if region.ties is not None and not region.ties.are_kept_by(point):
        return ", or a rule that every training row obeys (see rce.rules_)"
    return "" if person.permit(point[None])[0] else " on whole rows or on derived features"
