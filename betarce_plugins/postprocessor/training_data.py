"""What the deployed model was trained on, checked, and the space of its retrainings."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd

from .._support import check_same_order
from .._types import Column, Name, Table
from ..features.schema import Special, declared_codes
from ..models import fit_params
from ..models.cloning import ByCloning, addressed
from ..models.inputs import InputFormat
from ..models.libraries import is_local
from ..models.recipe import Recipe
from ..models.retraining import ByTrainer, LabelFormat, Retraining
from ..models.space import ModelSpace
from .plain import digest_of_table
from .settings import Arguments, resolve_changes


class TrainingData(NamedTuple):
    """As the user gave it."""

    X: Table
    y: Column | None
    sample_weight: Column | None
    fit_params: Mapping[str, object]
    groups: np.ndarray | None = None  # a number for each row
    group_column: Name | None = None  # that they come from
    groups_are_guessed: bool = False

    @property
    def has_one_label(self) -> bool:
        """False for no labels, for several in a row, and for a survival model's pairs."""
        labels = np.asarray(self.y)
        return self.y is not None and labels.shape[1:] in ((), (1,)) and not labels.dtype.names

    def check_order(self, **others: object) -> None:
        """Refuse whatever goes with the rows of `X`, if its index has them in another order."""
        by_row = fit_params.per_row(self.fit_params, len(self.X))
        named = {f"fit_params[{name!r}]": self.fit_params[name] for name in by_row}
        check_same_order(
            {"X": self.X, "y": self.y, "sample_weight": self.sample_weight, **named, **others}
        )

    def labels(self, n_rows: int) -> np.ndarray:
        """An entry for each row. Without `y` they are zeros, which no model gets to see."""
        self.check_order()
        labels = np.zeros(n_rows) if self.y is None else np.asarray(self.y)
        if labels.shape[:1] != (n_rows,):
            raise ValueError(
                f"y must hold one label for each of the {n_rows} rows; got {labels.shape}."
            )
        if not self.has_one_label:
            return labels
        if pd.isna(labels).any():
            raise ValueError("y has missing labels. Drop those rows from X and y.")
        return labels.ravel()

    def weights(self, n_rows: int) -> np.ndarray | None:
        if self.sample_weight is None:
            return None
        weights = np.asarray(self.sample_weight, dtype=float)
        if weights.shape != (n_rows,) or not (weights >= 0).all():
            raise ValueError(
                f"sample_weight must hold a non-negative number for each of {n_rows} rows."
            )
        return weights


def model_space(
    arguments: Arguments, inputs: InputFormat, data: TrainingData, has_classes: bool
) -> ModelSpace:
    X = inputs.schema.align(data.X, "X")
    given = data.fit_params if arguments.trainer else addressed(arguments.model, data.fit_params)
    original = Recipe(
        X,
        data.labels(len(X)),
        sample_weight=data.weights(len(X)),
        schema=inputs.schema,
        row_params=fit_params.per_row(given, len(X)),
        has_classes=has_classes and data.has_one_label,
        is_local=is_local(arguments.model),
        groups=data.groups,
    )
    retraining: Retraining
    if arguments.trainer is not None:
        trainer, label_format = arguments.trainer, _for_trainer(data)
        retraining = ByTrainer(trainer, inputs, original, given, label_format, arguments.model)
    else:
        label_format = _for_clone(data, has_classes)
        retraining = ByCloning(arguments.model, inputs, original, given, label_format)
    return ModelSpace(retraining, original, resolve_changes(arguments.changes))


def _for_trainer(data: TrainingData) -> LabelFormat:
    """An array, unless that would lose the order of the classes or the names of several labels."""
    y, dtype = data.y, getattr(data.y, "dtype", None)
    if getattr(dtype, "ordered", False):
        return partial(pd.Series, dtype=dtype, name=getattr(y, "name", None))
    if isinstance(y, pd.DataFrame) and not data.has_one_label:
        columns, dtypes = y.columns, y.dtypes.to_dict()
        return lambda labels: pd.DataFrame(labels, columns=columns).astype(dtypes)
    return _no_labels if y is None else np.asarray


def _for_clone(data: TrainingData, has_classes: bool) -> LabelFormat:
    if data.y is None:
        return _no_labels
    # A network that regresses on a column would broadcast a flat y into a wrong loss.
    is_column = np.asarray(data.y).ndim == 2 and not has_classes
    return partial(np.expand_dims, axis=1) if is_column else np.asarray


def _no_labels(labels: np.ndarray) -> None:
    return None


@dataclass(frozen=True, eq=False)
class FitArguments:
    """What `fit` got beside the rows, so that `sample_models` and `backtest` cannot lose it.

    Attributes:
        values: The `fit_params`. A saved file leaves them out, since they hold the user's data.
        weights: The `sample_weight`. Likewise.
        rows_digest: Of the training rows.
        groups: A number for each row. A saved file leaves them out too.
    """

    names: Sequence[str] = ()
    weighted: bool = False
    values: Mapping[str, object] | None = None
    weights: np.ndarray | None = None
    rows_digest: str | None = None
    has_row_params: bool = False
    groups: np.ndarray | None = None
    special: Special = None
    learns_rules: bool = True

    @classmethod
    def of(cls, data: TrainingData, special: Special, learns_rules: bool) -> FitArguments:
        weights = None if data.sample_weight is None else np.array(data.sample_weight)
        weighted, given = weights is not None, data.fit_params
        by_row = bool(fit_params.per_row(given, len(data.X)))
        digest = digest_of_table(data.X)
        codes = None if special is None else declared_codes(special)
        return cls(
            list(given), weighted, given, weights, digest, by_row, data.groups, codes, learns_rules
        )

    def fit_params_for(self, X: Table) -> Mapping[str, object]:
        if self.names:
            rows = X if self.has_row_params else None
            self._check_at_hand("fit_params", self.values, rows, f" {list(self.names)}")
        return self.values or {}

    def weights_for(self, X: Table) -> np.ndarray | None:
        if self.weighted:
            self._check_at_hand("sample_weight", self.weights, X)
        return self.weights

    def groups_for(self, X: Table) -> np.ndarray | None:
        self._check_at_hand("groups", self.groups, X)
        return self.groups

    def _check_at_hand(self, name: str, value: object, X: Table | None, keys: str = "") -> None:
        """`X` is None if the value does not depend on the rows."""
        if value is None or (X is not None and self.rows_digest != digest_of_table(X)):
            cause = "a saved file omits" if value is None else "belonged to other rows than X"
            raise ValueError(
                f"fit was given {name}{keys}, which {cause}. Pass {name}= to this call too."
            )
