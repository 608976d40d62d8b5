"""BetaRCE: validate, search, certify, report."""

from .estimator import BetaRCE
from .mismatch import ModelMismatchWarning
from .result import Result
from .robustness import empirical_robustness
