"""One form for the trees of every library, in the columns that the estimator is given."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping

import numpy as np

from ..._compat import Protocol
from ..._types import ModelInput

LEAF = -1


class TreeInputs(Protocol):
    """What the steps in front of a tree ensemble give it."""

    is_sparse: bool

    def each_level(self) -> tuple[ModelInput, np.ndarray]:
        """Rows that show every level of every category, as it gets them and as numbers."""


@dataclass(frozen=True, eq=False)
class Trees:
    """All nodes of an ensemble, numbered across its trees. A constant term is left out.

    Attributes:
        roots: Each tree's first node.
        outputs: Which sum each tree adds to, such as a class's.
        left: Each node's left child, or `LEAF`.
        right: Its right child.
        column: What it splits on.
        cut: A value goes left if it is at most this.
        missing_left: Whether a missing value does.
        values: (nodes, width): what a leaf adds. A forest's leaves hold several classes' shares.
        left_values: For a node that splits on categories instead, those that go left.
        zero_is_missing: For each node, or for all: whether a zero goes where a missing value does.
        are_shares: Whether the sums are the probabilities of all classes but the first.
    """

    roots: np.ndarray
    outputs: np.ndarray
    left: np.ndarray
    right: np.ndarray
    column: np.ndarray
    cut: np.ndarray
    missing_left: np.ndarray
    values: np.ndarray
    left_values: Mapping[int, np.ndarray] = field(default_factory=dict)
    zero_is_missing: np.ndarray | bool = False
    are_shares: bool = False


def numbered_throughout(children: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Turn children that each tree counts from its root into numbers across all the trees."""
    return np.where(children < 0, LEAF, children + np.repeat(roots_of(sizes), sizes))


def roots_of(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes) - sizes


def cut_before_rounding(cut: np.ndarray) -> np.ndarray:
    """The float64 cut for a library that rounds a value to float32 before it compares."""
    with np.errstate(over="ignore", invalid="ignore"):
        nearest = cut.astype(np.float32)
        below = np.where(nearest > cut, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))


def set_bits(words: np.ndarray) -> np.ndarray:
    """The members of a set that is stored in 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
