"""DiCE's results, grouped by query, as the flat table that BetaRCE takes; and back."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np
import pandas as pd
from dice_ml.counterfactual_explanations import CounterfactualExplanations
from dice_ml.diverse_counterfactuals import CounterfactualExamples

from ... import BetaRCE, Constraints, Result
from ..._types import HostObject, Label
from .._wrapping import are_among, mark_borrowed
from . import tables
from .intent import Desire, interval, recorded_label, requested_label


class FlatExplanations:
    """A row for each base counterfactual, and an empty one for each query that has none."""

    def __init__(
        self,
        examples: Sequence[HostObject],
        queries: pd.DataFrame,
        data: HostObject,
        rce: BetaRCE,
        desire: Desire,
        failures: Mapping[int, str],
    ) -> None:
        """An example is None if DiCE gave none. `failures` say, by query, how DiCE broke down."""
        self._data, self._queries, self._rce, self._desire = data, queries, rce, desire
        screened = rce.screen(queries)
        self._own = list(screened["prediction"])
        self._targets = [self._target(example, own) for example, own in zip(examples, self._own)]
        self._refusals: dict[int, tuple[str, str]] = {}  # a status and its detail, by query
        bases, missing = [], tables.words_for_missing(data, rce.schema_)
        for i, example in enumerate(examples):
            found = pd.DataFrame() if example is None else tables.shown(example)
            if screened["status"].iloc[i]:
                self._refusals[i] = screened["status"].iloc[i], screened["detail"].iloc[i]
            elif example is None and queries.iloc[i][data.feature_names].isna().any():
                self._refusals[i] = "missing_values", "DiCE takes no missing values"
            elif not len(found):
                self._refusals[i] = (
                    "no_counterfactual",
                    failures.get(i, "DiCE found none for this query"),
                )
            elif desire.desired_class is None and self._already_has_target(i):
                self._refusals[i] = "same_class", "the query has this class; pass desired_class="
            if i in self._refusals:
                empty = range(max(len(found), 1))
                bases.append(pd.DataFrame(np.nan, empty, data.feature_names, dtype=object))
            else:
                bases.append(tables.repaired(example, queries.iloc[[i]], data, missing))

        self._query = np.repeat(np.arange(len(bases)), np.array(list(map(len, bases)), dtype=int))
        self.factuals = queries.iloc[self._query]
        self.bases = pd.concat(bases or [queries[data.feature_names]]).set_index(
            self.factuals.index
        )
        self.targets = [self._targets[i] for i in self._query]
        self.thresholds = desire.thresholds(self.targets, rce.classes_)

    def for_bases(self, of_queries: Sequence[Constraints]) -> list[Constraints]:
        return [of_queries[i] for i in self._query.tolist()]

    def by_query(self, report: pd.DataFrame) -> pd.DataFrame:
        """The report with each row's query, and the reason why an empty row is empty."""
        report = report.copy()
        report.insert(0, "query", self._query)
        # A query that the model cannot read has no opposite.
        unread = np.array([self._own[i] is None for i in self._query], dtype=bool)
        report["target"] = report["target"].mask(unread)
        for query, refusal in self._refusals.items():
            report.loc[self._query == query, ["status", "detail"]] = refusal
        return report

    def fit_to_return(self, result: Result, all_borrowed: bool) -> Result:
        """The result by query, without the rows that DiCE's own types would misreport.

        `all_borrowed` says that DiCE's method takes every base from a real person's row.
        """
        if self.thresholds is not None:  # a model's own cut-off can be stricter still
            certified = np.flatnonzero(result.report["certified"])
            predicted = self._rce.screen(result.to_pandas())["prediction"]
            refused = [i for i, label in zip(certified, predicted) if label != self.targets[i]]
            cause = "the model's predict asks for more than stopping_threshold; raise that"
            result = result.withdraw(refused, "invalid", cause)
        certified = np.flatnonzero(result.report["certified"])
        free_name = self._data.outcome_name
        keyed = result.to_pandas()[self._data.feature_names].assign(
            **{free_name: self._query[certified]}
        )
        repeats = certified[keyed.duplicated().to_numpy()]
        result = result.withdraw(repeats, "duplicate", "an earlier row has the same result")
        borrowed = np.full(len(self.bases), all_borrowed)
        if hasattr(self._data, "data_df") and not all_borrowed:
            table = self._data.data_df[self._data.feature_names]
            borrowed = are_among(self.bases, table, self._rce.schema_)
        for query, refusal in self._refusals.items():
            result = result.withdraw(self._query == query, *refusal)
        targets = self.by_query(result.report)["target"]
        return mark_borrowed(result.annotate(query=self._query, target=targets), borrowed)

    def explanations(self, result: Result) -> CounterfactualExplanations:
        data, owners = self._data, self._query[result.report["certified"].to_numpy()]
        has_classes = bool(self._rce.classes_)
        values = None if has_classes else self._rce.screen(result.to_pandas())["prediction"]

        def with_outcome(rows: pd.DataFrame, outcome: Label) -> pd.DataFrame:
            rows = rows[data.feature_names].reset_index(drop=True)
            return rows.assign(**{data.outcome_name: outcome})

        examples, certified = [], result.to_pandas()
        for i, (own, target) in enumerate(zip(self._own, self._targets)):
            if values is None:
                outcome, desired = target, {"desired_class": target}
            else:
                outcome = values[owners == i].to_numpy(dtype=float)
                desired = {"desired_range": [target.low, target.high], "model_type": "regressor"}
            rows = with_outcome(certified[owners == i], outcome)
            example = CounterfactualExamples(
                data_interface=data,
                test_instance_df=with_outcome(self._queries.iloc[[i]], own),
                final_cfs_df=rows,
                final_cfs_df_sparse=rows.copy(),
                posthoc_sparsity_param=None,
                **desired,
            )
            examples.append(example)
        return CounterfactualExplanations(examples)

    def _target(self, example: HostObject, own: Label) -> Label:
        """One query's label or interval: as desired now, or else as the example records."""
        desire, classes = self._desire, self._rce.classes_
        if not classes:
            given = desire.desired_range
            return interval(example.desired_range if given is None else given)
        if desire.desired_class is None:
            outcomes = tables.shown(example)[self._data.outcome_name].tolist()
            label = recorded_label(example, outcomes, classes)
        else:
            label = requested_label(desire.desired_class, classes)
        opposite = classes[1] if own == classes[0] else classes[0]
        return opposite if label is None else label

    def _already_has_target(self, query: int) -> bool:
        """Under a stricter threshold, a query of the target class can still have a way to go."""
        by_predict = self._desire.thresholds([], self._rce.classes_) is None
        return by_predict and self._targets[query] == self._own[query]
