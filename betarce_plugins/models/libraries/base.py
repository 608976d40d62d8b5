"""What we need to know of a model's library, with the answers that hold for most."""

from __future__ import annotations

from contextlib import contextmanager, nullcontext
from typing import Callable, ContextManager, Iterator, List, Tuple

import numpy as np
from sklearn.base import clone

from ..._compat import is_regressor
from ..._types import ArrayLike, Model, ModelInput, Setting

# Takes a seed as it stands, and gives the one that this retraining should use.
Reseed = Callable[[Setting], Setting]
# Takes a splitter, and gives its folds of these training rows, with copies of a row kept together.
Folds = Callable[[Setting], List[Tuple[np.ndarray, np.ndarray]]]


class Library:
    """A library's module overrides the methods in which that library differs."""

    # Calling a fitted model

    def predict(self, model: Model, rows: ModelInput) -> ArrayLike:
        """The model's own answer."""
        for method in ("predict", "predict_proba"):
            if hasattr(model, method):
                return getattr(model, method)(rows)
        return model(rows)

    def output(self, model: Model) -> str | None:
        """What that answer is, if the library says: one of the values of `output=`."""
        if hasattr(model, "predict_proba") and not hasattr(model, "predict"):
            return "probability"
        return "value" if is_regressor(model) else None

    def column_names(self, model: Model) -> list[str] | None:
        """The columns that it was fitted on, in their order; None for an array's."""
        names = getattr(model, "feature_names_in_", None)
        return None if names is None else [str(name) for name in names]

    def categorical_positions(self, model: Model) -> list[int]:
        """Which of its input columns it treats as categories."""
        return []

    def n_training_rows(self, model: Model) -> int | None:
        """How many rows it was fitted on, if it shows that."""
        return None

    # Retraining it

    def clone(self, estimator: Model) -> Model:
        """An unfitted estimator with the same parameters."""
        return clone(estimator, safe=False)

    def recover(self, fitted: Model, fresh: Model, fit_params: dict[str, Setting]) -> list[str]:
        """Put into `fresh` or `fit_params` what only the fitted model shows of its training.

        Returns a sentence on each thing that could not be put back as it was.
        """
        return []

    def restate(self, model: Model, fresh: Model, fit_params: dict[str, Setting]) -> bool:
        """Like `recover`, but only what the user said, and nothing that `model` learnt from rows.

        `model` may be unfitted. Returns whether the training needs rows to validate on.
        """
        return False

    def parameter_names(self, estimator: Model) -> list[str]:
        return list(estimator.get_params())

    def has_parameter(self, estimator: Model, name: str) -> bool:
        return name in self.parameter_names(estimator)

    def set_parameter(self, estimator: Model, name: str, value: Setting) -> None:
        """Set it so that it takes effect, whatever other names it goes by."""
        estimator.set_params(**{name: value})

    def ignores_seeds(self, estimator: Model) -> bool:
        """Whether it is known to train alike every time. Most may use the global generators."""
        return False

    def is_local(self, estimator: Model) -> bool:
        """Whether it decides by the few training rows near a point, as trees and neighbours do."""
        return False

    def set_seeds(self, estimator: Model, reseed: Reseed) -> None:
        for name, value in sorted(estimator.get_params(deep=False).items()):
            if name in ("random_state", "random_seed"):
                estimator.set_params(**{name: reseed(value)})
            elif is_shuffling_splitter(value):
                value.random_state = reseed(value.random_state)

    def confine(self, estimator: Model) -> None:
        """Make it train on one thread, since models train side by side, and leave no trace."""
        params = estimator.get_params(deep=False)
        if params.get("n_jobs") is not None:
            estimator.set_params(n_jobs=1)
        if params.get("memory") is not None:  # people's rows would stay in the user's cache
            estimator.set_params(memory=None)

    # Its own validation splits, which copies of a resampled row must not straddle

    def changes_rows(self, estimator: Model) -> bool:
        """Whether the later steps of a pipeline get other rows than it did."""
        return False

    def splits_rows(self, estimator: Model) -> bool:
        return "cv" in estimator.get_params(deep=False)

    def takes_folds(self, estimator: Model) -> bool:
        """Whether `training` can make it use our folds."""
        return False

    def training(self, estimator: Model, folds: Folds | None) -> ContextManager[None]:
        """Settings that hold only during `fit`. `folds` is None where none are needed."""
        return nullcontext()


def is_shuffling_splitter(value: Setting) -> bool:
    splits = hasattr(value, "get_n_splits") and hasattr(value, "random_state")
    return splits and getattr(value, "shuffle", True)


@contextmanager
def temporarily(owner: Model, name: str, value: Setting) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def stopped_early(library: str, n_trees: int, arguments: str) -> str:
    """What to say of a booster whose early stopping we cannot repeat."""
    return (
        f"The {library} model stopped early, at {n_trees} trees, but fit was not told how. Every "
        f"retraining gets {n_trees} trees, whereas yours would each stop elsewhere. Pass "
        f"fit(..., fit_params={{{arguments}}}) as you did to its own fit."
    )


def unknown_stopping_rule(library: str, remedy: str) -> ValueError:
    """For a booster that does not show by which rule it stopped."""
    return ValueError(
        f"The {library} model was fitted with early stopping, but does not show the rule. Its "
        "number of trees was learnt from later rows, so a past origin cannot use that. "
        f"{remedy}, and each origin will stop on rows of its own."
    )
