"""From the user's model and training data to a fit, with the cheap checks first."""

from __future__ import annotations

import warnings
from typing import Iterable, Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd

from .._types import ArrayLike, Model, Name, Table
from ..certification import Voters
from ..features import Schema, as_frame
from ..models.bank import ModelBank, Role, draw_models, share_out
from ..models.deployed import DeployedModel, decide
from ..models.encoders import encoded_columns
from ..models.inputs import InputFormat
from ..models.outputs import read_deployed
from ..models.space import DOES_NOT_VARY, ModelSpace
from ..models.streams import Stream
from ..search import SearchModels
from ..search.anchors import sample_pool
from . import pitfalls
from .fitted import Fitted
from .settings import Arguments, Settings, resolve_changes

_ROWS_TO_READ_OUTPUT = 2000  # enough to tell what a model's numbers mean


class TrainingData(NamedTuple):
    X: Table
    y: ArrayLike
    sample_weight: ArrayLike


def learn_schema(
    arguments: Arguments,
    X: Table,
    categorical: Iterable[Name],
    one_hot: Mapping[Name, Sequence[Name]] | None,
) -> Schema:
    named = [categorical] if isinstance(categorical, str) else list(categorical)
    encoded = [] if arguments.transform else encoded_columns(arguments.model, as_frame(X, "X"))
    return Schema.learn(X, [*named, *encoded], one_hot)


def train(
    arguments: Arguments, settings: Settings, schema: Schema, data: TrainingData, seed: int
) -> Fitted:
    frame = as_frame(data.X, "X")
    labels = None if data.y is None else _checked_labels(data.y, len(frame))
    if labels is None and arguments.models is None:
        raise ValueError("Retraining needs the labels: call fit(X, y), or pass models=[...].")
    if data.sample_weight is not None and arguments.models is not None:
        raise ValueError("models= are already trained, so sample_weight= cannot apply.")
    inputs = InputFormat(arguments.model, schema, arguments.transform)
    rows = inputs.from_frame(frame.iloc[:_ROWS_TO_READ_OUTPUT].copy())
    predictor = read_deployed(arguments.model, rows, labels, arguments.output)
    space = None if arguments.models is not None else model_space(arguments, inputs, data)
    _warn([*pitfalls.of_table(schema, frame), *(pitfalls.of_space(space) if space else ())])

    points = schema.encode(frame).points
    classes = decide([predictor], inputs, points)[0]
    pool = sample_pool(points, classes, Stream.ANCHORS.generator(seed))
    rng = Stream.PROBES.generator(seed)
    deployed = DeployedModel.probed(predictor, inputs, arguments.output, pool, rng)
    guarantee = settings.guarantee
    counts = guarantee.counts(settings.test.n_models, settings.n_search_models)

    def models_for(role: Role) -> list[Model]:
        if space is None:
            return share_out(arguments.models or (), counts, seed)[role]
        return draw_models(space, role, counts[role], seed, settings.n_jobs)

    # The search models come first, since they show most faults before the rest have trained.
    role = guarantee.search_role
    bank = ModelBank(deployed, seed).with_models(role, models_for(role))
    search_models = SearchModels(deployed, bank[role], pool)
    if not search_models.vary:
        raise ValueError(DOES_NOT_VARY.format("all the sampled models predict alike"))
    _warn(pitfalls.of_sample(space, search_models.scorer.probe_decisions) if space else ())
    for role in set(counts) - {guarantee.search_role}:
        bank = bank.with_models(role, models_for(role))
    _warn(pitfalls.of_drawn_bank(bank) if space else pitfalls.of_given_bank(bank))
    return Fitted(bank, guarantee, search_models, Voters(bank, guarantee))


def model_space(arguments: Arguments, inputs: InputFormat, data: TrainingData) -> ModelSpace:
    X = inputs.schema.align(data.X, "X")
    weights = None if data.sample_weight is None else np.asarray(data.sample_weight, dtype=float)
    if weights is not None and (weights.shape != (len(X),) or not (weights >= 0).all()):
        raise ValueError(
            f"sample_weight must hold a non-negative number for each of {len(X)} rows."
        )
    template = None if arguments.trainer else arguments.model  # workers need no more than that
    changes, y = resolve_changes(arguments.changes), _checked_labels(data.y, len(X))
    return ModelSpace(template, arguments.trainer, changes, inputs, X, y, weights)


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=4)


def _checked_labels(y: ArrayLike, n_rows: int) -> np.ndarray:
    labels = np.asarray(y)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"y must hold one label for each of the {n_rows} rows; got {labels.shape}."
        )
    if pd.isna(labels).any():
        raise ValueError("y has missing labels. Drop those rows from X and y.")
    return labels.ravel()
