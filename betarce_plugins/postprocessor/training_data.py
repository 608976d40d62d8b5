"""What the deployed model was trained on, checked, and the space of its retrainings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd

from .._support import check_same_order
from .._types import ArrayLike, Setting, Table
from ..models import fit_params
from ..models.changes import Recipe
from ..models.inputs import InputFormat
from ..models.libraries import is_local
from ..models.retraining import ByCloning, ByTrainer, Retraining, addressed
from ..models.space import ModelSpace
from .plain import digest_of_table
from .settings import Arguments, resolve_changes


class TrainingData(NamedTuple):
    """As the user gave it."""

    X: Table
    y: ArrayLike
    sample_weight: ArrayLike
    fit_params: Mapping[str, Setting]

    def check_order(self, **others: ArrayLike) -> None:
        """Refuse whatever goes with the rows of `X`, if its index has them in another order."""
        by_row = fit_params.per_row(self.fit_params, len(self.X))
        named = {f"fit_params[{name!r}]": self.fit_params[name] for name in by_row}
        check_same_order(
            {"X": self.X, "y": self.y, "sample_weight": self.sample_weight, **named, **others}
        )

    def labels(self, n_rows: int) -> np.ndarray:
        self.check_order()
        labels = np.asarray(self.y)
        if labels.shape not in ((n_rows,), (n_rows, 1)):
            raise ValueError(
                f"y must hold one label for each of the {n_rows} rows; got {labels.shape}."
            )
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
        has_classes=has_classes,
        is_local=is_local(arguments.model),
    )
    retraining: Retraining
    if arguments.trainer is not None:
        retraining = ByTrainer(arguments.trainer, inputs, original, given)
    else:
        # A network that regresses on a column would broadcast a flat y into a wrong loss.
        y_shape = (-1, 1) if np.ndim(data.y) == 2 and not has_classes else (-1,)
        retraining = ByCloning(arguments.model, inputs, original, given, y_shape)
    return ModelSpace(retraining, original, resolve_changes(arguments.changes))


@dataclass(frozen=True, eq=False)
class FitArguments:
    """What `fit` got beside the rows, so that `sample_models` cannot lose it.

    Attributes:
        values: The `fit_params`. A saved file leaves them out, since they hold the user's data.
        weights: The `sample_weight`. Likewise.
        rows_digest: Of the training rows, if the weights or some values have an entry for each.
    """

    names: Sequence[str] = ()
    weighted: bool = False
    values: Mapping[str, Setting] | None = None
    weights: np.ndarray | None = None
    rows_digest: str | None = None
    has_row_params: bool = False

    @classmethod
    def of(cls, data: TrainingData) -> FitArguments:
        weights = None if data.sample_weight is None else np.array(data.sample_weight)
        weighted, given = weights is not None, data.fit_params
        by_row = bool(fit_params.per_row(given, len(data.X)))
        digest = digest_of_table(data.X) if weighted or by_row else None
        return cls(list(given), weighted, given, weights, digest, by_row)

    def fit_params_for(self, X: Table) -> Mapping[str, Setting]:
        if not self.names:
            return {}
        if self.values is None or (self.has_row_params and self.rows_digest != digest_of_table(X)):
            cause = "a saved file omits" if self.values is None else "belong to other rows than X"
            raise ValueError(
                f"fit was given the fit_params {list(self.names)}, which {cause}. Pass fit_params=."
            )
        return self.values

    def weights_for(self, X: Table) -> np.ndarray | None:
        if self.weighted and self.rows_digest != digest_of_table(X):
            cause = "a saved file omits" if self.weights is None else "belongs to other rows than X"
            raise ValueError(
                f"fit was given sample_weight, which {cause}. Pass sample_weight=, with a weight "
                "for each row of X."
            )
        return self.weights
