"""The rules of single settings. Each raises, or gives the plain value, or None to keep it."""

from __future__ import annotations

import math
from functools import partial
from typing import Callable, Mapping, Sequence

import numpy as np

from .._support import (
    as_float,
    by_feature,
    check_amount,
    check_choice,
    check_count,
)
from .._types import Label, Name
from ..certification import MAX_MODELS
from ..features import Tolerance
from ..features.distances import NAMED_DISTANCES
from ..models.calling import check_model
from ..optimizers import CMA, FrontSearch, GrowingSpheres, Optimizer

OPTIMIZERS: dict[str, Callable[[], Optimizer]] = {
    "auto": FrontSearch,
    "growing_spheres": GrowingSpheres,
    "cma": CMA,
}


def one_of(*options: str) -> Callable[[str, object], str]:
    return partial(check_choice, options=options)


def model_count(name: str, value: object) -> int:
    return check_count(name, value, maximum=MAX_MODELS)


def one_target(name: str, value: Label) -> None:
    if isinstance(value, list) or getattr(value, "shape", ()) != ():
        raise ValueError(
            "BetaRCE takes one target for everybody. For a target for each row, pass the list to "
            'robustify. For any of several classes, pass a set, as in {"A", "B"}.'
        )


def function(name: str, value: object) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be a function; got {value!r}.")


def distance(name: str, value: object) -> None:
    if not callable(value):
        check_choice(name, value, NAMED_DISTANCES)


def optimizer(name: str, value: object) -> None:
    if isinstance(value, str):
        check_choice(name, value, OPTIMIZERS)
    elif isinstance(value, type) or not callable(getattr(value, "start", None)):
        raise TypeError(
            f"optimizer must be one of {list(OPTIMIZERS)}, or an instance with a method "
            f"start(problem, rng); got {value!r}."
        )


def models(name: str, value: object) -> None:
    if not isinstance(value, Sequence):
        raise TypeError(f"models must be a list of fitted models; got {value!r}.")
    check_count("The length of models", len(value), minimum=0, maximum=MAX_MODELS)
    for i, model in enumerate(value):
        check_model(model, f"models[{i}]")


def amounts(name: str, value: object) -> dict[Name, float]:
    amounts = by_feature(name, value)
    return {key: check_amount(f"{name}[{key!r}]", amount) for key, amount in amounts.items()}


def tolerance(name: str, value: object) -> Tolerance:
    if isinstance(value, Mapping):
        return amounts(name, value)
    if not 0 <= as_float(value) < 1:
        raise ValueError(
            "tolerance must be a share of each number's range, such as 0.02, or a dict of amounts, "
            f'such as {{"income": 500}}; got {value!r}.'
        )
    return as_float(value)


def random_state(name: str, value: object) -> int | None:
    if isinstance(value, (np.random.RandomState, np.random.Generator)):
        return None
    return check_count(name, value, minimum=0, maximum=math.inf)
