"""The changes that draw a model's training rows from the present ones."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._support import as_float, check_share
from .recipe import FEWEST_OF_A_CLASS, Recipe, Units

# Keeping 1 / (1 + 2 * share) of the rows varies a model as much as new rows would. But all such
# parts share the table's noise, which the search exploits, and the largest of d chance effects has
# a square that grows as log d. So the 2 is replaced by this multiple of log d, which was measured
# on tables with 6 to 23 numeric columns (benchmarks/defaults.py).
_THINNING_PER_LOG = 1.7
# Under 4, advice fails too often even where there are few numbers. Over 6, models lose the signal.
_LEAST_THINNING, _MOST_THINNING = 4, 6
# On far fewer rows, the minimum leaf size makes all trees alike and coarse. So their rows are
# repeated up to this part of the table's length. More copies would fill a leaf with a few rows.
_REFILL = 2 / 3


@dataclass(frozen=True)
class Bootstrap:
    """The training rows, drawn again with replacement.

    That varies a model about as much as replacing a quarter of the rows by new ones would. For
    more, use `Turnover`.
    """

    def __call__(self, recipe: Recipe, rng: np.random.Generator) -> Recipe:
        units = Units.of(recipe)
        return recipe.take(units.rows(rng.integers(len(units), size=len(units))), rng)


@dataclass(frozen=True)
class Subsample:
    """A random part of the training rows, without replacement.

    The part represents a table of the present length, so a clone's penalty is weakened to match.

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
        kept = np.sort(units.rows(random_part(len(units), self.fraction, rng)))
        stretch = _represented_length(recipe, len(kept)) / len(kept)
        return recipe.take(kept, rng).replace(stretch=recipe.stretch * stretch)


@dataclass(frozen=True)
class Turnover:
    """Imitates the replacement of a `share` of the training rows by rows not yet seen.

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
        positions = np.resize(kept, _represented_length(recipe, len(kept)))
        if recipe.has_classes:
            # If a class runs short, spare rows get its label. Adding its few real rows would put
            # them in every model, and advice that rests on their chance features would pass.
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


def _represented_length(recipe: Recipe, n_kept: int) -> int:
    """The length of the table that the kept rows must represent.

    On a shorter one a penalty weighs more and an epoch has fewer steps, so that all models would
    lean towards the commonest class.
    """
    return max(n_kept, round(_REFILL * len(recipe.y))) if recipe.is_local else len(recipe.y)


def random_part(n_rows: int, fraction: float, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(n_rows, size=max(1, round(fraction * n_rows)), replace=False))
