"""Many models' scores for many points at once."""

from __future__ import annotations

from functools import partial
from itertools import repeat
from typing import Iterator, NamedTuple, Sequence, cast

import numpy as np

from .._process import with_progress
from ..features import Landings, People
from ..models.fast_paths import Trial
from ..models.inputs import InputFormat, blocks
from ..models.predictor import Predictor
from ..targets import Question, Scores
from .fast_scorers import FastScorer, ScoreFunction
from .preprocessing import Expansion
from .readers import ScoreReader, choose_scores
from .trials import fastest_scorer


class Found(NamedTuple):
    """For each model: the reader of its methods, and its fast scorer or why it has none."""

    readers: Sequence[ScoreReader]
    fast_scorers: Sequence[Trial[FastScorer]]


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
        found: Found | None = None,
    ) -> None:
        self._inputs, self._predictors, expansion = (
            inputs,
            list(predictors),
            Expansion(inputs.schema),
        )
        if found is None:
            rows = inputs.from_points(trial_points)
            readers, values = zip(*(choose_scores(model, question, rows) for model in predictors))
            find = partial(fastest_scorer, inputs, expansion, trial_points)
            trials = with_progress(map(find, readers, values), "Trying fast paths", len(readers), 2)
            found = Found(readers, list(trials))
        self.readers, self.fast_scorers = found
        self._floors = np.array([[reader.floor] for reader in self.readers])
        self._n_outputs = len(predictors[0].classes) or 1
        self._width = expansion.width
        self._unaligned = {i for i, reader in enumerate(self.readers) if reader.needs_aligning}
        self._groups: dict[range, list[_Group]] = {}

    def __len__(self) -> int:
        return len(self.readers)

    def scores(
        self,
        points: np.ndarray,
        models: slice = slice(None),
        people: People | None = None,
        landings: Landings | None = None,
    ) -> Scores:
        """The scores of some of the models. `people` give the points their carried cells.

        With `landings`, each model but the first, which is the deployed one, scores its own.
        """
        chosen = range(len(self))[models]
        values = np.empty((len(chosen), len(points), self._n_outputs))
        for group in self._groups_of(chosen):
            places = np.array(group.members) - chosen.start
            lands = landings if group.members[0] else None
            for slow, some in self._batches(group, points, lands is not None):
                needs_people = people is not None and (slow or people.have_derived)
                whose = cast(People, people)[some] if needs_people else None
                asked = points[some]
                if lands is not None:
                    asked = lands.of([i - 1 for i in group.members], asked, whose)
                where = (places if isinstance(some, slice) else places[:, None]), some
                values[where] = self._score(group, slow, asked, whose)
        for i in self._unaligned.intersection(chosen):
            reader, place = self.readers[i], i - chosen.start
            values[place] = reader.aligned(values[place, :, : len(reader.columns)])
        return Scores(values, self._floors[models], self._predictors[models])

    def _batches(
        self, group: _Group, points: np.ndarray, are_landed: bool
    ) -> Iterator[tuple[bool, np.ndarray | slice]]:
        """Blocks of the points, and whether each needs the models' own methods."""
        lacking, width = np.isnan(points), self._width
        if are_landed and group.joint is not None:  # every model then has a copy of them
            width = max(width, len(group.members) * points.shape[1])
        if group.joint is None or not lacking.any():
            yield from ((group.joint is None, block) for block in blocks(len(points), width))
            return
        is_slow = lacking @ group.needed
        for slow in (False, True):
            positions = np.flatnonzero(is_slow == slow)
            yield from ((slow, positions[block]) for block in blocks(len(positions), width))

    def _score(
        self, group: _Group, slow: bool, points: np.ndarray, people: People | None
    ) -> np.ndarray:
        """The scores in the models' order of classes, padded where they know fewer classes."""
        if slow or group.joint is None:
            rows_of = partial(self._inputs.from_points, people=people)
            each = map(rows_of, points) if points.ndim == 3 else repeat(rows_of(points))
            scores = np.array([self.readers[i](rows) for i, rows in zip(group.members, each)])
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
                path = self.fast_scorers[i].path
                apart = i if len(chosen) == len(self) else None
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
