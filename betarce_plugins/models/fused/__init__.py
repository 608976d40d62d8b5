"""Fast stand-ins for the scores of common models. They guide the search and decide nothing."""

from __future__ import annotations

import warnings
from typing import Any, Callable, Sequence

import numpy as np
from scipy import sparse

from ..classifier import Classifier
from ..feed import Feed
from ..pipelines import final_estimator, transformers
from .heads import head_for
from .preprocessing import AffineMap, Expansion, dense

_WIDEST_EXPANSION = 2000

Path = Callable[[np.ndarray], np.ndarray]


def fuse(
    classifiers: Sequence[Classifier],
    feed: Feed,
    expansion: Expansion,
    probes: np.ndarray,
    own_logits: Sequence[np.ndarray],
) -> list[Path | None]:
    """For each model, a function from expanded points to logits; None if none matches its own."""
    complete = ~np.isnan(probes).any(axis=1)
    if feed.transform is not None or expansion.width > _WIDEST_EXPANSION:
        return [None] * len(classifiers)
    rows = feed(np.vstack([expansion.basis(), probes[complete]]))
    expanded = expansion(probes[complete])
    paths: list[Path | None] = []
    for classifier, expected in zip(classifiers, own_logits):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                path = _build(classifier, expansion, rows.copy(), expanded, expected[complete])
        except Exception:  # whatever surprises us in a model, its own methods still work
            path = None
        paths.append(path)
    return paths


def _build(
    classifier: Classifier,
    expansion: Expansion,
    rows: Any,
    expanded: np.ndarray,
    expected: np.ndarray,
) -> Path | None:
    """`rows` are the expansion's basis, then the probes for which `expected` holds."""
    head = head_for(final_estimator(classifier.model), classifier)
    if head is None:
        return None
    for step in transformers(classifier.model):
        rows = step.transform(rows)
    of_basis, of_probes = np.split(dense(rows), [-len(expanded)])
    affine = expansion.solve(of_basis)
    if not np.allclose(affine(expanded), of_probes, rtol=1e-5, atol=1e-5):
        return None
    # The head is checked on the real transformers' output: after our differently rounded scaling,
    # a point that lies exactly on a tree's split may fall to the other side.
    identity = AffineMap(np.eye(of_probes.shape[1]), np.zeros(of_probes.shape[1]))
    found = head.after(identity, sparse.issparse(rows))(of_probes)
    matches = np.isclose(_relative(found), _relative(expected), rtol=1e-3, atol=1e-3).all(axis=1)
    # Where probabilities saturate, the fused logits are the finer ones.
    matches |= (np.ptp(expected, axis=1) > 7) & (found.argmax(axis=1) == expected.argmax(axis=1))
    return head.after(affine, sparse.issparse(rows)) if matches.all() else None


def _relative(logits: np.ndarray) -> np.ndarray:
    return logits - logits.max(axis=1, keepdims=True)
