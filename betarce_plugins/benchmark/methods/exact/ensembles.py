"""Tree ensembles in a programme, with a binary for each split that the factual can cross.

The formulation is that of Kantchelian et al. (2016) and Mišić (2020).
"""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

import numpy as np
from scipy.special import softmax

from ...._types import Model, ModelInput
from ....models.fast_paths import Unsuitable
from ....models.libraries import is_known, library_of
from ....models.libraries.trees import LEAF, Trees
from ...data.encoding import ROUND_TRIP_ERROR
from .moves import Moves
from .programme import Sum, total

# For each column and cut that is within reach, the variable that says whether it is crossed.
Crossings = Mapping["tuple[int, float]", int]


class Ensemble(NamedTuple):
    """Trees whose leaves add up to a score for each class: a probability, or else a logit."""

    trees: Trees
    scores: np.ndarray  # (nodes, classes)
    offsets: np.ndarray

    @classmethod
    def guessed(cls, estimator: Model, vectors: np.ndarray) -> Ensemble | None:
        """What the model's trees suggest. The caller must check it against the model."""
        library = library_of(estimator)
        if not (is_known(estimator) and library.has_trees(estimator)):
            return None
        try:
            trees = library.trees(estimator, _PlainNumbers())
        except Unsuitable:
            return None
        expected = estimator.predict_proba(vectors).astype(float)
        n_classes = expected.shape[1]
        if trees.are_shares:  # the first class gets what the others leave
            scores = np.column_stack([-trees.values.sum(axis=1), trees.values])
            return cls(trees, scores, np.eye(n_classes)[0])
        # With two classes there is one sum, which belongs to the second.
        width, scores = trees.values.shape[1], np.zeros((len(trees.left), n_classes))
        first = n_classes - (trees.outputs.max() + 1) * width
        for root, output in zip(trees.roots, trees.outputs):
            leaves, start = _leaves(trees, root), first + output * width
            scores[leaves, start : start + width] = trees.values[leaves]
        # Each library stores its constant term another way, so it is read off the model's answers.
        logs = np.log(np.maximum(expected, np.finfo(float).tiny))
        lacking = logs - cls(trees, scores, np.zeros(n_classes)).sums(vectors)
        return cls(trees, scores, np.median(lacking - lacking[:, :1], axis=0))

    def probabilities(self, vectors: np.ndarray) -> np.ndarray:
        sums = self.sums(vectors)
        return sums if self.trees.are_shares else softmax(sums, axis=1)

    def leads(self, moves: Moves, crossings: Crossings, target: int, margin: float) -> list[Sum]:
        """For each other class, a sum that is positive where the target leads by these log-odds."""
        leaves, are_reached = self._add_leaves(moves, crossings)
        others = np.eye(len(self.offsets))[np.arange(len(self.offsets)) != target]
        odds, margin = (np.exp(margin), 0) if self.trees.are_shares else (1, margin)
        contrasts = np.eye(len(self.offsets))[target] - odds * others
        return [
            Sum(are_reached, self.scores[leaves] @ contrast, self.offsets @ contrast - margin)
            for contrast in contrasts
        ]

    def sums(self, vectors: np.ndarray) -> np.ndarray:
        trees = self.trees
        nodes = np.tile(trees.roots, (len(vectors), 1))
        while (trees.left[nodes] != LEAF).any():
            cells = np.take_along_axis(vectors, trees.column[nodes].clip(0), axis=1)
            below = np.where(cells <= trees.cut[nodes], trees.left[nodes], trees.right[nodes])
            nodes = np.where(trees.left[nodes] == LEAF, nodes, below)
        return self.scores[nodes].sum(axis=1) + self.offsets

    def _add_leaves(self, moves: Moves, crossings: Crossings) -> tuple[np.ndarray, np.ndarray]:
        """The leaves within reach, and for each a variable that is 1 if the vector ends there."""
        trees, programme, variables = self.trees, moves.programme, {}

        def below(node: int) -> np.ndarray:
            if trees.left[node] == LEAF:
                variables[node] = programme.variables(1)
                return variables[node]
            column, cut = trees.column[node], trees.cut[node]
            near, far = trees.left[node], trees.right[node]
            near, far = (near, far) if moves.start[column] <= cut else (far, near)
            if (column, cut) not in crossings:
                return below(near)
            stays, goes, is_crossed = below(near), below(far), crossings[column, cut]
            programme.require(total(stays), total(is_crossed), most=1)
            programme.require(total(goes), total(is_crossed, -1), most=0)
            return np.append(stays, goes)

        for root in trees.roots:
            programme.require(total(below(root)), least=1, most=1)
        return np.array(list(variables)), np.concatenate(list(variables.values()))


def add_crossings(moves: Moves, ensembles: Sequence[Ensemble]) -> Crossings:
    """Let each coordinate move to the nearest real value beyond each of its cuts."""
    is_split = np.concatenate([each.trees.left != LEAF for each in ensembles])
    columns = np.concatenate([each.trees.column for each in ensembles])[is_split]
    all_cuts = np.concatenate([each.trees.cut for each in ensembles])[is_split]
    crossings = {}
    for i, start in enumerate(moves.start):
        cuts = np.unique(all_cuts[columns == i])
        if i >= len(moves.encoding.numbers):  # a category may be entered even if no tree asks
            cuts = np.append(cuts, 0.5)
        firsts = []
        for sign, ahead in ((1, cuts[cuts >= start]), (-1, cuts[cuts < start])):
            values = _beyond(moves, i, ahead, sign)
            is_allowed = (moves.lower[i] <= values) & (values <= moves.upper[i])
            lengths, which = np.unique(np.abs(values[is_allowed] - start), return_inverse=True)
            steps = moves.add(i, sign * np.diff(lengths, prepend=0), 1, whole=True)
            for earlier, later in zip(steps, steps[1:]):
                moves.programme.require(total(earlier), total(later, -1), least=0)
            crossings.update({(i, cut): step for cut, step in zip(ahead[is_allowed], steps[which])})
            firsts.append(steps[:1])
        moves.programme.require(total(np.concatenate(firsts)), most=1)  # up or down, not both
    return crossings


def _beyond(moves: Moves, coordinate: int, cuts: np.ndarray, sign: int) -> np.ndarray:
    """The nearest value on the feature's grid that is above each cut, or else at most that."""
    encoding, grid = moves.encoding, moves.region.grid
    if coordinate >= len(encoding.numbers):
        candidates = np.tile([[0.0], [1.0]], len(cuts))
    else:
        j, points = encoding.numbers[coordinate], np.tile(moves.region.home, (len(cuts), 1))
        # The harness takes a smaller move than this for no move at all.
        nudged = cuts + sign * 2 * ROUND_TRIP_ERROR
        points[:, j] = nudged * encoding.schema.scale[j] + encoding.schema.low[j]
        snapped = [grid.snap(points, rounding) for rounding in (np.floor, np.ceil)]
        candidates = encoding.vectors(np.array(snapped))[..., coordinate]
    is_across = (candidates > cuts) == (sign > 0)
    return sign * np.where(is_across, sign * candidates, np.inf).min(axis=0)


def _leaves(trees: Trees, node: int) -> list[int]:
    if trees.left[node] == LEAF:
        return [node]
    return _leaves(trees, trees.left[node]) + _leaves(trees, trees.right[node])


class _PlainNumbers:
    """What a model on the harness's vectors is given."""

    is_sparse = False

    def each_level(self) -> tuple[ModelInput, np.ndarray]:
        raise Unsuitable("the model encodes categories itself")
