"""A DiCE explainer whose counterfactuals survive retraining."""

from __future__ import annotations

import copy
from functools import partial
from typing import Iterable, Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd
from dice_ml.counterfactual_explanations import CounterfactualExplanations
from dice_ml.explainer_interfaces.explainer_base import ExplainerBase

from ... import Backtest, BetaRCE, Constraints, Result, backtest
from ..._types import ArrayLike, HostObject, ModelInput, Setting, Table
from .._wrapping import Wrapper, check_rce, warn_of_losses
from ..toolkit import (
    AnyConstraints,
    Schema,
    check_constraints,
    for_each_row,
    other_row_count,
)
from . import tables
from .asking import ask_dice, check_options, check_total
from .flat import FlatExplanations
from .intent import Desire, DesiredClass
from .limits import (
    FeaturesToVary,
    FeatureWeights,
    PermittedRange,
    check_categories,
    constraints_for,
    to_vary,
    weights_for,
)
from .past import PastDice, stated_limits
from .twin import method_of

_ONLY_DICES_CHANGES = "Only what DiCE changed could move: pass features_to_vary= to allow more."


class _Limits(NamedTuple):
    """DiCE's arguments that bind or steer the move."""

    features_to_vary: FeaturesToVary | None = "all"
    permitted_range: PermittedRange | None = None
    feature_weights: FeatureWeights = "inverse_mad"


class RobustDice(Wrapper, ExplainerBase):
    """Wrap a DiCE explainer, so that it returns only counterfactuals certified by BetaRCE.

    Args:
        explainer: Any `dice_ml.Dice(...)`. It is not changed.
        rce: A post-processor to use, such as a loaded one. Otherwise one is trained on first use,
            on the data inside the explainer; call `fit` to use other data.
        constraints: Limits beyond those that DiCE knows, such as `increase_only`: one
            `Constraints`, a list with one for each query, or a function of the query. `rce` keeps
            them, in its saved file too.
        accept: As in `BetaRCE.fit`.
        **settings: Arguments of `BetaRCE`, such as `delta` or `trainer`.

    Attributes:
        rce: The post-processor. Its settings, such as `delta`, are attributes here too.
        report_: After a call, a row for each base counterfactual and each query without any.
        result_: After a call, the post-processor's `Result`, for `table()` and `survival()`.

    Raises:
        TypeError: If `explainer` is not DiCE's.
        ValueError: If both `rce` and settings are given.

    Examples:
        >>> import dice_ml
        >>> from sklearn.ensemble import GradientBoostingClassifier
        >>> from betarce_plugins.datasets import synthetic_loans
        >>> X, y = synthetic_loans(400)
        >>> model = GradientBoostingClassifier(n_estimators=15).fit(X, y)
        >>> columns = {"continuous_features": list(X), "outcome_name": "repaid"}
        >>> data = dice_ml.Data(dataframe=X.join(y), **columns)
        >>> dice = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"))
        >>> explainer = RobustDice(dice, delta=0.8, random_state=0)
        >>> explanations = explainer.generate_counterfactuals(X[:1], total_CFs=1)
        >>> explainer.report_["certified"].tolist()
        [True]
    """

    report_: pd.DataFrame
    result_: Result

    def __init__(
        self,
        explainer: HostObject,
        *,
        rce: BetaRCE | None = None,
        constraints: AnyConstraints = None,
        accept: Iterable[str] = (),
        **settings: Setting,
    ) -> None:
        if not isinstance(explainer, ExplainerBase):
            raise TypeError(f"Pass dice_ml.Dice(data, model) as the explainer; got {explainer!r}.")
        check_rce(rce, settings)
        super().__init__(explainer.data_interface)
        self.explainer, self.model, self.accept = explainer, explainer.model, accept
        if rce is None and explainer.model.transformer.func is not None:
            settings = {"transform": explainer.model.transformer.transform, **settings}
        if rce is None and explainer.model.model_type == "regressor":
            settings = {"output": "value", **settings}
        self.rce = BetaRCE(explainer.model.model, **settings) if rce is None else rce
        if constraints is not None:
            self.constraints = constraints

    def fit(self, X: pd.DataFrame, y: ArrayLike = None, **options: Setting) -> RobustDice:
        """Train on the model's own training rows, which is best if DiCE's `Data` holds others.

        Args:
            X: The training rows.
            y: Their labels.
            **options: Those of `BetaRCE.fit`, such as `sample_weight` and `fit_params`.

        Returns:
            This object.
        """
        options.setdefault("categorical", self.data_interface.categorical_feature_names)
        options.setdefault("accept", self.accept)
        self.rce.fit(X, y, **options)
        self._hand_over_constraints()
        return self

    def generate_counterfactuals(
        self,
        query_instances: Table,
        total_CFs: int,
        desired_class: DesiredClass | None = None,
        desired_range: Sequence[float] | None = None,
        permitted_range: PermittedRange | None = None,
        features_to_vary: FeaturesToVary = "all",
        stopping_threshold: float = 0.5,
        posthoc_sparsity_param: float | None = 0.1,
        posthoc_sparsity_algorithm: str = "linear",
        verbose: bool = False,
        **kwargs: Setting,
    ) -> CounterfactualExplanations:
        """DiCE's method of the same name, followed by `robustify`. The first call trains.

        Args:
            query_instances: The rows to explain. Further columns, such as an identifier, are
                carried into `result_`.
            total_CFs: How many counterfactuals DiCE should find for each.
            desired_class: The index of the class to certify, or "opposite". None is the
                post-processor's `target` if it has one, and else "opposite".
            desired_range: For a regressor, the interval to certify.
            permitted_range: Limits on features, which bind the result too.
            features_to_vary: The features that may change. "all" leaves out those that speak of
                sex, race, age and the like; list one to free it.
            stopping_threshold: The probability to certify, as DiCE means it. At 0.5, and among
                more than two classes, the model's `predict` decides.
            posthoc_sparsity_param: For DiCE alone.
            posthoc_sparsity_algorithm: For DiCE alone.
            verbose: For DiCE alone.
            **kwargs: Further arguments of DiCE's method.

        Returns:
            DiCE's own kind of result, with certified rows alone. `report_` explains any other.

        Raises:
            ValueError: Before any training, for a limit or a target that does not fit the data.
            TypeError: For an argument that DiCE's method does not take.

        Warns:
            UserWarning: If some rows have no certified counterfactual.
        """
        queries = tables.in_order(query_instances, self.data_interface)
        desire = self._desire(desired_class, desired_range, stopping_threshold)
        if desire.desired_class is None:
            desire = desire._replace(desired_class="opposite")
        options = {
            "desired_class": desire.desired_class,
            "desired_range": desire.desired_range,
            "permitted_range": permitted_range,
            "features_to_vary": features_to_vary,
            "stopping_threshold": stopping_threshold,
            "posthoc_sparsity_param": posthoc_sparsity_param,
            "posthoc_sparsity_algorithm": posthoc_sparsity_algorithm,
            "verbose": verbose,
            **kwargs,
        }
        self._validate_counterfactual_configuration(None, check_total(total_CFs), **options)
        check_options(self.explainer, kwargs)
        limits = _Limits(
            features_to_vary, permitted_range, kwargs.get("feature_weights", "inverse_mad")
        )
        constraints = self._prepare(queries, desire, limits)
        flat = self._ask(queries, desire, constraints, total_CFs, options)
        return self._robustify(flat, constraints, limits)

    def robustify(
        self,
        explanations: CounterfactualExplanations,
        *,
        query_instances: Table = None,
        desired_class: DesiredClass | None = None,
        desired_range: Sequence[float] | None = None,
        stopping_threshold: float = 0.5,
        permitted_range: PermittedRange | None = None,
        features_to_vary: FeaturesToVary | None = None,
        feature_weights: FeatureWeights = "inverse_mad",
    ) -> CounterfactualExplanations:
        """Make earlier results robust.

        Args:
            explanations: What DiCE returned, or `from_json` loaded.
            query_instances: The rows that they explain. DiCE stores those only after lossy casts,
                so pass them if you can.
            desired_class: Overrides the class that each result records.
            desired_range: Overrides a regressor's range.
            stopping_threshold: As given to DiCE, whose results do not store it.
            permitted_range: Likewise.
            features_to_vary: Likewise. Without it, or `changeable` in the constraints, only what
                DiCE changed may move.
            feature_weights: Likewise.

        Returns:
            DiCE's own kind of result, with certified rows alone. `report_` explains any other.

        Raises:
            TypeError: If `explanations` is not DiCE's result.
            ValueError: For queries or limits that do not fit the data.
        """
        desire = Desire(desired_class, desired_range, stopping_threshold)
        limits = _Limits(features_to_vary, permitted_range, feature_weights)
        robust = self._robustify(
            *self._earlier(explanations, query_instances, desire, limits), limits
        )
        local, overall = explanations.local_importance, explanations.summary_importance
        if local is None and overall is None:
            return robust
        kinds = {"local_importance": local is not None, "global_importance": overall is not None}
        examples = robust.cf_examples_list
        return self.feature_importance(
            None, examples, desired_range=examples[0].desired_range, **kinds
        )

    def audit(
        self,
        explanations: CounterfactualExplanations,
        *,
        query_instances: Table = None,
        stopping_threshold: float = 0.5,
    ) -> pd.DataFrame:
        """How fragile is each of these counterfactuals? Nothing is moved.

        Afterwards robustify all of them: picking rows by this report voids the guarantee.

        Args:
            explanations: What DiCE returned, or `from_json` loaded.
            query_instances: The rows that they explain. DiCE stores those only after lossy casts,
                so pass them if you can.
            stopping_threshold: As given to DiCE, whose results do not store it.

        Returns:
            A table like `report_`.

        Raises:
            TypeError: If `explanations` is not DiCE's result.
            ValueError: For queries or limits that do not fit the data.
        """
        desire = Desire(None, None, stopping_threshold)
        flat, constraints = self._earlier(explanations, query_instances, desire, _Limits())
        report = self.rce.verify(
            flat.bases,
            flat.targets,
            threshold=flat.thresholds,
            factuals=flat.factuals,
            constraints=flat.for_bases(constraints),
        )
        return flat.by_query(report)

    def tradeoff(
        self,
        explanations: CounterfactualExplanations,
        *,
        deltas: Sequence[float] | None = None,
        query_instances: Table = None,
        stopping_threshold: float = 0.5,
        permitted_range: PermittedRange | None = None,
        features_to_vary: FeaturesToVary | None = None,
        feature_weights: FeatureWeights = "inverse_mad",
    ) -> pd.DataFrame:
        """Estimate what robustness would cost these counterfactuals, at several deltas.

        Args:
            explanations: What DiCE returned, or `from_json` loaded.
            deltas: As in `BetaRCE.tradeoff`.
            query_instances: The rows that they explain. DiCE stores those only after lossy casts,
                so pass them if you can.
            stopping_threshold: As given to DiCE, whose results do not store it.
            permitted_range: Likewise.
            features_to_vary: Likewise.
            feature_weights: Likewise.

        Returns:
            The table of `BetaRCE.tradeoff`.

        Raises:
            TypeError: If `explanations` is not DiCE's result.
            ValueError: For queries or limits that do not fit the data.
        """
        desire = Desire(None, None, stopping_threshold)
        limits = _Limits(features_to_vary, permitted_range, feature_weights)
        flat, constraints = self._earlier(explanations, query_instances, desire, limits)
        rows = flat.bases, flat.factuals, flat.targets
        return self._weighted(limits).tradeoff(
            *rows, flat.for_bases(constraints), deltas=deltas, threshold=flat.thresholds
        )

    def backtest(
        self,
        X: pd.DataFrame,
        y: ArrayLike,
        *,
        desired_class: int | None = None,
        desired_range: Sequence[float] | None = None,
        total_CFs: int = 1,
        permitted_range: PermittedRange | None = None,
        features_to_vary: FeaturesToVary = "all",
        stopping_threshold: float = 0.5,
        dice_options: Mapping[str, Setting] | None = None,
        **options: Setting,
    ) -> Backtest:
        """`betarce_plugins.backtest`, with bases from a DiCE that knows only each origin's window.

        Args:
            X: The rows, in time order.
            y: Their labels.
            desired_class: The index of the class that people want.
            desired_range: For a regressor, the interval that they want.
            total_CFs: As in `generate_counterfactuals`.
            permitted_range: Likewise.
            features_to_vary: Likewise.
            stopping_threshold: Likewise.
            dice_options: Further arguments of DiCE's `generate_counterfactuals`.
            **options: Those of `backtest`, such as `window`, `step`, `delay` and `fit_params`.

        Returns:
            How the advice fared.

        Raises:
            ValueError: Without a target, or for a set-up that would see the future.
        """
        data = self.data_interface
        known = pd.Series(np.ravel(y)).dropna()  # under a delay, the latest labels may be missing
        classes = np.unique(known).tolist() if self.model.model_type == "classifier" else []
        desire = Desire(desired_class, desired_range, stopping_threshold)
        desire = desire.towards(self.rce.target, classes)
        target, threshold = desire.for_everybody(classes)
        asked = {**desire._asdict(), "features_to_vary": features_to_vary, **(dice_options or {})}
        asked["desired_class"] = desire.desired_class if classes else "opposite"  # as DiCE insists
        options.setdefault("categorical", data.categorical_feature_names)
        schema = Schema.learn(X, options["categorical"], options.get("one_hot"))
        limit = partial(stated_limits, data, schema, features_to_vary, permitted_range)
        own, weights = self.constraints, asked.get("feature_weights", "inverse_mad")
        for_all = limit(Constraints(changeable="all") if callable(own) else own)
        asked["features_to_vary"] = to_vary(self.explainer, schema, features_to_vary, [for_all])
        if self.accept:
            options.setdefault("accept", self.accept)
        rce = copy.copy(self.rce)
        rce.weights = weights_for(weights, rce.weights, data, schema)
        limits = (lambda person: limit(own(person))) if callable(own) else for_all
        return backtest(
            rce,
            X,
            y,
            target=target,
            threshold=threshold,
            constraints=limits,
            bases=PastDice(self.explainer, total_CFs, permitted_range, asked, target, limits),
            **options,
        )

    def _generate_counterfactuals(
        self, query_instance: Table, total_CFs: int, **kwargs: Setting
    ) -> HostObject:
        explanations = self.generate_counterfactuals(query_instance, total_CFs, **kwargs)
        return explanations.cf_examples_list[0]

    def _ask(
        self,
        queries: pd.DataFrame,
        desire: Desire,
        constraints: Sequence[Constraints],
        total: int,
        options: Mapping[str, Setting],
    ) -> FlatExplanations:
        """DiCE's answers. Queries are asked together only if they may change the same features."""
        rce, given = self.rce, options["features_to_vary"]
        # DiCE would raise for the whole call on a query that the model cannot read.
        screened = rce.screen(queries)
        varied = [to_vary(self.explainer, rce.schema_, given, [own]) for own in constraints]
        groups: dict[str, list[int]] = {}
        for i in np.flatnonzero(screened["status"] == "").tolist():
            groups.setdefault(repr((varied[i], list(constraints[i].derived))), []).append(i)
        examples: list[HostObject] = [None] * len(queries)
        failures: dict[int, str] = {}
        for group in groups.values():
            causes: dict[int, str] = {}
            found = ask_dice(
                self.explainer,
                rce.schema_,
                queries.iloc[group],
                [desire.for_dice(own, rce.classes_) for own in screened["prediction"].iloc[group]],
                total,
                {**options, "features_to_vary": varied[group[0]]},
                None if rce.random_state is None else rce.seed_ % 2**32,
                constraints[group[0]].derived,  # it only steers DiCE, so one query's will do
                causes.__setitem__,
            )
            for i, example in zip(group, found):
                examples[i] = example
            failures.update({group[place]: cause for place, cause in causes.items()})
        return FlatExplanations(examples, queries, self.data_interface, rce, desire, failures)

    def _desire(
        self,
        desired_class: DesiredClass | None,
        desired_range: Sequence[float] | None,
        threshold: float,
    ) -> Desire:
        desire, data = Desire(desired_class, desired_range, threshold), self.data_interface
        if self.rce.target is None:
            return desire
        if self.rce.is_fitted:
            return desire.towards(self.rce.target, self.rce.classes_)
        tables.check_enough(data, self.model.model)
        return desire.towards(self.rce.target, np.unique(data.data_df[data.outcome_name]).tolist())

    def _earlier(
        self,
        explanations: CounterfactualExplanations,
        query_instances: Table,
        desire: Desire,
        limits: _Limits,
    ) -> tuple[FlatExplanations, list[Constraints]]:
        if not isinstance(explanations, CounterfactualExplanations):
            raise TypeError(
                "Pass the CounterfactualExplanations that DiCE returned. For a table of "
                "counterfactuals, use BetaRCE itself."
            )
        examples = explanations.cf_examples_list
        queries = tables.queries_of(examples, query_instances, self.data_interface)
        constraints = self._prepare(queries, desire, limits)
        flat = FlatExplanations(examples, queries, self.data_interface, self.rce, desire, {})
        return flat, constraints

    def _prepare(
        self,
        queries: pd.DataFrame,
        desire: Desire,
        limits: _Limits,
    ) -> list[Constraints]:
        """Check the call, and only then train if that is still to do. Gives each query's limits."""
        data = self.data_interface
        if self.rce.is_fitted:
            schema, classes = self.rce.schema_, self.rce.classes_
        else:
            tables.check_enough(data, self.model.model)
            X, y = tables.training_data(data, queries, self.model.model)
            self._check_trained_on(X)
            schema, classes = Schema.learn(X, data.categorical_feature_names), np.unique(y).tolist()
        limit = partial(
            constraints_for, data, schema, limits.features_to_vary, limits.permitted_range
        )
        constraints = for_each_row(self.constraints, queries, limit)
        check_constraints(constraints, schema)
        # A fault in what binds everybody is an error. In one query's own limits it is a status.
        is_shared = self.constraints is None or isinstance(self.constraints, Constraints)
        check_constraints(
            limit(self.constraints if is_shared else Constraints(changeable=[])), schema
        )
        check_categories(data, schema)
        weights_for(limits.feature_weights, None, data, schema)
        desire.check(classes if self.model.model_type == "classifier" else [])
        if not self.rce.is_fitted:
            self.fit(X, y)
        self._hand_over_constraints()
        if bool(self.rce.classes_) != (self.model.model_type == "classifier"):
            raise ValueError(
                f"DiCE's model_type is {self.model.model_type!r}, but the model is not read as "
                "one. Correct model_type, or say what the model returns with output=."
            )
        if self.rce.model is not self.model.model:
            self.rce.check_same_model(self.model.model, self._model_input)
        return constraints

    def _check_trained_on(self, X: pd.DataFrame) -> None:
        """DiCE's tutorials give its Data the whole table, test rows and all."""
        shown = other_row_count(self.model.model, X) if self.rce.models is None else None
        if shown is not None:
            raise ValueError(
                f"DiCE's Data holds {len(X):,} rows, but the model was fitted on {shown:,}, so "
                "retraining on those would give other models than yours. Call "
                "explainer.fit(X_train, y_train) first, with the model's own training rows."
            )

    def _weighted(self, limits: _Limits) -> BetaRCE:
        """The post-processor, or a copy of it that also has DiCE's weights."""
        weights = weights_for(
            limits.feature_weights, self.rce.weights, self.data_interface, self.rce.schema_
        )
        if weights is self.rce.weights:
            return self.rce
        weighted = copy.copy(self.rce)
        weighted.weights = weights
        return weighted

    def _model_input(self, rows: pd.DataFrame) -> ModelInput:
        return self.model.transformer.transform(rows[self.data_interface.feature_names])

    def _robustify(
        self, flat: FlatExplanations, constraints: list[Constraints], limits: _Limits
    ) -> CounterfactualExplanations:
        rows = flat.bases, flat.factuals, flat.targets
        result = self._weighted(limits).robustify(
            *rows, flat.for_bases(constraints), threshold=flat.thresholds
        )
        result = flat.fit_to_return(result, all_borrowed=method_of(self.explainer) == "kdtree")
        explanations = flat.explanations(result)
        self.result_, self.report_ = result, result.report
        unstated = limits.features_to_vary is None and any(
            own.changeable is None for own in constraints
        )
        warn_of_losses(result.report, _ONLY_DICES_CHANGES if unstated else "")
        return explanations
