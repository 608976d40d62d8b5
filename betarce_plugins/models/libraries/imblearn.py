"""imbalanced-learn: its samplers give the later steps of a pipeline other rows."""

from __future__ import annotations

from ..._types import Model
from .sklearn import ScikitLearn


class ImbalancedLearn(ScikitLearn):
    def n_training_rows(self, model: Model) -> int | None:
        return None  # its ensembles resample inside

    def changes_rows(self, estimator: Model) -> bool:
        return hasattr(estimator, "fit_resample")

    def minds_copies(self, estimator: Model) -> bool:
        # To a cleaner or to SMOTE, a row's copy is its nearest neighbour.
        return self.changes_rows(estimator) and not type(estimator).__name__.startswith("Random")
