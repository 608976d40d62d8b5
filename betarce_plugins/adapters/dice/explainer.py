"""A DiCE explainer whose counterfactuals survive retraining."""

from __future__ import annotations

from functools import partial
from typing import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from dice_ml.counterfactual_explanations import CounterfactualExplanations
from dice_ml.diverse_counterfactuals import CounterfactualExamples
from dice_ml.explainer_interfaces.explainer_base import ExplainerBase

from ... import Backtest, BetaRCE, Constraints, backtest
from ..._types import Column, Label, Table
from .._wrapping import Wrapper, are_among, check_rce
from ..toolkit import AnyConstraints, Schema, check_constraints, for_each_row, other_row_count
from . import tables
from .asking import check_options, check_total, find_bases
from .flat import FlatExplanations, Queries
from .limits import check_categories, constraints_for, to_vary, weighted
from .past import PastDice
from .request import (
    USUAL_THRESHOLD,
    DesiredClass,
    FeaturesToVary,
    FeatureWeights,
    PermittedRange,
    Request,
)
from .working_copy import method_of

_ONLY_DICES_CHANGES = (
    "Only the features that DiCE had changed were allowed to move. To allow more, pass "
    "features_to_vary=."
)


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

    _is_weighing = False

    def __init__(
        self,
        explainer: ExplainerBase,
        *,
        rce: BetaRCE | None = None,
        constraints: AnyConstraints = None,
        accept: Iterable[str] = (),
        **settings: object,
    ) -> None:
        if not isinstance(explainer, ExplainerBase):
            raise TypeError(f"Pass dice_ml.Dice(data, model) as the explainer; got {explainer!r}.")
        check_rce(rce, constraints, settings)
        super().__init__(explainer.data_interface)
        self.explainer, self.model, self.accept = explainer, explainer.model, accept
        if self.model.transformer.func is not None:
            settings.setdefault("transform", self.model.transformer.transform)
        if self.model.model_type == "regressor":
            settings.setdefault("output", "value")
        self.rce = BetaRCE(self.model.model).set_params(**settings) if rce is None else rce
        if constraints is not None:
            self.constraints = constraints

    def fit(self, X: pd.DataFrame, y: Column | None = None, **options: object) -> RobustDice:
        """Train on the rows that the model was fitted on. Needed if DiCE's `Data` holds others.

        Args:
            X: The training rows.
            y: Their labels.
            **options: Those of `BetaRCE.fit`, such as `sample_weight` and `fit_params`.

        Returns:
            This object.
        """
        options.setdefault("categorical", self.data_interface.categorical_feature_names)
        options.setdefault("accept", self.accept)
        self.rce.fit(X, y, **options)  # type: ignore[arg-type]
        self._pass_constraints_to_rce()
        return self

    def generate_counterfactuals(
        self,
        query_instances: Table,
        total_CFs: int,
        desired_class: DesiredClass | None = None,
        desired_range: Sequence[float] | None = None,
        permitted_range: PermittedRange | None = None,
        features_to_vary: FeaturesToVary = "all",
        stopping_threshold: float | None = None,
        posthoc_sparsity_param: float | None = 0.1,
        posthoc_sparsity_algorithm: str = "linear",
        verbose: bool = False,
        **kwargs: object,
    ) -> CounterfactualExplanations:
        """DiCE's method of the same name, followed by `robustify`. The first call trains.

        Args:
            query_instances: The rows to explain. Further columns, such as an identifier, are
                carried into `result_`.
            total_CFs: How many counterfactuals DiCE should find for each. With
                `cost_from="factual"`, they become distinct options, as in `BetaRCE.advise`.
            desired_class: The index of the class to certify, or "opposite". None is the
                post-processor's `target` if it has one, and else "opposite".
            desired_range: For a regressor, the interval to certify.
            permitted_range: Limits on features, which bind the result too.
            features_to_vary: The features that may change. "all" leaves out those that are about
                sex, race, age and the like; list one to free it.
            stopping_threshold: The probability to certify, as DiCE means it. At 0.5, and among
                more than two classes, the model's `predict` decides. None is the policy's
                threshold if there is one, and else 0.5.
            posthoc_sparsity_param: Passed on to DiCE.
            posthoc_sparsity_algorithm: Passed on to DiCE.
            verbose: Passed on to DiCE.
            **kwargs: Further arguments of DiCE's method.

        Returns:
            DiCE's kind of result, with only the certified rows. `report_` explains the others.

        Raises:
            ValueError: Before any training, for a limit or a target that does not fit the data.
            TypeError: For an argument that DiCE's method does not take.

        Warns:
            RowsLeftOutWarning: If some rows have no certified counterfactual.
        """
        rows = tables.as_queries(query_instances, self.data_interface)
        check_options(self.explainer, kwargs)
        if self._is_weighing and stopping_threshold == USUAL_THRESHOLD:
            stopping_threshold = None  # DiCE's methods for importances pass on their own default
        request = Request(
            desired_class, desired_range, stopping_threshold, permitted_range, features_to_vary
        ).with_default(self.rce.target_, self._classes())
        options = {
            **request.for_dice(),
            "posthoc_sparsity_param": posthoc_sparsity_param,
            "posthoc_sparsity_algorithm": posthoc_sparsity_algorithm,
            "verbose": verbose,
            **kwargs,
        }
        self._validate_counterfactual_configuration(None, check_total(total_CFs), **options)
        queries = self._prepare(rows, request, kwargs.get("feature_weights", "inverse_mad"))
        as_options = self.rce.cost_from == "factual" and not self._is_weighing
        return self._robustify(find_bases(self.explainer, queries, total_CFs, options, as_options))

    def feature_importance(self, *args: object, **kwargs: object) -> CounterfactualExplanations:
        """DiCE's method. It never counts options, whose distinct features would flatten the ranks.

        Args:
            *args: As in DiCE.
            **kwargs: As in DiCE.

        Returns:
            DiCE's kind of result, with the importances.
        """
        self._is_weighing = True
        try:
            return super().feature_importance(*args, **kwargs)
        finally:
            self._is_weighing = False

    def robustify(
        self,
        explanations: CounterfactualExplanations,
        *,
        query_instances: Table | None = None,
        desired_class: DesiredClass | None = None,
        desired_range: Sequence[float] | None = None,
        stopping_threshold: float | None = None,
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
            DiCE's kind of result, with only the certified rows. `report_` explains the others.

        Raises:
            TypeError: If `explanations` is not DiCE's result.
            ValueError: For queries or limits that do not fit the data.
        """
        request = Request(
            desired_class, desired_range, stopping_threshold, permitted_range, features_to_vary
        )
        robust = self._robustify(
            self._read(explanations, query_instances, request, feature_weights)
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
        query_instances: Table | None = None,
        stopping_threshold: float | None = None,
    ) -> pd.DataFrame:
        """How fragile is each of these counterfactuals? Nothing is moved.

        Afterwards, robustify all of them. The guarantee does not cover rows picked by this report.

        Args:
            explanations: What DiCE returned, or `from_json` loaded.
            query_instances: As in `robustify`.
            stopping_threshold: As in `robustify`.

        Returns:
            A table like `report_`.

        Raises:
            TypeError: If `explanations` is not DiCE's result.
            ValueError: For queries or limits that do not fit the data.
        """
        request = Request(None, None, stopping_threshold)
        return self._read(explanations, query_instances, request, "inverse_mad").verify()

    def tradeoff(
        self,
        explanations: CounterfactualExplanations,
        *,
        deltas: Sequence[float] | None = None,
        query_instances: Table | None = None,
        stopping_threshold: float | None = None,
        permitted_range: PermittedRange | None = None,
        features_to_vary: FeaturesToVary | None = None,
        feature_weights: FeatureWeights = "inverse_mad",
    ) -> pd.DataFrame:
        """Estimate what robustness would cost these counterfactuals, at several deltas.

        Args:
            explanations: What DiCE returned, or `from_json` loaded.
            deltas: As in `BetaRCE.tradeoff`.
            query_instances: As in `robustify`.
            stopping_threshold: As in `robustify`.
            permitted_range: Likewise.
            features_to_vary: Likewise.
            feature_weights: Likewise.

        Returns:
            The table of `BetaRCE.tradeoff`.

        Raises:
            TypeError: If `explanations` is not DiCE's result.
            ValueError: For queries or limits that do not fit the data.
        """
        request = Request(None, None, stopping_threshold, permitted_range, features_to_vary)
        flat = self._read(explanations, query_instances, request, feature_weights)
        return flat.queries.rce.tradeoff(flat.bases, deltas=deltas, **flat.arguments)

    def backtest(
        self,
        X: pd.DataFrame,
        y: Column,
        *,
        desired_class: int | None = None,
        desired_range: Sequence[float] | None = None,
        total_CFs: int = 1,
        permitted_range: PermittedRange | None = None,
        features_to_vary: FeaturesToVary = "all",
        stopping_threshold: float | None = None,
        dice_options: Mapping[str, object] | None = None,
        **options: object,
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
            ValueError: Without a target, or if later rows could reach an origin's advice.
        """
        data, given = self.data_interface, self.constraints
        known = pd.Series(np.asarray(y).ravel()).dropna()  # the latest labels may be missing
        classes = np.unique(known).tolist() if self.model.model_type == "classifier" else []
        request = Request(
            desired_class, desired_range, stopping_threshold, permitted_range, features_to_vary
        ).with_default(self.rce.target_, classes)
        if classes and request.desired_class == "opposite":
            raise ValueError(f"Pass desired_class=, the index into {classes} that people want.")
        request.check(classes)
        target = request.target(None, None, classes)
        thresholds = request.thresholds([target], classes)
        threshold = thresholds[0] if thresholds else None
        categorical = options.setdefault("categorical", data.categorical_feature_names)
        schema = Schema.learn(X, categorical, options.get("one_hot"))  # type: ignore[arg-type]
        combine = partial(constraints_for, data, schema, request, is_backtest=True)
        for_all = combine(Constraints(changeable="all") if callable(given) else given)
        constraints = (lambda person: combine(given(person))) if callable(given) else for_all
        varied = to_vary(self.explainer, schema, request, for_all)
        asked = {**(dice_options or {}), "features_to_vary": varied}
        rce = weighted(self.rce, asked.get("feature_weights", "inverse_mad"), data, schema)
        rce = request.overriding(rce)
        rule = getattr(rce.policy, "threshold", None)
        rule = rule if rule is None or isinstance(rule, Mapping) else {target: rule}
        bases = PastDice(self.explainer, total_CFs, request, asked, target, constraints, rule)
        if self.accept:
            options.setdefault("accept", self.accept)
        if rce.cost_from == "factual":
            options.setdefault("n_options", total_CFs)
        replay = partial(backtest, target=target, threshold=threshold, constraints=constraints)
        return replay(rce, X, y, bases=bases, **options)  # type: ignore[arg-type]

    def _generate_counterfactuals(
        self, query_instance: Table, total_CFs: int, **kwargs: object
    ) -> CounterfactualExamples:
        """DiCE's base class requires this method."""
        found = self.generate_counterfactuals(query_instance, total_CFs, **kwargs)  # type: ignore[arg-type]
        return found.cf_examples_list[0]

    def _classes(self) -> list[Label]:
        """The model's classes, also before the training. A regressor has none."""
        data, is_classifier = self.data_interface, self.model.model_type == "classifier"
        if self.rce.is_fitted:
            return self.rce.classes_ if is_classifier else []
        tables.check_enough(data, self.model.model)
        return np.unique(data.data_df[data.outcome_name]).tolist() if is_classifier else []

    def _read(
        self, explanations: object, given: Table | None, request: Request, weights: FeatureWeights
    ) -> FlatExplanations:
        """Earlier results of DiCE's, with the queries that the user has `given` for them."""
        if not isinstance(explanations, CounterfactualExplanations):
            raise TypeError(
                "Pass the CounterfactualExplanations that DiCE returned. For a table of "
                "counterfactuals, use BetaRCE itself."
            )
        examples = explanations.cf_examples_list
        rows = tables.queries_of(examples, given, self.data_interface)
        return FlatExplanations(self._prepare(rows, request, weights), examples, {})

    def _prepare(self, rows: pd.DataFrame, request: Request, weights: object) -> Queries:
        """Check the call, and only then train, if that has not happened yet."""
        data, model, classes = self.data_interface, self.model.model, self._classes()
        X = None if self.rce.is_fitted else self._training_rows(rows)
        schema = self.rce.schema_ if X is None else Schema.learn(X, data.categorical_feature_names)
        combine = partial(constraints_for, data, schema, request)
        constraints = for_each_row(self.constraints, rows, combine)
        check_constraints(constraints, schema)
        # A fault in the limits of all queries is an error. One in a single query's gives a status.
        is_shared = self.constraints is None or isinstance(self.constraints, Constraints)
        shared = self.constraints if is_shared else Constraints(changeable=[])
        check_constraints(combine(shared), schema)
        check_categories(data, schema)
        request.check(classes)
        if X is not None:
            weighted(self.rce, weights, data, schema)  # so that bad weights fail before training
            self.fit(X, data.data_df[data.outcome_name].to_numpy())
            combine = partial(constraints_for, data, self.rce.schema_, request)  # it has the rules
            constraints = for_each_row(self.constraints, rows, combine)
        self._pass_constraints_to_rce()
        if bool(self.rce.classes_) != (self.model.model_type == "classifier"):
            raise ValueError(
                f"DiCE's model_type is {self.model.model_type!r}, but the model's output does not "
                "look like that. Correct model_type, or say what the model returns with output=."
            )
        if self.rce.model is not model:
            transform = self.model.transformer.transform
            self.rce.check_same_model(model, lambda table: transform(table[data.feature_names]))
        rce = request.overriding(weighted(self.rce, weights, data, self.rce.schema_))
        return Queries(rows, rce.screen(rows), constraints, request, rce, data)

    def _training_rows(self, queries: pd.DataFrame) -> pd.DataFrame:
        """The rows of DiCE's Data. Its tutorials put the test rows there too, which is refused."""
        X = tables.training_rows(self.data_interface, queries, self.model.model)
        n_fitted = other_row_count(self.model.model, X) if self.rce.models is None else None
        if n_fitted is not None:
            raise ValueError(
                f"DiCE's Data holds {len(X):,} rows, but the model was fitted on {n_fitted:,}, so "
                f"models retrained on those would be unlike yours. {tables.CALL_FIT}"
            )
        return X

    def _robustify(self, flat: FlatExplanations) -> CounterfactualExplanations:
        result, data, queries = flat.robustify(), self.data_interface, flat.queries
        # The kdtree method answers with training rows. The others may happen to.
        is_borrowed = np.full(len(flat.bases), method_of(self.explainer) == "kdtree")
        if tables.holds_rows(data) and not is_borrowed.all():
            is_borrowed = are_among(flat.bases, data.data_df[data.feature_names], self.rce.schema_)
        is_narrowed = queries.request.features_to_vary is None and any(
            limits.changeable is None for limits in queries.constraints
        )
        self._record(result, is_borrowed, _ONLY_DICES_CHANGES if is_narrowed else "")
        return flat.explanations(self.result_)
