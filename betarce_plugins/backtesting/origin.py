"""What happens at one origin. It sees only the rows of its window, and no later row."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Callable, NamedTuple, Sequence

import numpy as np
import pandas as pd

from .._process import global_seeds, single_threaded
from .._types import Model, Table
from ..features import AnyConstraints, Constraints, Schema
from ..models.calling import safe_copy
from ..models.changes import draw_seed
from ..models.cloning import restated
from ..models.cutoffs import cut, uncut
from ..models.fit_params import validation_data
from ..models.inputs import InputFormat
from ..models.lost_state import HandSetState
from ..models.predictor import Predictor
from ..models.retraining import check_trained
from ..postprocessor.calls import Call
from ..postprocessor.fitting import Columns, Draws, learn_schema, read_model, train
from ..postprocessor.settings import Settings
from ..postprocessor.targeting import Wanted
from ..postprocessor.training_data import TrainingData, model_space
from ..review.tables import costs
from ..targets import Between, Targets
from . import validation
from .hindsight import with_refitted_transform
from .timeline import Origin

Bases = Callable[[Model, Table, np.ndarray, Table], Table]


class RealModel(NamedTuple):
    """The model that the user would have trained at an origin."""

    predictor: Predictor
    inputs: InputFormat
    data: TrainingData  # that it trained on: the window without its validation rows
    wanted: Wanted

    def judge(self, rows: pd.DataFrame) -> np.ndarray:
        """1 where it gives a row the target, 0 where not, and NaN where it cannot read the row."""
        if not len(rows):
            return np.zeros(0)
        targets = Targets.of(self.wanted.for_rows(len(rows), self.predictor.classes))
        try:
            given = self.inputs.from_frame(self.with_its_categories(rows))
            answers = self.predictor.answer(self.wanted.question, given)
        except Exception:  # noqa: BLE001  Libraries raise different errors on a new category.
            if len(rows) == 1:
                return np.array([np.nan])
            halves = rows.iloc[: len(rows) // 2], rows.iloc[len(rows) // 2 :]
            return np.concatenate([self.judge(half) for half in halves])
        return targets.hold(answers[None], [self.predictor])[0].astype(float)

    def judge_known(self, rows: pd.DataFrame, schema: Schema | None = None) -> np.ndarray:
        """Like `judge`, but NaN for any row with a category that its training rows lack."""
        is_known = ~(schema or self.inputs.schema).encode(rows).unreadable.any(axis=1)
        verdicts = np.full(len(rows), np.nan)
        verdicts[is_known] = self.judge(rows[is_known])
        return verdicts

    def with_its_categories(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The list of categories differs by origin, and boosters read a category by its place."""
        rows = rows.copy()
        for name, dtype in (
            self.data.X.dtypes.items() if isinstance(self.data.X, pd.DataFrame) else ()
        ):
            if isinstance(dtype, pd.CategoricalDtype) and rows[name].dtype.name == "category":
                rows[name] = rows[name].cat.set_categories(dtype.categories)
        return rows


class Advice(NamedTuple):
    """That of one origin. The index of `certified` is each person's position in its rows."""

    people: pd.DataFrame
    bases: pd.DataFrame  # those that the origin's model accepts
    certified: pd.DataFrame
    base_cost: float
    cost: float
    warnings: Sequence[str]


@dataclass(frozen=True, eq=False)
class Plan:
    """What all origins have in common."""

    settings: Settings  # with the backtest's constraints
    columns: Columns
    wanted: Wanted
    bases: Bases | None
    n_people: int
    accept: Sequence[str]
    has_fixed_fit_params: bool  # or else a function has made them for each window
    seed: int
    n_options: int | None

    def train_real_model(self, window: TrainingData, seed: int) -> RealModel:
        """Train on a window by the user's recipe, without any of the simulated changes."""
        arguments, data, rng = self.settings.given, window, np.random.default_rng(seed)
        today, is_cloned = arguments.model, arguments.trainer is None
        has_classes = not isinstance(self.wanted.target, Between)
        if is_cloned:
            unfitted, fit_params = restated(today, data.fit_params)
            arguments, data = (
                replace(arguments, model=unfitted),
                data._replace(fit_params=fit_params),
            )
        with global_seeds(seed), single_threaded():
            data = validation.hold_out(data, self.columns, has_classes, self.has_fixed_fit_params)
            arguments = with_refitted_transform(arguments, data)
            schema = self.columns.schema(data.X)
            inputs = InputFormat(today, schema, arguments.transform)
            if is_cloned and validation_data(data.fit_params):
                data = validation.encoded(arguments.model, inputs, data, window.X)
        space = model_space(arguments, inputs, data, has_classes)
        # A clone keeps the user's random_state. A trainer has none, so each origin gives it a seed.
        recipe = space.original.copy().replace(seed=None if is_cloned else draw_seed(rng))
        with global_seeds(seed), single_threaded():
            model = check_trained(space.retraining.train(recipe, rng))
        if is_cloned:
            HandSetState(today, arguments.model).carry_to(model)
        inputs = InputFormat(model, schema, arguments.transform)
        predictor = read_model(replace(arguments, model=model), inputs, data)
        targets = self.wanted.for_rows(1, predictor.classes)  # raises if this model lacks it
        if self.wanted.threshold is not None:
            predictor.check_probabilities()
        for share in uncut([predictor], targets):
            cut(predictor, [share], [inputs.from_frame(schema.align(data.X).copy())])
        return RealModel(predictor, inputs, data, self.wanted)

    def advise(self, origin: Origin, real: RealModel) -> Advice | None:
        """None if the model rejects nobody."""
        today, frame = self.settings.given, origin.rows.reset_index(drop=True)
        # The origins already run in parallel, and the constraints must first be fitted to this one.
        arguments = replace(today, n_jobs=None, target=None, constraints=None)
        arguments = replace(arguments, model=real.predictor.model, transform=real.inputs.transform)
        schema = learn_schema(arguments, real.data.X, self.columns)
        chosen = self._choose_people(origin, real.judge_known(frame, schema) == 0)
        people = real.with_its_categories(frame.iloc[chosen])
        if not len(people):
            return None
        settings = replace(self.settings, given=arguments)
        fitted = train(settings, schema, real.data, Draws(origin.seed), self.accept, self.columns)
        constraints = _edited(today.constraints, partial(_with_known_levels, schema))
        call = Call(fitted, settings, people, people, self.wanted, constraints)
        if self.bases is None:
            # This search makes the bases, so there are no changes of a base to keep to yet.
            freed = _edited(constraints, partial(replace, only_base_changes=False))
            valid = replace(call, constraints=freed).cheapest_valid()
            bases = valid.certified_rows(valid.points)
        else:
            with global_seeds(origin.seed):
                bases = _users_bases(self.bases, real, schema, people)
        if self.n_options is not None:
            bases = _as_many_each(bases, people, self.n_options)
            call = call.as_options_of(bases.index)
        answer = replace(call, rows=bases, factuals=people.loc[bases.index]).robustify()

        # The bases as the search read them: in the training dtypes, and with true derived cells.
        batch, measured = answer.batch, pd.DataFrame(costs(answer))
        readable = np.flatnonzero(measured["cost_before"].notna() & batch.has_base)
        points, owners = batch.bases[readable], batch.people[readable]
        derived = owners.derive(points)
        bases = schema.decode(np.where(np.isnan(derived), points, derived), owners.carried)
        is_valid = real.judge(bases) == 1
        base_cost = measured["cost_before"][readable[is_valid]].mean()
        certified, cost = answer.certified_rows(answer.points), measured["cost_after"].mean()
        return Advice(people, bases[is_valid], certified, base_cost, cost, fitted.warnings)

    def _choose_people(self, origin: Origin, is_rejected: np.ndarray) -> np.ndarray:
        """Rejected people who came since the last origin; or, if those are too few, the latest."""
        rejected = np.flatnonzero(is_rejected)
        recent = rejected[rejected >= len(is_rejected) - origin.n_new]
        if len(recent) <= self.n_people:
            return rejected[-self.n_people :]
        rng = np.random.default_rng(origin.seed)
        return np.sort(rng.choice(recent, self.n_people, replace=False))


def _users_bases(
    bases: Bases, real: RealModel, schema: Schema, people: pd.DataFrame
) -> pd.DataFrame:
    """What the user's function returns, each row with the index of its person."""
    numbered = people.reset_index(drop=True)
    asked = schema.container.wrap(numbered)
    given = bases(real.predictor.model, safe_copy(real.data.X), np.array(real.data.y), asked)
    rows = schema.align(given, "The table that bases returned")
    is_paired = isinstance(given, pd.DataFrame) or len(rows) == len(people)
    if not (is_paired and rows.index.isin(numbered.index).all()):
        raise ValueError(
            "bases must return a row for each person, or a DataFrame in which each row has the "
            "index of its person."
        )
    return rows.set_index(people.index[rows.index.to_numpy(dtype=int)])


def _as_many_each(bases: pd.DataFrame, people: pd.DataFrame, count: int) -> pd.DataFrame:
    """Each person's first bases, and empty rows where they have fewer."""
    empty = pd.DataFrame(np.nan, people.index.repeat(count), bases.columns, object)
    return pd.concat([bases.astype(object), empty]).groupby(level=0).head(count)


def _edited(given: AnyConstraints, edit: Callable[[Constraints], Constraints]) -> AnyConstraints:
    if callable(given):
        return lambda factual: edit(given(factual))
    return edit(given) if isinstance(given, Constraints) else given


def _with_known_levels(schema: Schema, constraints: Constraints) -> Constraints:
    """Without the allowed categories that this window happens to lack."""
    categories = dict(constraints.categories)
    for feature in schema.levelled.values():
        if feature.name in categories:
            allowed = categories[feature.name]
            categories[feature.name] = [c for c in allowed if not np.isnan(feature.code(c))]
    return replace(constraints, categories=categories)
