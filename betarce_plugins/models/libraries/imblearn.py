"""imbalanced-learn: its samplers give the later steps of a pipeline other rows."""

from __future__ import annotations

from ..._types import Model
from .sklearn import ScikitLearn


class ImbalancedLearn(ScikitLearn):
    def changes_rows(self, estimator: Model) -> bool:
        return hasattr(estimator, "fit_resample")
