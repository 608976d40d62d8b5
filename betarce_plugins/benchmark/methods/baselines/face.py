"""FACE (Poyiadzi et al., 2020): the shortest dense path through the training rows."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

from ..encoded_case import Query
from .shared import BaselineCase, first, for_each_factual

_NEIGHBOURS = 15
_DENSITY_ROWS = 300


class DensityGraph:
    """Nearest-neighbour edges that weigh `length * -log(density at the midpoint)`."""

    def __init__(self, rows: np.ndarray, n_neighbours: int = _NEIGHBOURS) -> None:
        self._rows = rows
        self._index = NearestNeighbors(n_neighbors=min(n_neighbours, len(rows) - 1)).fit(rows)
        lengths, self._neighbours = self._index.kneighbors()
        self._bandwidth = float(lengths.mean()) or 1.0
        self._kernel_centres = rows[:: 1 + len(rows) // _DENSITY_ROWS]
        edges = zip(rows, self._neighbours)
        self._weights = np.array([self._weigh(row, rows[others]) for row, others in edges])

    def _weigh(self, start: np.ndarray, ends: np.ndarray) -> np.ndarray:
        squares = cdist((start + ends) / 2, self._kernel_centres, "sqeuclidean")
        # A mean of kernels that peak at 1 is at most 1, so no weight is negative.
        density = np.exp(-squares / (2 * self._bandwidth**2)).mean(axis=1)
        return np.linalg.norm(ends - start, axis=1) * -np.log(density + 1e-300) + 1e-12

    def path_lengths(self, x: np.ndarray) -> np.ndarray:
        """From `x` to each row; infinite where there is no path."""
        entries = self._index.kneighbors(x[None], return_distance=False)
        heads = np.vstack([self._neighbours, entries])
        weights = np.vstack([self._weights, self._weigh(x, self._rows[entries[0]])])
        tails = np.repeat(np.arange(len(heads)), heads.shape[1])
        graph = csr_matrix((weights.ravel(), (tails, heads.ravel())), shape=(len(heads),) * 2)
        return dijkstra(graph, directed=False, indices=len(heads) - 1)[:-1]


@for_each_factual
def face(encoded: BaselineCase, query: Query, threshold: float | None) -> np.ndarray | None:
    """The end of the shortest path to a row whose probability exceeds `threshold`."""
    lengths = encoded.case.shared("face", lambda: DensityGraph(encoded.train)).path_lengths(query.x)
    reachable = np.flatnonzero(np.isfinite(lengths) & (encoded.train_classes == query.target))
    ends = encoded.project(encoded.train[reachable[np.argsort(lengths[reachable])]], query)
    return next(iter(first(ends, lambda b: encoded.accepts(b, query, threshold or 0.5))), None)
