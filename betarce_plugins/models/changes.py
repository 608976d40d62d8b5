"""What may differ the next time the model is trained.

A change is any callable `change(recipe, rng) -> recipe`.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from typing import Callable, Iterable, Iterator, Mapping, Sequence, Union

import numpy as np
import pandas as pd

from .._support import as_float, check_same_order, check_share
from .._types import Column, Model, Table
from ..features import Schema
from .recipe import Recipe
from .resampling import Bootstrap, Subsample, Turnover, random_part

_SEED_LIMIT = 2**31 - 1
RESAMPLINGS = (Bootstrap, Subsample, Turnover)

Change = Callable[[Recipe, np.random.Generator], Recipe]
Changes = Union[Change, Sequence[Change]]


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(_SEED_LIMIT))


@dataclass(frozen=True)
class Seed:
    """Another training seed, for every `random_state` of the model, nested ones included."""

    def __call__(self, recipe: Recipe, rng: np.random.Generator) -> Recipe:
        return recipe.replace(seed=draw_seed(rng))


@dataclass(frozen=True)
class LabelNoise:
    """Some labels turn into another class.

    Attributes:
        rate: Each label's chance of that.

    Raises:
        ValueError: Unless it lies between 0 and 1.
    """

    rate: float = 0.05

    def __post_init__(self) -> None:
        object.__setattr__(self, "rate", check_share("rate", self.rate))

    def __call__(self, recipe: Recipe, rng: np.random.Generator) -> Recipe:
        if not recipe.has_classes:
            raise ValueError(
                "LabelNoise swaps classes, which a regressor lacks. Write a change(recipe, rng) "
                "that adds noise to recipe.y."
            )
        classes, codes = np.unique(recipe.y, return_inverse=True)
        flipped = rng.random(len(codes)) < self.rate
        flipped[np.unique(codes, return_index=True)[1]] = False  # no class may vanish
        shifts = flipped * rng.integers(1, len(classes), size=len(codes))
        return recipe.replace(y=classes[(codes + shifts) % len(classes)])


@dataclass(frozen=True, eq=False)
class AddData:
    """Further labelled rows join the training data.

    Attributes:
        X: The rows, with the training columns.
        y: Their labels.
        fraction: The random share of them that each model gets.

    Raises:
        ValueError: Unless there is a label for each row, and `fraction` is a share.
    """

    X: Table = field(repr=False)
    y: Column = field(repr=False)
    fraction: float = 0.5

    def __post_init__(self) -> None:
        if self.fraction != 1:
            check_share("fraction", self.fraction)
        object.__setattr__(self, "fraction", as_float(self.fraction))
        if len(self.X) != len(self.y) or not len(self.y):
            raise ValueError(
                f"AddData needs one label for each row; got {len(self.X)} rows and "
                f"{len(self.y)} labels."
            )
        check_same_order({"X": self.X, "y": self.y})
        _copy_fields(self, "X", "y")

    def __call__(self, recipe: Recipe, rng: np.random.Generator) -> Recipe:
        schema = recipe.schema or Schema.learn(recipe.X)
        rows = schema.align(self.X, "AddData's X")
        labels = np.reshape(np.asarray(self.y), (len(self.y), *recipe.y.shape[1:]))
        unknown = recipe.has_classes and set(labels.tolist()) - set(recipe.y.tolist())
        if unknown:
            raise ValueError(
                f"AddData's y has the labels {unknown}, which the training y lacks. Leave those "
                "rows out, or spell the labels as in y."
            )
        for name in recipe.row_params:
            if not name.endswith("sample_weight"):
                raise ValueError(
                    f"fit_params[{name!r}] has an entry for each row, and AddData's rows have "
                    "none. Write a change(recipe, rng) that extends recipe.row_params too."
                )
        chosen = random_part(len(labels), self.fraction, rng)
        kinds = recipe.X.drop(columns=schema.carried).select_dtypes("category").dtypes.to_dict()
        X = pd.concat([recipe.X, rows.iloc[chosen].astype(kinds)], ignore_index=True)
        weights = recipe.sample_weight
        # New rows are nobody's copies. Negative numbers keep them apart from the original rows.
        origins = min(recipe.row_origins.min(), 0) - 1 - np.arange(len(chosen))
        groups = recipe.groups
        if groups is not None:  # each new row is a group of its own
            groups = np.append(groups, groups.max() + 1 + np.arange(len(chosen)))
        return recipe.replace(
            X=X,
            groups=groups,
            y=np.concatenate([recipe.y, labels[chosen]]),
            sample_weight=None if weights is None else _weigh_new(recipe, weights, labels[chosen]),
            row_params={
                name: _weigh_new(recipe, values, labels[chosen])
                for name, values in recipe.row_params.items()
            },
            _origins=np.concatenate([recipe.row_origins, origins]),
        )


def _weigh_new(recipe: Recipe, weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The weights, followed by those of the new rows. Each gets the mean weight of its class."""
    if not recipe.has_classes:
        return np.concatenate([weights, np.full(len(labels), weights.mean())])
    usual = pd.Series(weights).groupby(recipe.y).mean()
    return np.concatenate([weights, usual.reindex(labels).to_numpy()])


@dataclass(frozen=True)
class Architecture:
    """Other hyperparameters, as after tuning again.

    Attributes:
        space: For each parameter, a list or a scipy distribution to draw its value from.

    Raises:
        ValueError: If `space` is empty, or an entry is neither.
    """

    space: Mapping[str, Sequence[object] | np.ndarray | Model]

    def __post_init__(self) -> None:
        if not isinstance(self.space, Mapping) or not self.space:
            raise ValueError('Architecture needs a dict such as {"max_depth": [3, 4, 5]}.')
        for name, options in self.space.items():
            listed = isinstance(options, (Sequence, np.ndarray)) and not isinstance(options, str)
            if not (hasattr(options, "rvs") or (listed and len(options))):
                raise ValueError(
                    f"Architecture's {name!r} must be a non-empty list or a scipy distribution; "
                    f"got {options!r}."
                )
        _copy_fields(self, "space")

    def __call__(self, recipe: Recipe, rng: np.random.Generator) -> Recipe:
        drawn = {
            name: options.rvs(random_state=draw_seed(rng))
            if hasattr(options, "rvs")
            else options[int(rng.integers(len(options)))]
            for name, options in self.space.items()
        }
        return recipe.replace(params={**recipe.params, **drawn})


@dataclass(frozen=True)
class Mixture:
    """One of several changes for each model.

    Attributes:
        changes: The options. Each is a change, or a list of them.
        weights: Their relative chances. None makes them equal.

    Raises:
        ValueError: Unless there are options, and a weight for each.
    """

    changes: Sequence[Changes]
    weights: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.changes, Sequence) or not self.changes:
            raise ValueError("Mixture needs a list of changes, such as [Bootstrap(), Seed()].")
        for option in self.changes:
            as_changes(option)
        weights = self._weights()
        are_shares = (weights >= 0).all() and 0 < weights.sum() < np.inf
        if weights.shape != (len(self.changes),) or not are_shares:
            raise ValueError(
                f"Mixture needs {len(self.changes)} non-negative weights that are not all zero; "
                f"got {self.weights!r}."
            )
        _copy_fields(self, "changes", "weights")

    def _weights(self) -> np.ndarray:
        given = np.ones(len(self.changes)) if self.weights is None else self.weights
        return np.asarray(given, dtype=float)

    def __call__(self, recipe: Recipe, rng: np.random.Generator) -> Recipe:
        weights = self._weights()
        chosen = self.changes[rng.choice(len(weights), p=weights / weights.sum())]
        return apply_changes(as_changes(chosen), recipe, rng)


def as_changes(changes: Changes) -> list[Change]:
    listed = (
        list(changes)
        if isinstance(changes, Sequence) and not isinstance(changes, str)
        else [changes]
    )
    for change in listed:
        if isinstance(change, type):
            raise TypeError(f"Pass an instance, {change.__name__}(), as a change, not the class.")
        if not callable(change):
            raise TypeError(
                f"changes= lists what may differ at the next retraining, but it holds {change!r}. "
                "Use Bootstrap(), Seed() and the like, or a function of your own, such as lambda "
                "recipe, rng: recipe.replace(X=recipe.X * 1.02)."
            )
    return listed


def unmixed(changes: Iterable[Change]) -> Iterator[Change]:
    """Every change that can apply, including those inside a `Mixture`."""
    for change in changes:
        if isinstance(change, Mixture):
            for option in change.changes:
                yield from unmixed(as_changes(option))
        else:
            yield change


def apply_changes(changes: Iterable[Change], recipe: Recipe, rng: np.random.Generator) -> Recipe:
    for change in changes:
        recipe = change(recipe, rng)
        if not isinstance(recipe, Recipe):
            raise TypeError(f"The change {change!r} must return a recipe, as recipe.replace does.")
        by_row = {f"row_params[{name!r}]": values for name, values in recipe.row_params.items()}
        for name, values in {"groups": recipe.groups, **by_row}.items():
            if values is not None and len(values) != len(recipe.y):
                raise ValueError(
                    f"Your function {change!r} in changes= changed the number of training rows, "
                    f"but not their {name}. Choose rows with recipe.take(positions, rng), which "
                    f"keeps both in line, or replace recipe.{name} too."
                )
    return recipe


def _copy_fields(change: object, *names: str) -> None:
    """The user may later edit what they gave a change, which must not alter a fit's draws."""
    for name in names:
        object.__setattr__(change, name, _copied(getattr(change, name)))


def _copied(value: object) -> object:
    """Containers, tables and estimators are copied. Functions and distributions are shared."""
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    if type(value) is list or type(value) is tuple:
        return type(value)(map(_copied, value))
    is_editable = isinstance(value, Iterable) or hasattr(value, "get_params")
    return copy.deepcopy(value) if is_editable else value
