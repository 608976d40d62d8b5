"""Empirical robustness as a measure for CARLA's `Benchmark`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Sequence

import pandas as pd

from ... import empirical_robustness
from ..._types import Model
from .views import FAVOURABLE, Layout, check_mlmodel, check_paired, labelled

if TYPE_CHECKING:
    from carla import MLModel


class EmpiricalRobustness:
    """Each counterfactual's share of `models` that give it class 1.

    Args:
        mlmodel: The deployed model, for its columns.
        models: Fresh models, such as those of `RobustRecourse.sample_models`.
    """

    def __init__(self, mlmodel: MLModel, models: Sequence[Model]) -> None:
        check_mlmodel(mlmodel)
        self.mlmodel = mlmodel
        self.columns = ["Empirical_Robustness"]
        listed = models if isinstance(models, (list, tuple)) else [models]
        self._models = [labelled(model) for model in listed]
        empirical_robustness(pd.DataFrame(), self._models, FAVOURABLE)  # to check the models early

    def get_evaluation(self, factuals: pd.DataFrame, counterfactuals: pd.DataFrame) -> pd.DataFrame:
        """Measure counterfactuals, as CARLA's measures do.

        Args:
            factuals: The rows that were explained.
            counterfactuals: One for each, all NaN for a failure.

        Returns:
            A row for each counterfactual that was found, with a reset index.

        Raises:
            ValueError: If the two differ in length.
        """
        check_paired(factuals, counterfactuals)
        found = Layout(self.mlmodel).select(counterfactuals, "counterfactuals").dropna()
        shares = empirical_robustness(found, self._models, FAVOURABLE)
        return pd.DataFrame({self.columns[0]: shares})
