"""Many models, asked about many points at once."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import numpy as np

from ..features import Schema
from .classifier import Classifier, own_copy, own_output
from .feed import Feed
from .fused import Expansion, fuse
from .shared_steps import SplitPipeline, split_pipeline

_CELLS_PER_BLOCK = 500_000
_ALIKE = 1e-2  # logits that differ by less, relative to their range, differ by solver noise


def probe_points(schema: Schema, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Training rows, crosses and blends of them: the kinds of point that a search visits."""
    rows, mates, others = (points[rng.integers(len(points), size=128)] for _ in range(3))
    crosses = np.where((rng.random(rows.shape) < 0.5) | np.isnan(others), mates, others)
    crosses = np.where(np.isnan(crosses), schema.low, crosses)  # fused paths need whole rows
    blends = np.where(
        schema.categorical, mates, rows + rng.random((len(rows), 1)) * (others - rows)
    )
    return np.vstack([rows, crosses, schema.snap(blends)])


def _blocks(points: np.ndarray, width: int) -> Iterator[slice]:
    size = max(256, _CELLS_PER_BLOCK // width)
    return (slice(start, start + size) for start in range(0, len(points), size))


class Jury:
    """Models that vote with their own `predict`, and nothing else."""

    def __init__(
        self, classifiers: Sequence[Classifier], feed: Feed, probes: np.ndarray | None = None
    ) -> None:
        """With `probes` to check on, preprocessing that the models share will run only once."""
        self.classifiers = list(classifiers)
        self._feed = feed
        self._splits: list[SplitPipeline | None] = [None] * len(classifiers)
        if probes is not None:
            rows = feed(probes)
            shared: dict[Any, Any] = {}
            self._splits = [split_pipeline(c.model, rows, shared) for c in self.classifiers]

    def decisions(self, points: np.ndarray) -> np.ndarray:
        """The class that each model gives each point: (models, points)."""
        decisions = np.empty((len(self.classifiers), len(points)), dtype=np.int32)
        for block in _blocks(points, len(self._feed.schema.columns)):
            rows = self._feed(points[block])
            shared: dict[Any, Any] = {}
            for i, (classifier, split) in enumerate(zip(self.classifiers, self._splits)):
                if split is None:
                    decisions[i, block] = classifier.decide(own_copy(rows))
                else:
                    output = own_output(split.rest, split.first_step(rows, shared))
                    decisions[i, block] = classifier.interpret(output)
        return decisions

    def agreeing(self, points: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (self.decisions(points) == targets).sum(axis=0)


class Scorer:
    """Models that score points, through fused paths where those match the models."""

    def __init__(self, classifiers: Sequence[Classifier], feed: Feed, probes: np.ndarray) -> None:
        self.classifiers = list(classifiers)
        self._feed = feed
        self._expansion = Expansion(feed.schema)
        rows = feed(probes)
        decisions, own_logits = zip(*(model.calibrate(rows) for model in self.classifiers))
        logits = np.array([m.centred(own) for m, own in zip(self.classifiers, own_logits)])
        self.probe_decisions = np.array(decisions)
        self._logits = logits - logits.mean(axis=2, keepdims=True)
        self.fused = fuse(self.classifiers, feed, self._expansion, probes, own_logits)

    def predict_alike(self, models: slice) -> bool:
        """Whether these models gave the probes the same classes and all but the same scores."""
        decisions, logits = self.probe_decisions[models], self._logits[models]
        spread = logits.std(axis=0).mean()
        return bool((decisions == decisions[0]).all() and spread <= _ALIKE * logits.std())

    def logits(self, points: np.ndarray, models: slice) -> np.ndarray:
        """One call to each model for a block of points: (models, points, classes)."""
        chosen = list(zip(self.classifiers[models], self.fused[models]))
        logits = np.empty((len(chosen), len(points), len(self.classifiers[0].classes)))
        # Fused paths know nothing of imputation or of a booster's rule for missing values.
        complete = ~np.isnan(points).any(axis=1)
        for subset, may_fuse in ((complete, True), (~complete, False)):
            positions = np.flatnonzero(subset)
            for block in _blocks(positions, self._expansion.width):
                part = points[positions[block]]
                paths = [path if may_fuse else None for _, path in chosen]
                expanded: Any = self._expansion(part) if any(paths) else None
                rows = None if all(paths) else self._feed(part)
                for i, ((classifier, _), path) in enumerate(zip(chosen, paths)):
                    own = path(expanded) if path else classifier.own_logits(own_copy(rows))
                    logits[i, positions[block]] = classifier.centred(own)
        return logits
