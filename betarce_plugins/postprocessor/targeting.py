"""From what the user asks for to a target for each row."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from .._support import suggest
from .._types import ArrayLike, Label
from ..targets import HasClass, Target
from .batch import UNDECIDED, Batch


def targets_for(batch: Batch, classes: Sequence[Label], target: ArrayLike) -> np.ndarray:
    """A `Target` for each row; None for one that has none, which then has a status."""
    if target is None:
        positions = _default_classes(batch, len(classes))
    else:
        positions = class_positions(target, classes, len(batch))
    options: list[Target | None] = [HasClass(label, i) for i, label in enumerate(classes)]
    return np.array([*options, None], dtype=object)[positions]  # UNDECIDED picks the last


def class_positions(target: ArrayLike, classes: Sequence[Label], n_rows: int) -> np.ndarray:
    """Where each row's target label stands among the classes."""
    labels = np.asarray(target, dtype=object)
    if labels.shape not in ((), (n_rows,)):
        raise ValueError(
            f"target must be one label, or one for each of the {n_rows} rows; got {labels.shape}."
        )
    for label in set(labels.ravel().tolist()):
        if label not in classes:
            raise ValueError(
                f"target {label!r} is no class of the model. {suggest(label, classes)}"
            )
    return np.array([classes.index(x) for x in np.broadcast_to(labels, n_rows)], dtype=int)


def _default_classes(batch: Batch, n_classes: int) -> np.ndarray:
    own = batch.factual_decisions
    if own is None:
        return batch.base_decisions
    if n_classes == 2:
        return np.where(own == UNDECIDED, UNDECIDED, 1 - own)
    same = batch.base_decisions == own
    batch.set_status(same, "same_class", "the model gives it the factual's class; pass target=")
    return np.where(same, UNDECIDED, batch.base_decisions)
