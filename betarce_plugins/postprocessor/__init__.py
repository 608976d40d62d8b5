"""BetaRCE: validate, search, certify, report."""

from .backtesting import Backtest, backtest
from .estimator import BetaRCE
from .mismatch import ModelMismatchWarning
from .result import Result
from .robustness import empirical_robustness
