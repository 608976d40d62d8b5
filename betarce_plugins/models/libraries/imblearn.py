"""imbalanced-learn: its samplers give the later steps of a pipeline other rows."""

from __future__ import annotations

from ..._types import Model
from .sklearn import ScikitLearn


class ImbalancedLearn(ScikitLearn):
    def n_training_rows(self, model: Model) -> int | None:
        return None  # its ensembles resample inside

    def changes_rows(self, estimator: Model) -> bool:
        return hasattr(estimator, "fit_resample")
