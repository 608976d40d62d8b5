"""A DiCE explainer whose counterfactuals survive retraining."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd
from dice_ml.counterfactual_explanations import CounterfactualExplanations
from dice_ml.explainer_interfaces.explainer_base import ExplainerBase
from raiutils.exceptions import UserConfigValidationException

from ..._process import global_seeds
from ...features import Constraints, Rules, Schema
from ...models.classifier import own_output
from ...postprocessor import BetaRCE, Result
from ...postprocessor.batch import Batch
from .._shared import check_rce, check_same_model, is_fitted, warn_of_losses
from . import tables
from .intent import constraints_for, requested_label
from .lines import Lines


class RobustDice(ExplainerBase):
    """Wrap a DiCE explainer, so that it returns only counterfactuals certified by BetaRCE.

    Args:
        explainer: Any `dice_ml.Dice(...)`. It is not changed.
        rce: A post-processor to use, such as a loaded one. Otherwise one is trained on first use,
            on the data inside the explainer; call `fit` to use other data.
        constraints: Limits beyond those that DiCE knows, such as `increase_only`.
        **settings: Arguments of `BetaRCE`, such as `delta` or `trainer`.

    Attributes:
        rce: The post-processor.
        report_: After a call, a row for each base counterfactual and each query without any.
        result_: After a call, the post-processor's `Result`, for `changes()` and `survival()`.
    """

    report_: pd.DataFrame
    result_: Result

    def __init__(
        self,
        explainer: Any,
        *,
        rce: BetaRCE | None = None,
        constraints: Constraints | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(explainer, ExplainerBase):
            raise TypeError(f"Pass dice_ml.Dice(data, model) as the explainer; got {explainer!r}.")
        if explainer.model.model_type != "classifier":
            raise TypeError("DiCE's model is a regressor. BetaRCE certifies a class.")
        check_rce(rce, settings)
        super().__init__(explainer.data_interface)
        self.explainer, self.model, self.constraints = explainer, explainer.model, constraints
        if rce is None and explainer.model.transformer.func is not None:
            settings = {"transform": explainer.model.transformer.transform, **settings}
        self.rce = BetaRCE(explainer.model.model, **settings) if rce is None else rce

    def fit(self, X: pd.DataFrame, y: Any = None, **options: Any) -> RobustDice:
        """Train on the model's own training rows, which is best if DiCE's `Data` holds others.

        `options` are those of `BetaRCE.fit`, such as `sample_weight`.
        """
        options.setdefault("categorical", self.data_interface.categorical_feature_names)
        self.rce.fit(X, y, **options)
        return self

    def generate_counterfactuals(
        self,
        query_instances: Any,
        total_CFs: int,
        desired_class: Any = "opposite",
        desired_range: Any = None,
        permitted_range: Any = None,
        features_to_vary: Any = "all",
        stopping_threshold: float = 0.5,
        posthoc_sparsity_param: float | None = 0.1,
        posthoc_sparsity_algorithm: str = "linear",
        verbose: bool = False,
        **kwargs: Any,
    ) -> CounterfactualExplanations:
        """DiCE's method of the same name, followed by `robustify`."""
        queries = tables.in_order(query_instances, self.data_interface)
        options = {
            "desired_class": desired_class,
            "desired_range": desired_range,
            "permitted_range": permitted_range,
            "features_to_vary": features_to_vary,
            "stopping_threshold": stopping_threshold,
            "posthoc_sparsity_param": posthoc_sparsity_param,
            "posthoc_sparsity_algorithm": posthoc_sparsity_algorithm,
            "verbose": verbose,
            **kwargs,
        }
        self._validate_counterfactual_configuration(None, total_CFs, **options)
        constraints = self._prepare(queries, desired_class, features_to_vary, permitted_range)
        read = self._read(queries)
        # DiCE would raise for the whole call on a query that has a status.
        read.reject(queries.isna().any(axis=1), "missing_values", "DiCE takes no missing values")
        twin, typed = tables.sandboxed(self.explainer, queries, self.rce._fitted().guide.schema)
        answers = dict(zip(read.open, ask_dice(twin, typed.iloc[read.open], total_CFs, options)))
        examples = [answers.get(i) for i in range(len(queries))]
        return self._robustify(self._lines(examples, read, desired_class), constraints)

    def robustify(
        self,
        explanations: CounterfactualExplanations,
        *,
        query_instances: Any = None,
        desired_class: Any = None,
        permitted_range: Any = None,
        features_to_vary: Any = "all",
    ) -> CounterfactualExplanations:
        """Make earlier results robust, including ones loaded from JSON.

        DiCE's results store no constraints, so repeat `permitted_range` and `features_to_vary`.
        They store the queries only after lossy casts, so pass `query_instances` if you have them.
        `desired_class` overrides the target that each result records.
        """
        limits = desired_class, features_to_vary, permitted_range
        return self._robustify(*self._earlier(explanations, query_instances, *limits))

    def audit(
        self, explanations: CounterfactualExplanations, *, query_instances: Any = None
    ) -> pd.DataFrame:
        """How fragile is each of these counterfactuals? The report, with nothing moved.

        Afterwards robustify all of them: picking rows by this report voids the guarantee.
        """
        lines, _ = self._earlier(explanations, query_instances)
        return lines.by_query(self.rce.verify(lines.bases, lines.targets))

    def tradeoff(
        self,
        explanations: CounterfactualExplanations,
        *,
        deltas: Any = None,
        query_instances: Any = None,
        permitted_range: Any = None,
        features_to_vary: Any = "all",
    ) -> pd.DataFrame:
        """What robustness would cost these counterfactuals; see `BetaRCE.tradeoff`."""
        limits = features_to_vary, permitted_range
        lines, constraints = self._earlier(explanations, query_instances, None, *limits)
        return self.rce.tradeoff(
            lines.bases, lines.factuals, lines.targets, constraints, deltas=deltas
        )

    def _generate_counterfactuals(self, query_instance: Any, total_CFs: int, **kwargs: Any) -> Any:
        explanations = self.generate_counterfactuals(query_instance, total_CFs, **kwargs)
        return explanations.cf_examples_list[0]

    def _earlier(
        self,
        explanations: Any,
        query_instances: Any,
        desired_class: Any = None,
        features_to_vary: Any = "all",
        permitted_range: Any = None,
    ) -> tuple[Lines, Constraints]:
        if not isinstance(explanations, CounterfactualExplanations):
            raise TypeError(
                "Pass the CounterfactualExplanations that DiCE returned. For a table of "
                "counterfactuals, use BetaRCE itself."
            )
        examples = explanations.cf_examples_list
        queries = tables.queries_of(examples, query_instances, self.data_interface)
        constraints = self._prepare(queries, desired_class, features_to_vary, permitted_range)
        return self._lines(examples, self._read(queries), desired_class), constraints

    def _prepare(
        self, queries: pd.DataFrame, desired_class: Any, features_to_vary: Any, permitted_range: Any
    ) -> Constraints:
        """Check the call, and only then train if that is still to do."""
        data = self.data_interface
        constraints = constraints_for(data, features_to_vary, permitted_range, self.constraints)
        if is_fitted(self.rce):
            guide = self.rce._fitted().guide
            schema, classes = guide.schema, list(guide.classifier.classes)
        elif not hasattr(data, "data_df"):
            raise ValueError(
                "DiCE's Data holds only metadata, so there is nothing to retrain on. Call "
                "fit(X_train, y_train) first, or pass a fitted rce=."
            )
        else:
            X, y = tables.training_data(data, queries)
            schema, classes = Schema.learn(X, data.categorical_feature_names), np.unique(y).tolist()
        Rules(schema, constraints)
        if desired_class is not None:
            requested_label(desired_class, classes)
        if not is_fitted(self.rce):
            self.fit(X, y)
        if self.rce.model is not self.model.model:
            check_same_model(self.rce, self._own_output)
        return constraints

    def _own_output(self, rows: pd.DataFrame) -> np.ndarray:
        rows = rows[self.data_interface.feature_names]
        return own_output(self.model.model, self.model.transformer.transform(rows))

    def _read(self, queries: pd.DataFrame) -> Batch:
        return Batch(self.rce._fitted().guide, queries, None, None, "query_instances")

    def _lines(self, examples: list[Any], queries: Batch, desired_class: Any) -> Lines:
        classes = list(self.rce._fitted().guide.classifier.classes)
        return Lines(examples, queries, self.data_interface, classes, desired_class)

    def _robustify(self, lines: Lines, constraints: Constraints) -> CounterfactualExplanations:
        result = self.rce.robustify(lines.bases, lines.factuals, lines.targets, constraints)
        result = lines.without_duplicates(result)
        explanations = lines.explanations(result)
        self.result_, self.report_ = result, result.report
        warn_of_losses(result.report)
        return explanations


def ask_dice(explainer: Any, queries: pd.DataFrame, total: int, options: Any) -> list[Any]:
    """DiCE's examples; none where it would raise for having found nothing at all."""
    reseeds = options.get("random_seed") is not None  # DiCE seeds the global generators with it
    try:
        with global_seeds() if reseeds else nullcontext():
            return explainer.generate_counterfactuals(queries, total, **options).cf_examples_list
    except UserConfigValidationException as error:
        if "No counterfactuals found" not in str(error):
            raise
        return []
