"""DiCE's results, grouped by query, as the flat table that BetaRCE takes; and back."""

from __future__ import annotations

import dataclasses
from typing import Sequence

import numpy as np
import pandas as pd
from dice_ml.counterfactual_explanations import CounterfactualExplanations
from dice_ml.diverse_counterfactuals import CounterfactualExamples

from ... import BetaRCE, Result
from ..._types import HostObject, Label
from . import tables
from .intent import DesiredClass, recorded_label, requested_label


class FlatExplanations:
    """A row for each base counterfactual, and an empty one for each query that has none."""

    def __init__(
        self,
        examples: Sequence[HostObject],
        queries: pd.DataFrame,
        data: HostObject,
        rce: BetaRCE,
        desired_class: DesiredClass | None,
    ) -> None:
        """An example is None if DiCE gave none. Without `desired_class`, each records its own."""
        screened, classes = rce.screen(queries), rce.classes_
        self._data, self._queries = data, queries
        self._own = list(screened["prediction"])
        self._labels: list[Label] = []
        self._refusals: dict[int, tuple[str, str]] = {}  # a status and its detail, by query
        bases = []
        for i, (example, own) in enumerate(zip(examples, self._own)):
            found = pd.DataFrame() if example is None else tables.shown(example)
            if desired_class is None:
                label = recorded_label(example, found[data.outcome_name].tolist(), classes)
            else:
                label = requested_label(desired_class, classes)
            self._labels.append(classes[own == classes[0]] if label is None else label)

            if screened["status"].iloc[i]:
                self._refusals[i] = screened["status"].iloc[i], screened["detail"].iloc[i]
            elif example is None and queries.iloc[i].isna().any():
                self._refusals[i] = "missing_values", "DiCE takes no missing values"
            elif not len(found):
                self._refusals[i] = "no_counterfactual", "DiCE found none for this query"
            elif desired_class is None and label == own:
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
        self.targets = [self._labels[i] for i in self._query]

    def by_query(self, report: pd.DataFrame) -> pd.DataFrame:
        """The report with each row's query, and the reason why an empty row is empty."""
        report = report.copy()
        report.insert(0, "query", self._query)
        # A query that the model cannot read has no opposite.
        unread = np.array([self._own[i] is None for i in self._query])
        report["target"] = report["target"].mask(unread)
        for query, refusal in self._refusals.items():
            report.loc[self._query == query, ["status", "detail"]] = refusal
        return report

    def without_duplicates(self, result: Result) -> Result:
        certified = np.flatnonzero(result.report["certified"])
        free_name = self._data.outcome_name
        keyed = result.counterfactuals.assign(**{free_name: self._query[certified]})
        repeats = certified[keyed.duplicated().to_numpy()]
        result = result.withdraw(repeats, "duplicate", "an earlier row has the same result")
        return dataclasses.replace(result, report=self.by_query(result.report))

    def explanations(self, result: Result) -> CounterfactualExplanations:
        data, owners = self._data, self._query[result.report["certified"].to_numpy()]

        def with_outcome(rows: pd.DataFrame, label: Label) -> pd.DataFrame:
            rows = rows[data.feature_names].reset_index(drop=True)
            return rows.assign(**{data.outcome_name: label})

        examples = []
        for i, (own, label) in enumerate(zip(self._own, self._labels)):
            rows = with_outcome(result.counterfactuals[owners == i], label)
            example = CounterfactualExamples(
                data_interface=data,
                test_instance_df=with_outcome(self._queries.iloc[[i]], own),
                final_cfs_df=rows,
                final_cfs_df_sparse=rows.copy(),
                posthoc_sparsity_param=None,
                desired_class=label,
            )
            examples.append(example)
        return CounterfactualExplanations(examples)
