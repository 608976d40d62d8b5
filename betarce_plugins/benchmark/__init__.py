"""Compare recourse methods on cost against robustness."""

from .analysis.ranks import Ranking
from .analysis.results import Results
from .data.datasets import Dataset, load_dataset, read_dataset
from .methods.carla import carla_method
from .methods.case import Case, Method
from .methods.catalogue import METHODS
from .methods.dice import dice_method
from .methods.encoded_case import EncodedCase, Query
from .methods.ours import betarce_method
from .running.runner import run_suite
from .running.suites import SUITES, Suite
from .vocabulary import NotApplicable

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
