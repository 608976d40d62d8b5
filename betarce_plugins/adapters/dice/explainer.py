"""A DiCE explainer whose counterfactuals survive retraining."""

from __future__ import annotations

import dataclasses
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dice_ml.counterfactual_explanations import CounterfactualExplanations
from dice_ml.diverse_counterfactuals import CounterfactualExamples
from dice_ml.explainer_interfaces.explainer_base import ExplainerBase
from raiutils.exceptions import UserConfigValidationException

from ..._support import global_seeds_restored
from ...features import Constraints, Rules, Schema
from ...models.classifier import own_output
from ...postprocessor import BetaRCE, Result
from ...postprocessor.batch import Batch
from .._shared import check_rce, check_same_model, is_fitted, warn_of_losses, without_result
from . import tables
from .intent import constraints_for, recorded_label, requested_label


class _Lines(NamedTuple):
    """A line for each base counterfactual, and an empty one for each query that has none."""

    query: np.ndarray
    bases: pd.DataFrame
    factuals: pd.DataFrame
    targets: list[Any]
    refusals: dict[int, tuple[str, str]]  # a status and its detail, by query
    aimless: np.ndarray  # the queries that the model cannot read, and that so have no opposite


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
        *args: Any,
        **kwargs: Any,
    ) -> CounterfactualExplanations:
        """DiCE's method of the same name, followed by `robustify`."""
        queries = tables.in_order(query_instances, self.data_interface)
        self._validate_counterfactual_configuration(None, total_CFs, desired_range=desired_range)
        constraints = self._prepare(queries, desired_class, features_to_vary, permitted_range)
        guide = self.rce._fitted().guide
        # DiCE would raise for the whole call on these queries.
        screen = Batch(guide, queries, None, None, "query_instances")
        screen.reject(queries.isna().any(axis=1), "missing_values", "DiCE takes no missing values")
        twin, typed = tables.sandboxed(self.explainer, queries, guide.schema)
        options = dict(desired_class=desired_class, features_to_vary=features_to_vary, **kwargs)
        options.update(zip(_POSITIONAL_OPTIONS, args), permitted_range=permitted_range)

        examples: list[Any] = [None] * len(queries)
        if len(screen.open):
            for i, example in zip(
                screen.open, ask_dice(twin, typed.iloc[screen.open], total_CFs, options)
            ):
                examples[i] = example
        lines = self._lines(examples, queries, desired_class)
        for i in np.flatnonzero(screen.status != "").tolist():
            lines.refusals[i] = screen.status[i], screen.detail[i]
        return self._robustify(lines, queries, constraints)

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
        queries = self._queries_of(explanations, query_instances)
        constraints = self._prepare(queries, desired_class, features_to_vary, permitted_range)
        lines = self._lines(explanations.cf_examples_list, queries, desired_class)
        return self._robustify(lines, queries, constraints)

    def audit(
        self, explanations: CounterfactualExplanations, *, query_instances: Any = None
    ) -> pd.DataFrame:
        """How fragile is each of these counterfactuals? The report, with nothing moved.

        Afterwards robustify all of them: picking rows by this report voids the guarantee.
        """
        queries = self._queries_of(explanations, query_instances)
        self._prepare(queries, None, "all", None)
        lines = self._lines(explanations.cf_examples_list, queries, None)
        return _by_query(self.rce.verify(lines.bases, lines.targets), lines)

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
        queries = self._queries_of(explanations, query_instances)
        constraints = self._prepare(queries, None, features_to_vary, permitted_range)
        lines = self._lines(explanations.cf_examples_list, queries, None)
        return self.rce.tradeoff(
            lines.bases, lines.factuals, lines.targets, constraints, deltas=deltas
        )

    def _generate_counterfactuals(self, query_instance: Any, total_CFs: int, **kwargs: Any) -> Any:
        return self.generate_counterfactuals(query_instance, total_CFs, **kwargs).cf_examples_list[
            0
        ]

    def _queries_of(self, explanations: Any, query_instances: Any) -> pd.DataFrame:
        if not isinstance(explanations, CounterfactualExplanations):
            raise TypeError(
                "Pass the CounterfactualExplanations that DiCE returned. For a table of "
                "counterfactuals, use BetaRCE itself."
            )
        data, examples = self.data_interface, explanations.cf_examples_list
        if query_instances is None:
            stored = pd.concat(
                [example.test_instance_df for example in examples], ignore_index=True
            )
            query_instances = stored.drop(columns=data.outcome_name)
            for name in set(data.continuous_feature_names) & set(stored.columns):
                if stored[name].dtype == np.float64:
                    query_instances[name] = tables.without_float32_noise(stored[name])
            flags = list(query_instances.select_dtypes(bool))
            if flags:
                raise ValueError(
                    f"DiCE stores the query's False as True in {flags}, so these results do not "
                    "say who asked. Pass query_instances=, the rows that DiCE was given."
                )
        queries = tables.in_order(query_instances, data)
        if len(queries) != len(examples):
            raise ValueError(
                f"query_instances has {len(queries)} rows, but the explanations are for "
                f"{len(examples)}. Pass the queries that DiCE was given."
            )
        return queries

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

    def _lines(self, examples: list[Any], queries: pd.DataFrame, desired_class: Any) -> _Lines:
        data, guide = self.data_interface, self.rce._fitted().guide
        classes = list(guide.classifier.classes)
        own_classes = Batch(guide, queries, None, None, "query_instances").base_classes
        requested = None if desired_class is None else requested_label(desired_class, classes)
        bases, targets, refusals = [], [], {}
        for i, (example, own) in enumerate(zip(examples, own_classes)):
            found = pd.DataFrame() if example is None else tables.shown(example)
            target = requested
            if desired_class is None:
                target = recorded_label(example, found[data.outcome_name].tolist(), classes)
            if not len(found):
                refusals[i] = "no_counterfactual", "DiCE found no counterfactual for this query"
            elif desired_class is None and own >= 0 and target == classes[own]:
                refusals[i] = "same_class", "the query already has this class; pass desired_class="
            if i in refusals:
                rows = pd.DataFrame(
                    np.nan, range(max(len(found), 1)), queries.columns, dtype=object
                )
            else:
                rows = tables.repaired(found, example.test_instance_df, queries.iloc[[i]], data)
            bases.append(rows)
            targets += [classes[int(own == 0)] if target is None else target] * len(rows)
        query = np.repeat(np.arange(len(queries)), [len(rows) for rows in bases])
        stacked = pd.concat(bases, ignore_index=True)
        stacked.index = queries.index[query]
        return _Lines(
            query, stacked, queries.iloc[query], targets, refusals, np.flatnonzero(own_classes < 0)
        )

    def _robustify(
        self, lines: _Lines, queries: pd.DataFrame, constraints: Constraints
    ) -> CounterfactualExplanations:
        result = self.rce.robustify(lines.bases, lines.factuals, lines.targets, constraints)
        report = _by_query(result.report, lines)
        certified = report["certified"].to_numpy().copy()
        rows = result.counterfactuals.reset_index(drop=True)
        repeats = (
            pd.concat([rows, pd.Series(lines.query[certified])], axis=1, ignore_index=True)
            .duplicated()
            .to_numpy()
        )
        duplicate = np.isin(report["position"], np.flatnonzero(certified)[repeats])
        without_result(report, duplicate, "duplicate", "an earlier row has the same result")
        result = dataclasses.replace(
            result, report=report, counterfactuals=result.counterfactuals[~repeats]
        )
        explanations = self._explanations(result, lines, queries)
        self.result_, self.report_ = result, report
        warn_of_losses(report)
        return explanations

    def _explanations(self, result: Result, lines: _Lines, queries: pd.DataFrame) -> Any:
        data, guide = self.data_interface, self.rce._fitted().guide
        own_classes = Batch(guide, queries, None, None, "query_instances").base_classes
        own_labels = np.array([*guide.classifier.classes, None], dtype=object)[own_classes]
        owners = lines.query[result.report["certified"].to_numpy()]
        examples = []
        for i, label in enumerate(own_labels):
            target = lines.targets[int(np.searchsorted(lines.query, i))]
            rows = result.counterfactuals.loc[owners == i, data.feature_names]
            rows = rows.reset_index(drop=True).assign(**{data.outcome_name: target})
            query = queries.iloc[[i]].reset_index(drop=True).assign(**{data.outcome_name: label})
            examples.append(
                CounterfactualExamples(
                    data_interface=data,
                    test_instance_df=query,
                    final_cfs_df=rows,
                    final_cfs_df_sparse=rows.copy(),
                    posthoc_sparsity_param=None,
                    desired_class=target,
                    model_type=self.model.model_type,
                )
            )
        return CounterfactualExplanations(examples)


_POSITIONAL_OPTIONS = (
    "stopping_threshold",
    "posthoc_sparsity_param",
    "posthoc_sparsity_algorithm",
    "verbose",
)


def ask_dice(explainer: Any, queries: pd.DataFrame, total: int, options: Any) -> list[Any]:
    reseeds = options.get("random_seed") is not None  # DiCE seeds the global generators with it
    try:
        with global_seeds_restored() if reseeds else nullcontext():
            return explainer.generate_counterfactuals(queries, total, **options).cf_examples_list
    except UserConfigValidationException as error:
        if "No counterfactuals found" not in str(error):
            raise
        return []


def _by_query(report: pd.DataFrame, lines: _Lines) -> pd.DataFrame:
    report.insert(0, "query", lines.query)
    report["target"] = report["target"].mask(np.isin(lines.query, lines.aimless))
    for query, (status, detail) in lines.refusals.items():
        without_result(report, lines.query == query, status, detail)
    return report
