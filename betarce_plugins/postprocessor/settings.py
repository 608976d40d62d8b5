"""BetaRCE's settings, checked and with their defaults resolved."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any, Callable, Sequence

import numpy as np

from .._support import check_choice, check_count
from ..certification import BOUND_OF_GUARANTEE, MAX_MODELS, BetaTest, default_models, min_models
from ..features.distances import NAMED_DISTANCES
from ..models.changes import Bootstrap, Change, Seed, as_changes
from ..models.deployed import check_classifier
from ..optimizers import CMA, FrontSearch, GrowingSpheres, Optimizer

DEFAULT_SEARCH_MODELS = 32
_FEWEST_SEARCH_MODELS = 2  # a spread needs two
_OPTIMIZERS: dict[str, Callable[[], Optimizer]] = {
    "auto": FrontSearch,
    "growing_spheres": GrowingSpheres,
    "cma": CMA,
}


@dataclass(frozen=True)
class Settings:
    test: BetaTest
    guarantee: str
    n_search_models: int  # 0 under the paper's guarantee, which searches on the tested models
    optimizer: Optimizer
    distance: Any
    cost_from: str
    budget: int | None
    n_jobs: int | None


def resolve_settings(given: Any, n_fitted: int | None = None) -> Settings:
    """Check the constructor's arguments, which `given` holds as attributes.

    After `fit`, the test counts the `n_fitted` models that exist, whatever delta is by then.
    """
    check_classifier(given.model)
    check_choice("guarantee", given.guarantee, BOUND_OF_GUARANTEE)
    check_choice("cost_from", given.cost_from, ("base", "factual"))
    if not callable(given.distance):
        check_choice("distance", given.distance, NAMED_DISTANCES)
    for name in ("trainer", "transform"):
        if not (getattr(given, name) is None or callable(getattr(given, name))):
            raise TypeError(f"{name} must be a function; got {getattr(given, name)!r}.")
    if given.budget is not None:
        check_count("budget", given.budget)
    if not (given.n_jobs is None or (isinstance(given.n_jobs, numbers.Integral) and given.n_jobs)):
        raise ValueError(f"n_jobs must be None or a whole number but 0; got {given.n_jobs!r}.")
    resolve_changes(given.changes)
    n_models, n_search_models = _ensemble_sizes(given)
    bound = BOUND_OF_GUARANTEE[given.guarantee]
    return Settings(
        test=BetaTest(given.delta, given.confidence, n_fitted or n_models, bound),
        guarantee=given.guarantee,
        n_search_models=n_search_models,
        optimizer=_resolve_optimizer(given.optimizer),
        distance=given.distance,
        cost_from=given.cost_from,
        budget=given.budget,
        n_jobs=None if given.n_jobs is None else int(given.n_jobs),
    )


def resolve_changes(changes: Any) -> list[Change]:
    return [Bootstrap(), Seed()] if changes is None else as_changes(changes)


def resolve_seed(random_state: Any) -> int:
    """One number from which every stream is derived."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**63 - 1))
    check_count("random_state", random_state, minimum=0)
    return int(random_state)


def _resolve_optimizer(optimizer: Any) -> Optimizer:
    if isinstance(optimizer, str):
        check_choice("optimizer", optimizer, _OPTIMIZERS)
        return _OPTIMIZERS[optimizer]()
    if isinstance(optimizer, type) or not callable(getattr(optimizer, "start", None)):
        raise TypeError(
            f"optimizer must be one of {list(_OPTIMIZERS)}, or an instance with a method "
            f"start(problem, rng); got {optimizer!r}."
        )
    return optimizer


def _ensemble_sizes(given: Any) -> tuple[int, int]:
    n_models, n_search = given.n_models, given.n_search_models
    if n_models is not None:
        check_count("n_models", n_models)
    if given.guarantee == "paper":
        if n_search is not None:
            raise ValueError(
                'guarantee="paper" searches on the models that it tests. Drop n_search_models.'
            )
        n_search = 0
    elif n_search is not None:
        check_count("n_search_models", n_search, minimum=_FEWEST_SEARCH_MODELS)
        if n_search > MAX_MODELS:
            raise ValueError(f"n_search_models is {n_search:,}; the limit is {MAX_MODELS:,}.")
    if given.models is not None:
        return _split_sizes(given, n_models, n_search)
    if n_models is None:
        n_models = default_models(given.delta, given.confidence, given.guarantee)
    return n_models, DEFAULT_SEARCH_MODELS if n_search is None else n_search


def _split_sizes(given: Any, n_models: int | None, n_search: int | None) -> tuple[int, int]:
    """How the user's own models are shared out. All of them are used."""
    _check_own_models(given)
    total = len(given.models)
    fewest = min_models(given.delta, given.confidence, bound=BOUND_OF_GUARANTEE[given.guarantee])
    for_search = _FEWEST_SEARCH_MODELS if n_search is None else n_search
    needed = (n_models or fewest) + for_search
    if total < needed:
        raise ValueError(
            f"models holds {total}, but these settings need at least {needed}: "
            f"{needed - for_search} to certify and {for_search} to search. Add models or lower "
            "delta."
        )
    if n_search is None:
        a_third = min(DEFAULT_SEARCH_MODELS, max(total // 3, for_search), total - fewest)
        n_search = a_third if n_models is None else total - n_models
    if n_models is not None and n_models + n_search != total:
        raise ValueError(
            f"models holds {total}, but n_models and n_search_models add up to "
            f"{n_models + n_search}. Drop n_models, or pass that many models."
        )
    return total - n_search, n_search


def _check_own_models(given: Any) -> None:
    if given.changes is not None or given.trainer is not None:
        raise ValueError("models= are already trained, so changes= and trainer= cannot apply.")
    if not isinstance(given.models, Sequence):
        raise TypeError(f"models must be a list of fitted models; got {given.models!r}.")
    for i, model in enumerate(given.models):
        check_classifier(model, f"models[{i}]")
    if len({id(model) for model in [given.model, *given.models]}) <= len(given.models):
        raise ValueError(
            "models must be independent retrainings, but one appears twice or is the deployed "
            "model. Remove it."
        )
