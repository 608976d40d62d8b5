"""BetaRCE's settings. Each stands once, in `Arguments`, with its default and its rule."""

from __future__ import annotations

import dataclasses
import math
import reprlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Callable, Mapping, Sequence, TypeVar, Union, cast

import numpy as np

from .._compat import keyword_field
from .._support import (
    check_amount,
    check_count,
    check_jobs,
    check_share,
    suggest,
)
from .._types import Column, Label, Model, Name
from ..certification import GUARANTEES, BetaTest, Guarantee
from ..features import AnyConstraints, Distance, Misses, Schema, Tolerance, check_form
from ..features.distances import DistanceFunction
from ..models.calling import check_model
from ..models.changes import Change, Changes, Seed, Turnover, as_changes
from ..models.inputs import Transform
from ..models.outputs import OUTPUTS
from ..models.retraining import Trainer
from ..optimizers import Optimizer
from ..optimizers.protocol import MAX_BUDGET
from ..targets import TopShare
from . import setting_checks as checks
from .policy import Policy
from .targeting import Thresholds, Wanted

T = TypeVar("T")
A = TypeVar("A", bound="Arguments")
RandomState = Union[int, np.random.Generator, np.random.RandomState, None]
# As a share of a feature's range. benchmarks/followable.py shows what less or more would do.
_FEE = 0.06


def _setting(default: T, rule: Callable[..., object], needs_refit: bool = False) -> T:
    """One that `needs_refit` decides which models exist, so it cannot change after `fit`."""
    return keyword_field(default, {"rule": rule, "needs_refit": needs_refit})


def _check_policy(name: str, value: object) -> None:
    if not isinstance(value, Policy):
        raise TypeError(f"{name} must be a Policy, such as Policy(target=1); got {value!r}.")


@dataclass(eq=False, repr=False)
class Arguments:
    """The arguments of `BetaRCE`, which describes them."""

    model: Model
    target: Label = _setting(None, checks.one_target)
    constraints: AnyConstraints = _setting(None, lambda _, value: check_form(value))
    policy: Policy | None = _setting(None, _check_policy)
    changes: Changes | None = _setting(None, lambda _, value: as_changes(value), needs_refit=True)
    delta: float = _setting(0.9, check_share)
    confidence: float = _setting(0.9, check_share)
    guarantee: str = _setting("holdout", checks.one_of(*GUARANTEES), needs_refit=True)
    n_models: int | None = _setting(None, checks.model_count, needs_refit=True)
    n_search_models: int | None = _setting(None, checks.model_count, needs_refit=True)
    optimizer: str | Optimizer = _setting("auto", checks.optimizer)
    distance: str | DistanceFunction = _setting("l1", checks.distance)
    cost_from: str = _setting("base", checks.one_of("base", "factual"))
    budget: int | None = _setting(None, partial(check_count, maximum=MAX_BUDGET))
    trainer: Trainer | None = _setting(None, checks.function, needs_refit=True)
    models: Sequence[Model] | None = _setting(None, checks.models, needs_refit=True)
    transform: Transform | None = _setting(None, checks.function, needs_refit=True)
    output: str | None = _setting(None, checks.one_of(*OUTPUTS), needs_refit=True)
    tolerance: Tolerance = _setting(None, checks.tolerance)
    weights: Mapping[Name, float] | None = _setting(None, checks.amounts)
    change_cost: float | None = _setting(None, check_amount)
    n_jobs: int | None = _setting(None, lambda _, value: check_jobs(value))
    random_state: RandomState = _setting(None, checks.random_state, needs_refit=True)

    @property
    def target_(self) -> Label:
        """The target for calls that name none, whether `target` or `policy` gives it."""
        return self.policy.target if self.target is None and self.policy else self.target

    @property
    def constraints_(self) -> AnyConstraints:
        """The constraints for calls that pass none, likewise."""
        is_policys = self.constraints is None and self.policy is not None
        return cast(Policy, self.policy).constraints if is_policys else self.constraints

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """The arguments of the constructor, as in scikit-learn.

        Args:
            deep: Has no effect, since the deployed model's parameters are not ours to change.

        Returns:
            Each argument's value, by its name.
        """
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self: A, **settings: object) -> A:
        """Change some settings, as in scikit-learn. After an error, none has changed.

        Args:
            **settings: Arguments of the constructor. One that decides which models are trained,
                such as `changes`, needs a new `fit`.

        Returns:
            This object.

        Raises:
            ValueError: For an unknown name, or a value that the constructor would refuse.
        """
        known = self.get_params()
        for name in settings.keys() - known.keys():
            raise ValueError(f"BetaRCE has no setting {name!r}. {suggest(name, known)}")
        changed = snapshot(self)
        vars(changed).update(settings)
        Settings.of(changed)
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        """The model's class, and the settings that are not at their default."""
        short, shown = reprlib.Repr(), [type(self.model).__name__]
        short.maxlist, short.maxother = 3, 40
        for field in dataclasses.fields(self)[1:]:
            value = getattr(self, field.name)
            if type(value) is not type(field.default) or value != field.default:
                text = f"[{len(value)} models]" if field.name == "models" else short.repr(value)
                shown.append(f"{field.name}={text}")
        return f"{type(self).__name__}({', '.join(shown)})"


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
        return checks.OPTIMIZERS[given]() if isinstance(given, str) else given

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
        Distance(schema, weights=self.given.weights)
        self.misses(schema)


def wanted_by(arguments: Arguments, target: Label | Column, threshold: Thresholds) -> Wanted:
    """A call's target and threshold, or else those of the settings."""
    usual = arguments.target_
    if threshold is None and arguments.policy is not None:
        threshold = arguments.policy.threshold
        asked = np.asarray(usual if target is None else target, dtype=object).ravel()
        others = [each for each in asked if usual is not None and each != usual]
        if others and _favours(threshold):
            raise ValueError(
                f"The policy's threshold, {threshold}, is for its target {usual!r}, but this call "
                f"asks for {others[0]!r}. A person could then count as both. Ask for the policy's "
                "target (in DiCE, leave desired_class out), or pass a threshold too."
            )
    return Wanted(usual if target is None else target, threshold)


def _favours(threshold: Thresholds) -> bool:
    """Whether two classes could both meet it."""
    if isinstance(threshold, TopShare):
        return threshold.share > 0.5
    return isinstance(threshold, float) and threshold < 0.5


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
    for name in ("target", "constraints"):
        if getattr(given, name) is not None and getattr(given.policy, name, None) is not None:
            raise ValueError(
                f"Both {name}= and the policy give the {name}. Keep one of them. A single call can "
                f"still pass its own {name}=."
            )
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
