"""The search models, and how safe a point looks to them."""

from __future__ import annotations

import copy
from typing import Mapping, NamedTuple, Sequence

import numpy as np

from .._process import single_threaded
from ..features import Landings, People
from ..models.deployed import DeployedModel
from ..models.predictor import Predictor
from ..scoring import Found, Scorer
from ..targets import HasClass, Question, Scores, Target, Targets, tightened
from .anchors import nearest_neighbours
from .realism import Accepted
from .strategies import Strategy

DEPLOYED, SAMPLED = slice(0, 1), slice(1, None)  # their places in the scorer
_SCREENERS = 8  # so many models estimate a score to about a third of a standard deviation
_HOPELESS = 2  # a point that they put this far below the goal will not reach it
# A point's spread is drawn this far towards the typical one. The search would otherwise hunt for
# points where these few models happen to agree closely.
_SHRINKAGE = 0.3
_SHRINKAGE_OF_VOTES = 0.05  # bare labels: more would make a unanimous vote look unsafe
_NEAR = 0.2  # of the trial points: close to a boundary, and still enough to average over
# BLAS and numpy add in an order that depends on the size of a batch, which would then break ties
# between points. In standard deviations, this step is far above that noise, and far below a vote.
_RESOLUTION = 2.0**-26
_MOST_TARGETS_KEPT = 32  # each row may have a threshold of its own, and memory must stay bounded


class Candidates(NamedTuple):
    """Points of many rows, each with its target and its person."""

    points: np.ndarray
    targets: Targets
    people: People

    def take(self, positions: np.ndarray) -> Candidates:
        return Candidates(self.points[positions], self.targets[positions], self.people[positions])


class Assessment(NamedTuple):
    scores: np.ndarray
    valid: np.ndarray  # by the deployed model's scores; its predict decides later
    n_asked: np.ndarray  # how many models each point was put to


class SafetyScore:
    """Scores points by their margins over the search models, in standard deviations.

    This overfits those models far less than a count of their votes.
    """

    def __init__(self, scorer: Scorer, trial_points: np.ndarray, training_rows: np.ndarray) -> None:
        self.scorer, self._trial_points = scorer, trial_points
        self._landings: Landings | None = None
        self._overconfidence = 1.0
        self._last_voted: tuple[object, SafetyScore] | None = None
        self.trial_scores, self.row_scores = (
            scorer.scores(trial_points),
            scorer.scores(training_rows),
        )
        pairs = zip(scorer.readers, self.trial_scores.values)
        self._units = np.array([[reader.size(values)] for reader, values in pairs])
        only_labels = all(reader.are_labels for reader in scorer.readers[SAMPLED])
        self._shrinkage = _SHRINKAGE_OF_VOTES if only_labels else _SHRINKAGE

    @property
    def steepness(self) -> float:
        """How many times as large as the deployed model's the search models' scores are."""
        return float(self._units[SAMPLED].mean() / self._units[0, 0])

    def as_voted(self, landings: Landings | None, overconfidence: float) -> SafetyScore:
        """A copy that scores as the voters judge: at landing points, and for a tightened target."""
        key = landings and landings.key, overconfidence
        last = self._last_voted  # call after call mostly asks for the same
        if last is None or last[0] != key:
            score = copy.copy(self)
            score._start(landings, overconfidence)  # noqa: SLF001
            last = self._last_voted = key, score
        return last[1]

    def _start(self, landings: Landings | None, overconfidence: float) -> None:
        self._landings, self._overconfidence, self._last_voted = landings, overconfidence, None
        if landings is not None:
            self.trial_scores = self._scores(self._trial_points, None, slice(None))

    def typical_spread(self, target: Target) -> float:
        """How much the search models differ where it matters: near the target's boundary."""
        margins = self._sampled_margins(target, self.trial_scores)
        near = np.argsort(np.abs(margins.mean(axis=0)))[: int(_NEAR * margins.shape[1])]
        return float(margins[:, near].std(axis=0).mean()) or 1.0

    def of_training_rows(self, target: Target) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score, and whether the deployed model's scores give it the target."""
        margins = self._sampled_margins(target, self.row_scores)
        spread = self._spread(margins, self.typical_spread(target))
        return margins.mean(axis=0) / spread, target.margin(self.row_scores)[0] > 0

    def assess(self, points: Candidates, typical: np.ndarray, strategy: Strategy) -> Assessment:
        """Score the points. One is dropped once the deployed model or a few more find it hopeless.

        `typical` is the typical spread for each point's target.
        """
        deployed = _rounded(self._margins(points, DEPLOYED)[0] / typical)
        valid = deployed >= 0  # a tie is settled later, by the model's predict
        # An invalid point ranks below the hopeful ones, and by how near it is to being valid.
        scores = min(strategy.goal, 1) - _HOPELESS + deployed
        n_asked = np.ones(len(valid), dtype=int)

        alive = np.flatnonzero(valid)
        points = points._replace(targets=points.targets.tightened(self._overconfidence))
        screening_pays = strategy.screens and len(self.scorer) - 1 > 2 * _SCREENERS
        n_screeners = _SCREENERS if screening_pays else 0
        margins = np.empty((0, len(alive)))
        if n_screeners:
            margins = self._margins(points.take(alive), slice(1, 1 + n_screeners))
            scores[alive] = self._score(margins, typical[alive], strategy)
            n_asked[alive] += n_screeners
            hopeful = scores[alive] > strategy.goal - _HOPELESS
            alive, margins = alive[hopeful], margins[:, hopeful]
        rest = self._margins(points.take(alive), slice(1 + n_screeners, None))
        margins = np.vstack([margins, rest])
        scores[alive] = self._score(margins, typical[alive], strategy)
        n_asked[alive] += len(rest)
        return Assessment(scores, valid, n_asked)

    def _score(self, margins: np.ndarray, typical: np.ndarray, strategy: Strategy) -> np.ndarray:
        return _rounded(strategy.score(margins, self._spread(margins, typical)))

    def _sampled_margins(self, target: Target, scores: Scores) -> np.ndarray:
        return (tightened(target, self._overconfidence).margin(scores) / self._units)[SAMPLED]

    def _margins(self, candidates: Candidates, models: slice) -> np.ndarray:
        scores = self._scores(candidates.points, candidates.people, models)
        return candidates.targets.margins(scores) / self._units[models]

    def _scores(self, points: np.ndarray, people: People | None, models: slice) -> Scores:
        return self.scorer.scores(points, models, people, self._landings)

    def _spread(self, margins: np.ndarray, typical: np.ndarray | float) -> np.ndarray:
        variance = margins.var(axis=0)
        return np.sqrt(variance + self._shrinkage * (typical**2 - variance))


class SearchModels:
    """The deployed model and the search models, with some training rows to head for."""

    def __init__(
        self,
        deployed: DeployedModel,
        sampled: Sequence[Predictor],
        training_rows: np.ndarray,
        found: Mapping[Question, Found] | None = None,
    ) -> None:
        self.deployed, self.training_rows = deployed, training_rows
        self.neighbours = nearest_neighbours(training_rows, deployed.schema)
        self._predictors, self._found = [deployed.predictor, *sampled], dict(found or {})
        self._safety: dict[Question, SafetyScore] = {}
        self._accepted: dict[Target, Accepted] = {}
        self.safety(Question.DECISION)

    def found(self) -> dict[Question, Found]:
        """What the trials of fast scorers have found so far."""
        return dict(self._found)

    def __len__(self) -> int:
        """The number of sampled models."""
        return len(self._predictors) - 1

    @property
    def have_probabilities(self) -> bool:
        return all(predictor.has_probabilities for predictor in self._predictors)

    def safety(self, question: Question) -> SafetyScore:
        """The scores for targets that ask this question. They are set up on first use."""
        if question not in self._safety:
            trial_points, found = self.deployed.trial_points, self._found.get(question)
            with single_threaded():
                scorer = Scorer(
                    self._predictors, question, self.deployed.inputs, trial_points, found
                )
                self._found[question] = Found(scorer.readers, scorer.fast_scorers)
                self._safety[question] = SafetyScore(scorer, trial_points, self.training_rows)
        return self._safety[question]

    def accepted(self, target: Target) -> Accepted | None:
        """None for a fit from before 0.3.0, which does not know what is usual."""
        schema, found = self.deployed.schema, self._accepted.get(target)
        if found is None and schema.population is not None:
            meets = target.margin(self.safety(target.question).row_scores)[0] > 0
            recorded = (
                schema.population.usual(*target.positions)
                if isinstance(target, HasClass) and len(target.positions) == 1
                else None
            )
            found = Accepted(schema, self.training_rows, meets, recorded)
            if len(self._accepted) < _MOST_TARGETS_KEPT:
                self._accepted[target] = found
        return found


def _rounded(scores: np.ndarray) -> np.ndarray:
    return np.rint(scores / _RESOLUTION) * _RESOLUTION
