"""Everything that goes into one retrained model, and the ways to choose among its rows."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Mapping, Sequence

import numpy as np
import pandas as pd

from .._types import Name
from ..features import Schema

FEWEST_OF_A_CLASS = 6  # distinct rows, which five stratified folds and SMOTE's neighbours need


@dataclass(frozen=True, eq=False)
class Recipe:
    """Everything that goes into one retrained model.

    Attributes:
        X: The training rows, always as a DataFrame. It is a copy.
        y: Their labels.
        params: Hyperparameters that differ from the deployed model's.
        seed: The training seed, or None to keep the deployed model's.
        sample_weight: The rows' weights, if `fit` was given any.
        schema: The features' kinds and levels.
        row_params: The `fit_params` that have an entry for each row.
        has_classes: False unless `y` holds one class for each row.
        is_local: Whether the model consists of trees, or uses nearest neighbours.
        groups: A number for each row, shared by rows that belong together; or None.
        stretch: These rows represent a table that is this many times as long. A clone's penalty
            and minimum leaf size are reduced to match.
    """

    X: pd.DataFrame
    y: np.ndarray
    params: Mapping[str, object] = field(default_factory=dict)
    seed: int | None = None
    sample_weight: np.ndarray | None = None
    schema: Schema | None = field(default=None, repr=False)
    row_params: Mapping[str, np.ndarray] = field(default_factory=dict)
    has_classes: bool = True
    _origins: np.ndarray | None = field(default=None, repr=False)
    is_local: bool = field(default=False, repr=False)
    groups: np.ndarray | None = field(default=None, repr=False)
    stretch: float = field(default=1.0, repr=False)

    @property
    def row_origins(self) -> np.ndarray:
        """A number for each row, which it shares with its copies from `take`."""
        known = self._origins is not None and len(self._origins) == len(self.y)
        return np.asarray(self._origins) if known else np.arange(len(self.y))

    @property
    def has_copies(self) -> bool:
        """Whether `take` has repeated a row."""
        return len(np.unique(self.row_origins)) < len(self.y)

    def replace(self, **fields: object) -> Recipe:
        """A copy with other values for some attributes.

        Args:
            **fields: The attributes and their values.

        Returns:
            The new recipe.
        """
        return dataclasses.replace(self, **fields)  # type: ignore[arg-type]

    def copy(self) -> Recipe:
        """A copy whose tables can be edited in place."""
        return self._at(np.arange(len(self.y))).replace(X=self.X.copy())

    def take(self, positions: np.ndarray | Sequence[int], rng: np.random.Generator) -> Recipe:
        """Choose rows, together with their weights, groups and `row_params`.

        A real row is added for each class that they lack. Each category that they lack is written
        into a copy of a random one of them, since encoders raise on a category that they have never
        seen. Adding its real row instead would teach every model that one row's label.

        Args:
            positions: The rows to keep. They may repeat.
            rng: Draws the added rows, and the copies.

        Returns:
            The new recipe.
        """
        positions = np.asarray(positions, dtype=int)
        if self.has_classes:
            classes = pd.factorize(self.y)[0]
            positions = np.append(positions, _one_of_each_lost(classes, positions, rng))
        lost = {
            name: _one_of_each_lost(codes, positions, rng)
            for name, codes in _category_codes(self).items()
        }
        most_lost = max(map(len, lost.values()), default=0)
        if not most_lost:
            return self._at(positions)
        n_lacking = max(0, most_lost - len(_copies_among(positions)))
        positions = np.append(positions, rng.choice(positions, n_lacking))
        taken, copies = self._at(positions), _copies_among(positions)
        for name, holders in lost.items():
            cells = positions.copy()
            cells[rng.choice(copies, len(holders), replace=False)] = holders
            taken.X[name] = self.X[name].iloc[cells].reset_index(drop=True)
        return taken

    def _at(self, positions: np.ndarray) -> Recipe:
        return self.replace(
            X=self.X.iloc[positions].reset_index(drop=True),
            y=self.y[positions],
            sample_weight=None if self.sample_weight is None else self.sample_weight[positions],
            row_params={name: values[positions] for name, values in self.row_params.items()},
            groups=None if self.groups is None else self.groups[positions],
            _origins=self.row_origins[positions],
        )


class Units:
    """What a resample draws: whole groups if there are any, and else single rows."""

    def __init__(self, groups: np.ndarray | None, n_rows: int) -> None:
        codes = np.arange(n_rows) if groups is None else pd.factorize(groups)[0]
        self.sizes = np.bincount(codes)
        self._starts = np.cumsum(self.sizes) - self.sizes
        self._order = np.argsort(codes, kind="stable")

    @classmethod
    def of(cls, recipe: Recipe) -> Units:
        return cls(recipe.groups, len(recipe.y))

    def __len__(self) -> int:
        return len(self.sizes)

    def rows(self, chosen: np.ndarray) -> np.ndarray:
        """The positions of all rows of these units, unit by unit."""
        sizes = self.sizes[chosen]
        within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        return self._order[np.repeat(self._starts[chosen], sizes) + within]


def without_copies(recipe: Recipe, rng: np.random.Generator) -> Recipe:
    """Distinct rows that vary a model as much as this resample does.

    Uneven copies add noise, so fewer rows stay than are distinct: half of the table for a
    bootstrap. That is Kish's effective sample size.
    """
    _, first, counts = np.unique(recipe.row_origins, return_index=True, return_counts=True)
    units = Units(None if recipe.groups is None else recipe.groups[first], len(first))
    copies = counts[units.rows(np.arange(len(units)))][np.cumsum(units.sizes) - 1]
    n_kept = round(copies.sum() ** 2 / (copies**2).sum())
    drawn = np.argsort(rng.exponential(size=len(units)) / copies)  # more copies, likelier first
    rows = first[units.rows(drawn)]
    stays = np.arange(len(rows)) < units.sizes[drawn[:n_kept]].sum()
    if recipe.has_classes:
        labels = pd.Series(recipe.y[rows])
        stays |= labels.groupby(labels).cumcount().to_numpy() < FEWEST_OF_A_CLASS
    kept = rows[stays]
    taken = recipe.take(kept[np.argsort(recipe.row_origins[kept])], rng)  # in the table's order
    return taken.replace(stretch=recipe.stretch * len(recipe.y) / len(taken.y))


def _category_codes(recipe: Recipe) -> dict[Name, np.ndarray]:
    """Each column of categories as integers. A missing cell is a category too."""
    levelled = () if recipe.schema is None else recipe.schema.levelled.values()
    names = [f.name for f in levelled if f.columns == (f.name,) and f.name in recipe.X]
    return {name: pd.factorize(recipe.X[name])[0] for name in names}


def _one_of_each_lost(codes: np.ndarray, kept: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each code that the kept rows lack, a random row that has it."""
    lost, order = np.setdiff1d(codes, codes[kept]), np.argsort(codes, kind="stable")
    first, end = (np.searchsorted(codes[order], lost, side) for side in ("left", "right"))
    return order[rng.integers(first, end)] if len(lost) else kept[:0]


def _copies_among(positions: np.ndarray) -> np.ndarray:
    """The places at which a position repeats an earlier one."""
    return np.flatnonzero(pd.Index(positions).duplicated())
