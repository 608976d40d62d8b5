"""Empirical robustness as a measure for CARLA's `Benchmark`."""

from __future__ import annotations

from typing import Sequence

import pandas as pd

from ... import empirical_robustness
from ..._types import HostObject, Model
from .views import FAVOURABLE, Layout, check_mlmodel, labelled


class EmpiricalRobustness:
    """Each counterfactual's share of `models` that give it class 1.

    Args:
        mlmodel: The deployed model, for its columns.
        models: Fresh models, such as those of `RobustRecourse.sample_models`.
    """

    def __init__(self, mlmodel: HostObject, models: Sequence[Model]) -> None:
        check_mlmodel(mlmodel)
        self.mlmodel = mlmodel
        self.columns = ["Empirical_Robustness"]
        listed = models if isinstance(models, (list, tuple)) else [models]
        self._models = [labelled(model) for model in listed]
        empirical_robustness(pd.DataFrame(), self._models, FAVOURABLE)  # bad models fail now

    def get_evaluation(self, factuals: pd.DataFrame, counterfactuals: pd.DataFrame) -> pd.DataFrame:
        """Measure counterfactuals, as CARLA's own measures do.

        Args:
            factuals: The rows that were explained.
            counterfactuals: One for each, all NaN for a failure.

        Returns:
            A row for each counterfactual that was found, with a reset index.

        Raises:
            ValueError: If the two differ in length.
        """
        if len(factuals) != len(counterfactuals):
            raise ValueError(
                "Pass one counterfactual for each factual, with NaN rows for failures."
            )
        found = Layout(self.mlmodel).select(counterfactuals, "counterfactuals").dropna()
        shares = empirical_robustness(found, self._models, FAVOURABLE)
        return pd.DataFrame({self.columns[0]: shares})
