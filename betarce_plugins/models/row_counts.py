"""Whether a fitted model shows that it was trained on another number of rows than a table has."""

from __future__ import annotations

from typing import Iterator

import pandas as pd

from .._types import Model
from .libraries import library_of
from .pipelines import is_pipeline, layers


def other_row_count(model: Model, rows: pd.DataFrame) -> int | None:
    """How many rows a model was fitted on, if it shows that these are not those.

    Args:
        model: A fitted model.
        rows: A table that is meant to be its training data.

    Returns:
        The number that it shows; None if that agrees with the table, or if it shows none.
    """
    shown = set()
    for part in _parts(model):
        if library_of(part).changes_rows(part):
            break
        shown.add(library_of(part).n_training_rows(part))
    counts = {count for count in shown if count}
    # A scaler counts only the cells that are not missing.
    agreeing = {len(rows), *(column.count() for _, column in rows.items())}
    return None if counts & agreeing else max(counts, default=None)


def _parts(model: Model) -> Iterator[Model]:
    """The fitted estimators, in the order in which the training rows reached them."""
    for layer in layers(model):
        steps = layer.steps[:-1] if is_pipeline(layer) else getattr(layer, "transformers_", ())
        for _, step, *_ in steps:
            yield from _parts(step)
        yield layer
