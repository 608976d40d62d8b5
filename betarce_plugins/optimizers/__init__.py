"""Zeroth-order optimizers. They see coordinates and scores, never models or frames."""

from .checks import check_optimizer
from .cma import CMA
from .front_search import FrontSearch
from .growing_spheres import GrowingSpheres
from .protocol import Optimizer, Problem, State

__all__ = [
    "CMA",
    "FrontSearch",
    "GrowingSpheres",
    "Optimizer",
    "Problem",
    "State",
    "check_optimizer",
]
