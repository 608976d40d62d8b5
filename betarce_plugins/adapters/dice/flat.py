"""DiCE's results, grouped by query, as the flat table that BetaRCE takes; and back."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

import numpy as np
import pandas as pd
from dice_ml import Data
from dice_ml.counterfactual_explanations import CounterfactualExplanations
from dice_ml.diverse_counterfactuals import CounterfactualExamples

from ... import BetaRCE, Between, Constraints, Result
from ..._compat import TypedDict
from ..._types import Label
from ..toolkit import Status
from . import tables
from .request import Request

_SAME_CLASS = "the model already predicts this class for the query; pass another desired_class="
_DUPLICATE = "an earlier counterfactual of this query was moved to the same row"
_BELOW_CUT_OFF = (
    "it reaches stopping_threshold, but the model's predict has a higher cut-off and rejects it; "
    "raise stopping_threshold"
)


class Queries(NamedTuple):
    """The queries of one call, once they are checked, and all that applies to them."""

    rows: pd.DataFrame
    screened: pd.DataFrame  # what `BetaRCE.screen` says of the rows
    constraints: Sequence[Constraints]
    request: Request
    rce: BetaRCE  # with DiCE's feature weights
    data: Data


class _Arguments(TypedDict):
    """What BetaRCE's `robustify`, `verify` and `tradeoff` take beside the bases."""

    factuals: pd.DataFrame
    target: list[Label]
    threshold: list[float] | None
    constraints: list[Constraints]


class FlatExplanations:
    """A row for each base counterfactual, and an empty one for each query that has none."""

    def __init__(
        self,
        queries: Queries,
        examples: Sequence[CounterfactualExamples | None],
        failures: Mapping[int, str],
        n_options: int = 0,
    ) -> None:
        """An example is None if DiCE gave none. `failures` has DiCE's errors in words, by query.

        With `n_options`, each query gets so many rows, and the empty ones start from the query.
        """
        self._n_options = n_options
        rows, screened, constraints, request, rce, data = self.queries = queries
        classes, self._predicted = rce.classes_, list(screened["prediction"])
        self._targets = [request.target(*pair, classes) for pair in zip(examples, self._predicted)]
        # Under a stricter threshold, a query of the target class can still have a way to go.
        may_be_done = request.desired_class is None and request.thresholds([], classes) is None
        self._refusals: dict[int, tuple[str, str]] = {}  # a status and its detail, by query
        bases, missing = [], tables.words_for_missing(data, rce.schema_)
        for i, example in enumerate(examples):
            n_found = 0 if example is None else len(tables.shown(example))
            if screened["status"].iloc[i]:
                refusal = Status(screened["status"].iloc[i]), screened["detail"].iloc[i]
            elif n_options:
                found = [tables.repaired(example, rows.iloc[[i]], data, missing)] if n_found else []
                empty = pd.DataFrame(np.nan, range(n_options), data.feature_names, object)
                bases.append(pd.concat([*found, empty])[:n_options])
                continue
            elif example is None and rows.iloc[i][data.feature_names].isna().any():
                refusal = Status.MISSING_VALUES, "DiCE cannot explain a query with a missing value"
            elif not n_found:
                refusal = (
                    Status.NO_COUNTERFACTUAL,
                    failures.get(i, "DiCE found none for this query"),
                )
            elif may_be_done and self._targets[i] == self._predicted[i]:
                refusal = Status.SAME_CLASS, _SAME_CLASS
            else:
                bases.append(tables.repaired(example, rows.iloc[[i]], data, missing))
                continue
            self._refusals[i] = refusal[0].value, refusal[1]
            bases.append(pd.DataFrame(np.nan, range(n_found or 1), data.feature_names, object))

        self._query = np.repeat(np.arange(len(bases)), np.array(list(map(len, bases)), dtype=int))
        factuals, targets = rows.iloc[self._query], [self._targets[i] for i in self._query]
        self.bases = pd.concat(bases or [rows[data.feature_names]]).set_index(factuals.index)
        self.arguments = _Arguments(
            factuals=factuals,
            target=targets,
            threshold=request.thresholds(targets, classes),
            constraints=[constraints[i] for i in self._query.tolist()],
        )

    def verify(self) -> pd.DataFrame:
        """The votes for the bases, with each one's query, and why an empty row is empty."""
        report = self.queries.rce.verify(self.bases, **self.arguments)
        report.insert(0, "query", self._query)
        for query, refusal in self._refusals.items():
            report.loc[self._query == query, ["status", "detail"]] = refusal
        return report.assign(target=self._known_targets(report))

    def robustify(self) -> Result:
        """The result, without the rows that DiCE's result type would misreport."""
        rce, data = self.queries.rce, self.queries.data
        options_of = self._query if self._n_options else None
        result = rce.robustify(self.bases, **self.arguments, options_of=options_of)
        if self._n_options:
            has_base = self.bases.notna().any(axis=1)
            result = result.annotate(started_from=np.where(has_base, "dice", "own row"))
        report, rows = result.report, result.to_pandas()
        certified, targets = np.flatnonzero(report["certified"]), self.arguments["target"]
        # No feature has the outcome's name, so that is free to hold the query.
        keyed = rows[data.feature_names].assign(**{data.outcome_name: self._query[certified]})
        result = result.withdraw(certified[keyed.duplicated()], Status.DUPLICATE, _DUPLICATE)
        if self.arguments["threshold"] is not None:
            predicted = rce.screen(rows)["prediction"]
            rejected = [i for i, label in zip(certified, predicted) if label != targets[i]]
            result = result.withdraw(rejected, Status.INVALID, _BELOW_CUT_OFF)
        for query, refusal in self._refusals.items():
            result = result.withdraw(self._query == query, *refusal)
        return result.annotate(query=self._query, target=self._known_targets(report))

    def explanations(self, result: Result) -> CounterfactualExplanations:
        """The certified rows of a result, as DiCE would return them."""
        rce, data, certified = self.queries.rce, self.queries.data, result.to_pandas()
        report = result.report.query("certified")
        order = np.argsort(np.asarray(report.get("option", report["position"])), kind="stable")
        certified, query_of_row = certified.iloc[order], report["query"].to_numpy()[order]
        values = None if rce.classes_ else rce.screen(certified)["prediction"].to_numpy(dtype=float)

        def with_outcome(rows: pd.DataFrame, outcome: Label | np.ndarray) -> pd.DataFrame:
            rows = rows[data.feature_names].reset_index(drop=True)
            return rows.assign(**{data.outcome_name: outcome})

        examples = []
        for i, target in enumerate(self._targets):
            outcome = target if values is None else values[query_of_row == i]
            rows = with_outcome(certified[query_of_row == i], outcome)
            query = with_outcome(self.queries.rows.iloc[[i]], self._predicted[i])
            desired: dict[str, object] = {"desired_class": target}
            if isinstance(target, Between):
                desired = {"desired_range": [target.low, target.high], "model_type": "regressor"}
            examples.append(CounterfactualExamples(data, rows, query, rows.copy(), None, **desired))
        return CounterfactualExplanations(examples)

    def _known_targets(self, report: pd.DataFrame) -> pd.Series:
        """A query that the model cannot read has no opposite class, so its target stays empty."""
        is_unread = np.array([self._predicted[i] is None for i in self._query], dtype=bool)
        return report["target"].mask(is_unread)
