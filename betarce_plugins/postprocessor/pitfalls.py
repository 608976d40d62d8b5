"""Signs that the sampled models are not the retrainings that the user has in mind.

Each yields the text of a warning, and raises only where it proves a mistake.
"""

from __future__ import annotations

from typing import Iterator

import pandas as pd

from ..models.bank import ModelBank
from ..models.changes import Turnover, unmixed
from ..models.space import DOES_NOT_VARY, ModelSpace
from ..search import SearchModels
from ..search.safety import SAMPLED
from ..targets import Question

# Beyond this share of the rows, those that are put back narrow the space. A few never matter.
_MOST_RESCUED, _FEWEST_RESCUED = 0.03, 4
# Scores that differ by less, relative to their range, differ by solver noise. A regressor has no
# classes that must agree as well, and on a large table its retrainings are very close.
_ALIKE_LOGITS, _ALIKE_VALUES = 1e-2, 1e-6
_CHANCE_COPIES = 0.25  # of the models; independent draws repeat this often only in a tiny space
# Rows of a class that Turnover must leave. With fewer, models lose signal rather than vary.
_FEWEST_ROWS, _FEWEST_OF_A_RARE_CLASS, _RARE = 20, 50, 0.25  # of the commonest class's rows


def of_space(space: ModelSpace) -> Iterator[str]:
    if space.uses(Turnover) and space.original.has_classes:
        yield from _of_turnover(space)
    if space.repeats_rows and space.retraining.straddles_splits:
        yield (
            "The model validates on a split of its own that we cannot steer, and the changes put "
            "copies of a row on both sides, so the sampled models will overfit. Subsample(0.5) "
            "varies about as much as Bootstrap() without copies, and Subsample(0.2) as Turnover(1)."
        )
    for name, count in space.most_rescued().items():
        if count > max(_MOST_RESCUED * len(space.original.X), _FEWEST_RESCUED):
            yield (
                f"{name!r} has many rare categories. Every resample keeps a row of each, which "
                f"puts back {count} rows, so the models vary too little. Pool the rare ones, or "
                "name the column in carried=."
            )


def _of_turnover(space: ModelSpace) -> Iterator[str]:
    turnovers = [change for change in unmixed(space.changes) if isinstance(change, Turnover)]
    widest = max(turnovers, key=lambda turnover: turnover.share)
    counts = pd.Series(space.original.y).value_counts()
    label, count = counts.index.tolist()[-1], counts.iloc[-1]
    fewest = _FEWEST_OF_A_RARE_CLASS if count < _RARE * counts.iloc[0] else _FEWEST_ROWS
    if widest.kept * count < fewest:
        yield (
            f"Turnover({widest.share:g}) leaves each model about {widest.kept * count:.0f} of the "
            f"{count} rows of the class {label!r}, too few to learn it from. Expect few "
            "certificates, at a high cost, and outside the rule's calibration. Use more rows or "
            "a smaller share, or pass models= that were trained on other periods."
        )


def check_variety(models: SearchModels) -> None:
    scores = models.safety(Question.DECISION).probe_scores.values[SAMPLED]
    if len(scores) < 2:
        return  # a single model cannot tell
    decisions = scores.argmax(axis=2)
    if scores.shape[2] > 1:  # only the differences between a model's logits matter
        scores = scores - scores.mean(axis=2, keepdims=True)
    alike = _ALIKE_LOGITS if scores.shape[2] > 1 else _ALIKE_VALUES
    if (decisions == decisions[0]).all() and scores.std(axis=0).mean() <= alike * scores.std():
        raise ValueError(DOES_NOT_VARY.format("all the sampled models predict alike"))


def of_given_bank(bank: ModelBank) -> Iterator[str]:
    """We cannot know how the user's own models were drawn, so copies among them are suspect."""
    n_models, n_copies = len(bank.predictors), bank.count_copies(of_deployed=True)
    finding = (
        f"{n_copies} of the {n_models} models= are copies of another, or of the deployed model. "
        "The certificate needs independent retrainings: train each on its own draw of the data "
        "and the seed."
    )
    if n_copies > _CHANCE_COPIES * n_models:
        raise ValueError(f"{finding} If your space truly has few models, state it as changes=.")
    if n_copies:
        yield finding


def of_drawn_bank(bank: ModelBank) -> Iterator[str]:
    """Our own draws are independent, and in a discrete space they truly repeat."""
    n_models, n_copies = len(bank.predictors), bank.count_copies()
    if n_copies > _CHANCE_COPIES * n_models:
        yield (
            f"Only {n_models - n_copies} of the {n_models} sampled models differ. That is right if "
            "your retraining has so few outcomes. If not, add a change such as Bootstrap(), and "
            "check that the trainer starts afresh from its seed."
        )


def of_old_bank(bank: ModelBank) -> Iterator[str]:
    n_copies = bank.count_copies()
    if n_copies > _CHANCE_COPIES * len(bank.predictors):
        yield (
            f"{n_copies} of the sampled models are copies of others. Unless your retraining has so "
            "few outcomes, the certificates do not hold: fit again."
        )
