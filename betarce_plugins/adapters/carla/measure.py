"""Empirical robustness as a measure for CARLA's `Benchmark`."""

from __future__ import annotations

from typing import Any, Sequence

import pandas as pd

from ...postprocessor.robustness import as_models, empirical_robustness
from .views import FAVOURABLE, Layout, check_mlmodel, labelled


class EmpiricalRobustness:
    """Each counterfactual's share of `models` that give it class 1.

    Args:
        mlmodel: The deployed model, for its columns.
        models: Fresh models, such as those of `RobustRecourse.sample_models`.
    """

    def __init__(self, mlmodel: Any, models: Sequence[Any]) -> None:
        check_mlmodel(mlmodel)
        self.mlmodel = mlmodel
        self.columns = ["Empirical_Robustness"]
        self._models = [labelled(model) for model in as_models(models)]

    def get_evaluation(self, factuals: pd.DataFrame, counterfactuals: pd.DataFrame) -> pd.DataFrame:
        """A row for each counterfactual that was found, with a reset index, as CARLA's have."""
        if len(factuals) != len(counterfactuals):
            raise ValueError(
                "Pass one counterfactual for each factual, with NaN rows for failures."
            )
        found = Layout(self.mlmodel).select(counterfactuals, "counterfactuals").dropna()
        shares = empirical_robustness(found, self._models, FAVOURABLE)
        return pd.DataFrame({self.columns[0]: shares})
