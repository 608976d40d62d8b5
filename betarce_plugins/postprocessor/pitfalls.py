"""Signs that the sampled models are not the retrainings that the user has in mind.

Each yields the text of a warning, and raises only where it proves a mistake.
"""

from __future__ import annotations

from typing import Iterator

import numpy as np
import pandas as pd

from ..features import Schema
from ..features.columns import Category, OneHot
from ..models.bank import ModelBank
from ..models.changes import Bootstrap, Seed, Subsample, unmixed
from ..models.space import ModelSpace

_MOST_RESCUED = 0.03  # of the rows; beyond it, the rows that are put back narrow the space
_CHANCE_COPIES = 0.25  # of the models; independent draws repeat this often only in a tiny space


def of_table(schema: Schema, X: pd.DataFrame) -> Iterator[str]:
    flags = [
        f.name
        for f in schema.features
        if isinstance(f.name, str) and not isinstance(f, OneHot) and X[f.name].isin([0, 1]).all()
    ]
    prefixes = {name[:i] for name in flags for i, letter in enumerate(name) if letter == "_"}
    for prefix in sorted(prefixes):
        group = [name for name in flags if name.startswith(f"{prefix}_")]
        if len(group) > 1 and X[group].astype(int).sum(axis=1).max() == 1:
            yield (
                f"{group} look like one one-hot feature, but the advice may set several or none. "
                f"Declare each such group: fit(..., one_hot={{{prefix!r}: [...]}})."
            )
            return


def of_space(space: ModelSpace) -> Iterator[str]:
    if not any(isinstance(change, Bootstrap) for change in unmixed(space.changes)):
        return
    params = {} if space.trainer else space.model.get_params()
    if any(name.rpartition("__")[2] == "cv" for name in params):
        yield (
            "The model cross-validates inside, and Bootstrap() puts copies of a row in several "
            "folds, so the sampled models will overfit and the advice will be costly. Pass "
            "changes=[Subsample(0.5), Seed()], which varies about as much without copies."
        )
    for feature in space.inputs.schema.features:
        if isinstance(feature, Category):
            counts = space.X[feature.name].astype(object).value_counts().to_numpy()
            if np.exp(-counts).sum() > max(_MOST_RESCUED * len(space.X), 2):
                yield (
                    f"{feature.name!r} has many rare categories. Every resample keeps a row of "
                    "each, so the models vary too little. Pool the rare ones, or leave the column "
                    "out of the model and X."
                )


def of_sample(space: ModelSpace, decisions: np.ndarray) -> Iterator[str]:
    """`decisions` are the deployed model's, then each search model's, on the same rows."""
    same_population = (Bootstrap, Seed, Subsample)
    if not all(isinstance(change, same_population) for change in unmixed(space.changes)):
        return
    shares = (decisions == np.bincount(decisions[0]).argmax()).mean(axis=1)
    deployed, sampled = shares[0], shares[1:]
    if abs(deployed - sampled.mean()) > max(5 * sampled.std(), 0.1):
        yield (
            f"The deployed model gives {deployed:.0%} of some test points its commonest class, but "
            f"its retrainings give it {sampled.mean():.0%}. Was it trained another way? Pass its "
            "own training data, its sample_weight=, or a trainer=."
        )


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
            f"{n_copies} of its models are copies of others. Unless your retraining has so few "
            "outcomes, its certificates do not hold: fit again."
        )
