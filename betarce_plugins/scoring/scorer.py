"""Many models' scores for many points at once."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ..models.inputs import InputFormat, blocks
from ..models.predictor import Predictor
from .own_scores import choose_scores
from .preprocessing import Expansion
from .stand_ins import build_stand_ins

_ALIKE = 1e-2  # logits that differ by less, relative to their range, differ by solver noise


class Scorer:
    """Scores points through stand-ins where those match the models, else through the models.

    Attributes:
        stand_ins: For each model, its stand-in or why it has none.
        probe_decisions: Each model's own decisions on the probes.
    """

    def __init__(
        self, predictors: Sequence[Predictor], inputs: InputFormat, probes: np.ndarray
    ) -> None:
        self._inputs = inputs
        self._expansion = Expansion(inputs.schema)
        rows = inputs.from_points(probes)
        self._own, logits, decisions = zip(*(choose_scores(p, rows) for p in predictors))
        self.stand_ins = build_stand_ins(self._own, inputs, self._expansion, probes, logits)
        self.probe_decisions = np.array(decisions)
        centred = np.array([own.centred(values) for own, values in zip(self._own, logits)])
        self._probe_logits = centred - centred.mean(axis=2, keepdims=True)

    def __len__(self) -> int:
        return len(self._own)

    def predict_alike(self, models: slice) -> bool:
        """Whether these models gave the probes the same classes and all but the same scores."""
        decisions, logits = self.probe_decisions[models], self._probe_logits[models]
        spread = logits.std(axis=0).mean()
        return bool((decisions == decisions[0]).all() and spread <= _ALIKE * logits.std())

    def scores(self, points: np.ndarray, models: slice) -> np.ndarray:
        """One call to each model for a block of points: (models, points, classes)."""
        chosen = self._own[models]
        scores = np.empty((len(chosen), len(points), self._probe_logits.shape[2]))
        # Stand-ins know nothing of imputation or of a booster's rule for missing values.
        complete = ~np.isnan(points).any(axis=1)
        fast = [trial.path for trial in self.stand_ins[models]]
        for subset, stand_ins in ((complete, fast), (~complete, [None] * len(chosen))):
            positions = np.flatnonzero(subset)
            for block in blocks(len(positions), self._expansion.width):
                part = points[positions[block]]
                expanded = self._expansion(part) if any(stand_ins) else part
                rows = None if all(stand_ins) else self._inputs.from_points(part)
                for i, (own, stand_in) in enumerate(zip(chosen, stand_ins)):
                    logits = stand_in(expanded) if stand_in else own(rows)
                    scores[i, positions[block]] = own.centred(logits)
        return scores
