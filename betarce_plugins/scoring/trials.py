"""Building a fast scorer for a model, and checking it against the model on the trial points."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Callable, Iterator, Sequence

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from .._types import Model, ModelInput
from ..features import Container, Schema
from ..features.columns import Number
from ..models.fast_paths import Trial, Unsuitable, try_path
from ..models.inputs import InputFormat
from ..models.libraries import is_known, library_of
from ..models.pipelines import final_estimator, transformers
from ..models.predictor import Predictor, stated_classes
from ..models.unread import unread_columns
from ..models.wrappers import Part, combination_of
from .composed import Additive, AfterCurves, Combined, OwnMethods
from .curves import Curves
from .fast_scorers import FastScorer, matrix_scorer
from .preprocessing import Expansion, Preprocessing, as_numbers, estimator_input
from .readers import ScoreReader, ValueReader
from .trees import CompiledTrees


def fastest_scorer(
    inputs: InputFormat,
    expansion: Expansion,
    points: np.ndarray,
    reader: ScoreReader,
    expected: np.ndarray,
) -> Trial[FastScorer]:
    """The fastest scorer that matches `expected`, which the model's methods gave for `points`."""
    model, schema = reader.predictor.model, inputs.schema
    if schema.carried and schema.carried != unread_columns(
        model, inputs.transform, schema.container, schema.decode(points), schema.carried
    ):
        cause = f"the model reads some of {schema.carried}, which are no features."
        return Trial(None, f"{cause} Turn those into numbers or categories before the model.")
    if reader.are_labels:
        cause = f"this {type(final_estimator(model)).__name__} gives only labels."
        return Trial(None, f"{cause} A model with predict_proba also gets cheaper advice.")
    return _Contest(inputs, expansion, points, reader, expected).winner()


@dataclass(frozen=True)
class _Contest:
    """The kinds of scorer are tried on one model, or one part of a model, fastest first."""

    inputs: InputFormat
    expansion: Expansion
    points: np.ndarray
    reader: ScoreReader
    expected: np.ndarray

    @property
    def estimator(self) -> Model:
        return final_estimator(self.reader.predictor.model)

    @property
    def steps(self) -> list[Model]:
        return transformers(self.reader.predictor.model)

    def winner(self) -> Trial[FastScorer]:
        """Its reason says why the fastest kind for such a model did not work, if it did not."""
        reason = ""
        for build in self._candidates():
            trial = try_path(partial(self._checked, build))
            if trial.path is not None:
                return replace(
                    trial, reason=trial.path.remark or reason * trial.path.is_second_best
                )
            reason = reason or trial.reason
        return Trial(None, reason)

    def _candidates(self) -> Iterator[Callable[[], FastScorer]]:
        estimator = self.estimator
        if self.inputs.transform is not None:
            yield _behind_a_function
        elif is_known(estimator) and library_of(estimator).has_trees(estimator):
            yield partial(CompiledTrees, self.reader, self.inputs, self.expansion)
            yield partial(matrix_scorer, estimator, self.reader, self._affine_steps)
        elif combination_of(estimator) is not None:
            yield self._combined
            return
        else:
            yield partial(matrix_scorer, estimator, self.reader, self._affine_steps)
        yield self._additive
        if self.steps or self.inputs.transform is not None:
            yield self._after_curves

    def _checked(self, build: Callable[[], FastScorer]) -> FastScorer:
        scorer, reader = build(), self.reader
        usable = ~(np.isnan(self.points) & np.logical_not(scorer.takes_missing)).any(axis=1)
        points, expected = self.points[usable], self.expected[usable]
        if isinstance(scorer, CompiledTrees):
            scorer.find_offset(points, expected, reader.method == "decision_function")
        found = reader.from_raw(scorer.for_trial(points))
        if not (reader.match if scorer.is_exact else reader.nearly_match)(found, expected):
            raise Unsuitable(
                f"this {type(self.estimator).__name__} or its steps do something that no fast "
                "scorer reproduces. Advising many people in one call spreads the time."
            )
        return scorer

    def _complete(self) -> np.ndarray:
        return ~np.isnan(self.points).any(axis=1)

    def _affine_steps(self) -> Preprocessing:
        found = Preprocessing(self.steps, self.inputs, self.expansion)
        points = self.points[self._complete()]
        if not np.allclose(found(self.expansion(points)), found.real(points), rtol=1e-5, atol=1e-5):
            raise Unsuitable(
                "a step mixes several features in a way that is not linear. Compute such columns "
                "before the model, and pass their formulas as Constraints(derived=...)."
            )
        return found

    def _additive(self) -> FastScorer:
        """Traced through a point near the boundary, where no probability saturates."""
        points, expected = self.points[self._complete()], self.expected[self._complete()]
        points = points[np.argsort(np.ptp(expected, axis=1), kind="stable")]

        def differences(points: np.ndarray) -> np.ndarray:
            scores = self.reader(self.inputs.from_points(points))
            scores = scores - scores[:, :1] if scores.shape[1] > 1 else scores
            return scores[:, 1:] if scores.shape[1] == 2 else scores

        return Additive(Curves(differences, self.inputs.schema, points))

    def _after_curves(self) -> FastScorer:
        """The estimator gets a scorer of its own, for which the steps' outputs are the features."""
        real = partial(estimator_input, self.steps, self.inputs)
        points, expected = self.points[self._complete()], self.expected[self._complete()]
        curves = Curves(lambda points: as_numbers(real(points)), self.inputs.schema, points)
        given = real(points)
        numbers, model = as_numbers(given), self.estimator
        if sparse.issparse(given):
            model = _chained([FunctionTransformer(sparse.csr_matrix, accept_sparse=True)], model)
        ends = zip(numbers.min(axis=0), numbers.max(axis=0))
        columns = [Number(j, np.dtype(float), *end, None, 1.0) for j, end in enumerate(ends)]
        schema = Schema(columns, range(len(columns)), Container("array"))
        reader = replace(self.reader, predictor=replace(self.reader.predictor, model=model))
        inner = _Contest(InputFormat(model, schema), Expansion(schema), numbers, reader, expected)
        return AfterCurves(curves, inner._or_own_methods())

    def _combined(self) -> FastScorer:
        combination = combination_of(self.estimator)
        assert combination is not None
        rows = self.inputs.from_points(self.points)
        scorers = [self._of_part(part, rows)._or_own_methods() for part in combination.parts]  # noqa: SLF001
        if all(isinstance(scorer, OwnMethods) for scorer in scorers):
            raise Unsuitable(scorers[0].remark)
        floor = None if isinstance(self.reader, ValueReader) else self.reader.floor
        return Combined(combination, scorers, floor)

    def _of_part(self, part: Part, rows: ModelInput) -> _Contest:
        picks = (
            [] if part.columns is None else [FunctionTransformer(partial(_picked, part.columns))]
        )
        model, classes = _chained([*self.steps, *picks], part.model), stated_classes(part.model)
        predictor = Predictor(model, classes, "label" if classes else "value")
        reader = (ScoreReader if classes else ValueReader)(
            predictor, predictor.columns, part.method
        )
        return replace(self, reader=reader, expected=reader(rows))

    def _or_own_methods(self) -> FastScorer:
        trial = Trial[FastScorer](None, "") if self.reader.are_labels else self.winner()
        return trial.path or OwnMethods(self.reader, self.inputs, trial.reason)


def _behind_a_function() -> FastScorer:
    raise Unsuitable(
        "the rows pass through transform=, which mixes features. Make it steps of a Pipeline."
    )


def _chained(steps: Sequence[Model], last: Model) -> Model:
    named = [(f"step {i}", step) for i, step in enumerate([*steps, last])]
    return Pipeline(named) if steps else last


def _picked(columns: np.ndarray, rows: ModelInput) -> ModelInput:
    return (rows if sparse.issparse(rows) else np.asarray(rows))[:, columns]
