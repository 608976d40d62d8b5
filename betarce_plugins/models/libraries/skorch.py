"""skorch: a module that was given as an instance keeps its trained weights in a clone."""

from __future__ import annotations

import copy
import os
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from typing import Iterator

import numpy as np

from ..._types import Model
from ..pipelines import flattened
from .base import Folds, Library, Params, Reseed, temporarily

_REMEDY = "Give skorch the module's class, or pass trainer=fn(X, y, seed)."


class Skorch(Library):
    def recover(self, fitted: Model, fresh: Model, fit_params: Params) -> list[str]:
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

    def clone(self, estimator: Model) -> Model:
        fresh = super().clone(estimator)
        if isinstance(fresh.callbacks, (list, tuple)):  # a class would bring its default paths
            fresh.callbacks = list(map(_as_instance, fresh.callbacks))
        return fresh

    def has_parameter(self, estimator: Model, name: str) -> bool:
        return name.partition("__")[0] in estimator.get_params()  # module__width need not be set

    def set_seeds(self, estimator: Model, reseed: Reseed) -> None:
        """The weights and the batches come from torch's global generator, which we seed."""
        split = estimator.train_split
        if isinstance(getattr(split, "cv", None), float):
            split.random_state = reseed(split.random_state)

    def confine(self, estimator: Model) -> None:
        estimator.set_params(verbose=0)
        if isinstance(estimator.callbacks, (list, tuple)):
            entries = zip(estimator.callbacks, _callbacks(estimator))
            # A logger would add every retraining to the user's experiment.
            estimator.callbacks = [entry for entry, callback in entries if not _is_logger(callback)]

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
            for owner in (estimator, *_callbacks(estimator)):
                for name, place in _scratch_places(owner, stack).items():
                    stack.enter_context(temporarily(owner, name, place))
            if folds is not None:
                split = copy.copy(estimator.train_split)
                # Given two classes, check_cv stratifies if it was asked to.
                split.cv, split.stratified = folds(split.check_cv(np.arange(2)))[:1], False
                stack.enter_context(temporarily(estimator, "train_split", split))
            yield


def _layers(net: Model) -> list[Model]:
    """The layers of every module that was given as an instance, as in `module__body=`."""
    nn, layers = sys.modules["torch"].nn, []
    names = [name for name in vars(net) if not name.startswith("_") and not name.endswith("_")]
    for value in flattened([getattr(net, name) for name in names]):
        if isinstance(value, nn.Parameter):
            layers.append(nn.ParameterList([value]))
        elif isinstance(value, nn.Module):
            layers += value.modules()
    return layers


def _scratch_places(owner: Model, stack: ExitStack) -> dict[str, str]:
    """A checkpoint's paths in a temporary folder. The net may hold some, as `callbacks__...`."""
    places = {}
    for name, value in vars(owner).items():
        setting = name.rpartition("__")[2]
        if setting == "dirname":
            places[name] = stack.enter_context(tempfile.TemporaryDirectory())
        elif setting == "fn_prefix":
            places[name] = os.path.basename(value)
        elif setting.startswith("f_") and value is not None:  # a full path would skip the folder
            places[name] = setting
    return places


def _as_instance(entry: object) -> object:
    if isinstance(entry, (list, tuple)):
        return entry[0], _as_instance(entry[1])
    return entry() if isinstance(entry, type) and "Checkpoint" in entry.__name__ else entry


def _is_logger(callback: Model) -> bool:
    kind = type(callback)
    return kind.__module__.startswith("skorch.") and kind.__name__.endswith(("Logger", "Board"))


def _callbacks(net: Model) -> list[Model]:
    listed = net.callbacks if isinstance(net.callbacks, (list, tuple)) else []
    return [entry[1] if isinstance(entry, (list, tuple)) else entry for entry in listed]
