"""From the user's model and training data to a fit, with the cheap checks first."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Iterator, Mapping, NamedTuple, Sequence, cast

import numpy as np
import pandas as pd
from sklearn.base import OutlierMixin

from .._types import Label, Model, Name, Table
from ..certification import Voters
from ..diagnostics import agreement, clusters, copy_trial, mismatch, oversampling, pitfalls
from ..diagnostics.refusals import Refusal, accepted
from ..features import (
    Constraints,
    Container,
    Population,
    ResolvedConstraints,
    Schema,
    Special,
    as_frame,
)
from ..features.rule_finding import find_rules
from ..features.rules import Rules
from ..models.bank import ModelBank, Role, draw_models, share_out
from ..models.calling import model_output
from ..models.changes import as_changes
from ..models.deployed import DeployedModel, decide
from ..models.encoders import dropped_columns, encoded_columns, text_columns
from ..models.inputs import InputFormat
from ..models.outputs import read_deployed
from ..models.pipelines import final_estimator
from ..models.predictor import Predictor
from ..models.space import ModelSpace
from ..models.streams import Stream
from ..models.unread import unread_columns
from ..search import SearchModels
from ..search.anchors import sample_pool
from ..targets import Target
from .fitted import Fitted
from .plain import plain_setting
from .policy import words_of
from .provenance import Provenance, model_digest
from .settings import Arguments, Settings, wanted_by
from .training_data import FitArguments, TrainingData, model_space

_ROWS_TO_READ_OUTPUT = 2000  # enough to tell what a model's numbers mean
# The highest scores sit on the table's lucky spots, so undoing the steepness alone (a power of 1)
# is too little. A model that has learnt its rows by heart has the most such spots: with a lower
# power, over a tenth of the people got a false certificate on fico. See benchmarks/cutoffs.py.
_LUCK, _LUCK_BY_HEART = 1.5, 2.5
_BY_HEART = 0.99  # the share of right decisions; some rows have a twin with another label
_SEVERAL_LABELS = (
    "y has several values for each row, as for survival or for several labels at once, but advice "
    "is about one outcome. Pass as the model a function that gives that outcome for rows, such as "
    "lambda rows: model.predict(rows)[:, 0], and a trainer=fn(X, y, seed) that trains on all of y "
    "and returns such a function."
)


class Columns(NamedTuple):
    """What the user tells `fit` about the columns."""

    categorical: Sequence[Name]
    one_hot: Mapping[Name, Sequence[Name]] | None
    carried: Sequence[Name]
    special: Special
    learns_rules: bool

    def schema(self, X: Table) -> Schema:
        return Schema.learn(X, self.categorical, self.one_hot, self.carried, self.special)


class Draws:
    """The models that a fit has trained so far, so that accepting a refusal trains none again."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._models: dict[tuple[Role, int, bool], list[Model]] = {}
        self._facts: object = None
        self._objects: Sequence[object] = ()

    def restrict_to(self, facts: object, objects: Sequence[object]) -> None:
        """Forget the models unless they came from equal `facts`, and from these very `objects`."""
        if facts != self._facts or list(map(id, objects)) != list(map(id, self._objects)):
            self._models = {}
        self._facts, self._objects = facts, objects

    def draw(self, space: ModelSpace, role: Role, count: int, n_jobs: int | None) -> list[Model]:
        key = role, count, space.avoids_copies
        if key not in self._models:
            self._models[key] = draw_models(space, role, count, self.seed, n_jobs)
        return self._models[key]


def learn_schema(arguments: Arguments, X: Table, given: Columns) -> Schema:
    """With what the model shows of its columns."""
    categorical, carried = list(given.categorical), list(given.carried)
    model, frame = arguments.model, as_frame(X, "X")
    if arguments.transform is None:
        categorical += encoded_columns(model, frame)
        carried += dropped_columns(model, list(frame)) + text_columns(model, list(frame))
    others = [name for name in frame if name not in carried]
    unread = others
    for each in (model, *(arguments.models or ())):
        unread = unread_columns(each, arguments.transform, Container.of(X), frame, unread)
    if unread != others:  # a model that reads nothing has another fault, which a later check names
        carried += unread
    return given._replace(categorical=categorical, carried=carried).schema(X)


def train(
    settings: Settings,
    schema: Schema,
    data: TrainingData,
    draws: Draws,
    accept: Sequence[str],
    columns: Columns,
) -> Fitted:
    """Raises a `Refusal` that `accept` does not name as soon as the evidence for it is there."""
    arguments = settings.given
    seed, points = draws.seed, schema.encode(as_frame(data.X, "X")).points
    inputs = InputFormat(arguments.model, schema, arguments.transform)
    predictor = read_model(arguments, inputs, data)
    decisions = decide(predictor, inputs, points)
    n_groups = None if data.groups is None else len(set(data.groups))
    schema = schema.knowing(
        find_rules(schema, points, n_groups) if columns.learns_rules else Rules(),
        Population.learn(schema.amounts(points), decisions, len(predictor.classes)),
    )
    inputs = InputFormat(arguments.model, schema, arguments.transform)
    settings.check_names(schema)
    words_of(arguments.policy, schema, predictor.classes)
    if usual_targets(arguments, predictor.classes) and getattr(arguments.policy, "threshold", None):
        predictor.check_probabilities()
    if isinstance(arguments.constraints_, Constraints):
        ResolvedConstraints(schema, arguments.constraints_)
    has_classes = bool(predictor.classes)
    space = _space(arguments, inputs, data, has_classes)
    doubts = accepted(_before_training(arguments, predictor, inputs, data, space, points), accept)

    # The same under any seed, so that the digest of the model on these rows is too.
    pool = sample_pool(points, decisions, has_classes, schema, Stream.ANCHORS.generator(0))
    rng = Stream.TRIAL_POINTS.generator(seed)
    deployed = DeployedModel.with_trial_points(predictor, inputs, arguments.output, pool, rng)

    guarantee = settings.guarantee
    given = FitArguments.of(data, columns.special, columns.learns_rules)
    provenance = Provenance.of(arguments, given, data)
    counts = guarantee.counts(settings.test.n_models, settings.n_search_models)
    recipe = [
        arguments.model,
        arguments.trainer,
        arguments.transform,
        *as_changes(arguments.changes or []),
    ]
    parameters = plain_setting(getattr(arguments.model, "get_params", dict)())
    groups = None if data.groups is None else data.groups.tobytes()
    table = schema.names, schema.category_names, groups
    draws.restrict_to(
        (provenance, parameters, model_digest(deployed, pool), table),
        [*recipe, *data.fit_params.values()],
    )
    draw = partial(draws.draw, n_jobs=arguments.n_jobs)

    bank, searching = ModelBank(deployed, seed), guarantee.search_role
    if space is None:
        for role, models in share_out(arguments.models or (), counts, seed).items():
            bank = bank.with_models(role, models)
        doubts += accepted(pitfalls.of_given_bank(bank), accept)
    else:  # the search models come first, since they show most faults before the rest have trained
        drawn = draw(space, searching, counts[searching])
        pitfalls.check_fitted(drawn[0], deployed)
        bank = bank.with_models(searching, drawn)
    search_models = SearchModels(deployed, bank[searching], pool)
    pitfalls.check_variety(search_models, space)
    if space is not None and copy_trial.copies_mislead(search_models, space, draw, searching):
        space = replace(space, avoids_copies=True)
        provenance = provenance._replace(space={**provenance.space, "avoids_copies": True})
        bank = bank.with_models(searching, draw(space, searching, counts[searching]))
        search_models = SearchModels(deployed, bank[searching], pool)
    doubts += accepted(mismatch.check(search_models, space, draw), accept)

    if space is not None:
        for role in set(counts) - {searching}:
            bank = bank.with_models(role, draw(space, role, counts[role]))
        if arguments.trainer is not None:
            doubts += accepted(pitfalls.of_trained_bank(bank), accept)
    caution = 1.0 if space is None else space.caution
    voters, rows = Voters(bank, guarantee, are_users=space is None), as_frame(data.X, "X").copy()
    # Only the trees of a `Turnover` are too steep, since copies fill their leaves.
    luck = 0.0 if caution == 1 else _luck(predictor.classes, decisions, data)
    parts = bank, guarantee, search_models, voters
    return Fitted(*parts, doubts, given, provenance, caution, luck, rows)


def _luck(classes: Sequence[Label], decisions: np.ndarray, data: TrainingData) -> float:
    if not classes or not data.has_one_label:
        return _LUCK
    is_right = pd.Index(classes).get_indexer(data.labels(len(decisions))) == decisions
    return _LUCK_BY_HEART if is_right.mean() >= _BY_HEART else _LUCK


def usual_targets(arguments: Arguments, classes: Sequence[Label]) -> list[Target]:
    """That of the settings. If they have only a threshold, a call may ask for any class at it."""
    wanted = wanted_by(arguments, None, None)
    if wanted.target is not None:
        return wanted.for_rows(1, classes)
    if wanted.threshold is None:
        return []
    is_named = isinstance(wanted.threshold, Mapping)
    labels = list(cast(Mapping[Label, float], wanted.threshold) if is_named else classes or [None])
    return wanted._replace(target=labels).for_rows(len(labels), classes)


def read_model(arguments: Arguments, inputs: InputFormat, data: TrainingData) -> Predictor:
    frame = as_frame(data.X, "X")
    labels, is_retrained = data.labels(len(frame)), arguments.models is None
    finds_outliers = isinstance(final_estimator(arguments.model), OutlierMixin)
    if data.y is None and is_retrained and not finds_outliers:
        raise ValueError("Retraining needs the labels: call fit(X, y), or pass models=[...].")
    rows = inputs.from_frame(frame.iloc[:_ROWS_TO_READ_OUTPUT].copy())
    if data.y is not None and not data.has_one_label:
        is_cloned = is_retrained and arguments.trainer is None
        predicts_all = hasattr(arguments.model, "fit") and labels.ndim > 1
        if is_cloned or (predicts_all and model_output(arguments.model, rows).size > len(rows)):
            raise ValueError(_SEVERAL_LABELS)
    return read_deployed(
        arguments.model, rows, labels if data.has_one_label else None, arguments.output
    )


def _before_training(
    arguments: Arguments,
    predictor: Predictor,
    inputs: InputFormat,
    data: TrainingData,
    space: ModelSpace | None,
    points: np.ndarray,
) -> Iterator[Refusal]:
    if data.has_one_label:
        labels, weights = data.labels(len(points)), data.weights(len(points))
        yield from agreement.check(predictor, inputs, as_frame(data.X, "X"), labels, weights)
    if space is None:
        return
    yield from pitfalls.of_recipe(space)
    if arguments.trainer is None:
        yield from pitfalls.of_table(arguments.model, space)
    if space.draws_rows:
        yield from oversampling.check(space.original, points, inputs.schema)
        if data.groups is None or data.groups_are_guessed:
            yield from clusters.check(space.original, points, inputs.schema)


def _space(
    arguments: Arguments, inputs: InputFormat, data: TrainingData, has_classes: bool
) -> ModelSpace | None:
    """None if the user brings the models."""
    if arguments.models is None:
        return model_space(arguments, inputs, data, has_classes)
    if data.sample_weight is not None or data.fit_params or data.groups is not None:
        raise ValueError(
            "models= are already trained, so sample_weight=, fit_params= and groups= cannot apply."
        )
    return None
