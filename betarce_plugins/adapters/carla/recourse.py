"""A CARLA recourse method whose counterfactuals survive retraining."""

from __future__ import annotations

from abc import ABCMeta
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Callable, Iterable

import numpy as np
import pandas as pd

from ... import BetaRCE, Constraints
from ..._support import check_same_order
from ..._types import Model
from .._wrapping import Wrapper, are_among, check_rce
from ..toolkit import AnyConstraints, Schema, check_constraints, for_each_row
from . import views
from .retraining import catalog_trainer
from .views import FAVOURABLE, Labelled, Layout, labelled

if TYPE_CHECKING:
    from carla import MLModel, RecourseMethod

_TRAINING = ("learning_rate", "epochs", "batch_size")


class RobustRecourse(Wrapper):
    """Wrap a CARLA recourse method. The models train now, on `mlmodel.data.df_train`.

    Args:
        method: Anything with CARLA's `get_counterfactuals`.
        mlmodel: The deployed `MLModel`. It is not changed.
        rce: A post-processor to use, such as another wrapper's, which saves training again.
        constraints: Limits beyond the data's immutables, in scaled units: one `Constraints`, a
            list with one for each factual, or a function of the factual.
        accept: As in `BetaRCE.fit`.
        **settings: Arguments of `BetaRCE`; and for a catalog model those of `catalog_trainer`.

    Attributes:
        rce: The post-processor. Its settings, such as `delta`, are attributes here too.
        report_: After a call, a row for each factual.
        result_: After a call, the post-processor's `Result`.

    Raises:
        TypeError: If `method` or `mlmodel` lacks CARLA's interface.
        ValueError: If we cannot know how to retrain the model, or the constraints do not fit.
    """

    def __init__(
        self,
        method: RecourseMethod,
        mlmodel: MLModel,
        *,
        rce: BetaRCE | None = None,
        constraints: AnyConstraints = None,
        accept: Iterable[str] = (),
        **settings: object,
    ) -> None:
        views.check_mlmodel(mlmodel)
        if not hasattr(method, "get_counterfactuals") or isinstance(method, type):
            raise TypeError(f"method must be an instance of a recourse method; got {method!r}.")
        check_rce(rce, constraints, settings, _TRAINING)
        self.method, self._mlmodel = method, mlmodel
        layout = self._layout = Layout(mlmodel)
        self.rce = _post_processor(mlmodel, settings) if rce is None else rce
        if constraints is not None:
            self.constraints = constraints
        self._check_target()
        X, y = self._training_data()
        check_constraints(self.constraints, Schema.learn(X, layout.coded, layout.one_hot))
        if not self.rce.is_fitted:
            self.rce.fit(X, y, categorical=layout.coded, one_hot=layout.one_hot, accept=accept)
            self._pass_constraints_to_rce()
        elif not set(layout.one_hot) <= set(self.rce.schema_.describe().index):
            raise ValueError(
                "The BetaRCE in rce= was fitted without the data's one-hot groups. Pass an "
                f"unfitted one, or fit it with one_hot={layout.one_hot}."
            )
        if rce is not None:
            rce.check_same_model(Labelled(mlmodel), lambda rows: rows[layout.columns])
        for kind in type(method).__mro__:
            if kind.__name__ == "RecourseMethod" and isinstance(kind, ABCMeta):
                kind.register(RobustRecourse)  # so that isinstance holds, with no import of CARLA

    def get_counterfactuals(self, factuals: pd.DataFrame) -> pd.DataFrame:
        """Run the wrapped method, and make its counterfactuals robust.

        Args:
            factuals: Scaled and encoded rows, as in `data.df`.

        Returns:
            Certified counterfactuals with the factuals' index; an all-NaN row where there is none.

        Raises:
            ValueError: If they lack a column of the model's.
        """
        each = self._constraints(self._layout.select(factuals, "factuals"))
        check_constraints(each, self.rce.schema_)
        bases = views.paired_counterfactuals(self.method, factuals, self._layout.columns)
        return self.robustify(factuals, bases.set_axis(factuals.index, axis=0))

    def robustify(self, factuals: pd.DataFrame, counterfactuals: pd.DataFrame) -> pd.DataFrame:
        """Make counterfactuals that you already have robust.

        Args:
            factuals: Scaled and encoded rows, as in `data.df`.
            counterfactuals: One for each, by position; all NaN for a failure.

        Returns:
            Certified counterfactuals with the factuals' index; an all-NaN row where there is none.

        Raises:
            ValueError: If the two differ in length, or lack a column of the model's.
        """
        self._check_target()
        check_same_order({"factuals": factuals, "counterfactuals": counterfactuals})
        layout = self._layout
        factuals = layout.select(factuals, "factuals")
        bases = layout.select(counterfactuals, "counterfactuals").to_numpy(dtype=float, copy=True)
        views.check_paired(factuals, counterfactuals)
        exact = factuals.to_numpy(dtype=float)  # many methods return it as float32
        bases = np.where(bases.astype(np.float32) == exact.astype(np.float32), exact, bases)
        frame = pd.DataFrame(bases, factuals.index, layout.columns)
        for name in layout.coded:  # gradient methods leave codes between the levels
            levels = np.unique(self._mlmodel.data.df_train[name])
            nearest = levels[np.abs(frame[[name]].to_numpy() - levels).argmin(axis=1)]
            frame[name] = np.where(frame[name].isna(), np.nan, nearest)
        frame = layout.thermometers.repaired(frame, factuals, layout.immutable)

        result = self.rce.robustify(frame, factuals, FAVOURABLE, self._constraints(factuals))
        # Such methods as Face answer with a real person's row.
        self._record(result, are_among(frame, self._mlmodel.data.df[layout.columns], result.schema))
        rows = np.full(bases.shape, np.nan)
        rows[self.report_["certified"].to_numpy()] = result.to_pandas()[layout.columns]
        return pd.DataFrame(rows, factuals.index, layout.columns)

    def sample_models(
        self, n_models: int, random_state: int | np.random.Generator | None = None
    ) -> list[Model]:
        """Train fresh models, for `EmpiricalRobustness`.

        Args:
            n_models: How many.
            random_state: The same value gives the same models.

        Returns:
            The fitted models.
        """
        return self.rce.sample_models(*self._training_data(), n_models, random_state)

    def _check_target(self) -> None:
        if self.rce.target_ not in (None, FAVOURABLE):
            raise ValueError(f"CARLA's methods all aim at the class {FAVOURABLE}. Drop target=.")

    def _training_data(self) -> tuple[pd.DataFrame, pd.Series]:
        table = self._mlmodel.data.df_train
        return self._layout.select(table, "data.df_train"), table[self._mlmodel.data.target]

    def _constraints(self, factuals: pd.DataFrame) -> list[Constraints]:
        # Several of CARLA's methods leave the data's range; such bases are brought back.
        layout = self._layout
        known = pd.concat([self._mlmodel.data.df[layout.numeric], factuals[layout.numeric]])
        ranges = {name: (known[name].min(), known[name].max()) for name in known}

        def with_carlas_limits(given: Constraints | None) -> Constraints:
            given = given or Constraints()
            fixed = [name for name in layout.immutable if name not in given.derived]
            # Realism brings them back too, and a range would take the place of its limits.
            is_realistic = given.realistic and self.rce.schema_.population is not None
            return replace(
                given,
                immutable=[*given.immutable, *fixed],
                ranges=given.ranges if is_realistic else {**ranges, **given.ranges},
                predicate=layout.thermometers.added_to(given.predicate),
            )

        return for_each_row(self.constraints, factuals, with_carlas_limits)


def _post_processor(mlmodel: MLModel, settings: dict[str, object]) -> BetaRCE:
    training = {name: settings.pop(name) for name in _TRAINING if name in settings}
    trainer, models = settings.get("trainer"), settings.get("models")
    if trainer is None and models is None:
        settings["trainer"] = catalog_trainer(mlmodel, **training)  # type: ignore[arg-type]
    elif training:
        raise ValueError(f"Drop {list(training)}: with trainer= or models=, CARLA trains nothing.")
    if callable(trainer):
        settings["trainer"] = partial(_train_labelled, trainer)
    if isinstance(models, Iterable):
        settings["models"] = [labelled(model) for model in models]
    return BetaRCE(Labelled(mlmodel)).set_params(**settings)


def _train_labelled(
    trainer: Callable[..., Model], X: pd.DataFrame, y: np.ndarray, seed: int, **changed: object
) -> Model:
    return labelled(trainer(X, y, seed, **changed))
