"""Fast stand-ins for the scores of common models. They guide the search and decide nothing."""

from __future__ import annotations

import warnings
from typing import Any, Callable, Sequence

import numpy as np
from scipy import sparse

from ..classifier import Classifier
from ..feed import Feed
from .heads import head_for
from .preprocessing import Expansion, dense

__all__ = ["Expansion", "fuse"]

_WIDEST_EXPANSION = 2000
# A point exactly on a tree's split can fall either way after differently rounded scaling.
_SHARE_THAT_MUST_MATCH = 0.97

Path = Callable[[np.ndarray], np.ndarray]


def fuse(
    classifiers: Sequence[Classifier], feed: Feed, expansion: Expansion, probes: np.ndarray
) -> list[Path | None]:
    """For each model, a function from expanded points to its logits; None if none matches it."""
    if feed.transform is not None or expansion.width > _WIDEST_EXPANSION:
        return [None] * len(classifiers)
    probes = np.where(np.isnan(probes), feed.schema.low, probes)
    basis, rows, expanded = feed(expansion.basis()), feed(probes), expansion(probes)
    paths: list[Path | None] = []
    for classifier in classifiers:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                path = _build(classifier, expansion, basis.copy(), rows.copy(), expanded)
        except Exception:  # whatever surprises us in a model, its own methods still work
            path = None
        paths.append(path)
    return paths


def _build(
    classifier: Classifier, expansion: Expansion, basis: Any, rows: Any, expanded: np.ndarray
) -> Path | None:
    steps, estimator = _split(classifier.model)
    head = head_for(estimator, classifier)
    if head is None:
        return None
    expected = classifier.own_logits(rows.copy())
    for step in steps:
        basis, rows = step.transform(basis), step.transform(rows)
    affine = expansion.solve(dense(basis))
    if not np.allclose(affine(expanded), dense(rows), rtol=1e-5, atol=1e-5):
        return None
    path = head.after(affine, sparse.issparse(rows))
    found = path(expanded)
    matches = np.isclose(_relative(found), _relative(expected), rtol=1e-3, atol=1e-3).all(axis=1)
    # Where probabilities saturate, the fused logits are the finer ones.
    matches |= (np.ptp(expected, axis=1) > 8) & (found.argmax(axis=1) == expected.argmax(axis=1))
    return path if matches.mean() >= _SHARE_THAT_MUST_MATCH else None


def _relative(logits: np.ndarray) -> np.ndarray:
    return logits - logits.max(axis=1, keepdims=True)


def _split(model: Any) -> tuple[list[Any], Any]:
    """The transformers of a pipeline, and the estimator that scores their output."""
    steps: list[Any] = []
    while True:
        if hasattr(model, "steps"):
            steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
            model = model.steps[-1][1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif type(model).__name__ in ("FixedThresholdClassifier", "TunedThresholdClassifierCV"):
            model = getattr(model, "estimator_", model.estimator)
        else:
            return steps, model
