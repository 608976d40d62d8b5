"""Keeping a row's copies, and the rest of its group, on one side of a model's validation split.

A row that is both trained and validated on rewards overfitting, which no real retraining would.
"""

from __future__ import annotations

import copy
import warnings

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold, TimeSeriesSplit

from .._types import Model
from .libraries import library_of
from .pipelines import estimators_in, is_pipeline
from .recipe import Recipe


def taking_folds(model: Model) -> list[Model]:
    """The parts of an unfitted model that can be given our folds."""
    return [part for part in _given_the_rows(model) if library_of(part).takes_folds(part)]


def folds_of(recipe: Recipe, splitter: Model) -> list[tuple[np.ndarray, np.ndarray]]:
    """The splitter's folds of the distinct rows or groups, each with all its rows and copies."""
    units = recipe.row_origins
    if isinstance(splitter, (list, tuple, PredefinedSplit)):  # these name the original rows
        chosen = splitter.split() if isinstance(splitter, PredefinedSplit) else splitter
        added = units[units < 0]  # no fold names a row from AddData, so all train on it
        return [_rows_from(units, np.append(train, added), test) for train, test in chosen]
    groups = next((v for k, v in recipe.row_params.items() if k.endswith("groups")), None)
    if groups is None and recipe.groups is not None and not isinstance(splitter, TimeSeriesSplit):
        units = groups = recipe.groups
    # A group counts as its rarest class, so that stratified folds share that class out.
    classes = pd.factorize(recipe.y)[0] if recipe.has_classes else np.zeros(len(units), dtype=int)
    by_rarity = np.argsort(np.bincount(classes)[classes], kind="stable")
    first = by_rarity[np.unique(units[by_rarity], return_index=True)[1]]
    if isinstance(splitter, (KFold, StratifiedKFold)):
        # Keep the resample's order. In the table's order, every model would hold out the same rows.
        first = np.sort(first)
    distinct = units[first]
    # A resample may keep fewer groups than the splitter has folds.
    is_stratified = type(splitter).__name__.startswith("Stratified")
    most_folds = np.bincount(classes[first]).max() if is_stratified else len(first)
    most_folds = min(most_folds, len(first) if groups is None else len(set(groups)))
    if type(splitter).__name__.endswith("KFold") and getattr(splitter, "n_splits", 0) > most_folds:
        splitter = copy.copy(splitter)
        splitter.n_splits = int(most_folds)
    with warnings.catch_warnings():
        # Such warnings are about our resample, and the user could do nothing about them.
        warnings.filterwarnings("ignore", "The groups parameter is ignored|The least populated")
        distinct_groups = None if groups is None else groups[first]
        chosen = list(splitter.split(distinct, recipe.y[first], distinct_groups))
    return [_rows_from(units, distinct[train], distinct[test]) for train, test in chosen]


def _given_the_rows(model: Model) -> list[Model]:
    """The estimators that are fitted on exactly the model's training rows, in their order."""
    reached = [model]
    if isinstance(model, ColumnTransformer):
        for _, part, _ in model.transformers:
            reached += _given_the_rows(part) if hasattr(part, "get_params") else []
    for _, step in model.steps if is_pipeline(model) else ():
        if hasattr(step, "get_params"):
            reached += _given_the_rows(step)
        if any(library_of(part).changes_rows(part) for part in estimators_in(step)):
            break
    return reached


def _rows_from(
    units: np.ndarray, train: np.ndarray, test: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return np.flatnonzero(np.isin(units, train)), np.flatnonzero(np.isin(units, test))
