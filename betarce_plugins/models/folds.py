"""Keeping the copies of a resampled row on one side of a model's own validation split.

A row that is both trained and validated on rewards overfitting, which no real retraining would.
"""

from __future__ import annotations

import numpy as np
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold

from .._types import Model, Setting
from .changes import Recipe, category_codes
from .libraries import library_of
from .pipelines import estimators_in, is_pipeline


def given_the_rows(model: Model) -> list[Model]:
    """The estimators that are fitted on exactly the model's training rows, in their order."""
    reached = [model]
    for _, step in model.steps if is_pipeline(model) else ():
        if hasattr(step, "get_params"):
            reached += given_the_rows(step)
        if any(library_of(part).changes_rows(part) for part in estimators_in(step)):
            break
    return reached


def folds_of(recipe: Recipe, splitter: Setting) -> list[tuple[np.ndarray, np.ndarray]]:
    """The splitter's folds of the distinct rows, with each copy put beside its original."""
    origins = recipe.row_origins
    if isinstance(splitter, (list, tuple, PredefinedSplit)):  # these name the original rows
        chosen = splitter.split() if isinstance(splitter, PredefinedSplit) else splitter
        added = origins[origins < 0]  # no fold names a row from AddData, so all train on it
        return [_rows_from(origins, np.append(train, added), test) for train, test in chosen]
    distinct, first = np.unique(origins, return_index=True)
    if isinstance(splitter, (KFold, StratifiedKFold)):
        # In the resample's own order. In the table's, every model would hold out the same rows.
        distinct, first = origins[np.sort(first)], np.sort(first)
    groups = next((v[first] for k, v in recipe.row_params.items() if k.endswith("groups")), None)
    chosen = splitter.split(distinct, recipe.y[first], groups)
    return [_rows_from(origins, distinct[train], distinct[test]) for train, test in chosen]


def copies_as_weights(recipe: Recipe, weight_name: str, rng: np.random.Generator) -> Recipe:
    """Each distinct row once, weighing as much as its copies did together."""
    # A copy that was given a lost category must stay a row of its own.
    keys = np.column_stack([recipe.row_origins, *category_codes(recipe).values()])
    _, first, original, counts = np.unique(
        keys, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    original = original.ravel()  # numpy 2.0.0 returns a column
    if weight_name in recipe.row_params:
        weights = recipe.row_params[weight_name] * counts[original]
        recipe = recipe.replace(row_params={**recipe.row_params, weight_name: weights})
    else:
        weights = np.ones(len(original)) if recipe.sample_weight is None else recipe.sample_weight
        recipe = recipe.replace(sample_weight=weights * counts[original])
    return recipe.take(first, rng)


def _rows_from(
    origins: np.ndarray, train: np.ndarray, test: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return np.flatnonzero(np.isin(origins, train)), np.flatnonzero(np.isin(origins, test))
