"""BetaRCE: validate, search, certify, report."""

from .backtesting import Backtest, backtest
from .estimator import BetaRCE
from .result import Result
from .robustness import empirical_robustness
