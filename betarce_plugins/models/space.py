"""The space of admissible models, and drawing independent models from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np

from .._process import global_seeds, interruptible, parallel_map, single_threaded, with_progress
from .._types import Model
from .changes import (
    RESAMPLINGS,
    AddData,
    Architecture,
    Change,
    LabelNoise,
    Seed,
    Turnover,
    apply_changes,
    unmixed,
)
from .lost_state import LostState
from .recipe import Recipe, without_copies
from .retraining import Retraining, check_trained

DOES_NOT_VARY = (
    "The model space does not vary: {}, so every row would be certified whatever its true "
    "robustness. Add a change that matters to this model, such as Bootstrap()."
)
# Trees have spots that look safe by chance in all parts of one table, and the cheapest advice lies
# there. Training on smaller parts would expose those, but leave many people with no advice at all.
_CAUTION = 0.3


@dataclass(frozen=True, eq=False)
class ModelSpace:
    """The distribution of the models that retraining may produce."""

    retraining: Retraining
    original: Recipe  # of the deployed model
    changes: Sequence[Change]
    avoids_copies: bool = False  # even where the retraining does not know that they do harm

    def __post_init__(self) -> None:
        changes = list(unmixed(self.changes))
        drawn = [name for c in changes if isinstance(c, Architecture) for name in c.space]
        self.retraining.check_parameters(drawn)
        if not changes:
            raise ValueError(DOES_NOT_VARY.format("there are no changes"))
        if all(isinstance(change, Seed) for change in changes) and self.retraining.ignores_seeds:
            raise ValueError(DOES_NOT_VARY.format("this model's training ignores the seed"))
        for change in changes:
            if isinstance(change, (AddData, LabelNoise)):  # faults should not wait for the training
                change(self.original, np.random.default_rng(0))

    def uses(self, *kinds: type) -> bool:
        return any(isinstance(change, kinds) for change in unmixed(self.changes))

    @property
    def caution(self) -> float:
        """By what factor the search should keep its advice safer than the votes demand."""
        shares = [change.share for change in unmixed(self.changes) if isinstance(change, Turnover)]
        return 1 + _CAUTION * max(shares, default=0) * self.original.is_local

    @property
    def draws_rows(self) -> bool:
        """Whether it draws rows, or groups, as if they were independent."""
        return self.uses(*RESAMPLINGS)

    def sample(
        self, stream: np.random.SeedSequence, n_models: int, n_jobs: int | None, label: str | None
    ) -> list[Model]:
        """Train independent models. One failure fails all: dropping it would bias the sample."""
        with global_seeds():  # so that none of several threads restores them under another
            models = parallel_map(self._draw, stream.spawn(n_models), n_jobs)
            return list(with_progress(models, label, n_models))

    def _draw(self, seed: np.random.SeedSequence) -> Model:
        rng = np.random.default_rng(seed)
        # Changes and trainers may draw from the global generators, so each model reseeds them.
        with global_seeds(int(seed.spawn(1)[0].generate_state(1)[0])):
            recipe = apply_changes(self.changes, self.original.copy(), rng)
            if recipe.has_copies and (self.avoids_copies or self.retraining.minds_copies(recipe)):
                recipe = without_copies(recipe, rng)
            return check_trained(self._train(recipe, rng))

    def _train(self, recipe: Recipe, rng: np.random.Generator) -> Model:
        try:
            with single_threaded(), interruptible():
                return self.retraining.train(recipe, rng)
        except LostState:
            raise
        except Exception as error:
            drawn = f" with {dict(recipe.params)}" if recipe.params else ""
            raise RuntimeError(
                f"Retraining failed{drawn}: {type(error).__name__}: {error}. Every model of the "
                "space must train. Check fit_params, narrow the changes, or pass a trainer= that "
                "handles this."
            ) from error
