"""BetaRCE's settings, checked and with their defaults resolved."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Callable, Mapping, Sequence, Union

import numpy as np

from .._support import as_float, by_feature, check_amount, check_choice, check_count, check_jobs
from .._types import Label, Model, Name
from ..certification import GUARANTEES, BetaTest, Guarantee
from ..certification.bounds import MAX_MODELS
from ..features import AnyConstraints, Distance, Misses, Schema, Tolerance, check_form
from ..features.distances import NAMED_DISTANCES, DistanceFunction
from ..models.calling import check_model
from ..models.changes import Change, Changes, Seed, Turnover, as_changes
from ..models.inputs import Transform
from ..models.outputs import OUTPUTS
from ..models.retraining import Trainer
from ..optimizers import CMA, FrontSearch, GrowingSpheres, Optimizer
from ..optimizers.protocol import MAX_BUDGET

RandomState = Union[int, np.random.Generator, np.random.RandomState, None]
_OPTIMIZERS: dict[str, Callable[[], Optimizer]] = {
    "auto": FrontSearch,
    "growing_spheres": GrowingSpheres,
    "cma": CMA,
}
# As a share of a feature's range. benchmarks/followable.py shows what less or more would do.
_FEE = 0.06


@dataclass(frozen=True, eq=False)
class Arguments:
    """The arguments of `BetaRCE`, as the user gave them."""

    model: Model
    changes: Changes | None
    delta: float
    confidence: float
    guarantee: str
    n_models: int | None
    n_search_models: int | None
    optimizer: str | Optimizer
    distance: str | DistanceFunction
    cost_from: str
    budget: int | None
    trainer: Trainer | None
    models: Sequence[Model] | None
    transform: Transform | None
    n_jobs: int | None
    random_state: RandomState
    # Files of format 1 lack these.
    output: str | None = None
    tolerance: Tolerance = None
    weights: Mapping[Name, float] | None = None
    change_cost: float | None = None
    # Files of formats 1 and 2 lack these.
    target: Label = None
    constraints: AnyConstraints = None


@dataclass(frozen=True)
class Settings:
    test: BetaTest
    guarantee: Guarantee
    n_search_models: int  # beyond those that the test counts
    optimizer: Optimizer
    distance: str | DistanceFunction
    cost_from: str
    budget: int | None
    n_jobs: int | None
    tolerance: Tolerance
    weights: Mapping[Name, float]
    change_cost: float | None

    def distance_for(self, schema: Schema) -> Distance:
        return Distance(schema, self.distance, self.weights)

    def misses(self, schema: Schema) -> Misses:
        return Misses.of(schema, self.tolerance)

    def fee(self, schema: Schema) -> float:
        """`change_cost`, with its default resolved."""
        if self.change_cost is not None:
            return self.change_cost
        # The paper has no fee, and we do not know the unit of the user's own distance.
        if not self.guarantee.charges_fee or callable(self.distance):
            return 0.0
        return _FEE * self.distance_for(schema).typical_range

    def at_delta(self, delta: float) -> Settings:
        """With these models if they are enough for it, and else as many as a new fit would have."""
        guarantee, confidence, n_models = self.guarantee, self.test.confidence, self.test.n_models
        if n_models < guarantee.fewest_voters(delta, confidence):
            n_models = guarantee.default_voters(delta, confidence)
        return replace(self, test=guarantee.test(delta, confidence, n_models))

    def check_names(self, schema: Schema) -> None:
        """Raise if a setting names a feature that it cannot apply to."""
        self.distance_for(schema)
        self.misses(schema)


def resolve_settings(given: Arguments, n_fitted: int | None = None) -> Settings:
    """After `fit`, the test counts the `n_fitted` models that exist, whatever delta is by then."""
    check_model(given.model)
    check_choice("guarantee", given.guarantee, GUARANTEES)
    check_choice("cost_from", given.cost_from, ("base", "factual"))
    if given.output is not None:
        check_choice("output", given.output, OUTPUTS)
    if not callable(given.distance):
        check_choice("distance", given.distance, NAMED_DISTANCES)
    for name in ("trainer", "transform"):
        if not (getattr(given, name) is None or callable(getattr(given, name))):
            raise TypeError(f"{name} must be a function; got {getattr(given, name)!r}.")
    budget, fee = given.budget, given.change_cost
    if np.ndim(given.target) and not isinstance(given.target, tuple):
        raise ValueError("BetaRCE takes one target for everybody. Give robustify one for each row.")
    check_form(given.constraints)
    resolve_changes(given.changes)
    guarantee = GUARANTEES[given.guarantee]
    n_models, n_search_models = _ensemble_sizes(given, guarantee)
    return Settings(
        test=guarantee.test(given.delta, given.confidence, n_fitted or n_models),
        guarantee=guarantee,
        n_search_models=n_search_models,
        optimizer=_resolve_optimizer(given.optimizer),
        distance=given.distance,
        cost_from=given.cost_from,
        budget=None if budget is None else check_count("budget", budget, maximum=MAX_BUDGET),
        n_jobs=check_jobs(given.n_jobs),
        tolerance=_checked_tolerance(given.tolerance),
        weights=_checked_weights(given),
        change_cost=None if fee is None else check_amount("change_cost", fee),
    )


def resolve_changes(changes: Changes | None) -> list[Change]:
    return [Turnover(1), Seed()] if changes is None else as_changes(changes)


def resolve_seed(random_state: RandomState) -> int:
    """One number from which every stream is derived."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**63 - 1))
    return check_count("random_state", random_state, minimum=0, maximum=math.inf)


def _amounts(name: str, given: object) -> dict[Name, float]:
    amounts = by_feature(name, given)
    return {key: check_amount(f"{name}[{key!r}]", amount) for key, amount in amounts.items()}


def _checked_tolerance(tolerance: Tolerance) -> Tolerance:
    if tolerance is None or isinstance(tolerance, Mapping):
        return None if tolerance is None else _amounts("tolerance", tolerance)
    if not 0 <= as_float(tolerance) < 1:
        raise ValueError(
            "tolerance must be a share of each number's range, such as 0.02, or a dict of amounts, "
            f'such as {{"income": 500}}; got {tolerance!r}.'
        )
    return as_float(tolerance)


def _checked_weights(given: Arguments) -> dict[Name, float]:
    weights = {} if given.weights is None else _amounts("weights", given.weights)
    if weights and callable(given.distance):
        raise ValueError("weights cannot reach into a distance function. Apply them inside it.")
    return weights


def _resolve_optimizer(optimizer: str | Optimizer) -> Optimizer:
    if isinstance(optimizer, str):
        check_choice("optimizer", optimizer, _OPTIMIZERS)
        return _OPTIMIZERS[optimizer]()
    if isinstance(optimizer, type) or not callable(getattr(optimizer, "start", None)):
        raise TypeError(
            f"optimizer must be one of {list(_OPTIMIZERS)}, or an instance with a method "
            f"start(problem, rng); got {optimizer!r}."
        )
    return optimizer


def _ensemble_sizes(given: Arguments, guarantee: Guarantee) -> tuple[int, int]:
    """How many models vote, and how many more guide the search."""
    n_models, n_search = given.n_models, given.n_search_models
    if n_models is not None:
        n_models = check_count("n_models", n_models, maximum=MAX_MODELS)
    if n_search is not None:
        n_search = guarantee.check_search_models(n_search)
    if given.models is not None:
        counted = replace(given, n_models=n_models, n_search_models=n_search)
        return _split_sizes(counted, guarantee, len(_checked_models(given)))
    if n_models is None:
        n_models = guarantee.default_voters(given.delta, given.confidence)
    return n_models, guarantee.default_search_models if n_search is None else n_search


def _split_sizes(given: Arguments, guarantee: Guarantee, total: int) -> tuple[int, int]:
    """How the user's own models are shared out. All of them are used."""
    n_models, n_search = given.n_models, given.n_search_models
    if not guarantee.has_search_models:
        n_search = 0
    fewest = guarantee.fewest_voters(given.delta, given.confidence)
    for_search = guarantee.fewest_search_models if n_search is None else n_search
    needed = (n_models or fewest) + for_search
    if total < needed:
        raise ValueError(
            f"models holds {total}, but these settings need at least {needed}: "
            f"{needed - for_search} to certify and {for_search} to search. Add models or lower "
            "delta."
        )
    if n_search is None:
        a_third = min(guarantee.default_search_models, max(total // 3, for_search), total - fewest)
        n_search = a_third if n_models is None else total - n_models
    if n_models is not None and n_models + n_search != total:
        raise ValueError(
            f"models holds {total}, but n_models and n_search_models add up to "
            f"{n_models + n_search}. Drop n_models, or pass that many models."
        )
    return total - n_search, n_search


def _checked_models(given: Arguments) -> Sequence[Model]:
    if given.changes is not None or given.trainer is not None:
        raise ValueError("models= are already trained, so changes= and trainer= cannot apply.")
    if not isinstance(given.models, Sequence):
        raise TypeError(f"models must be a list of fitted models; got {given.models!r}.")
    check_count("The length of models", len(given.models), minimum=0, maximum=MAX_MODELS)
    for i, model in enumerate(given.models):
        check_model(model, f"models[{i}]")
    if len({id(model) for model in [given.model, *given.models]}) <= len(given.models):
        raise ValueError(
            "models must be independent retrainings, but one appears twice or is the deployed "
            "model. Remove it."
        )
    return given.models
