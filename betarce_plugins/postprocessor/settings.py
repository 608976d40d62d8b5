"""BetaRCE's settings. Each stands once, in `Arguments`, with its default and its rule."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Callable, Mapping, Sequence, TypeVar, Union

import numpy as np

from .._compat import keyword_field
from .._support import (
    as_float,
    by_feature,
    check_amount,
    check_choice,
    check_count,
    check_jobs,
    check_share,
)
from .._types import Label, Model, Name
from ..certification import GUARANTEES, MAX_MODELS, BetaTest, Guarantee
from ..features import AnyConstraints, Distance, Misses, Schema, Tolerance, check_form
from ..features.distances import NAMED_DISTANCES, DistanceFunction
from ..models.calling import check_model
from ..models.changes import Change, Changes, Seed, Turnover, as_changes
from ..models.inputs import Transform
from ..models.outputs import OUTPUTS
from ..models.retraining import Trainer
from ..optimizers import CMA, FrontSearch, GrowingSpheres, Optimizer
from ..optimizers.protocol import MAX_BUDGET

T = TypeVar("T")
RandomState = Union[int, np.random.Generator, np.random.RandomState, None]
_OPTIMIZERS: dict[str, Callable[[], Optimizer]] = {
    "auto": FrontSearch,
    "growing_spheres": GrowingSpheres,
    "cma": CMA,
}
# As a share of a feature's range. benchmarks/followable.py shows what less or more would do.
_FEE = 0.06


def _setting(default: T, rule: Callable[..., object], needs_refit: bool = False) -> T:
    """`rule(name, value)` raises, or gives the value in plain form, or None to keep it as it is.

    A setting that `needs_refit` decides which models exist, so it cannot change after `fit`.
    """
    return keyword_field(default, {"rule": rule, "needs_refit": needs_refit})


def _one_of(*options: str) -> Callable[[str, object], str]:
    return partial(check_choice, options=options)


def _model_count(name: str, value: object) -> int:
    return check_count(name, value, maximum=MAX_MODELS)


def _one_target(name: str, value: Label) -> None:
    if isinstance(value, list) or getattr(value, "shape", ()) != ():
        raise ValueError(
            "BetaRCE takes one target for everybody. For a target for each row, pass the list to "
            "robustify."
        )


def _function(name: str, value: object) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be a function; got {value!r}.")


def _distance(name: str, value: object) -> None:
    if not callable(value):
        check_choice(name, value, NAMED_DISTANCES)


def _optimizer(name: str, value: object) -> None:
    if isinstance(value, str):
        check_choice(name, value, _OPTIMIZERS)
    elif isinstance(value, type) or not callable(getattr(value, "start", None)):
        raise TypeError(
            f"optimizer must be one of {list(_OPTIMIZERS)}, or an instance with a method "
            f"start(problem, rng); got {value!r}."
        )


def _models(name: str, value: object) -> None:
    if not isinstance(value, Sequence):
        raise TypeError(f"models must be a list of fitted models; got {value!r}.")
    check_count("The length of models", len(value), minimum=0, maximum=MAX_MODELS)
    for i, model in enumerate(value):
        check_model(model, f"models[{i}]")


def _amounts(name: str, value: object) -> dict[Name, float]:
    amounts = by_feature(name, value)
    return {key: check_amount(f"{name}[{key!r}]", amount) for key, amount in amounts.items()}


def _tolerance(name: str, value: object) -> Tolerance:
    if isinstance(value, Mapping):
        return _amounts(name, value)
    if not 0 <= as_float(value) < 1:
        raise ValueError(
            "tolerance must be a share of each number's range, such as 0.02, or a dict of amounts, "
            f'such as {{"income": 500}}; got {value!r}.'
        )
    return as_float(value)


def _random_state(name: str, value: object) -> int | None:
    if isinstance(value, (np.random.RandomState, np.random.Generator)):
        return None
    return check_count(name, value, minimum=0, maximum=math.inf)


@dataclass(eq=False, repr=False)
class Arguments:
    """The arguments of `BetaRCE`, which describes them."""

    model: Model
    target: Label = _setting(None, _one_target)
    constraints: AnyConstraints = _setting(None, lambda _, value: check_form(value))
    changes: Changes | None = _setting(None, lambda _, value: as_changes(value), needs_refit=True)
    delta: float = _setting(0.9, check_share)
    confidence: float = _setting(0.9, check_share)
    guarantee: str = _setting("holdout", _one_of(*GUARANTEES), needs_refit=True)
    n_models: int | None = _setting(None, _model_count, needs_refit=True)
    n_search_models: int | None = _setting(None, _model_count, needs_refit=True)
    optimizer: str | Optimizer = _setting("auto", _optimizer)
    distance: str | DistanceFunction = _setting("l1", _distance)
    cost_from: str = _setting("base", _one_of("base", "factual"))
    budget: int | None = _setting(None, partial(check_count, maximum=MAX_BUDGET))
    trainer: Trainer | None = _setting(None, _function, needs_refit=True)
    models: Sequence[Model] | None = _setting(None, _models, needs_refit=True)
    transform: Transform | None = _setting(None, _function, needs_refit=True)
    output: str | None = _setting(None, _one_of(*OUTPUTS), needs_refit=True)
    tolerance: Tolerance = _setting(None, _tolerance)
    weights: Mapping[Name, float] | None = _setting(None, _amounts)
    change_cost: float | None = _setting(None, check_amount)
    n_jobs: int | None = _setting(None, lambda _, value: check_jobs(value))
    random_state: RandomState = _setting(None, _random_state, needs_refit=True)


@dataclass(frozen=True)
class Settings:
    """The arguments once they are checked, and what follows from them."""

    given: Arguments
    test: BetaTest
    guarantee: Guarantee
    n_search_models: int  # beyond those that vote

    @classmethod
    def of(cls, arguments: Arguments, n_fitted: int | None = None) -> Settings:
        """After `fit`, the `n_fitted` models that exist all vote, whatever delta is by then."""
        given = _checked(arguments)
        guarantee = GUARANTEES[given.guarantee]
        n_voters, n_search_models = _model_counts(given, guarantee)
        test = guarantee.test(given.delta, given.confidence, n_fitted or n_voters)
        return cls(given, test, guarantee, n_search_models)

    @property
    def optimizer(self) -> Optimizer:
        given = self.given.optimizer
        return _OPTIMIZERS[given]() if isinstance(given, str) else given

    def distance_for(self, schema: Schema) -> Distance:
        return Distance(schema, self.given.distance, self.given.weights or {})

    def misses(self, schema: Schema) -> Misses:
        return Misses.of(schema, self.given.tolerance)

    def fee(self, schema: Schema) -> float:
        """`change_cost`, with its default resolved."""
        if self.given.change_cost is not None:
            return self.given.change_cost
        # The paper has no fee, and we do not know the unit of the user's own distance.
        if not self.guarantee.charges_fee or callable(self.given.distance):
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


def snapshot(arguments: Arguments) -> Arguments:
    """The arguments as they stand now. Lists are copied, since the user may still edit them."""
    copied = Arguments(arguments.model)
    for field in dataclasses.fields(Arguments)[1:]:
        value = getattr(arguments, field.name)
        setattr(copied, field.name, list(value) if isinstance(value, list) else value)
    return copied


def check_no_refit_is_needed(now: Arguments, at_fit: Arguments) -> None:
    def is_same(one: object, other: object) -> bool:
        if isinstance(one, list) and isinstance(other, list):
            return len(one) == len(other) and all(map(is_same, one, other))
        return one is other or (isinstance(one, (int, str)) and one == other)

    for field in dataclasses.fields(Arguments):
        needs_refit = field.metadata.get("needs_refit", True)
        if needs_refit and not is_same(getattr(now, field.name), getattr(at_fit, field.name)):
            raise ValueError(
                f"{field.name} has changed since fit, and the retrained models depend on it. Call "
                "fit again."
            )


def resolve_changes(changes: Changes | None) -> list[Change]:
    return [Turnover(1), Seed()] if changes is None else as_changes(changes)


def resolve_seed(random_state: RandomState) -> int:
    """One number from which every random stream is derived."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**63 - 1))
    return check_count("random_state", random_state, minimum=0, maximum=math.inf)


def _checked(arguments: Arguments) -> Arguments:
    """A copy that obeys each setting's rule, and the rules between settings."""
    given = snapshot(arguments)
    check_model(given.model)
    for field in dataclasses.fields(Arguments)[1:]:
        value = getattr(given, field.name)
        if value is not None or field.default is not None:
            plain = field.metadata["rule"](field.name, value)
            setattr(given, field.name, value if plain is None else plain)
    if given.weights and callable(given.distance):
        raise ValueError(
            "weights= cannot be applied to your own distance function. Drop weights=, and weigh "
            "the features inside that function."
        )
    if given.models is not None:
        if given.changes is not None or given.trainer is not None:
            raise ValueError("models= are already trained, so drop changes= and trainer=.")
        if len({id(model) for model in [given.model, *given.models]}) <= len(given.models):
            raise ValueError(
                "models must be independent retrainings, but one appears twice or is the deployed "
                "model. Remove it."
            )
    return given


def _model_counts(given: Arguments, guarantee: Guarantee) -> tuple[int, int]:
    """How many models vote, and how many more guide the search. All of `models=` are used."""
    n_voters, n_search = given.n_models, given.n_search_models
    if n_search is not None:
        guarantee.check_search_models(n_search)
    if given.models is None:
        n_voters = n_voters or guarantee.default_voters(given.delta, given.confidence)
        return n_voters, n_search or guarantee.default_search_models

    total, fewest = len(given.models), guarantee.fewest_voters(given.delta, given.confidence)
    for_search = n_search or guarantee.fewest_search_models
    if total < (n_voters or fewest) + for_search:
        raise ValueError(
            f"models holds {total}, but these settings need at least "
            f"{(n_voters or fewest) + for_search}: {n_voters or fewest} to certify and "
            f"{for_search} to search. Add models or lower delta."
        )
    if not guarantee.has_search_models:
        n_search = 0
    elif n_search is None:
        a_third = min(guarantee.default_search_models, max(total // 3, for_search), total - fewest)
        n_search = a_third if n_voters is None else total - n_voters
    if n_voters is not None and n_voters + n_search != total:
        raise ValueError(
            f"models holds {total}, but n_models and n_search_models add up to "
            f"{n_voters + n_search}. Drop n_models, or pass that many models."
        )
    return total - n_search, n_search
