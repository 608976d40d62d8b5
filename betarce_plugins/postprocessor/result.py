"""What `robustify` returns, and the ways to read it."""

from __future__ import annotations

from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from ..certification import BetaTest
from ..features.columns import Number
from ..features.distances import changed
from .batch import Batch
from .fitting import Guide
from .robustness import as_models

_ROWS_SHOWN = 30


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Robust counterfactuals, with the evidence for each.

    Attributes:
        report: One row for each input row, with the same index and order.
        counterfactuals: The certified rows, with their index and the training columns and dtypes.
    """

    report: pd.DataFrame
    counterfactuals: pd.DataFrame
    _test: BetaTest = field(repr=False)
    _batch: Batch = field(repr=False)
    _guide: Guide = field(repr=False)

    def summary(self) -> str:
        """A few lines on how many rows were certified, and at what cost."""
        report, test = self.report, self._test
        done = report[report["certified"]]
        lines = [
            f"{len(done)} of {len(report)} counterfactuals certified at delta={test.delta:g}, "
            f"confidence={test.confidence:g} ({test.votes_needed} of {test.n_models} models must "
            "agree)"
        ]
        counts = report["status"].value_counts()
        lines.append("status: " + ", ".join(f"{n} {status}" for status, n in counts.items()))
        if len(done):
            lines.append(
                f"mean move from the base: distance {done['distance_to_base'].mean():.3g}, "
                f"{done['n_changed'].mean():.1f} features"
            )
        if len(done) and "cost_after" in done:
            before, after = done["cost_before"].mean(), done["cost_after"].mean()
            lines.append(f"mean cost from the factual: {before:.3g} before, {after:.3g} after")
        return "\n".join(lines)

    def changes(self) -> pd.DataFrame:
        """The advice in the user's units: a line for each feature that differs in a certified row.

        The columns are `position`, `feature`, `factual` (if given), `base` and `robust`.
        """
        schema, batch = self._guide.schema, self._batch
        positions = self._certified()["position"].to_numpy()
        tables = {"base": batch.bases[positions], "robust": self._points()}
        if batch.factuals is not None:
            tables = {"factual": batch.factuals[positions], **tables}
        differs = np.any([changed(table, tables["base"]) for table in tables.values()], axis=0)
        rows, features = np.nonzero(differs)
        lines = pd.DataFrame(
            {"position": positions[rows], "feature": [schema.names[j] for j in features]}
        )
        for name, table in tables.items():
            cells = [_in_units(schema.features[j], table[i, j]) for i, j in zip(rows, features)]
            lines[name] = pd.Series(cells, dtype=object)
        lines.index = self.counterfactuals.index[rows]
        return lines

    def survival(self, models: Any) -> pd.DataFrame:
        """Check the certified rows against a model that was retrained later, or a list of them.

        The columns `base` and `robust` give the share of the models that keep the target class.
        """
        jury = self._guide.jury(as_models(models))
        positions = self._certified()["position"].to_numpy()
        targets = self._batch.targets[positions]
        shares = {
            name: jury.agreeing(points, targets) / len(jury.classifiers)
            for name, points in (("base", self._batch.bases[positions]), ("robust", self._points()))
        }
        return pd.DataFrame({"position": positions, **shares}, index=self.counterfactuals.index)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        table = self.changes().to_html(max_rows=_ROWS_SHOWN, escape=True)
        return f"<pre>{escape(self.summary())}</pre>{table}"

    def _certified(self) -> pd.DataFrame:
        return self.report[self.report["certified"]]

    def _points(self) -> np.ndarray:
        return self._guide.schema.encode(self.counterfactuals).points


def _in_units(feature: Any, coordinate: float) -> Any:
    if np.isnan(coordinate):
        return np.nan
    if not isinstance(feature, Number):
        return feature.levels[int(coordinate)]
    if feature.dtype.kind in "iu":
        return int(coordinate)
    return float(str(feature.float_type.type(coordinate)))  # 7.59, not 7.590000152587891
