"""Many models' scores for many points at once."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ..features import People
from ..models.inputs import InputFormat, blocks
from ..models.predictor import Predictor
from ..targets import Question, Scores
from .own_scores import choose_scores
from .preprocessing import Expansion
from .stand_ins import build_stand_ins


class Scorer:
    """Scores points through stand-ins where those match the models, else through the models.

    Attributes:
        own: For each model, how its own methods give its scores.
        stand_ins: For each model, its stand-in or why it has none.
    """

    def __init__(
        self,
        predictors: Sequence[Predictor],
        question: Question,
        inputs: InputFormat,
        probes: np.ndarray,
    ) -> None:
        self._inputs = inputs
        self._expansion = Expansion(inputs.schema)
        rows = inputs.from_points(probes)
        self.own, values = zip(*(choose_scores(model, question, rows) for model in predictors))
        self.stand_ins = build_stand_ins(self.own, inputs, self._expansion, probes, values)
        self._floors = np.array([[own.floor] for own in self.own])
        self._n_outputs = len(predictors[0].classes) or 1

    def __len__(self) -> int:
        return len(self.own)

    def scores(
        self, points: np.ndarray, models: slice = slice(None), people: People | None = None
    ) -> Scores:
        """One call to each model for a block of points."""
        chosen = self.own[models]
        values = np.empty((len(chosen), len(points), self._n_outputs))
        # Stand-ins know nothing of imputation or of a booster's rule for missing values.
        complete = ~np.isnan(points).any(axis=1)
        fast = [trial.path for trial in self.stand_ins[models]]
        for subset, stand_ins in ((complete, fast), (~complete, [None] * len(chosen))):
            positions = np.flatnonzero(subset)
            for block in blocks(len(positions), self._expansion.width):
                part = points[positions[block]]
                expanded = self._expansion(part) if any(stand_ins) else part
                rows = (
                    None
                    if all(stand_ins)
                    else self._inputs.from_points(
                        part, None if people is None else people[positions[block]]
                    )
                )
                for i, (own, stand_in) in enumerate(zip(chosen, stand_ins)):
                    scores = own.from_raw(stand_in(expanded)) if stand_in else own(rows)
                    values[i, positions[block]] = own.aligned(scores)
        return Scores(values, self._floors[models])
