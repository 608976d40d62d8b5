"""Does the deployed model, as we read it, agree with the labels?

If not, its classes are swapped or the labels belong to other rows, and advice would lead astray.
"""

from __future__ import annotations

from itertools import combinations
from typing import Iterator

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ..models.inputs import InputFormat
from ..models.predictor import Predictor
from ..scoring.readers import choose_scores
from ..targets import Question
from .refusals import LabelsDisagree, Refusal

_ROWS_OF_EACH_CLASS = 1000  # enough to show an area under the ROC curve of 0.53
# In standard errors of a rank correlation. A model is judged on its own training rows, so even a
# poor one beats chance by more than the first.
_BETTER_THAN_CHANCE, _SURELY_WORSE = 1.645, -3


def check(
    predictor: Predictor,
    inputs: InputFormat,
    frame: pd.DataFrame,
    labels: np.ndarray,
    weights: np.ndarray | None,
) -> Iterator[Refusal]:
    """It compares scores and not decisions, since a rare class may never be decided for."""
    classes, rng = list(predictor.classes), np.random.default_rng(0)
    codes = pd.Index(classes).get_indexer(labels) if classes else np.zeros(len(labels), dtype=int)
    weights = np.ones(len(labels)) if weights is None else weights
    shuffled = pd.Series(rng.permutation(np.flatnonzero(weights > 0)))
    chosen = shuffled.groupby(codes[shuffled]).head(_ROWS_OF_EACH_CLASS).to_numpy()
    codes, weights = codes[chosen], weights[chosen]
    rows = inputs.from_frame(frame.iloc[chosen].copy())
    reading, scores = choose_scores(predictor, Question.DECISION, rows)
    if not classes:
        found = {("high values", "low values"): _z(scores[:, 0], rankdata(labels[chosen]), weights)}
    else:
        scores, found = reading.aligned(scores), {}
        for one, other in combinations(np.unique(codes), 2):
            pair = (codes == one) | (codes == other)
            lead = scores[pair, one] - scores[pair, other]
            names = repr(classes[one]), repr(classes[other])
            found[names] = _z(lead, codes[pair] == one, weights[pair])
    if not found:
        return
    (one, other), worst = min(found.items(), key=lambda item: item[1])
    overall = sum(found.values()) / np.sqrt(len(found))
    if worst < _SURELY_WORSE:
        yield LabelsDisagree(
            f"As we read the model, it agrees with y better when {one} and {other} are swapped, so "
            "advice would lead to the opposite outcome. Check that y is coded as in its training. "
            "A single score must be that of the last class in sorted order, and several must "
            "follow that order; if not, wrap the model in a function that puts them so.",
            {"standard_errors": worst},
        )
    elif overall < _BETTER_THAN_CHANCE:
        yield LabelsDisagree(
            "The model agrees with y no better than chance. Either it has learnt nothing, or these "
            "are not its training rows and labels. Check that X and y are in the same order, and "
            "that X is scaled and encoded as in its training.",
            {"standard_errors": overall},
        )


def _z(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """The rank correlation, in the standard errors that it would have by chance."""
    (a, both), (_, b) = np.cov(rankdata(scores), truth, aweights=weights, ddof=0)
    varies = np.ptp(scores) > 0 and b > 0
    return float(both / np.sqrt(a * b) * np.sqrt(len(scores) - 1)) if varies else 0.0
