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
)
from .postprocessor import BetaRCE, ModelMismatchWarning, Result, empirical_robustness
from .targets import Between

__all__ = [
    "AddData",
    "Architecture",
    "BetaRCE",
    "Between",
    "Bootstrap",
    "Constraints",
    "LabelNoise",
    "Mixture",
    "ModelMismatchWarning",
    "Recipe",
    "Result",
    "Seed",
    "Subsample",
    "__version__",
    "empirical_robustness",
    "max_confidence",
    "max_delta",
    "min_models",
]
