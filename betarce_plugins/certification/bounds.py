"""Beta bounds and ensemble sizes. This module knows numbers only."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.special import betainc, betaincinv

from .._support import check_choice, check_count, check_share

Votes = TypeVar("Votes", float, np.ndarray)
MAX_MODELS = 10_000
_PSEUDO_COUNTS = {"jeffreys": (0.5, 0.5), "exact": (0.0, 1.0)}


def beta_shape(agreeing: Votes, n_models: int, bound: str) -> tuple[Votes, Votes]:
    """The parameters of the Beta distribution whose quantile is the bound."""
    check_choice("bound", bound, _PSEUDO_COUNTS)
    in_favour, against = _PSEUDO_COUNTS[bound]
    return agreeing + in_favour, n_models - agreeing + against


def lower_bound(
    agreeing: np.ndarray | float, n_models: int, confidence: float, bound: str
) -> np.ndarray:
    """The one-sided lower bound on robustness when `agreeing` of `n_models` keep the class."""
    a, b = beta_shape(np.asarray(agreeing, dtype=float), n_models, bound)
    return np.where(a == 0, 0.0, betaincinv(np.maximum(a, 0.5), b, 1 - confidence))


def max_delta(n_models: int, confidence: float, *, bound: str) -> float:
    """How much can these models certify, if they all agree?

    Args:
        n_models: How many models the test counts.
        confidence: The confidence of the claim.
        bound: "exact" for the holdout guarantee, or "jeffreys" for the paper's.

    Returns:
        The largest delta.

    Raises:
        ValueError: For an argument that is out of range.
    """
    n_models, confidence = check_count("n_models", n_models), check_share("confidence", confidence)
    return float(lower_bound(n_models, n_models, confidence, bound))


def max_confidence(n_models: int, delta: float, *, bound: str) -> float:
    """How surely can these models certify delta, if they all agree?

    Args:
        n_models: How many models the test counts.
        delta: The share of retrained models on which advice must hold.
        bound: "exact" for the holdout guarantee, or "jeffreys" for the paper's.

    Returns:
        The highest confidence.

    Raises:
        ValueError: For an argument that is out of range.
    """
    n_models, delta = check_count("n_models", n_models), check_share("delta", delta)
    return float(1 - betainc(*beta_shape(n_models, n_models, bound), delta))


def min_models(delta: float, confidence: float, *, bound: str) -> int:
    """How many models does a claim take, if they all agree?

    Args:
        delta: The share of retrained models on which advice must hold.
        confidence: The confidence of the claim.
        bound: "exact" for the holdout guarantee, or "jeffreys" for the paper's.

    Returns:
        The fewest models.

    Raises:
        ValueError: For an argument that is out of range.

    Examples:
        >>> min_models(0.9, 0.9, bound="exact")
        22
    """
    return fewest_models(delta, confidence, bound, dissent=0)


def fewest_models(delta: float, confidence: float, bound: str, dissent: int) -> int:
    """The fewest models that support `delta` even if `dissent` of them vote against."""
    delta, confidence = check_share("delta", delta), check_share("confidence", confidence)

    def enough(n_models: int) -> bool:
        return bool(lower_bound(n_models - dissent, n_models, confidence, bound) >= delta)

    too_few, plenty = dissent, dissent + 1
    while not enough(plenty):
        too_few, plenty = plenty, 2 * plenty
    while plenty - too_few > 1:
        middle = (too_few + plenty) // 2
        too_few, plenty = (too_few, middle) if enough(middle) else (middle, plenty)
    return plenty


@dataclass(frozen=True)
class BetaTest:
    """The test of "robustness is at least delta" on the votes of `n_models` models."""

    delta: float
    confidence: float
    n_models: int
    bound: str

    def __post_init__(self) -> None:
        for name in ("delta", "confidence"):
            object.__setattr__(self, name, check_share(name, getattr(self, name)))
        needed = min_models(self.delta, self.confidence, bound=self.bound)
        claim = (
            f"To show that advice holds on a share delta={self.delta} of retrained models, with "
            f"confidence={self.confidence},"
        )
        if max(needed, self.n_models) > MAX_MODELS:
            raise ValueError(
                f"{claim} would take {max(needed, self.n_models):,} models; the limit is "
                f"{MAX_MODELS:,}. Lower delta or confidence."
            )
        if self.n_models < needed:
            reach = max_delta(self.n_models, self.confidence, bound=self.bound)
            raise ValueError(
                f"{claim} needs at least {needed} models, but n_models is {self.n_models}. Use "
                f"more models, or a delta below {reach:.4f}."
            )

    def lower_bound(self, agreeing: np.ndarray | float) -> np.ndarray:
        return lower_bound(agreeing, self.n_models, self.confidence, self.bound)

    def beta_shape(self, agreeing: float) -> tuple[float, float]:
        return beta_shape(agreeing, self.n_models, self.bound)

    @property
    def votes_needed(self) -> int:
        return int(np.argmax(self.lower_bound(np.arange(self.n_models + 1)) >= self.delta))
