"""A case as the baselines see it: vectors, the deployed model's scores, and projection."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Callable, Sequence, TypeVar

import numpy as np
import pandas as pd
from scipy.special import expit

from ...features import Infeasible, Region, ResolvedConstraints
from ...models.direct_votes import on_arrays
from ..vocabulary import NotApplicable
from .case import Case
from .network import Autograd, Network

Form = TypeVar("Form", Network, Autograd)
_LEAST_PROBABILITY = 1e-15  # below it, 1 - p is 1
AGREEMENT = 1e-4  # in probability, between a model and a copy of it: float32 differs by less


@dataclass(frozen=True, eq=False)
class Query:
    """One factual in the encoded space.

    Attributes:
        position: Its row in `case.factuals`.
        x: Its vector.
        target: The class that it should get.
        lower: The least allowed value of each coordinate.
        upper: The greatest. It equals `lower` where nothing may change.
        region: The constraints in full, which `EncodedCase.project` reads.
    """

    position: int
    x: np.ndarray
    target: int
    lower: np.ndarray
    upper: np.ndarray
    region: Region


class EncodedCase:
    """A case in the min-max scaled, one-hot space that the built-in baselines work in.

    A vector has the numbers first, and then a block for each category. Calls to the model are
    counted.

    Args:
        case: What the harness gave the method.

    Attributes:
        train: The training rows as vectors.
        train_classes: The class that the deployed model gives each.
    """

    def __init__(self, case: Case) -> None:
        self.case, self.rng, self.meter = case, case.rng, case.meter
        self.encoding, self.schema = case.encoding, case.encoding.schema
        self.estimator = case.estimator
        self._direct = on_arrays(self.estimator) or self.estimator
        # Other methods' answers are rounded no further than the data demands.
        self.constraints = ResolvedConstraints(self.schema, case.constraints, self.schema.precision)
        shared = case.shared((EncodedCase, "training vectors"), self._training_vectors)
        self.train, self.train_classes = (array.copy() for array in shared)
        self._odds_needed = case.shared((EncodedCase, "cut-off"), self._odds_at_cut_off)

    def solve_each(self, solve: Callable[[Query], np.ndarray | None]) -> pd.DataFrame:
        """A method's whole answer, from a function for one factual.

        Args:
            solve: Gives a vector for a query, or None.

        Returns:
            The table of `answer`.
        """
        queries = self.queries()
        return self.answer(queries, [solve(query) for query in queries])

    def queries(self) -> list[Query]:
        """The factuals as queries, except those that cannot meet the constraints."""
        found = []
        for i, point in enumerate(self.case.factual_points()):
            try:
                region, target = self.constraints.region(point, point), int(self.case.targets[i])
            except Infeasible as reason:
                self.case.note(i, str(reason))
            else:
                x = self.encoding.vectors(point)
                found.append(Query(i, x, target, *self.encoding.box(region), region))
        return found

    def answer(
        self, queries: Sequence[Query], vectors: Sequence[np.ndarray | None]
    ) -> pd.DataFrame:
        """Vectors as the table that a method must return.

        Args:
            queries: Those of `queries`.
            vectors: One for each, or None.

        Returns:
            A row for each factual. It is all NaN unless the projected vector is valid and allowed.
            Where rounding to the nearest values undoes it, it is rounded away from the factual.
        """
        found = np.full((len(self.case.factuals), len(self.schema.names)), np.nan)
        for query, vector in zip(queries, vectors):
            if vector is not None:
                exact = np.asarray(vector, dtype=float)
                for candidate in (exact, self.encoding.outwards(exact, query.x)):
                    point = self.encoding.points(candidate, query.region)
                    if self.accepts(self.encoding.vectors(point[None]), query)[0]:
                        found[query.position] = point
                        break
                else:
                    self.case.note(query.position, "its point, as a real row, is not accepted")
        return self.schema.decode(found)

    def probability(self, vectors: np.ndarray, target: int) -> np.ndarray:
        """The deployed model's probability of a class, relative to the strongest other.

        Args:
            vectors: Of any leading shape.
            target: The class.

        Returns:
            A number for each vector. Above 0.5 it is valid, however many classes there are. For a
            model whose `predict` cuts elsewhere, it is shifted to keep that so.
        """
        wanted, rival = self._against_strongest(vectors, target)
        return wanted / (wanted + rival)

    def log_odds(self, vectors: np.ndarray, target: int) -> np.ndarray:
        """The logit of `probability`.

        Args:
            vectors: Of any leading shape.
            target: The class.

        Returns:
            A number for each vector.
        """
        wanted, rival = self._against_strongest(vectors, target)
        return np.log(wanted / rival)

    def gradients(self, vectors: np.ndarray, target: int) -> tuple[np.ndarray, np.ndarray]:
        """Differentiate `log_odds`.

        Args:
            vectors: A matrix with a vector in each row.
            target: The class.

        Returns:
            The log-odds of each vector, and a matrix of their gradients.

        Raises:
            NotApplicable: Unless the model is linear, an MLP, or a torch module.
        """
        model = self._differentiable(target)
        if model is None:
            raise NotApplicable("it needs gradients, which this model does not have")
        self.meter.calls += len(vectors)
        return model.logits_and_gradients(vectors)

    def project(self, vectors: np.ndarray, query: Query) -> np.ndarray:
        """Make vectors into real rows: whole categories, the columns' precision, the constraints.

        Args:
            vectors: Of any leading shape.
            query: Whose they are.

        Returns:
            The nearest such vectors.
        """
        return self.encoding.vectors(self.encoding.points(vectors, query.region))

    def accepts(self, vectors: np.ndarray, query: Query, above: float = 0.5) -> np.ndarray:
        """Which vectors the deployed model accepts, and the constraints' predicate allows.

        Args:
            vectors: A matrix of projected vectors.
            query: Whose they are.
            above: What `probability` must exceed.

        Returns:
            A boolean for each.
        """
        return (self.probability(vectors, query.target) > above) & self._permits(vectors, query)

    def base(self, query: Query) -> np.ndarray | None:
        """The suite's base counterfactual, for a post-hoc method.

        Args:
            query: Whose it is.

        Returns:
            Its projected vector; None if the base method failed.
        """
        point = self.case.base_points()[query.position]
        return None if np.isnan(point).any() else self.project(self.encoding.vectors(point), query)

    def _permits(self, vectors: np.ndarray, query: Query) -> np.ndarray:
        if self.constraints.predicate is None or not len(vectors):
            return np.ones(len(vectors), dtype=bool)
        rows = self.schema.decode(self.encoding.points(vectors, query.region))
        return self.constraints.permits(rows)

    def _training_vectors(self) -> tuple[np.ndarray, np.ndarray]:
        vectors = self.encoding.encode(self.case.X_train)
        return vectors, self.estimator.predict(vectors)

    def _odds_at_cut_off(self) -> dict[int, float]:
        """If `predict` does not cut at 0.5: the lowest odds at which it gives each class."""
        each = np.maximum(self.estimator.predict_proba(self.train), _LEAST_PROBABILITY)
        if each.shape[1] > 2 or (each.argmax(axis=1) == self.train_classes).all():
            return {}
        return {
            target: (each[:, target] / each[:, 1 - target])[self.train_classes == target].min()
            for target in np.unique(self.train_classes)
        }

    def _against_strongest(self, vectors: np.ndarray, target: int) -> tuple[np.ndarray, np.ndarray]:
        flat, shape = vectors.reshape(-1, vectors.shape[-1]), vectors.shape[:-1]
        self.meter.calls += len(flat)
        if not len(flat):
            return np.ones(shape), np.ones(shape)
        each = np.maximum(self._direct.predict_proba(flat).astype(float), _LEAST_PROBABILITY)
        rival = np.delete(each, target, axis=1).max(axis=1) * self._odds_needed.get(target, 1)
        return each[:, target].reshape(shape), rival.reshape(shape)

    def _differentiable(self, target: int) -> Network | Autograd | None:
        return self._model_as(Network, target) or self._model_as(Autograd, target)

    def _model_as(self, form: type[Form], target: int) -> Form | None:
        """The deployed model in that form, if it then gives the same probabilities."""

        def converted() -> Form | None:
            with suppress(ValueError):  # the layers that were found may not even fit together
                model = form.guessed(self.estimator, self.train, target)
                if model is not None:
                    probabilities = expit(model.logits_and_gradients(self.train)[0])
                    gaps = np.abs(probabilities - self.probability(self.train, target))
                    return model if gaps.max() < AGREEMENT else None
            return None

        return self.case.shared((EncodedCase, form.__name__, target), converted)
