"""The search models, and how safe a point looks to them."""

from __future__ import annotations

import copy
from typing import NamedTuple, Sequence

import numpy as np

from .._process import single_threaded
from ..features import Landings, People
from ..models.deployed import DeployedModel
from ..models.predictor import Predictor
from ..scoring import Scorer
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
        score = copy.copy(self)
        score._landings, score._overconfidence = landings, overconfidence  # noqa: SLF001
        if landings is not None:
            score.trial_scores = score._scores(self._trial_points, None, slice(None))  # noqa: SLF001
        return score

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
        landings = self._landings
        if landings is None:
            return self.scorer.scores(points, models, people)
        # The deployed model, which comes first, judges the advice itself.
        asked = range(len(self.scorer))[models]
        landed = landings.of([i - 1 for i in asked if i], points, people)
        parts = [
            self.scorer.scores(next(landed) if i else points, slice(i, i + 1), people)
            for i in asked
        ]
        values, floors, judges = zip(*parts)
        return Scores(
            np.concatenate(values), np.concatenate(floors), [judge for (judge,) in judges]
        )

    def _spread(self, margins: np.ndarray, typical: np.ndarray | float) -> np.ndarray:
        variance = margins.var(axis=0)
        return np.sqrt(variance + self._shrinkage * (typical**2 - variance))


class SearchModels:
    """The deployed model and the search models, with some training rows to head for."""

    def __init__(
        self, deployed: DeployedModel, sampled: Sequence[Predictor], training_rows: np.ndarray
    ) -> None:
        self.deployed, self.training_rows = deployed, training_rows
        self.neighbours = nearest_neighbours(training_rows, deployed.schema)
        self._predictors = [deployed.predictor, *sampled]
        self._safety: dict[Question, SafetyScore] = {}
        self._accepted: dict[Target, Accepted] = {}
        self.safety(Question.DECISION)

    def __len__(self) -> int:
        """The number of sampled models."""
        return len(self._predictors) - 1

    @property
    def have_probabilities(self) -> bool:
        return all(predictor.has_probabilities for predictor in self._predictors)

    def safety(self, question: Question) -> SafetyScore:
        """The scores for targets that ask this question. They are set up on first use."""
        if question not in self._safety:
            trial_points = self.deployed.trial_points
            with single_threaded():
                scorer = Scorer(self._predictors, question, self.deployed.inputs, trial_points)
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
