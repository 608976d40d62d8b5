"""skorch: a module that was given as an instance keeps its trained weights in a clone."""

from __future__ import annotations

import copy
import tempfile
from contextlib import ExitStack, contextmanager
from typing import Iterator

import numpy as np

from ..._types import Model, Setting
from .base import Folds, Library, Reseed, temporarily

_REMEDY = "Give skorch the module's class, or pass trainer=fn(X, y, seed)."


class Skorch(Library):
    def recover(self, fitted: Model, fresh: Model, fit_params: dict[str, Setting]) -> list[str]:
        if any(type(callback).__name__ == "LoadInitState" for callback in _callbacks(fresh)):
            raise ValueError(
                "LoadInitState would start every retraining from the deployed network. Drop that "
                "callback, or pass trainer=fn(X, y, seed)."
            )
        for layer in _layers(fresh):
            weights = list(layer.parameters(recurse=False))
            learned = all(weight.requires_grad for weight in weights)
            if weights and not (learned and hasattr(layer, "reset_parameters")):
                raise ValueError(
                    f"skorch was given a module that is now trained, and its "
                    f"{type(layer).__name__} cannot be started from scratch. {_REMEDY}"
                )
        return []

    def has_parameter(self, estimator: Model, name: str) -> bool:
        return name.partition("__")[0] in estimator.get_params()  # module__width need not be set

    def set_seeds(self, estimator: Model, reseed: Reseed) -> None:
        """The weights and the batches come from torch's global generator, which we seed."""
        split = estimator.train_split
        if isinstance(getattr(split, "cv", None), float):
            split.random_state = reseed(split.random_state)

    def confine(self, estimator: Model) -> None:
        estimator.set_params(verbose=0)

    def splits_rows(self, estimator: Model) -> bool:
        return hasattr(estimator.train_split, "check_cv")

    def takes_folds(self, estimator: Model) -> bool:
        return self.splits_rows(estimator)

    @contextmanager
    def training(self, estimator: Model, folds: Folds | None) -> Iterator[None]:
        for layer in _layers(estimator):
            if hasattr(layer, "reset_parameters"):
                layer.reset_parameters()
        with ExitStack() as stack:
            for callback in _callbacks(estimator):
                if hasattr(callback, "dirname"):  # it would overwrite the user's checkpoint
                    scratch = stack.enter_context(tempfile.TemporaryDirectory())
                    stack.enter_context(temporarily(callback, "dirname", scratch))
            if folds is not None:
                split = copy.copy(estimator.train_split)
                # Given two classes, check_cv stratifies if it was asked to.
                split.cv, split.stratified = folds(split.check_cv(np.arange(2)))[:1], False
                stack.enter_context(temporarily(estimator, "train_split", split))
            yield


def _layers(net: Model) -> list[Model]:
    """Those of a module that was given as an instance."""
    is_instance = hasattr(net.module, "modules") and not isinstance(net.module, type)
    return list(net.module.modules()) if is_instance else []


def _callbacks(net: Model) -> list[Model]:
    listed = net.callbacks if isinstance(net.callbacks, (list, tuple)) else []
    return [entry[1] if isinstance(entry, (list, tuple)) else entry for entry in listed]
