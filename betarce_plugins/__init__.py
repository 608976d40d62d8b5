"""Counterfactual explanations that survive retraining."""

from ._version import __version__
from .backtesting import Backtest, backtest
from .certification import max_confidence, max_delta, min_models
from .diagnostics.refusals import BetaRCEWarning, ModelMismatchWarning, Refusal
from .features import Constraints
from .models.changes import (
    AddData,
    Architecture,
    Bootstrap,
    LabelNoise,
    Mixture,
    Seed,
    Subsample,
    Turnover,
)
from .models.recipe import Recipe
from .postprocessor.estimator import BetaRCE
from .postprocessor.result import Result
from .review.robustness import empirical_robustness
from .targets import Between

__all__ = [
    "AddData",
    "Architecture",
    "Backtest",
    "BetaRCE",
    "BetaRCEWarning",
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
