"""Replaying the user's history: would certified advice have survived the real retrainings?"""

from .history import Backtest
from .replay import backtest
