"""One dataset, model kind, change and repeat: its split, its deployed model, its retrainings."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Hashable, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline

from .._types import Model, Table
from ..models.changes import AddData, Bootstrap, Change, Recipe, Seed
from ..models.inputs import InputFormat
from ..models.retraining import ByCloning
from ..models.space import ModelSpace
from .cache import Cache, digest
from .datasets import Dataset, plain_schema
from .encoding import Encoding
from .method import NotApplicable
from .models import architectures, make_model

_N_FOLDS, _SPLIT_SEED = 3, 345
_MODELS_PER_FILE = 10


class CellKey(NamedTuple):
    dataset: str
    model: str
    change: str
    repeat: int


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a worker needs to build a cell."""

    key: CellKey
    dataset: Dataset
    n_rows: int
    max_train_rows: int | None
    seed: int
    data_digest: str

    def identity(self, *purpose: object) -> tuple[object, ...]:
        """What a piece of work depends on, the change aside."""
        model, repeat = self.key.model, self.key.repeat
        return (self.data_digest, self.max_train_rows, self.seed, model, repeat, *purpose)

    def seed_for(self, *purpose: object) -> int:
        return int(digest(self.identity(*purpose))[:7], 16)


class Cell:
    def __init__(self, plan: Plan, cache: Cache) -> None:
        self.plan, self.cache = plan, cache
        data, repeat = plan.dataset, plan.key.repeat
        later = np.zeros(len(data.y), bool) if data.later is None else np.asarray(data.later, bool)
        now = np.flatnonzero(~later)
        folds = StratifiedKFold(
            _N_FOLDS, shuffle=True, random_state=_SPLIT_SEED + repeat // _N_FOLDS
        )
        train, test = list(folds.split(now, data.y[now]))[repeat % _N_FOLDS]
        rng = np.random.default_rng([plan.seed, repeat])
        train = np.sort(rng.permutation(now[train])[: plan.max_train_rows])
        self.X, self.y = data.X.iloc[train].reset_index(drop=True), data.y[train]
        self.schema = plain_schema(self.X)
        self.encoding = Encoding(self.schema, self.X)

        # The deployed model knows no category that the training rows lack.
        known = self.schema.encode(data.X).unreadable.sum(axis=1) == 0
        test = rng.permutation(now[test][known[now[test]]])[: plan.n_rows]
        self.factuals = data.X.iloc[test].reset_index(drop=True)
        self._later = np.array_split(rng.permutation(np.flatnonzero(later & known)), 2)
        self._loaded: dict[Hashable, list[Model]] = {}
        self.estimator = cache.get(plan.identity("deployed"), self._train_deployed)
        self.model = self.pipeline(self.estimator)

    def pipeline(self, estimator: Model) -> Pipeline:
        return Pipeline([("encode", self.encoding.transformer), ("classify", estimator)])

    def estimators(self, purpose: str, change: str, count: int) -> list[Model]:
        """Retrained models on vectors. Those for "methods" and for "evaluation" are disjoint."""
        models: list[Model] = []
        for block in range(-(-count // _MODELS_PER_FILE)):
            key = self.plan.identity(purpose, change, block)
            if key not in self._loaded:
                self._loaded[key] = self.cache.get(key, partial(self._train, key, purpose, change))
            models += self._loaded[key]
        return models[:count]

    def _train_deployed(self) -> Model:
        vectors = self.encoding.transformer.transform(self.X)
        return make_model(self.plan.key.model).fit(vectors, self.y)

    def _train(self, key: object, purpose: str, change: str) -> list[Model]:
        inputs = InputFormat(self.estimator, self.schema, self._vectors_of)
        changes = self._changes(change, purpose)
        original = Recipe(self.X, self.y, schema=self.schema)
        space = ModelSpace(ByCloning(self.estimator, inputs, original, {}), original, changes)
        return space.sample(np.random.SeedSequence(int(digest(key), 16)), _MODELS_PER_FILE, 1, None)

    def _vectors_of(self, rows: Table) -> np.ndarray:
        return self.encoding.vectors(self.schema.encode(rows).points)

    def _changes(self, change: str, purpose: str) -> list[Change]:
        kind, data = self.plan.key.model, self.plan.dataset
        if change == "architecture":
            return [architectures(kind)]
        if change == "seed" and kind == "logistic":
            raise NotApplicable("logistic regression does not depend on the seed")
        if change != "shift":
            return [Seed() if change == "seed" else Bootstrap()]
        if data.later is None:
            raise NotApplicable(f"{data.name} has no rows that arrive later")
        # Methods may anticipate the shift from one half of the new rows; the other half judges.
        rows = self._later[purpose == "evaluation"]
        return [AddData(data.X.iloc[rows], data.y[rows], fraction=0.5), Bootstrap()]
