"""What we need to know of a model's library, with the answers that hold for most."""

from __future__ import annotations

import re
from contextlib import contextmanager, nullcontext
from typing import Callable, ContextManager, Dict, Iterator, List, Mapping, Tuple

import numpy as np
from sklearn.base import clone

from ..._compat import is_regressor
from ..._types import Model, ModelInput
from .trees import TreeInputs, Trees

Params = Dict[str, object]  # of an estimator, or the further arguments of its `fit`
# Takes the present seed, and gives the one that this retraining should use.
Reseed = Callable[[object], object]
# Takes a splitter, and gives its folds of these training rows, with copies of a row kept together.
Folds = Callable[[Model], List[Tuple[np.ndarray, np.ndarray]]]
SEED_NAMES = ("random_state", "random_seed", "seed")
# What libraries call the share of rows that they hold out, or their number of folds.
_INNER_SPLIT = re.compile(
    r"(val|valid|validation|holdout|test)_(size|split|frac|ratio|share)|split_ratio|n_splits|folds$"
)


class Library:
    """A library's module overrides the methods in which that library differs."""

    has_default_seed = False  # whether a seed of None means a fixed one
    column_arguments: tuple[str, ...] = ()  # those of its `fit` that list columns by position
    booster_name = ""  # what `fast_paths()` calls `booster_scores`, if the library has those

    # Calling a fitted model

    def predict(self, model: Model, rows: ModelInput) -> ModelInput:
        """The model's answer: labels, scores or values."""
        for method in ("predict", "predict_proba"):
            if hasattr(model, method):
                return getattr(model, method)(rows)
        return model(rows)

    def output(self, model: Model) -> str | None:
        """What that answer is, if the library says: one of the values of `output=`."""
        if hasattr(model, "predict_proba") and not hasattr(model, "predict"):
            return "probability"
        return "value" if is_regressor(model) else None

    def on_arrays(self, estimator: Model) -> Model | None:
        """The same estimator for a plain matrix, past its input checks, if there is such a way."""
        return None

    def booster_scores(self, estimator: Model, is_sparse: bool, inputs: np.ndarray) -> np.ndarray:
        """Its raw scores, for the search. `is_sparse` says whether it normally gets sparse rows."""
        raise NotImplementedError

    def table_scores(
        self, estimator: Model, inputs: TreeInputs
    ) -> Callable[[np.ndarray], np.ndarray] | None:
        """From its columns to its raw scores, for the search, if it looks those up in tables."""
        return None

    def has_trees(self, estimator: Model) -> bool:
        """Whether `trees` can describe it."""
        return False

    def trees(self, estimator: Model, inputs: TreeInputs) -> Trees:
        """Its trees in the common form, for the search. May raise `Unsuitable`."""
        raise NotImplementedError

    def class_names(self, model: Model) -> list[str]:
        """The class of each column of its scores, as text, for a library without `classes_`."""
        return []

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

    def recover(self, fitted: Model, fresh: Model, fit_params: Params) -> list[str]:
        """Put into `fresh` or `fit_params` what only the fitted model shows of its training.

        Returns a sentence on each thing that could not be put back as it was.
        """
        return []

    def lost_training(self, fitted: Model, fit_params: Params) -> list[str]:
        """A sentence on each part of the model's training that its parameters do not describe."""
        return []

    def resolve(self, fitted: Model, fresh: Model) -> None:
        """Give `fresh` the settings that `fitted` chose automatically by the size of its table."""

    def carry(self, fitted: Model, retrained: Model) -> None:
        """Give a retrained model what the user set on the fitted one afterwards."""

    def restate(self, model: Model, fresh: Model, fit_params: Params) -> bool:
        """Like `recover`, but with only what the user set, and nothing learnt from the rows.

        `model` may be unfitted. Returns whether the training needs rows to validate on.
        """
        return False

    def parameter_names(self, estimator: Model) -> list[str]:
        return list(estimator.get_params())

    def has_parameter(self, estimator: Model, name: str) -> bool:
        return name in self.parameter_names(estimator)

    def set_params(self, estimator: Model, params: Mapping[str, object]) -> None:
        """Set exactly these names."""
        estimator.set_params(**params)

    def set_parameter(self, estimator: Model, name: str, value: object) -> None:
        """Set it so that it takes effect, whatever other names it goes by."""
        self.set_params(estimator, {name: value})

    def eased(self, estimator: Model, stretch: float) -> Params:
        """The settings under which it trains on few rows as it would on `stretch` times as many."""
        return {}

    def ignores_seeds(self, estimator: Model) -> bool:
        """Whether it is known to train alike every time. Most may use the global generators."""
        return False

    def is_local(self, estimator: Model) -> bool:
        """Whether it decides by the few training rows near a point, as trees and neighbours do."""
        return False

    def set_seeds(self, estimator: Model, reseed: Reseed) -> None:
        for name, value in sorted(estimator.get_params(deep=False).items()):
            if name in SEED_NAMES and not isinstance(value, str):  # as in "deprecated"
                self.set_params(estimator, {name: reseed(value)})
            elif is_shuffling_splitter(value):
                value.random_state = reseed(value.random_state)

    def confine(self, estimator: Model) -> None:
        """Make it train on one thread, since models train side by side, and leave no trace."""
        params = estimator.get_params(deep=False)
        if params.get("n_jobs") is not None:
            self.set_params(estimator, {"n_jobs": 1})
        if params.get("memory") is not None:  # people's rows would stay in the user's cache
            self.set_params(estimator, {"memory": None})

    # How it copes with the repeated rows of a resample

    def minds_copies(self, estimator: Model) -> bool:
        """Whether repeated rows mislead it, other than by lying on both sides of a split."""
        return False

    def was_validated(self, model: Model) -> bool:
        """Whether the fitted model shows that it stopped by its score on some other rows."""
        return False

    def changes_rows(self, estimator: Model) -> bool:
        """Whether it resamples, so that the later steps of a pipeline get other rows."""
        return False

    def splits_rows(self, estimator: Model) -> bool:
        """Whether it validates on a part of its training rows."""
        params = estimator.get_params(deep=False)
        return "cv" in params or any(_INNER_SPLIT.search(n) and params[n] for n in params)

    def takes_folds(self, estimator: Model) -> bool:
        """Whether `training` can make it use our folds."""
        return False

    def training(self, estimator: Model, folds: Folds | None) -> ContextManager[None]:
        """Settings that hold only during `fit`. `folds` is None where none are needed."""
        return nullcontext()


class Boosting(Library):
    """What the libraries for gradient boosting have in common."""

    has_default_seed = True

    def is_local(self, estimator: Model) -> bool:
        return True

    has_trees = is_local

    def _stopped_early(self, n_trees: int, arguments: str) -> list[str]:
        """What to say of early stopping that we cannot repeat."""
        return [
            f"The {type(self).__name__} model stopped early, at {n_trees} trees, but BetaRCE does "
            f"not know the rule. Every retraining gets {n_trees} trees, whereas yours would each "
            f"stop at another number. Pass fit(..., fit_params={{{arguments}}}) as you did to the "
            "model's fit."
        ]

    def _continued(self, n_trees: int, n_asked: int, argument: str, given: Params) -> list[str]:
        """What to say if there are more trees than the parameters and `given` explain."""
        sentence = (
            f"The {type(self).__name__} model has {n_trees} trees, but its parameters ask for "
            f"{n_asked}, so it was continued from an earlier model. Retrainings would lack those "
            f'trees. Pass fit(..., fit_params={{"{argument}": ...}}) as you did when fitting it.'
        )
        return [sentence] if n_trees > n_asked and given.get(argument) is None else []

    def _unknown_stopping_rule(self, remedy: str) -> ValueError:
        return ValueError(
            f"The {type(self).__name__} model was fitted with early stopping, but does not show "
            "the rule. Its number of trees was learnt from later rows, so a backtest cannot use it "
            f"at a past origin. {remedy}, so that each origin's model stops on rows known by then."
        )


class ArrayEstimator:
    """What `on_arrays` returns. By default it predicts the class with the highest probability."""

    def __init__(self, estimator: Model) -> None:
        self.estimator, self.classes_ = estimator, getattr(estimator, "classes_", None)

    def predict_proba(self, rows: ModelInput) -> np.ndarray:
        raise NotImplementedError

    def predict(self, rows: ModelInput) -> np.ndarray:
        return np.take(self.estimator.classes_, self.predict_proba(rows).argmax(axis=1))


def is_shuffling_splitter(value: object) -> bool:
    splits = hasattr(value, "get_n_splits") and hasattr(value, "random_state")
    return splits and getattr(value, "shuffle", True)


@contextmanager
def temporarily(owner: Model, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)
