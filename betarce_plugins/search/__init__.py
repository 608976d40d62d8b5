"""Scores, the lock-step driver and the ladder. Nothing here sees the certification models."""

from .anchors import AnchorPool
from .driver import Search, Task
from .ladder import Ladder
from .scores import Aim, SafetyScore
