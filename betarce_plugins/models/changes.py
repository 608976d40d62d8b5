"""What may differ the next time the model is trained.

A change is any callable `change(recipe, rng) -> recipe`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Callable, Iterable, Iterator, Mapping, Sequence, Union

import numpy as np
import pandas as pd

from .._support import as_float, check_same_order, check_share
from .._types import ArrayLike, Setting, Table
from ..features import Schema
from .recipe import FEWEST_OF_A_CLASS, Recipe, Units

_SEED_LIMIT = 2**31 - 1
# Keeping 1 / (1 + 2 share) of the rows varies a model as much as new rows would. But all such
# parts share the table's noise, which the search exploits, and the square of the luckiest of d
# effects grows as log d. So the 2 becomes this multiple of log d, which holds on tables of 6 to 23
# numbers (benchmarks/defaults.py).
_THINNING_PER_LOG = 1.7
# Under 4, advice fails too often even where there are few numbers. Over 6, models lose the signal.
_LEAST_THINNING, _MOST_THINNING = 4, 6
# On far fewer rows, a leaf's least size makes all trees alike and blunt; but copies up to the whole
# table would fill a leaf with a few rows. So trees get copies up to this part of it.
_REFILL = 2 / 3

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
class Bootstrap:
    """The training rows, drawn again with replacement.

    It stands for about a quarter of them being replaced by new ones. For more, use `Turnover`.
    """

    def __call__(self, recipe: Recipe, rng: np.random.Generator) -> Recipe:
        units = Units.of(recipe)
        return recipe.take(units.rows(rng.integers(len(units), size=len(units))), rng)


@dataclass(frozen=True)
class Subsample:
    """A random part of the training rows, without replacement.

    It stands for a table of the present length, so a clone's penalty is eased to match.

    Attributes:
        fraction: The share that is kept.

    Raises:
        ValueError: Unless it lies between 0 and 1.
    """

    fraction: float = 0.8

    def __post_init__(self) -> None:
        object.__setattr__(self, "fraction", check_share("fraction", self.fraction))

    def __call__(self, recipe: Recipe, rng: np.random.Generator) -> Recipe:
        units = Units.of(recipe)
        kept = np.sort(units.rows(_some_of(len(units), self.fraction, rng)))
        stretch = _fair_length(recipe, len(kept)) / len(kept)
        return recipe.take(kept, rng).replace(stretch=recipe.stretch * stretch)


@dataclass(frozen=True)
class Turnover:
    """Stands for a `share` of the training rows being replaced by rows not yet seen.

    Those rows are unknown, so each model trains on a random part of the present ones: the larger
    the share, and the more columns of numbers, the smaller the part. The rule is calibrated on real
    tables, not proved.

    Attributes:
        share: Of the rows that will be new by the time that the advice is used; 1 for all.

    Raises:
        ValueError: Unless it lies between 0 and 1.

    Examples:
        For advice that must last 6 months, under a model trained on the last 12:

        >>> from betarce_plugins import Seed, Turnover
        >>> [Turnover(6 / 12), Seed()]
        [Turnover(share=0.5), Seed()]
    """

    share: float

    def __post_init__(self) -> None:
        if self.share != 1 or isinstance(self.share, bool):
            check_share("share (or 1, for all rows)", self.share)
        if not isinstance(self.share, int):
            object.__setattr__(self, "share", as_float(self.share))

    def __call__(self, recipe: Recipe, rng: np.random.Generator) -> Recipe:
        units = Units.of(recipe)
        n_kept = max(1, round(len(units) / (1 + _thinning(recipe) * self.share)))
        kept, spare = map(units.rows, np.split(rng.permutation(len(units)), [n_kept]))
        positions = np.resize(kept, _fair_length(recipe, len(kept)))
        if recipe.has_classes:
            # Other rows take the label of a class that runs short. Its own few rows would be in
            # every model, and advice that rests on their chance features would be certified.
            classes, codes, counts = np.unique(recipe.y, return_inverse=True, return_counts=True)
            n_left = np.bincount(codes[kept], minlength=len(classes))
            labels = np.repeat(classes, (counts.clip(max=FEWEST_OF_A_CLASS) - n_left).clip(min=0))
            added, y = spare[: len(labels)], recipe.y.copy()
            y[added] = labels
            recipe, positions = recipe.replace(y=y), np.append(positions, added)
        return recipe.take(np.sort(positions), rng)


def _thinning(recipe: Recipe) -> float:
    # A category offers the search a few choices, and a number any amount and any threshold.
    schema = recipe.schema
    n_numbers = recipe.X.shape[1] if schema is None else int((~schema.categorical).sum())
    thinning = _THINNING_PER_LOG * math.log(n_numbers or 1)
    return min(max(thinning, _LEAST_THINNING), _MOST_THINNING)


def _fair_length(recipe: Recipe, n_kept: int) -> int:
    """How long a table the kept rows must stand for.

    On a shorter one a penalty weighs more and an epoch has fewer steps, so that all models would
    lean towards the commonest class.
    """
    return max(n_kept, round(_REFILL * len(recipe.y))) if recipe.is_local else len(recipe.y)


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
    y: ArrayLike = field(repr=False)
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

    def __call__(self, recipe: Recipe, rng: np.random.Generator) -> Recipe:
        schema = recipe.schema or Schema.learn(recipe.X)
        rows, labels = schema.align(self.X, "AddData's X"), np.asarray(self.y)
        labels = labels.reshape(len(labels), *recipe.y.shape[1:])
        unknown = recipe.has_classes and set(labels.tolist()) - set(recipe.y.tolist())
        if unknown:
            raise ValueError(f"AddData's y has the labels {unknown}, which the training y lacks.")
        for name in recipe.row_params:
            if not name.endswith("sample_weight"):
                raise ValueError(
                    f"fit_params[{name!r}] has an entry for each row, and AddData's rows have "
                    "none. Write a change(recipe, rng) that extends recipe.row_params too."
                )
        chosen = _some_of(len(labels), self.fraction, rng)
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
    """The weights with those of new rows: each weighs what its class does on average."""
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

    space: Mapping[str, Setting]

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

    def __call__(self, recipe: Recipe, rng: np.random.Generator) -> Recipe:
        drawn = {
            name: options.rvs(random_state=draw_seed(rng))
            if hasattr(options, "rvs")
            else options[rng.integers(len(options))]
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

    def _weights(self) -> np.ndarray:
        given = np.ones(len(self.changes)) if self.weights is None else self.weights
        return np.asarray(given, dtype=float)

    def __call__(self, recipe: Recipe, rng: np.random.Generator) -> Recipe:
        weights = self._weights()
        chosen = self.changes[rng.choice(len(weights), p=weights / weights.sum())]
        return apply_changes(as_changes(chosen), recipe, rng)


def as_changes(changes: Changes) -> list[Change]:
    listed: list[Setting] = list(changes) if isinstance(changes, (list, tuple)) else [changes]
    for change in listed:
        if isinstance(change, type):
            raise TypeError(f"Pass an instance, {change.__name__}(), as a change, not the class.")
        if not callable(change):
            raise TypeError(
                f"{change!r} is not a change. Use Bootstrap(), Seed() and the like, or a "
                "function change(recipe, rng) that returns a recipe."
            )
    return listed


def unmixed(changes: Iterable[Change]) -> Iterator[Change]:
    """Every change that can apply, with mixtures opened."""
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
        if recipe.groups is not None and len(recipe.groups) != len(recipe.y):
            raise ValueError(
                f"The change {change!r} changed the rows, but not their groups. Choose rows with "
                "recipe.take, or replace recipe.groups too."
            )
        for name, values in recipe.row_params.items():
            if len(values) != len(recipe.y):
                raise ValueError(
                    f"The change {change!r} changed the rows, but not fit_params[{name!r}]. Choose "
                    "rows with recipe.take, or replace recipe.row_params too."
                )
    return recipe


def _some_of(n_rows: int, fraction: float, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(n_rows, size=max(1, round(fraction * n_rows)), replace=False))
