"""Does the deployed model look like one of its retrainings?

If not, they were trained another way, and the certificate is about models that will never exist.
Single rows differ too much from model to model to show that, so we compare summaries of scores.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Iterator, NamedTuple, Sequence

import numpy as np
from scipy import stats
from scipy.special import softmax

from .._types import Label, Model
from ..models.bank import Role
from ..models.changes import Bootstrap, Seed, Subsample, Turnover, unmixed
from ..models.libraries import library_of
from ..models.pipelines import final_estimator
from ..models.space import ModelSpace
from ..search import SearchModels
from ..targets import Question
from .refusals import Mismatch, Refusal, ScoresDiffer, SuccessorDiffers

# A table often holds a test quarter that the deployed model never saw. That is no mismatch, so
# the plain retrainings that settle a suspicion each leave a quarter out too.
_REFERENCE_CHANGES = (Subsample(0.75), Seed())
_N_REFERENCE = 24  # tells their standard deviation to about a seventh
# Of the test of the mean score, when the deployed model is one of the sample. Each stops a fit.
_FALSE_ALARMS = 0.01
_LEAST_SHIFT = 0.02  # of the scores' spread; on a large table, less would be noticed and not matter
# Resampling itself moves the other two summaries by several standard deviations, and the spread
# by up to a tenth, or a sixth with a bootstrap's copies. Stopping a booster early moves it further.
_SURE = 4
_LEAST_STRETCH, _LEAST_STRETCH_OF_GIVEN = 0.1, 0.2
_SAME_PROBABILITY = 0.02  # a forest's scores have a floor of 0.01
_LEAST_DISTANCE = 2  # times that of a typical retraining from the others

_OPENINGS = {
    ScoresDiffer: "The deployed model is unlike its retrainings",
    SuccessorDiffers: "The new model is unlike the sampled ones",
}
_REMEDY = (
    "Give fit the model's own training rows, with its sample_weight= and fit_params=, or pass a "
    "trainer= that repeats its training."
)
_REMEDY_OF_GIVEN = "Train models= by the deployed model's own recipe."
_CAUSES = {
    "mean": "weights, class weights or a cut-off that we were not given, or other training rows",
    "spread": "early stopping, or another amount of training or of regularisation",
    "distance": "other training rows or labels, or arguments of its fit that we were not given",
}


Draw = Callable[[ModelSpace, Role, int], Sequence[Model]]


class Gap(NamedTuple):
    """One summary of the deployed model's scores, beside that of each retraining."""

    kind: str  # a key of _CAUSES
    what: str
    deployed: float
    sampled: np.ndarray
    scale: float  # what a gap is large or small against

    @property
    def size(self) -> float:
        return abs(self.deployed - self.sampled.mean()) / (self.scale or np.inf)

    @property
    def z(self) -> float:
        """In standard deviations of the retrainings."""
        return abs(self.deployed - self.sampled.mean()) / max(self.sampled.std(ddof=1), 1e-12)

    def beyond(self, other: Gap) -> Gap:
        """What is left of this gap once another model's is allowed for."""
        low, high = sorted([other.sampled.mean(), other.deployed])
        allowed = min(max(self.deployed, low), high)
        return self._replace(deployed=self.sampled.mean() + self.deployed - allowed)


def check(
    models: SearchModels,
    space: ModelSpace | None,
    draw: Draw,
) -> Iterator[Refusal]:
    """A refusal, if there is a mismatch. `space` is None for the user's own models."""
    gaps = gaps_of(models)
    found = _outlying(gaps, _LEAST_STRETCH_OF_GIVEN)
    if space is not None and (
        found or (_only_resamples(space) and _suspicious(models, gaps, space))
    ):
        # A space may be narrow, or off-centre on purpose. Plain retrainings are neither.
        try:
            plain = replace(space, changes=_REFERENCE_CHANGES)
            drawn = draw(plain, Role.REFERENCE, _N_REFERENCE)
            others = models.deployed.read_others(drawn)
        except (RuntimeError, TypeError, ValueError):  # a trainer that serves only its own space
            found = found if _only_resamples(space) else []
        else:
            reference = SearchModels(models.deployed, others, models.training_rows)
            found = _outlying(gaps_of(reference), _LEAST_STRETCH)
    if found:
        yield _refusal(ScoresDiffer, found, _REMEDY_OF_GIVEN if space is None else _REMEDY)


def check_successor(models: SearchModels, faithful: SearchModels | None) -> Iterator[Refusal]:
    """The same for a later deployed model, with no training.

    `faithful` holds the model that passed at `fit`, if it did. It takes the place of the plain
    retrainings: as far as it lies from the sample, the space is off-centre on purpose.
    """
    gaps = beyond = gaps_of(models)
    if faithful is not None:
        allowed = {gap.what: gap for gap in gaps_of(faithful)}
        beyond = [gap.beyond(allowed[gap.what]) for gap in gaps if gap.what in allowed]
    outlying = {gap.what for gap in _outlying(beyond, _LEAST_STRETCH_OF_GIVEN)}
    found = [gap for gap in gaps if gap.what in outlying]
    if found:
        yield _refusal(SuccessorDiffers, found, "Fit a new BetaRCE for it.")


def gaps_of(models: SearchModels) -> list[Gap]:
    """In every output that a vote may read: the decision's scores, and the probabilities."""
    if len(models) < 2:
        return []  # one retraining has no standard deviation
    gaps = _gaps_in(models, Question.DECISION, "score")
    if _has_probabilities_apart(models):
        gaps += _gaps_in(models, Question.PROBABILITY, "probability")
    return gaps


def _has_probabilities_apart(models: SearchModels) -> bool:
    """Whether they do not follow from the scores that decide, as an SVM's do not."""
    deployed = models.deployed
    if not (deployed.predictor.classes and models.have_probabilities):
        return False
    scores = models.safety(Question.DECISION).trial_scores.values[0]
    probabilities = deployed.predictor.probabilities(
        deployed.inputs.from_points(deployed.trial_points)
    )
    return not np.allclose(softmax(scores, axis=1), probabilities, atol=_SAME_PROBABILITY)


def _gaps_in(models: SearchModels, question: Question, word: str) -> list[Gap]:
    safety, classes = models.safety(question), models.deployed.predictor.classes
    only_labels = any(reader.are_labels for reader in safety.scorer.readers)
    of_rows, of_trials = (
        _comparable(scores.values, only_labels)
        for scores in (safety.row_scores, safety.trial_scores)
    )
    # Flexible models know their training rows by heart, so the shape is judged on the trial points.
    spreads = np.sqrt(of_trials.var(axis=1).mean(axis=1))
    distances = np.sqrt(((of_trials - of_trials[1:].mean(axis=0)) ** 2).mean(axis=(1, 2)))
    # A retraining is nearer to a mean that includes it; this puts it as far as a stranger.
    distances[1:] *= np.sqrt(len(distances) / (len(distances) - 2))
    means = np.concatenate([of_rows, of_trials], axis=1).mean(axis=1)
    spread, distance = float(spreads[1:].mean()), float(distances[1:].mean())
    outputs = _outputs(classes, word)
    return [
        *(Gap("mean", what, means[0, j], means[1:, j], spread) for j, what in outputs),
        Gap("spread", f"spread in {word}", spreads[0], spreads[1:], spread),
        Gap(
            "distance",
            f"distance from the average retraining's {word}",
            distances[0],
            distances[1:],
            distance,
        ),
    ]


def _comparable(values: np.ndarray, only_labels: bool) -> np.ndarray:
    """Probabilities, whose size does not depend on the model as that of logits does."""
    if values.shape[2] == 1:
        return values
    return (
        np.eye(values.shape[2])[values.argmax(axis=2)] if only_labels else softmax(values, axis=2)
    )


def _outputs(classes: Sequence[Label], word: str) -> list[tuple[int, str]]:
    if not classes:
        return [(0, "mean output")]
    named = [(j, f"mean {word} for the class {label!r}") for j, label in enumerate(classes)]
    return named[1:] if len(classes) == 2 else named


def _outlying(gaps: Sequence[Gap], least_stretch: float) -> list[Gap]:
    """The gaps that a further draw from the same sample would hardly show."""
    n_means = sum(gap.kind == "mean" for gap in gaps)

    def is_outlying(gap: Gap) -> bool:
        if gap.kind == "mean":
            n = len(gap.sampled)
            limit = stats.t.isf(_FALSE_ALARMS / 2 / n_means, n - 1) * np.sqrt(1 + 1 / n)
            return bool(gap.z > limit and gap.size > _LEAST_SHIFT)
        if gap.kind == "spread":
            return gap.z > _SURE and gap.size > least_stretch
        return gap.z > _SURE and gap.deployed > _LEAST_DISTANCE * gap.scale

    return [gap for gap in gaps if is_outlying(gap)]


def _suspicious(models: SearchModels, gaps: Sequence[Gap], space: ModelSpace) -> bool:
    """A faithful model lies near the middle of its resamples, nearer than they do themselves."""
    width = 2 if space.uses(Turnover) else 1  # its models vary twice as widely, which hides a gap

    def is_suspicious(gap: Gap) -> bool:
        if gap.kind == "mean":  # the second term allows for the error of the sample's middle
            return width * gap.z > 0.8 + 2 / np.sqrt(len(gap.sampled)) and gap.size > _LEAST_SHIFT
        return gap.kind == "spread" and gap.z > _SURE and gap.size > _LEAST_STRETCH

    # A trainer's few rows can make up for the early stopping that it has lost, and hide that.
    readers = models.safety(Question.DECISION).scorer.readers
    lasts = [final_estimator(reader.predictor.model) for reader in readers[:2]]
    deployed_stopped, retrained_stopped = (library_of(last).was_validated(last) for last in lasts)
    lost_stopping = space.retraining.is_opaque and deployed_stopped and not retrained_stopped
    return lost_stopping or any(map(is_suspicious, gaps))


def _only_resamples(space: ModelSpace) -> bool:
    resampling = (Bootstrap, Seed, Subsample, Turnover)
    return all(isinstance(change, resampling) for change in unmixed(space.changes))


def _refusal(kind: type[Mismatch], found: Sequence[Gap], remedy: str) -> Refusal:
    # Any other gap also shows as a distance, which adds nothing unless it is far larger.
    explained = max((gap.z for gap in found if gap.kind != "distance"), default=0.0)
    telling = [gap for gap in found if gap.kind != "distance" or gap.z > 2 * explained]
    largest = {gap.kind: gap for gap in sorted(telling, key=lambda gap: gap.z)}
    findings = [
        f"Its {gap.what} is {gap.deployed:.3g}, against their {gap.sampled.mean():.3g} "
        f"({min(gap.z, 999):.1f} standard deviations). Likely causes: {_CAUSES[gap.kind]}."
        for gap in reversed(list(largest.values()))
    ]
    worst = max(telling, key=lambda gap: gap.z)
    figures = {
        "deployed": float(worst.deployed),
        "retrained": float(worst.sampled.mean()),
        "standard_deviations": float(worst.z),
    }
    opening = f"{_OPENINGS[kind]}, so certificates may not hold for your next model."
    return kind(" ".join([opening, *findings, remedy]), figures)
