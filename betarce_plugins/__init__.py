"""Counterfactual explanations that survive retraining."""

from ._version import __version__
from .certification import max_confidence, max_delta, min_models
from .features import Constraints
from .models.changes import (
    AddData,
    Architecture,
    Bootstrap,
    LabelNoise,
    Mixture,
    Recipe,
    Seed,
    Subsample,
    Turnover,
)
from .postprocessor import (
    Backtest,
    BetaRCE,
    ModelMismatchWarning,
    Refusal,
    Result,
    backtest,
    empirical_robustness,
)
from .targets import Between

__all__ = [
    "AddData",
    "Architecture",
    "Backtest",
    "BetaRCE",
    "Between",
    "Bootstrap",
    "Constraints",
    "LabelNoise",
    "Mixture",
    "ModelMismatchWarning",
    "Recipe",
    "Refusal",
    "Result",
    "Seed",
    "Subsample",
    "Turnover",
    "__version__",
    "backtest",
    "empirical_robustness",
    "max_confidence",
    "max_delta",
    "min_models",
]
