"""Building a stand-in for a model's scores, and checking it against the model."""

from __future__ import annotations

from functools import partial
from typing import Sequence

import numpy as np
from scipy import sparse

from .._types import ModelInput
from ..models.fast_paths import Trial, Unsuitable, try_path
from ..models.inputs import InputFormat
from ..models.pipelines import transformers
from .heads import Head, head_for
from .own_scores import OwnScores
from .preprocessing import AffineMap, Expansion, dense

_WIDEST_EXPANSION = 2000  # the dense map has the square of this many cells for each model


def build_stand_ins(
    models: Sequence[OwnScores],
    inputs: InputFormat,
    expansion: Expansion,
    probes: np.ndarray,
    probe_scores: Sequence[np.ndarray],
) -> list[Trial[Head]]:
    """For each model, a function from expanded points to scores that matches its own."""
    if inputs.transform is not None:
        return [Trial(None, "the rows pass through transform=")] * len(models)
    if expansion.width > _WIDEST_EXPANSION:
        reason = f"the one-hot table would have over {_WIDEST_EXPANSION:,} columns"
        return [Trial(None, reason)] * len(models)
    complete = ~np.isnan(probes).any(axis=1)
    rows = inputs.from_points(np.vstack([expansion.basis(), probes[complete]]))
    expanded = expansion(probes[complete])
    return [
        try_path(partial(_build, own, expansion, rows.copy(), expanded, scores[complete]))
        for own, scores in zip(models, probe_scores)
    ]


def _build(
    own: OwnScores,
    expansion: Expansion,
    rows: ModelInput,
    expanded: np.ndarray,
    expected: np.ndarray,
) -> Head:
    """`rows` are the expansion's basis, then the probes for which `expected` holds."""
    head = head_for(own)
    for step in transformers(own.predictor.model):
        rows = step.transform(rows)
    of_basis, of_probes = np.split(dense(rows), [-len(expanded)])
    affine = expansion.solve(of_basis)
    if not np.allclose(affine(expanded), of_probes, rtol=1e-5, atol=1e-5):
        raise Unsuitable("the preprocessing does more than scale and encode")
    # The head is checked on the real transformers' output: after our differently rounded scaling,
    # a point that lies exactly on a tree's split may fall to the other side.
    identity = AffineMap(np.eye(of_probes.shape[1]), np.zeros(of_probes.shape[1]))
    found = head.after(identity, sparse.issparse(rows))(of_probes)
    if not own.match(own.from_raw(found), expected):
        raise Unsuitable("the stand-in's scores differ from the model's own")
    return head.after(affine, sparse.issparse(rows))
