"""Building a fast scorer for a model, and checking it against the model on the trial points."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..models.fast_paths import Trial, Unsuitable, try_path
from ..models.inputs import InputFormat
from ..models.libraries import is_known, library_of
from ..models.pipelines import final_estimator, transformers
from ..models.unread import unread_columns
from .fast_scorers import FastScorer, matrix_scorer
from .preprocessing import Expansion, Preprocessing
from .readers import ScoreReader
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
    estimator, steps = final_estimator(model), transformers(model)
    if inputs.transform is not None:
        return Trial(None, "the rows pass through transform=")
    if schema.carried and schema.carried != unread_columns(
        model, None, schema.container, schema.decode(points), schema.carried
    ):
        return Trial(None, "the model may read the carried columns")
    if reader.are_labels:
        return Trial(None, f"this {type(estimator).__name__} gives only labels, and no scores")

    def checked(scorer: FastScorer) -> FastScorer:
        usable = ~(np.isnan(points) & np.logical_not(scorer.takes_missing)).any(axis=1)
        if isinstance(scorer, CompiledTrees):
            scorer.find_offset(points[usable], expected[usable])
        if not reader.match(reader.from_raw(scorer.for_trial(points[usable])), expected[usable]):
            raise Unsuitable("the fast scorer's scores differ from the model's")
        return scorer

    def affine_steps() -> Preprocessing:
        found = Preprocessing(steps, inputs, expansion)
        complete = points[~np.isnan(points).any(axis=1)]
        if not np.allclose(found(expansion(complete)), found.real(complete), rtol=1e-5, atol=1e-5):
            raise Unsuitable("the preprocessing does more than scale and encode")
        return found

    compiled: Trial[FastScorer] = Trial(None)
    if is_known(estimator) and library_of(estimator).has_trees(estimator):
        compiled = try_path(lambda: checked(CompiledTrees(reader, inputs, expansion)))
    if compiled.path is not None:
        return compiled
    slower = try_path(lambda: checked(matrix_scorer(estimator, reader, affine_steps)))
    return replace(slower, reason=compiled.reason or slower.reason)
