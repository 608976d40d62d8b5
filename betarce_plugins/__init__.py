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
from .postprocessor.policy import Policy
from .postprocessor.result import Result
from .review.exposure import Exposure
from .review.follow_up import follow_up
from .review.robustness import empirical_robustness
from .targets import Between, TopShare

__all__ = [
    "AddData",
    "Architecture",
    "Backtest",
    "BetaRCE",
    "BetaRCEWarning",
    "Between",
    "Bootstrap",
    "Constraints",
    "Exposure",
    "LabelNoise",
    "Mixture",
    "ModelMismatchWarning",
    "Policy",
    "Recipe",
    "Refusal",
    "Result",
    "Seed",
    "Subsample",
    "TopShare",
    "Turnover",
    "__version__",
    "backtest",
    "empirical_robustness",
    "follow_up",
    "max_confidence",
    "max_delta",
    "min_models",
]
