"""The rows of one call, read and checked, with a status for each that cannot be served."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._support import suggest
from ..features import Encoded
from .fitting import Guide

NO_TARGET = -1


class Batch:
    def __init__(self, guide: Guide, rows: Any, factuals: Any, target: Any, name: str) -> None:
        self._guide = guide
        self.given = guide.schema.align(rows, name)
        self.given_factuals = None
        self.status = np.full(len(self.given), "", dtype=object)
        self.detail = np.full(len(self.given), "", dtype=object)
        if factuals is not None:
            self.given_factuals = guide.schema.align(factuals, "factuals")
            if len(self.given_factuals) != len(self.given):
                raise ValueError(
                    f"There are {len(self.given)} {name} but {len(self.given_factuals)} factuals. "
                    "They pair by position, so repeat a factual for each of its counterfactuals."
                )
        chosen = None if target is None else self._class_positions(target)

        encoded = self._read(self.given, "")
        self.bases, self.repaired = encoded.points, encoded.repaired.any(axis=1)
        self.reject(np.isnan(self.bases).all(axis=1), "no_counterfactual", "the row is empty")
        self.factuals = None
        if self.given_factuals is not None:
            read = self._read(self.given_factuals, " of the factual")
            # Rounding a factual would change what is meant to be immutable.
            unfit = "a cell of the factual does not fit its integer column or one-hot group"
            self.reject(read.repaired.any(axis=1), "invalid_value", unfit)
            self.factuals = read.points
            lacking = np.isnan(self.bases) & ~np.isnan(self.factuals)
            self.bases = np.where(lacking, self.factuals, self.bases)
            self.repaired = self.repaired | lacking.any(axis=1)
        self.base_classes = self._decide(self.bases)
        own = None if self.factuals is None else self._decide(self.factuals)
        self.targets = self._default_targets(own) if chosen is None else chosen

    def __len__(self) -> int:
        return len(self.given)

    @property
    def open(self) -> np.ndarray:
        """The positions of the rows that have no status yet."""
        return np.flatnonzero(self.status == "")

    def reject(self, rows: Any, status: str, detail: str) -> None:
        """Give these rows a status, unless they already have one."""
        positions = np.atleast_1d(np.arange(len(self))[rows] if np.ndim(rows) else rows)
        positions = positions[self.status[positions] == ""]
        self.status[positions], self.detail[positions] = status, detail

    def _read(self, frame: pd.DataFrame, whose: str) -> Encoded:
        schema = self._guide.schema
        encoded = schema.encode(frame)
        for i, j in zip(*np.nonzero(encoded.unreadable)):
            cell = f"{schema.names[j]!r}{whose} is {str(frame[schema.names[j]].iloc[i])!r}"
            if schema.categorical[j]:
                self.reject(i, "unknown_category", f"{cell}, which the training data lacks")
            else:
                self.reject(i, "invalid_value", f"{cell}, which its numeric column cannot hold")
        return encoded

    def _decide(self, points: np.ndarray) -> np.ndarray:
        """The deployed model's classes. Rows whose missing values it refuses get a status."""
        classes = np.full(len(self), NO_TARGET)
        rows = self.open
        patterns: dict[bytes, list[int]] = {}
        for i, holes in zip(rows, np.isnan(points[rows])):
            patterns.setdefault(holes.tobytes(), []).append(i)
        for members in patterns.values():
            try:
                classes[members] = self._guide.deployed.decisions(points[members])[0]
            except Exception as error:
                holes = np.flatnonzero(np.isnan(points[members[0]]))
                if not len(holes):
                    raise
                names = [self._guide.schema.names[j] for j in holes]
                cause = f"the model cannot predict without {names} ({type(error).__name__})"
                self.reject(members, "missing_values", cause)
        return classes

    def _default_targets(self, factual_classes: np.ndarray | None) -> np.ndarray:
        if factual_classes is None:
            return self.base_classes
        if len(self._guide.classifier.classes) == 2:
            return np.where(factual_classes == NO_TARGET, NO_TARGET, 1 - factual_classes)
        same = self.base_classes == factual_classes
        self.reject(same, "same_class", "the model gives it the factual's class; pass target=")
        return np.where(same, NO_TARGET, self.base_classes)

    def _class_positions(self, target: Any) -> np.ndarray:
        return class_positions(target, list(self._guide.classifier.classes), len(self))


def class_positions(target: Any, classes: list[Any], n_rows: int) -> np.ndarray:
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
