"""Many models' scores for many points at once."""

from __future__ import annotations

from functools import partial
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ..features import People
from ..models.inputs import InputFormat, blocks
from ..models.predictor import Predictor
from ..targets import Question, Scores
from .fast_scorers import ScoreFunction
from .preprocessing import Expansion
from .readers import choose_scores
from .trials import fastest_scorer


class _Group(NamedTuple):
    """Models that are scored in one call."""

    members: list[int]
    joint: ScoreFunction | None  # None if they are scored through their methods
    needed: np.ndarray  # the features that a point must have for that call


class Scorer:
    """Scores points with fast scorers where those match the models, and else with the models.

    Attributes:
        readers: For each model, the `ScoreReader` of its methods.
        fast_scorers: For each model, its fast scorer, and why it has none or a slower one.
    """

    def __init__(
        self,
        predictors: Sequence[Predictor],
        question: Question,
        inputs: InputFormat,
        trial_points: np.ndarray,
    ) -> None:
        self._inputs, expansion = inputs, Expansion(inputs.schema)
        self._predictors, rows = list(predictors), inputs.from_points(trial_points)
        self.readers, values = zip(*(choose_scores(model, question, rows) for model in predictors))
        find = partial(fastest_scorer, inputs, expansion, trial_points)
        self.fast_scorers = list(map(find, self.readers, values))
        self._floors = np.array([[reader.floor] for reader in self.readers])
        self._n_outputs = len(predictors[0].classes) or 1
        self._width = expansion.width
        self._unaligned = {i for i, reader in enumerate(self.readers) if reader.needs_aligning}
        self._groups: dict[range, list[_Group]] = {}

    def __len__(self) -> int:
        return len(self.readers)

    def scores(
        self, points: np.ndarray, models: slice = slice(None), people: People | None = None
    ) -> Scores:
        """The scores of some of the models. `people` give the points their carried cells."""
        chosen = range(len(self))[models]
        values = np.empty((len(chosen), len(points), self._n_outputs))
        for group in self._groups_of(chosen):
            places = np.array(group.members) - chosen.start
            for slow, some in self._batches(group, points):
                whose = people[some] if slow and people is not None else None
                where = (places if isinstance(some, slice) else places[:, None]), some
                values[where] = self._score(group, slow, points[some], whose)
        for i in self._unaligned.intersection(chosen):
            reader, place = self.readers[i], i - chosen.start
            values[place] = reader.aligned(values[place, :, : len(reader.columns)])
        return Scores(values, self._floors[models], self._predictors[models])

    def _batches(
        self, group: _Group, points: np.ndarray
    ) -> Iterator[tuple[bool, np.ndarray | slice]]:
        """Blocks of the points, and whether each needs the models' own methods."""
        lacking = np.isnan(points)
        if group.joint is None or not lacking.any():
            yield from ((group.joint is None, block) for block in blocks(len(points), self._width))
            return
        is_slow = lacking @ group.needed
        for slow in (False, True):
            positions = np.flatnonzero(is_slow == slow)
            yield from ((slow, positions[block]) for block in blocks(len(positions), self._width))

    def _score(
        self, group: _Group, slow: bool, points: np.ndarray, people: People | None
    ) -> np.ndarray:
        """The scores in the models' order of classes, padded where they know fewer classes."""
        if slow or group.joint is None:
            rows = self._inputs.from_points(points, people)
            scores = np.array([self.readers[i](rows) for i in group.members])
        else:
            raw = group.joint(points)
            scores = self.readers[group.members[0]].from_raw(raw.reshape(-1, raw.shape[2]))
            scores = scores.reshape(*raw.shape[:2], -1)
        n_unknown = self._n_outputs - scores.shape[2]
        return np.pad(scores, [(0, 0), (0, 0), (0, n_unknown)]) if n_unknown else scores

    def _groups_of(self, chosen: range) -> list[_Group]:
        if chosen not in self._groups:
            alike: dict[tuple[object, ...], list[int]] = {}
            for i in chosen:
                # All the models are scored at once only at `fit`, which is not worth a merged copy.
                apart = i if len(chosen) == len(self) else None
                path = self.fast_scorers[i].path
                kind = None if path is None else path.form, len(self.readers[i].columns), apart
                alike.setdefault(kind, []).append(i)
            self._groups[chosen] = list(map(self._group, alike.values()))
        return self._groups[chosen]

    def _group(self, members: list[int]) -> _Group:
        paths = [path for path in (self.fast_scorers[i].path for i in members) if path is not None]
        needed = np.zeros(len(self._inputs.schema.names), dtype=bool)
        for path in paths:
            needed |= np.logical_not(path.takes_missing)
        return _Group(members, paths[0].together(paths) if paths else None, needed)
