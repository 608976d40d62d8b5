"""Trees in the points' coordinates, as the flat arrays that the kernel walks."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from ...models.libraries.trees import roots_of


class Ensemble(NamedTuple):
    """Each distinct test is stored once: first the cuts on numbers, then the sets of levels.

    Attributes:
        cuts: Sorted within each group. Group `2 j` is on feature `j` and sends a missing value
            right, and group `2 j + 1` sends it left.
        cut_groups: Where each group starts, and the last one ends.
        levels: The slots, as in `Expansion`, that each set sends left. A missing feature `j` has
            the slot `-1 - j`.
        level_sets: Where each set starts, and the last one ends.
        nodes: (splits, 3): the test, the left and the right child. Leaf `i` is the child `~i`.
        values: (leaves, width).
        roots: Of the trees, sum by sum.
        sums: Where each sum's trees start, and the last one's end.
    """

    cuts: np.ndarray
    cut_groups: np.ndarray
    levels: np.ndarray
    level_sets: np.ndarray
    nodes: np.ndarray
    values: np.ndarray
    roots: np.ndarray
    sums: np.ndarray


def distinct_cuts(
    groups: np.ndarray, cuts: np.ndarray, n_features: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Ensemble.cuts` and `cut_groups`, and where each of the given cuts stands in them."""
    order = np.lexsort((cuts, groups))
    groups, cuts = groups[order], cuts[order]
    is_new = np.ones(len(order), dtype=bool)
    is_new[1:] = (groups[1:] != groups[:-1]) | (cuts[1:] != cuts[:-1])
    positions = np.empty(len(order), dtype=int)
    positions[order] = np.cumsum(is_new) - 1
    return cuts[is_new], np.searchsorted(groups[is_new], np.arange(2 * n_features + 1)), positions


def distinct_sets(sets: Sequence[tuple[int, ...]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Ensemble.levels` and `level_sets`, and where each of the given sets stands in them."""
    known: dict[tuple[int, ...], int] = {}
    positions = np.array([known.setdefault(slots, len(known)) for slots in sets], dtype=int)
    levels = np.array([slot for slots in known for slot in slots], dtype=int)
    return levels, starts_of(list(map(len, known))), positions


def starts_of(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(int)


def stacked(parts: Sequence[Ensemble]) -> tuple[Ensemble, np.ndarray]:
    """Their arrays end to end, and where each part's start: (parts + 1, arrays)."""
    starts = np.column_stack([starts_of(list(map(len, arrays))) for arrays in zip(*parts)])
    return Ensemble(*map(np.concatenate, zip(*parts))), starts


def merged(parts: Sequence[Ensemble]) -> Ensemble:
    """One ensemble with all their sums. Retrained models share many of their tests."""
    if len(parts) == 1:
        return parts[0]
    n_groups = len(parts[0].cut_groups) - 1
    groups = [np.repeat(np.arange(n_groups), np.diff(part.cut_groups)) for part in parts]
    cuts, cut_groups, of_cuts = distinct_cuts(
        np.concatenate(groups), np.concatenate([part.cuts for part in parts]), n_groups // 2
    )
    sets = [[tuple(s.tolist()) for s in np.split(p.levels, p.level_sets[1:])[:-1]] for p in parts]
    levels, level_sets, of_sets = distinct_sets([slots for of_part in sets for slots in of_part])
    of_cuts_by_part = np.split(of_cuts, np.cumsum([len(part.cuts) for part in parts]))
    of_sets_by_part = np.split(len(cuts) + of_sets, np.cumsum(list(map(len, sets))))

    nodes, roots = [], []
    first_nodes = roots_of(np.array([len(part.nodes) for part in parts]))
    first_leaves = roots_of(np.array([len(part.values) for part in parts]))
    for i, part in enumerate(parts):
        questions = np.concatenate([of_cuts_by_part[i], of_sets_by_part[i]])[part.nodes[:, 0]]
        children = part.nodes[:, 1:]
        children = children + np.where(children < 0, -first_leaves[i], first_nodes[i])
        nodes.append(np.column_stack([questions, children]).astype(np.int32))
        roots.append((part.roots + first_nodes[i]).astype(np.int32))
    values = np.vstack([part.values for part in parts])
    sums = starts_of(np.concatenate([np.diff(part.sums) for part in parts]))
    return Ensemble(
        cuts, cut_groups, levels, level_sets, np.vstack(nodes), values, np.concatenate(roots), sums
    )
