"""Compare recourse methods on cost against robustness."""

from .case import Case
from .catalogue import METHODS
from .datasets import Dataset, load_dataset, read_dataset
from .encoded_case import EncodedCase, Query
from .hosts import carla_method, dice_method
from .method import Method, NotApplicable
from .ours import betarce_method
from .ranks import Ranking
from .results import Results
from .runner import run_suite
from .suites import SUITES, Suite

__all__ = [
    "METHODS",
    "SUITES",
    "Case",
    "Dataset",
    "EncodedCase",
    "Method",
    "NotApplicable",
    "Query",
    "Ranking",
    "Results",
    "Suite",
    "betarce_method",
    "carla_method",
    "dice_method",
    "load_dataset",
    "read_dataset",
    "run_suite",
]
