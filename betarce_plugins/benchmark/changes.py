"""The changes that a suite can name, and what each means in one cell."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..models.changes import AddData, Bootstrap, Change, Seed, Turnover
from ..models.recipe import Recipe
from .methods.method import NotApplicable
from .models import architectures

_SHARES_OF_NEW_ROWS = {"half_new": 0.5, "all_new": 1.0}
CHANGES = ("architecture", "bootstrap", "seed", "shift", *_SHARES_OF_NEW_ROWS)


class Rows(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray


class Surroundings(NamedTuple):
    """What a change may draw on, beyond a cell's training rows."""

    kind: str | None  # of model; None for a user's own
    n_train: int
    unseen: Rows  # of the same population, and neither trained on nor explained
    later: tuple[Rows, Rows]  # two halves of the rows that arrive after deployment


def named_changes(name: str, around: Surroundings, for_judges: bool) -> list[Change]:
    if name == "architecture":
        if around.kind is None:
            raise NotApplicable('your own model needs ("name", [Architecture({...})]) as a change')
        # A network of another shape starts from other weights anyway. Under one seed, most judges
        # would be copies of models that the methods got.
        return [architectures(around.kind), *([Seed()] if around.kind.endswith("mlp") else [])]
    if name == "shift":
        # Methods may anticipate the shift from one half of the new rows; the other half judges.
        later = around.later[for_judges]
        if not len(later.y):
            raise NotApplicable("the dataset has no rows that arrive later")
        return [AddData(*later, fraction=0.5), Bootstrap()]
    if name in _SHARES_OF_NEW_ROWS:
        share = _SHARES_OF_NEW_ROWS[name]
        n_new = round(share * around.n_train)
        if n_new > len(around.unseen.y):
            raise NotApplicable("the dataset has too few unseen rows; lower max_train_rows")
        # A method has only today's rows, as a user does. The judges really get new ones.
        return [partial(_replace, n_new, around.unseen) if for_judges else Turnover(share), Seed()]
    return [Seed() if name == "seed" else Bootstrap()]


def _replace(n_new: int, unseen: Rows, recipe: Recipe, rng: np.random.Generator) -> Recipe:
    count = len(recipe.y)
    grown = AddData(*unseen, fraction=n_new / len(unseen.y))(recipe, rng)
    return grown.take([*rng.permutation(count)[n_new:], *range(count, len(grown.y))], rng)
