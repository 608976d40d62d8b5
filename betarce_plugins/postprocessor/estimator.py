"""The post-processor that every adapter shares."""

from __future__ import annotations

import dataclasses
import inspect
import os
from typing import Any, Callable, Iterable, Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from .._support import check_count
from ..features import Constraints, Distance, Rules
from ..features.distances import changed
from ..models.ensemble import Jury
from ..optimizers import Optimizer
from ..search import Aim, Search
from . import storage
from .batch import Batch
from .fitting import Guide, TrainingData, model_space, stream, train
from .report import build_report
from .result import Result
from .settings import Settings, resolve_seed, resolve_settings
from .solving import Rows, Solver

# These decide which models exist, so they cannot change between `fit` and a later call.
_FIXED_BY_FIT = (
    "model",
    "changes",
    "trainer",
    "models",
    "transform",
    "guarantee",
    "n_models",
    "n_search_models",
    "random_state",
)


class _Fit(NamedTuple):
    guide: Guide
    jury: Jury
    arguments: dict[str, Any]


class BetaRCE:
    """Move counterfactuals as little as possible until they hold on retrained models.

    Args:
        model: The deployed, fitted classifier. It is never refitted or changed.
        changes: What retraining changes; all apply together. None is `[Bootstrap(), Seed()]`.
        delta: The share of retrained models on which a counterfactual must hold.
        confidence: The confidence of that claim (the paper's alpha).
        guarantee: "holdout" bounds the chance of a false certificate by `1 - confidence`.
            "paper" tests on the models that it searched against, which is optimistic.
        n_models: How many models the test counts. None derives it from delta and confidence.
        n_search_models: How many further models guide the search under "holdout". None is 32.
        optimizer: "auto", "growing_spheres", "cma", or an object with `start(problem, rng)`.
        distance: "l1", "l2", "mad", or a function of two tables of paired rows.
        cost_from: Stay near the "base" counterfactual, or as near the "factual" as possible.
        budget: The most points that the optimizer may have scored for one row.
        trainer: `trainer(X, y, seed) -> model`, for models that scikit-learn cannot clone.
        models: Independent retrained models that you already have, instead of training any.
        transform: A fixed function that rows pass through before any model or the trainer.
        n_jobs: Workers for training and for the search, as in joblib.
        random_state: The same value gives the same result, for any `n_jobs`.
    """

    def __init__(
        self,
        model: Any,
        *,
        changes: Any = None,
        delta: float = 0.9,
        confidence: float = 0.9,
        guarantee: str = "holdout",
        n_models: int | None = None,
        n_search_models: int | None = None,
        optimizer: str | Optimizer = "auto",
        distance: str | Callable[[Any, Any], Any] = "l1",
        cost_from: str = "base",
        budget: int | None = None,
        trainer: Callable[..., Any] | None = None,
        models: Sequence[Any] | None = None,
        transform: Callable[[Any], Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.model = model
        self.changes = changes
        self.delta = delta
        self.confidence = confidence
        self.guarantee = guarantee
        self.n_models = n_models
        self.n_search_models = n_search_models
        self.optimizer = optimizer
        self.distance = distance
        self.cost_from = cost_from
        self.budget = budget
        self.trainer = trainer
        self.models = models
        self.transform = transform
        self.n_jobs = n_jobs
        self.random_state = random_state
        self._fit: _Fit | None = None
        resolve_settings(self)

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        categorical: Iterable[Any] = (),
        one_hot: Mapping[Any, Sequence[Any]] | None = None,
        sample_weight: Any = None,
    ) -> BetaRCE:
        """Learn the features from the model's training data, and train the models.

        Args:
            X: The training rows, as the model was fitted on them.
            y: Their labels; optional with `models=`.
            categorical: Numeric columns that hold category codes.
            one_hot: For data that is already encoded: each feature's name and its 0/1 columns.
            sample_weight: The weights that the model was fitted with, if any.
        """
        settings, seed = resolve_settings(self), resolve_seed(self.random_state)
        named = () if categorical is None else categorical
        self._adopt(*train(self, settings, TrainingData(X, y, sample_weight), named, one_hot, seed))
        return self

    def robustify(
        self,
        counterfactuals: Any,
        factuals: Any = None,
        target: Any = None,
        constraints: Constraints | None = None,
    ) -> Result:
        """Move each counterfactual to a nearby point that is valid, allowed and certified.

        Args:
            counterfactuals: A DataFrame or array of base counterfactuals.
            factuals: The rows that they explain, paired by position.
            target: A label, or one for each row. By default it is the class other than the
                factual's for a binary model with factuals, else the counterfactual's class.
            constraints: What the advice may change.
        """
        return self._robustify(self._settings(), counterfactuals, factuals, target, constraints)

    def verify(self, rows: Any, target: Any = None) -> pd.DataFrame:
        """The report for rows as they stand, without a search: how fragile is each?

        Choosing or editing rows by this report voids the guarantee for them.
        """
        settings, (guide, jury, _) = self._settings(), self._fitted()
        batch = Batch(guide, rows, None, target, "rows")
        batch.reject(batch.repaired, "invalid_value", "a cell does not fit its column or group")
        votes, effort = np.full(len(batch), np.nan), np.zeros((len(batch), 2), dtype=int)
        asked = batch.open
        votes[asked] = jury.agreeing(batch.bases[asked], batch.targets[asked])
        effort[asked, 1] = settings.test.n_models + 1
        wrong_class = batch.base_classes != batch.targets
        batch.reject(wrong_class, "invalid", "the deployed model does not give it the target")
        needed = settings.test.votes_needed
        batch.reject(votes < needed, "not_certified", f"it needs {needed} votes")
        batch.reject(batch.open, "unchanged", "")
        return self._report(settings, batch, batch.bases, votes, effort)

    def tradeoff(
        self,
        counterfactuals: Any,
        factuals: Any = None,
        target: Any = None,
        constraints: Constraints | None = None,
        *,
        deltas: Sequence[float] | None = None,
    ) -> pd.DataFrame:
        """The share certified and the mean cost at several deltas, from this one fit.

        `deltas` defaults to 0.6, 0.7, 0.8, 0.9, 0.95 and this object's own, as far as the models
        reach. The other arguments are those of `robustify`.
        """
        settings = self._settings()
        if deltas is None:
            reach = float(settings.test.lower_bound(settings.test.n_models))
            deltas = sorted(d for d in {0.6, 0.7, 0.8, 0.9, 0.95, self.delta} if d <= reach)
        tests = [dataclasses.replace(settings.test, delta=delta) for delta in deltas]
        measures = ["certified", "distance_to_base", "n_changed"]
        measures += [] if factuals is None else ["cost_before", "cost_after"]
        lines = []
        for test in tests:
            varied = dataclasses.replace(settings, test=test)
            report = self._robustify(varied, counterfactuals, factuals, target, constraints).report
            lines.append(report[measures].astype(float).mean())
        return pd.DataFrame(lines, index=pd.Index(deltas, name="delta"), columns=measures)

    def sample_models(
        self, X: Any, y: Any, n_models: int, random_state: Any = None, *, sample_weight: Any = None
    ) -> list[Any]:
        """Train fresh models from the same space, to measure robustness on.

        They come from a stream of their own, so they are never the search's or the test's.
        """
        n_jobs, guide = self._settings().n_jobs, self._fitted().guide
        check_count("n_models", n_models)
        if self.models is not None:
            raise ValueError("With models= there is no space to draw from. Keep some models back.")
        space = model_space(self, guide.feed, TrainingData(X, y, sample_weight))
        seeds = stream(resolve_seed(random_state), "evaluation")
        return space.sample(seeds, n_models, n_jobs, "Training fresh models")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Store the fitted post-processor in one file. It includes some training rows."""
        settings, (guide, jury, _) = self._settings(), self._fitted()
        storage.write(path, self._arguments(), settings, guide, jury)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> BetaRCE:
        """Restore a saved post-processor. This runs the pickled models' code: trust the file."""
        arguments, guide, jury = storage.read(path)
        loaded = cls(**arguments)
        loaded._adopt(guide, jury)
        return loaded

    def __repr__(self) -> str:
        state = "not fitted" if self._fit is None else f"{len(self._fit.jury.classifiers)} models"
        return (
            f"<BetaRCE for {type(self.model).__name__}: delta={self.delta}, "
            f"confidence={self.confidence}, guarantee={self.guarantee!r}, {state}>"
        )

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(BetaRCE).parameters}

    def _adopt(self, guide: Guide, jury: Jury) -> None:
        self._fit = _Fit(guide, jury, self._arguments())

    def _fitted(self) -> _Fit:
        if self._fit is None:
            raise NotFittedError("This BetaRCE is not fitted. Call fit(X_train, y_train) first.")
        return self._fit

    def _settings(self) -> Settings:
        """The current settings. Those that need no new models may change after `fit`."""
        fit = self._fitted()
        for name in _FIXED_BY_FIT:
            now, then = getattr(self, name), fit.arguments[name]
            if now is not then and not (isinstance(now, (int, str)) and now == then):
                raise ValueError(f"{name} has changed since fit. Call fit again.")
        fit.guide.check_unchanged()
        return resolve_settings(self, n_fitted=len(fit.jury.classifiers))

    def _robustify(
        self, settings: Settings, rows: Any, factuals: Any, target: Any, constraints: Any
    ) -> Result:
        guide = self._fitted().guide
        if settings.cost_from == "factual" and factuals is None:
            raise ValueError('cost_from="factual" needs the factuals. Pass factuals=.')
        solver = self._solver(settings, Rules(guide.schema, constraints))
        batch = Batch(guide, rows, factuals, target, "counterfactuals")
        served = batch.open
        outcomes = solver.solve(
            Rows(batch.bases, batch.factuals, batch.targets).take(served), settings.n_jobs
        )

        points, certified = batch.bases.copy(), np.zeros(len(batch), dtype=bool)
        votes, effort = np.full(len(batch), np.nan), np.zeros((len(batch), 2), dtype=int)
        for i, outcome in zip(served, outcomes):
            votes[i], effort[i] = outcome.agreeing, (outcome.n_candidates, outcome.n_predictions)
            if outcome.point is None:
                batch.reject(i, outcome.status, outcome.detail)
            else:
                points[i], certified[i] = outcome.point, True
        batch.reject(changed(points, batch.bases).any(axis=1) | batch.repaired, "moved", "")
        batch.reject(batch.open, "unchanged", "")
        counterfactuals = guide.schema.decode(points[certified])
        counterfactuals.index = batch.given.index[certified]
        report = self._report(settings, batch, points, votes, effort)
        return Result(report, counterfactuals, settings.test, batch, guide)

    def _solver(self, settings: Settings, rules: Rules) -> Solver:
        guide, jury, _ = self._fitted()
        test = settings.test
        search = Search(
            score=guide.score,
            anchors=guide.anchors,
            deployed=guide.deployed,
            optimizer=settings.optimizer,
            distance=Distance(guide.schema, settings.distance),
            rules=rules,
            aim=Aim.for_paper(test) if settings.guarantee == "paper" else Aim.for_holdout(test),
            budget=settings.budget,
            seed=guide.seed,
        )
        return Solver(search, jury, test.votes_needed, settings.cost_from == "factual")

    def _report(self, settings: Settings, batch: Batch, *measurements: np.ndarray) -> pd.DataFrame:
        guide = self._fitted().guide
        return build_report(
            batch,
            *measurements,
            test=settings.test,
            guarantee=settings.guarantee,
            classes=list(guide.classifier.classes),
            distance=Distance(guide.schema, settings.distance),
        )
