"""Builds each row's ladder of candidates. The voting models cannot be imported here."""

from .costs import MoveCost
from .driver import Search
from .evaluation import Evaluator, Task
from .ladder import Ladder, joint_order
from .realism import Oddness
from .safety import Candidates, SearchModels
from .strategies import HoldoutStrategy, PaperStrategy, Strategy
