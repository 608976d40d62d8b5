"""The two ways to get from votes to a certificate."""

from __future__ import annotations

import abc
from typing import Mapping, NamedTuple

import numpy as np

from .._support import check_count
from ..models.bank import Role
from .bounds import MAX_MODELS, BetaTest, fewest_models, min_models


class Verdict(NamedTuple):
    """Positions in a sequence of rungs."""

    certified: np.ndarray
    failure: int  # the rung whose votes explain why no more are, if any


class Guarantee(abc.ABC):
    """Which models search and which vote, what bounds their votes, and which rungs pass."""

    name: str
    bound: str
    search_role: Role
    voting_role: Role
    default_dissent: int  # votes against that the default number of voters can absorb
    default_search_models: int  # beyond the voters
    fewest_search_models: int
    charges_fee: bool  # for each changed feature, unless the user says otherwise
    scope: str  # whose rungs are tested together: a "person"'s, or a "row"'s

    @property
    def has_search_models(self) -> bool:
        """Of its own, which never vote."""
        return self.search_role is not self.voting_role

    def test(self, delta: float, confidence: float, n_models: int) -> BetaTest:
        return BetaTest(delta, confidence, n_models, self.bound)

    def fewest_voters(self, delta: float, confidence: float) -> int:
        return min_models(delta, confidence, bound=self.bound)

    def default_voters(self, delta: float, confidence: float) -> int:
        return fewest_models(delta, confidence, self.bound, self.default_dissent)

    @abc.abstractmethod
    def check_search_models(self, count: int) -> int:
        """Refuse a value of `n_search_models` that cannot be honoured."""

    @abc.abstractmethod
    def counts(self, n_voters: int, n_search_models: int) -> dict[Role, int]:
        """How many models each role gets."""

    @abc.abstractmethod
    def judge(self, votes: np.ndarray, needed: int) -> Verdict:
        """Which of a sequence of rungs are certified."""

    def rungs_that_matter(self, possible: np.ndarray, needed: int) -> int:
        """How many of the first rungs still need votes, given the most that each can get."""
        return len(possible)


class Holdout(Guarantee):
    """Models that the search never saw test a fixed sequence, with the exact bound."""

    name, bound = "holdout", "exact"
    search_role, voting_role = Role.SEARCH, Role.CERTIFICATION
    default_dissent = 3  # with no room for dissent, only points far safer than delta would pass
    default_search_models = 32  # the paper's k, which tells a spread to within an eighth
    fewest_search_models = 2  # a spread needs two
    charges_fee = True
    scope = "person"

    def check_search_models(self, count: int) -> int:
        return check_count("n_search_models", count, self.fewest_search_models, MAX_MODELS)

    def counts(self, n_voters: int, n_search_models: int) -> dict[Role, int]:
        return {Role.SEARCH: n_search_models, Role.CERTIFICATION: n_voters}

    def judge(self, votes: np.ndarray, needed: int) -> Verdict:
        n_passed = rungs_passed(votes, needed)
        return Verdict(np.arange(n_passed), n_passed)

    def rungs_that_matter(self, possible: np.ndarray, needed: int) -> int:
        # Nothing after a sure failure can be returned, but its own votes may be reported.
        return rungs_passed(possible, needed) + 1


class Paper(Guarantee):
    """The paper's procedure: the cheapest point that passes on the models it was sought with."""

    name, bound = "paper", "jeffreys"
    search_role = voting_role = Role.PAPER
    default_dissent = default_search_models = fewest_search_models = 0
    charges_fee = False
    scope = "row"

    def check_search_models(self, count: int) -> int:
        raise ValueError(
            'With guarantee="paper", the procedure of the BetaRCE paper, the same n_models models '
            "find the advice and test it, so there are no others. Drop n_search_models."
        )

    def counts(self, n_voters: int, n_search_models: int) -> dict[Role, int]:
        return {Role.PAPER: n_voters}

    def judge(self, votes: np.ndarray, needed: int) -> Verdict:
        first_passing = np.flatnonzero(votes >= needed)[:1]
        return Verdict(first_passing, int(np.argmax(votes)) if len(votes) else 0)


GUARANTEES: Mapping[str, Guarantee] = {kind.name: kind for kind in (Holdout(), Paper())}


def rungs_passed(agreeing: np.ndarray, votes_needed: int) -> int:
    """Fixed-sequence testing: how many rungs pass before the first that fails.

    Looking past that failure, or reordering by the votes, would void the guarantee.
    """
    failures = np.flatnonzero(np.asarray(agreeing) < votes_needed)
    return int(failures[0]) if len(failures) else len(agreeing)
