"""What `robustify` returns, and the ways to read it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from html import escape
from typing import Iterable, Sequence

import numpy as np
import pandas as pd

from .._types import ArrayLike, Json, Label, Model, Name, Table
from ..certification import BetaTest
from ..diagnostics.refusals import JudgedByOwnModels, checked_accept
from ..features import Schema, as_names, beside
from ..features.columns import Feature, Number
from ..features.distances import changed
from ..models.deployed import acceptance
from ..models.predictor import Predictor
from ..review import evidence
from ..review.advice import sentences
from ..review.page import write_review
from ..review.robustness import as_models
from ..review.summary import summary
from ..targets import Targets
from .batch import Batch
from .fitted import Fitted
from .report import OF_THE_RESULT, Findings
from .settings import Settings

_ROWS_SHOWN = 30


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Robust counterfactuals, with the evidence for each.

    Attributes:
        report: One row for each input row, with the same index and order.
        counterfactuals: The certified rows, with the training columns and dtypes, as a pandas
            frame with the rows' own index. If the training data was a polars frame, it is one
            too, and a first column `position` says which input row each is. Any further columns
            of the input, such as an identifier, come last.
        test: The test that they passed: `delta`, `confidence`, `n_models`, `votes_needed`, and
            `beta_shape(agreeing)`, the parameters of the distribution behind the bound.
    """

    report: pd.DataFrame
    counterfactuals: Table = field(init=False)
    test: BetaTest
    _batch: Batch = field(repr=False)
    _findings: Findings = field(repr=False)
    _fitted: Fitted = field(repr=False)
    _settings: Settings = field(repr=False)

    def __post_init__(self) -> None:
        rows, container = self.to_pandas(), self._batch.container
        # Neither an array nor a polars frame has an index to say which rows were certified.
        if container.kind == "polars":
            rows.insert(0, _free_name("position", rows), self._positions())
            rows = container.wrap(rows)
        object.__setattr__(self, "counterfactuals", rows)

    def to_pandas(self) -> pd.DataFrame:
        """`counterfactuals` as a pandas frame with the index of `report`, whatever came in."""
        return self._rows(self._findings.points)

    @property
    def schema(self) -> Schema:
        """The features of the training data."""
        return self._fitted.deployed.schema

    @property
    def warnings(self) -> list[str]:
        """What puts the certificates in doubt: the refusals that `accept=` overrode."""
        return self._fitted.warnings

    @property
    def bases(self) -> pd.DataFrame:
        """The base of each row of `counterfactuals`."""
        return self._rows(self._batch.bases)

    @property
    def factuals(self) -> pd.DataFrame | None:
        """The factual of each row of `counterfactuals`; None if there were none."""
        return None if self._batch.factuals is None else self._rows(self._batch.factuals)

    def summary(self) -> str:
        """A few lines on how many rows were certified, what that covers, and at what cost."""
        return summary(self.report, self._findings, self._fitted, self._settings)

    def advice(self) -> list[list[str]]:
        """For each row of `counterfactuals`, short sentences from the factual to the result.

        An example is "Raise income from 52,000 to 56,000 (within 500)". Without factuals they
        start from the base. A row that need not change has none. Rows that were not certified are
        skipped, so to pair advice with people use `table()`, or the index of `to_pandas()`.
        """
        starts, points = self._batch.starts, self._findings.points
        spoken, misses = self._findings.moves_from(starts), self._settings.misses(self.schema)
        return [
            sentences(self.schema, starts[i], points[i], spoken[i], misses.around(points[i]))
            for i in self._positions()
        ]

    def table(self) -> pd.DataFrame:
        """Everything in one table, for `to_csv`: the result, its `advice` and the report.

        It has a row for each input row, with empty features unless that is certified. A column of
        ours that a feature has the name of gets the prefix "certificate_".
        """
        positions, everyone = self._positions(), pd.RangeIndex(len(self.report))
        rows = self.to_pandas()[self.schema.columns].set_index(positions)
        if len(rows) < len(everyone):  # an empty cell would turn whole numbers into floats
            rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="floating"), object))
        rows = beside(rows.reindex(everyone), self._batch.extra)
        ours = self.report.reset_index(drop=True)
        ours["added"] = [", ".join(map(str, names)) for names in ours["added"]]
        advice = pd.Series(["; ".join(lines) for lines in self.advice()], positions, dtype=object)
        ours.insert(0, "advice", advice.reindex(everyone, fill_value=""))
        ours = ours.rename(columns=lambda name: _free_name(name, rows))
        return pd.concat([rows, ours], axis=1).set_index(self.report.index)

    def changes(self) -> pd.DataFrame:
        """The advice in the user's units: a line for each feature that differs in a certified row.

        The columns are `position`, `feature`, `factual` (if given), `base` and `robust`.
        """
        schema, batch, positions = self.schema, self._batch, self._positions()
        tables = {"base": batch.bases[positions], "robust": self._findings.points[positions]}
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
        lines.index = self.report.index[positions[rows]]
        return lines

    def survival(
        self, models: Model | Sequence[Model], *, accept: Iterable[str] = ()
    ) -> pd.DataFrame:
        """Check the certified rows on other models, which judge the advice with no tolerance.

        Args:
            models: A model that was retrained later, or a list of them.
            accept: `["own_models"]` goes on in spite of that refusal.

        Returns:
            For each certified row its `position`, and the share of the models that give its `base`,
            and its `robust` result, the target.

        Raises:
            Refusal: If a model searched for or certified this advice.
            ValueError: If a model cannot predict these rows.
        """
        models = as_models(models)
        n_own = self._fitted.bank.count_members(models)
        if "own_models" not in checked_accept(accept, ["own_models"]) and n_own:
            raise JudgedByOwnModels(
                f"{n_own} of these models searched for or certified this advice, so they flatter "
                "it. Judge on models that you trained yourself, or on those of sample_models.",
                {"own_models": n_own, "models": len(models)},
            )
        judges = self._fitted.deployed.read_others(models)
        positions = self._positions()
        targets = Targets.of(self._findings.targets[positions].tolist())
        shares = {
            name: self._accept(judges, points[positions], targets, positions).mean(axis=0)
            for name, points in (("base", self._batch.bases), ("robust", self._findings.points))
        }
        return pd.DataFrame({"position": positions, **shares}, index=self.report.index[positions])

    def evidence(self, *, include: Iterable[Name] = ()) -> dict[str, Json]:
        """The claim, what it rests on, and each row with its votes. `BetaRCE.check` recounts it.

        Args:
            include: Columns to keep though no model reads them, such as a customer's number. The
                others of that kind are left out.

        Returns:
            Data for `json.dumps`. It holds the rows of this call.

        Raises:
            ValueError: If `include` names no column.
        """
        self._fitted.deployed.check_unchanged()
        rows = evidence.Rows(self.report, self._batch, self._findings)
        return evidence.record(self._fitted, self._settings, rows, as_names(include))

    def write_report(self, path: str | os.PathLike[str], *, include: Iterable[Name] = ()) -> None:
        """Write one HTML page for a reviewer: the claim, its limits, the advice and the evidence.

        Args:
            path: The file. It is written atomically, and only its owner may read it.
            include: As in `evidence`. The page shows them beside the advice.

        Raises:
            ImportError: Without the `plot` extra.
        """
        write_review(self.evidence(include=include), path)

    def acceptance(self, rows: Table, position: int) -> np.ndarray:
        """Which models give some rows the target of one input row, for a plot.

        Args:
            rows: Any rows with the training columns.
            position: The input row.

        Returns:
            A row of booleans for the deployed model, then one for each search model.

        Raises:
            ValueError: If that row is not certified.
        """
        fitted, schema = self._fitted, self.schema
        points = schema.encode(schema.align(rows, allow_extra=True)).points
        if position not in self._positions():
            raise ValueError(f"Row {position} has no result. Choose a certified one.")
        predictors = [fitted.deployed.predictor, *fitted.bank[fitted.guarantee.search_role]]
        targets = Targets.of([self._findings.targets[position]], len(points))
        return self._accept(predictors, points, targets, np.full(len(points), position))

    def withdraw(self, positions: ArrayLike, status: str, detail: str) -> Result:
        """Take back some rows' counterfactuals.

        An adapter may drop a row, which cannot harm the guarantee, but never edit one.

        Args:
            positions: The input rows, or a boolean for each.
            status: Their new status.
            detail: The reason, in words.

        Returns:
            A result without them. This one stays as it is.
        """
        if not np.size(positions):
            return self
        report = self.report.copy()
        rows = np.zeros(len(report), dtype=bool)
        rows[np.asarray(positions)] = True
        for name, value in {"certified": False, "status": status, "detail": detail}.items():
            report.loc[rows, name] = value
        report.loc[rows, report.columns.intersection(OF_THE_RESULT)] = np.nan
        report["added"] = [() if gone else own for gone, own in zip(rows, report["added"])]
        return replace(self, report=report)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        advice, labels = self.advice(), self.report.index[self._positions()]
        lines = [
            f'<tr><th>{escape(str(label))}</th><td style="text-align: left">'
            f"{'<br>'.join(map(escape, said)) or 'No change is needed'}</td></tr>"
            for label, said in zip(labels[:_ROWS_SHOWN], advice)
        ]
        more = f"<p>and {len(advice) - len(lines)} more</p>" if len(advice) > len(lines) else ""
        return f"<pre>{escape(self.summary())}</pre><table>{''.join(lines)}</table>{more}"

    def _positions(self) -> np.ndarray:
        """Where the certified rows stood in the input."""
        return self.report["position"].to_numpy()[self.report["certified"].to_numpy()]

    def _rows(self, points: np.ndarray) -> pd.DataFrame:
        positions = self._positions()
        rows = self.schema.decode(points[positions], self._findings.people[positions].carried)
        rows.index = self.report.index[positions]
        return beside(rows, self._batch.extra.iloc[positions])

    def _accept(
        self,
        predictors: Sequence[Predictor],
        points: np.ndarray,
        targets: Targets,
        owners: np.ndarray,
    ) -> np.ndarray:
        people = self._findings.people[owners]
        return acceptance(predictors, self._fitted.deployed.inputs, points, targets, people)


def _free_name(name: str, rows: pd.DataFrame) -> str:
    return _free_name(f"certificate_{name}", rows) if name in rows else name


def _in_units(feature: Feature, coordinate: float) -> Label:
    if isinstance(feature, Number):
        return feature.in_units(coordinate)
    return np.nan if np.isnan(coordinate) else feature.levels[int(coordinate)]
