"""FLAML: its settings live in a dict that `set_params` does not reach."""

from __future__ import annotations

from typing import Mapping

from ..._types import Model
from .sklearn import ScikitLearn


class Flaml(ScikitLearn):
    def set_params(self, estimator: Model, params: Mapping[str, object]) -> None:
        if hasattr(estimator, "_settings"):
            estimator._settings.update(params)  # noqa: SLF001
        else:
            super().set_params(estimator, params)
