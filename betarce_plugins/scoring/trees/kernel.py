"""64 points go down the trees together, as the bits of one word.

A search's points are near each other, so most of a tree is never reached, and a question is
answered for all of them at once. The idea of sets of bits is QuickScorer's (Lucchese et al., 2015).
The inner loops have no branch that depends on the data, as a mispredicted one would cost more.
"""

from __future__ import annotations

from typing import Callable

import numpy as np
from numba import njit

from ..._types import Model
from .ensemble import Ensemble

_BLOCK = 64
_ONE, _BYTE = np.uint64(1), np.uint64(255)
Function = Callable[..., Model]  # before and after numba has compiled it


def _compiled(fastmath: set[str] | bool = False) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        try:
            return njit(cache=True, nogil=True, fastmath=fastmath)(function)
        except RuntimeError:  # numba found no folder to write to, so each process compiles anew
            return njit(nogil=True, fastmath=fastmath)(function)

    return decorate


@_compiled()
def sum_each(
    points: np.ndarray, first_slots: np.ndarray, n_slots: int, stack: Ensemble, starts: np.ndarray
) -> np.ndarray:
    """Like `sum_trees`, for `stacked` ensembles of as many sums each, and the points of each."""
    n_sums = starts[1, 7] - 1
    totals = np.empty((len(points) * n_sums, points.shape[1], stack.values.shape[1]))
    for k in range(len(points)):
        a, b = starts[k], starts[k + 1]
        trees = Ensemble(
            stack.cuts[a[0] : b[0]],
            stack.cut_groups[a[1] : b[1]],
            stack.levels[a[2] : b[2]],
            stack.level_sets[a[3] : b[3]],
            stack.nodes[a[4] : b[4]],
            stack.values[a[5] : b[5]],
            stack.roots[a[6] : b[6]],
            stack.sums[a[7] : b[7]],
        )
        sums = sum_trees(points[k], first_slots, n_slots, trees)
        for s, i, w in np.ndindex(sums.shape):  # a slice's assignment takes seconds to compile
            totals[k * n_sums + s, i, w] = sums[s, i, w]
    return totals


@_compiled()
def sum_trees(
    points: np.ndarray, first_slots: np.ndarray, n_slots: int, trees: Ensemble
) -> np.ndarray:
    """Each sum for each point: (sums, points, width). `first_slots` is -1 for a number."""
    n_sums, width = len(trees.sums) - 1, trees.values.shape[1]
    totals = np.zeros((n_sums, len(points), width))
    go_left = np.empty(len(trees.cuts) + len(trees.level_sets) - 1, np.uint64)
    by_slot = np.zeros(n_slots + points.shape[1], np.uint64)
    # A point is at one node of each tree, so no list of nodes gets longer than this.
    room = _BLOCK * np.max(trees.sums[1:] - trees.sums[:-1]) + 2
    nodes, members = np.empty((3, room), np.int32), np.empty((3, room), np.uint64)
    buckets = np.empty((8, 256))
    for start in range(0, len(points), _BLOCK):
        block = points[start : start + _BLOCK]
        _answer_cuts(block, trees.cuts, trees.cut_groups, go_left)
        _answer_sets(block, first_slots, trees, by_slot, go_left[len(trees.cuts) :])
        everyone = ~np.uint64(0) >> np.uint64(_BLOCK - len(block))
        for s in range(n_sums):
            roots = trees.roots[trees.sums[s] : trees.sums[s + 1]]
            count = _descend(roots, everyone, trees.nodes, go_left, nodes, members)
            for w in range(width):
                out = totals[s, start : start + _BLOCK, w]
                _add_up(nodes[2, :count], members[2, :count], trees.values[:, w], buckets, out)
    return totals


@_compiled()
def _answer_cuts(
    block: np.ndarray, cuts: np.ndarray, groups: np.ndarray, go_left: np.ndarray
) -> None:
    for group in range(len(groups) - 1):
        of_group, answers = cuts[groups[group] : groups[group + 1]], go_left[groups[group] :]
        if len(of_group) == 0:
            continue
        # Mark each point at the first cut that sends it left. All the higher ones do too.
        answers[: len(of_group)] = 0
        previous, first = np.nan, 0
        for i in range(len(block)):
            value = block[i, group // 2]
            if np.isnan(value):
                first = 0 if group % 2 else len(of_group)
            elif value != previous:
                first = np.searchsorted(of_group, value)
            previous = value
            if first < len(of_group):
                answers[first] |= _ONE << np.uint64(i)
        so_far = np.uint64(0)
        for k in range(len(of_group)):
            so_far |= answers[k]
            answers[k] = so_far


@_compiled()
def _answer_sets(
    block: np.ndarray,
    first_slots: np.ndarray,
    trees: Ensemble,
    by_slot: np.ndarray,
    go_left: np.ndarray,
) -> None:
    by_slot[:] = 0
    for j in range(block.shape[1]):
        for i in range(len(block) if first_slots[j] >= 0 else 0):
            slot = -1 - j if np.isnan(block[i, j]) else first_slots[j] + int(block[i, j])
            by_slot[slot] |= _ONE << np.uint64(i)
    for k in range(len(go_left)):
        answer = np.uint64(0)
        for position in range(trees.level_sets[k], trees.level_sets[k + 1]):
            answer |= by_slot[trees.levels[position]]
        go_left[k] = answer


@_compiled()
def _descend(
    roots: np.ndarray,
    everyone: np.uint64,
    table: np.ndarray,
    go_left: np.ndarray,
    nodes: np.ndarray,
    members: np.ndarray,
) -> int:
    """All trees a level at a time. Rows 0 and 1 take turns, and row 2 collects the leaves.

    Indices are unsigned, which spares the check for ones that count from the end.
    """
    now, later, leaves = nodes[0], nodes[1], nodes[2]
    members_now, members_later, members_of_leaves = members[0], members[1], members[2]
    count, n_leaves = np.uint64(len(roots)), np.uint64(0)
    now[:count], members_now[:count] = roots, everyone
    while count:
        n_later = np.uint64(0)
        for i in range(count):
            node = np.uint32(now[i])
            left = members_now[i] & go_left[np.uint32(table[node, 0])]
            for child, part in ((table[node, 1], left), (table[node, 2], members_now[i] ^ left)):
                # Written to both lists, but kept only by the one whose count goes up.
                later[n_later], members_later[n_later] = child, part
                leaves[n_leaves], members_of_leaves[n_leaves] = ~child, part
                n_later += np.uint64((part != 0) & (child >= 0))
                n_leaves += np.uint64((part != 0) & (child < 0))
        now, later, members_now, members_later = later, now, members_later, members_now
        count = n_later
    return int(n_leaves)


@_compiled(fastmath={"reassoc"})  # the leaves' values add up exactly, in any order
def _add_up(
    leaves: np.ndarray,
    members: np.ndarray,
    values: np.ndarray,
    buckets: np.ndarray,
    totals: np.ndarray,
) -> None:
    """A leaf's value goes into one bucket for each byte of its members: 8 additions, not 64."""
    n_bytes = (len(totals) + 7) // 8
    buckets[:] = 0
    for i in range(len(leaves)):
        value, bits = values[np.uint32(leaves[i])], members[i]
        for byte in range(8):
            buckets[byte, (bits >> np.uint64(8 * byte)) & _BYTE] += value
    for byte in range(n_bytes):
        # The upper half of the buckets holds the last point. Folding it down uncovers the next.
        bucket = buckets[byte]
        for bit in range(7, -1, -1):
            half, total = 1 << bit, 0.0
            for k in range(half):
                total += bucket[half + k]
                bucket[k] += bucket[half + k]
            if 8 * byte + bit < len(totals):
                totals[8 * byte + bit] = total
