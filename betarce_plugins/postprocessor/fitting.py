"""From the user's model and training data to a fit, with the cheap checks first."""

from __future__ import annotations

import warnings
from typing import Iterable, Mapping, NamedTuple, Sequence

from .._types import Model, Name, Table
from ..certification import Voters
from ..features import Schema, as_frame
from ..models.bank import ModelBank, Role, draw_models, share_out
from ..models.deployed import DeployedModel, decide
from ..models.encoders import dropped_columns, encoded_columns, text_columns
from ..models.inputs import InputFormat
from ..models.outputs import read_deployed
from ..models.predictor import Predictor
from ..models.space import ModelSpace
from ..models.streams import Stream
from ..search import SearchModels
from ..search.anchors import sample_pool
from . import mismatch, pitfalls
from .fitted import Fitted
from .mismatch import ModelMismatchWarning
from .provenance import Provenance
from .settings import Arguments, Settings
from .training_data import FitArguments, TrainingData, model_space

_ROWS_TO_READ_OUTPUT = 2000  # enough to tell what a model's numbers mean


class Columns(NamedTuple):
    """What the user tells `fit` about the columns."""

    categorical: Sequence[Name]
    one_hot: Mapping[Name, Sequence[Name]] | None
    carried: Sequence[Name]


def learn_schema(arguments: Arguments, X: Table, given: Columns) -> Schema:
    """With what the model shows of its columns, unless a transform stands between."""
    categorical, carried = list(given.categorical), list(given.carried)
    if arguments.transform is None:
        model, frame = arguments.model, as_frame(X, "X")
        categorical += encoded_columns(model, frame)
        carried += dropped_columns(model, list(frame)) + text_columns(model, list(frame))
    return Schema.learn(X, categorical, given.one_hot, carried)


def train(
    arguments: Arguments,
    settings: Settings,
    schema: Schema,
    data: TrainingData,
    seed: int,
    quietly: bool = False,
) -> Fitted:
    """`quietly` records the warnings without issuing them."""
    issued: list[str] = []

    def warn(messages: Iterable[str], category: type[Warning] = UserWarning) -> None:
        for message in messages:
            issued.append(message)
            if not quietly:
                warnings.warn(message, category, stacklevel=4)

    settings.check_names(schema)
    frame = as_frame(data.X, "X")
    inputs = InputFormat(arguments.model, schema, arguments.transform)
    predictor = read_model(arguments, inputs, data)
    has_classes = bool(predictor.classes)
    space = _space(arguments, inputs, data, has_classes)
    if space is not None:
        warn(pitfalls.of_space(space))
        warn(space.retraining.caveats, ModelMismatchWarning)

    points = schema.encode(frame).points
    decisions = decide(predictor, inputs, points)
    pool = sample_pool(points, decisions, has_classes, schema, Stream.ANCHORS.generator(seed))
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
    pitfalls.check_variety(search_models)
    warn(mismatch.check(search_models, space, seed, settings.n_jobs), ModelMismatchWarning)
    for role in set(counts) - {guarantee.search_role}:
        bank = bank.with_models(role, models_for(role))
    warn(pitfalls.of_given_bank(bank) if space is None else pitfalls.of_drawn_bank(bank))
    voters, given = Voters(bank, guarantee), FitArguments.of(data)
    provenance = Provenance.of(arguments, given, data)
    return Fitted(bank, guarantee, search_models, voters, tuple(issued), given, provenance)


def read_model(arguments: Arguments, inputs: InputFormat, data: TrainingData) -> Predictor:
    frame = as_frame(data.X, "X")
    labels = None if data.y is None else data.labels(len(frame))
    if labels is None and arguments.models is None:
        raise ValueError("Retraining needs the labels: call fit(X, y), or pass models=[...].")
    rows = inputs.from_frame(frame.iloc[:_ROWS_TO_READ_OUTPUT].copy())
    return read_deployed(arguments.model, rows, labels, arguments.output)


def _space(
    arguments: Arguments, inputs: InputFormat, data: TrainingData, has_classes: bool
) -> ModelSpace | None:
    """None if the user brings the models."""
    if arguments.models is None:
        return model_space(arguments, inputs, data, has_classes)
    if data.sample_weight is not None or data.fit_params:
        raise ValueError(
            "models= are already trained, so sample_weight= and fit_params= cannot apply."
        )
    return None
