"""One dataset, model and repeat: its split, its deployed model, and its retrainings."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

from ..._process import global_seeds
from ..._types import Json, Model, Setting
from ...models.changes import Seed, as_changes, unmixed
from ...models.libraries import is_local
from ...models.recipe import Recipe
from ...models.retraining import check_trained
from ...models.space import ModelSpace
from ..changes import Rows, Surroundings, named_changes
from ..methods.method import NotApplicable
from ..models import make_model
from .cache import Cache, digest
from .classifiers import ModelKind, check_class_weights
from .datasets import Dataset, plain_schema
from .encoding import Encoding

_N_FOLDS, _SPLIT_SEED = 3, 345  # the paper's
_MODELS_PER_FILE = 10  # a killed run loses no more than these


class Entry(NamedTuple):
    """A dataset, model, change or method of a suite."""

    name: str
    value: Setting = None  # None for a model or a change that is built in
    key: str = ""  # stands for the value in the cache


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a worker needs to build a cell."""

    data: Entry
    model: Entry
    repeat: int
    n_rows: int
    max_train_rows: int | None
    seed: int

    def key(self, *work: Json) -> Json:
        """What a piece of work in this cell is stored under."""
        sizes = self.n_rows, self.max_train_rows
        return self.data.key, self.model.name, self.model.key, self.repeat, sizes, self.seed, work

    def seed_for(self, *purpose: Json) -> int:
        """It depends on no data and no code, so a published run can be repeated."""
        return int(digest(self.seed, self.repeat, purpose)[:7], 16)


class Cell:
    def __init__(self, plan: Plan, cache: Cache) -> None:
        self.plan, self._cache = plan, cache
        self.dataset: Dataset = plan.data.value
        data, rng = self.dataset, np.random.default_rng([plan.seed, plan.repeat])
        later = np.zeros(len(data.y), bool) if data.later is None else np.asarray(data.later, bool)
        train, test = _fold(data.y, np.flatnonzero(~later), plan.repeat)
        train = np.sort(rng.permutation(train)[: plan.max_train_rows])
        self.X, self.y = self._rows(train)
        if len(set(self.y)) <= data.y.max():
            raise ValueError("The training rows lack a class. Raise max_train_rows.")
        self.schema = plain_schema(self.X)
        self.encoding = Encoding(self.schema)
        is_built_in = plan.model.value is None
        model = make_model(plan.model.name) if is_built_in else plan.model.value
        check_class_weights(model, data.labels)
        self._original = Recipe(self.X, self.y, schema=self.schema, is_local=is_local(model))
        self.kind = ModelKind(model, self.encoding, self._original)
        deployed = self.kind.classifier(cache.get(plan.key("deployed"), self._train_deployed))
        self.model, self.estimator = self.kind.on_rows(deployed), self.kind.on_vectors(deployed)

        # The deployed model knows no category that the training rows lack.
        known = self.schema.encode(data.X).unreadable.sum(axis=1) == 0
        explained = self._in_need(rng.permutation(test[known[test]]))[: plan.n_rows]
        self.factuals = self._rows(explained).X
        unseen = np.setdiff1d(np.flatnonzero(known & ~later), [*train, *explained])
        early, late = np.array_split(rng.permutation(np.flatnonzero(known & later)), 2)
        self._around = Surroundings(
            plan.model.name if is_built_in else None,
            len(train),
            self._rows(unseen),
            (self._rows(early), self._rows(late)),
        )
        self._loaded: dict[str, list[Model]] = {}

    @property
    def targets(self) -> np.ndarray:
        """The desired class, or else the one that the deployed model ranks after its own choice."""
        if self.dataset.desired is not None:
            return np.full(len(self.factuals), self.dataset.desired)
        probabilities = np.array(self.model.predict_proba(self.factuals), dtype=float)
        probabilities[np.arange(len(probabilities)), self.model.predict(self.factuals)] = -1
        return probabilities.argmax(axis=1)

    def space(self, change: Entry, for_judges: bool) -> ModelSpace:
        if change.value is None:
            changes = named_changes(change.name, self._around, for_judges)
        else:
            changes = as_changes(change.value)
        only_seeds = changes and all(isinstance(part, Seed) for part in unmixed(changes))
        if only_seeds and self.kind.retraining.ignores_seeds:
            raise NotApplicable("this model's training does not depend on the seed")
        return ModelSpace(self.kind.retraining, self._original, changes)

    def retrained(self, change: Entry, count: int, for_judges: bool) -> list[Model]:
        """Classifiers from the change's space. The judges have a random stream of their own."""
        models: list[Model] = []
        for block in range(-(-count // _MODELS_PER_FILE)):
            key = self.plan.key("retrained", change.name, change.key, for_judges, block)
            if digest(key) not in self._loaded:
                fitted = self._cache.get(key, partial(self._train, change, for_judges, block))
                self._loaded[digest(key)] = list(map(self.kind.classifier, fitted))
            models += self._loaded[digest(key)]
        return models[:count]

    def _rows(self, positions: np.ndarray) -> Rows:
        data = self.dataset
        return Rows(data.X.iloc[positions].reset_index(drop=True), data.y[positions])

    def _in_need(self, positions: np.ndarray) -> np.ndarray:
        """Those of the test rows that do not have the desired class already."""
        if len(positions) and self.dataset.desired is not None:
            decisions = self.model.predict(self._rows(positions).X)
            positions = positions[decisions != self.dataset.desired]
        if not len(positions):
            raise ValueError(
                "No test row can be explained: each has a category that no training row has, or "
                "the desired class already. Remove identifiers."
            )
        return positions

    def _train_deployed(self) -> Model:
        seed = self.plan.seed_for("deployed")
        with global_seeds(seed):
            recipe, rng = self._original.copy(), np.random.default_rng(seed)
            return check_trained(self.kind.retraining.train(recipe, rng))

    def _train(self, change: Entry, for_judges: bool, block: int) -> list[Model]:
        purpose = "judges" if for_judges else "methods"
        stream = np.random.SeedSequence([self.plan.seed_for(purpose), block, for_judges])
        return self.space(change, for_judges).sample(stream, _MODELS_PER_FILE, 1, None)


def _fold(y: np.ndarray, rows: np.ndarray, repeat: int) -> tuple[np.ndarray, np.ndarray]:
    """The training and the test rows. After three repeats the folds are drawn anew."""
    folds = StratifiedKFold(_N_FOLDS, shuffle=True, random_state=_SPLIT_SEED + repeat // _N_FOLDS)
    train, test = list(folds.split(rows, y[rows]))[repeat % _N_FOLDS]
    return rows[train], rows[test]
