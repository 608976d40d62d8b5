"""BetaRCE: validate, search, certify, report."""

from .estimator import BetaRCE
from .result import Result
from .robustness import empirical_robustness

__all__ = ["BetaRCE", "Result", "empirical_robustness"]
