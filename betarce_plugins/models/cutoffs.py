"""Setting a model's cut-off so that it accepts a share of some rows."""

from __future__ import annotations

from typing import Iterable, Sequence

import numpy as np

from .._types import ModelInput
from ..targets import InTopShare, Target
from .predictor import Predictor


def uncut(predictors: Sequence[Predictor], targets: Iterable[Target]) -> list[InTopShare]:
    """The targets for which some of these models have no cut-off yet."""
    shares = [target for target in dict.fromkeys(targets) if isinstance(target, InTopShare)]
    return [each for each in shares if any(each.key not in p.cutoffs for p in predictors)]


def cut(predictor: Predictor, targets: Sequence[InTopShare], blocks: Iterable[ModelInput]) -> None:
    """Give the model its cut-off for each target. `blocks` are the rows, a part at a time."""
    lacking = [target for target in targets if target.key not in predictor.cutoffs]
    if not lacking:
        return
    probabilities = np.vstack([predictor.probabilities(rows) for rows in blocks])
    for target in lacking:
        scores = probabilities[:, target.positions].sum(axis=1)
        cutoff = float(np.quantile(scores, 1 - target.share))
        if cutoff == 0:
            raise ValueError(
                f"No cut-off accepts {target.share:.0%} of the rows: a model gives "
                f"{np.mean(scores == 0):.0%} of them a probability of 0 for {target.label!r}, "
                "so it would accept everybody. Take a smaller share, or a fixed threshold."
            )
        predictor.cutoffs[target.key] = cutoff
