"""The deployed model: the one whose decisions the advice must change today."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Iterator, Sequence, cast

import numpy as np

from .._types import Model
from ..features import People, Schema
from ..targets import HasClass, HasProbability, Question, Target, Targets
from .direct_votes import Shortcut
from .fast_paths import try_path
from .inputs import InputFormat, Transform, blocks
from .outputs import read_retrained
from .predictor import Predictor, stated_classes
from .rows import Rows
from .watch import Watch

_N_OF_EACH_KIND = 128  # trial points: enough to tell models apart, and quick for a hundred models


@dataclass(frozen=True, eq=False)
class DeployedModel:
    """The model, the form that it takes rows in, and points to try models on.

    Attributes:
        declared_output: What the user says that the models' numbers mean, if anything.
        trial_points: Points on which models are compared. They are no person's advice.
        trial_decisions: The model's decisions on them at `fit`.
    """

    predictor: Predictor
    inputs: InputFormat
    declared_output: str | None
    trial_points: np.ndarray
    trial_decisions: np.ndarray
    _quick: _Quick = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_quick", _Quick(self.predictor, self.inputs, self.trial_points))

    @classmethod
    def with_trial_points(
        cls,
        predictor: Predictor,
        inputs: InputFormat,
        declared_output: str | None,
        rows: np.ndarray,
        rng: np.random.Generator,
    ) -> DeployedModel:
        """With trial points that are drawn from `rows`, which are training rows as points."""
        points = trial_points(inputs.schema, rows, rng)
        try:
            decisions = decide(predictor, inputs, points)
        except Exception as error:
            raise _cannot_predict(error) from error
        return cls(predictor, inputs, declared_output, points, decisions)

    @property
    def schema(self) -> Schema:
        return self.inputs.schema

    def decide(self, points: np.ndarray, people: People | None = None) -> np.ndarray:
        decisions = np.empty(len(points))
        for block, answers in self._answers(Question.DECISION, points, people):
            decisions[block] = answers
        return decisions

    def decide_at(self, target: HasProbability, points: np.ndarray, people: People) -> np.ndarray:
        """The likeliest of the target's classes where it holds, and else of the other classes."""
        decisions = np.empty(len(points))
        is_target = np.isin(np.arange(len(self.predictor.classes)), target.positions)
        for block, shares in self._answers(Question.PROBABILITY, points, people):
            holds = target.holds(shares, [self.predictor])
            decisions[block] = np.where(is_target == holds[:, None], shares, -1).argmax(axis=1)
        return decisions

    def accepts(self, points: np.ndarray, targets: Targets, people: People) -> np.ndarray:
        """Whether the model's own answer gives each point its target."""
        accepted = np.empty(len(points), dtype=bool)
        for block, answers in self._answers(targets.question, points, people):
            accepted[block] = targets[block].hold(answers[None], [self.predictor])[0]
        return accepted

    def readings(self, points: np.ndarray, targets: Sequence[Target], people: People) -> np.ndarray:
        """The probability of each point's target, or a regressor's value; NaN if there is none."""
        if not self.predictor.classes:
            return self.decide(points, people)
        found = np.full(len(points), np.nan)
        if not self.predictor.has_probabilities:
            return found
        for block, answers in self._answers(Question.PROBABILITY, points, people):
            pairs = zip(answers, cast(Sequence[HasClass], targets[block]))
            found[block] = [shares[list(target.positions)].sum() for shares, target in pairs]
        return found

    def read_others(self, models: Sequence[Model]) -> list[Predictor]:
        """Other models for the same task, such as retrainings."""
        rows = self.inputs.from_points(self.trial_points)
        try:
            return [
                read_retrained(model, rows, self.predictor, self.declared_output)
                for model in models
            ]
        except Exception as error:
            raise _cannot_predict(error) from error

    def succeeded_by(self, model: Model) -> DeployedModel:
        """Another model for the same task and the same rows, in this one's place."""
        if not self.inputs.suits(model):
            raise ValueError(
                "The new model takes its rows in another form than the sampled models do: in "
                "another column order, or as an array. Fit it on the same form, or fit a new "
                "BetaRCE."
            )
        (predictor,) = self.read_others([model])
        if set(stated_classes(model) or predictor.classes) != set(predictor.classes):
            raise ValueError(
                f"The new model has the classes {stated_classes(model)}, but the sampled models "
                f"have {list(predictor.classes)}. Fit a new BetaRCE."
            )
        decisions = decide(predictor, self.inputs, self.trial_points)
        return replace(self, predictor=predictor, trial_decisions=decisions)

    def decides_like(self, model: Model, transform: Transform | None, rows: np.ndarray) -> bool:
        """Whether another model decides the trial points and these points as this one does."""
        points = np.vstack([rows, self.trial_points])
        table = self.schema.decode(points)
        table = table if transform is None else transform(table)
        theirs = read_retrained(model, table, self.predictor, self.declared_output).decide(table)
        return alike(theirs, self.decide(points))

    def check_unchanged(self) -> None:
        self._quick.renew()
        if not alike(self.decide(self.trial_points), self.trial_decisions):
            raise ValueError(
                "The model no longer predicts as it did at fit: it was retrained in place, or it "
                "is random. Call fit again, with a model whose predict is repeatable."
            )

    def _answers(
        self, question: Question, points: np.ndarray, people: People | None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        for block in blocks(len(points), len(self.schema.columns)):
            asked = points[block], None if people is None else people[block]
            quick = self._quick.predictor
            rows = Rows.of_points(self.inputs, *asked) if quick else self.inputs.from_points(*asked)
            yield block, (quick or self.predictor).answer(question, rows)


class _Quick:
    """The deployed model's shortcut, if every part of that matched on the trial `points`."""

    def __init__(self, own: Predictor, inputs: InputFormat, points: np.ndarray) -> None:
        self._own, self._rows = own, partial(Rows.of_points, inputs, points)
        self._build()

    def renew(self) -> None:
        """After a change, only a new trial shows that the shortcut still stands for the model."""
        if self._watch.saw_change():
            self._build()

    def _build(self) -> None:
        path = try_path(partial(Shortcut, self._own.model, self._rows())).path
        is_whole = path is not None and path.passed_all
        self.predictor = replace(self._own, model=path) if is_whole else None
        self._watch: Watch = Watch([self._own.model])


def decide(
    predictor: Predictor, inputs: InputFormat, points: np.ndarray, people: People | None = None
) -> np.ndarray:
    """The class or the value that the model's own `predict` gives each point."""
    decisions = np.empty(len(points))
    for block, rows in inputs.in_blocks(points, people):
        decisions[block] = predictor.decide(rows)
    return decisions


def acceptance(
    predictors: Sequence[Predictor],
    inputs: InputFormat,
    points: np.ndarray,
    targets: Targets,
    people: People,
) -> np.ndarray:
    """Whether each model's own answer gives each point its target: (models, points)."""
    accepted = np.empty((len(predictors), len(points)), dtype=bool)
    for block, rows in inputs.in_blocks(points, people):
        answers = np.array([predictor.answer(targets.question, rows) for predictor in predictors])
        accepted[:, block] = targets[block].hold(answers, predictors)
    return accepted


def alike(decisions: np.ndarray, others: np.ndarray) -> bool:
    """Equal up to rounding, since a regressor's sums may differ from call to call."""
    return np.allclose(decisions, others, rtol=1e-5, atol=1e-5 * others.std())


def trial_points(schema: Schema, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Training rows, crosses and blends of them: the kinds of point that a search visits."""
    rows, mates, others = (
        points[rng.integers(len(points), size=_N_OF_EACH_KIND)] for _ in range(3)
    )
    crosses = np.where((rng.random(rows.shape) < 0.5) | np.isnan(others), mates, others)
    crosses = np.where(np.isnan(crosses), schema.low, crosses)  # fast scorers need no gaps
    blends = np.where(
        schema.categorical, mates, rows + rng.random((len(rows), 1)) * (others - rows)
    )
    has_code = schema.is_code(rows) | schema.is_code(others)  # nothing lies on the way to a code
    return np.vstack([rows, crosses, np.where(has_code, rows, schema.grid.snap(blends))])


def _cannot_predict(error: Exception) -> ValueError:
    return ValueError(
        f"A model cannot predict rows like those of X ({type(error).__name__}: {error}). Every "
        "model must be fitted on the same columns and classes. If a numeric column holds "
        "category codes, name it in fit(categorical=[...])."
    )
