"""Robust recourse for CARLA. Nothing here imports CARLA itself."""

from .measure import EmpiricalRobustness
from .recourse import RobustRecourse
from .retraining import catalog_trainer

__all__ = ["EmpiricalRobustness", "RobustRecourse", "catalog_trainer"]
