"""The bank owns every sampled model, with its role and its random stream."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Mapping, Sequence

import numpy as np
import pandas as pd

from .._types import Model, Name
from ..features import Landings, Misses
from .copies import count_distinct
from .deployed import DeployedModel
from .predictor import Predictor
from .space import ModelSpace
from .streams import Stream
from .unread import needless_columns


class Role(enum.Enum):
    """What a model is for. A model has one role for life."""

    SEARCH = "search"
    CERTIFICATION = "certification"
    EVALUATION = "evaluation"
    PAPER = "paper"  # the paper's procedure searches on the models that vote
    REFERENCE = "reference"  # plain retrainings, to compare the deployed model with

    @property
    def stream(self) -> Stream:
        """The random stream of this role's models."""
        return Stream[f"{self.name}_MODELS"]


def draw_models(
    space: ModelSpace, role: Role, count: int, seed: int, n_jobs: int | None
) -> list[Model]:
    """Train models from the role's stream, so that no other role can get the same ones."""
    label = f"Training {role.value} models"
    return space.sample(role.stream.seeds(seed), count, n_jobs, label)


def share_out(
    models: Sequence[Model], counts: Mapping[Role, int], seed: int
) -> dict[Role, list[Model]]:
    """Give each of the user's models one role, at random, since their order may not be random."""
    order = Stream.SHARING_OUT.generator(seed).permutation(len(models))
    shares = np.split(order, np.cumsum(list(counts.values()))[:-1])
    return {role: [models[i] for i in share] for role, share in zip(counts, shares)}


@dataclass(frozen=True, eq=False)
class ModelBank:
    """The sampled models of one fit, by role."""

    deployed: DeployedModel
    seed: int
    _predictors: Mapping[Role, Sequence[Predictor]] = field(default_factory=dict)

    def __getitem__(self, role: Role) -> Sequence[Predictor]:
        return self._predictors[role]

    @property
    def predictors(self) -> list[Predictor]:
        """The models of every role."""
        return [predictor for role in self._predictors for predictor in self[role]]

    def count_copies(self, of_deployed: bool = False) -> int:
        """How many models repeat another. With `of_deployed`, the deployed model counts too."""
        predictors = [*self.predictors, *([self.deployed.predictor] if of_deployed else [])]
        rows = self.deployed.inputs.from_points(self.deployed.trial_points)
        return len(predictors) - count_distinct(predictors, rows)

    def count_members(self, models: Sequence[Model]) -> int:
        """How many of these objects the bank holds."""
        held = {id(predictor.model) for predictor in self.predictors}
        return sum(id(model) in held for model in models)

    def needless_columns(self, rows: pd.DataFrame) -> list[Name]:
        """The carried columns that no model needs for these rows, the deployed one included."""
        predictors = [self.deployed.predictor, *self.predictors]
        return needless_columns(predictors, self.deployed.inputs, rows)

    def with_models(
        self, role: Role, models: Sequence[Model], outputs: Sequence[str] = ()
    ) -> ModelBank:
        """A bank that holds these models too. Unless `outputs` says what each returns, we ask."""
        classes = self.deployed.predictor.classes
        known = [Predictor(model, classes, output) for model, output in zip(models, outputs)]
        added = {role: tuple(known or self.deployed.read_others(models))}
        return ModelBank(self.deployed, self.seed, {**self._predictors, **added})

    def landings(self, role: Role, misses: Misses) -> Landings | None:
        """A random landing point for each model of the role; None if there is no tolerance."""
        widths = misses.widths
        if not widths.any():
            return None
        rng, count = Stream.LANDINGS.within(role.stream, self.seed), len(self[role])
        shares = rng.random((count, len(widths)))
        if role is Role.SEARCH:  # the search needs an even spread; votes need independent draws
            shares = (shares.argsort(axis=0) + rng.random(shares.shape)) / count
        return Landings(self.deployed.schema, (2 * shares - 1) * widths, misses.zero_is_exact)

    def models(self, role: Role) -> list[Model]:
        return [predictor.model for predictor in self[role]]
