"""One dataset, model and repeat: its split, its deployed model, and its retrainings."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Generic, NamedTuple, Optional, TypeVar

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from ... import AddData, Bootstrap, Recipe, Seed, Turnover
from ..._process import global_seeds
from ..._types import Json, Model
from ...models.changes import Change, Changes, as_changes, unmixed
from ...models.libraries import is_local
from ...models.retraining import check_trained
from ...models.space import ModelSpace
from ..vocabulary import NotApplicable
from .cache import Cache, digest
from .classifiers import ModelKind, architectures, check_class_weights, make_model
from .datasets import Dataset, plain_schema
from .encoding import Encoding

T = TypeVar("T")
_N_FOLDS, _SPLIT_SEED = 3, 345  # as in the paper
_MODELS_PER_FILE = 10  # a killed run loses no more than these
_SHARES_OF_NEW_ROWS = {"half_new": 0.5, "all_new": 1.0}
CHANGES = ("architecture", "bootstrap", "seed", "shift", *_SHARES_OF_NEW_ROWS)


@dataclass(frozen=True, eq=False)
class Entry(Generic[T]):
    """A dataset, model, change or method of a suite."""

    name: str
    value: T  # None for a model or a change that is built in
    key: str = ""  # identifies the value in the cache


ChangeEntry = Entry[Optional[Changes]]


class Plan(NamedTuple):
    """All that a worker needs to build a cell."""

    data: Entry[Dataset]
    model: Entry[Model]
    repeat: int
    n_rows: int
    max_train_rows: int | None
    seed: int

    def key(self, *work: Json) -> Json:
        """The key under which the cache stores a piece of this cell's work."""
        sizes = self.n_rows, self.max_train_rows
        return self.data.key, self.model.name, self.model.key, self.repeat, sizes, self.seed, work

    def seed_for(self, *purpose: Json) -> int:
        """A seed that depends on no data and no code, so that a published run can be repeated."""
        return int(digest(self.seed, self.repeat, purpose)[:7], 16)


class Cell:
    def __init__(self, plan: Plan, cache: Cache) -> None:
        self.plan, self.dataset, self._cache = plan, plan.data.value, cache
        data, rng = self.dataset, np.random.default_rng([plan.seed, plan.repeat])
        later = np.zeros(len(data.y), bool) if data.later is None else np.asarray(data.later, bool)
        train, test = _fold(data.y, np.flatnonzero(~later), plan.repeat)
        train = np.sort(rng.permutation(train)[: plan.max_train_rows])
        self.X, self.y = self._rows(train)
        if len(set(self.y)) <= data.y.max():
            raise ValueError("The sample of training rows lacks a class. Raise max_train_rows.")
        schema = plain_schema(self.X)
        self.encoding = Encoding(schema)
        model = make_model(plan.model.name) if plan.model.value is None else plan.model.value
        check_class_weights(model, data.labels)
        self._original = Recipe(self.X, self.y, schema=schema, is_local=is_local(model))
        self.kind = ModelKind(model, self.encoding, self._original)
        deployed = self.kind.classifier(cache.get(plan.key("deployed"), self._train_deployed))
        self.model, self.estimator = self.kind.on_rows(deployed), self.kind.on_vectors(deployed)

        # The deployed model knows no category that the training rows lack.
        known = schema.encode(data.X).unreadable.sum(axis=1) == 0
        explained = self._needing_advice(rng.permutation(test[known[test]]))[: plan.n_rows]
        self.factuals, _ = self._rows(explained)
        self._unseen = np.setdiff1d(np.flatnonzero(known & ~later), [*train, *explained])
        self._later_halves = np.array_split(rng.permutation(np.flatnonzero(known & later)), 2)
        self._loaded: dict[str, list[Model]] = {}

    @property
    def targets(self) -> np.ndarray:
        """The desired class, or else the class that the deployed model ranks second."""
        if self.dataset.desired is not None:
            return np.full(len(self.factuals), self.dataset.desired)
        probabilities = np.array(self.model.predict_proba(self.factuals), dtype=float)
        probabilities[np.arange(len(probabilities)), self.model.predict(self.factuals)] = -1
        return probabilities.argmax(axis=1)

    def space(self, change: ChangeEntry, for_judges: bool) -> ModelSpace:
        given = self._built_in(change.name, for_judges) if change.value is None else change.value
        changes = as_changes(given)
        only_seeds = changes and all(isinstance(part, Seed) for part in unmixed(changes))
        if only_seeds and self.kind.retraining.ignores_seeds:
            raise NotApplicable("this model's training does not depend on the seed")
        return ModelSpace(self.kind.retraining, self._original, changes)

    def retrained(self, change: ChangeEntry, count: int, for_judges: bool) -> list[Model]:
        """Classifiers from the change's space. The judges come from a separate random stream."""
        models: list[Model] = []
        for block in range(-(-count // _MODELS_PER_FILE)):
            key = self.plan.key("retrained", change.name, change.key, for_judges, block)
            if digest(key) not in self._loaded:
                fitted = self._cache.get(key, partial(self._train, change, for_judges, block))
                self._loaded[digest(key)] = list(map(self.kind.classifier, fitted))
            models += self._loaded[digest(key)]
        return models[:count]

    def _built_in(self, name: str, for_judges: bool) -> list[Change]:
        """What one of `CHANGES` means in this cell."""
        if name == "architecture":
            if self.plan.model.value is not None:
                raise NotApplicable('your model needs ("name", [Architecture({...})]) as a change')
            # A network of another shape starts from other weights anyway. Under one seed, most
            # judges would be copies of models that the methods got.
            kind = self.plan.model.name
            return [architectures(kind), *([Seed()] if kind.endswith("mlp") else [])]
        if name == "shift":
            # Methods may anticipate the shift from one half of the new rows. Judges get the other.
            later = self._later_halves[for_judges]
            if not len(later):
                raise NotApplicable("the dataset has no rows that arrive later")
            return [AddData(*self._rows(later), fraction=0.5), Bootstrap()]
        if name in _SHARES_OF_NEW_ROWS:
            share = _SHARES_OF_NEW_ROWS[name]
            n_new = round(share * len(self.y))
            if n_new > len(self._unseen):
                raise NotApplicable("the dataset has too few unseen rows; lower max_train_rows")
            if not for_judges:  # a method has only today's rows, as a user does
                return [Turnover(share), Seed()]
            new_rows = AddData(*self._rows(self._unseen), fraction=n_new / len(self._unseen))
            return [partial(_replace_rows, n_new, new_rows), Seed()]
        return [Seed() if name == "seed" else Bootstrap()]

    def _rows(self, positions: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        return self.dataset.X.iloc[positions].reset_index(drop=True), self.dataset.y[positions]

    def _needing_advice(self, positions: np.ndarray) -> np.ndarray:
        """Those of the test rows that do not have the desired class already."""
        if len(positions) and self.dataset.desired is not None:
            decisions = self.model.predict(self._rows(positions)[0])
            positions = positions[decisions != self.dataset.desired]
        if not len(positions):
            raise ValueError(
                "No test row can be explained: each has the desired class already, or a category "
                "that no training row has. Remove columns that identify a row, such as names."
            )
        return positions

    def _train_deployed(self) -> Model:
        seed = self.plan.seed_for("deployed")
        with global_seeds(seed):
            recipe, rng = self._original.copy(), np.random.default_rng(seed)
            return check_trained(self.kind.retraining.train(recipe, rng))

    def _train(self, change: ChangeEntry, for_judges: bool, block: int) -> list[Model]:
        purpose = "judges" if for_judges else "methods"
        stream = np.random.SeedSequence([self.plan.seed_for(purpose), block, for_judges])
        return self.space(change, for_judges).sample(stream, _MODELS_PER_FILE, 1, None)


def _fold(y: np.ndarray, rows: np.ndarray, repeat: int) -> tuple[np.ndarray, np.ndarray]:
    """The training and the test rows. After three repeats the folds are drawn anew."""
    folds = StratifiedKFold(_N_FOLDS, shuffle=True, random_state=_SPLIT_SEED + repeat // _N_FOLDS)
    train, test = list(folds.split(rows, y[rows]))[repeat % _N_FOLDS]
    return rows[train], rows[test]


def _replace_rows(n_new: int, add: AddData, recipe: Recipe, rng: np.random.Generator) -> Recipe:
    count, grown = len(recipe.y), add(recipe, rng)
    return grown.take([*rng.permutation(count)[n_new:], *range(count, len(grown.y))], rng)
