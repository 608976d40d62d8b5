"""What happens at one origin. It is given its own window, and no later row."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Callable, NamedTuple, Sequence

import numpy as np
import pandas as pd

from .._process import global_seeds, single_threaded
from .._types import Model, Table
from ..features import AnyConstraints, Constraints, People, Schema, for_each_row
from ..models.calling import own_copy
from ..models.changes import draw_seed
from ..models.cloning import restated
from ..models.fit_params import validation_data
from ..models.inputs import InputFormat
from ..models.lost_state import HandSetState
from ..models.predictor import Predictor
from ..models.retraining import check_trained
from ..postprocessor.calls import Call
from ..postprocessor.fitted import Fitted
from ..postprocessor.fitting import Columns, Draws, learn_schema, read_model, train
from ..postprocessor.result import Result
from ..postprocessor.settings import Arguments, Settings
from ..postprocessor.targeting import Wanted
from ..postprocessor.training_data import TrainingData, model_space
from ..targets import Between, Targets
from . import validation
from .hindsight import with_own_transform
from .timeline import rows_at

Bases = Callable[[Model, Table, np.ndarray, Table], Table]


class Origin(NamedTuple):
    data: TrainingData  # of its window
    rows: pd.DataFrame  # the window's, and then those whose labels are not known yet
    n_new: int  # how many of those came since advice was last given
    seed: int


class RealModel(NamedTuple):
    """The model that the user would have trained at an origin."""

    predictor: Predictor
    inputs: InputFormat
    data: TrainingData  # that it trained on: the window without its validation rows

    def judge(self, rows: pd.DataFrame, wanted: Wanted) -> np.ndarray:
        """1 where it gives a row the target, 0 where not, and NaN where it cannot read the row."""
        if not len(rows):
            return np.zeros(0)
        targets = Targets.of(wanted.for_rows(len(rows), self.predictor.classes))
        try:
            answers = self.predictor.answer(
                wanted.question, self.inputs.from_frame(self.with_own_categories(rows))
            )
        except Exception:  # noqa: BLE001  Each library has its own error for an unseen category.
            if len(rows) == 1:
                return np.array([np.nan])
            halves = rows.iloc[: len(rows) // 2], rows.iloc[len(rows) // 2 :]
            return np.concatenate([self.judge(half, wanted) for half in halves])
        return targets.hold(answers[None])[0].astype(float)

    def judge_known(
        self, rows: pd.DataFrame, wanted: Wanted, schema: Schema | None = None
    ) -> np.ndarray:
        """Likewise, but NaN for any row with a category that its training rows lack."""
        is_known = ~(schema or self.inputs.schema).encode(rows).unreadable.any(axis=1)
        verdicts = np.full(len(rows), np.nan)
        verdicts[is_known] = self.judge(rows[is_known], wanted)
        return verdicts

    def with_own_categories(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each origin has its own list of categories, and boosters go by the place in it."""
        rows = rows.copy()
        for name, dtype in self.data.X.dtypes.items() if hasattr(self.data.X, "iloc") else ():
            if isinstance(dtype, pd.CategoricalDtype) and rows[name].dtype.name == "category":
                rows[name] = rows[name].cat.set_categories(dtype.categories)
        return rows


class Advice(NamedTuple):
    """Each table's index gives the person's position in the origin's rows."""

    people: pd.DataFrame
    bases: pd.DataFrame  # those that the origin's model accepts
    certified: pd.DataFrame
    base_cost: float
    cost: float
    warnings: Sequence[str]


@dataclass(frozen=True, eq=False)
class Plan:
    """What all origins have in common."""

    arguments: Arguments
    settings: Settings
    columns: Columns
    wanted: Wanted
    constraints: AnyConstraints
    bases: Bases | None
    n_people: int
    accept: Sequence[str]
    has_fixed_fit_params: bool  # or else a function has made them for each window

    def train_real_model(self, origin: Origin) -> RealModel:
        """By the user's recipe as it stands, with no change."""
        arguments, data, rng = self.arguments, origin.data, np.random.default_rng(origin.seed)
        has_classes = not isinstance(self.wanted.target, Between)
        if arguments.trainer is None:
            unfitted, given = restated(arguments.model, data.fit_params)
            arguments, data = replace(arguments, model=unfitted), data._replace(fit_params=given)
        with global_seeds(origin.seed), single_threaded():
            data = self._hold_out(data, has_classes)
            arguments = with_own_transform(arguments, data)
            schema = Schema.learn(data.X, *self.columns)
            inputs = InputFormat(self.arguments.model, schema, arguments.transform)
            if arguments.trainer is None and validation_data(data.fit_params):
                data = validation.encoded(arguments.model, inputs, data, origin.data.X)
        space = model_space(arguments, inputs, data, has_classes)
        # A clone keeps the user's own random_state. A trainer has none, so each origin gives one.
        seed = None if arguments.trainer is None else draw_seed(rng)
        with global_seeds(origin.seed), single_threaded():
            recipe = space.original.copy().replace(seed=seed)
            model = check_trained(space.retraining.train(recipe, rng))
        if arguments.trainer is None:
            HandSetState(self.arguments.model, arguments.model).carry_to(model)
        inputs = InputFormat(model, schema, arguments.transform)
        predictor = read_model(replace(arguments, model=model), inputs, data)
        self.wanted.for_rows(1, predictor.classes)
        if self.wanted.threshold is not None:
            predictor.check_probabilities()
        return RealModel(predictor, inputs, data)

    def advise(self, origin: Origin, real: RealModel) -> Advice | None:
        """None if the model rejects nobody."""
        # The backtest's own target and constraints have taken the place of the recipe's.
        arguments = replace(self.arguments, target=None, constraints=None)
        arguments = replace(arguments, model=real.predictor.model, transform=real.inputs.transform)
        data, frame = real.data, origin.rows.reset_index(drop=True)
        schema = learn_schema(arguments, data.X, self.columns)
        chosen = self._choose_people(origin, real.judge_known(frame, self.wanted, schema) == 0)
        people = real.with_own_categories(frame.iloc[chosen])
        if not len(people):
            return None
        settings = replace(self.settings, given=replace(arguments, n_jobs=None))
        fitted = train(settings, schema, data, Draws(origin.seed), self.accept)
        constraints = _edited(self.constraints, partial(_within, schema))
        if self.bases is None:
            bases = _cheapest_valid(fitted, self.settings, people, self.wanted, constraints)
        else:
            with global_seeds(origin.seed):
                bases = _ask(self.bases, fitted, data, people)
        factuals = people.loc[bases.index]
        result = Result(
            Call(fitted, self.settings, bases, factuals, self.wanted, constraints).robustify()
        )

        readable = result.report["cost_before"].notna().to_numpy()
        bases = _as_read(schema, bases[readable], factuals[readable], constraints)
        valid = real.judge(bases, self.wanted) == 1
        base_cost = result.report["cost_before"][readable][valid].mean()
        cost = result.report["cost_after"].mean()
        return Advice(people, bases[valid], result.to_pandas(), base_cost, cost, result.warnings)

    def _hold_out(self, data: TrainingData, has_classes: bool) -> TrainingData:
        """Without the rows that it validates on. Today's give way to the window's latest."""
        given = data.fit_params
        if validation.lacks_rows(given) or (self.has_fixed_fit_params and validation_data(given)):
            schema = Schema.learn(data.X, *self.columns)
            held = validation.latest_rows(data, schema, has_classes)
            own = validation.validating_on(rows_at(data, held))
            data = data._replace(fit_params={**given, **own})
        else:
            held = validation.chosen_rows(data)
        return rows_at(data, np.setdiff1d(np.arange(len(data.X)), held))

    def _choose_people(self, origin: Origin, is_rejected: np.ndarray) -> np.ndarray:
        """Rejected people who came since the last origin; or, if those are too few, the latest."""
        rejected = np.flatnonzero(is_rejected)
        recent = rejected[rejected >= len(is_rejected) - origin.n_new]
        if len(recent) <= self.n_people:
            return rejected[-self.n_people :]
        rng = np.random.default_rng(origin.seed)
        return np.sort(rng.choice(recent, self.n_people, replace=False))


def _cheapest_valid(
    fitted: Fitted,
    settings: Settings,
    people: pd.DataFrame,
    wanted: Wanted,
    constraints: AnyConstraints,
) -> pd.DataFrame:
    # These are the bases, so there are no changes yet to keep to.
    constraints = _edited(constraints, partial(replace, only_base_changes=False))
    return Result(
        Call(fitted, settings, people, people, wanted, constraints).cheapest_valid()
    ).to_pandas()


def _ask(bases: Bases, fitted: Fitted, data: TrainingData, people: pd.DataFrame) -> pd.DataFrame:
    """The user's bases, each with the index of its person."""
    deployed, numbered = fitted.deployed, people.reset_index(drop=True)
    asked = deployed.schema.container.wrap(numbered)
    given = bases(deployed.predictor.model, own_copy(data.X), np.array(data.y), asked)
    rows = deployed.schema.align(given, "What bases returned")
    is_paired = isinstance(given, pd.DataFrame) or len(rows) == len(people)
    if not (is_paired and rows.index.isin(numbered.index).all()):
        raise ValueError(
            "bases must return a row for each person, or a DataFrame in which each row has the "
            "index of its person."
        )
    return rows.set_index(people.index[rows.index.to_numpy(dtype=int)])


def _as_read(
    schema: Schema, bases: pd.DataFrame, factuals: pd.DataFrame, constraints: AnyConstraints
) -> pd.DataFrame:
    """In the training dtypes, with the person's carried cells and with true derived cells."""
    carried = factuals[schema.carried]
    people = People.of(schema, for_each_row(constraints, factuals), carried)
    points = schema.encode(bases).points
    derived = people.derive(points)
    points = np.where(np.isnan(derived), points, derived)
    return schema.decode(points, carried).set_index(carried.index)


def _edited(given: AnyConstraints, edit: Callable[[Constraints], Constraints]) -> AnyConstraints:
    if callable(given):
        return lambda factual: edit(given(factual))
    return edit(given) if isinstance(given, Constraints) else given


def _within(schema: Schema, constraints: Constraints) -> Constraints:
    """Without the allowed categories that this window happens to lack."""
    categories = dict(constraints.categories)
    for feature in schema.levelled.values():
        if feature.name in categories:
            levels = categories[feature.name]
            categories[feature.name] = [own for own in levels if not np.isnan(feature.code(own))]
    return replace(constraints, categories=categories)
