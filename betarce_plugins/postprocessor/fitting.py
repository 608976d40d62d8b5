"""Everything that `fit` learns. It is built whole, so a failure leaves nothing half done."""

from __future__ import annotations

import warnings
from typing import Any, Callable, Iterable, NamedTuple, Sequence

import numpy as np
import pandas as pd

from .._process import single_threaded
from ..features import Schema, as_frame
from ..models.classifier import Classifier
from ..models.deployed import encoded_columns, inspect_model
from ..models.ensemble import Jury, Scorer, probe_points
from ..models.feed import Feed
from ..models.space import DOES_NOT_VARY, ModelSpace
from ..search import AnchorPool, SafetyScore
from ..search.anchors import sample_pool
from . import pitfalls
from .settings import Settings, resolve_changes

_STREAMS = ("search", "certification", "evaluation", "split", "pool", "probes")


class TrainingData(NamedTuple):
    X: Any
    y: Any
    sample_weight: Any


def stream(seed: int, purpose: str) -> np.random.SeedSequence:
    """Random numbers that are independent of those for any other purpose."""
    return np.random.SeedSequence(seed, spawn_key=(_STREAMS.index(purpose),))


class Guide:
    """The part of a fit that the search may see."""

    def __init__(
        self, deployed: Classifier, models: Sequence[Any], feed: Feed, pool: np.ndarray, seed: int
    ) -> None:
        self.feed, self.schema, self.pool, self.seed = feed, feed.schema, pool, seed
        self.classifier, self.models = deployed, list(models)
        self.deployed = Jury([deployed], feed)
        probes = probe_points(self.schema, pool, np.random.default_rng(stream(seed, "probes")))
        self._probes = probes
        with single_threaded():
            try:
                scorer = Scorer([deployed, *map(deployed.sibling, models)], feed, probes)
            except Exception as error:
                raise ValueError(
                    f"A model cannot predict rows like those of X ({type(error).__name__}: "
                    f"{error}). Every model must be fitted on the same columns and classes. If a "
                    "numeric column holds category codes, name it in fit(categorical=[...])."
                ) from error
            if len(models) > 1 and scorer.predict_alike(slice(1, None)):
                raise ValueError(DOES_NOT_VARY.format("all the sampled models predict alike"))
            self.probe_decisions = scorer.probe_decisions
            self.score = SafetyScore(scorer, probes)
            self.anchors = AnchorPool(pool, self.score, self.schema)

    def check_unchanged(self) -> None:
        if not np.array_equal(self.deployed.decisions(self._probes)[0], self.probe_decisions[0]):
            raise ValueError(
                "The model no longer predicts as it did at fit: it was retrained in place, or it "
                "is random. Call fit again, with a model whose predict is repeatable."
            )

    def describes(self, predict: Callable[[pd.DataFrame], np.ndarray]) -> bool:
        """Whether a function from rows to a model's output decides as the deployed model does."""
        points = np.vstack([self.pool, self._probes])
        theirs = self.classifier.interpret(predict(self.schema.decode(points)))
        return np.array_equal(theirs, self.deployed.decisions(points)[0])

    def jury(self, models: Sequence[Any]) -> Jury:
        return Jury(
            [self.classifier.sibling(model) for model in models], self.feed, self._probes[::4]
        )


def train(
    given: Any, settings: Settings, data: TrainingData, categorical: Any, one_hot: Any, seed: int
) -> tuple[Guide, Jury]:
    """The search's guide and the certifying jury. `given` holds the constructor's arguments."""
    frame = as_frame(data.X, "X")
    named = [categorical] if isinstance(categorical, str) else list(categorical)
    encoded = [] if given.transform else encoded_columns(given.model, frame)
    schema = Schema.learn(data.X, [*named, *encoded], one_hot)
    labels = None if data.y is None else _checked_labels(data.y, len(frame))
    if labels is None and given.models is None:
        raise ValueError("Retraining needs the labels: call fit(X, y), or pass models=[...].")
    if data.sample_weight is not None and given.models is not None:
        raise ValueError("models= are already trained, so sample_weight= cannot apply.")
    feed = Feed(given.model, schema, given.transform)
    deployed = inspect_model(given.model, feed.from_frame(frame.iloc[:2000].copy()), labels)
    space = None if given.models is not None else model_space(given, feed, data)
    _warn([*pitfalls.of_table(schema, frame), *(pitfalls.of_space(space) if space else ())])

    points = schema.encode(frame).points
    classes = Jury([deployed], feed).decisions(points)[0]
    pool = sample_pool(points, classes, np.random.default_rng(stream(seed, "pool")))
    sizes = {"search": settings.n_search_models, "certification": settings.test.n_models}

    def models_for(purpose: str) -> list[Any]:
        if space is not None:
            label = f"Training {purpose} models"
            return space.sample(stream(seed, purpose), sizes[purpose], settings.n_jobs, label)
        order = np.random.default_rng(stream(seed, "split")).permutation(len(given.models))
        parts = dict(zip(sizes, np.split(order, [sizes["search"]])))
        return [given.models[i] for i in parts[purpose]]

    paper = settings.guarantee == "paper"
    guide = Guide(deployed, models_for("certification" if paper else "search"), feed, pool, seed)
    _warn(pitfalls.of_sample(space, guide.probe_decisions) if space else ())
    jury = guide.jury(guide.models if paper else models_for("certification"))
    jury.decisions(pool[:8])  # a model that cannot predict should fail now, not after a search
    return guide, jury


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=4)


def model_space(given: Any, feed: Feed, data: TrainingData) -> ModelSpace:
    X = feed.schema.align(data.X, "X")
    weights = None if data.sample_weight is None else np.asarray(data.sample_weight, dtype=float)
    if weights is not None and (weights.shape != (len(X),) or not (weights >= 0).all()):
        raise ValueError(
            f"sample_weight must hold a non-negative number for each of {len(X)} rows."
        )
    template = None if given.trainer else given.model  # workers need no more than that
    changes, y = resolve_changes(given.changes), _checked_labels(data.y, len(X))
    return ModelSpace(template, given.trainer, changes, feed, X, y, weights)


def _checked_labels(y: Any, n_rows: int) -> np.ndarray:
    labels = np.asarray(y)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"y must hold one label for each of the {n_rows} rows; got {labels.shape}."
        )
    if pd.isna(labels).any():
        raise ValueError("y has missing labels. Drop those rows from X and y.")
    return labels.ravel()
