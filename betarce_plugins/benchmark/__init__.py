"""Compare recourse methods on cost against robustness."""

from .case import Case
from .datasets import Dataset, load_dataset, read_dataset
from .hosts import carla_method, dice_method
from .method import Method, NotApplicable
from .ours import betarce_method
from .results import Results
from .runner import run_suite
from .suites import METHODS, SUITES, Suite

__all__ = [
    "METHODS",
    "SUITES",
    "Case",
    "Dataset",
    "Method",
    "NotApplicable",
    "Results",
    "Suite",
    "betarce_method",
    "carla_method",
    "dice_method",
    "load_dataset",
    "read_dataset",
    "run_suite",
]
