"""Building a stand-in for a model's scores, and checking it against the model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..models.fast_paths import Trial, Unsuitable, try_path
from ..models.inputs import InputFormat
from ..models.pipelines import final_estimator, transformers
from ..models.unread import unread_columns
from . import trees
from .heads import StandIn, head_for, no_stand_in
from .own_scores import OwnScores
from .preprocessing import Expansion, Preprocessing


@dataclass(frozen=True, eq=False)
class StandInBuilder:
    inputs: InputFormat
    expansion: Expansion
    probes: np.ndarray

    def __call__(self, own: OwnScores, expected: np.ndarray) -> Trial[StandIn]:
        """The fastest stand-in that matches `expected`, the model's own scores on the probes."""
        estimator = final_estimator(own.predictor.model)
        if self.inputs.transform is not None:
            return Trial(None, "the rows pass through transform=")
        if self.inputs.schema.carried and self._reads_carried(own):
            return Trial(None, "the model may read the carried columns")
        if own.are_labels:
            return Trial(None, str(no_stand_in(estimator)))
        if not trees.is_ensemble(estimator):
            return try_path(partial(self._head, own, expected))
        compiled = try_path(partial(self._compiled, own, expected))
        if compiled.path is not None:
            return compiled
        return replace(try_path(partial(self._head, own, expected)), reason=compiled.reason)

    def _reads_carried(self, own: OwnScores) -> bool:
        schema = self.inputs.schema
        rows, model = schema.decode(self.probes), own.predictor.model
        return unread_columns(model, None, schema.container, rows, schema.carried) != schema.carried

    def _compiled(self, own: OwnScores, expected: np.ndarray) -> StandIn:
        trees.check_compiler()
        estimator = final_estimator(own.predictor.model)
        real = self._preprocessing(own, trees.inner_steps(estimator))
        stand_in = trees.CompiledTrees(estimator, own, real)
        known = ~(np.isnan(self.probes) & ~stand_in.takes_missing).any(axis=1)
        stand_in.find_offset(self.probes[known], expected[known])
        return _checked(stand_in, own, real, self.probes[known], expected[known])

    def _head(self, own: OwnScores, expected: np.ndarray) -> StandIn:
        estimator = final_estimator(own.predictor.model)
        kind, real = head_for(estimator, own), self._preprocessing(own, [])
        complete = ~np.isnan(self.probes).any(axis=1)
        points = self.probes[complete]
        if not np.allclose(real(self.expansion(points)), real.real(points), rtol=1e-5, atol=1e-5):
            raise Unsuitable("the preprocessing does more than scale and encode")
        return _checked(kind(estimator, own, real), own, real, points, expected[complete])

    def _preprocessing(self, own: OwnScores, inner_steps: list[object]) -> Preprocessing:
        steps = [*transformers(own.predictor.model), *inner_steps]
        return Preprocessing(steps, self.inputs, self.expansion)


def _checked(
    stand_in: StandIn, own: OwnScores, real: Preprocessing, points: np.ndarray, expected: np.ndarray
) -> StandIn:
    if not own.match(own.from_raw(stand_in.for_trial(points, real)), expected):
        raise Unsuitable("the stand-in's scores differ from the model's own")
    return stand_in
