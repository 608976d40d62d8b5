"""DiCE's results, grouped by query, as the flat table that BetaRCE takes; and back."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from dice_ml.counterfactual_explanations import CounterfactualExplanations
from dice_ml.diverse_counterfactuals import CounterfactualExamples

from ...postprocessor import Result
from ...postprocessor.batch import NO_TARGET, Batch
from .._shared import without_result
from . import tables
from .intent import recorded_label, requested_label


class Lines:
    """A line for each base counterfactual, and an empty one for each query that has none."""

    def __init__(
        self, examples: list[Any], queries: Batch, data: Any, classes: list[Any], desired_class: Any
    ) -> None:
        """An example is None if DiCE gave none. Without `desired_class`, each records its own."""
        self._data, self._queries = data, queries.given[data.feature_names]
        self._own = [None if own == NO_TARGET else classes[own] for own in queries.base_classes]
        self._aims: list[Any] = []
        self._refusals: dict[int, tuple[str, str]] = {}  # a status and its detail, by query
        bases = []
        for i, (example, own) in enumerate(zip(examples, self._own)):
            found = pd.DataFrame() if example is None else tables.shown(example)
            if desired_class is None:
                aim = recorded_label(example, found[data.outcome_name].tolist(), classes)
            else:
                aim = requested_label(desired_class, classes)
            self._aims.append(classes[own == classes[0]] if aim is None else aim)

            if queries.status[i]:
                self._refusals[i] = queries.status[i], queries.detail[i]
            elif not len(found):
                self._refusals[i] = "no_counterfactual", "DiCE found none for this query"
            elif desired_class is None and aim == own:
                self._refusals[i] = "same_class", "the query has this class; pass desired_class="
            if i in self._refusals:
                empty = range(max(len(found), 1))
                bases.append(pd.DataFrame(np.nan, empty, data.feature_names, dtype=object))
            else:
                query = self._queries.iloc[[i]]
                bases.append(tables.repaired(found, example.test_instance_df, query, data))

        self._query = np.repeat(np.arange(len(bases)), [len(rows) for rows in bases])
        self.factuals = self._queries.iloc[self._query]
        self.bases = pd.concat(bases).set_index(self.factuals.index)
        self.targets = [self._aims[i] for i in self._query]

    def by_query(self, report: pd.DataFrame) -> pd.DataFrame:
        report = report.copy()
        report.insert(0, "query", self._query)
        # A query that the model cannot read has no opposite.
        report["target"] = report["target"].mask(
            np.array([self._own[i] is None for i in self._query])
        )
        for query, (status, detail) in self._refusals.items():
            without_result(report, self._query == query, status, detail)
        return report

    def without_duplicates(self, result: Result) -> Result:
        report, rows = self.by_query(result.report), result.counterfactuals
        certified = np.flatnonzero(report["certified"])
        keyed = rows.assign(**{self._data.outcome_name: self._query[certified]})  # a free name
        repeats = keyed.duplicated().to_numpy()
        repeated = np.isin(report["position"], certified[repeats])
        without_result(report, repeated, "duplicate", "an earlier row has the same result")
        return dataclasses.replace(result, report=report, counterfactuals=rows[~repeats])

    def explanations(self, result: Result) -> CounterfactualExplanations:
        data, owners = self._data, self._query[result.report["certified"].to_numpy()]

        def with_outcome(rows: pd.DataFrame, label: Any) -> pd.DataFrame:
            rows = rows[data.feature_names].reset_index(drop=True)
            return rows.assign(**{data.outcome_name: label})

        examples = []
        for i, (own, aim) in enumerate(zip(self._own, self._aims)):
            rows = with_outcome(result.counterfactuals[owners == i], aim)
            example = CounterfactualExamples(
                data_interface=data,
                test_instance_df=with_outcome(self._queries.iloc[[i]], own),
                final_cfs_df=rows,
                final_cfs_df_sparse=rows.copy(),
                posthoc_sparsity_param=None,
                desired_class=aim,
            )
            examples.append(example)
        return CounterfactualExplanations(examples)
